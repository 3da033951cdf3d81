#include "collect/surveyor.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

/* While the ring is too full for the survey to go on. */
#define PAUSE_US 500

/* What the thread uses. Whichever of the two lets go of it last frees it. */
struct survey_job {
    atomic_int holders;
    int wake_fd;
    atomic_int iterator_fd; /* while a survey is under way; otherwise -1 */
    atomic_int niceness;    /* of the thread that asked for it */
};

struct surveyor {
    struct sampler_control *control;
    int link_fd;
    struct survey_job *job;
    uint64_t most_without_room;
};

/* The program writes nothing to the iterator, so a read ends only with the tasks, or to pause. */
static bool must_pause(int iterator_fd)
{
    char nothing;
    return read(iterator_fd, &nothing, 1) < 0 && (errno == EAGAIN || errno == EINTR);
}

static void let_go(struct survey_job *job)
{
    if (--job->holders > 0)
        return;
    close_descriptor(&job->wake_fd);
    if (job->iterator_fd >= 0)
        close(job->iterator_fd);
    free(job);
}

static void *run(void *context)
{
    struct survey_job *job = context;
    pthread_setname_np(pthread_self(), "dwell survey");
    for (eventfd_t count; job->holders > 1;) {
        if (eventfd_read(job->wake_fd, &count) != 0 || job->iterator_fd < 0)
            continue;
        /* Copying a stack takes the target's mmap_lock, which must not stay held while this thread waits for a CPU. */
        setpriority(PRIO_PROCESS, 0, job->niceness);
        while (job->holders > 1 && must_pause(job->iterator_fd))
            usleep(PAUSE_US);
        close(atomic_exchange(&job->iterator_fd, -1));
    }
    let_go(job);
    return NULL;
}

struct error *surveyor_create(struct bpf_sampler *sampler, struct surveyor **ret)
{
    CLEANUP(surveyor_destroy_pointer) struct surveyor *surveyor = calloc(1, sizeof(*surveyor));
    TRY_ALLOC(surveyor);
    surveyor->control = bpf_sampler_control(sampler);
    surveyor->link_fd = bpf_sampler_survey_link(sampler);
    TRY_ALLOC(surveyor->job = malloc(sizeof(*surveyor->job)));
    *surveyor->job = (struct survey_job){.holders = 1, .wake_fd = eventfd(0, EFD_CLOEXEC), .iterator_fd = -1};
    if (surveyor->job->wake_fd < 0)
        return error_system(errno, "eventfd");

    pthread_t thread;
    surveyor->job->holders = 2;
    int code = pthread_create(&thread, NULL, run, surveyor->job);
    if (code) {
        surveyor->job->holders = 1;
        return error_system(code, "cannot start a thread");
    }
    pthread_detach(thread);
    *ret = TAKE(surveyor);
    return NULL;
}

void surveyor_destroy(struct surveyor *surveyor)
{
    if (surveyor->job) {
        /* The thread may free the job as soon as it is the only holder. */
        AUTO_CLOSE int wake_fd = dup(surveyor->job->wake_fd);
        let_go(surveyor->job);
        eventfd_write(wake_fd, 1);
    }
    free(surveyor);
}

/* Each survey counts the same threads again. */
static void note_threads_without_room(struct surveyor *surveyor)
{
    uint64_t count = __atomic_load_n(&surveyor->control->threads_without_room, __ATOMIC_RELAXED);
    surveyor->most_without_room = MAX(surveyor->most_without_room, count);
}

static int open_iterator(struct surveyor *surveyor, bool only_discovers, uint64_t least_ns)
{
    note_threads_without_room(surveyor);
    surveyor->control->threads_without_room = 0;
    surveyor->control->survey_only_discovers = only_discovers;
    surveyor->control->survey_least_ns = least_ns;
    int fd = bpf_iter_create(surveyor->link_fd);
    return fd < 0 ? -1 : fd;
}

void surveyor_follow_threads(struct surveyor *surveyor)
{
    __atomic_store_n(&surveyor->control->follows_threads, true, __ATOMIC_SEQ_CST);
    AUTO_CLOSE int fd = open_iterator(surveyor, true, 0);
    while (must_pause(fd))
        continue;
}

void surveyor_begin(struct surveyor *surveyor, uint64_t least_ns)
{
    if (surveyor_is_busy(surveyor))
        return;
    surveyor->job->niceness = getpriority(PRIO_PROCESS, 0);
    surveyor->job->iterator_fd = open_iterator(surveyor, false, least_ns);
    eventfd_write(surveyor->job->wake_fd, 1);
}

bool surveyor_is_busy(struct surveyor *surveyor)
{
    return surveyor->job->iterator_fd >= 0;
}

uint64_t surveyor_lost_threads(struct surveyor *surveyor)
{
    note_threads_without_room(surveyor);
    return MAX(surveyor->most_without_room, __atomic_load_n(&surveyor->control->forks_without_room, __ATOMIC_RELAXED));
}
