#include <errno.h>

#include "cli/code_options.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "record/naming.h"
#include "render/annotation.h"

enum {
    MAX_NEAR_NAMES = 5
};

struct annotate_settings {
    const char *function, *output;
    struct code_options code;
    struct annotation_options options;
    bool json;
    struct reading_settings reading;
};

/* The hottest functions whose names hold the one that was typed, or else the one that is spelt most like it. */
static struct error *suggest_names(const struct view *view, const char *typed, struct error *failure)
{
    CLEANUP(error_free_pointer) struct error *error = failure;
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    CLEANUP(function_table_deinit) struct function_table table = {0};
    TRY(call_tree_init(&tree, view, ORDER_BY_TOTAL));
    TRY(function_table_init(&table, &tree, SORT_BY_TOTAL));
    CLEANUP(buffer_deinit) struct buffer names = {0};
    struct suggestion suggestion = {text_of(typed)};
    size_t count = 0;
    VECTOR_EACH(function, &table.functions) {
        if (text_equal(function->frame->name, text_of(typed)))
            return error_new("'%s' has no instructions with a cost; 'dwell report --callers' shows what led to it",
                             typed);
        suggestion_consider(&suggestion, function->frame->name.bytes);
        if (strcasestr(function->frame->name.bytes, typed) && count++ < MAX_NEAR_NAMES)
            buffer_printf(&names, "%s'%.500s'", names.length ? " or " : "", function->frame->name.bytes);
    }
    if (!count && suggestion.best)
        buffer_printf(&names, "'%s'", suggestion.best);
    if (!names.length)
        return error_new("%s; 'dwell report --table functions' lists them", error->message);
    return error_new("%s; did you mean %s?", error->message, buffer_string(&names));
}

/* `search` must outlive the annotation. */
static struct error *gather(struct annotate_settings *settings, const struct view *view,
                            struct annotation_request request, struct debug_search *search, struct annotation **ret)
{
    CLEANUP(downloads_end) struct downloads downloads;
    downloads_begin(&downloads, &settings->reading.downloads, search);
    request.search = search;
    request.sources.downloader = search->downloader;
    struct error *error = annotation_create(view, &request, ret);
    if (error)
        return error->code == ENOENT ? suggest_names(view, request.function, error) : error;
    for (size_t body = 0; body < (*ret)->bodies.count; body++)
        if (settings->json || annotation_shows_body(*ret, &settings->options, body))
            TRY(annotation_disassemble(*ret, &(*ret)->bodies.items[body]));
    return NULL;
}

static struct error *annotate(struct annotate_settings *settings, size_t path_count, const char *const *paths)
{
    const char *source = reading_source(path_count, paths);
    struct debug_search search;
    struct code_settings code;
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    CLEANUP(annotation_destroy_pointer) struct annotation *annotation = NULL;
    TRY(code_options_read(&settings->code, &settings->reading, &search, &code));
    struct annotation_request request = {settings->function, &settings->reading.selection, &search, code.sources,
                                         code.syntax};
    TRY(reading_load(&settings->reading, path_count, paths, &profile));
    TRY(reading_need_samples(profile, reading_source(path_count, paths)));
    /* The code is read from this machine's files anyway, and they tell where an import's functions lie. */
    if (profile->info.collector == COLLECTOR_IMPORT)
        TRY(naming_complete_binary(profile, 0, &search));
    TRY(error_wrap(view_create(profile, request.selection, &view), "%s", source));
    TRY(error_wrap(gather(settings, view, request, &search, &annotation), "%s", source));

    CLEANUP(output_deinit) struct output output = {0};
    TRY(output_open(&output, settings->output, false));
    CLEANUP(page_deinit) struct page page;
    page_init(&page, output.fd);
    if (settings->json)
        annotation_write_json(&page.text, annotation);
    else
        TRY(annotation_draw(&page, annotation, &settings->options));
    return output_deliver(&output, &page.text);
}

static int run_annotate(void *settings, size_t operand_count, char **operands)
{
    return output_status(annotate(settings, operand_count, (const char *const *)operands));
}

#define FIELD(name) offsetof(struct annotate_settings, name)

static const struct command_option options[] = {
    {"function", 'f', OPTION_STRING, FIELD(function), "NAME", "as 'dwell report' shows it; by default, the hottest"},
    CODE_OPTIONS(FIELD(code)),
    {"all", 0, OPTION_FLAG, FIELD(options.all), NULL, "show every line and instruction, however cold"},
    {"absolute", 0, OPTION_FLAG, FIELD(options.absolute), NULL, "show costs in the metric's unit, not as shares"},
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "write JSON"},
    {"output", 'o', OPTION_STRING, FIELD(output), "OUT", "write there, not to standard output"},
    {0},
};

const struct command annotate_command = {
    .name = "annotate",
    .summary = "Show a function's source and instructions with their costs",
    .usage = "[FILE...] [--function NAME] [OPTIONS]",
    .operand = "FILE",
    .examples = "dwell annotate\n"
                "dwell annotate --function dictFind --all\n"
                "dwell annotate app.dwell -f parse --source-map /build/app=$HOME/app\n",
    .groups =
        (const struct option_group[]){{"Options", options}, {READING_TITLE, reading_options, FIELD(reading)}, {0}},
    .settings_bytes = sizeof(struct annotate_settings),
    .run = run_annotate,
};
