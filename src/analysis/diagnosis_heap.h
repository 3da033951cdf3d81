/* What `record -e alloc` would see of a program or a process. None of it is a finding. */
#pragma once

#include "analysis/diagnosis.h"

void diagnosis_check_program_heap(struct checklist *list, struct elf_file *file, const struct debug_search *search);

MUST_CHECK struct error *diagnosis_check_process_heap(struct checklist *list, uint32_t pid,
                                                      const struct debug_search *search);
