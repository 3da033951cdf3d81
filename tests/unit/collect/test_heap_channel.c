/* Both ends of the channel: a child process reports made-up blocks, and this one reads them. */
#include "../hooked.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/time.h>

enum {
    THREADS = 4,
    BLOCKS = 64,
    TURNS = 20000,
    MANY = 100000, /* more records than a lane holds */
};

static struct hooked hooked;

static struct seen {
    size_t allocations, frees, frees_lost;
    bool is_held[BLOCKS];
    uint64_t last_ns;
    struct event last;
} seen;

static struct error *see(void *context, const struct event *event)
{
    (void)context;
    assert_true(event->time_ns >= seen.last_ns);
    seen.last_ns = event->time_ns;
    seen.allocations += event->kind == EVENT_ALLOCATION;
    seen.frees += event->kind == EVENT_FREE;
    seen.frees_lost += event->kind == EVENT_FREES_LOST;
    seen.last = (struct event){.kind = event->kind, .time_ns = event->time_ns, .pid = event->pid, .tid = event->tid};
    if (event->kind == EVENT_FREES_LOST)
        return NULL;
    seen.last.block = event->block;
    if (event->block.address < BLOCKS) {
        assert_int_equal(seen.is_held[event->block.address], event->kind == EVENT_FREE);
        seen.is_held[event->block.address] = event->kind == EVENT_ALLOCATION;
    }
    return NULL;
}

static void start(uint64_t interval_bytes, void (*body)(void))
{
    hooked_init(&hooked, (struct collector_settings){.alloc_interval_bytes = interval_bytes});
    hooked_fork(&hooked, body);
}

static int tear_down(void **state)
{
    (void)state;
    hooked_deinit(&hooked);
    seen = (struct seen){0};
    return 0;
}

__attribute__((noinline)) static bool allocate(uint64_t address)
{
    return report_allocation(&(struct report_block){.address = address, .size_bytes = 8}, __builtin_return_address(0));
}

static void allocate_one(void)
{
    errno = EDOM;
    REQUIRE(allocate(4096) && errno == EDOM);
}

static void free_many(void)
{
    for (int i = 0; i < MANY; i++)
        report_free(4096);
}

static void *swap_blocks(void *first_seed)
{
    static atomic_int states[BLOCKS]; /* 0 for free, 1 for held, 2 while it changes */
    uint64_t seed = *(uint64_t *)first_seed;
    for (int turns = 0; turns < TURNS;) {
        uint64_t block = random_below(&seed, BLOCKS);
        int before = atomic_exchange(&states[block], 2);
        if (before == 2)
            continue;
        if (before)
            report_free(block);
        else
            REQUIRE(allocate(block));
        states[block] = !before;
        turns++;
    }
    return NULL;
}

static void swap_blocks_among_threads(void)
{
    pthread_t threads[THREADS];
    uint64_t seeds[THREADS] = {1, 2, 3, 4};
    for (size_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, swap_blocks, &seeds[i]) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

TEST(every_call_arrives_and_a_block_keeps_its_order_across_threads)
{
    start(0, swap_blocks_among_threads);
    hooked_run(&hooked, see, NULL);
    assert_int_equal(seen.allocations + seen.frees, THREADS * TURNS);
    assert_int_equal(seen.frees_lost, 0);
    assert_int_equal(seen.last.pid, hooked.child);
    assert_int_not_equal(seen.last.tid, hooked.child);
}

static volatile sig_atomic_t interruptions;

static void allocate_in_handler(int signal_number)
{
    (void)signal_number;
    if (interruptions < 200) {
        allocate_one();
        interruptions++;
    }
}

static void report_while_interrupted(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = allocate_in_handler}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (interruptions < 200)
        report_free(4096);
}

TEST(a_signal_handler_reports_beside_the_code_that_it_interrupted)
{
    start(0, report_while_interrupted);
    hooked_run(&hooked, see, NULL);
    assert_int_equal(seen.allocations, 200);
    assert_int_equal(hooked_losses(&hooked).frees, 0);
}

static void fill_every_lane(void)
{
    while (allocate(4096))
        continue;
    for (int i = 0; i < MANY; i++)
        report_free(4096);
    REQUIRE(hooked.memory->control.lost_frees == 0);
    while (!hooked.memory->control.lost_frees)
        report_free(4096);
}

