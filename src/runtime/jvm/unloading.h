/*
 * Once a class is unloaded, another can take its addresses. What is first read after that cannot be trusted for a
 * sample from before it, so the JVM's own count of unloaded classes is watched.
 */
#pragma once

#include "runtime/jvm/vm.h"

/* Finds the count, unless the JVM runs with -XX:-UsePerfData. */
void jvm_watch_unloading(struct jvm_vm *vm);

/* A time since which no class has been unloaded, as of now. */
uint64_t jvm_poll_unloading(struct jvm_vm *vm);
