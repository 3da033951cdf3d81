#include "format/jfr/jfr.h"

#include "format/jfr/encoding.h"

const struct format jfr_format = {
    .name = "jfr",
    .summary = "Java Flight Recorder, as from the JDK and async-profiler",
    .extensions = {".jfr"},
    .keeps = "all metrics, times, threads, lines, inlined calls, waits and their wakers, blocks of memory",
    .loses = "addresses, build ids, labels, system calls",
    .detect = jfr_begins_chunk,
    .read = jfr_read,
    .write = jfr_write,
    .is_binary = true,
    .holds_metrics = true,
};
