/* The events of a trace.dat: each CPU's pages, one CPU after another. */
#include <inttypes.h>

#include "collect/ring_page.h"
#include "format/trace/dat_names.h"
#include "format/trace/dat_printk.h"
#include "format/trace/dat_write.h"
#include "format/trace/lanes.h"
#include "format/trace/scan.h"
#include "format/trace/trace.h"

#define MIN_PAGE_BYTES 64
#define NS_PER_UPTIME_TICK 10000000 /* USER_HZ is 100 */
#define RELEASE_BYTES (8 * MIB)

enum kind_state {
    KIND_UNKNOWN,
    KIND_DESCRIBED, /* and not yet met */
    KIND_PLAIN,
    KIND_BPRINT,
    KIND_BPUTS,
};

/* What the number at the start of a record stands for. */
struct kind {
    uint8_t state;
    uint16_t format, type;
    uint16_t buffer; /* in which it was last met */
};

struct dat_reader {
    struct input *input;
    struct trace *trace;
    struct dat_file file;
    struct dat_printk printk;
    struct lanes lanes;
    struct kind *kinds; /* for each of the 65,536 numbers */
    struct buffer chunk;
    uint64_t unread_bytes; /* of the file; so that CPUs which claim the same pages cannot multiply the work */

    /* Of the buffer that is being read. */
    const struct dat_buffer *buffer;
    uint64_t multiplier;
    unsigned shift;

    /* Of its CPU that is being read. */
    struct lane *lane;
    uint64_t records;
    size_t first_gap;
    bool has_marked_loss, is_damaged;
};

static void dat_reader_deinit(struct dat_reader *reader)
{
    dat_file_deinit(&reader->file);
    dat_printk_deinit(&reader->printk);
    lanes_deinit(&reader->lanes);
    free(reader->kinds);
    buffer_deinit(&reader->chunk);
}

/* A file may describe every event that its kernel has, recorded or not, so a type is added when it is first met. */
static struct error *list_kinds(struct dat_reader *reader)
{
    TRY_ALLOC(reader->kinds = calloc(UINT16_MAX + 1, sizeof(*reader->kinds)));
    for (size_t i = 0; i < reader->file.formats.count; i++) {
        struct text rest = reader->file.formats.items[i].description;
        uint64_t id;
        if (scan_past(&rest, "\nID: ") && scan_number(&rest, 10, &id) && id <= UINT16_MAX)
            reader->kinds[id] = (struct kind){.state = KIND_DESCRIBED, .format = (uint16_t)i};
    }
    return NULL;
}

static struct error *meet_kind(struct dat_reader *reader, struct kind *kind, uint16_t buffer)
{
    if (kind->state != KIND_DESCRIBED) {
        input_warn(reader->input, "more than one instance has events of %s; any that are in two count twice",
                   reader->trace->types.items[kind->type].name);
        kind->buffer = buffer;
        return NULL;
    }
    const struct dat_format *format = &reader->file.formats.items[kind->format];
    CLEANUP(buffer_deinit) struct buffer own = {0};
    bool is_printk = dat_printk_describe(&reader->printk, format, (uint16_t)(kind - reader->kinds), &own);
    TRY_ALLOC(!own.failed);
    CLEANUP(error_free_pointer)
    struct error *error =
        trace_add_type(reader->trace, format->system, is_printk ? buffer_text(&own) : format->description, &kind->type);
    if (error)
        input_warn(reader->input, "%s", error->message);
    kind->buffer = buffer;
    kind->state = error ? KIND_UNKNOWN : KIND_PLAIN;
    if (is_printk && !error)
        kind->state = strcmp(reader->trace->types.items[kind->type].name, "bprint") == 0 ? KIND_BPRINT : KIND_BPUTS;
    return NULL;
}

static struct error *take_record(struct dat_reader *reader, uint64_t time, struct text record)
{
    struct cursor cursor = cursor_of(record.bytes, record.length);
    struct kind *kind = &reader->kinds[cursor_u16(&cursor)];
    uint16_t buffer = (uint16_t)(reader->buffer - reader->file.buffers.items);
    bool is_sound = record.length >= TRACE_COMMON_BYTES && record.length <= UINT16_MAX;
    reader->records++;
    if (is_sound && kind->state != KIND_UNKNOWN && (kind->state == KIND_DESCRIBED || kind->buffer != buffer))
        TRY(meet_kind(reader, kind, buffer));
    if (!is_sound || kind->state == KIND_UNKNOWN) {
        reader->trace->unknown_events++;
        return NULL;
    }
    if (kind->state != KIND_PLAIN)
        TRY(dat_printk_expand(&reader->printk, kind->state == KIND_BPRINT, &record));
    uint64_t time_ns = (uint64_t)((__uint128_t)time * reader->multiplier >> reader->shift) + reader->file.offset_ns;
    return lane_add_event(reader->lane, reader->trace, kind->type, time_ns, record);
}

