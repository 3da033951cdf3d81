#include "base/hash.h"
#include "format/jfr/writer.h"

#define MAX_STACK_BYTES (1024 * MIB) /* readers take an event's size for a 32-bit number */
#define MODIFIER_NATIVE 0x100

/* In the order of the keys that async-profiler's converter takes for granted. */
static const char *const frame_types[] = {"Interpreted", "JIT compiled", JFR_FRAME_INLINED, "Native", "C++", "Kernel"};
static const char *const thread_states[] = {JFR_STATE_DEFAULT, JFR_STATE_RUNNABLE, JFR_STATE_SLEEPING};

enum frame_type {
    TYPE_INLINED = 2,
    TYPE_NATIVE = 3,
    TYPE_KERNEL = 5
};

struct entry {
    uint32_t name, descriptor;
    uint32_t owner; /* of a method, its class; of a class, its source file */
};

/* Classes or methods. A key is a row plus one, since 0 is null. */
struct table {
    VECTOR(struct entry) entries;
    struct index index;
};

struct frame {
    uint32_t method, line;
    enum frame_type type;
};

struct pools {
    const struct jfr_writer *writer;
    struct profile *symbols; /* only its strings are used */
    struct table classes, methods;
    struct frame *frames; /* beside the view's location_frames */
    struct buffer *file;
    unsigned count; /* of the pools in it */
};

static void pools_deinit(struct pools *pools)
{
    profile_destroy_pointer(&pools->symbols);
    vector_deinit(&pools->classes.entries);
    index_deinit(&pools->classes.index);
    vector_deinit(&pools->methods.entries);
    index_deinit(&pools->methods.index);
    free(pools->frames);
}

static struct error *symbol_key(struct pools *pools, struct text text, uint32_t *ret)
{
    TRY(profile_intern_string(pools->symbols, text, ret));
    ++*ret;
    return NULL;
}

static struct error *entry_key(struct table *table, struct entry entry, uint32_t *ret)
{
    uint64_t hash = hash_bytes(&entry, sizeof(entry));
    uint32_t row;
    for (struct index_probe probe = index_probe(&table->index, hash); index_next(&table->index, &probe, &row);) {
        *ret = row + 1;
        if (memcmp(&table->entries.items[row], &entry, sizeof(entry)) == 0)
            return NULL;
    }
    TRY_ALLOC(VECTOR_PUSH(&table->entries, entry) && index_add(&table->index, hash, table->entries.count - 1));
    *ret = (uint32_t)table->entries.count;
    return NULL;
}

/* A function's class is its library. An inlined one has none, which the converter would put before its name. */
static struct error *describe_frame(struct pools *pools, const struct profile_location *location, size_t depth,
                                    struct text name, struct frame *ret)
{
    const struct profile *profile = pools->writer->view->profile;
    bool has_symbol = location->kind == LOCATION_CODE && depth < location->symbol_count;
    struct profile_symbol symbol =
        has_symbol ? profile->symbols.items[location->first_symbol + depth] : (struct profile_symbol){0};
    uint32_t path = location->kind == LOCATION_CODE && !depth ? profile->binaries.items[location->binary].path : 0;
    bool is_kernel = text_ends_with(name, KERNEL_SUFFIX);
    name.length -= is_kernel ? strlen(KERNEL_SUFFIX) : 0;
    *ret = (struct frame){.line = symbol.line <= INT32_MAX ? symbol.line : 0,
                          .type = depth       ? TYPE_INLINED
                                  : is_kernel ? TYPE_KERNEL
                                              : TYPE_NATIVE};

    struct entry class = {0}, method = {0};
    TRY(symbol_key(pools, text_of(path_base_name(profile_string(profile, path))), &class.name));
    TRY(symbol_key(pools, profile->strings.items[symbol.file], &class.owner));
    TRY(entry_key(&pools->classes, class, &method.owner));
    TRY(symbol_key(pools, name, &method.name));
    TRY(symbol_key(pools, text_of(is_kernel ? JFR_KERNEL_DESCRIPTOR : JFR_NATIVE_DESCRIPTOR), &method.descriptor));
    return entry_key(&pools->methods, method, &ret->method);
}

static struct error *describe_frames(struct pools *pools)
{
    const struct view *view = pools->writer->view;
    const struct profile *profile = view->profile;
    TRY_ALLOC(pools->frames = calloc(view->first_frames[profile->locations.count] + 1, sizeof(*pools->frames)));
    for (uint32_t row = 0; row < profile->locations.count; row++) {
        size_t count;
        const uint32_t *frames = view_location_frames(view, row, &count);
        for (size_t i = 0; i < count; i++)
            TRY(describe_frame(pools, &profile->locations.items[row], i,
                               frame_bare_name(&view->frames.items[frames[i]]),
                               &pools->frames[view->first_frames[row] + i]));
    }
    return NULL;
}

/* The marker stays a frame, for the tools that ignore the flag. */
static void put_stack(const struct pools *pools, uint32_t stack)
{
    const struct view *view = pools->writer->view;
    const struct profile_stack *stacks = view->profile->stacks.items;
    size_t depth = 0;
    bool truncated = false;
    for (uint32_t row = stack; row; row = stacks[row].caller) {
        uint32_t location = stacks[row].location;
        depth += view->first_frames[location + 1] - view->first_frames[location];
        truncated =
            !stacks[row].caller &&
            profile_location_kind(view->profile, &view->profile->locations.items[location]) == LOCATION_TRUNCATED;
    }
    JFR_PUT(pools->file, (uint64_t)stack + 1, truncated, depth);
    for (uint32_t row = stack; row; row = stacks[row].caller) {
        for (size_t i = view->first_frames[stacks[row].location + 1]; i-- > view->first_frames[stacks[row].location];)
            JFR_PUT(pools->file, pools->frames[i].method, pools->frames[i].line, 0, pools->frames[i].type);
    }
}

