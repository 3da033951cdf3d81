/* The input is a trace.dat. */
#include "format/trace/dat_layout.h"
#include "traces.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (text_starts_with((struct text){(const char *)bytes, size}, DAT_MAGIC))
        use_trace_file(bytes, size);
    return 0;
}
