/* The input is an uncompressed pprof message. */
#include "protobuf_profiles.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    use_message(&pprof_format, pprof_decode, (struct text){(const char *)bytes, size});
    return 0;
}
