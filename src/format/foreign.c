#include "format/foreign.h"

#include "base/pattern.h"

/* Expressions for the first bytes. The first that matches names the file. */
static const struct {
    const char *expression, *description;
} signatures[] = {
    {"^\\x7f\\x45LF", "an ELF file, such as a program or a core dump"},
    {"^\\x1f\\x8b|^\\x28\\xb5\\x2f\\xfd|^\\xfd7zXZ\\x00", "compressed three times over"},
    {"^BZh[1-9]1AY&SY", "compressed with bzip2"},
    {"^\\x04\\x22\\x4d\\x18", "compressed with lz4"},
    {"^PK\\x03\\x04", "a zip archive"},
    {"^7z\\xbc\\xaf\\x27\\x1c", "a 7-Zip archive"},
    {"^gmon\\x01\\x00\\x00\\x00", "gprof's gmon.out"},
    {"^\\x00{8}\\x03\\x00{15}|^\\x00{4}\\x03\\x00{7}", "a gperftools CPU profile ('pprof -proto' converts it)"},
    {"^go 1\\.\\d+ trace\\x00", "a Go execution trace"},
    {"^SIMPLEPERF", "a simpleperf report"},
    {"^JAVA PROFILE 1\\.0", "a Java heap dump"},
    {"^desc: .*\\ncmd: .*\\ntime_unit: ", "a massif profile"},
    {"^\\xfflprofi\\x81|^\\x81rforpl\\xff", "an LLVM instrumentation profile"},
    /* Binary, or a function's "name:total:head" and then a line's " offset: count". */
    {"^[\\x80-\\xff][\\xe4\\xe5]\\xd0\\xb1\\xf4\\xc9\\x94\\xa8\\x53|(?m)^\\S.*:\\d+:\\d+\\r?\\n \\d+(\\.\\d+)?: ",
     "an LLVM sample profile"},
    {"(?s)^.{257}ustar(\\x00|  \\x00)", "a tar archive"},
    {"(?s)^\\s*\\[\\s*\\{.*\"ph\"\\s*:", "Trace Event JSON"},
    {"^\\s*(\\{\\s*[\"}]|\\[\\s*(\\{\\s*\"|\\[\\s*[\"\\d]|\\]|\"))", "JSON"},
    {"(?i)^\\s*<(\\?xml|!doctype|svg\\s|html[\\s>])", "an SVG, HTML or XML document"},
    {"(?m)^\\w+ \\{\\r?\\n +\\w+(: | \\{)", "a protocol buffer in text form"},
    {"^(heap profile: +\\d+: +\\d+ \\[|\\w+ profile: total \\d+\\r?\\n|--- (contentionz?|mutex|heapz|threadz)[: ])",
     "a profile in pprof's old text form ('go tool pprof -proto' converts it)"},
    {"^# callgrind format|(?m)^events: \\w[^;\\n]*$", "a callgrind profile"},
};

static bool matches(const char *expression, struct text start)
{
    CLEANUP(pattern_destroy_pointer) struct pattern *pattern = NULL;
    CLEANUP(error_free_pointer) struct error *error = pattern_create(expression, &pattern);
    return !error && pattern_matches(pattern, start);
}

const char *foreign_describe(struct text start)
{
    for (size_t i = 0; i < ARRAY_SIZE(signatures); i++) {
        if (matches(signatures[i].expression, start))
            return signatures[i].description;
    }
    return NULL;
}
