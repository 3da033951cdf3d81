/*
 * One function of a view with cost for each source line and each instruction. Nothing here is laid out, so that any
 * display can use it. All its strings are untrusted bytes.
 */
#pragma once

#include "analysis/disassembler.h"
#include "analysis/lines.h"
#include "analysis/source_file.h"
#include "object/debug_file.h"

#define NO_INSTRUCTION UINT32_MAX

/* A function and a line in it. Equal strings of one annotation have one address. What is unknown is "" or 0. */
struct source_place {
    const char *function;
    struct source_file *file; /* or NULL */
    uint32_t line;
};

/* What an instruction led to. Kernel functions follow any instruction that was interrupted or faulted. */
struct callee_cost {
    uint64_t elf_vaddr; /* within that instruction */
    const struct view_frame *function;
    double total;
};

struct annotated_instruction {
    uint64_t elf_vaddr;
    uint32_t size;
    uint8_t bytes[MAX_INSTRUCTION_BYTES]; /* the first, if there are more */
    enum instruction_kind kind;
    const char *mnemonic, *operands; /* "" if it is not decoded */
    uint64_t target_elf_vaddr;       /* of a direct call or jump, or of an operand; otherwise 0 */
    const char *target_name;         /* "memcpy@plt", "table+0x10", a string in quotes, or "" */
    uint32_t jumps_to;               /* an instruction of the same body, or NO_INSTRUCTION */
    bool is_direct, is_jumped_to;
    bool belongs; /* to the function; only where it is inlined do some not */

    uint32_t first_place, place_count;   /* outermost first; each but the last is the line of an inlined call */
    uint32_t first_callee, callee_count; /* largest first */
    double self, calls;
    uint64_t self_samples;
};

/* One sampled address. A caller's is within its call instruction. */
struct address_cost {
    uint64_t elf_vaddr;
    struct key_cost cost;
};

/* One run of code: the function itself, a clone or cold part, a namesake, or a function into which it is inlined. */
struct annotated_body {
    const struct profile_binary *binary;
    const struct view_frame *holder; /* the function that the code is in */
    const char *symbol;              /* the holder's, in full: "parse(char const*) [clone .cold]" */
    bool inlined, start_is_known;
    uint64_t start_elf_vaddr;
    struct key_cost cost;
    VECTOR(struct address_cost) addresses; /* ascending */
    VECTOR(struct callee_cost) callees;

    bool examined;         /* by annotation_disassemble(), which gives either instructions or the problem */
    struct buffer problem; /* why there are none */
    VECTOR(struct annotated_instruction) instructions;
    VECTOR(struct source_place) places;
};

struct annotated_line {
    struct source_place place;
    struct key_cost cost;
};

/* The binaries of one profile that have been opened, so that several annotations read each once. Zeroed, it is empty.
 */
struct binary_shelf {
    struct map binaries; /* from a row of the profile to a recorded_binary */
};

void binary_shelf_deinit(struct binary_shelf *shelf);

struct annotation_request {
    const char *function;              /* as the view names it, or its symbol; NULL for the hottest */
    const struct selection *selection; /* the view's */
    const struct debug_search *search;
    struct source_search sources;
    enum assembly_syntax syntax;
    struct binary_shelf *shelf; /* or NULL; `search` must outlive it */
};

struct annotation {
    const struct view *view;
    const struct view_frame *function;
    const char *name;                         /* the function's, as in a source_place */
    struct key_cost cost;                     /* self includes the calls that are inlined into it */
    double inlined;                           /* that part of it */
    VECTOR(struct annotated_body) bodies;     /* largest total first */
    VECTOR(struct annotated_line) lines;      /* with cost: its own and those of what is inlined into it, by total */
    VECTOR(struct annotated_line) call_sites; /* where it is inlined, by total */
    VECTOR(struct source_file *) files;       /* of all places; those of `lines` come first */

    /* For this folder's use. */
    struct annotation_request request;
    struct itemizer *itemizer;
    struct profile *strings;
    struct map files_by_path;
    uint64_t source_bytes, instruction_count;
    struct disassembler *disassemblers[2]; /* by enum isa */
    struct binary_shelf own_shelf;         /* unless the request has one */
};

/*
 * Works from the profile and source files alone. Fails with the code ENOENT if no selected sample has the function.
 * The view and what the request points to must outlive the annotation.
 */
MUST_CHECK struct error *annotation_create(const struct view *view, const struct annotation_request *request,
                                           struct annotation **ret);
void annotation_destroy(struct annotation *annotation);
DEFINE_CLEANUP(struct annotation, annotation_destroy)

/* Reads a body's code from the binary that was recorded, and from no other. Lacking that is no error. */
MUST_CHECK struct error *annotation_disassemble(struct annotation *annotation, struct annotated_body *body);

/* For this folder's use. A place with the annotation's own strings; the file is read when it is first met. */
MUST_CHECK struct error *annotation_place(struct annotation *annotation, struct text function, const char *path,
                                          uint32_t line, struct source_place *ret);
MUST_CHECK struct error *annotation_intern(struct annotation *annotation, struct text text, const char **ret);
