/*
 * Mappings, functions and locations as both pprof and OTLP have them, between the wire and the model.
 *
 * An address there is a run-time one, which its mapping turns into an offset in a file. dwell has ELF addresses, and
 * writes them under the mapping by which pprof means "already adjusted": one that spans all of memory from offset 0.
 */
#pragma once

#include "profile/profile.h"

/* Two messages have the same field numbers in both formats. */
// clang-format off
enum { LINE_FUNCTION = 1, LINE_NUMBER, LINE_COLUMN, LINE_FIELDS };
enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT, VALUE_TYPE_FIELDS };
// clang-format on

/* A numeric label that says how many samples a record sums up. Pyroscope ignores it. */
#define LABEL_SAMPLE_COUNT "dwell.samples"

#define KERNEL_HALF_START ((uint64_t)1 << 63)

struct code_mapping {
    uint64_t start, limit, offset;
    uint32_t path, build_id; /* strings */
    bool is_kernel;
    bool has_functions, has_lines; /* only for writing */
};

struct code_function {
    uint32_t name, system_name, file; /* strings */
};

struct code_line {
    uint32_t function, line, column;
};

struct code_location {
    uint64_t address;
    uint32_t mapping;
    uint32_t first_line, line_count; /* innermost first */
    bool is_kernel;                  /* the file says so, whatever the mapping */
};

/* Row 0 of the mappings, functions and locations means "none". */
struct code_tables {
    VECTOR(struct code_mapping) mappings;
    VECTOR(struct code_function) functions;
    VECTOR(struct code_line) lines;
    VECTOR(struct code_location) locations;
};

/* Adds the rows 0 to zeroed tables. */
MUST_CHECK struct error *code_tables_init(struct code_tables *tables);
void code_tables_deinit(struct code_tables *tables);

/* Adds the locations, whose strings are the profile's, and sets `rows` to the profile's row for each. */
MUST_CHECK struct error *code_tables_import(const struct code_tables *tables, struct profile *profile, uint32_t *rows);
