#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>

#include "../unit.h"
#include "record/futex_verdict.h"

enum {
    WORD = 0x7000,
    GLIBC_WAIT = FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME,
    RWLOCK_SIGNS = SIGN_ATOMIC | SIGN_OWN_TID | SIGN_EDEADLK,
    JOIN_SIGNS = SIGN_EDEADLK | SIGN_OWN_THREAD,
};

static struct wait_verdict judge(struct wait_facts facts, struct stack_clues clues)
{
    return wait_verdict_of(&(struct batch_wait){.facts = facts}, "", &clues);
}

static struct wait_verdict judge_futex(uint64_t address, uint32_t operation, uint32_t value, struct stack_clues clues)
{
    return judge((struct wait_facts){.syscall = SYS_futex, .arguments = {address, operation, value}}, clues);
}

TEST(calls_states_and_kernel_frames_give_causes)
{
    static const struct {
        enum wait_cause cause;
        struct wait_facts facts;
        const char *kernel_function; /* NULL for no kernel frames */
    } cases[] = {
        {CAUSE_SLEEP, {.syscall = SYS_pause}},
        {CAUSE_SLEEP, {.syscall = SYS_pselect6, .arguments = {5}}},
        {CAUSE_POLL, {.syscall = SYS_pselect6, .arguments = {5, 0, WORD}}},
        {CAUSE_POLL, {FACT_IO, SYS_io_uring_enter}},
        {CAUSE_DISK, {FACT_IO, SYS_openat}},
        {CAUSE_DISK, {.syscall = SYS_write}, "balance_dirty_pages"},
        {CAUSE_OTHER, {FACT_UNINTERRUPTIBLE, SYS_unshare}, "synchronize_rcu"},
        {CAUSE_FAULT, {FACT_IO, SYSCALL_NONE}},
        {CAUSE_FAULT, {FACT_IO, SYS_futex}, "asm_exc_page_fault"},
        {CAUSE_LOCK, {.syscall = SYSCALL_NONE, .kernel_lock = WORD}, "asm_exc_page_fault"},
        {CAUSE_STOPPED, {FACT_STOPPED, SYS_nanosleep}},
        {CAUSE_STOPPED, {.syscall = SYS_read}, "__refrigerator"},
        {CAUSE_STOPPED, {FACT_STOPPED, SYS_vfork}},
        {CAUSE_CHILD, {FACT_STOPPED | FACT_UNINTERRUPTIBLE, SYS_clone3}},
        {CAUSE_CHILD, {FACT_UNINTERRUPTIBLE, SYS_clone, {CLONE_VFORK}}},
        {CAUSE_OTHER, {FACT_UNINTERRUPTIBLE, SYS_clone}},
        {CAUSE_SLEEP, {.syscall = SYS_restart_syscall}, "do_syscall_64"},
        {CAUSE_POLL, {.syscall = SYS_restart_syscall, .arguments = {WORD, 1}}, "do_restart_poll"},
        {CAUSE_LOCK, {.syscall = SYS_restart_syscall, .arguments = {WORD, FUTEX_LOCK_PI}}, "futex_wait_restart"},
        {CAUSE_OTHER, {.syscall = SYS_restart_syscall}},
        {CAUSE_PIPE, {.syscall = SYSCALL_UNKNOWN}, "pipe_read"},
        {CAUSE_POLL, {.syscall = SYSCALL_UNKNOWN}, "do_select.constprop.0"},
        {CAUSE_OTHER, {.syscall = SYSCALL_UNKNOWN}},
        {CAUSE_OTHER, {.syscall = INT32_MAX}},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *function = cases[i].kernel_function;
        struct stack_clues clues = {function != NULL, function ? name_clue_in_kernel(function) : CLUE_NONE};
        enum wait_cause cause = judge(cases[i].facts, clues).cause;
        if (cause != cases[i].cause)
            fail_msg("case %zu is %s", i, wait_cause_name(cause));
    }
}

TEST(a_file_of_the_kernel_is_not_on_a_disk)
{
    struct batch_wait wait = {.facts.syscall = SYS_read, .file_kind = FILE_IS_STORED};
    assert_int_equal(wait_verdict_of(&wait, "/srv/data", &(struct stack_clues){0}).cause, CAUSE_DISK);
    struct wait_verdict verdict = wait_verdict_of(&wait, "/proc/kmsg", &(struct stack_clues){0});
    assert_int_equal(verdict.cause, CAUSE_OTHER);
    assert_int_equal(verdict.subject, SUBJECT_FILE);
}

