#include "service/agent/recording.h"

#include <inttypes.h>
#include <malloc.h>

#include "record/live.h"
#include "service/agent/first_error.h"
#include "service/agent/registrar.h"
#include "service/exposition.h"

#define SPARE_HISTORY_NS (10 * SECOND_NS)    /* by which a cut may be late, as when a disk is slow */
#define LONGEST_SLEEP_NS (15 * SECOND_NS)    /* for which a failed recording may go unnoticed */
#define LEAST_CLOCK_STEP_NS (MILLISECOND_NS) /* less is the time between reading one clock and the other */

/* A profiler's progress. These times, like the rosters', count from the start of the recording. */
struct bookmark {
    uint64_t sent_ns, due_ns;
};

/* What the profilers ask for between them. */
struct demand {
    uint32_t frequency_hz;
    bool waits;
    uint64_t shortest_interval_ns, longest_interval_ns;
};

struct recording {
    struct config *config;
    struct recording_settings settings;
    struct demand demand;
    struct registrar *registrar;
    struct live *live;
    struct live_status status;

    uint64_t start_ns;
    uint64_t unix_offset_ns; /* from CLOCK_MONOTONIC to CLOCK_REALTIME, modulo 2^64 */
    uint64_t refresh_due_ns;
    struct bookmark *bookmarks; /* one for each profiler */
};

static struct demand demand_of(const struct config *config)
{
    struct demand demand = {.shortest_interval_ns = UINT64_MAX};
    VECTOR_EACH(profiler, &config->profilers) {
        demand.frequency_hz = MAX(demand.frequency_hz, profiler->frequency_hz);
        demand.waits |= profiler->waits;
        demand.shortest_interval_ns = MIN(demand.shortest_interval_ns, profiler->interval_ns);
        demand.longest_interval_ns = MAX(demand.longest_interval_ns, profiler->interval_ns);
    }
    return demand;
}

struct error *recording_create(struct config *config, const struct recording_settings *settings, struct recording **ret)
{
    CLEANUP(recording_destroy_pointer) struct recording *recording = malloc(sizeof(*recording));
    TRY_ALLOC(recording);
    *recording = (struct recording){
        .config = config, .settings = *settings, .demand = demand_of(config), .refresh_due_ns = config->refresh_ns};
    TRY_ALLOC(recording->bookmarks = calloc(config->profilers.count, sizeof(*recording->bookmarks)));
    for (size_t i = 0; i < config->profilers.count; i++)
        recording->bookmarks[i].due_ns = config->profilers.items[i].interval_ns;
    TRY(registrar_create(config, &recording->registrar));
    struct recorder_settings recorder = {
        .chooser = registrar_chooser(recording->registrar),
        .signal_fd = -1,
        .search = settings->search,
        .dwarf_budget_bytes = settings->dwarf_budget_bytes,
        .waits = recording->demand.waits,
        .frequency_hz = recording->demand.frequency_hz,
        .period_ns = recording->demand.shortest_interval_ns,
    };
    TRY(live_create(&recorder, recording->demand.longest_interval_ns + SPARE_HISTORY_NS, &recording->live));
    *ret = TAKE(recording);
    return NULL;
}

void recording_destroy(struct recording *recording)
{
    live_destroy_pointer(&recording->live);
    registrar_destroy_pointer(&recording->registrar);
    free(recording->bookmarks);
    free(recording);
}

const char *recording_advice(const struct recording *recording)
{
    return live_advice(recording->live);
}

struct error *recording_start(struct recording *recording)
{
    recording->start_ns = clock_now_ns(CLOCK_MONOTONIC);
    TRY(live_start(recording->live));
    malloc_trim(0); /* what loading the BPF programs took */
    return NULL;
}

static uint64_t elapsed_ns(const struct recording *recording)
{
    return clock_now_ns(CLOCK_MONOTONIC) - recording->start_ns;
}

static bool samples_alike(const struct config_profiler *a, const struct config_profiler *b)
{
    return strcmp(a->name, b->name) == 0 && a->frequency_hz == b->frequency_hz && a->waits == b->waits &&
           a->interval_ns == b->interval_ns;
}

