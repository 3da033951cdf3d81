/* The checks of one binary, which the diagnoses of a program and of a process share. */
#pragma once

#include "analysis/diagnosis.h"
#include "base/text.h"

/* Adds a binary with only its path. The pointer is valid until the next is added. */
MUST_CHECK struct error *diagnosis_add_binary(struct diagnosis *diagnosis, struct text path,
                                              struct binary_diagnosis **ret);

/* Fails, with the binary unchanged, if the file is nothing that this machine runs. `root_fd` may be -1. */
MUST_CHECK struct error *diagnosis_survey_binary(struct binary_diagnosis *binary, struct elf_file *file, int root_fd,
                                                 const struct debug_search *search);

/* Gives every surveyed binary its checks. For a process, the debug packages are gathered into one command. */
MUST_CHECK struct error *diagnosis_judge_binaries(struct diagnosis *diagnosis);
