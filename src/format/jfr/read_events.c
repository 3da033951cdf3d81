#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/radix.h"
#include "format/import.h"
#include "format/jfr/reader.h"

/* async-profiler's, where a setting is 0. */
#define DEFAULT_CPU_NS (10 * MILLISECOND_NS)
#define DEFAULT_WALL_NS (50 * MILLISECOND_NS)

/* Adds a sample that has its time, thread and stack. */
typedef struct error *event_reader(struct jfr_reader *reader, const struct jfr_record *event,
                                   struct profile_sample sample);

static struct error *add_sample(struct jfr_reader *reader, struct profile_sample sample, const char *metric,
                                enum metric_unit unit, double weight)
{
    sample.weight = weight;
    TRY(import_metric(reader->profile, text_of(metric), unit, &sample.metric));
    return profile_add_sample(reader->profile, sample);
}

/* Adds a sample of a time, with a wait's row if it is known to have lasted that long. */
static struct error *add_wait(struct jfr_reader *reader, struct profile_sample sample, const char *metric,
                              enum wait_cause cause, const struct profile_wait *wait)
{
    uint32_t location;
    TRY(profile_intern_location(reader->profile, LOCATION_WAIT, 0, cause, &location));
    TRY(import_descend(reader->profile, location, &sample.stack));
    TRY(import_metric(reader->profile, text_of(metric), UNIT_NANOSECONDS, &sample.metric));
    return wait ? profile_add_wait(reader->profile, sample, *wait) : profile_add_sample(reader->profile, sample);
}

/* A thread that stays idle gets one event for many ticks. The file does not say what it waited for. */
static struct error *read_wall_sample(struct jfr_reader *reader, const struct jfr_record *event,
                                      struct profile_sample sample)
{
    const struct jfr_settings *settings = &reader->settings;
    uint64_t period_ns = settings->wall_ns;
    if (jfr_text_is(reader, settings->event, METRIC_WALL))
        period_ns = jfr_period_at(&settings->execution, sample.time_ns);
    uint32_t ticks = event->type->kind == JFR_WALL_CLOCK_SAMPLE ? (uint32_t)event->values[FIELD_SAMPLES] : 1, state;
    sample.weight = (double)ticks * (double)(period_ns ? period_ns : DEFAULT_WALL_NS);
    TRY(jfr_field_text(reader, event, FIELD_STATE, &state));
    if (!jfr_text_is(reader, state, JFR_STATE_SLEEPING))
        return add_sample(reader, sample, METRIC_WALL, UNIT_NANOSECONDS, sample.weight);
    struct profile_wait run = {.length_ns = (uint64_t)MIN(sample.weight, 0x1p62)};
    return add_wait(reader, sample, METRIC_WALL, CAUSE_OTHER, ticks > 1 ? &run : NULL);
}

static bool is_cpu_clock(const struct jfr_reader *reader, uint32_t event)
{
    return jfr_text_is(reader, event, "cpu") || jfr_text_is(reader, event, "cpu-clock") ||
           jfr_text_is(reader, event, "itimer") || jfr_text_is(reader, event, "ctimer");
}

static struct error *read_execution_sample(struct jfr_reader *reader, const struct jfr_record *event,
                                           struct profile_sample sample)
{
    const struct jfr_settings *settings = &reader->settings;
    uint32_t state;
    TRY(jfr_field_text(reader, event, FIELD_STATE, &state));
    /* Without batching, async-profiler's two clocks share this type, and only the wall clock knows a state. */
    if (jfr_text_is(reader, settings->event, METRIC_WALL) ||
        (settings->samples_wall && state && !jfr_text_is(reader, state, JFR_STATE_DEFAULT)))
        return read_wall_sample(reader, event, sample);

    uint64_t period = jfr_period_at(&settings->execution, sample.time_ns);
    if (is_cpu_clock(reader, settings->event))
        return add_sample(reader, sample, METRIC_CPU, UNIT_NANOSECONDS, (double)(period ? period : DEFAULT_CPU_NS));
    if (!period)
        return add_sample(reader, sample, METRIC_SAMPLES, UNIT_COUNT, 1);
    if (!settings->event)
        return add_sample(reader, sample, settings->samples_cpu_time ? "java" : METRIC_CPU, UNIT_NANOSECONDS,
                          (double)period);
    return add_sample(reader, sample, jfr_text(reader, settings->event).bytes, UNIT_COUNT, (double)period);
}

/* The JDK does not know whether a thread in a native method runs or waits. */
static struct error *read_native_sample(struct jfr_reader *reader, const struct jfr_record *event,
                                        struct profile_sample sample)
{
    (void)event;
    uint64_t period_ns = jfr_period_at(&reader->settings.native, sample.time_ns);
    return period_ns ? add_sample(reader, sample, "native", UNIT_NANOSECONDS, (double)period_ns)
                     : add_sample(reader, sample, "native-samples", UNIT_COUNT, 1);
}

