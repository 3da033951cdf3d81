#include "profile/profile.h"

#include "base/hash.h"
#include "profile/trace.h"

enum {
    STRING_BLOCK_BYTES = 64 * KIB
};

struct profile_indexes {
    struct index strings, binaries, locations, named_locations, stacks, threads, labels, metrics, subjects, tallies;
    VECTOR(char *) string_blocks;
    char *string_room; /* the unused end of a block */
    size_t string_room_bytes;
};

static struct error *add_empty_rows(struct profile *profile)
{
    uint32_t row;
    TRY(profile_intern_string(profile, text_of(""), &row));
    TRY(profile_intern_binary(profile, (struct profile_binary){0}, &row));
    TRY(profile_intern_thread(profile, (struct profile_thread){0}, &row));
    TRY(profile_intern_subject(profile, (struct profile_subject){0}, &row));
    TRY_ALLOC(VECTOR_PUSH(&profile->waits, (struct profile_wait){0}));
    TRY_ALLOC(VECTOR_PUSH(&profile->accesses, (struct profile_access){0}));
    TRY_ALLOC(VECTOR_PUSH(&profile->branch_runs, (struct profile_branch_run){0}));
    TRY_ALLOC(VECTOR_PUSH(&profile->labels, (struct profile_label){0}));
    /* The empty stack stays out of the index, where it would pass for a call of location 0. */
    TRY_ALLOC(VECTOR_PUSH(&profile->stacks, (struct profile_stack){0}));
    return NULL;
}

struct error *profile_create(struct profile **ret)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = calloc(1, sizeof(*profile));
    TRY_ALLOC(profile);
    TRY_ALLOC(profile->indexes = calloc(1, sizeof(*profile->indexes)));
    TRY(add_empty_rows(profile));
    *ret = TAKE(profile);
    return NULL;
}

static void destroy_indexes(struct profile_indexes *indexes)
{
    index_deinit(&indexes->strings);
    index_deinit(&indexes->binaries);
    index_deinit(&indexes->locations);
    index_deinit(&indexes->named_locations);
    index_deinit(&indexes->stacks);
    index_deinit(&indexes->threads);
    index_deinit(&indexes->labels);
    index_deinit(&indexes->metrics);
    index_deinit(&indexes->subjects);
    index_deinit(&indexes->tallies);
    VECTOR_EACH(block, &indexes->string_blocks)
        free(*block);
    vector_deinit(&indexes->string_blocks);
    free(indexes);
}

void profile_destroy(struct profile *profile)
{
    if (profile->indexes)
        destroy_indexes(profile->indexes);
    vector_deinit(&profile->strings);
    vector_deinit(&profile->binaries);
    vector_deinit(&profile->symbols);
    vector_deinit(&profile->locations);
    vector_deinit(&profile->stacks);
    vector_deinit(&profile->threads);
    vector_deinit(&profile->labels);
    vector_deinit(&profile->metrics);
    vector_deinit(&profile->samples);
    vector_deinit(&profile->subjects);
    vector_deinit(&profile->waits);
    vector_deinit(&profile->accesses);
    vector_deinit(&profile->branches);
    vector_deinit(&profile->branch_runs);
    vector_deinit(&profile->tallies);
    vector_deinit(&profile->blocks);
    vector_deinit(&profile->fates);
    vector_deinit(&profile->footprints);
    if (profile->trace)
        trace_destroy(profile->trace);
    free(profile);
}

/* Memory that lasts as long as the profile, or NULL. */
static char *allocate_string(struct profile_indexes *indexes, size_t size)
{
    if (size > indexes->string_room_bytes) {
        bool alone = size > STRING_BLOCK_BYTES / 8;
        char *block = malloc(alone ? size : STRING_BLOCK_BYTES);
        if (!block || !VECTOR_PUSH(&indexes->string_blocks, block)) {
            free(block);
            return NULL;
        }
        if (alone)
            return block;
        indexes->string_room = block;
        indexes->string_room_bytes = STRING_BLOCK_BYTES;
    }
    char *bytes = indexes->string_room;
    indexes->string_room += size;
    indexes->string_room_bytes -= size;
    return bytes;
}

