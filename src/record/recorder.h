/* One recording, from a target to a file or to a consumer. */
#pragma once

#include "base/clock.h"
#include "collect/collector.h"
#include "record/chooser.h"
#include "record/ending.h"
#include "record/heap_ledger.h"
#include "record/journal.h"
#include "record/target.h"

struct recorder;

struct recorder_settings {
    struct target *target;            /* NULL with a chooser */
    pid_t command_pid;                /* a child that has not yet run its program, or 0 */
    uint32_t added_options;           /* to its environment, as in struct runtime_options */
    bool target_consents;             /* it lets dwell trace it, and has the allocation hook loaded */
    int signal_fd;                    /* readable when the user wants to stop */
    struct journal_consumer consumer; /* if there is one, there is no output */
    struct journal_source source;     /* of more for the same output; zero for none */
    struct schedule schedule;         /* of a loop, which has `files` in place of one output */
    struct period_files files;
    int output_fd;
    const char *output_path; /* for messages */
    const struct debug_search *search;
    struct warnings *warnings; /* of binaries that have lost names, to be read after the end; may be NULL */

    bool waits, syscalls;   /* beside CPU time */
    bool without_cpu;       /* no CPU time is sampled; not with those two */
    struct event_list hits; /* the caller's to deinitialise */
    bool syscalls_later;    /* be ready for recorder_trace_syscalls() */
    enum heap_source heap;  /* these four are as in struct collector_settings */
    struct heap_channel *channel;
    uint64_t alloc_interval_bytes;
    const char *probed_program;
    uint32_t frequency_hz;
    uint64_t delay_ns, duration_ns; /* 0 for none */
    enum collector_kind collector;  /* COLLECTOR_IMPORT for the best there is */
    bool check_walks;

    /* With a chooser the recorder is continuous. It needs BPF, and gives up promptness for the least time and memory.
     */
    struct process_chooser chooser;
    uint64_t period_ns;          /* how often the recording is looked at */
    uint64_t dwarf_budget_bytes; /* 0 for the default */
};

struct recorder_progress {
    enum ending_cause ending;
    struct profile_info info;
    struct sample_counts samples;
    struct heap_totals heap;
    bool has_hits; /* whether there are events for them */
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

/* Has the chooser asked about every process again. */
MUST_CHECK struct error *recorder_choose_again(struct recorder *recorder);

struct pace recorder_pace(const struct recorder *recorder);

/* See collector_kernel_bytes(). Any thread may call this. */
uint64_t recorder_kernel_bytes(const struct recorder *recorder);

/* Records one batch, usually a quarter of a second, or until something ends the recording. */
MUST_CHECK struct error *recorder_advance(struct recorder *recorder, struct recorder_progress *ret);

/* For a process that is inside exit(), and waits for the file: what it holds at the end, it exits with. */
void recorder_expect_exit(struct recorder *recorder, uint32_t pid);

/* Stops the sampling and makes the file whole. */
MUST_CHECK struct error *recorder_finish(struct recorder *recorder, struct recorder_progress *progress);
