#include "cli/report_data.h"

#include "render/data_tables.h"
#include "render/report_heading.h"

/* The first metric that has what the table is about; or else CPU time in place of wall time. NULL for the default. */
static const char *choose_metric(const struct profile *profile, bool needs_measure)
{
    size_t best = profile->metrics.count;
    VECTOR_EACH(sample, &profile->samples) {
        const struct profile_access *access = &profile->accesses.items[sample->access];
        if (sample->metric < best &&
            (needs_measure ? access_is_measured(access) : access->flags & ACCESS_HAS_ADDRESS && access->address))
            best = sample->metric;
    }
    for (size_t i = 0; i < best && best == profile->metrics.count; i++) {
        if (profile->metrics.items[i].flags & METRIC_IS_PRECISE)
            best = i;
    }
    const char *usual = profile_default_metric(profile);
    if (best == profile->metrics.count && usual && strcmp(usual, METRIC_WALL) == 0)
        best = profile_find_metric(profile, METRIC_CPU);
    return best < profile->metrics.count ? profile_string(profile, profile->metrics.items[best].name) : NULL;
}

static struct error *gather_types(struct data_table *table, const struct view *view, struct reading_settings *reading)
{
    const struct string_list *directories = &reading->debug_directories;
    struct debug_search search = {directories->strings.items, directories->strings.count, reading->sysroot};
    CLEANUP(downloads_end) struct downloads downloads;
    downloads_begin(&downloads, &reading->downloads, &search);
    return data_table_init(table, view, &search);
}

static void write_json(struct buffer *buffer, const struct view *view, const struct data_table *types,
                       const struct access_table *accesses, size_t limit)
{
    struct json json = {buffer};
    json_open_object(&json, NULL);
    json_string(&json, "metric", view->metric);
    json_string(&json, "unit", metric_unit_name(view->unit));
    json_number(&json, "total", view->total);
    json_integer(&json, "samples", view->samples);
    if (types->view)
        data_types_write(&json, types, limit);
    else
        data_sources_write(&json, accesses, limit);
    json_close_object(&json);
}

struct error *report_data(const struct profile *profile, const char *table, const struct report_options *options,
                          struct reading_settings *reading, bool is_json, struct page *page)
{
    bool is_of_types = strcmp(table, TYPES_TABLE) == 0;
    TRY(reading_need_samples(profile, options->source));
    struct selection selection = reading->selection;
    if (!selection.metric)
        selection.metric = choose_metric(profile, !is_of_types);
    selection.native |= is_of_types; /* an interpreter's own code made the access */

    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    CLEANUP(data_table_deinit) struct data_table types = {0};
    CLEANUP(access_table_deinit) struct access_table accesses = {0};
    TRY(error_wrap(view_create(profile, &selection, &view), "%s", options->source));
    TRY(error_wrap(is_of_types ? gather_types(&types, view, reading) : access_table_init(&accesses, view), "%s",
                   options->source));
    if (is_json) {
        write_json(&page->text, view, &types, &accesses, options->limit);
        return NULL;
    }
    TRY(report_draw_leaf_heading(page, view, options->source));
    if (is_of_types)
        data_types_draw(page, &types, options->limit);
    else
        data_sources_draw(page, &accesses, options->limit);
    return NULL;
}