/* Appends a row to a table and to its index, or to neither. */
#define ADD_ROW(table, index, hash, ret, ...)                                                          \
    (VECTOR_RESERVE(table, 1) && index_add(index, hash, (table)->count)                                \
         ? (*(ret) = (uint32_t)(table)->count, (table)->items[(table)->count++] = (__VA_ARGS__), NULL) \
         : error_no_memory())

struct error *profile_intern_string(struct profile *profile, struct text text, uint32_t *ret)
{
    struct index *index = &profile->indexes->strings;
    uint64_t hash = hash_bytes(text.bytes, text.length);
    for (struct index_probe probe = index_probe(index, hash); index_next(index, &probe, ret);) {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the index holds only rows that exist
        if (text_equal(profile->strings.items[*ret], text))
            return NULL;
    }
    char *copy = allocate_string(profile->indexes, text.length + 1);
    TRY_ALLOC(copy);
    if (text.length)
        memcpy(copy, text.bytes, text.length);
    copy[text.length] = 0;
    return ADD_ROW(&profile->strings, index, hash, ret, (struct text){copy, text.length});
}

/* Looks for a row of a table whose rows have no padding, and so are equal when their bytes are. */
static inline bool find_row(const struct index *index, uint64_t hash, const void *rows, const void *wanted,
                            size_t row_bytes, uint32_t *ret)
{
    uint32_t row;
    for (struct index_probe probe = index_probe(index, hash); index_next(index, &probe, &row);) {
        if (memcmp((const char *)rows + row * row_bytes, wanted, row_bytes) == 0) {
            *ret = row;
            return true;
        }
    }
    return false;
}

struct error *profile_intern_binary(struct profile *profile, struct profile_binary binary, uint32_t *ret)
{
    struct index *index = &profile->indexes->binaries;
    size_t identity_bytes = offsetof(struct profile_binary, problem);
    uint64_t hash = hash_bytes(&binary, identity_bytes) ^ hash_pair(binary.mapped_offset, binary.mapped_bytes);
    for (struct index_probe probe = index_probe(index, hash); index_next(index, &probe, ret);) {
        struct profile_binary *known = &profile->binaries.items[*ret];
        if (memcmp(known, &binary, identity_bytes) == 0 && known->mapped_offset == binary.mapped_offset &&
            known->mapped_bytes == binary.mapped_bytes) {
            known->problem = known->problem ? known->problem : binary.problem;
            return NULL;
        }
    }
    return ADD_ROW(&profile->binaries, index, hash, ret, binary);
}

struct error *profile_intern_stack(struct profile *profile, struct profile_stack stack, uint32_t *ret)
{
    /* A new stack mostly comes as a run of new calls. One that directly follows its caller needs no index. */
    *ret = stack.caller + 1;
    if (*ret == profile->stacks.count) {
        TRY_ALLOC(*ret < INT32_MAX && VECTOR_PUSH(&profile->stacks, stack));
        return NULL;
    }
    if (*ret < profile->stacks.count && memcmp(&profile->stacks.items[*ret], &stack, sizeof(stack)) == 0)
        return NULL;

    struct index *index = &profile->indexes->stacks;
    uint64_t hash = hash_pair(stack.caller, stack.location);
    if (find_row(index, hash, profile->stacks.items, &stack, sizeof(stack), ret))
        return NULL;
    return ADD_ROW(&profile->stacks, index, hash, ret, stack);
}

struct error *profile_intern_thread(struct profile *profile, struct profile_thread thread, uint32_t *ret)
{
    struct index *index = &profile->indexes->threads;
    uint64_t hash = hash_bytes(&thread, sizeof(thread));
    if (find_row(index, hash, profile->threads.items, &thread, sizeof(thread), ret))
        return NULL;
    return ADD_ROW(&profile->threads, index, hash, ret, thread);
}

struct error *profile_intern_label(struct profile *profile, struct profile_label label, uint32_t *ret)
{
    struct index *index = &profile->indexes->labels;
    uint64_t hash = hash_bytes(&label, sizeof(label));
    if (find_row(index, hash, profile->labels.items, &label, sizeof(label), ret))
        return NULL;
    size_t count = 1;
    for (uint32_t row = label.rest; row; row = profile->labels.items[row].rest)
        count++;
    if (count > PROFILE_MAX_LABELS_PER_SET)
        return error_new("more than the limit of %d labels on one sample", PROFILE_MAX_LABELS_PER_SET);
    return ADD_ROW(&profile->labels, index, hash, ret, label);
}

