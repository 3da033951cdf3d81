/*
 * hazards SCENE [LIBRARY]: allocates where that is awkward for a hook, checks that all is as usual, and prints "done".
 * Every call of allocate() takes 64 KiB and frees it. With -DLIBRARY it is a library whose constructor calls that.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <limits.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

enum {
    SIZE = 64 << 10,
    ROUNDS = 100,
};

static FRAME void allocate(void)
{
    void *block = malloc(SIZE);
    USE(block);
    REQUIRE(block);
    free(block);
}

#ifdef LIBRARY
__attribute__((constructor)) static FRAME void construct(void)
{
    allocate();
}
#else
static const char *library;
static volatile bool is_over;
static volatile int signals;

static void *churn(void *unused)
{
    while (!is_over) {
        void *block = realloc(malloc(100), 5000);
        USE(block);
        free(block);
        usleep(20);
    }
    return unused;
}

static void beside(void *(*background)(void *), void (*work)(void))
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, background, NULL));
    for (int i = 0; i < ROUNDS; i++)
        work();
    is_over = true;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static void open_and_close(void)
{
    void *handle = dlopen(library, RTLD_NOW);
    REQUIRE(handle && !dlsym(handle, "absent"));
    free(malloc(SIZE));
    REQUIRE(strstr(dlerror(), "absent") && !dlclose(handle) && !dlerror());
}

static int allocate_briefly(struct dl_phdr_info *object, size_t size, void *unused)
{
    void *block = malloc(size);
    USE(block);
    free(block);
    return 0;
}

static void *iterate(void *unused)
{
    for (; !is_over; usleep(100))
        dl_iterate_phdr(allocate_briefly, NULL);
    return unused;
}

static void loader(void)
{
    beside(iterate, open_and_close);
}

static void fork_once(void)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        allocate();
        _exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void forks(void)
{
    beside(churn, fork_once);
}

/* malloc is not safe here, with or without a hook, while it is what has been interrupted. mmap is. */
static void map_and_unmap(int number)
{
    void *mapping = mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mapping != MAP_FAILED && !munmap(mapping, SIZE));
    signals++;
}

static void allocate_on_signal(int number)
{
    allocate();
}

static void handlers(void)
{
    static char stack[32 << 10];
    REQUIRE(!sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL));
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = allocate_on_signal, .sa_flags = SA_ONSTACK}, NULL);
    for (int i = 0; i < ROUNDS; i++)
        raise(SIGUSR1);
    signal(SIGALRM, map_and_unmap);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (int i = 0; i < 50000 && signals < 500; i++) {
        void *block = realloc(malloc(100), 5000);
        USE(block);
        free(block);
    }
    signal(SIGALRM, SIG_IGN);
}

static pthread_key_t key;

static void allocate_at_exit(void *block)
{
    allocate();
    free(block);
}

static void *end_at_once(void *unused)
{
    pthread_setspecific(key, malloc(100));
    return unused;
}

/* A pending cancellation must not strike inside malloc. */
static void *use_most_of_the_stack(void *unused)
{
    char filling[6 << 10];
    USE(filling);
    pthread_cancel(pthread_self());
    allocate();
    USE(filling);
    return unused;
}

static void run_threads(void *(*start)(void *), size_t stack_bytes)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    REQUIRE(!pthread_attr_setstacksize(&attributes, stack_bytes));
    for (int i = 0; i < ROUNDS; i++) {
        pthread_t thread;
        void *result;
        REQUIRE(!pthread_create(&thread, &attributes, start, NULL) && !pthread_join(thread, &result) && !result);
    }
}

static void thread_exit(void)
{
    pthread_key_create(&key, allocate_at_exit);
    run_threads(end_at_once, 1 << 20);
}

static void small_stacks(void)
{
    allocate_briefly(NULL, 1, NULL); /* the loader's lazy binding takes more stack than the hook */
    run_threads(use_most_of_the_stack, 16 << 10);
}

static void state(void)
{
    feclearexcept(FE_ALL_EXCEPT);
    for (int i = 0; i < ROUNDS; i++) {
        errno = EDOM;
        allocate();
        REQUIRE(errno == EDOM && !fetestexcept(FE_ALL_EXCEPT));
    }
}

