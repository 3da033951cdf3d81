#include "profile/decoder.h"

#include <math.h>

#include "base/clock.h"
#include "base/hash.h"
#include "profile/decoder_values.h"
#include "profile/heap.h"
#include "profile/revision.h"
#include "profile/section.h"
#include "profile/trace_decoder.h"

#define MAX_BLOCK_VALUE (UINT64_C(1) << 62) /* of times and sizes, so that two add up without overflow */

static struct error *start_tables(struct decoder *decoder)
{
    struct row_map *with_row_0[] = {&decoder->strings, &decoder->binaries, &decoder->stacks,
                                    &decoder->threads, &decoder->labels,   &decoder->subjects};
    for (size_t i = 0; i < ARRAY_SIZE(with_row_0); i++) {
        with_row_0[i]->rows.count = 0;
        TRY_ALLOC(VECTOR_PUSH(&with_row_0[i]->rows, 0));
    }
    decoder->locations.rows.count = decoder->metrics.rows.count = decoder->event_types.rows.count = 0;
    decoder->symbols.count = decoder->next_symbol = 0;
    decoder->next_branch = decoder->profile->branches.count;
    decoder->next_access = decoder->profile->accesses.count;
    return NULL;
}

struct error *decoder_init(struct decoder *decoder, struct profile *profile)
{
    *decoder = (struct decoder){.profile = profile};
    return start_tables(decoder);
}

void decoder_deinit(struct decoder *decoder)
{
    vector_deinit(&decoder->strings.rows);
    vector_deinit(&decoder->binaries.rows);
    vector_deinit(&decoder->locations.rows);
    vector_deinit(&decoder->stacks.rows);
    vector_deinit(&decoder->threads.rows);
    vector_deinit(&decoder->labels.rows);
    vector_deinit(&decoder->metrics.rows);
    vector_deinit(&decoder->subjects.rows);
    vector_deinit(&decoder->event_types.rows);
    vector_deinit(&decoder->symbols);
    index_deinit(&decoder->known_event_types);
    joiner_deinit(&decoder->joiner);
    index_deinit(&decoder->open_blocks);
}

static struct error *decode_string(struct decoder *decoder, const uint64_t *values)
{
    struct text text = take_bytes(decoder, values[STRING_LENGTH], FILE_MAX_STRING_BYTES);
    uint32_t row;
    TRY(profile_intern_string(decoder->profile, text, &row));
    return remember(&decoder->strings, row);
}

static struct error *decode_binary(struct decoder *decoder, const uint64_t *values)
{
    struct profile_binary binary = {
        .path = to_string(decoder, values[BINARY_PATH]),
        .build_id = to_string(decoder, values[BINARY_BUILD_ID]),
        .flags = to_u32(decoder, values[BINARY_FLAGS]),
        .fingerprint = to_u32(decoder, values[BINARY_FINGERPRINT]),
        .mapped_offset = values[BINARY_MAPPED_OFFSET],
        .mapped_bytes = values[BINARY_MAPPED_BYTES],
    };
    uint32_t row;
    TRY(profile_intern_binary(decoder->profile, binary, &row));
    return remember(&decoder->binaries, row);
}

static struct error *decode_problem(struct decoder *decoder, const uint64_t *values)
{
    uint32_t binary = look_up(decoder, &decoder->binaries, values[PROBLEM_BINARY]);
    decoder->bad_value |= !binary;
    decoder->profile->binaries.items[binary].problem = to_string(decoder, values[PROBLEM_TEXT]);
    return NULL;
}

static struct error *decode_symbol(struct decoder *decoder, const uint64_t *values)
{
    struct profile_symbol symbol = {
        .name = to_string(decoder, values[SYMBOL_NAME]),
        .file = to_string(decoder, values[SYMBOL_FILE]),
        .line = to_u32(decoder, values[SYMBOL_LINE]),
        .column = to_u32(decoder, values[SYMBOL_COLUMN]),
        .discriminator = to_u32(decoder, values[SYMBOL_DISCRIMINATOR]),
    };
    TRY_ALLOC(VECTOR_PUSH(&decoder->symbols, symbol));
    return NULL;
}

