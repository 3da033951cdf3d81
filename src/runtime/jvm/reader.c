#include "runtime/jvm/reader.h"

#include <errno.h>

#include "base/clock.h"
#include "base/hash.h"
#include "process/memory.h"

uint64_t jvm_now_ns(const struct jvm_reader *reader)
{
    return clock_now_ns(CLOCK_MONOTONIC) - (uint64_t)reader->clock_offset_ns;
}

size_t jvm_read_some(struct jvm_reader *reader, uint64_t address, void *into, size_t size)
{
    if (reader->is_gone || reader->is_forbidden || !size)
        return 0;
    size_t count = memory_read_some(reader->pid, address, into, size);
    /* A program that embeds the JVM may have ended its first thread. */
    if (!count && errno == ESRCH && reader->tid)
        count = memory_read_some(reader->tid, address, into, size);
    reader->is_gone = !count && errno == ESRCH;
    reader->is_forbidden = !count && errno == EPERM;
    return count;
}

bool jvm_read(struct jvm_reader *reader, uint64_t address, void *into, size_t size)
{
    return jvm_read_some(reader, address, into, size) == size;
}

uint64_t jvm_read_number(struct jvm_reader *reader, uint64_t address, size_t size)
{
    uint64_t number = 0;
    return jvm_read(reader, address, &number, size) ? number : 0;
}

void jvm_read_string(struct jvm_reader *reader, uint64_t address, char *into, size_t capacity)
{
    into[jvm_read_some(reader, address, into, capacity - 1)] = '\0';
}

static const struct jvm_line *find_line(struct jvm_reader *reader, uint64_t owner, uint64_t address)
{
    struct jvm_line *line = &reader->lines[hash_pair(owner, address) % JVM_LINE_COUNT];
    if (line->owner == owner && line->address == address)
        return line;
    /* A line lies within a page, so a read that fails has left it as it was. */
    if (!jvm_read(reader, address, line->bytes, JVM_LINE_BYTES))
        return NULL;
    line->owner = owner;
    line->address = address;
    return line;
}

struct cursor jvm_read_fixed(struct jvm_reader *reader, uint64_t owner, uint64_t address, void *into, size_t size)
{
    size_t done = 0;
    while (done < size) {
        size_t offset = (address + done) % JVM_LINE_BYTES, count = MIN(size - done, JVM_LINE_BYTES - offset);
        const struct jvm_line *line = find_line(reader, owner, address + done - offset);
        if (!line)
            break;
        memcpy((uint8_t *)into + done, line->bytes + offset, count);
        done += count;
    }
    return cursor_of(into, done);
}

uint64_t jvm_field(struct cursor structure, uint64_t offset, size_t size)
{
    uint64_t number = 0;
    cursor_bytes(&structure, offset);
    cursor_copy(&structure, &number, size);
    return number;
}

/* Pack200's UNSIGNED5: up to five digits in base 64, where any but the 64 highest byte values is the last. */
uint32_t jvm_unpack(struct cursor *stream, bool avoids_zero)
{
    uint32_t number = 0;
    for (unsigned digit = 0; digit < 5; digit++) {
        uint8_t byte = cursor_u8(stream);
        if (avoids_zero && !byte)
            cursor_fail(stream);
        number += ((uint32_t)byte - avoids_zero) << 6 * digit;
        if (byte < 256 - 64)
            break;
    }
    return stream->failed ? 0 : number;
}
