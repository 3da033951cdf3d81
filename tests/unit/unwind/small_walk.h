/* The kernel's walk, on the host: "abi/step.h" over the rules that modules compile. */
#pragma once

#include "unwind/walk.h"

/* The rule for one address, taken from the block around it. */
struct rule small_rule_at(struct unwind_module *module, uint64_t elf_vaddr);

/*
 * Fails the test unless the small rules give the same `frames` as the full walk of `input` did, for as far as they go,
 * and a full walk that resumes where they stop gives no others. Returns whether they reached the first frame alone.
 */
bool assert_small_walk_agrees(struct walker *walker, const struct walk_input *input, const uint64_t *frames,
                              struct walk_result result);