static struct error *decode_location(struct decoder *decoder, const uint64_t *values)
{
    size_t symbols_left = decoder->symbols.count - decoder->next_symbol;
    struct profile_location location = {
        .address = values[LOCATION_ADDRESS],
        .function_start = values[LOCATION_ADDRESS] - values[LOCATION_FUNCTION_OFFSET],
        .binary = look_up(decoder, &decoder->binaries, values[LOCATION_BINARY]),
        .kind = to_u32(decoder, values[LOCATION_KIND]),
        .symbol_count = to_u32(decoder, at_most(decoder, values[LOCATION_SYMBOL_COUNT], symbols_left)),
    };
    const struct profile_symbol *symbols = location.symbol_count ? &decoder->symbols.items[decoder->next_symbol] : NULL;
    decoder->next_symbol += location.symbol_count;
    uint32_t row;
    TRY(profile_intern_named_location(decoder->profile, location, symbols, &row));
    return remember(&decoder->locations, row);
}

static struct error *decode_stack(struct decoder *decoder, const uint64_t *values)
{
    uint64_t caller = (values[STACK_CALLER] ? values[STACK_CALLER] : decoder->stacks.rows.count) - 1;
    struct profile_stack stack = {
        .caller = look_up(decoder, &decoder->stacks, caller),
        .location = look_up(decoder, &decoder->locations, values[STACK_LOCATION]),
    };
    uint32_t row;
    TRY(profile_intern_stack(decoder->profile, stack, &row));
    return remember(&decoder->stacks, row);
}

static struct error *decode_label(struct decoder *decoder, const uint64_t *values)
{
    struct profile_label label = {
        .rest = look_up(decoder, &decoder->labels, values[LABEL_REST]),
        .key = to_string(decoder, values[LABEL_KEY]),
        .value = to_string(decoder, values[LABEL_VALUE]),
        .unit = to_string(decoder, values[LABEL_UNIT]),
        .is_number = values[LABEL_IS_NUMBER] == 1,
    };
    uint32_t row;
    TRY(profile_intern_label(decoder->profile, label, &row));
    return remember(&decoder->labels, row);
}

static struct error *decode_thread(struct decoder *decoder, const uint64_t *values)
{
    struct profile_thread thread = {
        .pid = to_u32(decoder, values[THREAD_PID]),
        .tid = to_u32(decoder, values[THREAD_TID]),
        .process_name = to_string(decoder, values[THREAD_PROCESS_NAME]),
        .thread_name = to_string(decoder, values[THREAD_NAME]),
        .labels = look_up(decoder, &decoder->labels, values[THREAD_LABELS]),
    };
    uint32_t row;
    TRY(profile_intern_thread(decoder->profile, thread, &row));
    return remember(&decoder->threads, row);
}

static struct error *decode_metric(struct decoder *decoder, const uint64_t *values)
{
    struct profile_metric metric = {to_string(decoder, values[METRIC_NAME]), to_u32(decoder, values[METRIC_UNIT])};
    uint32_t row;
    TRY(profile_intern_metric(decoder->profile, metric, &row));
    return remember(&decoder->metrics, row);
}

static struct error *decode_mark(struct decoder *decoder, const uint64_t *values)
{
    uint32_t metric = look_up(decoder, &decoder->metrics, values[MARK_METRIC]);
    uint32_t flags = to_u32(decoder, values[MARK_FLAGS]);
    if (!decoder->bad_value)
        decoder->profile->metrics.items[metric].flags |= flags;
    return NULL;
}

