/* What the targets for a JIT compiler's files share. */
#pragma once

#include "fuzz.h"
#include "runtime/jit/code_table.h"

enum {
    SMALL_TABLE_BYTES = 4096, /* so that it has to forget */
    PIECE_BYTES = 7
};

static const struct time_span written = {400, 600};

static inline struct text piece_at(const uint8_t *bytes, size_t size, size_t at)
{
    return (struct text){(const char *)bytes + at, MIN(size - at, (size_t)PIECE_BYTES)};
}

static inline void require_alike(const struct code_table *a, const struct code_table *b)
{
    REQUIRE(a->added_count == b->added_count && a->bytes == b->bytes && a->bytes <= a->limit_bytes);
    for (uint64_t address = 0x1000; address < 0x1040; address += 2) {
        struct named_call first, second;
        struct time_span when = {address % 7 * 100, address % 7 * 100 + 50};
        enum code_verdict verdict = code_table_find(a, address, when, &first);
        REQUIRE(verdict == code_table_find(b, address, when, &second));
        REQUIRE(verdict != CODE_NAMED || (text_equal(first.function, second.function) &&
                                          text_equal(first.file, second.file) && first.line == second.line));
    }
}
