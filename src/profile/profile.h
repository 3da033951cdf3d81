/*
 * The model that every source fills and every view reads: samples of (time, thread, stack, metric, weight) over
 * interned tables. Tables refer to one another by row number and only ever grow. Row 0 of the strings, binaries,
 * stacks, threads, labels, subjects, waits, accesses and runs of branches exists from the start and means "none".
 */
#pragma once

#include "base/error.h"
#include "base/index.h"
#include "base/text.h"
#include "base/vector.h"
#include "profile/access.h"
#include "profile/block.h"
#include "profile/branch.h"
#include "profile/tally.h"
#include "profile/truncation.h"
#include "profile/wait.h"

/* The numbers of every enum here are stored in profiles: add, never renumber. */

enum binary_flag {
    BINARY_KERNEL = 1 << 0, /* the kernel, a module or a BPF program; addresses are the kernel's own */
    BINARY_UNREADABLE =
        1 << 1, /* anonymous memory, or no ELF file was to be had; addresses are file offsets, if it is a file */
    BINARY_STRIPPED = 1 << 2,    /* neither it nor a debug file had a full symbol table */
    BINARY_NO_LINES = 1 << 3,    /* no DWARF was found for it, so it has neither lines nor inlined calls */
    BINARY_UNPLACED = 1 << 4,    /* addresses are file offsets, until its file is found (record/placing.h) */
    BINARY_NAMES_ONLY = 1 << 5,  /* as in an import from text, its named functions have no addresses */
    BINARY_INTERPRETED = 1 << 6, /* with the last: a language's functions, such as "[python]", and never mangled */
    BINARY_INTERPRETER = 1 << 7, /* its frames between two of those are of little interest */
};

struct profile_binary {
    uint32_t path;     /* string; also "[vdso]", "[anon]", "[kernel]", or a module as "[ext4]" */
    uint32_t build_id; /* string, in hexadecimal */
    uint32_t flags;
    uint32_t fingerprint; /* tells apart files that have one path and no build id; otherwise 0 */
    uint32_t problem;     /* string: why names were lost, as in "its .debug_info is cut off"; no part of its identity */

    /* With BINARY_UNPLACED: the part of the file that was mapped. Otherwise 0. */
    uint64_t mapped_offset, mapped_bytes;
};

enum location_kind {
    LOCATION_CODE = 0,      /* an address in a binary; or, from a format without addresses, only a name */
    LOCATION_TRUNCATED = 1, /* outermost: `address` is an enum truncation, `binary` is where the walk stopped */
    LOCATION_EXEC = 2,      /* outermost: the thread is inside execve, between two user stacks */
    LOCATION_EXIT = 3,      /* outermost: the thread is exiting, and its user stack is gone */
    LOCATION_REVISION = 4,  /* on no stack: its symbols came late, and are for the code at this address (revision.h) */
    LOCATION_WAIT = 5,      /* innermost: `address` is an enum wait_cause */
};

/* One function at a location. A location has one of these, and one more for each inlined call. */
struct profile_symbol {
    uint32_t name; /* string, as the binary has it: mangled; or, where DWARF has only that, as in the source */
    uint32_t file; /* string */
    /* Of the address itself in the innermost function; in each of the others, of its call to the next. 0 if unknown. */
    uint32_t line, column, discriminator;
};

struct profile_location {
    uint64_t address;        /* the ELF virtual address; within the call instruction, for a caller */
    uint64_t function_start; /* the same for its function, where that is known; otherwise equal to `address` */
    uint32_t binary;
    uint32_t kind;
    uint32_t first_symbol, symbol_count; /* outermost first; none if the location has no name */
};

/* Stacks form a tree: a stack is its innermost location and the stack of its caller, which is an earlier row. */
struct profile_stack {
    uint32_t caller;
    uint32_t location;
};

/* A set of labels is one of them and the set of the rest, which is an earlier row. See labels.h. */
struct profile_label {
    uint32_t rest;
    uint32_t key, value, unit; /* strings; only a number has a unit, and need not */
    uint32_t is_number;        /* the source gave an integer, which `value` has in decimal */
};

/* A thread under one pair of names and one set of labels. After an exec or a renaming, it has another row. */
struct profile_thread {
    uint32_t pid, tid;
    uint32_t process_name, thread_name; /* strings */
    uint32_t labels;
};

