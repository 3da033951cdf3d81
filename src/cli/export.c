#include "cli/export.h"

#include "cli/code_options.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "format/dwell.h"
#include "format/folded.h"
#include "format/trace/trace.h"
#include "render/page.h"

struct export_settings {
    const char *format, *output, *title, *binary;
    const char *source;
    struct code_options code;
    struct omissions omit;
    bool as_async_profiler;
    struct reading_settings reading;
};

static bool is_native(const struct format *format)
{
    return format == &dwell_format;
}

static struct error *choose_format(const struct export_settings *settings, const struct format **ret)
{
    if (settings->format)
        return format_writer_named(settings->format, ret);
    if (!settings->output || strcmp(settings->output, "-") == 0)
        return error_new("say what to write: -o flame.svg, or -f folded; 'dwell export --help' lists the formats");
    *ret = format_writer_for_path(settings->output);
    return *ret ? NULL : error_new("the name %s does not tell the format; add -f FORMAT", settings->output);
}

static struct error *write_view(struct export_settings *settings, const struct format *format, const struct view *view)
{
    struct debug_search search;
    struct code_settings code;
    TRY(code_options_read(&settings->code, &settings->reading, &search, &code));
    CLEANUP(downloads_end) struct downloads downloads;
    downloads_begin(&downloads, &settings->reading.downloads, &search);
    code.sources.downloader = settings->omit.source ? NULL : search.downloader;
    code.no_source = settings->omit.source;

    CLEANUP(output_deinit) struct output output = {0};
    CLEANUP(warnings_deinit) struct warnings notes = {0};
    size_t source_lines = 0;
    TRY(is_native(format) ? NULL : output_set_recording_aside(settings->output));
    TRY(output_open(&output, settings->output, is_native(format)));
    if (format->is_binary && isatty(output.fd))
        return error_new("the %s format is not for a terminal; add -o FILE", format->name);
    TRY(format->write(view, &(struct format_output){.fd = output.fd,
                                                    .path = output.name,
                                                    .title = settings->title,
                                                    .source = settings->source,
                                                    .code = settings->omit.code ? NULL : &code,
                                                    .source_lines = &source_lines,
                                                    .binary = settings->binary,
                                                    .notes = &notes,
                                                    .as_async_profiler = settings->as_async_profiler}));
    TRY(output_commit(&output));
    downloads_end(&downloads);
    for (size_t i = 0; i < notes.count; i++)
        command_note("%s", notes.messages[i]);
    if (source_lines)
        command_note("%s holds %zu lines of source code; --no-source leaves them out", output.name, source_lines);
    return NULL;
}

static struct error *check_trace(const struct format *format, const struct profile *profile,
                                 const struct selection *selection, const char *source)
{
    if (format->holds_trace) {
        if (format->holds_metrics && (selection->process || selection->thread))
            command_note("%s: the events of other threads are kept too, since they explain the chosen ones", source);
        return NULL;
    }
    CLEANUP(buffer_deinit) struct buffer names = {0};
    for (const struct format *const *other = formats; *other; other++) {
        if ((*other)->holds_trace)
            buffer_printf(&names, "%s%s", names.length ? ", " : "", (*other)->name);
    }
    if (!profile->samples.count)
        return error_new(
            "%s: this trace has events but no stacks, and the %s format holds only stacks (for events: %s)", source,
            format->name, buffer_string(&names));
    command_note("%s: the %s format leaves out the trace's events (for those: %s)", source, format->name,
                 buffer_string(&names));
    return NULL;
}

static struct error *export(struct export_settings *settings, size_t path_count, const char *const *paths)
{
    const struct format *format = NULL;
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    CLEANUP(profile_destroy_pointer) struct profile *part = NULL;
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    const struct selection *selection = &settings->reading.selection;
    const char *source = settings->source = reading_source(path_count, paths);
    TRY(choose_format(settings, &format));
    settings->reading.takes_all_metrics = format->holds_metrics;
    settings->reading.shows_only_names = format == &folded_format;
    TRY(reading_load(&settings->reading, path_count, paths, &profile));
    TRY(profile->trace ? check_trace(format, profile, selection, source) : NULL);

    /* What is only folded away stays in dwell's own format, where each reader can choose. */
    settings->reading.selection.native |= is_native(format);