static struct error *take_pages(struct dat_reader *reader, struct cursor pages)
{
    while (cursor_left(&pages)) {
        struct text bytes = dat_take_text(&pages, MIN(cursor_left(&pages), reader->buffer->page_bytes));
        struct ring_page page = ring_page_open(bytes, reader->file.long_bytes);
        if (page.follows_loss) {
            lane_lose(reader->lane, page.lost_events);
            reader->has_marked_loss = true;
        }
        for (struct text record; ring_page_next(&page, &record);)
            TRY(take_record(reader, page.time, record));
        if (page.is_damaged) {
            lane_lose(reader->lane, 0);
            reader->is_damaged = true;
        }
    }
    return NULL;
}

static struct error *spend(struct dat_reader *reader, size_t bytes)
{
    if (bytes > reader->unread_bytes)
        return error_new("the data of its CPUs overlaps");
    reader->unread_bytes -= bytes;
    return NULL;
}

/* The cursor fails if the data ends early. */
static struct error *take_plain(struct dat_reader *reader, struct cursor *cursor, uint64_t size)
{
    size_t step = MAX(RELEASE_BYTES / reader->buffer->page_bytes, 1) * reader->buffer->page_bytes;
    while (size && cursor_left(cursor)) {
        struct cursor pages = cursor_split(cursor, MIN(MIN(size, step), cursor_left(cursor)));
        size -= cursor_left(&pages);
        TRY(spend(reader, cursor_left(&pages)));
        TRY(take_pages(reader, pages));
        if (size)
            input_release_pages(reader->input);
    }
    if (size)
        cursor_fail(cursor);
    return NULL;
}

/* Likewise. */
static struct error *take_chunks(struct dat_reader *reader, struct cursor *cursor)
{
    for (uint32_t count = cursor_u32(cursor); count && !cursor->failed; count--) {
        size_t left = cursor_left(cursor);
        TRY(dat_unpack(&reader->file.unpacker, cursor, &reader->chunk));
        TRY(spend(reader, cursor->failed ? 0 : left - cursor_left(cursor)));
        TRY(take_pages(reader, cursor_of(reader->chunk.bytes, reader->chunk.length)));
    }
    return NULL;
}

static const struct dat_statistics *find_statistics(const struct dat_reader *reader, uint32_t cpu)
{
    VECTOR_EACH(statistics, &reader->file.statistics) {
        if (statistics->cpu == cpu && text_equal(statistics->buffer, reader->buffer->name))
            return statistics;
    }
    return NULL;
}

/* A full page has no room to say how many events were lost before it. The CPU's total does, if that happened once. */
static void place_overwritten(struct dat_reader *reader, uint64_t total)
{
    struct trace_gap *uncounted = NULL;
    size_t candidates = 0;
    for (size_t i = reader->first_gap; i < reader->trace->gaps.count; i++) {
        struct trace_gap *gap = &reader->trace->gaps.items[i];
        total -= MIN(total, gap->lost_events);
        uncounted = gap->lost_events ? uncounted : gap;
        candidates += !gap->lost_events;
    }
    total -= MIN(total, reader->lane->lost_events);
    if (total && !reader->has_marked_loss && reader->lane->events) {
        reader->lane->start = LANE_START_OVERWRITTEN;
        reader->lane->overwritten = total;
    } else if (candidates == 1 && !reader->is_damaged && !reader->lane->is_losing) {
        uncounted->lost_events = total;
    } else {
        reader->lanes.unplaced_losses = add_counts(reader->lanes.unplaced_losses, total);
    }
}

/* The kernel's counts tell a CPU that was quiet from one whose events are gone. */
static void apply_statistics(struct dat_reader *reader, const struct dat_statistics *statistics)
{
    struct lane *lane = reader->lane;
    if (statistics->read == reader->records)
        lane->start = LANE_START_QUIET;
    place_overwritten(reader, statistics->overwritten);

    /* A buffer that may not overwrite drops new events while it is full, and nothing marks when that was. */
    if (statistics->dropped) {
        lane_lose(lane, statistics->dropped);
        reader->trace->is_partial = true;
        input_warn(reader->input, "CPU %u dropped %" PRIu64 " events while its buffer was full, at unknown times",
                   lane->cpu, statistics->dropped);
    }
}