static struct error *read_cpu_time_sample(struct jfr_reader *reader, const struct jfr_record *event,
                                          struct profile_sample sample)
{
    uint64_t period_ns = jfr_span_ns(reader->chunk, event->values[FIELD_SAMPLING_PERIOD]);
    return add_sample(reader, sample, METRIC_CPU, UNIT_NANOSECONDS, (double)period_ns);
}

/* An object that begins a thread's new buffer stands for the whole buffer. */
static struct error *read_java_object(struct jfr_reader *reader, const struct jfr_record *event,
                                      struct profile_sample sample)
{
    enum jfr_kind kind = event->type->kind;
    if (kind == JFR_ALLOCATION_SAMPLE)
        return add_sample(reader, sample, JFR_JAVA_ALLOC_SAMPLED, UNIT_BYTES,
                          (double)(int64_t)event->values[FIELD_WEIGHT]);
    uint64_t bytes = event->values[event->values[FIELD_TLAB_SIZE] ? FIELD_TLAB_SIZE : FIELD_ALLOCATION_SIZE];
    return add_sample(reader, sample, kind == JFR_LIVE_OBJECT ? "java-live-sampled" : JFR_JAVA_ALLOC, UNIT_BYTES,
                      (double)bytes);
}

/* async-profiler samples the call in which a count of bytes passes the interval: a smaller block, that much less often.
 */
static struct error *read_malloc(struct jfr_reader *reader, const struct jfr_record *event,
                                 struct profile_sample sample)
{
    uint64_t size = event->values[FIELD_SIZE];
    double bytes = size ? (double)MAX(size, reader->settings.malloc_interval_bytes) : 0;
    struct jfr_heap_event block = {.time_ns = sample.time_ns,
                                   .address = event->values[FIELD_ADDRESS],
                                   .bytes = bytes,
                                   .stack = sample.stack,
                                   .thread = sample.thread};
    TRY_ALLOC(VECTOR_PUSH(&reader->heap_events, block));
    TRY(add_sample(reader, sample, METRIC_ALLOC, UNIT_BYTES, bytes));
    sample.flags = SAMPLE_DERIVED;
    return add_sample(reader, sample, METRIC_ALLOCATIONS, UNIT_COUNT, size ? round(bytes / (double)size) : 1);
}

static struct error *read_free(struct jfr_reader *reader, const struct jfr_record *event)
{
    uint64_t time_ns = jfr_time_ns(reader->chunk, event->values[FIELD_START_TIME]);
    TRY_ALLOC(
        VECTOR_PUSH(&reader->heap_events,
                    (struct jfr_heap_event){.time_ns = time_ns, .address = event->values[FIELD_ADDRESS], .bytes = -1}));
    return NULL;
}

/* Threads write to buffers of their own, so a free can precede its malloc in the file. */
struct error *jfr_add_live_blocks(struct jfr_reader *reader, bool *has_frees_ret)
{
    CLEANUP(map_deinit) struct map live = {0};
    TRY_ALLOC(VECTOR_RADIX_SORT(&reader->heap_events));
    bool has_blocks = false;
    *has_frees_ret = false;
    VECTOR_EACH(event, &reader->heap_events) {
        *has_frees_ret |= event->bytes < 0;
        has_blocks |= event->bytes >= 0;
        if (event->bytes < 0)
            map_remove(&live, event->address);
        else
            TRY_ALLOC(map_put(&live, event->address, event));
    }
    uint16_t metric = 0;
    if (has_blocks)
        TRY(import_metric(reader->profile, text_of(METRIC_LIVE), UNIT_BYTES, &metric));
    VECTOR_EACH(event, &reader->heap_events) {
        struct profile_sample sample = {.time_ns = event->time_ns,
                                        .weight = event->bytes,
                                        .stack = event->stack,
                                        .thread = event->thread,
                                        .metric = metric,
                                        .flags = SAMPLE_DERIVED};
        if (map_get(&live, event->address) == event)
            TRY(profile_add_sample(reader->profile, sample));
    }
    return NULL;
}

static struct error *add_timed_wait(struct jfr_reader *reader, const struct jfr_record *event,
                                    struct profile_sample sample, enum wait_cause cause, struct profile_subject subject)
{
    struct profile_wait wait = {.length_ns = jfr_span_ns(reader->chunk, event->values[FIELD_DURATION])};
    if (subject.name || subject.address)
        TRY(profile_intern_subject(reader->profile, subject, &wait.subject));
    uint64_t waker = event->values[FIELD_PREVIOUS_OWNER] | event->values[FIELD_NOTIFIER]; /* no type has both */
    if (waker)
        TRY(jfr_import_thread(reader, waker, &wait.waker_thread));
    sample.weight = (double)wait.length_ns;
    return add_wait(reader, sample, METRIC_WAIT, cause, &wait);
}

