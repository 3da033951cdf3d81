/* What a place in a compiled method stands for: the method, and those that were inlined there. */
#pragma once

#include "runtime/jvm/blob.h"
#include "runtime/named_code.h"

struct jvm_site {
    bool is_described; /* the compiler has a record of this very return address, as of any call that may block */
    size_t count;
    struct named_call calls[]; /* outermost first */
};

/* `frame` is as in "abi/frame.h". NULL if not even the method can be read. The JVM owns the site. */
const struct jvm_site *jvm_find_site(struct jvm_vm *vm, const struct jvm_blob *blob, uint64_t frame);

/* The `is_described` of a return address, without reading any method. */
bool jvm_is_call_described(struct jvm_vm *vm, const struct jvm_blob *blob, uint64_t return_address);
