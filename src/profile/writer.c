#include "profile/writer.h"

#include <math.h>
#include <zlib.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/file.h"
#include "profile/section.h"
#include "profile/trace_encoder.h"

enum {
    COMPRESSION_LEVEL = 1,
    TARGET_BYTES = 128 * KIB, /* a section or a chunk ends once it is this large */
};

struct profile_writer {
    int fd;
    char *path;
    ZSTD_CCtx *compressor;
    uint32_t checksum;              /* the last one written */
    size_t next_row[SECTION_COUNT]; /* of each table, the first that is not yet in the file */
    bool restarting;
    struct section_writer section;
    struct buffer payload, chunk;
};

static struct error *write_bytes(struct profile_writer *writer, const void *bytes, size_t size)
{
    int code = file_write_all(writer->fd, bytes, size);
    return code ? error_system(code, "%s", writer->path) : NULL;
}

/* Row 0 of these tables is implied. */
static void start_tables(struct profile_writer *writer)
{
    memset(writer->next_row, 0, sizeof(writer->next_row));
    writer->next_row[SECTION_STRINGS] = writer->next_row[SECTION_BINARIES] = writer->next_row[SECTION_LABELS] = 1;
    writer->next_row[SECTION_STACKS] = writer->next_row[SECTION_THREADS] = writer->next_row[SECTION_SUBJECTS] = 1;
}

struct error *profile_writer_create(int fd, const char *path, struct profile_writer **ret)
{
    CLEANUP(profile_writer_destroy_pointer) struct profile_writer *writer = calloc(1, sizeof(*writer));
    TRY_ALLOC(writer);
    writer->fd = fd;
    TRY_ALLOC(writer->path = strdup(path));
    TRY_ALLOC(writer->compressor = ZSTD_createCCtx());
    start_tables(writer);

    struct file_header header = {.major_version = FILE_MAJOR_VERSION, .minor_version = FILE_MINOR_VERSION};
    memcpy(header.magic, FILE_MAGIC, sizeof(header.magic));
    writer->checksum = header.checksum = (uint32_t)crc32(0, (void *)&header, offsetof(struct file_header, checksum));
    TRY(write_bytes(writer, &header, sizeof(header)));
    *ret = TAKE(writer);
    return NULL;
}

void profile_writer_destroy(struct profile_writer *writer)
{
    section_writer_deinit(&writer->section);
    buffer_deinit(&writer->payload);
    buffer_deinit(&writer->chunk);
    ZSTD_freeCCtx(writer->compressor);
    free(writer->path);
    free(writer);
}

/* Follows a frame that compressed better than readers accept with one that zstd skips. Returns the size of both. */
static size_t pad_frame(char *frame, size_t frame_bytes, size_t payload_bytes)
{
    if (frame_bytes * FILE_MAX_EXPANSION >= payload_bytes)
        return frame_bytes;
    uint32_t padding_bytes = (uint32_t)(payload_bytes / FILE_MAX_EXPANSION - frame_bytes);
    uint32_t header[] = {ZSTD_MAGIC_SKIPPABLE_START, padding_bytes};
    memcpy(frame + frame_bytes, header, sizeof(header));
    memset(frame + frame_bytes + sizeof(header), 0, padding_bytes);
    return frame_bytes + sizeof(header) + padding_bytes;
}

static struct error *write_chunk(struct profile_writer *writer)
{
    struct buffer *payload = &writer->payload;
    size_t bound = ZSTD_compressBound(payload->length);
    buffer_clear(&writer->chunk);
    char *chunk = buffer_extend(&writer->chunk, sizeof(struct chunk_header) + bound);
    TRY_ALLOC(chunk && !payload->failed);

    char *stored = chunk + sizeof(struct chunk_header);
    size_t size =
        ZSTD_compressCCtx(writer->compressor, stored, bound, payload->bytes, payload->length, COMPRESSION_LEVEL);
    if (ZSTD_isError(size))
        return error_new("%s: cannot compress: %s", writer->path, ZSTD_getErrorName(size));
    size = pad_frame(stored, size, payload->length);

