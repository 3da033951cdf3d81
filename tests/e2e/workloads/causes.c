/* The ways to wait that are not futexes. Each scene's name begins with its cause. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <netinet/in.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "scenes.h"

#define CHECK(result) ((result) < 0 ? (perror(#result), exit(1)) : (void)0)

static const struct timespec hold_time = {0, HOLD_MS * 1000000L};
static int idle[2], pipe_ends[2], full_ends[2], local_ends[2], terminal[2], tcp[2], listener, event_fd, queue,
    semaphores;
static struct sockaddr_in address = {.sin_family = AF_INET};

static void receive(int fd)
{
    char bytes[8];
    CHECK(read(fd, bytes, sizeof(bytes)));
}

static void send_late(int fd)
{
    hold();
    CHECK(write(fd, "1234567\n", 8));
}

#define CHANNEL(name, from, to)    \
    static void read_##name(void)  \
    {                              \
        receive(from);             \
    }                              \
    static void write_##name(void) \
    {                              \
        send_late(to);             \
    }

CHANNEL(pipe, pipe_ends[0], pipe_ends[1])
CHANNEL(local, local_ends[0], local_ends[1])
CHANNEL(tcp, tcp[0], tcp[1])
CHANNEL(terminal, terminal[1], terminal[0])
CHANNEL(eventfd, event_fd, event_fd)

static void sleep_nano(void)
{
    nanosleep(&hold_time, NULL);
}

static void sleep_select(void)
{
    select(0, NULL, NULL, NULL, &(struct timeval){0, HOLD_MS * 1000L});
}

static void sleep_poll(void)
{
    poll(NULL, 0, HOLD_MS);
}

static void sleep_signal(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR2);
    sigtimedwait(&signals, NULL, &hold_time);
}

static void sleep_timerfd(void)
{
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value = hold_time}, NULL);
    receive(timer);
}

static void poll_poll(void)
{
    poll(&(struct pollfd){idle[0], POLLIN}, 1, HOLD_MS);
}

static void poll_select(void)
{
    fd_set set = {0};
    FD_SET(idle[0], &set);
    select(idle[0] + 1, &set, NULL, NULL, &(struct timeval){0, HOLD_MS * 1000L});
}

static void poll_epoll(void)
{
    epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, HOLD_MS);
}

static void poll_uring(void)
{
    int ring = (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    struct io_uring_getevents_arg timeout = {.ts = (uintptr_t)&hold_time};
    syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &timeout, sizeof(timeout));
}

static aio_context_t aio;

static void disk_aio(void)
{
    syscall(SYS_io_getevents, aio, 1, 1, &(struct io_event){0}, &hold_time);
}

static void overfill_pipe(void)
{
    static char bytes[8192];
    CHECK(fcntl(full_ends[1], F_SETPIPE_SZ, sizeof(bytes) / 2));
    CHECK(write(full_ends[1], bytes, sizeof(bytes)));
}

static void drain_pipe(void)
{
    char bytes[4096];
    hold();
    CHECK(read(full_ends[0], bytes, sizeof(bytes)));
}

static void open_fifo(void)
{
    CHECK(open("fifo", O_RDONLY));
}

static void open_fifo_late(void)
{
    hold();
    CHECK(open("fifo", O_WRONLY));
}

static void receive_message(void)
{
    CHECK(msgrcv(queue, (long[2]){0}, 1, 0, 0));
}

static void send_message(void)
{
    hold();
    CHECK(msgsnd(queue, (long[2]){1}, 1, 0));
}

static void lower_semaphore(void)
{
    semtimedop(semaphores, &(struct sembuf){.sem_op = -1}, 1, &hold_time);
}

static int connect_to_listener(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(fd, (struct sockaddr *)&address, sizeof(address)));
    return fd;
}

static void accept_one(void)
{
    CHECK(accept(listener, NULL, NULL));
}

static void connect_late(void)
{
    hold();
    connect_to_listener();
}

static void take_flock(void)
{
    CHECK(flock(open("flocked", O_RDWR | O_CREAT, 0600), LOCK_EX));
}

static void hold_flock(void)
{
    int fd = open("flocked", O_RDWR | O_CREAT, 0600);
    CHECK(flock(fd, LOCK_EX));
    hold();
    CHECK(flock(fd, LOCK_UN));
}

static void lock_range(int fd, short type)
{
    CHECK(fcntl(fd, F_OFD_SETLKW, &(struct flock){.l_type = type}));
}

static void take_range(void)
{
    lock_range(open("ranges", O_RDWR | O_CREAT, 0600), F_WRLCK);
}

static void hold_range(void)
{
    int fd = open("ranges", O_RDWR | O_CREAT, 0600);
    lock_range(fd, F_WRLCK);
    hold();
    lock_range(fd, F_UNLCK);
}

static void nap_and_exit(void)
{
    prctl(PR_SET_NAME, "partner");
    syscall(SYS_nanosleep, &hold_time, NULL);
    _exit(0);
}

static pid_t fork_napper(void)
{
    pid_t pid = fork();
    if (!pid)
        nap_and_exit();
    return pid;
}

static void child_waitpid(void)
{
    waitpid(fork_napper(), NULL, 0);
}

static void child_pidfd(void)
{
    waitid(P_PIDFD, (id_t)syscall(SYS_pidfd_open, fork_napper(), 0), &(siginfo_t){0}, WEXITED);
}

static void child_vfork(void)
{
    if (!vfork())
        nap_and_exit();
}

static void child_spawn(void)
{
    pid_t pid;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 0, "gate", O_RDONLY, 0);
    posix_spawn(&pid, "/nonexistent", &actions, NULL, (char *[]){NULL}, NULL);
}

static void open_gate_late(void)
{
    hold();
    CHECK(open("gate", O_WRONLY));
}

static volatile char *missing_page;

static void touch_page(void)
{
    (void)*missing_page;
}

static void supply_page_late(void)
{
    missing_page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct uffdio_range range = {(uintptr_t)missing_page, 4096};
    int fd = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    ioctl(fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API});
    ioctl(fd, UFFDIO_REGISTER, &(struct uffdio_register){range, UFFDIO_REGISTER_MODE_MISSING});
    hold();
    ioctl(fd, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){range});
}

static void set_up(void)
{
    CHECK(pipe(idle) | pipe(pipe_ends) | pipe(full_ends) | socketpair(AF_UNIX, SOCK_STREAM, 0, local_ends));
    CHECK(openpty(&terminal[0], &terminal[1], NULL, NULL, NULL));
    CHECK(event_fd = eventfd(0, 0));
    CHECK(mkfifo("fifo", 0600) | mkfifo("gate", 0600));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&address, sizeof(address)) | listen(listener, 1));
    CHECK(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}));
    tcp[1] = connect_to_listener();
    CHECK(tcp[0] = accept(listener, NULL, NULL));
    CHECK(queue = msgget(IPC_PRIVATE, 0600));
    CHECK(semaphores = semget(IPC_PRIVATE, 1, 0600));
    syscall(SYS_io_setup, 1, &aio);
}

/* A scene that the kernel was built without, or does not allow, waits for no time. */
int main(void)
{
    static const struct scene scenes[] = {
        {"sleep_nano", sleep_nano},
        {"sleep_select", sleep_select},
        {"sleep_poll", sleep_poll},
        {"sleep_signal", sleep_signal},
        {"sleep_timerfd", sleep_timerfd},
        {"poll_poll", poll_poll},
        {"poll_select", poll_select},
        {"poll_epoll", poll_epoll},
        {"poll_uring", poll_uring},
        {"disk_aio", disk_aio},
        {"pipe_read", read_pipe, write_pipe},
        {"pipe_write", overfill_pipe, drain_pipe},
        {"pipe_fifo", open_fifo, open_fifo_late},
        {"pipe_queue", receive_message, send_message},
        {"network_local", read_local, write_local},
        {"network_tcp", read_tcp, write_tcp},
        {"network_accept", accept_one, connect_late},
        {"other_terminal", read_terminal, write_terminal},
        {"condition_event", read_eventfd, write_eventfd},
        {"condition_sysv", lower_semaphore},
        {"lock_flock", take_flock, hold_flock},
        {"lock_range", take_range, hold_range},
        {"child_waitpid", child_waitpid},
        {"child_pidfd", child_pidfd},
        {"child_vfork", child_vfork},
        {"child_spawn", child_spawn, open_gate_late},
        {"fault_user", touch_page, supply_page_late},
    };
    set_up();
    play(scenes, sizeof(scenes) / sizeof(*scenes));
    msgctl(queue, IPC_RMID, NULL);
    semctl(semaphores, 0, IPC_RMID);
}
