/* Uprobes in the memory of one process. Others that run the same file get no breakpoints. */
#pragma once

#include <bpf/libbpf.h>

#include "collect/allocator.h"

/* A zeroed one is empty. */
struct uprobe_links {
    VECTOR(int) batches;               /* each holds all the probes of a file */
    VECTOR(struct bpf_link *) singles; /* where the kernel has no batches */
};

/* Before loading: makes the program one for batches, if this kernel has them. */
void uprobe_links_prepare(struct bpf_program *program);

/* Probes the sites of the file `fd` in their order, whether it is mapped yet or not. After a failure some may stay. */
MUST_CHECK struct error *uprobe_links_add(struct uprobe_links *links, const struct bpf_program *program, uint32_t pid,
                                          int fd, const struct allocator *allocator);

/* Removes the probes, the last first. The kernel waits out a grace period for each link. */
void uprobe_links_deinit(struct uprobe_links *links);