    struct chunk_header header = {.stored_bytes = (uint32_t)size, .payload_bytes = (uint32_t)payload->length};
    uLong checksum = crc32(writer->checksum, (void *)&header, offsetof(struct chunk_header, checksum));
    writer->checksum = header.checksum = (uint32_t)crc32(checksum, (void *)stored, header.stored_bytes);
    memcpy(chunk, &header, sizeof(header));
    buffer_clear(payload);
    return write_bytes(writer, chunk, sizeof(header) + size);
}

/* Adds what stands for one row of the profile's table to the section. */
typedef void row_encoder(struct section_writer *section, const struct profile *profile, size_t row);

static void encode_string(struct section_writer *section, const struct profile *profile, size_t row)
{
    SECTION_ADD_ROW(section, [STRING_LENGTH] = profile->strings.items[row].length);
    section_add_bytes(section, STRING_BYTES, profile->strings.items[row]);
}

static void encode_binary(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct profile_binary *binary = &profile->binaries.items[row];
    SECTION_ADD_ROW(section, [BINARY_PATH] = binary->path, [BINARY_BUILD_ID] = binary->build_id,
                    [BINARY_FLAGS] = binary->flags, [BINARY_FINGERPRINT] = binary->fingerprint,
                    [BINARY_MAPPED_OFFSET] = binary->mapped_offset, [BINARY_MAPPED_BYTES] = binary->mapped_bytes);
}

static void encode_problem(struct section_writer *section, const struct profile *profile, size_t row)
{
    if (profile->binaries.items[row].problem)
        SECTION_ADD_ROW(section, [PROBLEM_BINARY] = row, [PROBLEM_TEXT] = profile->binaries.items[row].problem);
}

/* The file holds symbols in the order of their locations, so `row` is a location's. */
static void encode_symbols(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct profile_location *location = &profile->locations.items[row];
    for (size_t i = 0; i < location->symbol_count; i++) {
        const struct profile_symbol *symbol = &profile->symbols.items[location->first_symbol + i];
        SECTION_ADD_ROW(
            section, [SYMBOL_NAME] = symbol->name, [SYMBOL_FILE] = symbol->file, [SYMBOL_LINE] = symbol->line,
            [SYMBOL_COLUMN] = symbol->column, [SYMBOL_DISCRIMINATOR] = symbol->discriminator);
    }
}

static void encode_location(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct profile_location *location = &profile->locations.items[row];
    struct section_row values = {{
        [LOCATION_KIND] = location->kind,
        [LOCATION_BINARY] = location->binary,
        [LOCATION_ADDRESS] = location->address,
        [LOCATION_FUNCTION_OFFSET] = location->address - location->function_start,
        [LOCATION_SYMBOL_COUNT] = location->symbol_count,
    }};
    section_add_row(section, &values);
}

static void encode_stack(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct profile_stack *stack = &profile->stacks.items[row];
    SECTION_ADD_ROW(
        section, [STACK_CALLER] = stack->caller == row - 1 ? 0 : stack->caller + 1, [STACK_LOCATION] = stack->location);
}

static void encode_label(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct profile_label *label = &profile->labels.items[row];
    SECTION_ADD_ROW(section, [LABEL_REST] = label->rest, [LABEL_KEY] = label->key, [LABEL_VALUE] = label->value,
                    [LABEL_UNIT] = label->unit, [LABEL_IS_NUMBER] = label->is_number);
}

static void encode_thread(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct profile_thread *thread = &profile->threads.items[row];
    struct section_row values = {{
        [THREAD_PID] = thread->pid,
        [THREAD_TID] = thread->tid,
        [THREAD_PROCESS_NAME] = thread->process_name,
        [THREAD_NAME] = thread->thread_name,
        [THREAD_LABELS] = thread->labels,
    }};
    section_add_row(section, &values);
}

