/* The input follows a line that marks it as the text of ftrace, so that every input reaches that reader. */
#include "traces.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "# tracer: nop\n");
    buffer_append(&text, bytes, size);
    use_trace_file(text.bytes, text.length);
    return 0;
}
