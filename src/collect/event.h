/* What a collector reports, in one form whichever collector it is. Pointers last only while the event is handled. */
#pragma once

#include "abi/file.h"
#include "abi/sample.h"
#include "abi/wait.h"
#include "process/proc.h"
#include "profile/access.h"
#include "profile/tally.h"
#include "unwind/walk.h"

enum event_kind {
    EVENT_SAMPLE,
    EVENT_HIT,    /* of an event in the collector's list; its `pid` is 0 on an idle CPU */
    EVENT_WAIT,   /* a wait has ended, or a survey has found it going on */
    EVENT_WAKING, /* this thread ends another's wait, whose EVENT_WAIT will follow */
    EVENT_ALIVE,  /* a survey has seen the thread, or its life has just ended */
    EVENT_TALLY,  /* what a thread has added to a total lately; its time is when that was read */
    EVENT_ALLOCATION,
    EVENT_HOOKED,     /* the program that this process has started will report its allocations */
    EVENT_FREE,       /* it has no stack, and may be of a block that was never reported */
    EVENT_FREES_LOST, /* any block that this process holds may have been freed unseen; all processes, if `pid` is 0 */
    EVENT_MAPPING,    /* executable memory has appeared */
    EVENT_FORK,       /* a process, or a thread if `pid` is the parent's */
    EVENT_EXEC,
    EVENT_RENAME,
    EVENT_EXIT,
    EVENT_GAP_BEGINS, /* from here, any of the events from EVENT_MAPPING on may have been lost */
    EVENT_GAP_ENDS,   /* until here; this can also come alone */

    /* These stay within the perf collector, which makes waits of them. */
    EVENT_SWITCH_IN,
    EVENT_SWITCH_OUT,
    EVENT_SWITCH_GAP_BEGINS, /* one ring is losing them, until the end that is paired with this */
    EVENT_SWITCH_GAP_ENDS,
};

/* What PERF_SAMPLE_BRANCH_STACK has given. */
struct raw_branches {
    const void *entries; /* struct perf_branch_entry, newest first; they need not be aligned */
    size_t count;
    uint64_t sample_type; /* the event's `branch_sample_type` */
};

struct raw_sample {
    enum walk_outcome outcome; /* the perf collector walks nothing, so its user stacks are all WALK_MISSED */
    bool used_frame_pointer;
    const uint64_t *kernel_frames, *user_frames; /* innermost first */
    size_t kernel_count, user_count;
    const uint64_t *python_words; /* as in "abi/python.h", and not yet checked; NULL if they were not looked for */
    size_t python_word_count;

    /* As in struct sample_header. `space_id` is 0 from the perf collector. */
    uint64_t space_id, exec_pages, table_ns;

    /* For finishing the walk, if `copy_count` is not 0. The registers are those of user frame `frame_index`. */
    struct registers registers;
    size_t frame_index;
    struct stack_copy copies[2];
    size_t copy_count;
    struct goroutine goroutine;

    /* Of a hit, as far as its event gives them. */
    struct raw_branches branches;
    struct profile_access access;
};

/*
 * A wait may be reported many times, with the same `since_ns`: while it goes on, with exact weights, and when it has
 * ended. Only the first report of each of its two parts needs a stack, a file and facts other than the futex's words.
 */
struct raw_wait {
    struct wait_times times;
    struct wait_facts facts;
    bool goes_on;
    bool repeated; /* an earlier report of this part has said all but its length */
    enum file_kind file_kind;
    char file_name[FILE_NAME_BYTES]; /* of the descriptor that its system call works on; may be empty */
};

struct raw_waking {
    uint32_t woken_tid;
    uint64_t since_ns;          /* of that thread's wait */
    bool same_stack;            /* as at this thread's last waking, in the same broadcast */
    bool foreign;               /* not a target, so only its kernel frames are given; its ids are 0 if not visible */
    char name[TASK_NAME_BYTES]; /* if foreign */
};

struct raw_life {
    uint64_t since_ns;  /* when the collector began to follow its waits */
    uint32_t inner_tid; /* as the thread itself knows it, in its own PID namespace */
    bool ended;
};

struct raw_block {
    uint64_t address;
    uint64_t size_bytes; /* of a free: 0, unless it is a range that was unmapped */
    bool mapped;         /* by the program's own mmap */
    bool untracked;      /* its freeing will not be reported */
    uint8_t halvings;    /* of the chance that it had at the interval */
    bool probed;         /* a uprobe reported it, not the hook */

    /* Of an allocation, and otherwise 0. */
    uint64_t caller;    /* the frames before this return address are the hook's own, or the allocator's */
    uint64_t stack_key; /* if not 0, stacks with the same one are the same, unless code was replaced in between */
};

struct raw_hit {
    uint32_t event;  /* its place in the list */
    uint64_t period; /* how many of its events the sample stands for */

    /* The instruction that the CPU has named, or 0. The stack is from the interrupt, a little later. */
    uint64_t precise_pc;
    bool has_mixed_registers; /* the sample's others may belong with `precise_pc`, not with its own */
};

/* As struct profile_tally. */
struct raw_tally {
    enum tally_kind kind;
    uint32_t detail;
    const char *name;
    char process_name[TASK_NAME_BYTES]; /* as it was then */
    uint64_t count, total, largest;
};

struct event {
    enum event_kind kind;
    uint64_t time_ns; /* on the kernel's monotonic clock */
    uint32_t pid, tid;
    union {
        struct {
            struct raw_sample sample; /* also of a hit, a wait, a waking and an allocation */
            union {
                struct raw_wait wait;
                struct raw_waking waking;
                struct raw_block block; /* also of a free */
                struct raw_hit hit;
            };
        };
        struct raw_life life;
        struct raw_tally tally;
        struct mapping_report mapping;
        struct {
            uint32_t pid, tid;
        } parent;
        const char *name; /* after an exec or a renaming */
        bool preempted;   /* of a switch out */
    };
};

/* Whether the event tells what a target's thread did, rather than how processes and mappings changed. */
static inline bool event_is_sample(const struct event *event)
{
    return event->kind < EVENT_MAPPING;
}

/* Whether it tells of the heap. Such an event may come from memory that any of the targets can write. */
static inline bool event_is_of_heap(const struct event *event)
{
    return event->kind >= EVENT_ALLOCATION && event->kind <= EVENT_FREES_LOST;
}

typedef struct error *event_handler(void *context, const struct event *event);
