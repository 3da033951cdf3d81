/*
 * What dwell asks of a language runtime: to know its binary, to step through the code that it generates, and to add
 * its own functions to a native stack. Everything here runs on the recorder's thread. The process is untrusted, and
 * may have changed or gone since the sample: what cannot be known to be right is left out, and the reason given.
 */
#pragma once

#include "collect/event.h"
#include "process/address_space.h"
#include "runtime/weave.h"
#include "unwind/frame_state.h"

struct bpf_sampler;
struct python_directory;

enum {
    RUNTIME_TITLE_BYTES = 64,
    RUNTIME_ADVICE_BYTES = 400,
};

/* One runtime in one process. Each kind's own structure begins with this. */
struct runtime {
    char title[RUNTIME_TITLE_BYTES];   /* such as "CPython 3.11.2" */
    char advice[RUNTIME_ADVICE_BYTES]; /* what is missing, why, and what would help; or empty. It may change. */
    bool has_given_up;                 /* its generated code is to be treated as that of any JIT compiler */
};

/* Where a runtime was found. The pointers last only during the call, but for `sampler` and the directory. */
struct runtime_site {
    uint32_t pid;
    const char *path;            /* of the mapping that gave it away */
    struct elf_file *file;       /* NULL if that is not an ELF file */
    uint64_t bias;               /* address - ELF virtual address */
    struct bpf_sampler *sampler; /* NULL without BPF */
    struct runtime *parent;      /* the same runtime in the process that has just forked this one, or NULL */
    bool is_trial;               /* nothing will be sampled; the advice is to be as for a recording with privileges */

    struct python_directory *python_directory; /* NULL unless the hook or the perf collector reads one */
    uint64_t time_ns;                          /* of the fork, with `parent` */
    uint32_t added_options;                    /* as in struct runtime_options */
    bool may_revise;                           /* weave_add_for_now() may be used */
};

struct native_frame {
    uint64_t frame;        /* as in "abi/frame.h" */
    struct elf_file *file; /* NULL in generated code */
    uint64_t elf_vaddr;
    bool is_generated; /* rather than in a file that could not be read */
};

struct runtime_sample {
    const struct event *event;
    const struct native_frame *frames; /* the user stack, innermost first */
    size_t frame_count;
    enum truncation truncation;
};

struct runtime_kind {
    const char *binary_name; /* under which its functions stand in a profile, such as "[python]" */
    bool folds;              /* its own native frames between two of its functions are only shown on request */
    bool names_generated;    /* it answers for all generated code in its process */

    /* Whether a file of this name is worth opening before any stack has gone through it. May be NULL. */
    bool (*suspects)(const char *base_name);

    /* Asked once of each file that is opened, so it must be quick. NULL for the kind that takes any generated code. */
    bool (*recognises)(struct elf_file *file);

    /* The process may not have run any of the runtime's code yet. Only lack of memory is an error. */
    struct error *(*attach)(const struct runtime_site *site, struct runtime **ret);
    void (*detach)(struct runtime *runtime);

    /*
     * Moves `state` from the frame of generated code at `index` to its caller, or sets `*failure`. False if the code is
     * not the runtime's, and then the frame pointer is tried. If this is not NULL, the kernel leaves all generated code
     * in the process to user space.
     */
    bool (*step)(struct runtime *runtime, const struct event *event, struct frame_state *state, size_t index,
                 bool is_exact, enum truncation *failure);

    /* Follows any steps for the same sample. */
    struct error *(*weave)(struct runtime *runtime, const struct runtime_sample *sample, struct weave *weave);

    /* May be NULL. The process has mapped something executable that is not an ELF file; perhaps not for the first time.
     */
    struct error *(*notice)(struct runtime *runtime, const char *path);

    /* May be NULL. Called each second, to call weave_settle(). `is_last` when there will be no more samples. */
    struct error *(*settle)(struct runtime *runtime, bool is_last, struct weave *weave);
};

/* Ends with NULL. The kind that takes any generated code is the last. */
extern const struct runtime_kind *const runtime_kinds[];

enum {
    RUNTIME_KIND_LIMIT = 4
};

/* The kind whose binary this is, or NULL. */
const struct runtime_kind *runtime_recognise(struct elf_file *file);

bool runtime_is_suspected(const char *path);
