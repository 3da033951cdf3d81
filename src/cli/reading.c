#include "cli/reading.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/input.h"
#include "cli/choices.h"
#include "cli/options.h"
#include "format/format.h"
#include "profile/heap.h"
#include "profile/merge.h"
#include "profile/reconcile.h"
#include "profile/trace.h"
#include "record/fetching.h"
#include "record/naming.h"

#define FIELD(name) offsetof(struct reading_settings, name)

const struct command_option reading_options[] = {
    {"metric", 0, OPTION_STRING, FIELD(selection.metric), "NAME", "what to measure; 'dwell info' lists what a file has",
     COMMON_METRICS},
    {"user", 0, OPTION_FLAG, FIELD(selection.user), NULL, "hide kernel frames; their cost stays with their caller"},
    {"threads", 0, OPTION_FLAG, FIELD(selection.threads), NULL, "split by the name of the thread"},
    {"no-idle", 0, OPTION_FLAG, FIELD(selection.no_idle), NULL, "leave out threads that never ran"},
    {"no-inline", 0, OPTION_FLAG, FIELD(selection.no_inline), NULL, "show physical frames only"},
    {"native", 0, OPTION_FLAG, FIELD(selection.native), NULL,
     "keep an interpreter's own frames between interpreted ones"},
    {"lines", 0, OPTION_FLAG, FIELD(selection.lines), NULL, "show 'function (file:line)' where the file has lines"},
    {"demangle", 0, OPTION_STRING, FIELD(demangle), "STYLE", "none, simple (the default), or full: with parameters",
     "none, simple, full"},
    {"focus", 0, OPTION_PATTERN, FIELD(selection.focus), "RE", "keep the samples with a matching frame"},
    {"ignore", 0, OPTION_PATTERN, FIELD(selection.ignore), "RE", "drop the samples with a matching frame"},
    {"process", 0, OPTION_PATTERN, FIELD(selection.process), "RE",
     "keep the processes with a matching name, or this pid"},
    {"thread", 0, OPTION_PATTERN, FIELD(selection.thread), "RE", "keep the threads with a matching name, or this id"},
    {"label", 0, OPTION_STRINGS, FIELD(labels), "KEY=RE", "keep the samples whose label KEY matches; repeatable"},
    {"time", 0, OPTION_STRING, FIELD(time), "A..B", "keep a part of the recording: 2s..5s, ..500ms, 1m.."},
    {"debug-dir", 0, OPTION_STRINGS, FIELD(debug_directories), "DIR",
     "find missing names in DIR/.build-id; repeatable"},
    {"sysroot", 0, OPTION_STRING, FIELD(sysroot), "DIR", "find missing names in a copy of the machine's files"},
    DOWNLOAD_OPTIONS(FIELD(downloads)),
    {0},
};

static struct error *parse_time_range(const char *range, struct selection *selection)
{
    const char *dots = strstr(range, "..");
    if (!dots)
        return error_new("'%s' is not a range, such as 2s..5s", range);
    AUTO_FREE char *from = strndup(range, (size_t)(dots - range));
    TRY_ALLOC(from);
    selection->by_time = true;
    selection->until_ns = UINT64_MAX;
    if (*from)
        TRY(parse_duration(from, &selection->from_ns));
    if (dots[2])
        TRY(parse_duration(dots + 2, &selection->until_ns));
    return selection->from_ns < selection->until_ns ? NULL : error_new("'%s' does not end after it begins", range);
}

static struct error *parse_demangle_style(const char *name, enum demangle_style *ret)
{
    static const char *const names[] = {
        [DEMANGLE_SIMPLE] = "simple", [DEMANGLE_NONE] = "none", [DEMANGLE_FULL] = "full"};
    for (*ret = 0; *ret < ARRAY_SIZE(names); ++*ret)
        if (strcmp(name, names[*ret]) == 0)
            return NULL;
    return error_new("--demangle: '%s' is not 'none', 'simple' or 'full'", name);
}

