/*
 * What DWARF says of data: the layout of types, and where variables are. It is read as it is asked for, within the
 * limit on work of dwarf.h. Damage gives opaque types and fewer variables, never an error. One thread at a time.
 */
#pragma once

#include "object/dwarf.h"
#include "object/dwarf_spans.h"

/* Types hold one another no deeper than this, and never in a circle. */
#define DATA_MAX_NESTING 64

/* A larger type counts as damage, so sums of a few sizes and offsets in bits do not overflow. */
#define DATA_MAX_BYTES ((uint64_t)1 << 48)

struct dwarf_data;

enum data_kind {
    DATA_OPAQUE, /* void, a function, or a type whose layout is not known */
    DATA_SCALAR,
    DATA_POINTER, /* or a reference */
    DATA_ARRAY,
    DATA_STRUCTURE, /* or a class */
    DATA_UNION,
};

struct data_member {
    struct text name; /* empty for a base class, and for an anonymous structure or union */
    const struct data_type *type;
    uint64_t offset, size; /* of a bit field: the bytes that hold any of its bits */
    uint32_t bit_count;    /* 0 unless it is a bit field */
    uint8_t first_bit;     /* within its first byte */
    bool is_base;
};

/* Without typedefs and qualifiers. It lives as long as the reader. */
struct data_type {
    enum data_kind kind;
    struct text name;    /* qualified; empty for a pointer or array */
    const char *keyword; /* such as "struct ", or empty */
    uint64_t size;
    uint64_t used_bytes; /* without the padding at the end, in which C++ may put other members */
    uint32_t alignment;  /* that its members imply */
    uint8_t nesting;
    bool is_open;   /* an array without a length, or a structure that ends in one */
    bool has_array; /* it is one, or holds one */
    const struct data_type *element;
    VECTOR(struct data_member) members; /* by offset, without static members, empty classes and virtual bases */

    /* For data_type_target(). */
    struct dwarf_data *data;
    struct dwarf_unit *target_unit;
    uint64_t target_offset;
};

/* What a pointer points to. Never NULL. */
const struct data_type *data_type_target(const struct data_type *pointer);

/* Whether two are one type, though they may come from different units. */
bool data_type_equal(const struct data_type *a, const struct data_type *b);

/* As C would spell it, but for pointers to arrays and functions: "struct node *[4]". */
void data_type_append_name(const struct data_type *type, struct buffer *name);

static inline bool data_type_has_members(const struct data_type *type)
{
    return type->kind == DATA_STRUCTURE || type->kind == DATA_UNION;
}

/* What a place is reckoned from, besides the registers with DWARF's numbers 0 to 31. */
enum {
    PLACE_BASE_CFA = 32,
    PLACE_BASE_FILE, /* `offset` is an ELF virtual address */
};

/* Where a variable, or a piece of one, is while the code from `start` until `end` runs. */
struct data_place {
    uint64_t start, end; /* equal where it holds only before the instruction at `start` */
    int64_t offset;
    uint8_t base;
    bool is_in_memory; /* at `base` + `offset`; otherwise that sum is its value */
    uint32_t call;     /* 0 for the function's own variables, or the number of an inlined call */
    uint64_t piece_offset, piece_bytes;
    const struct data_type *type;
    struct text name;
};

/* A zeroed one is empty. */
struct data_function {
    struct spans code;  /* its parts; the first has its entry */
    struct spans calls; /* flattened, to the number of the innermost inlined call */
    VECTOR(struct data_place) places;
};

/* `dwarf` was made with `reads_locations`, and must outlive the result. */
MUST_CHECK struct error *dwarf_data_create(struct dwarf *dwarf, struct dwarf_data **ret);
void dwarf_data_destroy(struct dwarf_data *data);
DEFINE_CLEANUP(struct dwarf_data, dwarf_data_destroy)

/* Reads the function that holds `elf_vaddr` into an empty one. False if there is none, or it is damaged. */
bool dwarf_data_function(struct dwarf_data *data, uint64_t elf_vaddr, struct data_function *ret);
void data_function_deinit(struct data_function *function);

/* What the function at `elf_vaddr` returns; NULL if it is not described. */
const struct data_type *dwarf_data_result(struct dwarf_data *data, uint64_t elf_vaddr);

/* The global or static variable that holds `elf_vaddr`, or NULL. The first call reads every unit. */
const struct data_place *dwarf_data_global(struct dwarf_data *data, uint64_t elf_vaddr);
