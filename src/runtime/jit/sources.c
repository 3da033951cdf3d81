#include "runtime/jit/sources.h"

#include <stdio.h>

#include "base/clock.h"

enum {
    READ_BYTES = 32 << 10,
    STDIO_BLOCK_BYTES = 4096 /* a file that ends on a multiple of this has had a full buffer written to it */
};

#define LATE_LINE_NS SECOND_NS /* how far a line may lag behind its code while others are written */
#define CALIBRATION_NS (2 * MILLISECOND_NS)

struct error *jit_sources_create(uint32_t pid, struct jit_dialect dialect, size_t limit_bytes, struct jit_sources **ret)
{
    struct jit_sources *sources = calloc(1, sizeof(*sources));
    TRY_ALLOC(sources);
    sources->user_count = 1;
    sources->dialect = dialect;
    sources->map.fd = sources->dump.fd = -1;
    sources->map_table = sources->dump_table = (struct code_table){limit_bytes, dialect.split};
    jit_writer_init(&sources->writer, pid);
    if (asprintf(&sources->map.path, "/tmp/perf-%u.map", sources->writer.inner_pid) < 0) {
        sources->map.path = NULL;
        jit_sources_release(sources);
        return error_no_memory();
    }
    *ret = sources;
    return NULL;
}

struct jit_sources *jit_sources_share(struct jit_sources *sources)
{
    sources->user_count++;
    return sources;
}

void jit_sources_release(struct jit_sources *sources)
{
    if (!sources || --sources->user_count)
        return;
    growing_file_deinit(&sources->map);
    growing_file_deinit(&sources->dump);
    jitdump_reader_deinit(&sources->dump_reader);
    code_table_deinit(&sources->map_table);
    code_table_deinit(&sources->dump_table);
    jit_writer_deinit(&sources->writer);
    free(sources);
}

static bool is_map_buffered(const struct jit_sources *sources)
{
    return !sources->dialect.flushes_map && sources->map.offset &&
           (sources->map_reader.length || sources->map.offset % STDIO_BLOCK_BYTES == 0);
}

static struct error *read_map(struct jit_sources *sources)
{
    bool was_buffered = is_map_buffered(sources);
    struct growth growth = growing_file_look(&sources->map, &sources->writer);
    if (growth.is_new)
        sources->map_reader.length = 0;
    if (!growth.bytes)
        return NULL;
    bool fills_block = !sources->dialect.flushes_map && sources->map.status.st_size % STDIO_BLOCK_BYTES == 0;
    if (was_buffered || fills_block)
        growth.when.first_ns = growth.previous_ns;

    uint64_t count = sources->map_table.added_count;
    char bytes[READ_BYTES];
    for (struct text read; (read = growing_file_read(&sources->map, bytes, sizeof(bytes))).length;)
        TRY(perf_map_read(&sources->map_reader, read, growth.when, &sources->map_table));
    if (!was_buffered && !fills_block && !sources->map_reader.length && sources->map_table.added_count > count)
        code_table_narrow_latest(&sources->map_table, growth.last_write_ns);
    return NULL;
}

static uint64_t processor_ticks(void)
{
#ifdef __aarch64__
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return __builtin_ia32_rdtsc();
#endif
}

/* The closest of a few tries, since the thread may be preempted between the two readings. */
static void read_ticks(const struct jit_writer *writer, uint64_t *ticks_ret, uint64_t *ns_ret)
{
    uint64_t shortest = UINT64_MAX;
    for (int i = 0; i < 3; i++) {
        uint64_t before = processor_ticks(), now_ns = jit_writer_now_ns(writer);
        uint64_t taken = processor_ticks() - before;
        if (!i || taken < shortest) {
            shortest = taken;
            *ticks_ret = before + taken / 2;
            *ns_ret = now_ns;
        }
    }
}

