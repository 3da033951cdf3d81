/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The walk of the current task's user stack, from the rule cache. */
#pragma once

#include "bpf/arch.h"
#include "bpf/goroutine.h"
#include "bpf/maps.h"

/*
 * With the kernel's defences against speculation, every return from a function costs as much as several steps. So a
 * read fetches all that is likely to be needed, up to a page, and each turn of bpf_loop() takes a run of frames.
 */
enum {
    RUN_FRAMES = 40
};

struct step_memory {
    struct window *window;
    bool may_move; /* always a constant, so a run contains no call */
};

ABI_INLINE bool fill_window(struct window *window, uint64_t address, uint64_t size)
{
    window->address = address;
    window->reach = 0;
    barrier_var(size);
    if (size < sizeof(uint64_t) || size > COPY_PAGE_BYTES ||
        bpf_probe_read_user(window->words, size, (const void *)address))
        return false;
    window->reach = size - (sizeof(uint64_t) - 1);
    return true;
}

static __noinline bool move_window(struct window *window, uint64_t address)
{
    if (fill_window(window, address, window->last_top - address))
        return true;
    uint64_t rest_of_page = COPY_PAGE_BYTES - address % COPY_PAGE_BYTES;
    return fill_window(window, address, rest_of_page < sizeof(uint64_t) ? sizeof(uint64_t) : rest_of_page);
}

ABI_INLINE bool step_read(struct step_memory *memory, uint64_t address, uint64_t *ret)
{
    struct window *window = memory->window;
    uint64_t offset = address - window->address;
    if (offset >= window->reach || offset % sizeof(uint64_t)) {
        if (!memory->may_move || !move_window(window, address))
            return false;
        offset = 0;
    }
    barrier_var(offset);
    *ret = window->words[offset % COPY_PAGE_BYTES / sizeof(uint64_t)];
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

    uint32_t set_index = cache_set_index(tag) & (settings.cache_sets - 1);
    const struct cache_set *set = bpf_map_lookup_elem(&cache_sets, &set_index);
    return set ? cache_find_rule_number(set, tag, elf_vaddr % RULE_BLOCK_BYTES) : RULE_NUMBER_MISS;
}

ABI_INLINE uint32_t recent_index(uint64_t frame)
{
    return (uint32_t)frame * 0x9e3779b9U >> (32 - RECENT_RULE_BITS);
}

/*
 * The caller's entry is mostly the one that it was the last time. Trying that first lets the processor fetch the rule
 * while the return address is still on its way.
 */
ABI_INLINE struct recent_rule *recent_caller(struct scratch *scratch, struct recent_rule *callee, uint64_t frame)
{
    struct recent_rule *guess = &scratch->recent[callee->caller_index % (1 << RECENT_RULE_BITS)];
    if (guess->frame == frame)
        return guess;
    callee->caller_index = recent_index(frame);
    return &scratch->recent[recent_index(frame)];
}

ABI_INLINE bool is_plain(const struct rule *rule)
{
    return rule->kind == RULE_CFA && !rule->flags && (rule->base == REGISTER_SP || rule->base == REGISTER_FP) &&
           step_saves_plainly(rule);
}

/* NULL on a miss. */
ABI_INLINE const struct rule *find_rule(struct scratch *scratch, uint64_t frame)
{
    uint32_t version = scratch->table_version;
    struct recent_rule *recent = &scratch->recent[recent_index(frame)];
    if (recent->frame != frame || recent->table_version != version) {
        uint32_t number = find_rule_number(scratch->table_index, scratch->table_version, frame_address(frame));
        if (number == RULE_NUMBER_MISS)
            return NULL;
        const struct rule *rule = &directory.rules[number % CACHE_RULES];
        *recent = (struct recent_rule){frame, version, is_plain(rule) ? version : 0, *rule, 0};
    }
    return &recent->rule;
}

ABI_INLINE bool leave_system_stack(struct scratch *scratch, const struct rule *rule)
{
    struct handoff *handoff = &scratch->handoff;
    if (rule->kind == RULE_GO_CALLS_C)
        handoff->goroutine.address = 0;
    else
        find_current_goroutine(handoff->registers[REGISTER_GO], &handoff->goroutine);
    return step_to_goroutine(&scratch->state, rule, &handoff->goroutine);
}

/* Takes one step of any kind. False, with the outcome set, if the walk is over. */
ABI_INLINE bool walk_any_frame(struct scratch *scratch, bool innermost)
{
    uint64_t frame = scratch->state.frame, slot = scratch->frame_count;
    if (slot >= MAX_RECORD_WORDS || slot >= scratch->frame_limit)
        return false;
    scratch->frames[slot] = frame;
    scratch->frame_count = slot + 1;

    const struct rule *rule = find_rule(scratch, frame);
    if (!rule || (innermost && rule->flags & RULE_CALLERS_ONLY)) {
        scratch->header.used_frame_pointer |= rule != NULL; /* which has the hand-off copy the code */
        scratch->header.outcome = WALK_MISSED;
        return false;
    }
    if (rule->flags & RULE_TRAMPOLINE)
        scratch->frames[slot] = frame | FRAME_EXACT;
    if (rule->kind == RULE_FRAME_POINTER)
        scratch->header.used_frame_pointer = true;
    struct step_memory memory = {&scratch->window, .may_move = true};
    const uint64_t *registers = innermost ? scratch->handoff.registers : NULL;
    barrier_var(registers); /* or the compiler tests `innermost` in its place, and the verifier cannot see the link */
    if (rule_is_go(rule) ? leave_system_stack(scratch, rule) : step(&scratch->state, rule, &memory, registers))
        return true;

    if (rule->kind == RULE_END)
        scratch->header.outcome = WALK_COMPLETE;
    else if (rule->kind == RULE_HOPELESS || rule->kind == RULE_FRAME_POINTER)
        scratch->header.outcome = WALK_HOPELESS;
    else
        scratch->header.outcome = WALK_MISSED;
    return false;
}