TEST(names_are_known_however_they_are_spelt)
{
    static const struct {
        const char *name;
        enum name_clue clue;
    } cases[] = {
        {"___pthread_mutex_lock", CLUE_PTHREAD_MUTEX},
        {"__GI___lll_lock_wait_private", CLUE_LOCK},
        {"__new_sem_wait_slow64.constprop.0", CLUE_CONDITION},
        {"_ZN3std3sys4sync5mutex5futex5Mutex14lock_contended17h0123456789abcdefE", CLUE_LOCK},
        {"_RNvMNtNtNtNtCs1_3std3sys4sync6rwlock5futexNtB2_6RwLock15write_contended", CLUE_RUST_RWLOCK},
        {"_ZN11parking_lot9raw_mutex8RawMutex9lock_slow17h0123456789abcdefE", CLUE_PARKING_MUTEX},
        {"std::__detail::__platform_wait<int>", CLUE_CONDITION},
        {"_ZN16parking_lot_core11parking_lot4park17h0123456789abcdefE", CLUE_NONE},
        {"sem_waiter", CLUE_NONE},
        {"my_pthread_mutex_lock", CLUE_NONE},
        {"", CLUE_NONE},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        if (name_clue_in_user_space(cases[i].name) != cases[i].clue)
            fail_msg("%s is misread", cases[i].name);
}

TEST(a_value_alone_proves_nothing)
{
    const uint32_t values[] = {0, 1, 2, 3, 1234, FUTEX_WAITERS, UINT32_MAX};
    const uint32_t operations[] = {FUTEX_WAIT, FUTEX_WAIT_PRIVATE, FUTEX_WAIT_BITSET_PRIVATE, GLIBC_WAIT};
    for (size_t i = 0; i < ARRAY_SIZE(values) * ARRAY_SIZE(operations); i++) {
        struct wait_verdict verdict = judge_futex(WORD, operations[i % ARRAY_SIZE(operations)],
                                                  values[i / ARRAY_SIZE(operations)], (struct stack_clues){0});
        assert_int_equal(verdict.cause, CAUSE_OTHER);
        assert_int_equal(verdict.subject, SUBJECT_FUTEX);
        assert_int_equal(verdict.address, WORD);
    }
}

TEST(the_words_of_one_rwlock_are_one_subject)
{
    const struct stack_clues glibc = {.signs = RWLOCK_SIGNS}, rust = {.user = CLUE_RUST_RWLOCK};
    const struct wait_verdict verdicts[] = {
        judge_futex(WORD + 8, GLIBC_WAIT, 3, glibc),
        judge_futex(WORD + 12, GLIBC_WAIT, 3, glibc),
        judge_futex(WORD, GLIBC_WAIT, 14, glibc),
        judge_futex(WORD, FUTEX_WAIT_BITSET_PRIVATE, UINT32_MAX, rust),
        judge_futex(WORD + 4, FUTEX_WAIT_BITSET_PRIVATE, 7, rust),
    };
    for (size_t i = 0; i < ARRAY_SIZE(verdicts); i++) {
        assert_int_equal(verdicts[i].subject, SUBJECT_RWLOCK);
        assert_int_equal(verdicts[i].address, WORD);
    }
}

TEST(a_lock_whose_waiters_park_has_no_address)
{
    struct wait_verdict verdict =
        judge_futex(WORD, FUTEX_WAIT_PRIVATE, 1, (struct stack_clues){.user = CLUE_PARKING_MUTEX});
    assert_int_equal(verdict.cause, CAUSE_LOCK);
    assert_int_equal(verdict.address, 0);
}

TEST(only_a_pthread_mutex_has_an_owner_after_its_word)
{
    struct stack_clues clues = {.signs = SIGN_ATOMIC | SIGN_SWAPS_TWO};
    struct wait_verdict bare = judge_futex(WORD, FUTEX_WAIT_PRIVATE, 2, clues);
    clues.caller_signs = SIGN_OWN_TID;
    struct wait_verdict mutex = judge_futex(WORD, FUTEX_WAIT_PRIVATE, 2, clues);
    const uint32_t held[FUTEX_WORDS] = {2, 0, 77, 1}, released[FUTEX_WORDS] = {0, 0, 77, 1},
                   arena[FUTEX_WORDS] = {2, 0, 1};
    assert_int_equal(bare.cause, CAUSE_LOCK);
    assert_int_equal(futex_owner(&bare, held), 0);
    assert_int_equal(futex_owner(&mutex, held), 77);
    assert_int_equal(futex_owner(&mutex, released), 0);
    assert_int_equal(futex_owner(&mutex, arena), 0);
}

TEST(a_join_on_a_state_names_no_thread)
{
    const struct stack_clues clues = {.signs = JOIN_SIGNS};
    const uint32_t words[FUTEX_WORDS] = {2};
    struct wait_verdict on_tid = judge_futex(WORD + 0x2d0, FUTEX_WAIT_BITSET, 2, clues);
    struct wait_verdict on_state = judge_futex(WORD + 0x628, FUTEX_WAIT_BITSET, 2, clues);
    assert_int_equal(on_state.cause, CAUSE_CHILD);
    assert_int_equal(futex_owner(&on_state, words), 0);
    assert_int_equal(futex_owner(&on_tid, words), 2);
}

#define SIGNS_OF(bytes) code_signs_read(cursor_of((const uint8_t *)(bytes), sizeof(bytes) - 1), NULL, 0)

TEST(constants_are_followed_to_a_swap)
{
    /* mov $2,%edx; mov %edx,%eax; xchg %eax,(%rdi) */
    assert_int_equal(SIGNS_OF("\xba\x02\0\0\0\x89\xd0\x87\x07"), SIGN_ATOMIC | SIGN_SWAPS_TWO);
    /* mov $2,%eax; mov (%rsi),%eax; xchg %eax,(%rdi) */
    assert_int_equal(SIGNS_OF("\xb8\x02\0\0\0\x8b\x06\x87\x07"), SIGN_ATOMIC);
    /* xor %r9d,%r9d; xchg %r9d,(%rdi); mov %fs:0x2d0,%eax */
    assert_int_equal(SIGNS_OF("\x45\x31\xc9\x44\x87\x0f\x64\x8b\x04\x25\xd0\x02\0\0"),
                     SIGN_ATOMIC | SIGN_SWAPS_ZERO | SIGN_OWN_TID);
    assert_int_equal(SIGNS_OF("\xb8\x02"), 0);
}

static bool is_bystander(const char *const *names)
{
    struct kernel_context context = {0};
    for (; *names; names++)
        kernel_context_enter(&context, name_clue_in_kernel(*names));
    return context.in_interrupt || context.in_others_softirq;
}

#define IS_BYSTANDER(...) is_bystander((const char *const[]){__VA_ARGS__, "try_to_wake_up", NULL})

TEST(an_interrupt_is_not_the_doing_of_the_thread_that_it_lands_on)
{
    assert_false(IS_BYSTANDER("do_syscall_64", "futex_wake"));
    assert_true(IS_BYSTANDER("futex_wake", "asm_sysvec_apic_timer_interrupt", "hrtimer_wakeup"));
    assert_false(IS_BYSTANDER("tcp_sendmsg", "do_softirq", "handle_softirqs", "net_rx_action", "process_backlog"));
    assert_true(IS_BYSTANDER("tcp_sendmsg", "do_softirq", "handle_softirqs", "run_timer_softirq"));
    assert_true(IS_BYSTANDER("asm_common_interrupt", "__do_softirq", "process_backlog"));
    assert_true(IS_BYSTANDER("run_ksoftirqd", "handle_softirqs", "process_backlog"));
    assert_false(IS_BYSTANDER("asm_sysvec_reschedule_ipi", "irqentry_exit_to_user_mode", "get_signal", "do_exit"));
    assert_true(IS_BYSTANDER("el0_svc", "futex_wake", "el1_interrupt", "__irq_exit_rcu"));
    assert_false(IS_BYSTANDER("el0_interrupt", "do_notify_resume", "get_signal", "do_exit"));
}

RUN_TESTS(cmocka_unit_test(calls_states_and_kernel_frames_give_causes),
          cmocka_unit_test(a_file_of_the_kernel_is_not_on_a_disk),
          cmocka_unit_test(names_are_known_however_they_are_spelt), cmocka_unit_test(a_value_alone_proves_nothing),
          cmocka_unit_test(the_words_of_one_rwlock_are_one_subject),
          cmocka_unit_test(a_lock_whose_waiters_park_has_no_address),
          cmocka_unit_test(only_a_pthread_mutex_has_an_owner_after_its_word),
          cmocka_unit_test(a_join_on_a_state_names_no_thread), cmocka_unit_test(constants_are_followed_to_a_swap),
          cmocka_unit_test(an_interrupt_is_not_the_doing_of_the_thread_that_it_lands_on))
