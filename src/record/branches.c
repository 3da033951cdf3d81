#include "record/branches.h"

struct error *branches_locate_address(struct branch_space space, uint64_t address, struct batch_frame *ret)
{
    *ret = (struct batch_frame){NULL, address};
    if (!space.process || branches_is_kernel_address(address))
        return NULL;
    struct mapping *mapping = address_space_find(&space.process->space, address);
    if (!mapping || mapping->mapped_ns > space.time_ns)
        return NULL;
    TRY(mapping->prepared ? NULL : binary_set_prepare(space.binaries, space.process, mapping));
    *ret = (struct batch_frame){mapping->binary, address - mapping->bias};
    return NULL;
}

static uint8_t flags_of(const struct perf_branch_entry *entry, uint64_t sample_type)
{
    return (entry->mispred ? BRANCH_MISPREDICTED : 0) | (entry->predicted ? BRANCH_PREDICTED : 0) |
           (entry->abort ? BRANCH_ABORTED : 0) | (sample_type & PERF_SAMPLE_BRANCH_ANY ? 0 : BRANCH_FILTERED);
}

struct error *branches_locate(struct branch_space space, struct raw_branches raw, struct batch_branches *into)
{
    if (raw.sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
        return NULL;
    size_t first = into->list.count;
    for (size_t i = 0; i < MIN(raw.count, (size_t)PROFILE_MAX_BRANCHES_PER_SAMPLE); i++) {
        struct perf_branch_entry entry = branches_entry(raw, i);
        if (!entry.from && !entry.to) { /* a register that the CPU has not filled */
            if (into->list.count > first)
                into->list.items[into->list.count - 1].flags |= BRANCH_FILTERED;
            continue;
        }
        struct batch_branch branch = {
            .cycles = entry.cycles, .flags = flags_of(&entry, raw.sample_type), .kind = entry.type};
        TRY(branches_locate_address(space, entry.from, &branch.from));
        TRY(branches_locate_address(space, entry.to, &branch.to));
        TRY_ALLOC(VECTOR_PUSH(&into->list, branch));
    }
    return NULL;
}
