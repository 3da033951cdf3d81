/* The code cache: finding the blob, HotSpot's unit of generated code, that holds an address. */
#pragma once

#include "runtime/jvm/vm.h"

enum jvm_blob_kind {
    JVM_BLOB_STUBS,
    JVM_BLOB_ADAPTERS, /* between the calling conventions of the interpreter and of compiled code */
    JVM_BLOB_INTERPRETER,
    JVM_BLOB_METHOD, /* compiled, or the wrapper of a native method */
};

struct jvm_blob {
    uint64_t start, end, code_start, code_end;
    uint64_t frame_bytes; /* with the return address; 0 if it has no frame of a fixed size */
    uint64_t body_start;  /* where that frame has been built, or 0 if it is not stated */
    enum jvm_blob_kind kind;
    char name[JVM_STUB_NAME_BYTES];

    /* Of a method. */
    uint64_t method, stubs_start;
    uint64_t pcs_start, pcs_end, scopes, metadata; /* its debugging information */
    uint64_t deopt_handlers[2];                    /* put in place of return addresses into it, once it is discarded */
    uint64_t original_pc_offset;                   /* where in its frame the real one is then */

    uint64_t serial; /* its `owner` for jvm_read_fixed() */
    uint64_t fingerprint, checked_ns;
    uint64_t doubtful_until_ns; /* a sample before then may have been in other code that was here */
};

/* False until the JVM has set up its code cache. */
bool jvm_find_heaps(struct jvm_vm *vm);

const struct jvm_heap *jvm_heap_of(const struct jvm_vm *vm, uint64_t address);

/* The blob whose code holds `address`, or NULL. The JVM owns it. */
const struct jvm_blob *jvm_find_blob(struct jvm_vm *vm, uint64_t address);