bool recording_suits(const struct recording *recording, const struct config *config)
{
    bool suits = config->profilers.count == recording->config->profilers.count;
    for (size_t i = 0; suits && i < config->profilers.count; i++)
        suits = samples_alike(&config->profilers.items[i], &recording->config->profilers.items[i]);
    return suits;
}

static void choose_again(struct recording *recording)
{
    registrar_sweep(recording->registrar, elapsed_ns(recording));
    live_choose_again(recording->live);
    recording->refresh_due_ns = elapsed_ns(recording) + recording->config->refresh_ns;
}

void recording_use(struct recording *recording, struct config *config)
{
    registrar_use(recording->registrar, config);
    recording->config = config;
    choose_again(recording);
}

uint64_t recording_next_ns(const struct recording *recording, int *fd_ret)
{
    uint64_t now_ns = elapsed_ns(recording), next_ns = MIN(recording->refresh_due_ns, now_ns + LONGEST_SLEEP_NS);
    *fd_ret = -1;
    for (size_t i = 0; i < recording->config->profilers.count; i++) {
        /* News comes with every batch, and is of no interest until a period is over. */
        if (recording->bookmarks[i].due_ns <= now_ns)
            *fd_ret = live_news_fd(recording->live);
        else
            next_ns = MIN(next_ns, recording->bookmarks[i].due_ns);
    }
    return recording->start_ns + next_ns;
}

/* Periods follow a clock that is stepped, and otherwise adjoin to the nanosecond. */
static uint64_t to_unix_ns(struct recording *recording, uint64_t time_ns)
{
    uint64_t before_ns = clock_now_ns(CLOCK_MONOTONIC), unix_ns = clock_now_ns(CLOCK_REALTIME);
    uint64_t doubt_ns = clock_now_ns(CLOCK_MONOTONIC) - before_ns;
    int64_t step_ns = (int64_t)(unix_ns - before_ns - recording->unix_offset_ns);
    if ((uint64_t)llabs(step_ns) > LEAST_CLOCK_STEP_NS + doubt_ns)
        recording->unix_offset_ns = unix_ns - before_ns;
    return recording->start_ns + time_ns + recording->unix_offset_ns;
}

static struct error *send_series(struct recording *recording, struct division *division, size_t series)
{
    const struct config_profiler *profiler = division->profiler;
    CLEANUP(label_set_deinit) struct label_set labels = {0};
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    TRY(division_labels(division, series, &labels));
    TRY(division_extract(division, series, &profile));
    TRY(view_create(profile, &(struct selection){.demangle = profiler->demangle}, &view));
    struct error *error = accounts_add(recording->settings.accounts, profiler->name,
                                       label_set_get(&labels, LABEL_SERVICE), profile, clock_now_ns(CLOCK_MONOTONIC));
    VECTOR_EACH(writer, &profiler->writers)
        keep_first_error(&error, outlets_add(recording->settings.outlets, &recording->config->writers.items[*writer],
                                             &labels, view));
    return error;
}

static void put_up_with(struct recording *recording, enum trouble_kind kind, struct error *error)
{
    troubles_add(recording->settings.troubles, kind, error, clock_now_ns(CLOCK_MONOTONIC));
}

/* A profile does not show what it lacks, so the log must. */
static void count_losses(struct recording *recording, const uint64_t *counters, uint64_t skipped_ns)
{
    struct accounts *accounts = recording->settings.accounts;
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        accounts->counters[i] += counters[i];
    accounts->skipped_ns += skipped_ns;

    struct error *error = NULL;
    if (skipped_ns)
        error = error_new("the agent fell behind, and skipped %.1f s", (double)skipped_ns / SECOND_NS);
    else if (counters[COUNTER_LOST_SAMPLES])
        error = error_new("the agent fell behind, and lost %" PRIu64 " samples", counters[COUNTER_LOST_SAMPLES]);
    else if (counters[COUNTER_LOST_THREADS])
        error = error_new("there is no room for the waits of %" PRIu64 " threads; a restart makes more",
                          counters[COUNTER_LOST_THREADS]);
    else if (counters[COUNTER_THROTTLES])
        error = error_new("the kernel has paused the sampling; lower the rate");
    put_up_with(recording, TROUBLE_LOSSES, error);
}

