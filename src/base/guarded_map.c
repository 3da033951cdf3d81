#include "base/guarded_map.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

/* The handler walks the list of maps without a lock, so an entry is reused but never unlinked. */
struct guarded_map {
    _Atomic(uint8_t *) bytes; /* NULL in a free entry */
    atomic_size_t size;
    atomic_bool faulted;
    struct guarded_map *next, *next_free;
};

static struct {
    pthread_mutex_t lock;
    _Atomic(struct guarded_map *) first;
    struct guarded_map *first_free;
    struct sigaction previous_action;
    size_t page_bytes;
} guard = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool replace_with_zeroes(uintptr_t address)
{
    for (struct guarded_map *map = guard.first; map; map = map->next) {
        uint8_t *bytes = map->bytes;
        size_t size = map->size, offset = address - (uintptr_t)bytes;
        /* The last test catches an entry that another thread reused between the two loads. */
        if (!bytes || offset >= size || map->bytes != bytes)
            continue;
        offset -= offset % guard.page_bytes;
        map->faulted = true;
        return mmap(bytes + offset, size - offset, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
               MAP_FAILED;
    }
    return false;
}

static void handle_bus_error(int signal_number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    bool is_fault = info->si_code > 0;
    if (!is_fault || !replace_with_zeroes((uintptr_t)info->si_addr)) {
        /* Not ours. A fault happens again by itself on return. */
        sigaction(SIGBUS, &guard.previous_action, NULL);
        if (!is_fault)
            raise(signal_number);
    }
    errno = saved_errno;
}

static void install_handler(void)
{
    struct sigaction current, action = {.sa_sigaction = handle_bus_error, .sa_flags = SA_SIGINFO};
    if (sigaction(SIGBUS, NULL, &current) != 0 || current.sa_sigaction == handle_bus_error)
        return;
    guard.page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    guard.previous_action = current;
    sigaction(SIGBUS, &action, NULL);
}

static struct guarded_map *claim_entry(void)
{
    pthread_mutex_lock(&guard.lock);
    install_handler();
    struct guarded_map *map = guard.first_free;
    if (map) {
        guard.first_free = map->next_free;
    } else {
        map = calloc(1, sizeof(*map));
        if (map) {
            map->next = guard.first;
            guard.first = map;
        }
    }
    pthread_mutex_unlock(&guard.lock);
    return map;
}

struct error *guarded_map_create(int fd, size_t size, struct guarded_map **ret)
{
    uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return error_system(errno, "cannot be mapped");
    struct guarded_map *map = claim_entry();
    if (!map) {
        munmap(bytes, size);
        return error_no_memory();
    }
    map->faulted = false;
    map->size = size;
    map->bytes = bytes;
    *ret = map;
    return NULL;
}

void guarded_map_destroy(struct guarded_map *map)
{
    munmap(atomic_exchange(&map->bytes, NULL), map->size);
    pthread_mutex_lock(&guard.lock);
    map->next_free = guard.first_free;
    guard.first_free = map;
    pthread_mutex_unlock(&guard.lock);
}

const uint8_t *guarded_map_bytes(const struct guarded_map *map)
{
    return map->bytes;
}

bool guarded_map_faulted(const struct guarded_map *map)
{
    return map->faulted;
}