static struct jitdump_clock dump_clock(const struct jit_sources *sources)
{
    struct jitdump_clock clock = {.offset_ns = sources->writer.offset_ns};
    do
        read_ticks(&sources->writer, &clock.ticks, &clock.ticks_ns);
    while (clock.ticks_ns < sources->first_ticks_ns + CALIBRATION_NS);
    clock.ns_per_tick =
        (double)(clock.ticks_ns - sources->first_ticks_ns) / (double)(clock.ticks - sources->first_ticks);
    clock.possible = (struct time_span){sources->writer.start_ns, clock.ticks_ns};
    return clock;
}

static struct error *read_dump(struct jit_sources *sources)
{
    struct growth growth = growing_file_look(&sources->dump, &sources->writer);
    if (growth.is_new) {
        jitdump_reader_deinit(&sources->dump_reader);
        sources->dump_reader = (struct jitdump_reader){0};
    }
    if (!growth.bytes)
        return NULL;
    struct jitdump_clock clock = dump_clock(sources);
    char bytes[READ_BYTES];
    for (struct text read; (read = growing_file_read(&sources->dump, bytes, sizeof(bytes))).length;)
        TRY(jitdump_read(&sources->dump_reader, read, growth.when, &clock, &sources->dump_table));
    return NULL;
}

bool jit_sources_is_dump(const char *base_name)
{
    return string_starts_with(base_name, "jit-") && text_ends_with(text_of(base_name), ".dump");
}

struct error *jit_sources_announce(struct jit_sources *sources, const char *path)
{
    /* A child inherits the mapping of its parent's, so one with the process's own number is better. */
    char own[32];
    snprintf(own, sizeof(own), "jit-%u.dump", sources->writer.inner_pid);
    const char *known = sources->dump.path;
    if (known && (strcmp(path_base_name(known), own) == 0 || strcmp(path_base_name(path), own) != 0))
        return NULL;
    growing_file_deinit(&sources->dump);
    sources->dump = (struct growing_file){.path = strdup(path), .fd = -1};
    TRY_ALLOC(sources->dump.path);
    read_ticks(&sources->writer, &sources->first_ticks, &sources->first_ticks_ns);
    return read_dump(sources);
}

struct error *jit_sources_catch_up(struct jit_sources *sources, uint64_t time_ns)
{
    if (time_ns < sources->looked_ns)
        return NULL;
    sources->looked_ns = jit_writer_now_ns(&sources->writer);
    TRY(read_map(sources));
    return sources->dump.path ? read_dump(sources) : NULL;
}

static enum code_verdict find_in(const struct growing_file *file, const struct code_table *table, uint64_t address,
                                 struct time_span when, struct named_call *ret)
{
    return file->is_abandoned ? CODE_UNNAMED : code_table_find(table, address, when, ret);
}

static bool prefers_map(const struct jit_sources *sources)
{
    return !sources->dump.path || (sources->dialect.flushes_map && sources->map_reader.good_count);
}

enum code_verdict jit_sources_find(const struct jit_sources *sources, uint64_t address, struct time_span when,
                                   struct named_call *ret)
{
    /* What a damaged dump said before may have been replaced since. */
    const struct jitdump_reader *reader = &sources->dump_reader;
    bool uses_dump = !prefers_map(sources) && (!reader->problem || when.last_ns <= reader->latest_ns);
    enum code_verdict verdict = uses_dump ? find_in(&sources->dump, &sources->dump_table, address, when, ret) : 0;
    return verdict ? verdict : find_in(&sources->map, &sources->map_table, address, when, ret);
}

bool jit_sources_may_change(const struct jit_sources *sources, enum code_verdict verdict, uint64_t time_ns)
{
    if (!prefers_map(sources)) {
        const struct jitdump_reader *reader = &sources->dump_reader;
        bool is_buffered = reader->came_late || reader->taken_bytes || sources->dump.offset % STDIO_BLOCK_BYTES == 0;
        return reader->latest_ns <= time_ns && (is_buffered || verdict == CODE_UNNAMED);
    }
    if (sources->dialect.flushes_map && sources->map.fd < 0)
        return false;
    if (verdict == CODE_UNNAMED)
        return sources->map.grown_ns <= time_ns + LATE_LINE_NS;
    return verdict == CODE_NAMED && is_map_buffered(sources) && sources->map.grown_ns <= time_ns;
}
