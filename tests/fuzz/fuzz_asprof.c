/* The input is a command string of async-profiler's. Its file names are expanded too. */
#include "base/clock.h"
#include "fuzz.h"
#include "record/asprof.h"
#include "record/file_pattern.h"

#define NOW_UNIX_NS (1700000000 * SECOND_NS + 1)

static void use_pattern(const char *pattern, uint64_t period_ns)
{
    CLEANUP(buffer_deinit) struct buffer numbered = {0}, name = {0};
    struct file_pattern_values values = {.unix_ns = NOW_UNIX_NS, .pid = 7, .number = 1000};
    file_pattern_tells_apart(pattern, period_ns);
    file_pattern_has_wrapped(pattern, values.number);
    file_pattern_expand(&name, pattern, values);
    file_pattern_add_number(&numbered, pattern);
    file_pattern_expand(&name, buffer_string(&numbered), values);
    REQUIRE(!name.failed);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(buffer_deinit) struct buffer words = {0};
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(asprof_deinit) struct asprof_command command = {0};
    buffer_append(&words, bytes, size);
    if (!succeeds(asprof_parse(&command, buffer_string(&words), NOW_UNIX_NS, &warnings)))
        return 0;
    REQUIRE((command.loop_ns | command.first_loop_ns | command.timeout_ns | command.interval_ns) <= INT64_MAX);
    if (command.file)
        use_pattern(command.file, command.loop_ns);
    if (command.log)
        use_pattern(command.log, command.loop_ns);
    return 0;
}