static struct error *put_stacks(const struct pools *pools)
{
    size_t start = pools->file->length;
    for (uint32_t row = 0; row < pools->writer->view->profile->stacks.count; row++) {
        if (pools->writer->used_stacks[row])
            put_stack(pools, row);
        TRY_ALLOC(!pools->file->failed);
        if (pools->file->length - start > MAX_STACK_BYTES)
            return error_new("its stacks take more than JFR's limit of %zu bytes", MAX_STACK_BYTES);
    }
    return NULL;
}

/* The JDK refuses an empty pool. */
static void begin_pool(struct pools *pools, enum jfr_kind kind, size_t count)
{
    if (count)
        JFR_PUT(pools->file, kind, count);
    pools->count += count > 0;
}

static void put_names(struct pools *pools, enum jfr_kind kind, const char *const *names, size_t count)
{
    begin_pool(pools, kind, count);
    for (size_t key = 0; key < count; key++) {
        jfr_put_number(pools->file, key);
        jfr_put_string(pools->file, text_of(names[key]));
    }
}

static struct error *put_threads(struct pools *pools)
{
    const struct profile *profile = pools->writer->view->profile;
    begin_pool(pools, JFR_THREAD, profile->threads.count);
    for (size_t row = 0; row < profile->threads.count; row++) {
        const struct profile_thread *thread = &profile->threads.items[row];
        uint32_t process_name;
        TRY(symbol_key(pools, profile->strings.items[thread->process_name], &process_name));
        jfr_put_number(pools->file, pools->writer->thread_keys[row]);
        jfr_put_string(pools->file, profile->strings.items[thread->thread_name]);
        JFR_PUT(pools->file, thread->tid, JFR_STRING_NULL, 0, thread->pid, process_name);
    }
    return NULL;
}

static void put_metrics_and_subjects(struct pools *pools)
{
    const struct profile *profile = pools->writer->view->profile;
    begin_pool(pools, JFR_DWELL_METRIC, profile->metrics.count);
    for (size_t row = 0; row < profile->metrics.count; row++) {
        jfr_put_number(pools->file, row + 1);
        jfr_put_string(pools->file, profile->strings.items[profile->metrics.items[row].name]);
        jfr_put_string(pools->file, text_of(metric_unit_name(profile->metrics.items[row].unit)));
    }
    begin_pool(pools, JFR_DWELL_SUBJECT, profile->subjects.count - 1);
    for (size_t row = 1; row < profile->subjects.count; row++) {
        const struct profile_subject *subject = &profile->subjects.items[row];
        jfr_put_number(pools->file, row);
        jfr_put_string(pools->file, profile->strings.items[subject->name]);
        JFR_PUT(pools->file, subject->kind, subject->pid, subject->address, subject->offset);
    }
}

static void put_code(struct pools *pools)
{
    begin_pool(pools, JFR_METHOD, pools->methods.entries.count);
    for (size_t row = 0; row < pools->methods.entries.count; row++) {
        const struct entry *method = &pools->methods.entries.items[row];
        JFR_PUT(pools->file, row + 1, method->owner, method->name, method->descriptor, MODIFIER_NATIVE, false);
    }
    begin_pool(pools, JFR_CLASS, pools->classes.entries.count);
    for (size_t row = 0; row < pools->classes.entries.count; row++) {
        const struct entry *class = &pools->classes.entries.items[row];
        JFR_PUT(pools->file, row + 1, 0, class->name, 0, 0, class->owner);
    }
    begin_pool(pools, JFR_SYMBOL, pools->symbols->strings.count);
    for (size_t row = 0; row < pools->symbols->strings.count; row++) {
        jfr_put_number(pools->file, row + 1);
        jfr_put_string(pools->file, pools->symbols->strings.items[row]);
    }
}

struct error *jfr_put_checkpoint(const struct jfr_writer *writer, struct buffer *file)
{
    CLEANUP(pools_deinit) struct pools pools = {.writer = writer, .file = file};
    TRY(profile_create(&pools.symbols));
    TRY(describe_frames(&pools));
    size_t start = file->length, stack_count = 0;
    for (size_t row = 0; row < writer->view->profile->stacks.count; row++)
        stack_count += writer->used_stacks[row];

    /* Its time, duration, link to an earlier one and purpose; then the count of pools, which takes one byte. */
    JFR_PUT(file, JFR_CHECKPOINT, 0, 0, 0, 0, 0);
    size_t count_offset = file->length - 1;
    put_names(&pools, JFR_FRAME_TYPE, frame_types, ARRAY_SIZE(frame_types));
    put_names(&pools, JFR_THREAD_STATE, thread_states, ARRAY_SIZE(thread_states));
    put_metrics_and_subjects(&pools);
    TRY(put_threads(&pools));
    begin_pool(&pools, JFR_STACK_TRACE, stack_count);
    TRY(put_stacks(&pools));
    put_code(&pools);
    TRY_ALLOC(!file->failed);
    file->bytes[count_offset] = (char)pools.count;
    jfr_end_event(file, start);
    return NULL;
}
