/*
 * The kernel sees only "sleep while this word has this value". Names on the stack tell what that is for. Without them
 * no value is proof by itself: 2 is a contended lock to glibc and Rust, a condition or a join to musl, and any count to
 * a barrier. So the value must agree with the operation, and with the code of the function that waits.
 */
#include "record/futex_verdict.h"

#include <linux/futex.h>

#ifndef FUTEX_LOCK_PI2
#define FUTEX_LOCK_PI2 13
#endif

enum {
    TID_LIMIT = 1 << 22,
    CONTENDED = 2,
    CXA_GUARD_CONTENDED = 0x10100,
    MUSL_PLAIN_MUTEX_HELD = 16, /* EBUSY, where its other mutexes have their owner */
    MUSL_MUTEX_WORD_OFFSET = 4,
    MUSL_STREAM_WAITERS = 1 << 30, /* beside its owner's id */
    RUST_READERS_WAITING = 1 << 30,
    RUST_WRITER_WORD_OFFSET = 4,

    /* In words, from the start of pthread_mutex_t. */
    GLIBC_MUTEX_OWNER = 2,
    GLIBC_MUTEX_USERS = 3,
    GLIBC_MUTEX_KIND = 4,
    GLIBC_PLAIN_KINDS = 3 | 128 | 256 | 512, /* its type, process-shared, and two about elision */

    /* In bytes, from the start of pthread_rwlock_t. */
    GLIBC_PHASE_OFFSET = 8,
    GLIBC_WRITERS_OFFSET = 12,
    GLIBC_WRITER_OFFSET = 24,
};

struct futex_call {
    bool known; /* otherwise the rest is 0 */
    uint64_t address;
    uint32_t command, value;
    bool shared, realtime, timed;
};

static struct futex_call read_call(enum waiting_call call, const uint64_t *arguments)
{
    if (call == CALL_FUTEX_WAIT)
        return (struct futex_call){.known = true,
                                   .address = arguments[0],
                                   .command = FUTEX_WAIT_BITSET,
                                   .value = (uint32_t)arguments[1],
                                   .shared = !(arguments[3] & FUTEX_PRIVATE_FLAG),
                                   .timed = arguments[4]};
    if (call != CALL_FUTEX)
        return (struct futex_call){0};
    return (struct futex_call){.known = true,
                               .address = arguments[0],
                               .command = (uint32_t)arguments[1] & (uint32_t)FUTEX_CMD_MASK,
                               .value = (uint32_t)arguments[2],
                               .shared = !(arguments[1] & FUTEX_PRIVATE_FLAG),
                               .realtime = arguments[1] & FUTEX_CLOCK_REALTIME,
                               .timed = arguments[3]};
}

static bool is_tid(uint32_t value)
{
    return value > 0 && value <= TID_LIMIT;
}

static bool inherits_priority(const struct futex_call *call)
{
    return call->command == FUTEX_LOCK_PI || call->command == FUTEX_LOCK_PI2;
}

/* As a robust mutex has it, and each of musl's locks, some of them with a count for the id. */
static bool is_held_with_waiters(uint32_t value)
{
    return value & FUTEX_WAITERS && is_tid(value & FUTEX_TID_MASK);
}

static bool has_signs(unsigned signs, unsigned wanted)
{
    return (signs & wanted) == wanted;
}

/* A thread that puts a value into the word and then sleeps while it stays there is marking a lock as contended. */
static enum name_clue recognise_swapped_lock(const struct futex_call *call, const struct stack_clues *clues)
{
    if (call->value == CONTENDED && clues->signs & SIGN_SWAPS_TWO)
        return (clues->signs | clues->caller_signs) & SIGN_OWN_TID ? CLUE_PTHREAD_MUTEX : CLUE_LOCK;
    return call->value == UINT32_MAX && clues->signs & SIGN_SWAPS_MINUS_ONE ? CLUE_LOCK : CLUE_NONE;
}