enum metric_unit {
    UNIT_COUNT = 0,
    UNIT_NANOSECONDS = 1,
    UNIT_BYTES = 2
};

#define METRIC_SAMPLES "samples"

enum metric_flag {
    METRIC_IS_SCALED = 1 << 0,  /* its counter ran for only part of the time, so its weights are estimates */
    METRIC_IS_PRECISE = 1 << 1, /* the CPU was asked for the very instruction of each event: perf's :pp or :ppp */
};

struct profile_metric {
    uint32_t name; /* string */
    uint32_t unit;
    uint32_t flags; /* no part of its identity, and may be added at any time */
};

enum sample_flag {
    SAMPLE_KERNEL_WALKED = 1 << 0, /* the walk ended in the kernel, and no stack was copied */
    SAMPLE_FRAME_POINTER = 1 << 1, /* at least one step rests on a frame pointer alone */
    SAMPLE_IN_WALL = 1 << 2,       /* it counts towards METRIC_WALL as well as its own metric */
    /*
     * Only on the way to a file: this is more of the last wait of its pid and tid, which was unfinished. Reading adds
     * its length and weight to that one, with its waker, owner and flags, so that a wait is always one sample.
     */
    SAMPLE_EXTENDS_WAIT = 1 << 3,
    SAMPLE_DERIVED = 1 << 4,   /* no sample of the imported file's own: a further value of one, or a wait between two */
    SAMPLE_OF_BLOCKS = 1 << 5, /* made from the profile's blocks (heap.h), and never stored */
    SAMPLE_CALL_RECORDS = 1 << 6, /* some of its callers are from the CPU's records of calls */
};

struct profile_sample {
    uint64_t time_ns; /* since the recording began */
    double weight;    /* whole and positive unless imported */
    uint32_t stack, thread;
    uint16_t metric, flags;
    uint32_t wait;               /* a row that no other sample has; 0 unless it was recorded as a wait or as blame */
    uint64_t repeats;            /* how many more samples it sums; it then has no wait and, if imported, no time */
    uint32_t access, branch_run; /* rows that samples derived from it may share; 0 in a wait */
};

static inline uint64_t profile_sample_count(const struct profile_sample *sample)
{
    return sample->repeats + 1;
}

enum collector_kind {
    COLLECTOR_IMPORT = 0,
    COLLECTOR_BPF = 1,
    COLLECTOR_PERF = 2,
    COLLECTOR_FTRACE = 3 /* tracepoints, and no samples */
};

/* What happened while recording that the samples do not show. */
enum profile_counter {
    COUNTER_LOST_SAMPLES = 0,   /* a buffer was full */
    COUNTER_LOST_EVENTS = 1,    /* announcements of mappings and threads that were lost */
    COUNTER_THROTTLES = 2,      /* times that the kernel paused sampling because the rate was too high */
    COUNTER_WALKS_COMPARED = 3, /* samples that both the kernel and user space walked */
    COUNTER_WALKS_DIFFERED = 4, /* those on which they disagreed; user space's walk was kept */
    COUNTER_LOST_WAIT_NS = 5,   /* the weight of the waits among the lost samples */
    COUNTER_LOST_THREADS = 6,   /* threads whose waits were not recorded, because a table was full */
    COUNTER_LOST_TALLIES = 7,   /* calls and migrations that were not counted, likewise */
    COUNTER_LOST_BLOCKS = 8,    /* sampled allocations for which there was no room */
    COUNTER_LOST_FREES = 9,
    COUNTER_THINNED_BLOCKS = 10,    /* sampled allocations left out at random, for which the others weigh more */
    COUNTER_UNHOOKED_PROGRAMS = 11, /* programs that started, and whose allocations the hook could not report */
    COUNTER_COUNT
};

