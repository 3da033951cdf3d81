/* The input follows a line that marks it as the text of perf script, so that every input reaches that reader. */
#include "profiles.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "# captured on: today\n");
    buffer_append(&text, bytes, size);
    use_file(text.bytes, text.length);
    return 0;
}
