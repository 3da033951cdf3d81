/* The hook's walks of real stacks in a child process, against glibc's backtrace(). */
#include "../hooked.h"

#include <execinfo.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "record/finish.h"
#include "record/refill.h"

enum {
    STACK_BYTES = 256 << 10,
    ATTEMPTS = 20,
};

static struct hooked hooked;

static struct fixture {
    struct walker *walker;
    struct refiller *refiller;
    struct debug_search search;
    struct binary_set binaries;
    struct process process;
    struct user_stack stack;
    size_t count, walked_by_hook, truncated;
    uint64_t last_key;
} fixture;

static uint64_t fold(uint64_t sum, uint64_t frame)
{
    return (sum * 31 + (frame & ~FRAME_EXACT)) % UINT32_MAX;
}

/* The block's size is the depth of the stack, and its address sums up the frames. Returns once it has been read. */
__attribute__((noinline)) static void allocate(void)
{
    static void *frames[MAX_USER_FRAMES];
    size_t count = (size_t)backtrace(frames, ARRAY_SIZE(frames)), first = 0;
    while (frames[first] != __builtin_return_address(0))
        first++;
    struct report_block block = {0};
    for (size_t i = first; i < count && frames[i]; i++, block.size_bytes++)
        block.address = fold(block.address, (uintptr_t)frames[i]);
    REQUIRE(report_allocation(&block, __builtin_return_address(0)));
    for (volatile struct channel_lane *lane = hooked.memory->lanes; lane->tail != lane->head;)
        usleep(100);
}

__attribute__((noinline)) static void allocate_often(void)
{
    for (volatile int i = 0; i < ATTEMPTS; i++)
        allocate();
}

static struct error *finish(void *context, const struct event *event)
{
    (void)context;
    struct user_stack *stack = &fixture.stack;
    const struct raw_sample *raw = &event->sample;
    TRY(finish_user_stack(fixture.walker, &fixture.binaries, &fixture.process, (struct code_stepper){0}, event, stack));
    size_t miss = raw->user_count - 1;
    if (raw->outcome == WALK_MISSED && miss < stack->count)
        TRY(refill(fixture.refiller, &fixture.process.space, event, stack->frames + miss, stack->count - miss, false));
    TRY(finish_hook_stack(&fixture.binaries, &fixture.process, event, stack));

    fixture.count++;
    fixture.walked_by_hook += !raw->copy_count;
    fixture.truncated += stack->truncation != TRUNCATION_NONE;
    fixture.last_key = event->block.stack_key;
    assert_true(stack->count > 0);
    assert_int_equal(stack->frames[0], event->block.caller);
    if (stack->truncation)
        return NULL;
    uint64_t sum = 0;
    for (size_t i = 0; i < stack->count; i++)
        sum = fold(sum, stack->frames[i]);
    assert_int_equal(stack->count, event->block.size_bytes);
    assert_int_equal(sum, event->block.address);
    return NULL;
}

static struct error *add_mapping(void *context, const struct mapping_report *report)
{
    (void)context;
    struct mapping mapping = {.start = report->start, .end = report->end, .file_offset = report->file_offset};
    bool replaced;
    TRY(binary_set_get(&fixture.binaries, report, &mapping.binary));
    return address_space_map(&fixture.process.space, mapping, &replaced);
}

static void run(void (*body)(void))
{
    backtrace((void *[1]){0}, 1); /* the first call loads a library */
    hooked_init(&hooked, (struct collector_settings){0});
    assert_ok(walker_create(&fixture.walker));
    assert_ok(refiller_create(heap_reader_rule_cache(hooked.reader), &fixture.refiller));
    hooked_fork(&hooked, body);
    fixture.binaries.search = &fixture.search;
    fixture.process.pid = (uint32_t)hooked.child;
    assert_ok(proc_read_maps(fixture.process.pid, add_mapping, NULL));
    hooked_run(&hooked, finish, NULL);
}

static int tear_down(void **state)
{
    (void)state;
    refiller_destroy_pointer(&fixture.refiller);
    walker_destroy_pointer(&fixture.walker);
    address_space_deinit(&fixture.process.space);
    binary_set_deinit(&fixture.binaries);
    hooked_deinit(&hooked);
    memset(&fixture, 0, sizeof(fixture));
    return 0;
}

static void expect_one_miss(void)
{
    assert_int_equal(fixture.count, ATTEMPTS);
    assert_int_equal(fixture.truncated, 0);
    assert_int_equal(fixture.walked_by_hook, ATTEMPTS - 1);
    assert_int_not_equal(fixture.last_key, 0);
}

