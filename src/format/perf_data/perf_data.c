#include "format/perf_data/perf_data.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/input.h"
#include "format/perf_data/queue.h"
#include "format/perf_data/read_ahead.h"
#include "format/perf_data/replay.h"

/* How much of a mapped file is read before its pages are given back. */
#define RESIDENT_BYTES (32 * MIB)

struct reader {
    struct input *input;
    struct data_header header;
    struct data_extent extent;
    struct data_records records;
    struct data_queue queue;
    struct replay *replay;
    bool has_trace, has_counts;
};

static void reader_deinit(struct reader *reader)
{
    replay_destroy_pointer(&reader->replay);
    data_queue_deinit(&reader->queue);
    data_records_deinit(&reader->records);
    data_header_deinit(&reader->header);
}

static bool perf_data_detect(struct text start)
{
    return text_starts_with(start, DATA_MAGIC) || text_starts_with(start, DATA_MAGIC_SWAPPED) ||
           text_starts_with(start, DATA_MAGIC_FIRST);
}

struct error *perf_data_refuse_folder(const char *path)
{
    char inner[PATH_MAX];
    if (snprintf(inner, sizeof(inner), "%s/data.0", path) < PATH_MAX && access(inner, F_OK) == 0)
        return error_new(PERF_DATA_FOLDER_REFUSAL);
    if (snprintf(inner, sizeof(inner), "%s/kcore_dir", path) < PATH_MAX && access(inner, F_OK) == 0)
        return error_new("this is a folder from 'perf record --kcore'; name the file 'data' in it");
    return NULL;
}

static void release_pages(struct reader *reader, uint64_t offset, uint64_t *released_offset)
{
    if (offset - *released_offset > RESIDENT_BYTES) {
        input_release_pages(reader->input);
        *released_offset = offset;
    }
}

/* As `survey` in struct data_files. A pipe cannot be read ahead, and has no records here. */
static struct error *survey_mappings(void *context)
{
    struct reader *reader = context;
    CLEANUP(data_records_deinit) struct data_records records = {.section = reader->extent.records};
    for (uint64_t released_offset = 0;;) {
        struct data_record record;
        TRY(data_records_next(&records, &record));
        if (!cursor_left(&record.bytes))
            return NULL;
        struct event event;
        char build_id[DATA_BUILD_ID_TEXT_BYTES];
        if (record.type == PERF_RECORD_MMAP2 && data_mapping_read(&record, &event, build_id))
            data_mapping_check(&reader->header, &event.mapping);
        release_pages(reader, record.offset, &released_offset);
    }
}

static struct error *find_records(struct reader *reader)
{
    struct text start = input_peek(reader->input), contents;
    if (text_starts_with(start, DATA_MAGIC_SWAPPED))
        return error_new("this is perf.data from a big-endian machine, which dwell does not read; it reads the output "
                         "of 'perf script'");
    if (text_starts_with(start, DATA_MAGIC_FIRST))
        return error_new("this is perf.data of the first version, from before Linux 3.4, which dwell does not read");
    struct cursor fields = cursor_of(start.bytes, start.length);
    cursor_u64(&fields);
    if (cursor_u64(&fields) == DATA_PIPE_HEADER_BYTES) {
        reader->records =
            (struct data_records){.stream = input_stream(reader->input), .offset = DATA_PIPE_HEADER_BYTES};
        stream_consume(reader->records.stream, DATA_PIPE_HEADER_BYTES);
        return NULL;
    }
    TRY(input_contents(reader->input, &contents));
    TRY(data_header_read(&reader->header, cursor_of(contents.bytes, contents.length), &reader->extent));
    reader->records = (struct data_records){.section = reader->extent.records, .offset = reader->extent.offset};
    return NULL;
}

static struct error *take_record(struct reader *reader, const struct data_record *record)
{
    reader->has_trace |= record->type == DATA_AUX_TRACE;
    reader->has_counts |= record->type == DATA_STAT;
    if (record->type == DATA_FINISHED_ROUND)
        return data_queue_end_round(&reader->queue);
    if (record->type >= DATA_FIRST_OF_PERF)
        return data_header_take(&reader->header, record);
    /* What has no time describes how things stood at the start, unless it is a sample. */
    struct data_stamp stamp;
    data_stamp_read(&reader->header, record, &stamp);
    uint64_t time_ns = !stamp.time_ns && record->type == PERF_RECORD_SAMPLE ? reader->queue.newest_ns : stamp.time_ns;
    return time_ns ? data_queue_add(&reader->queue, record, time_ns) : replay_record(reader->replay, record);
}

