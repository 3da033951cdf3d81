#include "analysis/diagnosis.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

PRINTF_LIKE(2, 0) static char *compose(struct checklist *list, const char *format, va_list arguments)
{
    char *text;
    if (!list->failed && vasprintf(&text, format, arguments) >= 0)
        return text;
    list->failed = true;
    return NULL;
}

void checklist_add(struct checklist *list, const char *name, enum verdict verdict, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = compose(list, format, arguments);
    va_end(arguments);
    if (text && !VECTOR_PUSH(&list->checks, (struct check){name, verdict, text})) {
        free(text);
        list->failed = true;
    }
}

void checklist_fix(struct checklist *list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *fix = compose(list, format, arguments);
    va_end(arguments);
    if (fix)
        list->checks.items[list->checks.count - 1].fix = fix;
}

struct check *checklist_find(const struct checklist *list, const char *name)
{
    for (size_t i = 0; i < list->checks.count; i++)
        if (strcmp(list->checks.items[i].name, name) == 0)
            return &list->checks.items[i];
    return NULL;
}

static void checklist_deinit(struct checklist *list)
{
    VECTOR_EACH(check, &list->checks) {
        free(check->text);
        free(check->fix);
    }
    vector_deinit(&list->checks);
}

void diagnosis_deinit(struct diagnosis *diagnosis)
{
    VECTOR_EACH(binary, &diagnosis->binaries) {
        checklist_deinit(&binary->checklist);
        free(binary->path);
        free(binary->build_id);
        free(binary->debug_path);
        free(binary->package);
    }
    vector_deinit(&diagnosis->binaries);
    checklist_deinit(&diagnosis->checklist);
    free(diagnosis->title);
}

static size_t count_findings(const struct checklist *list)
{
    size_t count = 0;
    for (size_t i = 0; i < list->checks.count; i++)
        count += list->checks.items[i].verdict == VERDICT_FINDING && !list->checks.items[i].gathered;
    return count;
}

size_t diagnosis_count_findings(const struct diagnosis *diagnosis)
{
    size_t count = count_findings(&diagnosis->checklist);
    for (size_t i = 0; i < diagnosis->binaries.count; i++)
        count += count_findings(&diagnosis->binaries.items[i].checklist);
    return count;
}
