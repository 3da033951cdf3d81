#include "hook/report.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hook/hook.h"
#include "hook/report_arch.h"
#include "hook/report_stack.h"
#include "hook/report_walk.h"

_Static_assert(sizeof(struct channel_record) + WALK_AND_COPY_BYTES <= CHANNEL_RECORD_BYTES, "a lane has that to spare");

static struct channel_memory *channel;

/* By plain system calls: the hook stands in for mmap, and open and close are points of cancellation. */
static struct channel_memory *map_channel(const char *path)
{
    /* If the recorder has gone, another process may have its id, and anything at all open under this name. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size != sizeof(*channel))
        return NULL;
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return NULL;
    int seals = fcntl((int)fd, F_GET_SEALS);
    struct channel_memory *memory = MAP_FAILED;
    if (seals > 0 && seals & F_SEAL_SHRINK)
        memory = (void *)syscall(SYS_mmap, NULL, sizeof(*memory), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0L);
    syscall(SYS_close, fd);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, sizeof(*memory), MADV_DONTDUMP);
    uintptr_t read_only = round_up_to_page((uintptr_t)memory->sets);
    mprotect((void *)read_only, (uintptr_t)(memory + 1) - read_only, PROT_READ);
    return memory;
}

static bool join(struct channel_memory *memory)
{
    struct channel_control *control = &memory->control;
    if (control->magic != CHANNEL_MAGIC || !self_init(control)) {
        syscall(SYS_munmap, memory, sizeof(*memory));
        return false;
    }
    stack_init();
    walk_begin_generation(control);
    lane_release_all(memory, self_reporter(control)->pid);
    __atomic_store_n(&channel, memory, __ATOMIC_RELEASE);
    return true;
}

bool report_connect(const char *path, uint64_t *interval_ret)
{
    int saved_errno = errno;
    struct channel_memory *memory = map_channel(path);
    bool is_connected = memory && join(memory);
    if (is_connected)
        *interval_ret = memory->control.interval_bytes;
    errno = saved_errno;
    return is_connected;
}

static const struct reporter *identify(void)
{
    if (self_refresh(&channel->control))
        walk_begin_generation(&channel->control);
    return self_reporter(&channel->control);
}

void report_forked(void)
{
    int saved_errno = errno;
    if (report_is_wanted())
        identify();
    errno = saved_errno;
}

const struct channel_memory *report_channel(void)
{
    return channel;
}

bool report_is_wanted(void)
{
    return channel && __atomic_load_n(&channel->control.phase, __ATOMIC_RELAXED) != CHANNEL_OVER &&
           !(__atomic_load_n(&channel->control.recorder, __ATOMIC_RELAXED) & CHANNEL_RECORDER_DIED);
}

static bool claim_for_allocation(struct walk_request *request, struct lane_claim *ret)
{
    const struct reporter *reporter = request->reporter;
    size_t header_bytes = sizeof(struct channel_record);
    if (!reporter->pid)
        return false;
    request->may_copy = lane_claim(channel, reporter, header_bytes + WALK_AND_COPY_BYTES, LIMIT_WITH_COPY, ret);
    request->runs_python = python_find_own(channel, reporter->pid, &request->python);
    size_t walk_bytes = WALK_BYTES + (request->runs_python ? PYTHON_WALK_BYTES : 0);
    return request->may_copy || lane_claim(channel, reporter, header_bytes + walk_bytes, LIMIT_OF_ALLOCATIONS, ret);
}

bool report_allocation(const struct report_block *block, const void *caller)
{
    if (!channel || !channel_is_recording(&channel->control))
        return false;
    uint8_t halvings = lane_halvings(&channel->control, block->size_bytes);
    if (block->lot % (1U << halvings)) {
        __atomic_fetch_add(&channel->control.thinned_blocks, 1, __ATOMIC_RELAXED);
        return false;
    }
    int saved_errno = errno;
    struct walk_request request;
    request.reporter = identify();
    request.caller = (uintptr_t)caller;
    struct lane_claim claim;
    bool has_room = claim_for_allocation(&request, &claim);
    if (has_room) {
        bool missed;
        capture_registers(request.registers);
        size_t stack_bytes = walk_describe(channel, &claim, &request, &missed);
        *claim.record = (struct channel_record){
            .time_ns = self_now_ns(),
            .address = block->address,
            .size_bytes = block->size_bytes,
            .pid = request.reporter->pid,
            .tid = request.reporter->tid,
            .kind = CHANNEL_ALLOCATION,
            .mapped = block->mapped,
            .halvings = halvings,
        };
        lane_commit(channel, &claim, (uint32_t)(sizeof(struct channel_record) + stack_bytes), missed);
    } else {
        __atomic_fetch_add(&channel->control.lost_blocks, 1, __ATOMIC_RELAXED);
    }
    errno = saved_errno;
    return has_room;
}

static void lose_free(struct channel_control *control, uint32_t pid)
{
    uint32_t *slot = &control->losers[pid % CHANNEL_LOSERS], found = 0;
    __atomic_fetch_add(&control->lost_frees, 1, __ATOMIC_RELAXED);
    if (!__atomic_compare_exchange_n(slot, &found, pid, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST) && found != pid)
        __atomic_store_n(slot, CHANNEL_MANY_LOSERS, __ATOMIC_SEQ_CST);
}

/* Fills in who and when. Returns the pid if there was no room, and otherwise 0. */
static uint32_t send_without_stack(struct channel_record record)
{
    int saved_errno = errno;
    const struct reporter *reporter = identify();
    struct lane_claim claim;
    bool has_room = reporter->pid && lane_claim(channel, reporter, sizeof(record), LIMIT_OF_FREES, &claim);
    if (has_room) {
        record.time_ns = self_now_ns();
        record.pid = reporter->pid;
        record.tid = reporter->tid;
        *claim.record = record;
        lane_commit(channel, &claim, sizeof(record), false);
    }
    errno = saved_errno;
    return has_room ? 0 : reporter->pid;
}

void report_greeting(void)
{
    if (report_is_wanted())
        send_without_stack((struct channel_record){.kind = CHANNEL_GREETING});
}

static void report_release(uint64_t address, uint64_t size_bytes, bool mapped)
{
    if (!channel || !channel_is_recording(&channel->control))
        return;
    uint32_t loser = send_without_stack(
        (struct channel_record){.address = address, .size_bytes = size_bytes, .kind = CHANNEL_FREE, .mapped = mapped});
    if (loser)
        lose_free(&channel->control, loser);
}

void report_free(uint64_t address)
{
    report_release(address, 0, false);
}

void report_unmap(uint64_t address, uint64_t size_bytes)
{
    report_release(address, size_bytes, true);
}

void report_unloaded(void)
{
    if (channel)
        walk_distrust_mappings(&channel->control);
}