static struct error *take_records(struct reader *reader)
{
    CLEANUP(read_ahead_destroy_pointer) struct read_ahead *ahead = NULL;
    TRY(reader->records.stream ? NULL : read_ahead_create(&reader->records, &ahead));
    for (uint64_t released_offset = 0;;) {
        struct data_record record;
        TRY(ahead ? read_ahead_next(ahead, &record) : data_records_next(&reader->records, &record));
        if (!cursor_left(&record.bytes))
            return data_queue_drain(&reader->queue);
        TRY(take_record(reader, &record));
        release_pages(reader, record.offset, &released_offset);
    }
}

static void describe_damage(const struct reader *reader, struct buffer *text)
{
    const struct replay *replay = reader->replay;
    if (reader->extent.damage)
        buffer_printf(text, "%s", reader->extent.damage);
    if (reader->records.damage)
        buffer_printf(text, "%soffset %" PRIu64 ": %s", text->length ? "; " : "", reader->records.offset,
                      reader->records.damage);
    if (replay->damaged_count)
        buffer_printf(text, "%soffset %" PRIu64 ": a record is damaged or of no known event (%" PRIu64 " in all)",
                      text->length ? "; " : "", replay->damaged_offset, replay->damaged_count);
}

/* A file with nothing to show is refused if there is more to it than that nothing happened. */
static struct error *report_damage(const struct reader *reader, struct profile *profile)
{
    CLEANUP(buffer_deinit) struct buffer damage = {0};
    describe_damage(reader, &damage);
    TRY_ALLOC(!damage.failed);
    profile->info.complete = !damage.length;
    bool is_empty = !profile->samples.count;
    if (is_empty && damage.length)
        return error_new("%s; there are no samples before that", damage.bytes);
    if (is_empty && reader->has_counts)
        return error_new("this holds the counts of 'perf stat record', and no samples");
    if (!reader->header.events.count)
        return error_new("it ends before it has described any event");
    if (damage.length)
        input_warn(reader->input, "%s; using the samples that could be read", damage.bytes);

    const char *trace = "this holds a processor trace (Intel PT, CoreSight, SPE or the like), which dwell does not "
                        "decode; 'perf inject --itrace=i100usg --strip' makes samples of it";
    if (reader->has_trace && is_empty)
        return error_new("%s", trace);
    if (reader->has_trace)
        input_warn(reader->input, "%s", trace);
    return NULL;
}

static void report_doubts(const struct reader *reader)
{
    const struct replay *replay = reader->replay;
    const struct data_files *files = &replay->files;
    if (files->missing) {
        const char *path = files->missing->path, *problem = files->missing->debug.problem;
        bool has_path = strstr(problem, path) != NULL;
        input_warn(reader->input, "no names for %zu %s: %s%s%s", files->missing_count,
                   files->missing_count == 1 ? "binary" : "binaries, which 'dwell info' lists; the first",
                   has_path ? "" : path, has_path ? "" : ": ", problem);
    }
    if (files->trusted_count)
        input_warn(reader->input,
                   "it has no build id for %zu of the files taken from --sysroot; their names and callers are wrong "
                   "unless they are the very builds that ran",
                   files->trusted_count);
    if (replay->kernel.problem)
        input_warn(reader->input, "no names for the kernel: %s", replay->kernel.problem);
    if (replay->waits.unended_count)
        input_warn(reader->input, "left out the waits whose end was not recorded (%" PRIu64 ")%s",
                   replay->waits.unended_count, reader->header.has_switch_records ? "" : "; add --switch-events");
    if (reader->queue.late_count)
        input_warn(reader->input, "%" PRIu64 " records were too far out of order to be sorted; some names may be wrong",
                   reader->queue.late_count);
}

static struct error *perf_data_read(const struct format_input *from, struct profile *profile)
{
    CLEANUP(reader_deinit) struct reader reader = {.input = from->input};
    TRY(find_records(&reader));
    struct replay *replay;
    TRY(replay_create(&reader.header, from->search, profile, &replay));
    replay->files.written_unix_ns = input_modified_unix_ns(from->input);
    replay->files.survey = survey_mappings;
    replay->files.survey_context = &reader;
    reader.replay = replay;
    reader.queue = (struct data_queue){.handle = replay_record, .context = replay};
    TRY(take_records(&reader));
    TRY(replay_finish(reader.replay));
    TRY(report_damage(&reader, profile));
    report_doubts(&reader);
    return NULL;
}

const struct format perf_data_format = {
    .name = "perf-data",
    .summary = "what 'perf record' writes",
    .keeps = "events, times, threads, stacks of every kind, lines, inlined calls, switches as waits, branch records, "
             "data addresses",
    .loses = "tracepoint fields, registers, processor traces",
    .detect = perf_data_detect,
    .read = perf_data_read,
};