    /* Such a format stores a view's whole profile, so that must hold nothing that was left out. */
    if (format->holds_metrics)
        TRY(error_wrap(selection_copy(profile, selection, &part), "%s", source));
    struct selection naming = {.demangle = selection->demangle, .native = true};
    TRY(error_wrap(part ? view_create(part, &naming, &view) : view_create(profile, selection, &view), "%s", source));
    if (!view->samples && (profile->samples.count || !profile->trace))
        command_note("%s: %s", source,
                     profile->samples.count ? "the selection leaves no samples" : "there are no samples");
    return write_view(settings, format, view);
}

static int run_export(void *settings, size_t operand_count, char **operands)
{
    return output_status(export(settings, operand_count, (const char *const *)operands));
}

bool export_is_wanted(const struct export_request *request, const char *name)
{
    if (request->format)
        return strcmp(request->format, dwell_format.name) != 0;
    const struct format *format = format_writer_for_path(name);
    return format && !is_native(format) && (format != &trace_dat_format || request->has_trace);
}

static struct export_settings settings_for(const struct export_request *request, const char *to)
{
    return (struct export_settings){
        .format = request->format,
        .output = to,
        .title = request->title,
        .omit = request->omit,
        .as_async_profiler = request->as_async_profiler,
        .reading = {.selection = {.threads = request->threads, .user = request->user}, .downloads.off = true},
    };
}

bool export_recording(struct output_file *output, const struct export_request *request)
{
    struct export_settings settings = settings_for(request, output->path);
    struct error *error = output->replaces ? NULL : output_file_keep_old(output->path);
    if (output_status(error ? error : export(&settings, 1, &(const char *){output->temporary.path})) == STATUS_DONE)
        return true;
    command_note("the recording is kept as %s", output->temporary.path);
    free(TAKE(output->temporary.path));
    return false;
}

struct error *export_profile(const struct profile *profile, const char *to, const struct export_request *request)
{
    struct export_settings settings = settings_for(request, to);
    const struct format *format = NULL;
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    TRY(choose_format(&settings, &format));
    settings.reading.selection.native |= is_native(format);
    TRY(view_create(profile, &settings.reading.selection, &view));
    return write_view(&settings, format, view);
}

static void list_formats(struct page *page)
{
    page_end_line(page);
    page_printf(page, STYLE_STRONG, "Formats:");
    page_end_line(page);
    for (const struct format *const *each = formats; *each; each++) {
        const struct format *format = *each;
        page_printf(page, STYLE_PLAIN, "  %-13s%-6s%-9s", format->name, format->read ? "read" : "",
                    format->write ? "written" : "");
        if (format->write)
            page_wrap(page, STYLE_PLAIN, page->column, "%s (%s)", format->summary, format->extensions[0]);
        else
            page_wrap(page, STYLE_PLAIN, page->column, "%s", format->summary);
        page_end_line(page);
    }
}

#define FIELD(name) offsetof(struct export_settings, name)

static const struct command_option options[] = {
    {"format", 'f', OPTION_STRING, FIELD(format), "FORMAT", "what to write; without it, the name of OUT decides"},
    {"output", 'o', OPTION_STRING, FIELD(output), "OUT", "write there, not to standard output"},
    {"title", 0, OPTION_STRING, FIELD(title), "TEXT", "the title of a flame graph or page"},
    {"binary", 0, OPTION_STRING, FIELD(binary), "NAME", "for llvm-sample: the program or library to describe"},
    {0},
};

static const struct command_option code_options[] = {
    OMISSION_OPTIONS(FIELD(omit)),
    CODE_OPTIONS(FIELD(code)),
    {0},
};

const struct command export_command = {
    .name = "export",
    .summary = "Convert a profile to a flame graph or another format, merging several",
    .usage = "[FILE...] [-f FORMAT] [-o OUT]",
    .operand = "FILE",
    .examples = "dwell export -o flame.svg\n"
                "dwell export -f folded --threads --user | grep worker\n"
                "dwell export run1.dwell run2.dwell -o both.dwell\n"
                "dwell export --time 10s..20s --process redis -o part.dwell\n",
    .groups = (const struct option_group[]){{"Options", options},
                                            {OMISSIONS_TITLE, code_options},
                                            {READING_TITLE, reading_options, FIELD(reading)},
                                            {0}},
    .settings_bytes = sizeof(struct export_settings),
    .explain = list_formats,
    .run = run_export,
};
