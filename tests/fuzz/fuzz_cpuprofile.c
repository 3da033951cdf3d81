/* The input is a file as a user might name it. The seeds are V8's CPU profiles. */
#include "profiles.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    use_file(bytes, size);
    return 0;
}
