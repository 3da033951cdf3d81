#include "collect/probe_python.h"

#include <string.h>
#include <sys/syscall.h>

#include "abi/python_walk.h"
#include "process/memory.h"

enum {
    DESCRIPTOR_HEAD_WORDS = 128, /* glibc's list of robust mutexes is within this much of a thread's descriptor */
    DESCRIPTOR_SELF_WORD = 2,
};

struct python_memory {
    uint32_t tid;
    uint32_t *described;
};

ABI_INLINE bool python_read(struct python_memory *memory, void *into, uint64_t size, uint64_t address)
{
    return memory_read(memory->tid, address, into, size);
}

ABI_INLINE bool python_word_is(struct python_memory *memory, uint64_t address, uint64_t word)
{
    return python_reads_as(memory, address, word);
}

ABI_INLINE bool python_should_describe(struct python_memory *memory, uint64_t identity)
{
    return python_note_described(memory->described, identity);
}

/*
 * Only a debugger is told a thread's registers. But glibc gives the kernel an address within each thread's descriptor,
 * and on x86-64 that begins with pointers to itself. Returns 0 on failure.
 */
static uint64_t find_descriptor(uint32_t tid)
{
    uint64_t list = 0, words[DESCRIPTOR_HEAD_WORDS];
    if (syscall(SYS_get_robust_list, tid, &list, &(size_t){0}) || list < sizeof(words))
        return 0;
    if (HOST_IS_AARCH64)
        return list - GLIBC_ROBUST_LIST_AT;
    uint64_t start = list - sizeof(words);
    if (!memory_read(tid, start, words, sizeof(words)))
        return 0;
    for (size_t i = DESCRIPTOR_HEAD_WORDS - DESCRIPTOR_SELF_WORD; i-- > 0;) {
        if (words[i] == start + i * sizeof(*words) && words[i + DESCRIPTOR_SELF_WORD] == words[i])
            return words[i];
    }
    return 0;
}

void probe_read_python(struct probe *probe, uint32_t described[PYTHON_DESCRIBED_SLOTS])
{
    uint64_t descriptor = find_descriptor(probe->request.tid);
    if (!descriptor)
        return;
    struct python_memory memory = {.tid = probe->request.tid};
    memory.described = described;
    struct python_walk walk = {.code.process = probe->python};
    uint64_t words[PYTHON_BUFFER_WORDS];
    size_t count = python_walk_thread(&walk, &memory, descriptor, words);
    probe->python_words = count ? malloc(count * sizeof(*words)) : NULL;
    if (!probe->python_words)
        return;
    memcpy(probe->python_words, words, count * sizeof(*words));
    probe->python_word_count = count;
}
