/* The input is a jitdump. It is also followed as generated code. */
#include "code_tables.h"
#include "runtime/jit/jitdump.h"
#include "unwind/x86_64_loose.h"

static struct cursor code_at(void *input, uint64_t address)
{
    struct cursor code = *(const struct cursor *)input;
    cursor_bytes(&code, address);
    return code;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const struct jitdump_clock clock = {.ticks = 1000, .ticks_ns = 100000, .ns_per_tick = 0.5, .possible = {1, 200000}};
    CLEANUP(code_table_deinit) struct code_table whole = {SMALL_TABLE_BYTES}, pieces = whole;
    CLEANUP(jitdump_reader_deinit) struct jitdump_reader first = {0}, second = {0};
    REQUIRE(succeeds(jitdump_read(&first, (struct text){(const char *)bytes, size}, written, &clock, &whole)));
    for (size_t at = 0; at < size; at += PIECE_BYTES)
        REQUIRE(succeeds(jitdump_read(&second, piece_at(bytes, size, at), written, &clock, &pieces)));
    require_alike(&whole, &pieces);

    struct plan plan;
    struct cursor input = cursor_of(bytes, size);
    loose_code_plan(&(struct loose_code){code_at, &input, size % 2}, size / 2, &plan);
    return 0;
}