/* Rust's library always waits this way, and glibc for all but its untimed mutexes, once and barriers. */
static enum name_clue recognise_bitset_wait(const struct futex_call *call, unsigned signs)
{
    if (has_signs(signs, SIGN_OWN_TID | SIGN_EDEADLK))
        return is_held_with_waiters(call->value) && call->shared ? CLUE_PTHREAD_MUTEX : CLUE_PTHREAD_RWLOCK;
    if (signs & SIGN_LOW_30_BITS && !call->shared && !call->timed && !call->realtime)
        return CLUE_RUST_RWLOCK;
    if (!signs)
        return CLUE_NONE;
    /* Only glibc names a clock for a wait that has no timeout, and its locks and joins have been ruled out. */
    bool is_glibc = call->realtime && !call->timed;
    bool is_parked = call->value == UINT32_MAX || (call->value == 0 && call->timed);
    return is_glibc || is_parked || signs & SIGN_SWAPS_ZERO ? CLUE_CONDITION : CLUE_NONE;
}

static enum name_clue recognise_plain_wait(const struct futex_call *call, const struct stack_clues *clues)
{
    if (is_held_with_waiters(call->value))
        return clues->signs & SIGN_OWN_TID ? CLUE_PTHREAD_MUTEX : CLUE_LOCK;
    if (is_tid(call->value ^ MUSL_STREAM_WAITERS) && !call->shared && !call->timed)
        return CLUE_LOCK;
    if (call->value == CXA_GUARD_CONTENDED && call->shared && !call->timed && clues->signs)
        return CLUE_LOCK;
    if (call->value % 4 == 1 && has_signs(clues->signs, SIGN_STORES_TWO | SIGN_INT_MAX) && !call->timed)
        return CLUE_ONCE;
    bool is_barrier = has_signs(clues->signs, SIGN_DIVIDES | SIGN_INT_MAX) && !call->timed;
    return is_barrier || clues->in_openmp ? CLUE_CONDITION : CLUE_NONE;
}

/* glibc's join does until 2.42. Later ones, and musl's, wait on a state. */
static bool waits_on_tid(const struct futex_call *call)
{
    return call->shared && is_tid(call->value) && code_may_be_tid_field(call->address);
}

static enum name_clue recognise(const struct futex_call *call, const struct stack_clues *clues)
{
    if (!call->known)
        return clues->user;
    if (inherits_priority(call))
        return CLUE_PTHREAD_MUTEX;
    if (call->command == FUTEX_WAIT_REQUEUE_PI)
        return CLUE_CONDITION;
    if (call->command != FUTEX_WAIT && call->command != FUTEX_WAIT_BITSET)
        return CLUE_NONE;

    /* This comes before the names: a condition's wait ends by taking its mutex, in functions that may have none. */
    enum name_clue swapped = recognise_swapped_lock(call, clues);
    if (swapped)
        return clues->user == CLUE_PTHREAD_MUTEX ? CLUE_PTHREAD_MUTEX : swapped;
    if (clues->user == CLUE_CONDITION && is_held_with_waiters(call->value) && clues->signs & SIGN_OWN_TID)
        return CLUE_PTHREAD_MUTEX;
    if (clues->user >= CLUE_CONDITION)
        return clues->user;

    /* A lock finds a deadlock by its owner's id, and a join by the thread's address. */
    bool refuses_itself = has_signs(clues->signs, SIGN_EDEADLK | SIGN_OWN_THREAD) && !(clues->signs & SIGN_OWN_TID);
    if (refuses_itself && call->shared && is_tid(call->value))
        return CLUE_CHILD;
    return call->command == FUTEX_WAIT ? recognise_plain_wait(call, clues) : recognise_bitset_wait(call, clues->signs);
}

static void describe_pthread_mutex(const struct futex_call *call, struct wait_verdict *verdict)
{
    bool is_musl = call->address % 8 == MUSL_MUTEX_WORD_OFFSET;
    bool names_owner =
        is_held_with_waiters(call->value) && !(is_musl && (call->value & FUTEX_TID_MASK) == MUSL_PLAIN_MUTEX_HELD);
    if (inherits_priority(call) || names_owner)
        verdict->owner_source = OWNER_IN_WORD;
    else if (call->value == CONTENDED && !is_musl)
        verdict->owner_source = OWNER_OF_GLIBC_MUTEX;
    /* The kernel's operation may also be on a word that no library owns. */
    verdict->word_offset = is_musl && !inherits_priority(call) ? MUSL_MUTEX_WORD_OFFSET : 0;
}

