/* Reading another process's memory, which neither stops nor signals it. It takes the right to trace the process. */
#pragma once

#include "base/compiler.h"

/* Reads through any live thread of the process. False, with errno set, unless every byte could be read. */
bool memory_read(uint32_t tid, uint64_t address, void *into, size_t size);

/* Likewise, but returns how many bytes there were before the first page that could not be read. */
size_t memory_read_some(uint32_t tid, uint64_t address, void *into, size_t size);
