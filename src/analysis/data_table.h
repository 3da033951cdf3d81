/* The cost of a view by the types and fields that its sampled instructions touched. */
#pragma once

#include "analysis/data_miss.h"
#include "analysis/data_sources.h"
#include "object/debug_file.h"

enum {
    CACHE_LINE_BYTES = 64
};

struct data_cost {
    double weight;
    uint64_t samples;
};

struct field_row {
    const char *name; /* of a field; of a variable, in a type without fields; or empty */
    const char *type; /* empty for several fields at once */
    uint64_t offset, size;
    uint32_t bit_count, first_bit;
    struct data_cost cost;
    uint64_t reads, writes; /* samples, which may be both or, if the instruction is unknown, neither */
    struct access_sums accesses;
    uint32_t owner; /* its type, until those are sorted */
};

struct type_row {
    const char *name;
    uint64_t size;
    bool has_members;
    struct data_cost cost;
    size_t first_field, field_count; /* by offset */
};

/* Why a binary's samples have fewer fields than they might. */
struct data_problem {
    const char *path, *words;
    struct data_cost cost; /* of those that have none */
};

/* A zeroed one is empty. Its strings are untrusted bytes. */
struct data_table {
    const struct view *view;
    VECTOR(struct type_row) types; /* largest first; those with one name and size are one */
    VECTOR(struct field_row) fields;
    struct data_cost misses[MISS_COUNT];  /* MISS_NONE has all that was attributed */
    VECTOR(struct data_problem) problems; /* largest first */
    uint64_t imprecise_samples;           /* whose instruction may be a later one than that which caused them */
    uint64_t addressed_samples;
    bool is_of_faults;
    struct access_sums accesses; /* of all samples */
    struct profile *names;
};

/* The view must outlive the table. A binary that is missing or damaged is no error. */
MUST_CHECK struct error *data_table_init(struct data_table *table, const struct view *view,
                                         const struct debug_search *search);
void data_table_deinit(struct data_table *table);