static enum wait_cause cause_of_blocking(enum jfr_kind kind, struct text class)
{
    if (kind == JFR_MONITOR_WAIT)
        return text_equal(class, text_of("java.lang.Thread")) ? CAUSE_CHILD : CAUSE_CONDITION;
    if (kind == JFR_THREAD_PARK && !text_starts_with(class, "java.util.concurrent.locks.Reentrant") &&
        !text_equal(class, text_of("java.util.concurrent.locks.StampedLock")))
        return CAUSE_CONDITION;
    return kind == JFR_THREAD_SLEEP ? CAUSE_SLEEP : CAUSE_LOCK;
}

static struct error *read_blocking(struct jfr_reader *reader, const struct jfr_record *event,
                                   struct profile_sample sample)
{
    struct profile_subject subject = {.address = event->values[FIELD_ADDRESS], .pid = reader->settings.pid};
    TRY(jfr_import_class(reader, event->values[FIELD_MONITOR_CLASS] | event->values[FIELD_PARKED_CLASS],
                         &subject.name));
    enum wait_cause cause = cause_of_blocking(event->type->kind, jfr_text(reader, subject.name));
    subject.kind = cause == CAUSE_LOCK ? SUBJECT_MUTEX : SUBJECT_FUTEX;
    return add_timed_wait(reader, event, sample, cause, subject);
}

/* A stream without a path, such as standard input, may be anything. */
static struct error *read_file_io(struct jfr_reader *reader, const struct jfr_record *event,
                                  struct profile_sample sample)
{
    struct profile_subject file = {.kind = SUBJECT_FILE};
    TRY(jfr_field_text(reader, event, FIELD_PATH, &file.name));
    return add_timed_wait(reader, event, sample, file.name ? CAUSE_DISK : CAUSE_OTHER, file);
}

static struct error *read_socket_io(struct jfr_reader *reader, const struct jfr_record *event,
                                    struct profile_sample sample)
{
    struct profile_subject socket = {.kind = SUBJECT_SOCKET};
    TRY(jfr_field_text(reader, event, FIELD_ADDRESS, &socket.name));
    const int max_address_bytes = 200;
    buffer_clear(&reader->name);
    buffer_printf(&reader->name, "%.*s:%" PRIu64, max_address_bytes, jfr_text(reader, socket.name).bytes,
                  event->values[FIELD_PORT]);
    TRY_ALLOC(!reader->name.failed);
    TRY(profile_intern_string(reader->profile, buffer_text(&reader->name), &socket.name));
    return add_timed_wait(reader, event, sample, CAUSE_NETWORK, socket);
}

static event_reader *const event_readers[JFR_KIND_COUNT] = {
    [JFR_EXECUTION_SAMPLE] = read_execution_sample,
    [JFR_NATIVE_METHOD_SAMPLE] = read_native_sample,
    [JFR_CPU_TIME_SAMPLE] = read_cpu_time_sample,
    [JFR_WALL_CLOCK_SAMPLE] = read_wall_sample,
    [JFR_ALLOCATION_IN_TLAB] = read_java_object,
    [JFR_ALLOCATION_OUTSIDE_TLAB] = read_java_object,
    [JFR_ALLOCATION_SAMPLE] = read_java_object,
    [JFR_LIVE_OBJECT] = read_java_object,
    [JFR_MALLOC] = read_malloc,
    [JFR_MONITOR_ENTER] = read_blocking,
    [JFR_MONITOR_WAIT] = read_blocking,
    [JFR_NATIVE_LOCK] = read_blocking,
    [JFR_THREAD_PARK] = read_blocking,
    [JFR_THREAD_SLEEP] = read_blocking,
    [JFR_FILE_FORCE] = read_file_io,
    [JFR_FILE_READ] = read_file_io,
    [JFR_FILE_WRITE] = read_file_io,
    [JFR_SOCKET_READ] = read_socket_io,
    [JFR_SOCKET_WRITE] = read_socket_io,
};

bool jfr_is_sample(enum jfr_kind kind)
{
    return kind == JFR_FREE || event_readers[kind];
}

struct error *jfr_place_sample(struct jfr_reader *reader, const struct jfr_record *event, struct profile_sample *ret)
{
    *ret = (struct profile_sample){.time_ns = jfr_time_ns(reader->chunk, event->values[FIELD_START_TIME])};
    uint64_t thread = event->values[event->values[FIELD_SAMPLED_THREAD] ? FIELD_SAMPLED_THREAD : FIELD_EVENT_THREAD];
    TRY(jfr_import_thread(reader, thread, &ret->thread));
    return jfr_import_stack(reader, event->values[FIELD_STACK_TRACE], &ret->stack);
}

struct error *jfr_read_sample(struct jfr_reader *reader, const struct jfr_record *event)
{
    if (event->type->kind == JFR_FREE)
        return read_free(reader, event);
    struct profile_sample sample;
    TRY(jfr_place_sample(reader, event, &sample));
    return event_readers[event->type->kind](reader, event, sample);
}
