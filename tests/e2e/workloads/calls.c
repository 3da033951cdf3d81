/* calls N SCENARIO...: known system calls, on files that it makes in the current folder and on loopback sockets. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static char bytes[4096];

static int create(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    REQUIRE(fd >= 0);
    return fd;
}

static void put(int fd, long size)
{
    REQUIRE(write(fd, bytes, size) == size);
}

static void ask_parent(long count)
{
    for (long i = 0; i < count; i++)
        syscall(SYS_getppid);
}

static void counted(long count)
{
    ask_parent(count);
    for (long i = 0; i < count; i++)
        rmdir("absent");
    rmdir("/dev/null");
    syscall(9999);
    usleep(50000);
}

/* "source" takes 5,000 bytes and gives 4,500; "sink" takes 3,300. */
static void transfers(long unused)
{
    int source = create("source"), sink = create("sink"), ends[2];
    struct iovec parts[] = {{bytes, 100}, {bytes, 300}};
    put(source, 4000);
    REQUIRE(writev(source, parts, 2) + pwrite(source, bytes, 200, 4400) + pwritev(source, parts, 2, 4600) == 1000);
    lseek(source, 0, SEEK_SET);
    REQUIRE(read(source, bytes, 500) + readv(source, parts, 2) + pread(source, bytes, 200, 0) == 1100);
    REQUIRE(preadv2(source, parts, 2, 0, 0) == 400);
    REQUIRE(sendfile(sink, source, NULL, 1000) + copy_file_range(source, NULL, sink, NULL, 1500, 0) == 2500);
    REQUIRE(pipe(ends) == 0 && splice(source, NULL, ends[1], NULL, 500, 0) + vmsplice(ends[1], parts, 2, 0) == 900);
    REQUIRE(splice(ends[0], NULL, sink, NULL, 800, 0) + vmsplice(ends[0], parts, 1, 0) == 900);
}

/* Connects, sends `size` bytes, and peeks at them before taking them. */
static void converse(void *address, socklen_t length, long size)
{
    int family = ((struct sockaddr *)address)->sa_family;
    int door = socket(family, SOCK_STREAM, 0), client = socket(family, SOCK_STREAM, 0);
    REQUIRE(!bind(door, address, length) && !listen(door, 4) && !getsockname(door, address, &length));
    REQUIRE(!connect(client, address, length) && send(client, bytes, size, 0) == size);
    int server = accept(door, NULL, NULL);
    REQUIRE(recv(server, bytes, size, MSG_PEEK) == size && recv(server, bytes, size, 0) == size);
}

static void sockets(long unused)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}}, for_tcp = address;
    struct sockaddr_un path = {AF_UNIX};
    converse(&for_tcp, sizeof(for_tcp), 10);
    strcat(getcwd(path.sun_path, sizeof(path.sun_path) - 5), "/door");
    converse(&path, sizeof(path), 30);

    int udp = socket(AF_INET, SOCK_DGRAM, 0);
    socklen_t length = sizeof(address);
    REQUIRE(!bind(udp, &address, length) && !getsockname(udp, &address, &length) && !connect(udp, &address, length));
    struct iovec parts[] = {{bytes, 7}, {bytes, 13}};
    struct mmsghdr messages[] = {{{.msg_iov = parts, .msg_iovlen = 1}}, {{.msg_iov = parts + 1, .msg_iovlen = 1}}};
    REQUIRE(sendmmsg(udp, messages, 2, 0) == 2 && recvmmsg(udp, messages, 2, 0, NULL) == 2);
}

static void odd_files(long unused)
{
    int fd = create("before");
    put(fd, 1);
    REQUIRE(rename("before", "after") == 0);
    put(fd, 2);
    unlink("after");
    put(fd, 3);
    put(memfd_create("scratch", 0), 4);
    put(create("new\nline\033[2J"), 5);
    put(eventfd(0, 0), 8);

    int outside = create("outside");
    char part[201] = {0};
    for (int depth = 0; depth < 3; depth++)
        REQUIRE(mkdir(memset(part, 'd', 200), 0700) == 0 && chdir(part) == 0);
    put(create("deep"), 6);
    REQUIRE(chroot(".") == 0);
    put(create("inside"), 7);
    put(outside, 9);
}

/* Each file takes over the descriptor, and on most file systems the inode, of the last. File I takes I % 100 bytes. */
static void churn(long count)
{
    for (long i = 0; i < count; i++) {
        char name[32];
        sprintf(name, "file%ld", i);
        int fd = create(name);
        put(fd, i % 100);
        close(fd);
        unlink(name);
    }
}

static void *replace_descriptor(void *ends)
{
    usleep(100000);
    REQUIRE(dup2(create("usurper"), ((int *)ends)[0]) >= 0);
    put(((int *)ends)[1], 11);
    return NULL;
}

static void replaced(long unused)
{
    int ends[2];
    pthread_t thread;
    REQUIRE(pipe(ends) == 0 && pthread_create(&thread, NULL, replace_descriptor, ends) == 0);
    REQUIRE(read(ends[0], bytes, 11) == 11);
    pthread_join(thread, NULL);
}

static void *work(void *count)
{
    prctl(PR_SET_NAME, "worker");
    ask_parent((long)count);
    return NULL;
}

static void run_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
    pthread_join(thread, NULL);
}

static void threads(long count)
{
    for (long i = 0; i < count; i++)
        run_thread(work, (void *)3);
}

static void forked(long count)
{
    if (fork() == 0) {
        ask_parent(2 * count);
        _exit(0);
    }
    wait(NULL);
}

static void *run_true(void *unused)
{
    execlp("true", "true", NULL);
    abort();
}

static void exec_from_thread(long unused)
{
    run_thread(run_true, NULL);
}

static void ignore(int signal)
{
}

static void interrupted(long unused)
{
    signal(SIGALRM, ignore);
    ualarm(100000, 0);
    pause();
}

static void refused(long count)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}));
    ask_parent(count);
}

/* Number 20 is getpid here, and writev among the 64-bit calls. */
static void old_interface(long count)
{
#ifdef __x86_64__
    for (long i = 0, number; number = 20, i < count; i++)
        __asm__ volatile("int $0x80" : "+a"(number) : : "r8", "r9", "r10", "r11", "memory");
#endif
}

/* To the second of the first two CPUs that it may use, and back, `count` times. */
static void hop(long count)
{
    cpu_set_t allowed, one;
    int cpus[2], found = 0;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    for (int cpu = 0; found < 2 && cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            cpus[found++] = cpu;
    REQUIRE(found == 2);
    for (long i = 0; i <= 2 * count; i++) {
        CPU_ZERO(&one);
        CPU_SET(cpus[i % 2], &one);
        REQUIRE(sched_setaffinity(0, sizeof(one), &one) == 0);
    }
}

static void doze(long unused)
{
    usleep(1000000);
}

static void await_line(long unused)
{
    REQUIRE(read(0, bytes, 1) == 1);
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(counted),
        SCENARIO(transfers),
        SCENARIO(sockets),
        SCENARIO(odd_files),
        SCENARIO(churn),
        SCENARIO(replaced),
        SCENARIO(threads),
        SCENARIO(forked),
        SCENARIO(exec_from_thread),
        SCENARIO(interrupted),
        SCENARIO(refused),
        SCENARIO(old_interface),
        SCENARIO(hop),
        SCENARIO(doze),
        SCENARIO(await_line),
        {0},
    };
    return run_scenarios(scenarios, argv);
}
