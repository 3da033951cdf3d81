/* What test_stepped.c runs, one instruction at a time. It calls all manner of code, briefly. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define FRAME static __attribute__((noinline))

static volatile int sink = 3;

FRAME void use(void *memory)
{
    __asm__ volatile("" : : "r"(memory) : "memory");
}

FRAME int format(void)
{
    char text[64];
    return snprintf(text, sizeof(text), "%d %s %.2f", sink, "text", 1.5) + (int)strlen(text);
}

FRAME void realigned(int size)
{
    _Alignas(128) char aligned[128];
    char variable[size];
    use(aligned);
    use(variable);
    sink++;
}

FRAME void variable_sized(int size)
{
    char variable[size];
    use(variable);
    realigned(size);
    use(variable);
}

FRAME int compare(const void *left, const void *right)
{
    variable_sized(sink);
    return *(const int *)left - *(const int *)right;
}

FRAME void handler(int number)
{
    struct timespec now;
    /* The vDSO reads CLOCK_MONOTONIC again if a tick came meanwhile, which under slow steps it always has. */
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    sink += number == 0;
}

FRAME void signals(void)
{
    static char alternate[32768];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof(alternate)}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    raise(SIGUSR2);
}

FRAME void *thread(void *argument)
{
    free(strdup(argument));
    return NULL;
}

FRAME void last_words(void)
{
    sink = format();
}

FRAME _Noreturn void finish(void)
{
    atexit(last_words);
    exit(0);
}

#ifdef JUMPS
static jmp_buf landing;
static ucontext_t outside, inside;

FRAME void jump(void)
{
    longjmp(landing, 1);
}

FRAME void coroutine(void)
{
    swapcontext(&inside, &outside);
    sink = format();
}

FRAME void work(void)
{
    static char stack[32768];
    if (!setjmp(landing))
        jump();

    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    inside.uc_link = &outside;
    makecontext(&inside, coroutine, 0);
    swapcontext(&outside, &inside);
    swapcontext(&outside, &inside);

    if (!vfork())
        _exit(0);
    wait(NULL);
}
#elif defined(ASSEMBLY)
static void *find(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_LAZY), *function = handle ? dlsym(handle, name) : NULL;
    if (!function)
        _exit(77);
    return function;
}

/* GMP's assembly has no CFI, and OpenSSL's has unusual CFI. Only what follows the stop is stepped through. */
FRAME void work(void)
{
    static unsigned long in[64], out[128], key[64];
    void (*multiply)(void *, void *, long, void *, long) = find("libgmp.so.10", "__gmpn_mul");
    void (*divide)(void *, long, void *, long, unsigned long) = find("libgmp.so.10", "__gmpn_divrem_1");
    void (*begin_sha512)(void *) = find("libcrypto.so.3", "SHA512_Init");
    void (*add_sha512)(void *, void *, size_t) = find("libcrypto.so.3", "SHA512_Update");
    void (*set_aes_key)(void *, int, void *) = find("libcrypto.so.3", "AES_set_encrypt_key");
    void (*encrypt_aes)(void *, void *, void *) = find("libcrypto.so.3", "AES_encrypt");
    memset(in, 0x5a, sizeof(in));

    raise(SIGSTOP);
    multiply(out, in, 32, in + 32, 32);
    divide(out, 0, in, 16, 1000003);
    begin_sha512(key);
    add_sha512(key, in, 128);
    set_aes_key(in, 128, key);
    encrypt_aes(in, out, key);
    _exit(0);
}
#else
FRAME void work(void)
{
    pthread_t other;
    qsort((int[]){3, 1, 2}, 3, sizeof(int), compare);
    signals();
    pthread_create(&other, NULL, thread, "text");
    pthread_join(other, NULL);
}
#endif

int main(int count, char **arguments)
{
#ifndef ASSEMBLY
    if (count > 1 && !strcmp(arguments[1], "stop"))
        raise(SIGSTOP);
#endif
    work();
    finish();
}
