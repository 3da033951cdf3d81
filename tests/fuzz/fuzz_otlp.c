/* The input is an uncompressed OTLP message. */
#include "protobuf_profiles.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    use_message(&otlp_format, otlp_decode, (struct text){(const char *)bytes, size});
    return 0;
}
