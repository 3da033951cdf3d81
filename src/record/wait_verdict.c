#include "record/wait_verdict.h"

#include <fcntl.h>
#include <sched.h>

#include "record/futex_verdict.h"
#include "record/waiting_call.h"

bool wait_needs_signs(const struct batch_wait *wait)
{
    enum waiting_call call = waiting_call_of(wait->facts.syscall);
    return call == CALL_FUTEX || call == CALL_FUTEX_WAIT || call == CALL_RESTART;
}

static enum wait_cause cause_of_clue(enum name_clue clue)
{
    static const uint8_t causes[] = {
        [CLUE_SLEEP] = CAUSE_SLEEP, [CLUE_POLL] = CAUSE_POLL,      [CLUE_CONDITION] = CAUSE_CONDITION,
        [CLUE_CHILD] = CAUSE_CHILD, [CLUE_DISK] = CAUSE_DISK,      [CLUE_NETWORK] = CAUSE_NETWORK,
        [CLUE_PIPE] = CAUSE_PIPE,   [CLUE_FILE_LOCK] = CAUSE_LOCK,
    };
    return clue < ARRAY_SIZE(causes) ? causes[clue] : CAUSE_OTHER;
}

static enum waiting_call restarted_call(const struct stack_clues *clues)
{
    enum name_clue clue = clues->has_kernel_frames ? clues->kernel : clues->user;
    if (clue == CLUE_POLL)
        return CALL_POLL;
    /* The function that goes on with a sleep is one of the scheduler's, and leaves no frame. */
    if (clue == CLUE_SLEEP)
        return CALL_SLEEP;
    if (clue)
        return CALL_FUTEX;
    return clues->has_kernel_frames ? CALL_SLEEP : CALL_OTHER;
}

static enum wait_cause cause_of_anonymous_file(const char *name)
{
    static const struct {
        const char *name;
        enum wait_cause cause;
    } kinds[] = {
        {"eventfd", CAUSE_CONDITION}, {"timerfd", CAUSE_SLEEP}, {"signalfd", CAUSE_SLEEP},   {"pidfd", CAUSE_CHILD},
        {"inotify", CAUSE_POLL},      {"fanotify", CAUSE_POLL}, {"userfaultfd", CAUSE_POLL},
    };
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (strstr(name, kinds[i].name))
            return kinds[i].cause;
    return CAUSE_OTHER;
}

static enum wait_cause cause_of_file(enum file_kind kind, const char *name)
{
    switch (kind) {
    case FILE_IS_STORED:
        return string_starts_with(name, "/proc/") || string_starts_with(name, "/sys/") ? CAUSE_OTHER : CAUSE_DISK;
    case FILE_IS_PIPE:
        return CAUSE_PIPE;
    case FILE_IS_SOCKET:
        return CAUSE_NETWORK;
    case FILE_IS_ANONYMOUS:
        return cause_of_anonymous_file(name);
    default:
        return CAUSE_OTHER;
    }
}

/* By the call and its arguments alone. */
static enum wait_cause cause_of_call(enum waiting_call call, const uint64_t *arguments)
{
    switch (call) {
    case CALL_SLEEP:
        return CAUSE_SLEEP;
    case CALL_POLL:
        return (uint32_t)arguments[1] ? CAUSE_POLL : CAUSE_SLEEP;
    case CALL_SELECT:
        return (uint32_t)arguments[0] && (arguments[1] || arguments[2] || arguments[3]) ? CAUSE_POLL : CAUSE_SLEEP;
    case CALL_EVENTS:
        return CAUSE_POLL;
    case CALL_CHILD:
        return CAUSE_CHILD;
    case CALL_SOCKET:
        return CAUSE_NETWORK;
    case CALL_DISK:
        return CAUSE_DISK;
    case CALL_QUEUE:
        return CAUSE_PIPE;
    case CALL_SEMAPHORE:
        return CAUSE_CONDITION;
    case CALL_FLOCK:
        return CAUSE_LOCK;
    case CALL_FCNTL:
        return (int)arguments[1] == F_SETLKW || (int)arguments[1] == F_OFD_SETLKW ? CAUSE_LOCK : CAUSE_OTHER;
    default:
        return CAUSE_OTHER;
    }
}

static enum subject_kind subject_of_file(enum file_kind kind)
{
    return kind == FILE_IS_SOCKET ? SUBJECT_SOCKET : kind == FILE_IS_PIPE ? SUBJECT_PIPE : SUBJECT_FILE;
}

static enum wait_cause cause_in_call(const struct batch_wait *wait, enum waiting_call call, const char *file_name,
                                     const struct stack_clues *clues)
{
    enum wait_cause cause = cause_of_call(call, wait->facts.arguments);
    /* These come before the file, since a call such as splice() has two. */
    if (!cause)
        cause = cause_of_clue(clues->kernel);
    if (!cause && wait->facts.flags & FACT_IO)
        cause = CAUSE_DISK;
    if (!cause && call == CALL_TRANSFER)
        cause = cause_of_file(wait->file_kind, file_name);
    return cause;
}

static bool is_fault(const struct wait_facts *facts, const struct stack_clues *clues)
{
    /* Outside a system call, a thread that is not stopped has little else to block on. */
    return clues->has_kernel_frames ? clues->kernel == CLUE_FAULT : facts->syscall == SYSCALL_NONE;
}

/* The cgroup freezer counts the parent of a vfork as frozen, but no real stop is uninterruptible. */
static bool is_vfork(enum waiting_call call, const struct wait_facts *facts, const struct stack_clues *clues)
{
    if (!(facts->flags & FACT_UNINTERRUPTIBLE) || facts->kernel_lock)
        return false;
    if (call == CALL_CLONE3)
        return facts->flags & FACT_STOPPED || clues->user == CLUE_CHILD;
    return call == CALL_VFORK || (call == CALL_CLONE && facts->arguments[0] & CLONE_VFORK);
}

struct wait_verdict wait_verdict_of(const struct batch_wait *wait, const char *file_name,
                                    const struct stack_clues *clues)
{
    const struct wait_facts *facts = &wait->facts;
    if (wait->runnable)
        return (struct wait_verdict){.cause = CAUSE_CPU};
    enum waiting_call call = waiting_call_of(facts->syscall);
    if (is_vfork(call, facts, clues))
        return (struct wait_verdict){.cause = CAUSE_CHILD};
    if (facts->flags & FACT_STOPPED || clues->kernel == CLUE_STOPPED)
        return (struct wait_verdict){.cause = CAUSE_STOPPED};

    if (call == CALL_RESTART)
        call = restarted_call(clues);
    bool on_futex = call == CALL_FUTEX || call == CALL_FUTEX_WAIT || call == CALL_FUTEX_VECTOR;
    if (facts->kernel_lock)
        return (struct wait_verdict){
            .cause = CAUSE_LOCK, .subject = SUBJECT_KERNEL_LOCK, .address = facts->kernel_lock};
    if (is_fault(facts, clues))
        return (struct wait_verdict){.cause = CAUSE_FAULT};
    if (on_futex || clues->kernel == CLUE_FUTEX) {
        struct wait_verdict verdict = futex_verdict_of(call, facts->arguments, clues);
        verdict.common = facts->flags & FACT_COMMON_FUTEX;
        return verdict;
    }

    struct wait_verdict verdict = {.cause = cause_in_call(wait, call, file_name, clues)};
    if (*file_name && call != CALL_EVENTS)
        verdict.subject = subject_of_file(wait->file_kind);
    return verdict;
}
