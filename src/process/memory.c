#include "process/memory.h"

#include <errno.h>
#include <sys/uio.h>

size_t memory_read_some(uint32_t tid, uint64_t address, void *into, size_t size)
{
    struct iovec local = {into, size}, remote = {(void *)(uintptr_t)address, size};
    ssize_t count = process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0);
    if (count >= 0 && (size_t)count < size)
        errno = EFAULT;
    return count < 0 ? 0 : (size_t)count;
}

bool memory_read(uint32_t tid, uint64_t address, void *into, size_t size)
{
    return memory_read_some(tid, address, into, size) == size;
}
