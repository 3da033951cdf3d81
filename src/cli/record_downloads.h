/* What `record` does with debuginfod, once its result is whole and its command has ended. */
#pragma once

#include "cli/downloads.h"
#include "cli/export.h"
#include "record/output_file.h"

/*
 * Downloads the debug files that the recording in `output` lacks, and replaces the result in one step. Unless
 * `exported` is NULL, that result is in another format, written as that asks, and the temporary recording is
 * removed. A failure is printed, and leaves the first result.
 */
void record_add_downloads(struct output_file *output, const struct export_request *exported,
                          struct download_settings *settings, struct debug_search search);