TEST(without_room_frees_are_lost_last_and_that_is_told_before_the_exit)
{
    start(1, fill_every_lane);
    hooked_run_alone(&hooked);
    assert_int_equal(hooked_losses(&hooked).blocks, 1);
    assert_int_equal(hooked_losses(&hooked).frees, 1);

    uint32_t pid = (uint32_t)hooked.child;
    struct event exit = {.kind = EVENT_EXIT, .time_ns = hooked_now_ns(), .pid = pid, .tid = pid};
    heap_reader_begin(hooked.reader, exit.time_ns);
    assert_ok(heap_reader_precede(hooked.reader, &exit, see, NULL));
    assert_true(seen.frees > MANY);
    assert_int_equal(seen.last.kind, EVENT_FREES_LOST);
    assert_int_equal(seen.last.pid, pid);
    assert_ok(heap_reader_finish(hooked.reader, see, NULL));

    hooked_drain(&hooked, see, NULL);
    seen.frees_lost = 0;
    hooked_drain(&hooked, see, NULL);
    assert_int_equal(seen.frees_lost, 0);
}

/* In another process, so that it can be stopped and killed. It never reads. */
static pid_t start_recorder(void)
{
    assert_ok(heap_channel_create(&hooked.channel));
    hooked.memory = heap_channel_memory(hooked.channel);
    pid_t recorder = fork();
    if (recorder == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        REQUIRE(!heap_reader_create(&(struct collector_settings){.channel = hooked.channel}, &hooked.reader));
        heap_reader_enable(hooked.reader, true);
        raise(SIGSTOP);
        _exit(0);
    }
    assert_int_equal(waitpid(recorder, NULL, WUNTRACED), recorder);
    return recorder;
}

static void outlive_recorder(void)
{
    free_many();
    REQUIRE(report_is_wanted());
    raise(SIGSTOP);
    REQUIRE(!report_is_wanted() && !allocate(4096));
}

TEST(the_program_goes_on_when_the_recorder_is_stopped_and_knows_when_it_has_died)
{
    pid_t recorder = start_recorder();
    hooked_fork(&hooked, outlive_recorder);
    hooked_run_alone(&hooked);
    kill(recorder, SIGKILL);
    waitpid(recorder, NULL, 0);
    hooked_run_alone(&hooked);
}

TEST(the_lane_of_a_killed_writer_is_taken_back_and_that_of_a_stopped_one_is_not)
{
    start(0, allocate_one);
    uint64_t *holder = &hooked.memory->lanes[0].holder;
    *holder = (uint64_t)hooked.child << 32 | (uint32_t)hooked.child;
    hooked_run(&hooked, see, NULL);
    assert_int_equal(seen.allocations, 1);
    for (int i = 0; i < 3; i++) {
        usleep(110000);
        hooked_drain(&hooked, see, NULL);
    }
    assert_int_not_equal(*holder, 0);

    kill(hooked.child, SIGKILL);
    waitid(P_PID, (id_t)hooked.child, &(siginfo_t){0}, WEXITED | WNOWAIT);
    usleep(110000);
    hooked_drain(&hooked, see, NULL);
    assert_int_equal(*holder, 0);
}

static void give_lane_back(int signal_number)
{
    (void)signal_number;
    hooked.memory->lanes[7].holder = 0;
}

static void allocate_in_a_crowd(void)
{
    for (size_t i = 0; i < CHANNEL_LANES; i++)
        hooked.memory->lanes[i].holder = (uint64_t)getpid() << 32 | (uint32_t)getpid();
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_lane_back}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 30000}, NULL);
    allocate_one();
}

TEST(a_sample_waits_for_a_lane_when_preempted_threads_hold_them_all)
{
    start(1, allocate_in_a_crowd);
    hooked_run(&hooked, see, NULL);
    assert_int_equal(seen.allocations, 1);
}

/* It runs no fork handlers. Its parent then unmaps as many bytes as its pid says. */
static void report_from_bare_child(void)
{
    long pid = syscall(SYS_fork);
    if (pid == 0) {
        allocate_one();
        _exit(0);
    }
    int status;
    REQUIRE(waitpid((pid_t)pid, &status, 0) == pid && status == 0);
    raise(SIGSTOP);
    report_unmap(4096, (uint64_t)pid);
}

static void report_from_other_namespaces(void)
{
    if (unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWTIME) != 0)
        _exit(HOOKED_SKIPS);
    static const char offset[] = "monotonic 1000 500";
    AUTO_CLOSE int fd = open("/proc/self/timens_offsets", O_WRONLY);
    if (write(fd, offset, strlen(offset)) < 0)
        _exit(HOOKED_SKIPS);
    report_from_bare_child();
}

