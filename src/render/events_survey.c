#include "render/events.h"
#include "render/json.h"

enum {
    NAME_COLUMNS = 36
};

static const char *const headings[CATALOG_KIND_COUNT] = {
    [CATALOG_HARDWARE] = "Hardware events",
    [CATALOG_CACHE] = "Cache events",
    [CATALOG_SOFTWARE] = "Software events",
    [CATALOG_SYSFS] = "Events that the kernel's PMUs name",
    [CATALOG_VENDOR] = "Events that the CPU's maker names",
    [CATALOG_TRACEPOINT] = "Tracepoints",
};

static void draw_row(struct page *page, const struct survey_row *row)
{
    const struct catalog_entry *entry = &row->entry;
    page_printf(page, row->obstacle ? STYLE_FAINT : STYLE_PLAIN, "  %s", entry->name);
    if (entry->alias)
        page_printf(page, STYLE_FAINT, " or %s", entry->alias);
    if (row->obstacle || *entry->description) {
        if (page->column + 2 > NAME_COLUMNS && page->columns)
            page_end_line(page);
        page_pad(page, MAX(NAME_COLUMNS, page->column + 2));
    }
    if (row->obstacle) {
        const char *message = row->obstacle->message;
        size_t length = strlen(entry->name);
        if (string_starts_with(message, entry->name) && string_starts_with(message + length, ": "))
            message += length + 2;
        page_wrap(page, STYLE_WARNING, NAME_COLUMNS, "unavailable: %s", message);
    } else if (*entry->description) {
        page_wrap(page, STYLE_FAINT, NAME_COLUMNS, "%s%s%s%s", entry->description, *row->unit ? ", in " : "", row->unit,
                  row->is_machine_wide ? " (only with -a)" : "");
    }
    page_end_line(page);
}

static void draw_note(struct page *page, enum style style, const char *subject, const char *words)
{
    page_wrap(page, style, 0, "%s%s.", subject, words);
    page_end_line(page);
}

/* Of a survey's rows. */
struct tally {
    size_t drawn, uncountable, undrawn_tracepoints;
    bool has_user_only;
};

/* What is missing is beside the point if a pattern has found only events that work. */
static void draw_notes(struct page *page, const struct survey *survey, struct events_view view, struct tally tally)
{
    if (tally.has_user_only)
        draw_note(page, STYLE_WARNING, "", "Without sudo, only what happens in user space is counted");
    if (view.pattern && tally.drawn && !tally.uncountable)
        return;
    if (survey->no_hardware)
        draw_note(page, STYLE_WARNING, "No hardware events: ", survey->no_hardware->message);
    else if (survey->no_vendor_names)
        draw_note(page, STYLE_WARNING, "Some names are missing: ", survey->no_vendor_names);
    if (survey->no_tracepoints)
        draw_note(page, STYLE_WARNING, "No tracepoints: ", survey->no_tracepoints->message);
    if (tally.undrawn_tracepoints) {
        page_wrap(page, STYLE_PLAIN, 0, "There are also %zu tracepoints: `dwell list tracepoint` names them.",
                  tally.undrawn_tracepoints);
        page_end_line(page);
    }
    if (tally.uncountable && !view.shows_all) {
        page_wrap(page, STYLE_PLAIN, 0, "%zu %s cannot be counted here: --all says why.", tally.uncountable,
                  tally.uncountable == 1 ? "event" : "events");
        page_end_line(page);
    }
}

void events_draw_survey(struct page *page, const struct survey *survey, struct events_view view)
{
    struct tally tally = {0};
    enum catalog_kind kind = CATALOG_KIND_COUNT;
    VECTOR_EACH(row, &survey->rows) {
        bool is_undrawn_tracepoint = !view.pattern && row->entry.kind == CATALOG_TRACEPOINT;
        tally.uncountable += row->obstacle != NULL;
        tally.undrawn_tracepoints += is_undrawn_tracepoint;
        if (is_undrawn_tracepoint || (row->obstacle && !view.shows_all))
            continue;
        if (row->entry.kind != kind) {
            kind = row->entry.kind;
            if (tally.drawn)
                page_end_line(page);
            page_printf(page, STYLE_STRONG, "%s", headings[kind]);
            page_end_line(page);
        }
        draw_row(page, row);
        tally.drawn++;
        tally.has_user_only |= row->is_user_only && !row->obstacle;
    }
    if (!tally.drawn && view.pattern) {
        page_wrap(page, STYLE_PLAIN, 0, "No event that can be counted here matches '%s'.", view.pattern);
        page_end_line(page);
    }
    if (tally.drawn && (!view.pattern || tally.uncountable || tally.has_user_only))
        page_end_line(page);
    draw_notes(page, survey, view, tally);
}

static const char *message_of(const struct error *error)
{
    return error ? error->message : NULL;
}

void events_write_survey_json(struct buffer *buffer, const struct survey *survey, struct events_view view)
{
    struct json json = {buffer};
    json_open_object(&json, NULL);
    json_string(&json, "no_hardware", message_of(survey->no_hardware));
    json_string(&json, "no_vendor_names", survey->no_vendor_names);
    json_string(&json, "no_tracepoints", message_of(survey->no_tracepoints));
    json_open_array(&json, "events");
    VECTOR_EACH(row, &survey->rows) {
        if (row->obstacle && !view.shows_all)
            continue;
        json_open_object(&json, NULL);
        json_string(&json, "name", row->entry.name);
        json_string(&json, "alias", row->entry.alias);
        json_string(&json, "kind", catalog_kind_name(row->entry.kind));
        json_string(&json, "description", row->entry.description);
        json_string(&json, "unit", row->unit);
        json_boolean(&json, "machine_wide", row->is_machine_wide);
        json_boolean(&json, "user_only", row->is_user_only);
        json_string(&json, "unavailable", message_of(row->obstacle));
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
}
