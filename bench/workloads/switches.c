/*
 * switches pipe|condition ROUNDS: two threads on one CPU take turns, and do nothing else. It begins when its input
 * gives a byte or ends, so that a profiler can attach first, and prints the nanoseconds that a turn took.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static long rounds;
static int pipes[2][2];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static long turn;

static void *play_by_pipe(void *player)
{
    long own = (long)player;
    char byte = 0;
    for (long round = 0; round < rounds; round++) {
        if (((own || round) && read(pipes[own][0], &byte, 1) != 1) || write(pipes[!own][1], &byte, 1) != 1)
            abort();
    }
    return NULL;
}

static void *play_by_condition(void *player)
{
    for (long round = 0; round < rounds; round++) {
        pthread_mutex_lock(&lock);
        while (turn != (long)player)
            pthread_cond_wait(&changed, &lock);
        turn = !turn;
        pthread_mutex_unlock(&lock);
        pthread_cond_signal(&changed);
    }
    return NULL;
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    char byte;
    if (argc != 3 || sched_setaffinity(0, sizeof(one), &one) || pipe(pipes[0]) || pipe(pipes[1]) ||
        read(STDIN_FILENO, &byte, 1) < 0)
        return 1;
    rounds = atol(argv[2]);
    void *(*play)(void *) = strcmp(argv[1], "pipe") == 0 ? play_by_pipe : play_by_condition;

    double start_ns = now_ns();
    pthread_t other;
    if (pthread_create(&other, NULL, play, (void *)1))
        return 1;
    play(NULL);
    pthread_join(other, NULL);
    printf("%f\n", (now_ns() - start_ns) / (2 * (double)rounds));
    return 0;
}