static void no_descriptors(void)
{
    closefrom(STDERR_FILENO + 1);
    close(STDIN_FILENO);
    for (int i = 0; i < ROUNDS; i++)
        allocate();
    REQUIRE(dup(STDOUT_FILENO) == STDIN_FILENO && dup(STDOUT_FILENO) == STDERR_FILENO + 1);
}

static void allocate_in_rounds(void)
{
    for (int i = 0; i < ROUNDS; i++)
        allocate();
}

/* On a coroutine's stack, with nothing readable above it, in a sandbox that is the death of a debugger. */
static void coroutine(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){.len = 4, .filter = rules});
    char *stack = mmap(NULL, 2 * SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ucontext_t outer, inner;
    REQUIRE(!mprotect(stack, SIZE, PROT_READ | PROT_WRITE) && !getcontext(&inner));
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = SIZE};
    inner.uc_link = &outer;
    makecontext(&inner, allocate_in_rounds, 0);
    REQUIRE(!swapcontext(&outer, &inner));
}

static void threaded_coroutine(void)
{
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, churn, NULL));
    coroutine();
}

/* Its recorder is stopped meanwhile. Each block is all but sure to be sampled, and the channel cannot hold them. */
static void unattended(void)
{
    kill(getppid(), SIGSTOP);
    for (int i = 0; i < 1000000; i++)
        allocate();
    kill(getppid(), SIGCONT);
}

/* More than the channel holds, and then a new program. */
static void orphan(void)
{
    pid_t parent = getppid();
    allocate();
    puts("ready");
    fflush(stdout);
    while (getppid() == parent)
        usleep(1000);
    for (int i = 0; i < 1000000; i++)
        allocate();
    REQUIRE(system("true") == 0);
}

static void cxx_library(void)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
    REQUIRE(handle && ((int (*)(void))dlsym(handle, "use_new"))() == 0);
}

static long status_kib(const char *label)
{
    char text[4096] = "";
    int fd = open("/proc/self/status", O_RDONLY);
    REQUIRE(read(fd, text, sizeof(text) - 1) > 0 && !close(fd));
    return atol(strstr(text, label) + strlen(label));
}

/* The limit has room for this program, but not for the hook, nor for 16 MiB more. */
static void locked(void)
{
    enum {
        LIMIT_KIB = 8 << 10
    };
    static char untouched[1 << 20];
    unsigned char is_resident;
    REQUIRE(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){LIMIT_KIB << 10, LIMIT_KIB << 10}));
    REQUIRE(mlockall(MCL_CURRENT | 64) && errno == EINVAL);
    void *large = mmap(NULL, 16 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(geteuid() == 0 || (mlockall(MCL_CURRENT) && errno == ENOMEM && !status_kib("VmLck:")));
    REQUIRE(!munmap(large, 16 << 20) && !mlockall(MCL_CURRENT | MCL_FUTURE));
    REQUIRE(!mincore((void *)((uintptr_t)&untouched[1 << 19] & -4096), 1, &is_resident) && is_resident & 1);
    long locked_kib = status_kib("VmLck:");
    REQUIRE(locked_kib > 2048 && locked_kib < LIMIT_KIB && status_kib("VmRSS:") < 2 * LIMIT_KIB);
    REQUIRE(mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    REQUIRE(status_kib("VmLck:") == locked_kib + 1024 && !mlockall(MCL_CURRENT));
    REQUIRE(mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    REQUIRE(status_kib("VmLck:") == locked_kib + 1024);
    allocate();
}

#define SCENE(name) (strcmp(argv[1], #name) == 0 && (name(), true))

int main(int argc, char **argv)
{
    library = argv[argc - 1];
    REQUIRE(!dlerror());
    REQUIRE(SCENE(allocate) || SCENE(loader) || SCENE(forks) || SCENE(handlers) || SCENE(thread_exit) ||
            SCENE(small_stacks) || SCENE(state) || SCENE(no_descriptors) || SCENE(orphan) || SCENE(cxx_library) ||
            SCENE(coroutine) || SCENE(threaded_coroutine) || SCENE(unattended) || SCENE(locked));
    puts("done");
    return 0;
}
#endif
