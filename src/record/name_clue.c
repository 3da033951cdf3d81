#include "record/name_clue.h"

#include "base/text.h"

/* A whole name, but for its leading underscores and a clone's suffix; or, before a final '*', the start of one. */
struct plain_name {
    const char *pattern;
    enum name_clue clue;
};

/* Parts that come in this order, however a name of C++ or Rust is spelt. */
struct scoped_name {
    const char *parts[3];
    enum name_clue clue;
};

/* The scheduler's own functions, such as do_nanosleep() and io_schedule(), are never on a waiter's stack. */
static const struct plain_name kernel_names[] = {
    {"hrtimer_nanosleep", CLUE_SLEEP},
    {"do_cpu_nanosleep", CLUE_SLEEP},
    {"sigsuspend", CLUE_SLEEP},
    {"do_sigtimedwait", CLUE_SLEEP},
    {"do_sys_poll", CLUE_POLL},
    {"do_restart_poll", CLUE_POLL},
    {"do_select", CLUE_POLL},
    {"do_epoll_wait", CLUE_POLL},
    {"ep_poll", CLUE_POLL},
    {"futex_wait*", CLUE_FUTEX},
    {"do_futex", CLUE_FUTEX},
    {"do_semtimedop", CLUE_CONDITION},
    {"do_wait", CLUE_CHILD},
    {"wait_for_vfork_done", CLUE_CHILD},
    {"balance_dirty_pages*", CLUE_DISK},
    {"folio_wait_*", CLUE_DISK},
    {"wait_on_page_*", CLUE_DISK},
    {"wait_on_buffer", CLUE_DISK},
    {"wb_wait_for_completion", CLUE_DISK},
    {"submit_bio_wait", CLUE_DISK},
    {"jbd2_log_wait_commit", CLUE_DISK},
    {"wait_transaction_locked", CLUE_DISK},
    {"xfs_log_force*", CLUE_DISK},
    {"xfs_buf_iowait", CLUE_DISK},
    {"rpc_wait_bit_killable", CLUE_DISK},
    {"request_wait_answer", CLUE_DISK},
    {"sk_wait_data", CLUE_NETWORK},
    {"sk_stream_wait_*", CLUE_NETWORK},
    {"skb_wait_for_more_packets", CLUE_NETWORK},
    {"sock_alloc_send_pskb", CLUE_NETWORK},
    {"inet_csk_accept", CLUE_NETWORK},
    {"unix_stream_read_generic", CLUE_NETWORK},
    {"pipe_read", CLUE_PIPE},
    {"pipe_write", CLUE_PIPE},
    {"anon_pipe_read", CLUE_PIPE},
    {"anon_pipe_write", CLUE_PIPE},
    {"pipe_wait*", CLUE_PIPE},
    {"fifo_open", CLUE_PIPE},
    {"locks_lock_inode_wait", CLUE_FILE_LOCK},
    {"fcntl_setlk", CLUE_FILE_LOCK},
    {"asm_exc_page_fault", CLUE_FAULT},
    {"el0_da", CLUE_FAULT},
    {"el0_ia", CLUE_FAULT},
    {"handle_mm_fault", CLUE_FAULT},
    {"handle_userfault", CLUE_FAULT},
    {"do_signal_stop", CLUE_STOPPED},
    {"ptrace_stop", CLUE_STOPPED},
    {"do_freezer_trap", CLUE_STOPPED},
    {"refrigerator", CLUE_STOPPED},
    {"bpf_prog_*", CLUE_TRACING},
    {"bpf_trace_*", CLUE_TRACING},
    {"bpf_get_stack*", CLUE_TRACING},
    {"bpf_get_task_stack*", CLUE_TRACING},
    {"perf_trace_*", CLUE_TRACING},
    {"do_perf_trace_*", CLUE_TRACING},
    {"perf_syscall_*", CLUE_TRACING},
    {"perf_call_bpf_*", CLUE_TRACING},
    {"traceiter_*", CLUE_TRACING},
    {"asm_sysvec_*", CLUE_INTERRUPT},
    {"asm_common_interrupt", CLUE_INTERRUPT},
    {"common_interrupt", CLUE_INTERRUPT},
    {"sysvec_*", CLUE_INTERRUPT},
    {"fred_sysvec_*", CLUE_INTERRUPT},
    {"xen_pv_evtchn_do_upcall", CLUE_INTERRUPT},
    {"el0_interrupt", CLUE_INTERRUPT},
    {"el1_interrupt", CLUE_INTERRUPT},
    {"gic_handle_irq", CLUE_INTERRUPT},
    {"hrtimer_wakeup", CLUE_INTERRUPT},
    {"run_ksoftirqd", CLUE_INTERRUPT},
    {"irq_thread", CLUE_INTERRUPT},
    {"do_idle", CLUE_INTERRUPT},
    {"irqentry_exit*", CLUE_INTERRUPT_END},
    {"do_notify_resume", CLUE_INTERRUPT_END},
    {"exit_to_user_mode_loop", CLUE_INTERRUPT_END},
    {"handle_softirqs", CLUE_SOFTIRQ},
    {"do_softirq", CLUE_SOFTIRQ},
    {"process_backlog", CLUE_LOOPBACK},
};