/*
 * What step() does for plain rules, in half the instructions. It stops before the first frame whose rule is not plain
 * and recent, or whose words are not in the window.
 */
ABI_INLINE void walk_plain_frames(struct scratch *scratch)
{
    struct step_state *state = &scratch->state;
    struct step_memory memory = {&scratch->window, .may_move = false};
    uint64_t frame = state->frame, slot = scratch->frame_count;
    if (slot + RUN_FRAMES > scratch->frame_limit)
        return;
    barrier_var(slot); /* the verifier of Linux 6.12 forgets its bounds at that comparison, so they come after */
    if (slot > MAX_RECORD_WORDS - RUN_FRAMES)
        return;
    uint64_t *into = &scratch->frames[slot], taken = 0;
    struct recent_rule *recent = &scratch->recent[recent_index(frame)];
    for (; taken < RUN_FRAMES; taken++) {
        if (recent->frame != frame || recent->plain_version != (uint32_t)scratch->table_version)
            break;
        uint64_t cfa = state->sp, caller;
        if (recent->rule.base != REGISTER_SP) {
            if (!step_fetch(&state->fp, &memory))
                break;
            cfa = state->fp.word;
        }
        cfa += (uint64_t)recent->rule.offset;
        if (cfa <= state->sp || !step_read(&memory, step_plain_slot(&recent->rule, cfa), &caller))
            break;
        caller = step_strip(ISA_HOST, state, caller);
        if ((int64_t)caller <= 0)
            break;
        step_note_plain(state, &recent->rule, cfa);
        state->sp = cfa;
        into[taken] = frame;
        frame = caller;
        recent = recent_caller(scratch, recent, frame);
    }
    state->frame = frame;
    scratch->frame_count += taken;
}

enum {
    LOOP_GO_ON,
    LOOP_STOP
};

static long walk_run(uint32_t index, struct scratch *const *context)
{
    struct scratch *scratch = *context;
    if (!walk_any_frame(scratch, index == 0))
        return LOOP_STOP;
    COMPILER_BARRIER(); /* so that the verifier sees one way into the run, not one for each kind of step */
    walk_plain_frames(scratch);
    return LOOP_GO_ON;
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

/* Puts them into the hand-off. False, with the header's outcome set, if the task has no user stack to walk. */
ABI_INLINE bool take_user_registers(struct scratch *scratch, struct task_struct *task)
{
    struct sample_header *header = &scratch->header;
    struct mm_struct *mm = task->mm;
    /* An exiting child of vfork still has its memory for a moment after the parent has taken the stack back. */
    if (task->flags & (PF_KTHREAD | PF_EXITING) || !mm) {
        header->outcome = (task->flags & (PF_KTHREAD | PF_EXITING)) == PF_EXITING ? WALK_EXITING : WALK_KERNEL_THREAD;
    } else if (BPF_CORE_READ_BITFIELD(task, in_execve)) {
        header->outcome = WALK_IN_EXEC; /* the registers may be the old program's and the memory the new one's */
    } else if (!arch_user_registers(task, scratch->handoff.registers)) {
        header->outcome = WALK_32_BIT;
    } else if (!scratch->handoff.registers[REGISTER_SP] && !scratch->handoff.registers[REGISTER_PC]) {
        header->outcome = WALK_KERNEL_THREAD; /* io_uring's workers belong to a process, but never leave the kernel */
    } else {
        uint64_t *registers = scratch->handoff.registers;
        if (settings.block_slots)
            registers[REGISTER_PC] = pc_without_uprobe(registers[REGISTER_PC], registers[REGISTER_SP]);
        header->space_id = arch_space_id(task);
        header->exec_pages = mm->exec_vm;
        return true;
    }
    return false;
}

ABI_INLINE void add_first_frame_only(struct scratch *scratch)
{
    scratch->header.outcome = WALK_MISSED;
    scratch->frames[scratch->frame_count++ % (2 * MAX_KERNEL_FRAMES)] =
        scratch->handoff.registers[REGISTER_PC] | FRAME_EXACT;
}

/* Appends the frames from the registers in the hand-off outwards, and sets the header's outcome. */
ABI_INLINE void walk_user_stack(struct scratch *scratch)
{
    scratch->state = step_begin(ISA_HOST, scratch->handoff.registers, signature_bits);
    scratch->window.reach = 0;
    scratch->frame_limit = scratch->frame_count + settings.frame_limit;

    if (choose_table(scratch)) {
        scratch->header.outcome = WALK_TOO_DEEP;
        fill_window(&scratch->window, scratch->state.sp, scratch->window.last_top - scratch->state.sp);
        struct scratch *context = scratch;
        bpf_loop(MAX_USER_FRAMES, walk_run, &context, 0);
        scratch->window.last_top = scratch->state.sp;
    } else {
        add_first_frame_only(scratch);
    }
}
