/* Walks of this process, against glibc's backtrace(), which is libgcc's unwinder. */
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

#include "../unit.h"
#include "base/clock.h"
#include "small_walk.h"
#include "target.h"

#define FRAME static __attribute__((noinline))

enum {
    MAX_DEPTH = 128,
    STACK_BYTES = 1 << 17
};

/* What probe() saw. Handlers and callbacks have no other way to hand it over. */
static struct {
    struct target *target;
    ucontext_t context;
    uint8_t bytes[2][STACK_BYTES];
    struct stack_copy copies[2];
    void *addresses[MAX_DEPTH];
    int count;
} seen;

FRAME void probe(void)
{
    /* A sanitizer's own backtrace() would add a frame. */
    __typeof__(backtrace) *glibc_backtrace = dlvsym(RTLD_DEFAULT, "backtrace", "GLIBC_2.2.5");
    seen.count = glibc_backtrace(seen.addresses, MAX_DEPTH);
    getcontext(&seen.context);
    seen.copies[0] =
        target_copy(seen.target, (uint64_t)seen.context.uc_mcontext.gregs[REG_RSP], seen.bytes[0], STACK_BYTES);
}

static struct walk_input seen_input(void)
{
    static const int saved[][2] = {{X86_RBX, REG_RBX}, {X86_RBP, REG_RBP}, {X86_RSP, REG_RSP}, {X86_R12, REG_R12},
                                   {X86_R13, REG_R13}, {X86_R14, REG_R14}, {X86_R15, REG_R15}, {X86_RIP, REG_RIP}};
    struct walk_input input = {.at_return_address = true,
                               .copies = seen.copies,
                               .copy_count = 2,
                               .find_code = target_find_code,
                               .context = seen.target};
    for (size_t i = 0; i < ARRAY_SIZE(saved); i++) {
        input.registers.values[saved[i][0]] = (uint64_t)seen.context.uc_mcontext.gregs[saved[i][1]];
        input.registers.known |= 1U << saved[i][0];
    }
    return input;
}

static void assert_same_stack(size_t exact_frames)
{
    CLEANUP(walker_destroy_pointer) struct walker *walker = NULL;
    assert_ok(walker_create(&walker));
    struct walk_input input = seen_input();
    uint64_t frames[MAX_DEPTH];
    struct walk_result result = unwind_walk(walker, &input, frames, MAX_DEPTH);
    assert_int_equal(result.truncation, TRUNCATION_NONE);
    assert_int_equal(result.count, seen.count);
    for (size_t i = 1; i < result.count; i++) {
        assert_int_equal(frames[i] & ~FRAME_EXACT, (uintptr_t)seen.addresses[i]);
        exact_frames -= frames[i] >= FRAME_EXACT;
    }
    assert_int_equal(exact_frames, 0);
    assert_true(assert_small_walk_agrees(walker, &input, frames, result));
}

FRAME void realigned(size_t size)
{
    _Alignas(256) char aligned[256];
    __asm__ volatile("" : : "r"(aligned), "r"(__builtin_alloca(size)) : "memory");
    probe();
    __asm__ volatile("");
}

FRAME int compare(__attribute__((unused)) const void *left, __attribute__((unused)) const void *right)
{
    static int depth;
    if (depth++ < 6)
        qsort((int[]){2, 1}, 2, sizeof(int), compare);
    else
        realigned((size_t)depth * 100);
    depth--;
    return 0;
}

TEST(callbacks_and_a_realigned_frame)
{
    compare(NULL, NULL);
    assert_same_stack(0);
}

static void *thread(void *argument)
{
    probe();
    return argument;
}

TEST(a_thread)
{
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, thread, NULL), 0);
    pthread_join(other, NULL);
    assert_same_stack(0);
}

static void handler(__attribute__((unused)) int number, __attribute__((unused)) siginfo_t *info, void *context)
{
    uint64_t sp = (uint64_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RSP];
    seen.copies[1] = target_copy(seen.target, sp, seen.bytes[1], STACK_BYTES);
    probe();
}

TEST(signal_handlers_on_stacks_below_and_above)
{
    static char below[STACK_BYTES / 2];
    char above[STACK_BYTES / 2];
    const stack_t stacks[] = {{.ss_flags = SS_DISABLE},
                              {.ss_sp = below, .ss_size = sizeof(below)},
                              {.ss_sp = above, .ss_size = sizeof(above)}};
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(stacks); i++) {
        stack_t old;
        assert_int_equal(sigaltstack(&stacks[i], &old), 0);
        raise(SIGUSR1);
        sigaltstack(&old, NULL);
        assert_same_stack(2);
    }
}

TEST(a_coroutine)
{
    static char stack[STACK_BYTES / 2];
    ucontext_t outside, inside;
    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    inside.uc_link = &outside;
    makecontext(&inside, probe, 0);
    swapcontext(&outside, &inside);
    assert_same_stack(1);
}

/* Prints the figures in docs/unwinding.md. */
TEST(the_cache_makes_later_walks_faster)
{
    enum {
        WALKS = 1000
    };
    compare(NULL, NULL);
    struct walk_input input = seen_input();
    uint64_t frames[MAX_DEPTH], frame_ns[3];
    CLEANUP(walker_destroy_pointer) struct walker *walker = NULL;
    for (size_t round = 0; round < ARRAY_SIZE(frame_ns); round++) { /* to open the files; cold; warm */
        if (round < 2) {
            walker_destroy(walker);
            assert_ok(walker_create(&walker));
        }
        uint64_t count = 0, start_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
        for (int i = 0; i < (round < 2 ? 1 : WALKS); i++)
            count += unwind_walk(walker, &input, frames, MAX_DEPTH).count;
        frame_ns[round] = (clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / count;
    }
    print_message("a frame takes %d ns cold and %d ns warm\n", (int)frame_ns[1], (int)frame_ns[2]);
    assert_true(frame_ns[2] < frame_ns[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(callbacks_and_a_realigned_frame), cmocka_unit_test(a_thread),
                                       cmocka_unit_test(signal_handlers_on_stacks_below_and_above),
                                       cmocka_unit_test(a_coroutine),
                                       cmocka_unit_test(the_cache_makes_later_walks_faster)};
    seen.target = target_create(getpid());
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    target_destroy(seen.target);
    return failures;
}