static void expect_true_ids_and_time(void (*body)(void))
{
    start(0, body);
    hooked_drain(&hooked, see, NULL);
    uint64_t before_ns = hooked_now_ns();
    hooked_run_alone(&hooked);
    uint64_t after_ns = hooked_now_ns();
    hooked_drain(&hooked, see, NULL);
    struct event allocation = seen.last;
    hooked_run(&hooked, see, NULL);
    assert_true(seen.last.kind == EVENT_FREE && seen.last.block.mapped);
    assert_int_equal(allocation.pid, seen.last.block.size_bytes);
    assert_int_equal(allocation.tid, allocation.pid);
    assert_in_range(allocation.time_ns, before_ns, after_ns);
}

TEST(a_child_has_its_own_ids_even_if_no_handler_ran)
{
    expect_true_ids_and_time(report_from_bare_child);
}

TEST(ids_and_times_of_other_namespaces_are_translated)
{
    expect_true_ids_and_time(report_from_other_namespaces);
}

/* The sanitizer would move the variable off the stack. */
__attribute__((no_sanitize("address"))) static void allocate_with_secret(void)
{
    volatile uint64_t secret = (uint64_t)getpid() * 0x0123456789abcdef;
    allocate_one();
    REQUIRE(secret);
}

TEST(a_copied_stack_is_wiped_once_it_has_been_read)
{
    start(0, allocate_with_secret);
    uint64_t secret = (uint64_t)hooked.child * 0x0123456789abcdef;
    hooked_run_alone(&hooked);
    assert_non_null(memmem(hooked.memory->records[0], LANE_BYTES, &secret, sizeof(secret)));
    hooked_drain(&hooked, see, NULL);
    assert_null(memmem(hooked.memory->records[0], LANE_BYTES, &secret, sizeof(secret)));
}

TEST(a_damaged_lane_is_dropped_with_word_of_lost_frees_and_then_works_again)
{
    start(0, allocate_one);
    hooked.memory->lanes[0].head = 3 * LANE_BYTES + 5;
    hooked_drain(&hooked, see, NULL);
    assert_true(seen.last.kind == EVENT_FREES_LOST && seen.last.pid == 0);
    assert_int_equal(hooked_losses(&hooked).frees, 1);
    hooked_run(&hooked, see, NULL);
    assert_int_equal(seen.allocations, 1);
}

TEST(the_memory_cannot_be_cut_short_and_no_other_file_passes_for_it)
{
    hooked_init(&hooked, (struct collector_settings){0});
    assert_int_equal(truncate(heap_channel_path(hooked.channel), 0), -1);
    assert_int_equal(errno, EPERM);
    uint64_t interval_bytes;
    assert_false(report_connect("/dev/null", &interval_bytes) || report_is_wanted());
}

TEST(a_recorder_that_others_may_not_look_into_still_has_a_path)
{
    prctl(PR_SET_DUMPABLE, 0);
    start(0, allocate_one);
    prctl(PR_SET_DUMPABLE, 1);
    assert_int_not_equal(strtol(heap_channel_path(hooked.channel) + strlen("/proc/"), NULL, 10), getpid());
    hooked_run(&hooked, see, NULL);
    assert_int_equal(seen.allocations, 1);
}

#define CASE(name) cmocka_unit_test_teardown(name, tear_down)

RUN_TESTS(CASE(every_call_arrives_and_a_block_keeps_its_order_across_threads),
          CASE(a_signal_handler_reports_beside_the_code_that_it_interrupted),
          CASE(without_room_frees_are_lost_last_and_that_is_told_before_the_exit),
          CASE(the_program_goes_on_when_the_recorder_is_stopped_and_knows_when_it_has_died),
          CASE(the_lane_of_a_killed_writer_is_taken_back_and_that_of_a_stopped_one_is_not),
          CASE(a_sample_waits_for_a_lane_when_preempted_threads_hold_them_all),
          CASE(a_child_has_its_own_ids_even_if_no_handler_ran), CASE(ids_and_times_of_other_namespaces_are_translated),
          CASE(a_copied_stack_is_wiped_once_it_has_been_read),
          CASE(a_damaged_lane_is_dropped_with_word_of_lost_frees_and_then_works_again),
          CASE(the_memory_cannot_be_cut_short_and_no_other_file_passes_for_it),
          CASE(a_recorder_that_others_may_not_look_into_still_has_a_path))
