/* The language runtime that a binary holds, and what a profile of it will lack. */
#pragma once

#include "analysis/diagnosis.h"
#include "process/proc.h"

/* Adds a check if the mapped file is a runtime's, and sets `*names_generated` if that names its generated code. */
MUST_CHECK struct error *diagnosis_check_mapped_runtime(struct checklist *list, uint32_t pid,
                                                        const struct mapping_report *mapping, struct elf_file *file,
                                                        bool *names_generated);

/* Only a running process tells the version, and the options that it was given. */
void diagnosis_check_program_runtime(struct checklist *list, struct elf_file *file);
