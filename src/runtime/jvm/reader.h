/* Reading a JVM that has run on since the sample, and may have gone. */
#pragma once

#include "base/cursor.h"

enum {
    JVM_LINE_BYTES = 512,
    JVM_LINE_COUNT = 512,
};

struct jvm_line {
    uint64_t address, owner;
    uint8_t bytes[JVM_LINE_BYTES];
};

struct jvm_reader {
    uint32_t pid;
    int64_t clock_offset_ns; /* of this process's monotonic clock from the kernel's */
    bool is_gone, is_forbidden;

    /* Of the sample at hand. */
    uint32_t tid;
    uint64_t sample_ns;

    struct jvm_line lines[JVM_LINE_COUNT];
};

/* On the samples' clock. What is seen at some time is still good for any sample before it. */
uint64_t jvm_now_ns(const struct jvm_reader *reader);

/* As in "process/memory.h". */
size_t jvm_read_some(struct jvm_reader *reader, uint64_t address, void *into, size_t size);
bool jvm_read(struct jvm_reader *reader, uint64_t address, void *into, size_t size);

/* An unsigned number of 1 to 8 bytes, or 0 if it cannot be read. */
uint64_t jvm_read_number(struct jvm_reader *reader, uint64_t address, size_t size);

static inline uint64_t jvm_read_word(struct jvm_reader *reader, uint64_t address)
{
    return jvm_read_number(reader, address, sizeof(uint64_t));
}

/* A C string, cut to fit. It is empty if it cannot be read. */
void jvm_read_string(struct jvm_reader *reader, uint64_t address, char *into, size_t capacity);

/*
 * Reads, through a cache, bytes that stay as they are while their `owner` lives: any number but 0 that is never used
 * for another. The cursor is over `into`, and ends where memory does.
 */
struct cursor jvm_read_fixed(struct jvm_reader *reader, uint64_t owner, uint64_t address, void *into, size_t size);

/* The number of `size` bytes at `offset` in a copy of a structure, or 0 if that is outside it. */
uint64_t jvm_field(struct cursor structure, uint64_t offset, size_t size);

/* The next number of a compressed stream. From JDK 20 on, its encoding `avoids_zero` bytes. */
uint32_t jvm_unpack(struct cursor *stream, bool avoids_zero);