static void encode_metric(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct profile_metric *metric = &profile->metrics.items[row];
    SECTION_ADD_ROW(section, [METRIC_NAME] = metric->name, [METRIC_UNIT] = metric->unit);
}

static void encode_mark(struct section_writer *section, const struct profile *profile, size_t row)
{
    if (profile->metrics.items[row].flags)
        SECTION_ADD_ROW(section, [MARK_METRIC] = row, [MARK_FLAGS] = profile->metrics.items[row].flags);
}

static void encode_info(struct section_writer *section, const struct profile *profile, size_t row)
{
    (void)row;
    const struct profile_info *info = &profile->info;
    struct section_row values = {{
        [INFO_COLLECTOR] = info->collector,
        [INFO_FLAGS] = (info->has_times ? INFO_FLAG_HAS_TIMES : 0) | (info->user_only ? INFO_FLAG_USER_ONLY : 0) |
                       (info->has_waits ? INFO_FLAG_HAS_WAITS : 0) | (info->has_syscalls ? INFO_FLAG_HAS_SYSCALLS : 0) |
                       (info->has_gaps ? INFO_FLAG_HAS_GAPS : 0) | (info->has_blocks ? INFO_FLAG_HAS_BLOCKS : 0) |
                       (info->peak_is_marked ? INFO_FLAG_PEAK_IS_MARKED : 0) |
                       (info->marks_all_cuts ? INFO_FLAG_MARKS_ALL_CUTS : 0),
        [INFO_FREQUENCY] = info->frequency_hz,
        [INFO_START] = info->start_unix_ns,
        [INFO_DURATION] = info->duration_ns,
        [INFO_TARGET] = info->target,
        [INFO_KERNEL_RELEASE] = info->kernel_release,
        [INFO_ARCHITECTURE] = info->architecture,
        [INFO_ALLOC_INTERVAL] = info->alloc_interval_bytes,
        [INFO_SCHEDULER] = info->scheduler,
        [INFO_ADVICE] = info->advice,
    }};
    section_add_row(section, &values);
}

static void encode_counter(struct section_writer *section, const struct profile *profile, size_t row)
{
    if (profile->info.counters[row])
        SECTION_ADD_ROW(section, [COUNTER_NUMBER] = row, [COUNTER_VALUE] = profile->info.counters[row]);
}

static void encode_subject(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct profile_subject *subject = &profile->subjects.items[row];
    SECTION_ADD_ROW(
        section, [SUBJECT_KIND] = subject->kind, [SUBJECT_PID] = subject->pid, [SUBJECT_ADDRESS] = subject->address,
        [SUBJECT_NAME] = subject->name, [SUBJECT_OFFSET] = subject->offset);
}

static struct section_row sample_values(const struct profile_sample *sample)
{
    struct section_row values = {{
        [SAMPLE_STACK] = sample->stack,
        [SAMPLE_TIME] = sample->time_ns / MICROSECOND_NS,
        [SAMPLE_THREAD] = sample->thread,
        [SAMPLE_METRIC] = sample->metric,
        [SAMPLE_FLAGS] = sample->flags,
    }};
    if (sample->weight >= 0 && sample->weight < 0x1p63 && sample->weight == floor(sample->weight))
        values.values[SAMPLE_WEIGHT] = (uint64_t)sample->weight;
    else
        memcpy(&values.values[SAMPLE_WEIGHT_BITS], &sample->weight, sizeof(sample->weight));
    return values;
}

static bool is_in_samples_section(const struct profile_sample *sample)
{
    return !sample->wait && !(sample->flags & SAMPLE_OF_BLOCKS);
}

