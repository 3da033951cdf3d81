/*
 * The bytes of one file of a spool. Numbers are little-endian.
 *
 *     file:    "dwellspl"  u32 version  record...
 *     record:  "\xd3rec"  u8 state  u32 size  u32 checksum  body
 *
 * The checksum is the CRC-32 of the size and the body. The state is all that is ever written twice.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum {
    SEGMENT_VERSION = 1,
    SEGMENT_HEADER_BYTES = 12,
    RECORD_HEADER_BYTES = 13,
    RECORD_STATE_OFFSET = 4,
    RECORD_MAX_BODY_BYTES = 2 * MIB,
    RECORD_DONE = 'D', /* any other state means that it waits */
};

void segment_put_header(struct buffer *bytes);
void segment_put_record(struct buffer *bytes, struct text body);

/* Reads the version. If the header is damaged that is 0, and the cursor stays where it was. */
uint32_t segment_read_header(struct cursor *file);

struct segment_record {
    struct text whole, body;
    bool is_done;
};

/* Reads the record at the cursor. If there is no sound one, the cursor stays where it was. */
MUST_CHECK bool segment_read_record(struct cursor *file, struct segment_record *record);

/* Likewise, but passes over damage, and adds to `*damaged` how many waiting records that is likely to have held. */
MUST_CHECK bool segment_next_record(struct cursor *file, struct segment_record *record, uint64_t *damaged);
