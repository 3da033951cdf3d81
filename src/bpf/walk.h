/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The walk of the current task's user stack, from the rule cache. */
#pragma once

#include "bpf/maps.h"

/* One read costs as much as copying several hundred bytes, so fetch many frames at a time, but never across a page. */
static __noinline bool move_window(struct step_memory *memory, uint64_t address)
{
    uint64_t size = COPY_PAGE_BYTES - address % COPY_PAGE_BYTES;
    if (size > memory->next_size)
        size = memory->next_size;
    if (size < sizeof(uint64_t))
        size = sizeof(uint64_t);
    barrier_var(size);
    memory->address = address;
    memory->size = 0;
    if (size > WINDOW_BYTES || bpf_probe_read_user(memory->bytes, size, (const void *)address))
        return false;
    memory->size = size - (sizeof(uint64_t) - 1); /* of the range in which a word can start */
    return true;
}

ABI_INLINE bool step_read(struct step_memory *memory, uint64_t address, uint64_t *ret)
{
    uint64_t offset = address - memory->address;
    if (offset >= memory->size) {
        if (!move_window(memory, address))
            return false;
        offset = 0;
    }
    *ret = *(uint64_t *)&memory->bytes[offset % WINDOW_BYTES];
    return true;
}

/* Global, so that the verifier checks it once. */
__noinline uint32_t find_rule_number(uint32_t table_index, uint64_t table_version, uint64_t address)
{
    const struct space_table *table = bpf_map_lookup_elem(&space_tables, &table_index);
    const struct space_mapping *mapping = table ? space_find_mapping(table, address) : NULL;
    if (!mapping)
        return RULE_NUMBER_MISS;
    uint64_t elf_vaddr = address - mapping->bias;
    struct cache_tag tag = {mapping->file_id, elf_vaddr / RULE_BLOCK_BYTES};
    CACHE_BARRIER();
    if (table->version != table_version)
        return RULE_NUMBER_MISS;
    if (tag.file_id == FILE_ID_GENERATED)
        return RULE_NUMBER_FRAME_POINTER;

    uint32_t set_index = cache_set_index(tag);
    const struct cache_set *set = bpf_map_lookup_elem(&cache_sets, &set_index);
    return set ? cache_find_rule_number(set, tag, elf_vaddr % RULE_BLOCK_BYTES) : RULE_NUMBER_MISS;
}

struct walk {
    struct scratch *scratch;
    struct recent_rules *recent;
};

/* NULL on a miss. */
ABI_INLINE const struct rule *find_rule(const struct walk *walk, uint64_t frame)
{
    const struct scratch *scratch = walk->scratch;
    uint32_t version = scratch->table_version;
    struct recent_rule *recent = &walk->recent->entries[(uint32_t)frame * 0x9e3779b9U >> (32 - RECENT_RULE_BITS)];
    if (recent->frame != frame || recent->table_version != version) {
        uint32_t number = find_rule_number(scratch->table_index, scratch->table_version, frame_address(frame));
        if (number == RULE_NUMBER_MISS)
            return NULL;
        *recent = (struct recent_rule){frame, version, directory.rules[number % CACHE_RULES]};
    }
    return &recent->rule;
}

enum {
    LOOP_GO_ON,
    LOOP_STOP
};

/* Records one frame and steps to its caller. */
static long walk_frame(uint32_t index, struct walk *walk)
{
    struct scratch *scratch = walk->scratch;
    uint64_t frame = scratch->state.frame, slot = scratch->frame_count;
    if (slot >= MAX_KERNEL_FRAMES + MAX_USER_FRAMES)
        return LOOP_STOP;
    scratch->frames[slot] = frame;
    scratch->frame_count = slot + 1;

    const struct rule *rule = find_rule(walk, frame);
    if (!rule) {
        scratch->header.outcome = WALK_MISSED;
        return LOOP_STOP;
    }
    if (rule->flags & RULE_TRAMPOLINE)
        scratch->frames[slot] = frame | FRAME_EXACT;
    if (rule->kind == RULE_FRAME_POINTER)
        scratch->header.used_frame_pointer = true;

    /* Where frames are large, a window would hold just one of them. */
    scratch->memory.next_size = rule->offset < WINDOW_BYTES / 2 ? WINDOW_BYTES : 64;
    if (step(&scratch->state, rule, &scratch->memory, index ? NULL : scratch->handoff.registers))
        return LOOP_GO_ON;

    if (rule->kind == RULE_END)
        scratch->header.outcome = WALK_COMPLETE;
    else if (rule->kind == RULE_HOPELESS || rule->kind == RULE_FRAME_POINTER)
        scratch->header.outcome = WALK_HOPELESS;
    else
        scratch->header.outcome = WALK_MISSED;
    return LOOP_STOP;
}

/* Finds the table for the header's address space, if there is one that is up to date. */
ABI_INLINE bool choose_table(struct scratch *scratch)
{
    struct sample_header *header = &scratch->header;
    uint32_t index = space_find_table(&directory, header->space_id);
    const struct space_table *table = bpf_map_lookup_elem(&space_tables, &index);
    if (!table)
        return false;

    uint64_t version = table->version;
    CACHE_BARRIER();
    bool fits = table->space_id == header->space_id && table->exec_pages == header->exec_pages;
    uint64_t valid_ns = table->valid_ns;
    CACHE_BARRIER();
    if (!fits || !version || table->version != version)
        return false;
    header->table_ns = valid_ns;
    scratch->table_index = index;
    scratch->table_version = version;
    return true;
}

/* Appends the frames from the registers in the hand-off outwards, and sets the header's outcome. */
ABI_INLINE void walk_user_stack(struct scratch *scratch)
{
    const uint64_t *registers = scratch->handoff.registers;
    scratch->state = (struct step_state){
        .frame = registers[REGISTER_PC] | FRAME_EXACT,
        .sp = registers[REGISTER_SP],
        .fp = {registers[REGISTER_FP], STEP_IN_HAND},
        .extra = {registers[REGISTER_EXTRA], STEP_IN_HAND},
    };
    scratch->memory.size = 0;

    uint32_t zero = 0;
    struct walk walk = {scratch, bpf_map_lookup_elem(&recent_rules, &zero)};
    if (walk.recent && choose_table(scratch)) {
        scratch->header.outcome = WALK_TOO_DEEP;
        bpf_loop(MAX_USER_FRAMES, walk_frame, &walk, 0);
    } else {
        scratch->header.outcome = WALK_MISSED;
        scratch->frames[scratch->frame_count++ % (2 * MAX_KERNEL_FRAMES)] = scratch->state.frame;
    }
}
