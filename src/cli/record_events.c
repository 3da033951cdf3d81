#include "cli/record_events.h"

#include "base/suggestion.h"
#include "cli/options.h"
#include "collect/branch_filter.h"
#include "collect/event_trial.h"
#include "collect/support.h"
#include "collect/tracepoints.h"

enum {
    LONGEST_PERIOD = 1000000000
};

struct choosing {
    struct recorder_settings *settings;
    struct event_options options;
    struct pmu_machine *machine;
};

static bool take_own_name(struct text name, struct recorder_settings *settings)
{
    if (text_equal(name, text_of("alloc"))) {
        settings->heap = HEAP_BY_HOOK;
        return true;
    }
    if (text_equal(name, text_of("wall")))
        settings->waits = true;
    else if (text_equal(name, text_of("syscalls")))
        settings->syscalls = true;
    else if (!text_equal(name, text_of("cpu")) && !text_equal(name, text_of("cpu-clock")))
        return false;
    settings->without_cpu = false;
    return true;
}

/* perf's syntax knows nothing of dwell's own names. */
static struct error *suggest_own_name(struct error *error, struct text item)
{
    static const char *const names[] = {"wall", "cpu", "alloc", "syscalls"};
    struct suggestion suggestion = {.typed = item};
    for (size_t i = 0; error && i < ARRAY_SIZE(names); i++)
        suggestion_consider(&suggestion, names[i]);
    if (!suggestion.best || memchr(item.bytes, ':', item.length)) /* a tracepoint, or modifiers */
        return error;
    error_free(error);
    return error_new("%.*s: there is no such event; did you mean '%s'?", (int)item.length, item.bytes, suggestion.best);
}

static struct error *add_list(const struct choosing *choosing, struct text list)
{
    for (;;) {
        struct text item = {list.bytes, pmu_item_length(list)};
        if (!take_own_name(item, choosing->settings))
            TRY(suggest_own_name(event_list_add(&choosing->settings->hits, choosing->machine, item, &choosing->options),
                                 item));
        if (item.length == list.length)
            return NULL;
        list = text_after(list, item.length + 1);
    }
}

static struct error *read_options(const struct record_options *options, struct event_options *ret)
{
    TRY(options->hit_period ? error_wrap(parse_number(options->hit_period, &ret->period), "-c") : NULL);
    if (options->hit_period && (!ret->period || ret->period > LONGEST_PERIOD))
        return error_new("-c takes a number from 1 to %d, not '%s'", LONGEST_PERIOD, options->hit_period);
    /* The little memory that an ordinary user may lock would lose most of a burst. */
    ret->thins_all = options->frequency || (geteuid() != 0 && support_bpf_obstacle() != BPF_USABLE);
    ret->takes_data = options->data;
    if (options->any_branch && options->branch_filter)
        return error_new("-b is short for -j any; give one of them");
    const char *filter = options->any_branch ? "any" : options->branch_filter;
    return filter ? error_wrap(branch_filter_parse(filter, &ret->branches), "-j") : NULL;
}

static bool is_at_frequency(const struct listed_event *event)
{
    return listed_event_attributes(event)->freq;
}

static bool has_data(const struct listed_event *event)
{
    return listed_event_attributes(event)->sample_type & PERF_SAMPLE_ADDR;
}

static bool has_name_of_own_metric(const struct listed_event *event)
{
    static const char *const names[] = {METRIC_CPU,   METRIC_WALL,        METRIC_WAIT, METRIC_BLAME,
                                        METRIC_ALLOC, METRIC_ALLOCATIONS, METRIC_LIVE, METRIC_PEAK};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (strcmp(event->parsed.name, names[i]) == 0)
            return true;
    }
    return false;
}

/* Each option must have an event to act on. */
static struct error *check_options(const struct record_options *options, const struct recorder_settings *settings)
{
    const struct event_list *hits = &settings->hits;
    if (options->hit_period && !hits->events.count)
        return error_new("-c is for tracepoints and perf's events, and -e names none; -F sets the rate for CPU time");
    if ((options->any_branch || options->branch_filter) && !event_list_has(hits, listed_event_is_hardware))
        return error_new("only the CPU's own events come with branch records; add one, as with -e cycles");
    if (options->data && !event_list_has(hits, has_data))
        return error_new("--data needs an event that has an address, such as -e mem-loads or -e page-faults");
    if (event_list_has(hits, has_name_of_own_metric))
        return error_new("name= cannot give an event the name of one of dwell's own metrics");
    if (!settings->without_cpu || !options->frequency || options->asprof || event_list_has(hits, is_at_frequency))
        return NULL;
    if (settings->heap)
        return error_new("-F is for CPU time, which -e alloc leaves out; -e cpu,alloc records both");
    if (event_list_has(hits, listed_event_is_tracepoint))
        return error_new("-F is for CPU time, which tracepoints leave out; add -e cpu, or thin them with -c");
    return error_new("-F has nothing to act on, as each event has a period");
}

struct error *record_events_choose(const struct record_options *options, struct recorder_settings *settings)
{
    CLEANUP(pmu_machine_deinit) struct pmu_machine machine = {.find_tracepoints = tracepoints_find};
    struct choosing choosing = {settings, {.frequency_hz = settings->frequency_hz}, &machine};
    TRY(read_options(options, &choosing.options));
    settings->without_cpu = true;
    if (!options->events.strings.count)
        TRY(add_list(&choosing, text_of(choosing.options.branches ? "cycles" : "wall")));
    VECTOR_EACH(list, &options->events.strings)
        TRY(add_list(&choosing, text_of(*list)));
    TRY(check_options(options, settings));
    return event_list_try(&settings->hits, &machine);
}