/* After a failure to cut or divide it, a period becomes part of the next, as far as the history reaches. */
static struct error *send_period(struct recording *recording, size_t profiler, uint64_t until_ns)
{
    struct bookmark *bookmark = &recording->bookmarks[profiler];
    struct time_range range = {bookmark->sent_ns, until_ns};
    CLEANUP(profile_destroy_pointer) struct profile *period = NULL;
    TRY(live_cut(recording->live, &range, &period));
    if (range.until_ns <= bookmark->sent_ns)
        return NULL;
    period->info.start_unix_ns = to_unix_ns(recording, range.from_ns);
    troubles_add_binaries(recording->settings.troubles, period);
    troubles_add_advice(recording->settings.troubles, period);

    CLEANUP(division_deinit)
    struct division division = {period, range.from_ns, &recording->config->profilers.items[profiler]};
    TRY(registrar_divide(recording->registrar, profiler, &division));
    struct error *error = NULL;
    for (size_t series = 0; series < division.series.count; series++)
        keep_first_error(&error, send_series(recording, &division, series));
    if (profiler == 0) /* each of them sees the same */
        count_losses(recording, period->info.counters, range.from_ns - MIN(range.from_ns, bookmark->sent_ns));
    bookmark->sent_ns = range.until_ns;
    registrar_forget(recording->registrar, profiler, bookmark->sent_ns);
    return error;
}

static void send_periods(struct recording *recording, bool all)
{
    recording->status = live_poll(recording->live);
    uint64_t settled_ns = recording->status.settled_ns;
    struct error *error = NULL;
    bool has_sent = false;
    for (size_t profiler = 0; profiler < recording->config->profilers.count; profiler++) {
        struct bookmark *bookmark = &recording->bookmarks[profiler];
        if (!all && settled_ns < bookmark->due_ns)
            continue;
        /* An agent that has fallen behind sends one long period. */
        uint64_t interval_ns = recording->config->profilers.items[profiler].interval_ns;
        uint64_t until_ns = all ? settled_ns : settled_ns - (settled_ns - bookmark->due_ns) % interval_ns;
        keep_first_error(&error, has_sent ? NULL : outlets_arrange(recording->settings.outlets, recording->config));
        keep_first_error(&error, send_period(recording, profiler, until_ns));
        bookmark->due_ns = until_ns + interval_ns;
        has_sent = true;
    }
    if (has_sent) {
        outlets_flush(recording->settings.outlets);
        accounts_close_idle(recording->settings.accounts, clock_now_ns(CLOCK_MONOTONIC));
        malloc_trim(0);
    }
    put_up_with(recording, TROUBLE_PROFILES, error);
}

void recording_attend(struct recording *recording)
{
    if (elapsed_ns(recording) >= recording->refresh_due_ns)
        choose_again(recording);
    send_periods(recording, false);
    put_up_with(recording, TROUBLE_DISCOVERY, registrar_take_error(recording->registrar));
}

void recording_send_all(struct recording *recording)
{
    send_periods(recording, true);
}

bool recording_has_ended(const struct recording *recording)
{
    return recording->status.has_ended;
}

void recording_stop(struct recording *recording)
{
    put_up_with(recording, TROUBLE_RECORDING, live_stop(recording->live, &(struct recorder_progress){0}));
}

void recording_expose(struct recording *recording, struct buffer *page)
{
    exposition_add_single(page, "dwell_agent_sample_rate_hertz", EXPOSED_GAUGE,
                          "Samples for each second of CPU time: the highest rate that a profiler asks for.",
                          recording->demand.frequency_hz);
    exposition_add_single(page, "dwell_agent_kernel_memory_bytes", EXPOSED_GAUGE,
                          "Size of the BPF maps and the rings. Part of it is mapped, and so is resident memory too.",
                          (double)live_kernel_bytes(recording->live));
    const char *name = "dwell_agent_processes";
    exposition_declare(page, name, EXPOSED_GAUGE, "Processes that are being profiled.");
    const struct config_profiler *profilers = recording->config->profilers.items;
    for (size_t i = 0, count = 0; i < recording->config->profilers.count; i++) {
        count += registrar_count_running(recording->registrar, i);
        if (i + 1 < recording->config->profilers.count && strcmp(profilers[i].name, profilers[i + 1].name) == 0)
            continue; /* one block, with several routes to writers */
        exposition_add(page, name, (const char *const[]){"profiler", profilers[i].name, NULL}, (double)count);
        count = 0;
    }
}