static bool find_metric_row(const struct profile *profile, struct profile_metric metric, uint32_t *ret)
{
    const struct index *index = &profile->indexes->metrics;
    uint32_t row;
    for (struct index_probe probe = index_probe(index, hash_pair(metric.name, metric.unit));
         index_next(index, &probe, &row);) {
        if (profile->metrics.items[row].name == metric.name && profile->metrics.items[row].unit == metric.unit) {
            *ret = row;
            return true;
        }
    }
    return false;
}

struct error *profile_intern_metric(struct profile *profile, struct profile_metric metric, uint32_t *ret)
{
    if (find_metric_row(profile, metric, ret))
        return NULL;
    if (profile->metrics.count >= PROFILE_MAX_METRICS)
        return error_new("more than the limit of %d metrics", PROFILE_MAX_METRICS);
    return ADD_ROW(&profile->metrics, &profile->indexes->metrics, hash_pair(metric.name, metric.unit), ret, metric);
}

struct error *profile_keep_metrics(struct profile *profile, const struct profile_metric *metrics, size_t count)
{
    size_t old_count = profile->metrics.count;
    AUTO_FREE struct profile_metric *old = calloc(old_count + 1, sizeof(*old));
    AUTO_FREE uint32_t *rows = calloc(old_count + 1, sizeof(*rows));
    TRY_ALLOC(old && rows);
    for (size_t i = 0; i < old_count; i++)
        old[i] = profile->metrics.items[i];
    profile->metrics.count = 0;
    index_deinit(&profile->indexes->metrics);
    for (size_t i = 0; i < count; i++)
        TRY(profile_intern_metric(profile, metrics[i], &(uint32_t){0}));
    for (size_t i = 0; i < old_count; i++)
        find_metric_row(profile, old[i], &rows[i]);
    VECTOR_EACH(sample, &profile->samples)
        sample->metric = (uint16_t)rows[sample->metric];
    return NULL;
}

struct error *profile_intern_subject(struct profile *profile, struct profile_subject subject, uint32_t *ret)
{
    struct index *index = &profile->indexes->subjects;
    uint64_t hash = hash_bytes(&subject, sizeof(subject));
    if (find_row(index, hash, profile->subjects.items, &subject, sizeof(subject), ret))
        return NULL;
    return ADD_ROW(&profile->subjects, index, hash, ret, subject);
}

struct error *profile_intern_location(struct profile *profile, enum location_kind kind, uint32_t binary,
                                      uint64_t address, uint32_t *ret)
{
    struct index *index = &profile->indexes->locations;
    uint64_t hash = hash_pair(address, (uint64_t)kind << 32 | binary);
    uint32_t row;
    for (struct index_probe probe = index_probe(index, hash); index_next(index, &probe, &row);) {
        const struct profile_location *known = &profile->locations.items[row];
        if (known->address == address && known->binary == binary && known->kind == kind) {
            *ret = row;
            return NULL;
        }
    }
    struct profile_location location = {.address = address, .function_start = address, .binary = binary, .kind = kind};
    return ADD_ROW(&profile->locations, index, hash, ret, location);
}

static struct error *add_symbols(struct profile *profile, const struct profile_symbol *symbols, size_t count,
                                 struct profile_location *location)
{
    if (count > PROFILE_MAX_SYMBOLS_PER_LOCATION)
        return error_new("more than the limit of %d inlined calls at one address", PROFILE_MAX_SYMBOLS_PER_LOCATION);
    TRY_ALLOC(profile->symbols.count + count < INT32_MAX && VECTOR_RESERVE(&profile->symbols, count));
    location->first_symbol = (uint32_t)profile->symbols.count;
    location->symbol_count = (uint32_t)count;
    for (size_t i = 0; i < count; i++)
        profile->symbols.items[profile->symbols.count++] = symbols[i];
    return NULL;
}

struct error *profile_name_location(struct profile *profile, uint32_t location, uint64_t function_start,
                                    const struct profile_symbol *symbols, size_t count)
{
    profile->locations.items[location].function_start = function_start;
    return add_symbols(profile, symbols, count, &profile->locations.items[location]);
}