static struct error *decode_info(struct decoder *decoder, const uint64_t *values)
{
    decoder->whole_until_ns = decoder->profile->info.duration_ns;
    decoder->profile->info = (struct profile_info){
        .collector = to_u32(decoder, values[INFO_COLLECTOR]),
        .has_times = values[INFO_FLAGS] & INFO_FLAG_HAS_TIMES,
        .user_only = values[INFO_FLAGS] & INFO_FLAG_USER_ONLY,
        .has_waits = values[INFO_FLAGS] & INFO_FLAG_HAS_WAITS,
        .has_syscalls = values[INFO_FLAGS] & INFO_FLAG_HAS_SYSCALLS,
        .marks_all_cuts = values[INFO_FLAGS] & INFO_FLAG_MARKS_ALL_CUTS,
        .has_gaps = values[INFO_FLAGS] & INFO_FLAG_HAS_GAPS,
        .has_blocks = values[INFO_FLAGS] & INFO_FLAG_HAS_BLOCKS,
        .peak_is_marked = values[INFO_FLAGS] & INFO_FLAG_PEAK_IS_MARKED,
        .alloc_interval_bytes = values[INFO_ALLOC_INTERVAL],
        .frequency_hz = to_u32(decoder, values[INFO_FREQUENCY]),
        .start_unix_ns = values[INFO_START],
        .duration_ns = values[INFO_DURATION],
        .target = to_string(decoder, values[INFO_TARGET]),
        .kernel_release = to_string(decoder, values[INFO_KERNEL_RELEASE]),
        .architecture = to_string(decoder, values[INFO_ARCHITECTURE]),
        .scheduler = to_string(decoder, values[INFO_SCHEDULER]),
        .advice = to_string(decoder, values[INFO_ADVICE]),
    };
    decoder->has_info = true;
    return NULL;
}

static struct error *decode_counter(struct decoder *decoder, const uint64_t *values)
{
    if (values[COUNTER_NUMBER] < COUNTER_COUNT)
        decoder->profile->info.counters[values[COUNTER_NUMBER]] = values[COUNTER_VALUE];
    return NULL;
}

static struct error *decode_subject(struct decoder *decoder, const uint64_t *values)
{
    struct profile_subject subject = {
        .address = values[SUBJECT_ADDRESS],
        .pid = to_u32(decoder, values[SUBJECT_PID]),
        .kind = to_u32(decoder, values[SUBJECT_KIND]),
        .name = to_string(decoder, values[SUBJECT_NAME]),
        .offset = to_u32(decoder, values[SUBJECT_OFFSET]),
    };
    uint32_t row;
    TRY(profile_intern_subject(decoder->profile, subject, &row));
    return remember(&decoder->subjects, row);
}

static struct profile_sample to_sample(struct decoder *decoder, const uint64_t *values, uint64_t whole_weight)
{
    struct profile_sample sample = {
        .time_ns = at_most(decoder, values[SAMPLE_TIME], UINT64_MAX / MICROSECOND_NS) * MICROSECOND_NS,
        .weight = (double)whole_weight,
        .stack = look_up(decoder, &decoder->stacks, values[SAMPLE_STACK]),
        .thread = look_up(decoder, &decoder->threads, values[SAMPLE_THREAD]),
        .metric = (uint16_t)look_up(decoder, &decoder->metrics, values[SAMPLE_METRIC]),
        .flags = (uint16_t)(values[SAMPLE_FLAGS] & ~(uint64_t)SAMPLE_OF_BLOCKS),
    };
    if (values[SAMPLE_WEIGHT_BITS])
        memcpy(&sample.weight, &values[SAMPLE_WEIGHT_BITS], sizeof(sample.weight));
    decoder->bad_value |= !isfinite(sample.weight);
    return sample;
}

static struct error *decode_branch(struct decoder *decoder, const uint64_t *values)
{
    struct profile_branch branch = {
        .from = look_up(decoder, &decoder->locations, values[BRANCH_FROM]),
        .to = look_up(decoder, &decoder->locations, values[BRANCH_TO]),
        .cycles = (uint16_t)at_most(decoder, values[BRANCH_CYCLES], UINT16_MAX),
        .flags = (uint8_t)values[BRANCH_FLAGS],
        .kind = (uint8_t)at_most(decoder, values[BRANCH_KIND], UINT8_MAX),
    };
    TRY_ALLOC(decoder->profile->branches.count < UINT32_MAX && VECTOR_PUSH(&decoder->profile->branches, branch));
    return NULL;
}

