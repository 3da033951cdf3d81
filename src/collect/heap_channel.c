#include "collect/heap_channel.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "collect/exposed_file.h"

struct heap_channel {
    int fd;
    struct channel_memory *memory;
    struct exposed_file file;
};

static struct error *create_memory(struct heap_channel *channel)
{
    channel->fd = memfd_create("dwell-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (channel->fd < 0 || fchmod(channel->fd, 0600) || ftruncate(channel->fd, sizeof(*channel->memory)) ||
        fcntl(channel->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
        return error_system(errno, "cannot create the memory that allocations are reported through");
    void *memory = mmap(NULL, sizeof(*channel->memory), PROT_READ | PROT_WRITE, MAP_SHARED, channel->fd, 0);
    if (memory == MAP_FAILED)
        return error_system(errno, "cannot map the memory that allocations are reported through");
    channel->memory = memory;
    madvise(memory, sizeof(*channel->memory), MADV_DONTDUMP); /* it holds pieces of stacks */
    return NULL;
}

static void describe_namespace(struct channel_control *control)
{
    char folder[PROC_PATH_BYTES];
    struct stat status;
    if (stat("/proc/self/ns/pid", &status) == 0)
        control->pid_namespace = status.st_ino;
    if (proc_folder((uint32_t)getpid(), folder) && strtol(folder + strlen("/proc/"), NULL, 10) == getpid() &&
        stat(folder, &status) == 0)
        control->proc_device = status.st_dev;
}

struct error *heap_channel_create(struct heap_channel **ret)
{
    CLEANUP(heap_channel_destroy_pointer) struct heap_channel *channel = calloc(1, sizeof(*channel));
    TRY_ALLOC(channel);
    TRY(create_memory(channel));
    TRY(exposed_file_init(&channel->file, channel->fd));
    describe_namespace(&channel->memory->control);
    *ret = TAKE(channel);
    return NULL;
}

void heap_channel_destroy(struct heap_channel *channel)
{
    exposed_file_deinit(&channel->file);
    if (channel->memory)
        munmap(channel->memory, sizeof(*channel->memory));
    close_descriptor(&channel->fd);
    free(channel);
}

const char *heap_channel_path(const struct heap_channel *channel)
{
    return channel->file.path;
}

struct channel_memory *heap_channel_memory(const struct heap_channel *channel)
{
    return channel->memory;
}