/* The file holds branches and accesses in the order of their samples, so for these two `row` is a sample's. */
static void encode_branches(struct section_writer *section, const struct profile *profile, size_t row)
{
    if (!is_in_samples_section(&profile->samples.items[row]))
        return;
    struct branch_list branches = profile_sample_branches(profile, &profile->samples.items[row]);
    for (size_t i = 0; i < branches.count; i++) {
        const struct profile_branch *branch = &branches.items[i];
        SECTION_ADD_ROW(section, [BRANCH_FROM] = branch->from, [BRANCH_TO] = branch->to,
                        [BRANCH_CYCLES] = branch->cycles, [BRANCH_FLAGS] = branch->flags, [BRANCH_KIND] = branch->kind);
    }
}

static void encode_access(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct profile_sample *sample = &profile->samples.items[row];
    if (!sample->access || !is_in_samples_section(sample))
        return;
    const struct profile_access *access = &profile->accesses.items[sample->access];
    struct section_row values = {{
        [ACCESS_FLAGS] = access->flags,
        [ACCESS_ADDRESS] = access->address,
        [ACCESS_INSTRUCTION] = access->instruction,
        [ACCESS_SOURCE] = access->source,
        [ACCESS_LATENCY] = access->latency,
    }};
    section_add_row(section, &values);
}

static void encode_sample(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct profile_sample *sample = &profile->samples.items[row];
    if (!is_in_samples_section(sample))
        return;
    struct section_row values = sample_values(sample);
    values.values[SAMPLE_REPEATS] = sample->repeats;
    values.values[SAMPLE_BRANCH_COUNT] = profile_sample_branches(profile, sample).count;
    values.values[SAMPLE_ACCESS_COUNT] = sample->access != 0;
    section_add_row(section, &values);
}

/* `row` is a sample's. */
static void encode_wait(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct profile_sample *sample = &profile->samples.items[row];
    if (!sample->wait)
        return;
    const struct profile_wait *wait = &profile->waits.items[sample->wait];
    struct section_row encoded = sample_values(sample);
    uint64_t *values = encoded.values;
    if (sample->flags & SAMPLE_EXTENDS_WAIT)
        values[SAMPLE_STACK] = values[SAMPLE_TIME] = 0;
    values[SAMPLE_WEIGHT] = values[SAMPLE_WEIGHT] == wait->length_ns ? 0 : values[SAMPLE_WEIGHT] + 1;
    values[WAIT_LENGTH] = wait->length_ns;
    values[WAIT_SUBJECT] = wait->subject;
    values[WAIT_WAKER_THREAD] = wait->waker_thread;
    values[WAIT_WAKER_STACK] = wait->waker_stack;
    values[WAIT_OWNER] = wait->owner_tid;
    values[WAIT_FLAGS] = wait->flags;
    section_add_row(section, &encoded);
}

static void encode_tally(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct profile_tally *tally = &profile->tallies.items[row];
    struct section_row values = {{
        [TALLY_KIND] = tally->key.kind,
        [TALLY_THREAD] = tally->key.thread,
        [TALLY_NAME] = tally->key.name,
        [TALLY_DETAIL] = tally->key.detail,
        [TALLY_TIMES] = tally->count,
        [TALLY_TOTAL] = tally->total,
        [TALLY_LARGEST] = tally->largest,
    }};
    section_add_row(section, &values);
}

