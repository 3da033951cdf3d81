#include <pthread.h>
#include <unistd.h>

#include "../unit.h"
#include "hook/moves.h"

static char memory[100];
static bool has_reported;

static void *report_slowly(void *ticket)
{
    usleep(10000);
    __atomic_store_n(&has_reported, true, __ATOMIC_RELAXED);
    moves_end(*(int *)ticket);
    return NULL;
}

TEST(the_next_user_of_the_memory_reports_second)
{
    pthread_t thread;
    int ticket = moves_begin(memory, 50);
    assert_int_equal(pthread_create(&thread, NULL, report_slowly, &ticket), 0);
    moves_await(memory + 49, 10);
    assert_true(__atomic_load_n(&has_reported, __ATOMIC_RELAXED));
    pthread_join(thread, NULL);
}

TEST(a_move_that_never_ends_is_given_up_and_a_child_has_none)
{
    int ticket = moves_begin(memory, 50);
    moves_await(memory, 1);
    assert_int_not_equal(moves_begin(memory, 1), ticket);
    moves_forked();
    assert_int_equal(moves_begin(memory, 1), ticket);
}

RUN_TESTS(cmocka_unit_test(the_next_user_of_the_memory_reports_second),
          cmocka_unit_test(a_move_that_never_ends_is_given_up_and_a_child_has_none))
