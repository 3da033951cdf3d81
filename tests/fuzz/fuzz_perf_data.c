/* The input is a perf.data file without its signature, which is put before it. */
#include "profiles.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(buffer_deinit) struct buffer file = {0};
    buffer_printf(&file, "PERFILE2");
    buffer_append(&file, bytes, size);
    REQUIRE(!file.failed);
    use_file(file.bytes, file.length);
    return 0;
}
