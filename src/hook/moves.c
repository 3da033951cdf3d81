#include "hook/moves.h"

#include <errno.h>
#include <stdbool.h>

#include "hook/report_self.h"

enum {
    TICKETS = 64, /* beyond that many at once, moves go unguarded */
    TURN_NS = 100 * 1000,
    PATIENCE_TURNS = 5000, /* the kernel's timer slack makes a turn longer */
};

static uint64_t taken;

/* Empty while `high` is 0. */
static struct {
    uintptr_t low, high;
} moves[TICKETS];

int moves_begin(const void *address, size_t size)
{
    uint64_t seen = __atomic_load_n(&taken, __ATOMIC_RELAXED);
    while (~seen) {
        int ticket = __builtin_ctzll(~seen);
        if (!__atomic_compare_exchange_n(&taken, &seen, seen | UINT64_C(1) << ticket, true, __ATOMIC_ACQUIRE,
                                         __ATOMIC_RELAXED))
            continue;
        __atomic_store_n(&moves[ticket].low, (uintptr_t)address, __ATOMIC_RELAXED);
        __atomic_store_n(&moves[ticket].high, (uintptr_t)address + size, __ATOMIC_RELEASE);
        return ticket;
    }
    return TICKETS;
}

void moves_end(int ticket)
{
    if (ticket == TICKETS)
        return;
    __atomic_store_n(&moves[ticket].high, 0, __ATOMIC_RELEASE);
    __atomic_fetch_and(&taken, ~(UINT64_C(1) << ticket), __ATOMIC_RELEASE);
}

static bool overlaps(int ticket, uintptr_t low, size_t size)
{
    return low < __atomic_load_n(&moves[ticket].high, __ATOMIC_ACQUIRE) &&
           __atomic_load_n(&moves[ticket].low, __ATOMIC_RELAXED) < low + (size ? size : 1);
}

static void sleep_a_turn(void)
{
    int saved_errno = errno;
    self_wait(&(uint32_t){0}, 0, TURN_NS);
    errno = saved_errno;
}

void moves_await(const void *address, size_t size)
{
    int turns = 0;
    for (uint64_t left = __atomic_load_n(&taken, __ATOMIC_ACQUIRE); left; left &= left - 1) {
        int ticket = __builtin_ctzll(left);
        for (; overlaps(ticket, (uintptr_t)address, size); turns++) {
            if (turns < PATIENCE_TURNS)
                sleep_a_turn();
            else /* so that nobody waits for it again */
                __atomic_store_n(&moves[ticket].high, 0, __ATOMIC_RELAXED);
        }
    }
}

void moves_forked(void)
{
    for (uint64_t left = taken; left; left &= left - 1)
        moves_end(__builtin_ctzll(left));
}
