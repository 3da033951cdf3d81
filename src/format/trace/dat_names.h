/* What a trace.dat has to say of the numbers in its events. */
#pragma once

#include "format/trace/dat_file.h"
#include "profile/trace.h"

/* The kernel's release and architecture, and what dwell has noted in a file of its own. */
MUST_CHECK struct error *dat_describe_recording(const struct dat_file *file, struct profile *profile);

/* The names and processes of threads. */
MUST_CHECK struct error *dat_name_tasks(const struct dat_file *file, struct profile *profile);

/* Keeps the kernel's symbols that the trace's events point into. */
MUST_CHECK struct error *dat_name_functions(const struct dat_file *file, struct profile *profile);
