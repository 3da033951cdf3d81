#include "base/clock.h"
#include "base/radix.h"
#include "base/search.h"
#include "format/jfr/reader.h"

#define MAX_EVENT_NAME_BYTES 1024

void jfr_settings_deinit(struct jfr_settings *settings)
{
    vector_deinit(&settings->execution.changes);
    vector_deinit(&settings->native.changes);
}

/* async-profiler's "10000000" as it is, or the JDK's "20 ms" in nanoseconds. 0 for anything else. */
static uint64_t parse_amount(struct text text)
{
    static const struct {
        const char *name;
        uint64_t factor;
    } units[] = {{"", 1},
                 {"ns", 1},
                 {"us", MICROSECOND_NS},
                 {"ms", MILLISECOND_NS},
                 {"s", SECOND_NS},
                 {"m", 60 * SECOND_NS},
                 {"h", 3600 * SECOND_NS}};
    const size_t max_length = 24;
    if (text.length > max_length || text.bytes[0] < '0' || text.bytes[0] > '9')
        return 0;
    char *unit;
    uint64_t amount = strtoull(text.bytes, &unit, 10);
    unit += strspn(unit, " ");
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (strcmp(unit, units[i].name) == 0 && amount <= INT64_MAX / units[i].factor)
            return amount * units[i].factor;
    }
    return 0;
}

static struct error *add_period(struct jfr_periods *periods, uint64_t since_ns, uint64_t length)
{
    TRY_ALLOC(VECTOR_PUSH(&periods->changes, (struct jfr_period){.since_ns = since_ns, .length = length}));
    return NULL;
}

/* The JDK's settings are each of one type of event. async-profiler's have names that do not repeat. */
struct error *jfr_read_setting(struct jfr_reader *reader, const struct jfr_record *event)
{
    struct jfr_settings *settings = &reader->settings;
    const struct jfr_type *type = jfr_type_with_id(&reader->chunk->types, event->values[FIELD_ID]);
    enum jfr_kind kind = type ? type->kind : JFR_UNKNOWN;
    uint32_t name, value;
    TRY(jfr_field_text(reader, event, FIELD_NAME, &name));
    TRY(jfr_field_text(reader, event, FIELD_VALUE, &value));
    uint64_t amount = parse_amount(jfr_text(reader, value));
    uint64_t time_ns = jfr_time_ns(reader->chunk, event->values[FIELD_START_TIME]);

    if (jfr_text_is(reader, name, "event")) {
        /* It comes before the others, and begins another recording if files were joined. */
        if (jfr_text(reader, value).length > MAX_EVENT_NAME_BYTES)
            return error_new("the name of its event is longer than the limit of %d bytes", MAX_EVENT_NAME_BYTES);
        settings->event = value;
        settings->samples_wall = jfr_text_is(reader, value, METRIC_WALL);
        settings->wall_ns = settings->malloc_interval_bytes = 0;
    } else if (jfr_text_is(reader, name, "wall")) {
        settings->samples_wall = true;
        settings->wall_ns = amount;
    } else if (jfr_text_is(reader, name, "nativemem")) {
        settings->malloc_interval_bytes = amount;
    } else if (kind == JFR_CPU_TIME_SAMPLE && jfr_text_is(reader, name, "enabled")) {
        settings->samples_cpu_time |= jfr_text_is(reader, value, "true");
    } else if (kind == JFR_EXECUTION_SAMPLE && jfr_text_is(reader, name, "interval")) {
        return add_period(&settings->execution, time_ns, amount);
    } else if (kind == JFR_EXECUTION_SAMPLE && jfr_text_is(reader, name, "period") && amount) {
        settings->event = 0;
        settings->samples_wall = false;
        return add_period(&settings->execution, time_ns, amount);
    } else if (kind == JFR_NATIVE_METHOD_SAMPLE && jfr_text_is(reader, name, "period") && amount) {
        return add_period(&settings->native, time_ns, amount);
    }
    return NULL;
}

struct error *jfr_read_jvm(struct jfr_reader *reader, const struct jfr_record *event)
{
    uint32_t pid = (uint32_t)event->values[FIELD_PID];
    reader->settings.has_several_jvms |= reader->settings.process_name && reader->settings.pid != pid;
    reader->settings.pid = pid;
    TRY(profile_intern_string(reader->profile, text_of("java"), &reader->settings.process_name));
    uint32_t arguments;
    TRY(jfr_field_text(reader, event, FIELD_JAVA_ARGUMENTS, &arguments));
    const int max_shown_bytes = 200;
    buffer_clear(&reader->name);
    buffer_printf(&reader->name, "java%s%.*s", arguments ? " " : "", max_shown_bytes,
                  jfr_text(reader, arguments).bytes);
    TRY_ALLOC(!reader->name.failed);
    return profile_intern_string(reader->profile, buffer_text(&reader->name), &reader->profile->info.target);
}

static struct error *adopt_thread(struct jfr_reader *reader, uint32_t *row)
{
    struct profile_thread thread = reader->profile->threads.items[*row];
    if (!*row || thread.pid || thread.process_name)
        return NULL;
    thread.pid = reader->settings.pid;
    thread.process_name = reader->settings.process_name;
    return profile_intern_thread(reader->profile, thread, row);
}

struct error *jfr_adopt_threads(struct jfr_reader *reader)
{
    if (!reader->settings.process_name || reader->settings.has_several_jvms)
        return NULL;
    VECTOR_EACH(sample, &reader->profile->samples)
        TRY(adopt_thread(reader, &sample->thread));
    VECTOR_EACH(wait, &reader->profile->waits)
        TRY(adopt_thread(reader, &wait->waker_thread));
    return NULL;
}

void jfr_settings_begin(struct jfr_settings *settings)
{
    settings->execution.changes.count = settings->native.changes.count = 0;
}

static struct error *order_periods(struct jfr_periods *periods)
{
    TRY_ALLOC(VECTOR_RADIX_SORT(&periods->changes));
    if (periods->changes.count)
        periods->latest = periods->changes.items[periods->changes.count - 1].length;
    return NULL;
}

struct error *jfr_settings_end(struct jfr_settings *settings)
{
    TRY(order_periods(&settings->execution));
    return order_periods(&settings->native);
}

/* The JDK states its settings a moment after they take effect, so the first also holds for what precedes it. */
uint64_t jfr_period_at(const struct jfr_periods *periods, uint64_t time_ns)
{
    if (!periods->changes.count)
        return periods->latest;
    size_t begun = VECTOR_COUNT_UP_TO(&periods->changes, since_ns, time_ns);
    return periods->changes.items[begun ? begun - 1 : 0].length;
}
