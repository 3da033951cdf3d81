/* One recording, from a target to a file or to a consumer. */
#pragma once

#include "base/clock.h"
#include "collect/collector.h"
#include "record/ending.h"
#include "record/heap_ledger.h"
#include "record/journal.h"
#include "record/target.h"

/* A wait that goes on is reported late: only what is this much older than a batch is known in full. */
#define RECORDER_WAIT_LAG_NS (750 * MILLISECOND_NS)

struct recorder;

/* A process that was there at the start, has been forked, has run a program, or is being asked about again. */
struct candidate {
    uint32_t pid, parent_pid;
    uint64_t time_ns;       /* since the recording began; the answer holds from then until the next for this pid */
    const char *executable; /* as it was mapped, for a process that may be gone by now; or NULL */
    bool is_fork;           /* it still runs its parent's program */
};

/* Picks the processes of a recording that goes on for ever. Both are called on the recorder's thread. */
struct process_chooser {
    struct error *(*choose)(void *context, const struct candidate *candidate, bool *wanted_ret); /* or NULL */
    void (*note_exit)(void *context, uint32_t pid, uint64_t time_ns); /* of one that was wanted */
    void *context;
};

struct recorder_settings {
    struct target *target; /* NULL with a chooser */

    /* With one, the recorder is continuous: it needs BPF, and gives up promptness for the least time and memory. */
    struct process_chooser chooser;
    pid_t command_pid;                /* a child that has not yet run its program, or 0 */
    bool target_consents;             /* it lets dwell trace it, and has the allocation hook loaded */
    int signal_fd;                    /* readable when the user wants to stop */
    struct journal_consumer consumer; /* if there is one, there is no output */
    struct schedule schedule;         /* of a loop, which has `files` in place of one output */
    struct period_files files;
    int output_fd;
    const char *output_path; /* for messages */
    const struct debug_search *search;
    struct warnings *warnings; /* of binaries that have lost names, to be read after the end; may be NULL */

    bool waits, syscalls;  /* beside CPU time */
    bool heap_alone;       /* no CPU time is sampled; not with those two */
    bool syscalls_later;   /* be ready for recorder_trace_syscalls() */
    enum heap_source heap; /* these four are as in struct collector_settings */
    struct heap_channel *channel;
    uint64_t alloc_interval_bytes;
    const char *probed_program;
    uint32_t frequency_hz;
    uint64_t delay_ns, duration_ns; /* 0 for none */
    enum collector_kind collector;  /* COLLECTOR_IMPORT for the best there is */
    bool check_walks;
};

struct recorder_progress {
    enum ending_cause ending;
    struct profile_info info;
    struct sample_counts samples;
    struct heap_totals heap;
};

/* Gets ready to sample. Whatever the settings point to must outlive the recorder. */
MUST_CHECK struct error *recorder_create(const struct recorder_settings *settings, struct recorder **ret);
void recorder_destroy(struct recorder *recorder);
DEFINE_CLEANUP(struct recorder, recorder_destroy)

/* One line on what this recording will lack, or an empty string. */
const char *recorder_advice(const struct recorder *recorder);

/* Starts the clock and, unless there is a delay, the sampling. */
MUST_CHECK struct error *recorder_start(struct recorder *recorder);

/* Counts system calls from now on. Until then they cost the target nothing. Needs BPF. */
MUST_CHECK struct error *recorder_trace_syscalls(struct recorder *recorder);

/* Records for a quarter of a second, or until something ends the recording. */
MUST_CHECK struct error *recorder_advance(struct recorder *recorder, struct recorder_progress *ret);

/* For a process that is inside exit(), and waits for the file: what it holds at the end, it exits with. */
void recorder_expect_exit(struct recorder *recorder, uint32_t pid);

/* Stops the sampling and makes the file whole. */
MUST_CHECK struct error *recorder_finish(struct recorder *recorder, struct recorder_progress *progress);