TEST(the_first_stack_is_copied_and_the_rest_are_walked_in_place)
{
    run(allocate_often);
    expect_one_miss();
}

static void *thread_main(void *unused)
{
    allocate_often();
    return unused;
}

static void allocate_on_thread(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, thread_main, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

TEST(so_are_those_of_a_thread)
{
    run(allocate_on_thread);
    expect_one_miss();
}

/* Nothing around it can be read. */
static stack_t fenced_stack(void)
{
    char *fence = mmap(NULL, 3 * STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(fence != MAP_FAILED && mprotect(fence + STACK_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) == 0);
    return (stack_t){.ss_sp = fence + STACK_BYTES, .ss_size = STACK_BYTES};
}

static void allocate_in_coroutine(void)
{
    static ucontext_t home, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = fenced_stack();
    coroutine.uc_link = &home;
    makecontext(&coroutine, allocate_often, 0);
    REQUIRE(swapcontext(&home, &coroutine) == 0);
}

TEST(and_of_a_coroutine)
{
    run(allocate_in_coroutine);
    expect_one_miss();
}

static void handle_signal(int signal_number)
{
    (void)signal_number;
    allocate_often();
}

static void allocate_on_signal_stack(void)
{
    stack_t stack = fenced_stack();
    REQUIRE(sigaltstack(&stack, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle_signal, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

TEST(and_of_a_handler_on_its_own_stack)
{
    run(allocate_on_signal_stack);
    expect_one_miss();
}

__attribute__((noinline)) static void descend(int depth)
{
    volatile size_t size = 1024;
    volatile char *room = __builtin_alloca(size);
    depth ? descend(depth - 1) : allocate_often();
    *room = 0;
}

static void allocate_deep_down(void)
{
    descend(1000);
}

TEST(a_stack_beyond_the_copy_is_marked_until_it_has_been_learned)
{
    run(allocate_deep_down);
    assert_in_range(fixture.truncated, 1, 3);
    assert_in_range(fixture.walked_by_hook, ATTEMPTS - 3, ATTEMPTS);
}

static void allocate_around_unloading(void)
{
    allocate_often();
    report_unloaded();
    allocate_often();
}

TEST(after_an_unloading_each_mapping_is_confirmed_before_it_is_used)
{
    run(allocate_around_unloading);
    assert_int_equal(fixture.truncated, 0);
    assert_in_range(fixture.count - fixture.walked_by_hook, 1 + 1 + 3, 10); /* this program, cmocka and libc */
    assert_int_not_equal(fixture.last_key, 0);
}

/* The child still has the recorder's own mapping, through which the rules can be written. */
static void allocate_by_wild_rules(void)
{
    uint64_t seed = 1;
    allocate();
    raise(SIGSTOP);
    for (int round = 0; round < 3000; round++) {
        for (struct rule *rule = hooked.memory->directory.rules; rule < hooked.memory->directory.rules + 1024; rule++) {
            *rule = (struct rule){
                .offset = (int32_t)random_next(&seed) / (1 << random_below(&seed, 31)) / 8 * 8,
                .fp_at = (int16_t)random_next(&seed),
                .kind = (uint8_t)random_below(&seed, RULE_END),
                .base = (uint8_t)(REGISTER_FP + random_below(&seed, 2)),
                .flags = (uint8_t)random_below(&seed, 4),
            };
        }
        for (struct space_table *table = hooked.memory->tables; table < hooked.memory->tables + SPACE_TABLES; table++)
            table->version += table->version > 0;
        REQUIRE(report_allocation(&(struct report_block){0}, NULL));
        hooked.memory->lanes[0].tail = hooked.memory->lanes[0].head;
    }
}

TEST(wrong_rules_never_make_the_program_fault)
{
    run(allocate_by_wild_rules);
    uint64_t head = hooked.memory->lanes[0].head;
    hooked_run_alone(&hooked);
    assert_true(hooked.memory->lanes[0].head > head);
}

#define CASE(name) cmocka_unit_test_teardown(name, tear_down)

RUN_TESTS(CASE(the_first_stack_is_copied_and_the_rest_are_walked_in_place), CASE(so_are_those_of_a_thread),
          CASE(and_of_a_coroutine), CASE(and_of_a_handler_on_its_own_stack),
          CASE(a_stack_beyond_the_copy_is_marked_until_it_has_been_learned),
          CASE(after_an_unloading_each_mapping_is_confirmed_before_it_is_used),
          CASE(wrong_rules_never_make_the_program_fault))