struct error *profile_intern_named_location(struct profile *profile, struct profile_location location,
                                            const struct profile_symbol *symbols, uint32_t *ret)
{
    struct index *index = &profile->indexes->named_locations;
    size_t place_bytes = offsetof(struct profile_location, first_symbol);
    size_t symbols_bytes = location.symbol_count * sizeof(*symbols);
    uint64_t hash = hash_pair(hash_bytes(&location, place_bytes), hash_bytes(symbols, symbols_bytes));
    for (struct index_probe probe = index_probe(index, hash); index_next(index, &probe, ret);) {
        const struct profile_location *known = &profile->locations.items[*ret];
        if (memcmp(known, &location, place_bytes) == 0 && known->symbol_count == location.symbol_count &&
            (!symbols_bytes || memcmp(&profile->symbols.items[known->first_symbol], symbols, symbols_bytes) == 0))
            return NULL;
    }
    TRY(add_symbols(profile, symbols, location.symbol_count, &location));
    return ADD_ROW(&profile->locations, index, hash, ret, location);
}

struct error *profile_add_sample(struct profile *profile, struct profile_sample sample)
{
    TRY_ALLOC(VECTOR_PUSH(&profile->samples, sample));
    return NULL;
}

struct error *profile_add_wait(struct profile *profile, struct profile_sample sample, struct profile_wait wait)
{
    sample.wait = (uint32_t)profile->waits.count;
    TRY_ALLOC(profile->waits.count < UINT32_MAX && VECTOR_PUSH(&profile->waits, wait));
    return profile_add_sample(profile, sample);
}

struct error *profile_add_access(struct profile *profile, struct profile_access access, uint32_t *ret)
{
    *ret = access.flags ? (uint32_t)profile->accesses.count : 0;
    TRY_ALLOC(!access.flags || (profile->accesses.count < UINT32_MAX && VECTOR_PUSH(&profile->accesses, access)));
    return NULL;
}

struct error *profile_add_branch_run(struct profile *profile, struct branch_list branches, uint32_t *ret)
{
    *ret = branches.count ? (uint32_t)profile->branch_runs.count : 0;
    if (!branches.count)
        return NULL;
    if (branches.count > PROFILE_MAX_BRANCHES_PER_SAMPLE)
        return error_new("more than the limit of %d branches in one sample", PROFILE_MAX_BRANCHES_PER_SAMPLE);
    struct profile_branch_run run = {(uint32_t)profile->branches.count, (uint32_t)branches.count};
    TRY_ALLOC(profile->branches.count + run.count < UINT32_MAX && VECTOR_RESERVE(&profile->branches, run.count));
    TRY_ALLOC(VECTOR_PUSH(&profile->branch_runs, run));
    memcpy(&profile->branches.items[run.first], branches.items, run.count * sizeof(*branches.items));
    profile->branches.count += run.count;
    return NULL;
}

struct error *profile_add_tally(struct profile *profile, struct profile_tally tally)
{
    struct index *index = &profile->indexes->tallies;
    uint64_t hash = hash_bytes(&tally.key, sizeof(tally.key));
    uint32_t row;
    for (struct index_probe probe = index_probe(index, hash); index_next(index, &probe, &row);) {
        struct profile_tally *known = &profile->tallies.items[row];
        if (memcmp(&known->key, &tally.key, sizeof(tally.key)) == 0) {
            known->count += tally.count;
            known->total += tally.total;
            known->largest = MAX(known->largest, tally.largest);
            return NULL;
        }
    }
    return ADD_ROW(&profile->tallies, index, hash, &row, tally);
}

void profile_drop_samples(struct profile *profile)
{
    profile->samples.count = profile->tallies.count = 0;
    profile->blocks.count = profile->fates.count = profile->footprints.count = 0;
    profile->waits.count = profile->accesses.count = profile->branch_runs.count = 1;
    profile->branches.count = 0;
    index_deinit(&profile->indexes->tallies);
    if (profile->trace) {
        profile->trace->events.count = profile->trace->gaps.count = 0;
        buffer_clear(&profile->trace->records);
    }
}

const char *metric_unit_name(enum metric_unit unit)
{
    return unit == UNIT_NANOSECONDS ? "nanoseconds" : unit == UNIT_BYTES ? "bytes" : "count";
}

const char *collector_kind_name(enum collector_kind collector)
{
    static const char *const names[] = {[COLLECTOR_IMPORT] = "import",
                                        [COLLECTOR_BPF] = "bpf",
                                        [COLLECTOR_PERF] = "perf",
                                        [COLLECTOR_FTRACE] = "ftrace"};
    return (size_t)collector < ARRAY_SIZE(names) ? names[collector] : "unknown";
}

