#include "process/scheduler.h"

#include <limits.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"

enum {
    MAX_LISTED_CHANGES = 8
};

/* Empty if the file is not there, as on a kernel without sched_ext. */
static const char *read_line(const char *folder, const char *name, struct buffer *contents)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    CLEANUP(error_free_pointer) struct error *error = file_read(path, 4 * KIB, contents);
    if (error || !contents->length)
        return "";
    contents->bytes[strcspn(contents->bytes, "\n")] = 0;
    return contents->bytes;
}

struct scheduler_name scheduler_find(const char *sched_ext_folder)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    if (strcmp(read_line(sched_ext_folder, "state", &contents), "enabled") != 0)
        return (struct scheduler_name){"default"};
    const char *operations = read_line(sched_ext_folder, "root/ops", &contents);
    struct scheduler_name name = {"sched_ext"};
    if (*operations) /* the program scx_lavd calls itself "lavd" */
        snprintf(name.text, sizeof(name.text), "%s%s", string_starts_with(operations, "scx_") ? "" : "scx_",
                 operations);
    return name;
}

void scheduler_history_note(struct scheduler_history *history, struct scheduler_name name, uint64_t elapsed_ns)
{
    if (strcmp(name.text, history->last.text) == 0)
        return;
    if (!*history->last.text)
        buffer_printf(&history->words, "%s", name.text);
    else if (++history->changes <= MAX_LISTED_CHANGES)
        buffer_printf(&history->words, ", then %s from %.1f s", name.text, (double)elapsed_ns / SECOND_NS);
    else if (history->changes == MAX_LISTED_CHANGES + 1)
        buffer_printf(&history->words, ", and more changes");
    history->last = name;
}