static void encode_block(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct profile_block *block = &profile->blocks.items[row];
    struct section_row encoded = {{
        [BLOCK_STACK] = block->stack,
        [BLOCK_TIME] = (uint64_t)block->time_ns,
        [BLOCK_THREAD] = block->thread,
        [BLOCK_SHARERS] = block->id ? 0 : block->samples,
        [BLOCK_ID] = block->id ? block->id - (uint64_t)block->time_ns : 0, /* the same throughout a recording */
        [BLOCK_LIFETIME] = block->lifetime_ns,
        [BLOCK_FATE] = block->fate,
        [BLOCK_FLAGS] = block->flags,
        [BLOCK_SIZE] = block->size_bytes,
        [BLOCK_BYTES] = block->bytes == (double)block->size_bytes ? 0 : (uint64_t)block->bytes + 1,
    }};
    if (block->count == block->samples)
        encoded.values[BLOCK_CALLS] = CALLS_AS_SAMPLES;
    else if (block->size_bytes && block->count == block->bytes / (double)block->size_bytes)
        encoded.values[BLOCK_CALLS] = CALLS_BY_SIZE;
    else
        memcpy(&encoded.values[BLOCK_CALLS], &block->count, sizeof(block->count));
    section_add_row(section, &encoded);
}

static void encode_fate(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct profile_fate *fate = &profile->fates.items[row];
    SECTION_ADD_ROW(section, [FATE_ID] = fate->id, [FATE_TIME] = fate->time_ns, [FATE_KIND] = fate->fate);
}

static void encode_footprint(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct profile_footprint *footprint = &profile->footprints.items[row];
    SECTION_ADD_ROW(section, [FOOTPRINT_TIME] = footprint->time_ns / MICROSECOND_NS, [FOOTPRINT_PID] = footprint->pid,
                    [FOOTPRINT_KIB] = footprint->resident_bytes / KIB);
}

/* Writes the rows of one table that are not yet in the file, in as many sections and chunks as they need. */
static struct error *write_rows(struct profile_writer *writer, const struct profile *profile, enum section_tag tag,
                                size_t row_count, row_encoder *encode)
{
    size_t *row = &writer->next_row[tag];
    while (*row < row_count) {
        if (writer->payload.length >= TARGET_BYTES)
            TRY(write_chunk(writer));
        section_begin(&writer->section, tag);
        while (*row < row_count && section_bytes(&writer->section) < TARGET_BYTES)
            encode(&writer->section, profile, (*row)++);
        if (writer->section.row_count)
            section_end(&writer->section, &writer->payload);
    }
    return NULL;
}

/* The gaps come first, so that a file that is cut has no events without them. */
static struct error *write_trace(struct profile_writer *writer, const struct profile *profile)
{
    const struct trace *trace = profile->trace;
    writer->next_row[SECTION_TRACE] = writer->next_row[SECTION_GAPS] = writer->next_row[SECTION_EVENTS] = 0;
    TRY(write_rows(writer, profile, SECTION_TRACE, 1, trace_encode_info));
    TRY(write_rows(writer, profile, SECTION_EVENT_TYPES, trace->types.count, trace_encode_type));
    TRY(write_rows(writer, profile, SECTION_TASKS, trace->tasks.count, trace_encode_task));
    TRY(write_rows(writer, profile, SECTION_KERNEL_SYMBOLS, trace->symbols.count, trace_encode_symbol));
    TRY(write_rows(writer, profile, SECTION_GAPS, trace->gaps.count, trace_encode_gap));
    return write_rows(writer, profile, SECTION_EVENTS, trace->events.count, trace_encode_event);
}

static struct error *check_strings(const struct profile_writer *writer, const struct profile *profile)
{
    for (size_t row = writer->next_row[SECTION_STRINGS]; row < profile->strings.count; row++) {
        if (profile->strings.items[row].length > FILE_MAX_STRING_BYTES)
            return error_new("%s: a name is longer than the limit of %d bytes", writer->path, FILE_MAX_STRING_BYTES);
    }
    return NULL;
}