/* The name of a location that is nothing but a name; otherwise empty. */
static struct text bare_name(const struct profile *profile, const struct profile_location *location)
{
    bool bare = location->binary == 0 && location->symbol_count > 0;
    return profile->strings.items[bare ? profile->symbols.items[location->first_symbol].name : 0];
}

bool profile_location_is_kernel(const struct profile *profile, const struct profile_location *location)
{
    struct text name = bare_name(profile, location), suffix = text_of(KERNEL_SUFFIX);
    if (name.length >= suffix.length)
        return text_equal((struct text){name.bytes + name.length - suffix.length, suffix.length}, suffix);
    return location->kind == LOCATION_CODE && (profile->binaries.items[location->binary].flags & BINARY_KERNEL);
}

static const char *const markers[] = {
    [LOCATION_TRUNCATED] = "[truncated]", [LOCATION_EXEC] = "[exec]", [LOCATION_EXIT] = "[exit]"};

/* The cause that a name spells out, or CAUSE_COUNT. */
static enum wait_cause cause_of_name(struct text name)
{
    enum wait_cause cause = name.bytes[0] == '[' ? 0 : CAUSE_COUNT;
    while (cause < CAUSE_COUNT && !text_equal(name, text_of(wait_cause_frame(cause))))
        cause++;
    return cause;
}

enum location_kind profile_location_kind(const struct profile *profile, const struct profile_location *location)
{
    struct text name = bare_name(profile, location);
    if (name.bytes[0] != '[')
        return location->kind;
    for (size_t kind = LOCATION_TRUNCATED; kind < ARRAY_SIZE(markers); kind++) {
        if (text_equal(name, text_of(markers[kind])))
            return kind;
    }
    return cause_of_name(name) < CAUSE_COUNT ? LOCATION_WAIT : location->kind;
}

enum wait_cause profile_location_cause(const struct profile *profile, const struct profile_location *location)
{
    uint64_t cause = location->kind == LOCATION_WAIT ? location->address : cause_of_name(bare_name(profile, location));
    return cause < CAUSE_COUNT ? (enum wait_cause)cause : CAUSE_OTHER;
}

bool profile_stack_waits(const struct profile *profile, uint32_t stack, enum wait_cause *cause_ret)
{
    if (!stack)
        return false;
    const struct profile_location *location = &profile->locations.items[profile->stacks.items[stack].location];
    if (profile_location_kind(profile, location) != LOCATION_WAIT)
        return false;
    if (cause_ret)
        *cause_ret = profile_location_cause(profile, location);
    return true;
}

size_t profile_find_metric(const struct profile *profile, const char *name)
{
    size_t row = 0;
    while (row < profile->metrics.count && strcmp(profile_string(profile, profile->metrics.items[row].name), name) != 0)
        row++;
    return row;
}

bool metric_answers_to(const char *name, const char *wanted)
{
    static const char *const synonyms[][2] = {
        {METRIC_ALLOC, "alloc_space"}, {METRIC_ALLOCATIONS, "alloc_objects"}, {METRIC_LIVE, "inuse_space"}};
    for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++) {
        if (strcmp(name, synonyms[i][0]) == 0 && strcmp(wanted, synonyms[i][1]) == 0)
            return true;
    }
    if (!string_starts_with(name, wanted))
        return false;
    const char *rest = name + strlen(wanted);
    return !rest[0] || (rest[0] == ':' && !rest[1 + strspn(rest + 1, "ukhIGHpPSDWeb")]);
}

bool metric_is_clock(const char *name)
{
    return strcmp(name, METRIC_CPU) == 0 || string_starts_with(name, "cpu-clock") ||
           string_starts_with(name, "task-clock");
}

const char *profile_default_metric(const struct profile *profile)
{
    if (profile_find_metric(profile, METRIC_WALL) < profile->metrics.count)
        return METRIC_WALL;
    return profile->metrics.count ? profile_string(profile, profile->metrics.items[0].name) : NULL;
}

const char *location_kind_marker(enum location_kind kind)
{
    return (size_t)kind < ARRAY_SIZE(markers) && markers[kind] ? markers[kind] : "[unknown]";
}
