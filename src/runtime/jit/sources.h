/* The map and the jitdump of one process, and what they have said so far. */
#pragma once

#include "runtime/jit/growing_file.h"
#include "runtime/jit/jitdump.h"
#include "runtime/jit/perf_map.h"

struct jit_dialect {
    name_splitter *split; /* may be NULL */
    bool flushes_map;     /* it opens its map at the start or never, and writes each line at once */
};

struct jit_sources {
    size_t user_count;
    struct jit_dialect dialect;
    struct jit_writer writer;
    uint64_t looked_ns;

    struct growing_file map, dump; /* the second has no path until it is announced */
    struct perf_map_reader map_reader;
    struct jitdump_reader dump_reader;
    struct code_table map_table, dump_table;
    uint64_t first_ticks, first_ticks_ns;
};

MUST_CHECK struct error *jit_sources_create(uint32_t pid, struct jit_dialect dialect, size_t limit_bytes,
                                            struct jit_sources **ret);

/* Each user releases it once. */
struct jit_sources *jit_sources_share(struct jit_sources *sources);
void jit_sources_release(struct jit_sources *sources);

/* Whether a file of this name is a jitdump. */
bool jit_sources_is_dump(const char *base_name);

/* The process has mapped a jitdump, which is how it announces one. */
MUST_CHECK struct error *jit_sources_announce(struct jit_sources *sources, const char *path);

/* Reads what has been written, unless that has been done since `time_ns`. */
MUST_CHECK struct error *jit_sources_catch_up(struct jit_sources *sources, uint64_t time_ns);

/* As code_table_find(). */
enum code_verdict jit_sources_find(const struct jit_sources *sources, uint64_t address, struct time_span when,
                                   struct named_call *ret);

/* Whether something that has yet to be written may change a verdict for this time. */
bool jit_sources_may_change(const struct jit_sources *sources, enum code_verdict verdict, uint64_t time_ns);