struct error *profile_writer_flush(struct profile_writer *writer, const struct profile *profile)
{
    TRY(check_strings(writer, profile));
    if (writer->restarting) {
        section_begin(&writer->section, SECTION_RESTART);
        section_end(&writer->section, &writer->payload);
        writer->restarting = false;
    }
    writer->next_row[SECTION_INFO] = writer->next_row[SECTION_COUNTERS] = writer->next_row[SECTION_SAMPLES] = 0;
    writer->next_row[SECTION_PROBLEMS] = 0; /* one may come to light after its binary has been written */
    writer->next_row[SECTION_MARKS] = writer->next_row[SECTION_BRANCHES] = writer->next_row[SECTION_ACCESSES] = 0;
    writer->next_row[SECTION_WAITS] = writer->next_row[SECTION_TALLIES] = 0;
    writer->next_row[SECTION_BLOCKS] = writer->next_row[SECTION_FATES] = writer->next_row[SECTION_FOOTPRINTS] = 0;

    TRY(write_rows(writer, profile, SECTION_STRINGS, profile->strings.count, encode_string));
    TRY(write_rows(writer, profile, SECTION_BINARIES, profile->binaries.count, encode_binary));
    TRY(write_rows(writer, profile, SECTION_PROBLEMS, profile->binaries.count, encode_problem));
    TRY(write_rows(writer, profile, SECTION_SYMBOLS, profile->locations.count, encode_symbols));
    TRY(write_rows(writer, profile, SECTION_LOCATIONS, profile->locations.count, encode_location));
    TRY(write_rows(writer, profile, SECTION_STACKS, profile->stacks.count, encode_stack));
    TRY(write_rows(writer, profile, SECTION_LABELS, profile->labels.count, encode_label));
    TRY(write_rows(writer, profile, SECTION_THREADS, profile->threads.count, encode_thread));
    TRY(write_rows(writer, profile, SECTION_METRICS, profile->metrics.count, encode_metric));
    TRY(write_rows(writer, profile, SECTION_MARKS, profile->metrics.count, encode_mark));
    TRY(write_rows(writer, profile, SECTION_SUBJECTS, profile->subjects.count, encode_subject));
    TRY(write_rows(writer, profile, SECTION_INFO, 1, encode_info));
    TRY(write_rows(writer, profile, SECTION_COUNTERS, COUNTER_COUNT, encode_counter));
    if (profile->branches.count)
        TRY(write_rows(writer, profile, SECTION_BRANCHES, profile->samples.count, encode_branches));
    if (profile->accesses.count > 1)
        TRY(write_rows(writer, profile, SECTION_ACCESSES, profile->samples.count, encode_access));
    TRY(write_rows(writer, profile, SECTION_SAMPLES, profile->samples.count, encode_sample));
    TRY(write_rows(writer, profile, SECTION_WAITS, profile->samples.count, encode_wait));
    TRY(write_rows(writer, profile, SECTION_TALLIES, profile->tallies.count, encode_tally));
    TRY(write_rows(writer, profile, SECTION_BLOCKS, profile->blocks.count, encode_block));
    TRY(write_rows(writer, profile, SECTION_FATES, profile->fates.count, encode_fate));
    TRY(write_rows(writer, profile, SECTION_FOOTPRINTS, profile->footprints.count, encode_footprint));
    TRY(profile->trace ? write_trace(writer, profile) : NULL);
    return write_chunk(writer);
}

void profile_writer_restart(struct profile_writer *writer)
{
    start_tables(writer);
    writer->restarting = true;
}

static struct error *write_end(struct profile_writer *writer, uint64_t flags)
{
    section_begin(&writer->section, SECTION_END);
    SECTION_ADD_ROW(&writer->section, [END_FLAGS] = flags);
    section_end(&writer->section, &writer->payload);
    return write_chunk(writer);
}

struct error *profile_writer_finish(struct profile_writer *writer)
{
    return write_end(writer, 0);
}

struct error *profile_write(int fd, const char *path, const struct profile *profile)
{
    CLEANUP(profile_writer_destroy_pointer) struct profile_writer *writer = NULL;
    TRY(profile_writer_create(fd, path, &writer));
    TRY(profile_writer_flush(writer, profile));
    return write_end(writer, profile->info.complete ? 0 : END_FLAG_PARTIAL);
}