struct error *reading_check_directory(const char *option, const char *path)
{
    struct stat status;
    int code = stat(path, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    return code ? error_system(code, "%s %s", option, path) : NULL;
}

static struct error *check_settings(struct reading_settings *settings)
{
    VECTOR_EACH(directory, &settings->debug_directories.strings)
        TRY(reading_check_directory("--debug-dir", *directory));
    if (settings->sysroot)
        TRY(reading_check_directory("--sysroot", settings->sysroot));
    settings->selection.labels = settings->labels.strings.items;
    settings->selection.label_count = settings->labels.strings.count;
    if (settings->demangle)
        TRY(parse_demangle_style(settings->demangle, &settings->selection.demangle));
    return settings->time ? error_wrap(parse_time_range(settings->time, &settings->selection), "--time") : NULL;
}

static void print_notes(const struct warnings *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        command_note("%s", notes->messages[i]);
}

static struct debug_search search_of(const struct reading_settings *settings)
{
    const struct string_list *directories = &settings->debug_directories;
    return (struct debug_search){directories->strings.items, directories->strings.count, settings->sysroot};
}

static struct error *load_file(const char *path, struct reading_settings *settings, struct profile **ret)
{
    struct debug_search search = search_of(settings);
    CLEANUP(downloads_end) struct downloads downloads;
    downloads_begin(&downloads, &settings->downloads, &search);
    search.skips_lines = settings->shows_only_names && settings->selection.no_inline && !settings->selection.lines;
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    TRY(format_read(path, &search, &warnings, ret));
    downloads_end(&downloads);
    print_notes(&warnings);
    if (warnings.omitted)
        command_note("%s: and %" PRIu64 " more warnings", input_name(path), warnings.omitted);
    return NULL;
}

static struct error *load_default_file(struct reading_settings *settings, struct profile **ret)
{
    if (access(DEFAULT_PROFILE, F_OK) != 0 && errno == ENOENT)
        return error_new("there is no " DEFAULT_PROFILE " here: name a file, or make one with 'dwell record'");
    return load_file(DEFAULT_PROFILE, settings, ret);
}

/* Samples add up, but the events of two recordings would make a timeline that never was. */
static struct error *drop_trace(struct profile *profile, const char *path)
{
    if (!profile->trace)
        return NULL;
    if (!profile->samples.count)
        return error_new("%s: a trace is a timeline of its own, and cannot be merged with another file; 'dwell diff "
                         "--table wakeups' compares two",
                         input_name(path));
    command_note("%s: merging its samples, and leaving out its trace, which is a timeline of its own",
                 input_name(path));
    trace_destroy(TAKE(profile->trace));
    return NULL;
}

static struct error *merge_files(struct profile *profile, size_t path_count, const char *const *paths,
                                 struct reading_settings *settings, struct metric_sources *sources)
{
    CLEANUP(merge_finish) struct merge merge = {profile};
    for (size_t i = 0; i < path_count; i++) {
        CLEANUP(profile_destroy_pointer) struct profile *added = NULL;
        TRY(load_file(paths[i], settings, &added));
        TRY(drop_trace(added, paths[i]));
        TRY(error_wrap(merge_add(&merge, added), "%s", input_name(paths[i])));
        TRY(metric_sources_add(sources, input_name(paths[i]), profile, added));
    }
    return NULL;
}

struct error *reading_reconcile_names(struct metric_sources *sources, const char **metric)
{
    CLEANUP(warnings_deinit) struct warnings notes = {0};
    TRY(reconcile_names(sources, metric, &notes));
    print_notes(&notes);
    return NULL;
}

/* A view has one metric, so a file without that one would drop out of the result unseen. */
static struct error *settle_metric(struct reading_settings *settings, const struct profile *profile,
                                   struct metric_sources *sources)
{
    const char **metric = &settings->selection.metric;
    TRY(reading_reconcile_names(sources, metric));
    TRY(reconcile_check_units(sources, *metric));
    if (sources->list.count < 2)
        return NULL;

    const char *usual = profile_default_metric(profile);
    bool is_settled = *metric || settings->takes_all_metrics || (usual && strcmp(usual, METRIC_WALL) == 0);
    const char *common = is_settled ? NULL : reconcile_common_metric(sources);
    if (common && usual && strcmp(common, usual) != 0) {
        command_note("showing '%.80s', since not every file has '%.80s'; --metric chooses another", common, usual);
        *metric = common;
    }
    CLEANUP(warnings_deinit) struct warnings notes = {0};
    reconcile_note_absent(sources, *metric ? *metric : usual, &notes);
    print_notes(&notes);
    if (notes.omitted)
        command_note("and likewise %" PRIu64 " more files", notes.omitted);
    return NULL;
}

static void note_missing_lines(const struct profile *profile)
{
    VECTOR_EACH(symbol, &profile->symbols) {
        if (symbol->line)
            return;
    }
    command_note("--lines: this profile has no line numbers");
}

static void note_naming_problems(const struct profile *profile)
{
    size_t count = 0;
    VECTOR_EACH(binary, &profile->binaries) {
        if (binary->problem && count++ < WARNINGS_KEPT)
            command_note(NAMING_WARNING_FORMAT, profile_string(profile, binary->path),
                         profile_string(profile, binary->problem));
    }
    if (count > WARNINGS_KEPT)
        command_note("and likewise %zu more", count - WARNINGS_KEPT);
}

static struct error *complete_names(struct reading_settings *settings, struct profile *profile)
{
    struct debug_search search = search_of(settings);
    CLEANUP(downloads_end) struct downloads downloads;
    downloads_begin(&downloads, &settings->downloads, &search);
    TRY(naming_complete(profile, &search));
    bool changed = false;
    TRY(fetching_complete(profile, &search, &changed));
    if (search.directory_count || search.sysroot || changed)
        note_naming_problems(profile);
    return NULL;
}

struct error *reading_load(struct reading_settings *settings, size_t path_count, const char *const *paths,
                           struct profile **ret)
{
    TRY(check_settings(settings));
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(path_count ? load_file(paths[0], settings, &profile) : load_default_file(settings, &profile));
    TRY(path_count > 1 ? drop_trace(profile, paths[0]) : NULL);
    CLEANUP(metric_sources_deinit) struct metric_sources sources = {0};
    TRY(metric_sources_add(&sources, reading_source(MIN(path_count, (size_t)1), paths), profile, profile));
    if (path_count > 1)
        TRY(merge_files(profile, path_count - 1, paths + 1, settings, &sources));
    TRY(settle_metric(settings, profile, &sources));
    TRY(path_count > 1 ? heap_join(profile) : NULL);
    TRY(complete_names(settings, profile));
    if (settings->selection.lines)
        note_missing_lines(profile);
    *ret = TAKE(profile);
    return NULL;
}

struct error *reading_need_samples(const struct profile *profile, const char *source)
{
    if (!profile->trace || profile->samples.count)
        return NULL;
    return error_new(
        "%s: this trace has events but no stacks. 'dwell report' lists its tables, 'dwell view' shows its "
        "timeline, 'dwell diff --table wakeups' compares two, and 'dwell trace --profile' records stacks too",
        source);
}

const char *reading_source(size_t path_count, const char *const *paths)
{
    return path_count > 1 ? "the merged files" : path_count ? input_name(paths[0]) : DEFAULT_PROFILE;
}
