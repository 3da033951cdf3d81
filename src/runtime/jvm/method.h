/* Java methods: their names, files and lines. */
#pragma once

#include "runtime/jvm/vm.h"

struct jvm_method {
    struct text name; /* "java.util.HashMap.get" */
    struct text file; /* "java/util/HashMap.java", or empty */
    uint64_t bytecode_start, bytecode_size;
    struct cursor line_table;

    uint64_t fingerprint, checked_ns;
    uint64_t doubtful_until_ns; /* a sample before then may have been in another method that was here */
    bool is_successor;          /* of a method that was unloaded from this address */
};

/* The method whose Method structure is at `address`, or NULL if that is not certain. The JVM owns it. */
const struct jvm_method *jvm_find_method(struct jvm_vm *vm, uint64_t address);

/* The line of the bytecode at `index`, or 0. */
uint32_t jvm_method_line(const struct jvm_vm *vm, const struct jvm_method *method, uint32_t index);
