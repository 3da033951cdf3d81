#include "render/doctor.h"

#include "render/json.h"
#include "render/quantity.h"

enum {
    NAME_COLUMN = 11,
    TEXT_COLUMN = 27,
};

static const struct {
    const char *word;
    enum style style;
} verdicts[] = {
    [VERDICT_OK] = {"ok", STYLE_FAINT},
    [VERDICT_NOTE] = {"note", STYLE_PLAIN},
    [VERDICT_FINDING] = {"finding", STYLE_WARNING},
};

static void draw_heading(struct page *page, const char *title)
{
    page_printf(page, STYLE_STRONG, "%s", title);
    page_end_line(page);
}

static void draw_check(struct page *page, const struct check *check)
{
    page_printf(page, verdicts[check->verdict].style, "  %s", verdicts[check->verdict].word);
    page_pad(page, NAME_COLUMN);
    for (const char *at = check->name; *at; at++)
        page_printf(page, STYLE_PLAIN, "%c", *at == '_' ? ' ' : *at);
    page_pad(page, TEXT_COLUMN);
    page_wrap(page, STYLE_PLAIN, TEXT_COLUMN, "%s", check->text);
    page_end_line(page);
    if (!check->fix)
        return;

    /* A command stays on one line, to be copied. */
    page_pad(page, TEXT_COLUMN);
    page_printf(page, STYLE_STRONG, "fix: %s", check->fix);
    page_end_line(page);
    if (strstr(check->fix, "-dbgsym")) {
        page_pad(page, TEXT_COLUMN);
        page_wrap(page, STYLE_FAINT, TEXT_COLUMN,
                  "apt finds -dbgsym packages once the debug archive is among its sources: "
                  "https://wiki.debian.org/HowToGetABacktrace");
        page_end_line(page);
    }
}

static void draw_checks(struct page *page, const struct checklist *list)
{
    for (size_t i = 0; i < list->checks.count; i++)
        draw_check(page, &list->checks.items[i]);
}

static void draw_share(struct page *page, const struct binary_diagnosis *binary, const char *check_name, uint64_t part,
                       uint64_t whole)
{
    const struct check *check = checklist_find(&binary->checklist, check_name);
    enum style style = check && check->verdict == VERDICT_FINDING ? STYLE_WARNING : STYLE_PLAIN;
    page_printf(page, style, "%8s", quantity_share((double)part, (double)whole).text);
}

static void draw_binary_table(struct page *page, const struct diagnosis *diagnosis)
{
    page_printf(page, STYLE_FAINT, "%8s%8s%8s  %-12s%s", "CFI", "Named", "FP", "Symbols", "Binary");
    page_end_line(page);
    for (size_t i = 0; i < diagnosis->binaries.count; i++) {
        const struct binary_diagnosis *binary = &diagnosis->binaries.items[i];
        const struct code_survey *code = &binary->code;
        draw_share(page, binary, "cfi", code->covered_bytes, code_survey_bytes(code));
        draw_share(page, binary, "symbols", code->named_functions, code->functions);
        draw_share(page, binary, "frame_pointers", code->frame_pointer_functions, code->functions);
        const char *symbols = code->stripped ? "stripped" : binary->debug_path ? "debug file" : "its own";
        page_printf(page, STYLE_PLAIN, "  %-12s", binary->surveyed ? symbols : "-");
        page_fit_line(page, STYLE_PLAIN, text_of(binary->path));
        page_end_line(page);
    }
    page_end_line(page);
}

/* What the table and the process's own checks have not said of a binary. */
static void draw_remarks(struct page *page, const struct binary_diagnosis *binary)
{
    bool has_heading = false;
    for (size_t i = 0; i < binary->checklist.checks.count; i++) {
        const struct check *check = &binary->checklist.checks.items[i];
        if (check->gathered || (check->verdict != VERDICT_FINDING && strcmp(check->name, "file") != 0))
            continue;
        if (!has_heading) {
            page_end_line(page);
            draw_heading(page, binary->path);
        }
        has_heading = true;
        draw_check(page, check);
    }
}

void doctor_draw(struct page *page, const struct diagnosis *diagnosis)
{
    bool is_process = diagnosis->subject == SUBJECT_PROCESS;
    draw_heading(page, diagnosis->title);
    if (is_process && diagnosis->binaries.count)
        draw_binary_table(page, diagnosis);
    draw_checks(page, &diagnosis->checklist);
    for (size_t i = 0; i < diagnosis->binaries.count; i++) {
        if (is_process)
            draw_remarks(page, &diagnosis->binaries.items[i]);
        else
            draw_checks(page, &diagnosis->binaries.items[i].checklist);
    }

    size_t count = diagnosis_count_findings(diagnosis);
    page_end_line(page);
    if (count)
        page_printf(page, STYLE_WARNING, "%zu finding%s.", count, plural(count));
    else
        page_printf(page, STYLE_PLAIN, "No findings.");
    page_end_line(page);
}

static void write_checks(struct json *json, const struct checklist *list)
{
    json_open_array(json, "checks");
    for (size_t i = 0; i < list->checks.count; i++) {
        const struct check *check = &list->checks.items[i];
        json_open_object(json, NULL);
        json_string(json, "name", check->name);
        json_string(json, "verdict", verdicts[check->verdict].word);
        json_string(json, "text", check->text);
        json_string(json, "fix", check->fix);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_binary(struct json *json, const struct binary_diagnosis *binary)
{
    json_open_object(json, NULL);
    json_string(json, "path", binary->path);
    json_boolean(json, "deleted", binary->deleted);
    if (binary->surveyed) {
        json_string(json, "build_id", binary->build_id[0] ? binary->build_id : NULL);
        json_string(json, "debug_file", binary->debug_path);
        json_boolean(json, "stripped", binary->code.stripped);
        json_integer(json, "code_bytes", code_survey_bytes(&binary->code));
        json_integer(json, "cfi_bytes", binary->code.covered_bytes);
        json_integer(json, "functions", binary->code.functions);
        json_integer(json, "named_functions", binary->code.named_functions);
        json_integer(json, "frame_pointer_functions", binary->code.frame_pointer_functions);
    }
    write_checks(json, &binary->checklist);
    json_close_object(json);
}

void doctor_write_json(struct buffer *buffer, const struct diagnosis *diagnosis)
{
    static const char *const subjects[] = {
        [SUBJECT_MACHINE] = "machine", [SUBJECT_BINARY] = "binary", [SUBJECT_PROCESS] = "process"};
    struct json json = {buffer};
    json_open_object(&json, NULL);
    json_string(&json, "subject", subjects[diagnosis->subject]);
    if (diagnosis->subject == SUBJECT_MACHINE)
        json_string(&json, "collector", diagnosis->collector);
    json_integer(&json, "findings", diagnosis_count_findings(diagnosis));
    write_checks(&json, &diagnosis->checklist);
    json_open_array(&json, "binaries");
    for (size_t i = 0; i < diagnosis->binaries.count; i++)
        write_binary(&json, &diagnosis->binaries.items[i]);
    json_close_array(&json);
    json_close_object(&json);
}