/* musl's has one word, with its top bit set. glibc's has three, of which the first counts readers in eights. */
static void describe_pthread_rwlock(const struct futex_call *call, struct wait_verdict *verdict)
{
    if (!call->known || call->value & FUTEX_WAITERS)
        return;
    verdict->word_offset = call->address % 8 ? GLIBC_WRITERS_OFFSET : call->value <= 3 ? GLIBC_PHASE_OFFSET : 0;
    verdict->owner_source = OWNER_OF_GLIBC_RWLOCK;
}

struct wait_verdict futex_verdict_of(enum waiting_call call, const uint64_t *arguments, const struct stack_clues *clues)
{
    struct futex_call futex = read_call(call, arguments);
    if (global_lock_has_futex(clues->gil, futex.address))
        return (struct wait_verdict){CAUSE_LOCK, SUBJECT_MUTEX, clues->gil.address, .is_gil = true};
    struct wait_verdict verdict = {
        .cause = CAUSE_LOCK, .subject = SUBJECT_MUTEX, .shared = futex.shared, .untimed = futex.known && !futex.timed};
    enum name_clue clue = recognise(&futex, clues);
    if ((clue == CLUE_CONDITION || clue == CLUE_NONE) && clues->purpose)
        clue = clues->purpose;
    if (clues->purpose == CLUE_SLEEP && clue == CLUE_SLEEP)
        return (struct wait_verdict){.cause = CAUSE_SLEEP};
    switch (clue) {
    case CLUE_LOCK:
    case CLUE_ONCE:
        break;
    case CLUE_PTHREAD_MUTEX:
        describe_pthread_mutex(&futex, &verdict);
        break;
    case CLUE_PTHREAD_RWLOCK:
        verdict.subject = SUBJECT_RWLOCK;
        describe_pthread_rwlock(&futex, &verdict);
        break;
    case CLUE_RUST_RWLOCK:
        verdict.subject = SUBJECT_RWLOCK;
        verdict.word_offset = futex.known && !(futex.value & RUST_READERS_WAITING) ? RUST_WRITER_WORD_OFFSET : 0;
        break;
    case CLUE_PARKING_MUTEX:
    case CLUE_PARKING_RWLOCK:
        verdict.subject = clue == CLUE_PARKING_MUTEX ? SUBJECT_MUTEX : SUBJECT_RWLOCK;
        return verdict;
    case CLUE_CHILD:
        verdict.cause = CAUSE_CHILD;
        verdict.subject = SUBJECT_NONE;
        verdict.owner_source = waits_on_tid(&futex) ? OWNER_JOINED : OWNER_UNKNOWN;
        return verdict;
    default:
        verdict.cause = clue == CLUE_CONDITION ? CAUSE_CONDITION : CAUSE_OTHER;
        verdict.subject = futex.known ? SUBJECT_FUTEX : SUBJECT_NONE;
    }
    verdict.address = futex.address - verdict.word_offset;
    return verdict;
}

uint32_t futex_owner(const struct wait_verdict *verdict, const uint32_t *words)
{
    uint32_t owner = 0;
    switch (verdict->owner_source) {
    case OWNER_IN_WORD:
        owner = words[0] & FUTEX_TID_MASK;
        break;
    case OWNER_OF_GLIBC_MUTEX:
        if (words[0] == CONTENDED && words[GLIBC_MUTEX_USERS] && !(words[GLIBC_MUTEX_KIND] & ~GLIBC_PLAIN_KINDS))
            owner = words[GLIBC_MUTEX_OWNER];
        break;
    case OWNER_OF_GLIBC_RWLOCK:
        owner = words[(GLIBC_WRITER_OFFSET - verdict->word_offset) / sizeof(*words)];
        break;
    case OWNER_JOINED:
        owner = words[0];
        break;
    default:
        break;
    }
    return is_tid(owner) ? owner : 0;
}
