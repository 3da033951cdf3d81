/* From a sample in one binary to the field that it touched. Private to this folder. */
#pragma once

#include "analysis/data_flow.h"
#include "profile/access.h"

/* A zeroed one may be given to data_finder_deinit(). */
struct data_finder {
    struct data_binary binary;
    struct dwarf *dwarf;
    void *decoder;
    struct data_flow flow;
};

/* The arguments must outlive the finder. `file` has a data_machine_of(), and `debug_file` may be NULL. */
MUST_CHECK struct error *data_finder_init(struct data_finder *finder, struct elf_file *file,
                                          struct elf_file *debug_file, struct cfi *cfi, struct dwarf_places places);
void data_finder_deinit(struct data_finder *finder);

struct data_finding {
    enum data_miss miss;
    bool reads, writes;
    struct data_reach reach; /* with `bytes`, for data_field_find() */
    uint64_t bytes;
    struct data_field field;
};

/* `access` may be without flags. It is quickest in the order of addresses. */
struct data_finding data_finder_find(struct data_finder *finder, uint64_t elf_vaddr,
                                     const struct profile_access *access);