static struct error *decode_access(struct decoder *decoder, const uint64_t *values)
{
    struct profile_access access = {
        .address = values[ACCESS_ADDRESS],
        .instruction = values[ACCESS_INSTRUCTION],
        .source = values[ACCESS_SOURCE],
        .latency = to_u32(decoder, values[ACCESS_LATENCY]),
        .flags = to_u32(decoder, values[ACCESS_FLAGS]),
    };
    decoder->bad_value |= !access.flags;
    return profile_add_access(decoder->profile, access, &(uint32_t){0});
}

static struct error *take_branches(struct decoder *decoder, uint64_t count, uint32_t *ret)
{
    struct profile *profile = decoder->profile;
    size_t limit = MIN(profile->branches.count - decoder->next_branch, (size_t)PROFILE_MAX_BRANCHES_PER_SAMPLE);
    struct profile_branch_run run = {(uint32_t)decoder->next_branch, (uint32_t)at_most(decoder, count, limit)};
    *ret = run.count ? (uint32_t)profile->branch_runs.count : 0;
    decoder->next_branch += run.count;
    TRY_ALLOC(!run.count || VECTOR_PUSH(&profile->branch_runs, run));
    return NULL;
}

static struct error *decode_sample(struct decoder *decoder, const uint64_t *values)
{
    decoder->bad_value |= (values[SAMPLE_FLAGS] & SAMPLE_EXTENDS_WAIT) != 0;
    struct profile_sample sample = to_sample(decoder, values, values[SAMPLE_WEIGHT]);
    sample.repeats = at_most(decoder, values[SAMPLE_REPEATS], INT64_MAX);
    if (at_most(decoder, values[SAMPLE_ACCESS_COUNT], decoder->next_access < decoder->profile->accesses.count))
        sample.access = (uint32_t)decoder->next_access++;
    TRY(take_branches(decoder, values[SAMPLE_BRANCH_COUNT], &sample.branch_run));
    return profile_add_sample(decoder->profile, sample);
}

static struct error *decode_wait(struct decoder *decoder, const uint64_t *values)
{
    struct profile_wait wait = {
        .length_ns = values[WAIT_LENGTH],
        .subject = look_up(decoder, &decoder->subjects, values[WAIT_SUBJECT]),
        .waker_thread = look_up(decoder, &decoder->threads, values[WAIT_WAKER_THREAD]),
        .waker_stack = look_up(decoder, &decoder->stacks, values[WAIT_WAKER_STACK]),
        .owner_tid = to_u32(decoder, values[WAIT_OWNER]),
        .flags = to_u32(decoder, values[WAIT_FLAGS]),
    };
    struct profile_sample sample =
        to_sample(decoder, values, values[SAMPLE_WEIGHT] ? values[SAMPLE_WEIGHT] - 1 : wait.length_ns);
    /* A weight is a time, so that pieces add up to neither less than nothing nor infinity. */
    decoder->bad_value |= sample.weight < 0 || sample.weight > 0x1p64;
    return decoder->bad_value ? NULL : joiner_add(&decoder->joiner, decoder->profile, sample, wait);
}

static struct error *decode_tally(struct decoder *decoder, const uint64_t *values)
{
    struct profile_tally tally = {
        .key.kind = to_u32(decoder, values[TALLY_KIND]),
        .key.thread = look_up(decoder, &decoder->threads, values[TALLY_THREAD]),
        .key.name = to_string(decoder, values[TALLY_NAME]),
        .key.detail = to_u32(decoder, values[TALLY_DETAIL]),
        .count = values[TALLY_TIMES],
        .total = values[TALLY_TOTAL],
        .largest = values[TALLY_LARGEST],
    };
    return profile_add_tally(decoder->profile, tally);
}

static uint8_t to_fate(uint64_t value)
{
    return (uint8_t)MIN(value, (uint64_t)FATE_UNKNOWN);
}

static bool is_open(const struct profile_block *block)
{
    return block->id && block->fate == FATE_HELD && !block->lifetime_ns;
}

