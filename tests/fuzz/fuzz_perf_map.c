/* The input is a perf map, whose names are taken to be V8's. */
#include "code_tables.h"
#include "runtime/jit/perf_map.h"
#include "runtime/node/names.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(code_table_deinit) struct code_table whole = {SMALL_TABLE_BYTES, node_split_name}, pieces = whole;
    struct perf_map_reader first = {0}, second = {0};
    REQUIRE(succeeds(perf_map_read(&first, (struct text){(const char *)bytes, size}, written, &whole)));
    for (size_t at = 0; at < size; at += PIECE_BYTES)
        REQUIRE(succeeds(perf_map_read(&second, piece_at(bytes, size, at), written, &pieces)));
    require_alike(&whole, &pieces);
    return 0;
}