static struct error *read_cpu(struct dat_reader *reader, const struct dat_cpu *cpu)
{
    TRY(lanes_add(&reader->lanes, cpu->cpu));
    reader->lane = &reader->lanes.all.items[reader->lanes.all.count - 1];
    reader->records = 0;
    reader->first_gap = reader->trace->gaps.count;
    reader->has_marked_loss = reader->is_damaged = false;
    struct cursor cursor = dat_file_at(&reader->file, cpu->offset);
    TRY(reader->buffer->is_compressed ? take_chunks(reader, &cursor) : take_plain(reader, &cursor, cpu->size));
    if (cursor.failed)
        lane_lose(reader->lane, 0);
    if (cursor.failed || reader->is_damaged) {
        input_warn(reader->input, "the events of CPU %u are %s; what is missing is a gap", cpu->cpu,
                   cursor.failed ? "cut short" : "damaged");
        reader->lanes.profile->info.complete = false;
    }
    const struct dat_statistics *statistics = find_statistics(reader, cpu->cpu);
    if (statistics)
        apply_statistics(reader, statistics);
    return NULL;
}

static struct error *choose_clock(struct dat_reader *reader)
{
    static const char *const ticking[] = {"x86-tsc", "ppc-tb", "counter"};
    struct profile *profile = reader->lanes.profile;
    struct text clock = reader->buffer->clock.length ? reader->buffer->clock : reader->file.clock;
    reader->multiplier = text_equal(clock, text_of("uptime")) ? NS_PER_UPTIME_TICK : 1;
    reader->shift = 0;
    if (reader->file.tsc_multiplier) {
        reader->multiplier = reader->file.tsc_multiplier;
        reader->shift = reader->file.tsc_shift;
        clock = text_of("tsc2nsec");
    }
    for (size_t i = 0; i < ARRAY_SIZE(ticking); i++) {
        if (text_equal(clock, text_of(ticking[i])))
            return lanes_refuse_clock(ticking[i]);
    }
    uint32_t name;
    TRY(profile_intern_string(profile, clock.length ? clock : text_of(""), &name));
    if (reader->trace->clock && name && name != reader->trace->clock)
        input_warn(reader->input, "its instances have different clocks, %s and %s, so their times do not compare",
                   profile_string(profile, reader->trace->clock), profile_string(profile, name));
    else if (name)
        reader->trace->clock = name;
    return NULL;
}

static struct error *read_buffer(struct dat_reader *reader, const struct dat_buffer *buffer)
{
    reader->buffer = buffer;
    for (size_t i = 0, begun = 0; i < buffer->cpu_count; i++) {
        const struct dat_cpu *cpu = &reader->file.cpus.items[buffer->first_cpu + i];
        if (!cpu->size)
            continue;
        if (buffer->page_bytes < MIN_PAGE_BYTES)
            return error_new("its pages cannot have %" PRIu32 " bytes", buffer->page_bytes);
        if (!begun++)
            TRY(choose_clock(reader));
        TRY(read_cpu(reader, cpu));
    }
    return NULL;
}

static struct error *dat_read(const struct format_input *from, struct profile *profile)
{
    struct text contents;
    TRY(input_contents(from->input, &contents));
    TRY(trace_begin(profile));
    CLEANUP(dat_reader_deinit)
    struct dat_reader reader = {
        .input = from->input, .trace = profile->trace, .lanes.profile = profile, .unread_bytes = contents.length};
    TRY(dat_file_init(&reader.file, contents, input_stored_bytes(from->input)));
    TRY(dat_printk_init(&reader.printk, &reader.file));
    TRY(list_kinds(&reader));
    profile->info.complete = !reader.file.is_cut;
    if (reader.file.is_cut)
        input_warn(from->input, "the file is cut short; which data is of which CPU is taken from its statistics");
    profile->trace->cpu_count = reader.file.cpu_count;
    VECTOR_EACH(buffer, &reader.file.buffers)
        TRY(read_buffer(&reader, buffer));
    if (!profile->info.complete && !profile->trace->events.count)
        return error_new("this trace.dat is cut short or damaged before its first event");
    TRY(dat_describe_recording(&reader.file, profile));
    TRY(dat_name_tasks(&reader.file, profile));
    TRY(dat_name_functions(&reader.file, profile));
    TRY(lanes_finish(&reader.lanes, from->input));
    if (reader.file.has_date)
        profile->info.start_unix_ns = profile->trace->origin_ns;
    return NULL;
}

static bool dat_detect(struct text start)
{
    return text_starts_with(start, DAT_MAGIC);
}

const struct format trace_dat_format = {
    .name = "trace-dat",
    .summary = "trace-cmd's, for KernelShark and gpuvis",
    .extensions = {".dat"},
    .keeps = "tracepoints with their fields, times, CPUs, threads, lost events",
    .loses = "samples, waits and stacks; the names of instances",
    .detect = dat_detect,
    .read = dat_read,
    .write = dat_write,
    .is_binary = true,
    .holds_metrics = true,
    .holds_trace = true,
};