static double to_calls(struct decoder *decoder, const struct profile_block *block, uint64_t value)
{
    double count = block->samples;
    if (value == CALLS_BY_SIZE)
        count = block->size_bytes ? block->bytes / (double)block->size_bytes : 0;
    else if (value != CALLS_AS_SAMPLES)
        memcpy(&count, &value, sizeof(count));
    decoder->bad_value |= !(count >= 1 && count <= 0x1p64);
    return count;
}

static struct profile_block *find_block(struct decoder *decoder, uint64_t id)
{
    struct index_probe probe = index_probe(&decoder->open_blocks, hash_pair(id, 0));
    for (uint32_t row; index_next(&decoder->open_blocks, &probe, &row);) {
        if (decoder->profile->blocks.items[row].id == id)
            return &decoder->profile->blocks.items[row];
    }
    return NULL;
}

static struct error *decode_block(struct decoder *decoder, const uint64_t *values)
{
    uint64_t bytes = values[BLOCK_BYTES] ? values[BLOCK_BYTES] - 1 : values[BLOCK_SIZE];
    struct profile_block block = {
        .id = values[BLOCK_SHARERS] ? 0 : values[BLOCK_ID] + values[BLOCK_TIME],
        .time_ns = (int64_t)values[BLOCK_TIME],
        .lifetime_ns = at_most(decoder, values[BLOCK_LIFETIME], MAX_BLOCK_VALUE - 1),
        .size_bytes = at_most(decoder, values[BLOCK_SIZE], MAX_BLOCK_VALUE),
        .bytes = (double)at_most(decoder, bytes, MAX_BLOCK_VALUE),
        .samples = MAX(to_u32(decoder, values[BLOCK_SHARERS]), 1U),
        .stack = look_up(decoder, &decoder->stacks, values[BLOCK_STACK]),
        .thread = look_up(decoder, &decoder->threads, values[BLOCK_THREAD]),
        .fate = to_fate(values[BLOCK_FATE]),
        .flags = (uint8_t)values[BLOCK_FLAGS],
    };
    block.count = to_calls(decoder, &block, values[BLOCK_CALLS]);
    decoder->bad_value |= values[BLOCK_TIME] + MAX_BLOCK_VALUE >= 2 * MAX_BLOCK_VALUE;
    decoder->bad_value |= is_open(&block) && find_block(decoder, block.id);
    TRY_ALLOC(VECTOR_PUSH(&decoder->profile->blocks, block));
    if (is_open(&block))
        TRY_ALLOC(index_add(&decoder->open_blocks, hash_pair(block.id, 0), decoder->profile->blocks.count - 1));
    return NULL;
}

static void end_block(struct profile_block *block, uint64_t time_ns)
{
    block->lifetime_ns = (uint64_t)MIN(MAX((int64_t)time_ns - block->time_ns, 1), (int64_t)MAX_BLOCK_VALUE - 1);
}

static struct error *decode_fate(struct decoder *decoder, const uint64_t *values)
{
    struct profile_block *block = find_block(decoder, values[FATE_ID]);
    if (!block || !is_open(block))
        return NULL;
    end_block(block, at_most(decoder, values[FATE_TIME], MAX_BLOCK_VALUE - 1));
    block->fate = to_fate(values[FATE_KIND]);
    return NULL;
}

static struct error *decode_footprint(struct decoder *decoder, const uint64_t *values)
{
    struct profile_footprint footprint = {
        .time_ns = at_most(decoder, values[FOOTPRINT_TIME], UINT64_MAX / MICROSECOND_NS) * MICROSECOND_NS,
        .resident_bytes = at_most(decoder, values[FOOTPRINT_KIB], MAX_BLOCK_VALUE / KIB) * KIB,
        .pid = to_u32(decoder, values[FOOTPRINT_PID]),
    };
    TRY_ALLOC(VECTOR_PUSH(&decoder->profile->footprints, footprint));
    return NULL;
}

static struct error *decode_end(struct decoder *decoder, const uint64_t *values)
{
    decoder->profile->info.complete = !(values[END_FLAGS] & END_FLAG_PARTIAL);
    decoder->ended = true;
    return NULL;
}

