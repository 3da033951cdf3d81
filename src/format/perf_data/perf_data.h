/* perf.data, as `perf record` writes it to a file or to a pipe. */
#pragma once

#include "format/format.h"

#define PERF_DATA_FOLDER_REFUSAL                                                                                  \
    "this is perf.data in the form of a folder (perf record --threads), which dwell does not read; it reads the " \
    "output of 'perf script'"

extern const struct format perf_data_format;

/* An error that says what to do, if `path` is a folder that perf has written. */
MUST_CHECK struct error *perf_data_refuse_folder(const char *path);
