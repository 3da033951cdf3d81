/* The kernel that was recorded: whether it is the one that runs here, and names for its addresses. */
#pragma once

#include "format/perf_data/header.h"
#include "object/kallsyms.h"
#include "process/address_space.h"
#include "process/proc.h"

/* Zeroed but for `header`. */
struct data_kernel {
    const struct data_header *header;
    char build_id[DATA_BUILD_ID_TEXT_BYTES]; /* if its mapping has one */
    char landmark[8];                        /* the symbol by which perf has said where it lay */
    uint64_t landmark_address, end_address;

    struct address_space space; /* each mapping's `bias` is a row of `regions` */
    VECTOR(struct kernel_region) regions;

    bool was_sought;
    struct kallsyms *symbols;
    uint64_t shift;      /* from their addresses to the recorded ones */
    const char *problem; /* why there are none */
};

void data_kernel_deinit(struct data_kernel *kernel);

/* The kernel itself or a module. `build_id` may be empty. */
MUST_CHECK struct error *data_kernel_map(struct data_kernel *kernel, const struct mapping_report *report,
                                         const char *build_id);

/* From the body of a PERF_RECORD_KSYMBOL: a BPF program or a trampoline. */
MUST_CHECK struct error *data_kernel_add_symbol(struct data_kernel *kernel, struct cursor body);

/* Whether it is the build that runs here, in any boot. */
bool data_kernel_runs_here(struct data_kernel *kernel);

/* As `name_kernel` in struct builder_settings. */
bool data_kernel_name(void *context, uint64_t address, struct kernel_symbol *ret);
