/* The input is a symbol. libiberty does the demangling, so what is tried here is the limits around it. */
#include "fuzz.h"
#include "object/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(buffer_deinit) struct buffer symbol = {0}, name = {0};
    buffer_append(&symbol, bytes, size);
    symbol_is_clone(buffer_string(&symbol));
    demangle_as(DEMANGLE_SIMPLE, buffer_string(&symbol), &name);
    demangle_as(DEMANGLE_FULL, buffer_string(&symbol), &name);
    REQUIRE(!name.failed && (name.length || !*buffer_string(&symbol)));
    return 0;
}
