/* The input is a file as a user might name it. The seeds are speedscope's files. */
#include "profiles.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    use_file(bytes, size);
    return 0;
}
