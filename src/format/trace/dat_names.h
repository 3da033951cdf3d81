/* What a trace.dat has to say of the numbers in its events. */
#pragma once

#include "format/trace/dat_file.h"
#include "profile/trace.h"

/* The names and processes of threads, and the kernel's release and architecture. */
MUST_CHECK struct error *dat_name_tasks(const struct dat_file *file, struct profile *profile);

/* Keeps the kernel's symbols that the trace's events point into. */
MUST_CHECK struct error *dat_name_functions(const struct dat_file *file, struct profile *profile);
