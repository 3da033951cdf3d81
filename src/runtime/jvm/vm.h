/* What is known of one JVM. Methods and blobs are copied out as stacks meet them, and checked again as time passes. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "runtime/jvm/layout.h"

enum {
    JVM_HEAP_LIMIT = 8,
    JVM_STUB_NAME_BYTES = 64,
};

struct jvm_heap {
    uint64_t start, end, segment_map;
    unsigned log2_segment;
};

/* A routine within a blob of stubs, or an entry to the interpreter. */
struct jvm_routine {
    uint64_t start, end;
    uint64_t link_address; /* of an entry: its "push rbp", or 0 if it makes no frame */
    char name[JVM_STUB_NAME_BYTES];
};

struct jvm_routines {
    VECTOR(struct jvm_routine) sorted;
    uint64_t source; /* tells whether they are up to date; 0 before they are read */
};

struct jvm_blob_place {
    uint64_t start;
    struct jvm_blob *blob;
};

struct jvm_vm {
    struct jvm_reader reader;
    struct jvm_exports exports;
    struct jvm_layout layout;
    bool describes_all_code; /* -XX:+DebugNonSafepoints */

    struct jvm_heap heaps[JVM_HEAP_LIMIT];
    size_t heap_count;
    uint64_t call_stub_return;
    struct jvm_routines stubs, entries;
    struct {
        uint64_t counter; /* its address, or 0 */
        uint64_t count, polled_ns, noticed_ns;
    } unloading;

    VECTOR(struct jvm_blob_place) blobs; /* sorted, and without overlap */
    uint64_t last_serial;
    struct map methods, sites; /* by address; by blob and frame */

    /* Methods, blobs and sites refer to each other, so none is freed before all are. */
    VECTOR(void *) copies;
    size_t copied_bytes;
};

/* Zeroed memory that lasts until jvm_vm_forget(). NULL when there is none, and then the thing counts as unreadable. */
void *jvm_vm_allocate(struct jvm_vm *vm, size_t size);

/* Frees all methods, blobs and sites. */
void jvm_vm_forget(struct jvm_vm *vm);

void jvm_vm_deinit(struct jvm_vm *vm);