/* Those of glibc and musl, with and without their debug files, and of the runtimes of C++ and OpenMP. */
static const struct plain_name c_names[] = {
    {"clock_nanosleep", CLUE_SLEEP},
    {"nanosleep", CLUE_SLEEP},
    {"poll", CLUE_POLL},
    {"pthread_mutex_lock*", CLUE_PTHREAD_MUTEX},
    {"pthread_mutex_timedlock*", CLUE_PTHREAD_MUTEX},
    {"pthread_mutex_clocklock*", CLUE_PTHREAD_MUTEX},
    {"pthread_mutex_cond_lock*", CLUE_PTHREAD_MUTEX},
    {"pthread_rwlock_*", CLUE_PTHREAD_RWLOCK},
    {"lll_lock_wait*", CLUE_LOCK},
    {"condvar_acquire_lock", CLUE_LOCK},
    {"flockfile", CLUE_LOCK},
    {"cxa_guard_acquire", CLUE_LOCK},
    {"gomp_mutex_lock_slow", CLUE_LOCK},
    {"kmp_acquire_futex_lock*", CLUE_LOCK},
    {"pthread_once*", CLUE_ONCE},
    {"pthread_cond_*", CLUE_CONDITION},
    {"pthread_barrier_*", CLUE_CONDITION},
    {"sem_wait", CLUE_CONDITION},
    {"sem_timedwait", CLUE_CONDITION},
    {"sem_clockwait", CLUE_CONDITION},
    {"new_sem_wait*", CLUE_CONDITION},
    {"gomp_barrier_wait*", CLUE_CONDITION},
    {"gomp_team_barrier_wait*", CLUE_CONDITION},
    {"gomp_sem_wait_slow", CLUE_CONDITION},
    {"pthread_join", CLUE_CHILD},
    {"pthread_timedjoin_*", CLUE_CHILD},
    {"pthread_clockjoin_*", CLUE_CHILD},
    {"posix_spawn*", CLUE_CHILD},
    {"runtime.lock2", CLUE_PARKING_MUTEX},
    {"runtime.notesleep", CLUE_CONDITION},
    {"runtime.notetsleep*", CLUE_CONDITION},
};

static const struct scoped_name scoped_names[] = {
    {{"std", "Mutex", "lock_contended"}, CLUE_LOCK},
    {{"std", "RwLock", "_contended"}, CLUE_RUST_RWLOCK},
    {{"std", "once", "Once"}, CLUE_ONCE},
    {{"std", "Condvar", "wait"}, CLUE_CONDITION},
    {{"std", "thread_parking", "park"}, CLUE_CONDITION},
    {{"3std6thread", "4park"}, CLUE_CONDITION},
    {{"3std6thread", "12park_timeout"}, CLUE_CONDITION},
    {{"parking_lot", "RawMutex", "lock_slow"}, CLUE_PARKING_MUTEX},
    {{"parking_lot", "RawRwLock", "_slow"}, CLUE_PARKING_RWLOCK},
    {{"parking_lot", "RawRwLock", "wait_for_readers"}, CLUE_PARKING_RWLOCK},
    {{"parking_lot", "Condvar", "wait"}, CLUE_CONDITION},
    {{"__atomic_wait"}, CLUE_CONDITION},
    {{"__platform_wait"}, CLUE_CONDITION},
    {{"__libcpp_atomic_wait"}, CLUE_CONDITION},
    {{"__atomic_futex_unsigned"}, CLUE_CONDITION},
};

static bool matches_plain(const char *name, const char *pattern)
{
    while (*pattern && *pattern == *name) {
        pattern++;
        name++;
    }
    return *pattern == '*' || (!*pattern && (!*name || *name == '.'));
}

static enum name_clue find_plain(const char *name, const struct plain_name *names, size_t count)
{
    name += strspn(name, "_");
    for (size_t i = 0; i < count; i++)
        if (matches_plain(name, names[i].pattern))
            return names[i].clue;
    return CLUE_NONE;
}

static bool matches_scoped(const char *name, const struct scoped_name *scoped)
{
    for (size_t i = 0; i < ARRAY_SIZE(scoped->parts) && scoped->parts[i]; i++) {
        name = strstr(name, scoped->parts[i]);
        if (!name)
            return false;
        name += strlen(scoped->parts[i]);
    }
    return true;
}

enum name_clue name_clue_in_kernel(const char *name)
{
    return find_plain(name, kernel_names, ARRAY_SIZE(kernel_names));
}

enum name_clue name_clue_in_user_space(const char *name)
{
    /* glibc calls its own functions by such names. */
    if (string_starts_with(name, "__GI_"))
        name += strlen("__GI_");
    enum name_clue clue = find_plain(name, c_names, ARRAY_SIZE(c_names));
    for (size_t i = 0; i < ARRAY_SIZE(scoped_names) && !clue; i++)
        clue = matches_scoped(name, &scoped_names[i]) ? scoped_names[i].clue : CLUE_NONE;
    return clue;
}

void kernel_context_enter(struct kernel_context *context, enum name_clue clue)
{
    if (clue == CLUE_INTERRUPT || clue == CLUE_INTERRUPT_END)
        context->in_interrupt = clue == CLUE_INTERRUPT;
    /* A thread runs whatever softirqs are pending when it enables them, but a packet in the backlog is one it sent. */
    if (clue == CLUE_SOFTIRQ || clue == CLUE_LOOPBACK)
        context->in_others_softirq = clue == CLUE_SOFTIRQ;
}
