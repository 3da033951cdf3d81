/*
 * switches pipe|condition: two threads on one CPU take turns, and do nothing else. For each byte of its input it
 * prints how many rounds they have played.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_long rounds;
static int pipes[2][2];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static long turn;

static void *play_by_pipe(void *player)
{
    long own = (long)player;
    char byte = 0;
    for (long round = 0;; round++) {
        if (((own || round) && read(pipes[own][0], &byte, 1) != 1) || write(pipes[!own][1], &byte, 1) != 1)
            abort();
        atomic_store_explicit(&rounds, round, memory_order_relaxed);
    }
}

static void *play_by_condition(void *player)
{
    for (long round = 0;; round++) {
        pthread_mutex_lock(&lock);
        while (turn != (long)player)
            pthread_cond_wait(&changed, &lock);
        turn = !turn;
        pthread_mutex_unlock(&lock);
        pthread_cond_signal(&changed);
        atomic_store_explicit(&rounds, round, memory_order_relaxed);
    }
}

int main(int argc, char **argv)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (argc != 2 || sched_setaffinity(0, sizeof(one), &one) || pipe(pipes[0]) || pipe(pipes[1]))
        return 1;
    void *(*play)(void *) = strcmp(argv[1], "pipe") == 0 ? play_by_pipe : play_by_condition;
    pthread_t first, second;
    if (pthread_create(&first, NULL, play, NULL) || pthread_create(&second, NULL, play, (void *)1))
        return 1;
    while (getchar() != EOF)
        dprintf(STDOUT_FILENO, "%ld\n", atomic_load(&rounds));
    return 0;
}