struct profile_info {
    enum collector_kind collector;
    bool complete;                 /* false if the recording was cut off or the file is damaged */
    bool has_times;                /* whether samples have a time */
    bool has_gaps;                 /* merged from recordings with time between them */
    bool marks_all_cuts;           /* though imported, each stack that is not known to be complete is marked */
    bool user_only;                /* time in the kernel was not sampled, for lack of privileges */
    bool has_waits, has_syscalls;  /* whether they were recorded, even if there were none */
    bool has_blocks;               /* likewise */
    bool peak_is_marked;           /* blocks have BLOCK_AT_PEAK, which a part of them could not work out again */
    uint64_t alloc_interval_bytes; /* on average between samples; 0 for every call */
    uint32_t frequency_hz;
    uint64_t start_unix_ns, duration_ns;
    uint32_t target, kernel_release, architecture; /* strings; `target` reads like "redis-server (pid 12)" */
    uint32_t scheduler;                            /* string, as a trace's */
    uint32_t advice;                               /* string: see advice.h */
    uint64_t counters[COUNTER_COUNT];
};

enum {
    PROFILE_MAX_METRICS = UINT16_MAX,
    PROFILE_MAX_LABELS_PER_SET = 128,
    PROFILE_MAX_SYMBOLS_PER_LOCATION = 1024
};

struct profile {
    struct profile_info info;
    VECTOR(struct text) strings; /* each is followed by a NUL, and never moves */
    VECTOR(struct profile_binary) binaries;
    VECTOR(struct profile_symbol) symbols;
    VECTOR(struct profile_location) locations;
    VECTOR(struct profile_stack) stacks;
    VECTOR(struct profile_thread) threads;
    VECTOR(struct profile_label) labels;
    VECTOR(struct profile_metric) metrics; /* the first is the default */
    VECTOR(struct profile_sample) samples;
    VECTOR(struct profile_subject) subjects;
    VECTOR(struct profile_wait) waits;
    VECTOR(struct profile_access) accesses;
    VECTOR(struct profile_branch) branches;
    VECTOR(struct profile_branch_run) branch_runs;
    VECTOR(struct profile_tally) tallies;
    VECTOR(struct profile_block) blocks;
    VECTOR(struct profile_fate) fates;
    VECTOR(struct profile_footprint) footprints;
    struct trace *trace;             /* see trace.h; NULL unless tracepoints were recorded on a timeline */
    struct profile_indexes *indexes; /* private to profile.c */
};

MUST_CHECK struct error *profile_create(struct profile **ret);
void profile_destroy(struct profile *profile);
DEFINE_CLEANUP(struct profile, profile_destroy)

/* Each of these gives the row that equals its argument, adding one if there is none. */
MUST_CHECK struct error *profile_intern_string(struct profile *profile, struct text text, uint32_t *ret);
MUST_CHECK struct error *profile_intern_binary(struct profile *profile, struct profile_binary binary, uint32_t *ret);
MUST_CHECK struct error *profile_intern_stack(struct profile *profile, struct profile_stack stack, uint32_t *ret);
MUST_CHECK struct error *profile_intern_thread(struct profile *profile, struct profile_thread thread, uint32_t *ret);
MUST_CHECK struct error *profile_intern_label(struct profile *profile, struct profile_label label, uint32_t *ret);
MUST_CHECK struct error *profile_intern_metric(struct profile *profile, struct profile_metric metric, uint32_t *ret);
MUST_CHECK struct error *profile_intern_subject(struct profile *profile, struct profile_subject subject, uint32_t *ret);

/* The location with this kind, binary and address. A new one is the last row, and has no name yet. */
MUST_CHECK struct error *profile_intern_location(struct profile *profile, enum location_kind kind, uint32_t binary,
                                                 uint64_t address, uint32_t *ret);

/* Gives a location its function's start and its symbols, outermost first, in place of any that it had. */
MUST_CHECK struct error *profile_name_location(struct profile *profile, uint32_t location, uint64_t function_start,
                                               const struct profile_symbol *symbols, size_t count);

/*
 * The location that equals `location` and has these `location.symbol_count` symbols. This is for readers and merging,
 * where an address does not identify code: a format may give only a name (no binary, address 0), and two recordings
 * may have different code at one address. profile_intern_location() does not find these rows.
 */
MUST_CHECK struct error *profile_intern_named_location(struct profile *profile, struct profile_location location,
                                                       const struct profile_symbol *symbols, uint32_t *ret);

MUST_CHECK struct error *profile_add_sample(struct profile *profile, struct profile_sample sample);

