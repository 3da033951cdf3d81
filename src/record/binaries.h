/* The files that the targets have mapped. Each is opened once, however many processes run it. */
#pragma once

#include "base/map.h"
#include "object/debug_lookup.h"
#include "process/mapped_file.h"
#include "process/process_table.h"
#include "record/file_copy.h"
#include "record/naming.h"
#include "runtime/runtime.h"
#include "unwind/module.h"

enum binary_state {
    BINARY_IS_UNOPENED,
    BINARY_IS_ELF,
    BINARY_IS_GENERATED, /* anonymous memory, or a file that is not ELF: a JIT compiler's */
    BINARY_IS_MISSING,
    BINARY_IS_NAMES, /* nothing is mapped: a frame's address is that of a struct named_code in `named` */
};

struct binary {
    uint32_t id; /* never reused */
    char *path;
    struct file_identity identity;
    char *stated_build_id; /* by an imported file, or NULL */
    uint64_t wanted_ns;    /* when it was last known to be mapped */
    struct named_table named;
    size_t installed_bytes; /* of code whose rules have gone to the kernel */

    /* These do not change once a sample refers to the binary. */
    enum binary_state state;
    uint32_t fingerprint; /* as in struct profile_binary */
    struct elf_file *file;
    struct debug_lookup debug; /* but for its slow half, which the journal's thread does */
    const struct debug_search *search;
    struct unwind_module *module;
    struct file_copy *copy;             /* what `file` reads, if not a mapping */
    const struct runtime_kind *runtime; /* that this file is the core of, or whose names these are; or NULL */

    /* These belong to the journal's thread. */
    struct namer *namer;
    struct source *source; /* the source pool's; NULL without DWARF */
    int root_fd;           /* of its process, from when it is opened until the pool has it; or -1 */
    uint32_t profile_row, profile_number;
    uint64_t checked_batch;
    bool changed;
};

struct binary_list {
    VECTOR(struct binary *) binaries;
};

void binary_destroy(struct binary *binary);

/* Sets the binary's `state`, and its `file`, `debug` and `module` as far as they can be had. */
typedef struct error *binary_opener(void *context, struct binary *binary);

/* Zeroed but for the first two, or the next two. */
struct binary_set {
    const struct debug_search *search;
    int64_t unix_offset_ns; /* from the clock of the events to the time of day */
    binary_opener *open;    /* for processes of the past, in place of looking through /proc */
    void *context;
    struct binary_list all;
    struct map current; /* by a hash of identity and path */
    uint32_t last_id;
    size_t copied_bytes;
};

void binary_set_deinit(struct binary_set *set);

/* The binary behind a mapping. A new one is not opened yet. */
MUST_CHECK struct error *binary_set_get(struct binary_set *set, const struct mapping_report *report,
                                        struct binary **ret);

/* A new one, which binary_set_get() will not find. The set owns it. */
MUST_CHECK struct error *binary_set_add(struct binary_set *set, struct text path, struct file_identity identity,
                                        struct binary **ret);

/* What a mapping's binary is called: its file without " (deleted)", or "[vdso]" or "[anon]". */
struct text binary_path(const struct mapping_report *report);

/* Opens the mapping's binary if need be, and sets the mapping's `bias` and `usable`. */
MUST_CHECK struct error *binary_set_prepare(struct binary_set *set, const struct process *process,
                                            struct mapping *mapping);

/* Moves the binaries that no process has had mapped for a while to `retired`, whose owner must destroy them. */
MUST_CHECK struct error *binary_set_sweep(struct binary_set *set, const struct process_table *processes,
                                          uint64_t now_ns, struct binary_list *retired);

/* Gives back the pages that have been read from every file. */
void binary_set_release_pages(const struct binary_set *set);
