#include "service/push/segment.h"

#include <endian.h>
#include <libdeflate.h>

#define FILE_MARK "dwellspl"
#define RECORD_MARK "\xd3rec"

enum {
    RECORD_WAITING = 'W',
    MAX_FALSE_STARTS = 256, /* in one run of damage; each costs a checksum */
};

static void put_u32(struct buffer *bytes, uint32_t value)
{
    buffer_append(bytes, &(uint32_t){htole32(value)}, sizeof(value));
}

static uint32_t checksum_of(struct text body)
{
    uint32_t size = htole32((uint32_t)body.length);
    return libdeflate_crc32(libdeflate_crc32(0, &size, sizeof(size)), body.length ? body.bytes : "", body.length);
}

void segment_put_header(struct buffer *bytes)
{
    buffer_append(bytes, FILE_MARK, strlen(FILE_MARK));
    put_u32(bytes, SEGMENT_VERSION);
}

void segment_put_record(struct buffer *bytes, struct text body)
{
    buffer_printf(bytes, RECORD_MARK "%c", RECORD_WAITING);
    put_u32(bytes, (uint32_t)body.length);
    put_u32(bytes, checksum_of(body));
    buffer_append(bytes, body.bytes, body.length);
}

static bool read_mark(struct cursor *cursor, const char *mark)
{
    const uint8_t *bytes = cursor_bytes(cursor, strlen(mark));
    return !cursor->failed && memcmp(bytes, mark, strlen(mark)) == 0;
}

uint32_t segment_read_header(struct cursor *file)
{
    struct cursor rest = *file;
    uint32_t version = read_mark(&rest, FILE_MARK) ? cursor_u32(&rest) : 0;
    if (version)
        *file = rest;
    return version;
}

bool segment_read_record(struct cursor *file, struct segment_record *record)
{
    struct cursor rest = *file;
    if (!read_mark(&rest, RECORD_MARK))
        return false;
    record->is_done = cursor_u8(&rest) == RECORD_DONE;
    uint32_t size = cursor_u32(&rest), checksum = cursor_u32(&rest);
    record->body = (struct text){(const char *)cursor_bytes(&rest, size), size};
    if (rest.failed || size > RECORD_MAX_BODY_BYTES || checksum != checksum_of(record->body))
        return false;
    record->whole = (struct text){(const char *)file->at, RECORD_HEADER_BYTES + size};
    *file = rest;
    return true;
}

static bool looks_done(struct cursor record)
{
    return read_mark(&record, RECORD_MARK) && cursor_u8(&record) == RECORD_DONE;
}

bool segment_next_record(struct cursor *file, struct segment_record *record, uint64_t *damaged)
{
    for (int starts = 0; cursor_left(file) && starts < MAX_FALSE_STARTS; starts++) {
        if (segment_read_record(file, record))
            return true;
        *damaged += !looks_done(*file);
        const uint8_t *next = memmem(file->at + 1, cursor_left(file) - 1, RECORD_MARK, strlen(RECORD_MARK));
        file->at = next ? next : file->end;
    }
    return false;
}