static const struct {
    const char *name;
    struct error *(*decode)(struct decoder *decoder, const uint64_t *values);
} sections[SECTION_COUNT] = {
    [SECTION_END] = {"end", decode_end},
    [SECTION_STRINGS] = {"strings", decode_string},
    [SECTION_BINARIES] = {"binaries", decode_binary},
    [SECTION_SYMBOLS] = {"symbols", decode_symbol},
    [SECTION_LOCATIONS] = {"locations", decode_location},
    [SECTION_STACKS] = {"stacks", decode_stack},
    [SECTION_THREADS] = {"threads", decode_thread},
    [SECTION_METRICS] = {"metrics", decode_metric},
    [SECTION_INFO] = {"info", decode_info},
    [SECTION_COUNTERS] = {"counters", decode_counter},
    [SECTION_SAMPLES] = {"samples", decode_sample},
    [SECTION_PROBLEMS] = {"problems", decode_problem},
    [SECTION_SUBJECTS] = {"subjects", decode_subject},
    [SECTION_WAITS] = {"waits", decode_wait},
    [SECTION_TALLIES] = {"tallies", decode_tally},
    [SECTION_LABELS] = {"labels", decode_label},
    [SECTION_BLOCKS] = {"blocks", decode_block},
    [SECTION_FATES] = {"fates", decode_fate},
    [SECTION_FOOTPRINTS] = {"footprints", decode_footprint},
    [SECTION_TRACE] = {"trace", trace_decode_info},
    [SECTION_EVENT_TYPES] = {"event types", trace_decode_type},
    [SECTION_EVENTS] = {"events", trace_decode_event},
    [SECTION_GAPS] = {"gaps", trace_decode_gap},
    [SECTION_TASKS] = {"tasks", trace_decode_task},
    [SECTION_KERNEL_SYMBOLS] = {"kernel symbols", trace_decode_symbol},
    [SECTION_BRANCHES] = {"branches", decode_branch},
    [SECTION_ACCESSES] = {"accesses", decode_access},
    [SECTION_MARKS] = {"marks", decode_mark},
};

static struct error *decode_section(struct decoder *decoder, struct section_reader *section)
{
    if (section->tag == SECTION_RESTART)
        return start_tables(decoder);
    if (section->tag >= SECTION_TRACE && section->tag <= SECTION_KERNEL_SYMBOLS)
        TRY(trace_begin(decoder->profile));
    decoder->bytes = section_byte_column(section);
    for (struct section_row row; section_next_row(section, &row);) {
        TRY(sections[section->tag].decode(decoder, row.values));
        if (decoder->bad_value)
            return error_new("a value in its %s section is out of range", sections[section->tag].name);
    }
    if (section->failed)
        return error_new("a column of its %s section does not fit the count of rows", sections[section->tag].name);
    return NULL;
}

struct error *decoder_add_payload(struct decoder *decoder, struct cursor payload)
{
    while (cursor_left(&payload)) {
        struct section_reader section;
        if (decoder->ended)
            return error_new("a section follows the end marker");
        if (!section_open(&section, &payload))
            return error_new("a section is malformed");
        TRY(decode_section(decoder, &section));
    }
    return NULL;
}

struct error *decoder_finish(struct decoder *decoder)
{
    struct profile *profile = decoder->profile;
    int64_t end_ns = (int64_t)MIN(profile->info.duration_ns, MAX_BLOCK_VALUE - 1);
    VECTOR_EACH(block, &profile->blocks)
        end_ns = is_open(block) ? MAX(end_ns, MIN(block->time_ns + 1, (int64_t)MAX_BLOCK_VALUE - 1)) : end_ns;
    VECTOR_EACH(block, &profile->blocks) {
        if (is_open(block))
            end_block(block, (uint64_t)end_ns);
    }
    profile->info.has_blocks |= profile->blocks.count > 0;
    index_deinit(&decoder->open_blocks);
    TRY(heap_derive(profile));
    TRY(profile->trace ? trace_decode_finish(decoder) : NULL);
    return profile_apply_revisions(profile);
}
