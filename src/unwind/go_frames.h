/* Plans for Go code, from the sizes of frames in its table and from the places where its runtime changes stacks. */
#pragma once

#include "object/go_table.h"
#include "unwind/plan.h"

/*
 * False if the table does not show the way from `elf_vaddr`. Either way `*end_ret` lies past `elf_vaddr`, and the
 * answer is the same for every address until then.
 */
bool go_frames_plan(const struct go_table *table, uint64_t elf_vaddr, struct plan *ret, uint64_t *end_ret);
