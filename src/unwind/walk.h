/* The user-space walker: from registers and a copy of the stack to frames. It makes no system calls of its own. */
#pragma once

#include "abi/arch.h"
#include "abi/frame.h"
#include "abi/goroutine.h"
#include "profile/truncation.h"
#include "unwind/module.h"

struct registers {
    uint64_t values[MAX_REGISTERS]; /* by DWARF number */
    uint64_t known;                 /* a bit for each */
    enum isa isa;
};

enum {
    STACK_PAGE_BYTES = 4096
};

/* A run of the thread's memory as it was at the sample. */
struct stack_copy {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
    uint64_t absent_pages; /* bit n: the nth page, counted from the one that holds `address`, could not be read */
};

enum code_kind {
    CODE_NONE,       /* not executable */
    CODE_ELF,        /* `module` and `elf_vaddr` are set */
    CODE_ANONYMOUS,  /* generated at run time */
    CODE_UNREADABLE, /* a file that could not be read */
};

struct code {
    enum code_kind kind;
    struct unwind_module *module;
    uint64_t elf_vaddr;
};

struct frame_state;

struct walk_input {
    struct registers registers;
    bool at_return_address; /* the walk resumes in a caller, rather than at an interrupted instruction */
    const struct stack_copy *copies;
    size_t copy_count;
    struct goroutine goroutine;

    /* Says what is mapped at `address`. */
    struct code (*find_code)(void *context, uint64_t address);

    /* May be NULL. Steps out of generated code, the frame at `index`, or returns false to have the frame pointer tried.
     */
    bool (*step_generated)(void *context, struct frame_state *state, size_t index, bool is_exact,
                           enum truncation *failure);

    /* May be NULL. Reads generated code that is in none of the copies, and returns how many bytes there were. */
    size_t (*read_code)(void *context, uint64_t address, void *into, size_t size);
    void *context;
};

struct walk_result {
    size_t count;
    enum truncation truncation; /* TRUNCATION_NONE only if the last frame is the first of its thread or coroutine */
    bool used_frame_pointer;    /* a step rests on a frame pointer alone */
};

/* Holds a cache of rows, of fixed size, shared by all modules. One thread at a time. */
struct walker;

MUST_CHECK struct error *walker_create(struct walker **ret);
void walker_destroy(struct walker *walker);
DEFINE_CLEANUP(struct walker, walker_destroy)

/*
 * Fills `frames` (see "abi/frame.h"), innermost first, beginning with the input's own program counter. A return
 * address that is not in executable memory ends the walk and is left out, so every frame given is a real one.
 */
struct walk_result unwind_walk(struct walker *walker, const struct walk_input *input, uint64_t *frames,
                               size_t capacity);
