/* The hook walks made-up Python frames that lead to memory which it must not touch. */
#include <pthread.h>
#include <sys/mman.h>

#include "../unit.h"
#include "hook/report_python.h"

enum {
    PID = 77,
    PAGE_BYTES = 4096,
};

struct thread_state {
    uint64_t id, frame;
};

static const struct python_process process = {
    .family = 1,
    .layout = {.thread_frame = 8, .frame_code = 8, .code_name = 8, .frame_bytes = 32, .code_bytes = 32},
};

static void *map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    return memory;
}

static struct python_stack walk_from(struct channel_memory *channel, uint64_t frame)
{
    static uint64_t words[PYTHON_BUFFER_WORDS];
    struct thread_state thread = {pthread_self(), frame};
    pthread_key_t key;
    assert_int_equal(pthread_key_create(&key, NULL), 0);
    assert_int_equal(pthread_setspecific(key, &thread), 0);
    assert_true(python_describe_own(channel, &(struct lane_claim){0}, &process, words) >= sizeof(struct python_stack));
    pthread_key_delete(key);
    struct python_stack stack = *(struct python_stack *)words;
    assert_int_equal(stack.thread_state, (uintptr_t)&thread);
    return stack;
}

TEST(wild_pointers_end_the_walk_without_a_fault)
{
    struct channel_memory *channel = map(sizeof(*channel));
    uint64_t *page = map(2 * (size_t)PAGE_BYTES), guard = (uintptr_t)page + PAGE_BYTES;
    assert_int_equal(mprotect((void *)guard, PAGE_BYTES, PROT_NONE), 0);
    assert_int_equal(walk_from(channel, 0).outcome, PYTHON_COMPLETE);

    const uint64_t wild[] = {8, guard, guard - 8, UINT64_C(1) << 55, UINT64_MAX - 7};
    for (size_t i = 0; i < ARRAY_SIZE(wild); i++) {
        assert_int_equal(walk_from(channel, wild[i]).outcome, PYTHON_BROKEN);
        page[1] = wild[i]; /* a frame's code */
        assert_int_equal(walk_from(channel, (uintptr_t)page).outcome, PYTHON_BROKEN);
        page[1] = (uintptr_t)&page[8];
        page[8] = page[9] = wild[i]; /* that code's file and name */
        assert_int_equal(walk_from(channel, (uintptr_t)page).outcome, PYTHON_BROKEN);
    }
    munmap(page, 2 * (size_t)PAGE_BYTES);
    munmap(channel, sizeof(*channel));
}

TEST(a_forked_child_goes_by_its_parent_s_entry_until_it_has_its_own)
{
    struct channel_memory *channel = map(sizeof(*channel));
    struct python_process found, other = {.family = 3};
    assert_false(python_find_own(channel, PID, &found));
    python_directory_set(&channel->python, PID + PYTHON_PROCESS_LIMIT, &other);
    python_directory_set(&channel->python, PID, &process);
    assert_true(python_find_own(channel, PID, &found) && found.family == process.family);
    assert_true(python_find_own(channel, PID + 1, &found) && found.family == process.family);

    python_directory_set(&channel->python, PID + 1, &other);
    assert_true(python_find_own(channel, PID + 1, &found) && found.family == other.family);
    python_directory_set(&channel->python, PID + 1, NULL);
    assert_false(python_find_own(channel, PID + 1, &found));
    munmap(channel, sizeof(*channel));
}

RUN_TESTS(cmocka_unit_test(wild_pointers_end_the_walk_without_a_fault),
          cmocka_unit_test(a_forked_child_goes_by_its_parent_s_entry_until_it_has_its_own))