/* Adds the sample with a row of its own for `wait`. */
MUST_CHECK struct error *profile_add_wait(struct profile *profile, struct profile_sample sample,
                                          struct profile_wait wait);

/* These two give a row for a sample that is yet to be added: 0 for an access without flags, or for no branches. */
MUST_CHECK struct error *profile_add_access(struct profile *profile, struct profile_access access, uint32_t *ret);
MUST_CHECK struct error *profile_add_branch_run(struct profile *profile, struct branch_list branches, uint32_t *ret);

/* Newest first, and valid until more are added. */
static inline struct branch_list profile_sample_branches(const struct profile *profile,
                                                         const struct profile_sample *sample)
{
    struct profile_branch_run run = profile->branch_runs.items[sample->branch_run];
    return (struct branch_list){run.count ? &profile->branches.items[run.first] : NULL, run.count};
}

/* Adds to the tally that has the same key, if there is one. */
MUST_CHECK struct error *profile_add_tally(struct profile *profile, struct profile_tally tally);

/* Empties all but the interned tables, since a writer has no more need of the rest once it is flushed. */
void profile_drop_samples(struct profile *profile);

static inline const char *profile_string(const struct profile *profile, uint32_t string)
{
    return profile->strings.items[string].bytes;
}

/* Whether the locations of its named functions have addresses. */
static inline bool profile_binary_has_addresses(const struct profile_binary *binary)
{
    return binary->path && !(binary->flags & BINARY_NAMES_ONLY);
}

/* Whether it stands in for the stack of a wait that, without BPF, could not have one. No walk was cut short there. */
static inline bool profile_location_is_unseen_wait(const struct profile_location *location)
{
    return location->kind == LOCATION_TRUNCATED && location->address == TRUNCATION_WAIT_UNSEEN;
}

/* Whether DWARF has given a location a line or an inlined call. */
static inline bool profile_location_has_source(const struct profile *profile, const struct profile_location *location)
{
    return location->symbol_count > 1 ||
           (location->symbol_count && profile->symbols.items[location->first_symbol].line);
}

/* Whether a stack without a mark is known to be complete. */
static inline bool profile_knows_completeness(const struct profile_info *info)
{
    return info->collector != COLLECTOR_IMPORT || info->marks_all_cuts;
}

/* A stable identifier: "count", "nanoseconds" or "bytes". A unit from a later release reads as a count. */
const char *metric_unit_name(enum metric_unit unit);

/* A stable identifier: "import", "bpf", "perf" or "ftrace"; "unknown" for one from a later release. */
const char *collector_kind_name(enum collector_kind collector);

#define KERNEL_SUFFIX "_[k]"

/* Whether a location is in the kernel. A source that gives only names ends those with KERNEL_SUFFIX. */
bool profile_location_is_kernel(const struct profile *profile, const struct profile_location *location);

/* The kind of a location, also where a source that gives only names spells it out, as in "[truncated]". */
enum location_kind profile_location_kind(const struct profile *profile, const struct profile_location *location);

/* The cause of a location whose kind is LOCATION_WAIT. */
enum wait_cause profile_location_cause(const struct profile *profile, const struct profile_location *location);

/* Whether a stack ends in a LOCATION_WAIT, so that its caller is the code that waited. `cause_ret` may be NULL. */
bool profile_stack_waits(const struct profile *profile, uint32_t stack, enum wait_cause *cause_ret);

/* The first metric of this name, or the count of metrics if there is none. */
size_t profile_find_metric(const struct profile *profile, const char *name);

/* Whether `wanted` may mean the metric: perf's event without its modifiers, or pprof's name for one of memory. */
bool metric_answers_to(const char *name, const char *wanted);

/* Whether `name` is METRIC_CPU, or one of perf's two clocks in any spelling. */
bool metric_is_clock(const char *name);

/* The name of the metric that is shown unless another is asked for; NULL if there are none. */
const char *profile_default_metric(const struct profile *profile);

/* Keeps these metrics alone, in the order of their first mention. Every sample's must be among them. */
MUST_CHECK struct error *profile_keep_metrics(struct profile *profile, const struct profile_metric *metrics,
                                              size_t count);

/* The name of the frame that stands for an outermost kind, such as "[truncated]". */
const char *location_kind_marker(enum location_kind kind);
