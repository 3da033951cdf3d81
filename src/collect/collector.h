/*
 * A source of samples and of the events that give them meaning, in order of time. With BPF, every CPU has a clock and
 * the kernel filters and walks. Without it, perf events follow the targets and every sample carries its stack.
 */
#pragma once

#include "collect/bpf_sampler.h"
#include "collect/event.h"
#include "collect/event_list.h"
#include "collect/heap_channel.h"
#include "object/debug_file.h"
#include "profile/profile.h"

struct collector;

enum heap_source {
    HEAP_NOT_RECORDED,
    HEAP_BY_HOOK,    /* which is preloaded into a command */
    HEAP_BY_UPROBES, /* needs BPF */
};

struct collector_settings {
    enum collector_kind kind; /* COLLECTOR_BPF or COLLECTOR_PERF */
    enum sampler_scope scope;
    int cgroup_fd;
    uint32_t launched_pid; /* dwell's own child, whose system calls count from its exec; or 0 */
    uint64_t period_ns;    /* of the CPU's clock, and the length below which waits are sampled */
    bool waits, syscalls;
    bool syscalls_later;    /* with BPF, load what collector_trace_syscalls() needs */
    bool without_cpu;       /* no CPU time is sampled */
    struct event_list hits; /* borrowed */
    enum heap_source heap;
    struct heap_channel *channel;      /* with HEAP_BY_HOOK */
    uint64_t alloc_interval_bytes;     /* on average between samples; 0 for every call */
    const char *probed_program;        /* with HEAP_BY_UPROBES: the file that `launched_pid` will run, or NULL */
    const struct debug_search *search; /* likewise, for the symbols of allocators */

    /*
     * With BPF and SAMPLE_FOLLOWED: follow each process from its exec on, until its bit in struct sampler_control is
     * cleared. Buffers are small, news of processes wakes no one, and there are no wakers, blame or migrations.
     */
    bool continuous;
    bool user_only;   /* for the perf collector */
    bool always_copy; /* for the BPF collector and the hook */
};

struct collector_losses {
    uint64_t samples, events, throttles;
    uint64_t wait_ns, threads, tallies;
    uint64_t blocks, frees;
    uint64_t thinned_blocks; /* no loss to the totals: see struct raw_block's `halvings` */
};

/* From here on mappings are announced, so /proc can be read without a gap. */
MUST_CHECK struct error *collector_create(const struct collector_settings *settings, struct collector **ret);
void collector_destroy(struct collector *collector);
DEFINE_CLEANUP(struct collector, collector_destroy)

/* With SAMPLE_FOLLOWED, adds a process, its threads and the children that it has from now on. */
MUST_CHECK struct error *collector_follow(struct collector *collector, uint32_t pid);

/* Starts or stops the sampling. Waits are reported from the first start for as long as the collector lasts. */
void collector_enable(struct collector *collector, bool enabled);

/* Begins to count system calls, for a collector that was made with `syscalls_later`. */
MUST_CHECK struct error *collector_trace_syscalls(struct collector *collector);

/*
 * Sleeps until a buffer is filling, `other_fd` is readable or the time is up; if `eager`, also until a miss or any
 * event but a sample. Returns whether `other_fd` is readable.
 */
bool collector_wait(struct collector *collector, int other_fd, uint64_t timeout_ns, bool eager);

/*
 * Begins to report every followed thread, unless the last survey is still under way: that it is alive, and any wait of
 * `least_ns` or more that it is in. It does not block, and the events come with the others.
 */
void collector_begin_survey(struct collector *collector, uint64_t least_ns);

/* False once all of the last survey's events are ready to be drained. Until then it may need draining to go on. */
bool collector_is_surveying(struct collector *collector);

/* Hands over everything that has happened so far. */
MUST_CHECK struct error *collector_drain(struct collector *collector, event_handler *handle, void *context);

/* The time on the clock of the events. */
uint64_t collector_now_ns(const struct collector *collector);

struct collector_losses collector_losses(struct collector *collector);

/* Fills in one for each of the settings' `hits`, from the start until now. */
void collector_read_hit_times(const struct collector *collector, struct hit_times *times);

/* The size of the BPF collector's maps and rings, which does not change; 0 for the perf collector. */
uint64_t collector_kernel_bytes(const struct collector *collector);

/* Why some process has had no uprobes, for the caller to free; or NULL. */
MUST_CHECK struct error *collector_take_heap_problem(struct collector *collector);

/* The one that the allocation hook walks from, or NULL. */
struct rule_cache *collector_hook_cache(struct collector *collector);

/* Where the hook and the perf collector's probes learn which processes run Python. NULL if there are neither. */
struct python_directory *collector_python_directory(struct collector *collector);

/* NULL for the perf collector. */
struct bpf_sampler *collector_bpf_sampler(struct collector *collector);
