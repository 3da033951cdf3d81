#include "hook/report_python.h"

#include <pthread.h>

#include "abi/python_walk.h"
#include "hook/report_arch.h"
#include "hook/report_stack.h"

enum {
    CHECKED_PAGES = 64
};

/*
 * The thread is inside the allocator, so its frames stand still, and they keep their code alive. But it may be halfway
 * through making or clearing one. So the kernel is asked about each page, once in each walk.
 */
struct python_memory {
    uint64_t readable_pages[CHECKED_PAGES];
    uint32_t *described;
};

/* For each lane, since the thread may have little stack to spare. */
static struct {
    struct python_walk walk;
    struct python_memory memory;
} walkers[CHANNEL_LANES];

static uint32_t listed_pid; /* under which this process or an ancestor was last found */

static bool is_readable(struct python_memory *memory, uint64_t page)
{
    uint64_t *known = &memory->readable_pages[page % CHECKED_PAGES];
    if (*known != page && !stack_page_is_readable(page * COPY_PAGE_BYTES))
        return false;
    *known = page;
    return true;
}

ABI_INLINE bool python_read(struct python_memory *memory, void *into, uint64_t size, uint64_t address)
{
    if (address < COPY_PAGE_BYTES || address > INT64_MAX)
        return false;
    for (uint64_t page = address / COPY_PAGE_BYTES; page * COPY_PAGE_BYTES < address + size; page++) {
        if (!is_readable(memory, page))
            return false;
    }
    copy_frames(into, address, size);
    return true;
}

ABI_INLINE bool python_word_is(struct python_memory *memory, uint64_t address, uint64_t word)
{
    (void)memory;
    return stack_word_is(address, word);
}

ABI_INLINE bool python_should_describe(struct python_memory *memory, uint64_t identity)
{
    return python_note_described(memory->described, identity);
}

bool python_find_own(const struct channel_memory *memory, uint32_t pid, struct python_process *ret)
{
    uint32_t earlier_pid = __atomic_load_n(&listed_pid, __ATOMIC_RELAXED);
    if (!python_directory_find(&memory->python, pid, ret))
        return earlier_pid != pid && python_directory_find(&memory->python, earlier_pid, ret);
    if (earlier_pid != pid)
        __atomic_store_n(&listed_pid, pid, __ATOMIC_RELAXED);
    return true;
}

size_t python_describe_own(struct channel_memory *memory, const struct lane_claim *claim,
                           const struct python_process *process, uint64_t *into)
{
    struct python_walk *walk = &walkers[claim->index].walk;
    struct python_memory *own = &walkers[claim->index].memory;
    *own = (struct python_memory){.described = memory->python.described};
    walk->code.process = *process;
    return python_walk_thread(walk, own, pthread_self(), into) * sizeof(*into);
}
