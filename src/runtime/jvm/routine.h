/* The parts of the two kinds of blob that hold many routines: those of stubs, and the interpreter. */
#pragma once

#include "runtime/jvm/vm.h"

/* The stub that holds `address`, or NULL. It lasts until the next call. */
const struct jvm_routine *jvm_find_stub(struct jvm_vm *vm, uint64_t address);

/* The entry to the interpreter that holds `address`, or NULL. */
const struct jvm_routine *jvm_find_entry(struct jvm_vm *vm, uint64_t address);
