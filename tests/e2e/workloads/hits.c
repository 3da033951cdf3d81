/* Makes known numbers of system calls from known stacks: hits COUNT SCENE... */
#include <arpa/inet.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static long count;

FRAME static void ask(long times, long number)
{
    while (times--)
        syscall(number, 0);
}

FRAME static void once(void)
{
    ask(count, SYS_getppid);
    ask(7, SYS_getpgid);
}

FRAME static void *twice(void *unused)
{
    ask(2 * count, SYS_getppid);
    return unused;
}

FRAME static void thrice(void)
{
    ask(3 * count, SYS_getppid);
}

/* In this thread, in another, and in a child. */
FRAME static void family(void)
{
    once();
    pthread_t thread;
    pthread_create(&thread, NULL, twice, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        thrice();
        _exit(0);
    }
    wait(NULL);
}

FRAME static void slowly(void)
{
    for (long i = 0; i < count; i++) {
        ask(1, SYS_getppid);
        usleep(10000);
    }
}

/* To a port of the loopback interface that has just been given up. */
FRAME static void drops(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int sender = socket(AF_INET, SOCK_DGRAM, 0), receiver = socket(AF_INET, SOCK_DGRAM, 0);
    if (bind(sender, (void *)&address, sizeof(address)) || bind(receiver, (void *)&address, sizeof(address)) ||
        getsockname(receiver, (void *)&address, &(socklen_t){sizeof(address)}))
        abort();
    close(receiver);
    for (long i = 0; i < count; i++)
        sendto(sender, "", 1, 0, (void *)&address, sizeof(address));
}

/* Each child is woken once, by its parent. */
FRAME static void forks(void)
{
    for (long i = 0; i < count; i++) {
        if (fork() == 0)
            _exit(0);
        wait(NULL);
    }
}

FRAME static void spin(void)
{
    while (clock() < CLOCKS_PER_SEC / 10) {
        for (volatile int i = 0; i < 100000; i++) {
        }
    }
}

FRAME static void await_input(void)
{
    char byte;
    if (read(STDIN_FILENO, &byte, 1) < 0)
        abort();
}

int main(int argument_count, char **arguments)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"once", once},   {"family", family}, {"slowly", slowly},    {"drops", drops},
                  {"forks", forks}, {"spin", spin},     {"await", await_input}};
    count = atol(arguments[1]);
    for (int i = 2; i < argument_count; i++) {
        for (size_t j = 0; j < sizeof(scenes) / sizeof(*scenes); j++) {
            if (strcmp(arguments[i], scenes[j].name) == 0)
                scenes[j].play();
        }
    }
    return 0;
}
