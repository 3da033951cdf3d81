#include "analysis/execution.h"

#include <float.h>

#include "analysis/disassembler.h"
#include "analysis/execution_branches.h"
#include "analysis/recorded_binary.h"
#include "base/map.h"
#include "base/search.h"
#include "object/elf_isa.h"

enum {
    MAX_INSTRUCTIONS = 1 << 26
};

/* The count of a block without samples that must have run: it is on a stack, or begins a function that is. */
#define RAN FLT_MIN

struct estimator {
    struct execution *execution;
    const struct profile *profile;
    uint32_t binary;
    double *stack_totals;                          /* with all that each leads to */
    struct executed_instruction **location_places; /* NULL for a location that is in no body */
    struct branch_table branches;
};

static void estimator_deinit(struct estimator *estimator)
{
    free(estimator->stack_totals);
    free(estimator->location_places);
    branch_table_deinit(&estimator->branches);
}

static double running_weight(const struct view *view, size_t row)
{
    const struct profile_sample *sample = &view->profile->samples.items[row];
    bool ran = view->selected[row] && sample->stack && !profile_stack_waits(view->profile, sample->stack, NULL);
    return ran ? sample->weight : 0;
}

struct error *execution_weigh_locations(const struct view *view, double *weights)
{
    const struct profile *profile = view->profile;
    for (size_t row = 0; row < profile->samples.count; row++) {
        double weight = running_weight(view, row);
        if (weight < 0)
            return error_new("'%s' has negative values, so it does not tell how often code ran", view->metric);
        if (weight > 0)
            weights[profile->stacks.items[profile->samples.items[row].stack].location] += weight;
    }
    return NULL;
}

static int compare_bodies(const void *left, const void *right)
{
    const struct executed_body *a = left, *b = right;
    return COMPARE(a->start_elf_vaddr, b->start_elf_vaddr);
}

static bool is_in_binary(const struct estimator *estimator, const struct profile_location *location)
{
    return location->kind == LOCATION_CODE && location->binary == estimator->binary;
}

static struct error *add_body(struct estimator *estimator, struct map *known, uint32_t row)
{
    struct execution *execution = estimator->execution;
    struct profile_location *location = &estimator->profile->locations.items[row];
    struct symbol symbol;
    if (!is_in_binary(estimator, location) || !symbols_find(execution->binary->symbols, location->address, &symbol) ||
        map_get(known, symbol.start_elf_vaddr))
        return NULL;
    struct executed_body body = {symbol.start_elf_vaddr, symbol.end_elf_vaddr};
    body.is_cold_part = memmem(symbol.name.bytes, symbol.name.length, ".cold", strlen(".cold")) != NULL;
    TRY_ALLOC(map_put(known, symbol.start_elf_vaddr, location) && VECTOR_PUSH(&execution->bodies, body));
    return NULL;
}

static struct error *find_bodies(struct estimator *estimator)
{
    struct execution *execution = estimator->execution;
    const struct profile *profile = estimator->profile;
    CLEANUP(map_deinit) struct map known = {0};
    if (execution->is_from_branches) {
        VECTOR_EACH(branch, &estimator->branches.branches) {
            TRY(add_body(estimator, &known, branch->from));
            TRY(add_body(estimator, &known, branch->to));
        }
    } else {
        for (size_t row = 1; row < profile->stacks.count; row++)
            TRY(estimator->stack_totals[row] != 0 ? add_body(estimator, &known, profile->stacks.items[row].location)
                                                  : NULL);
    }
    VECTOR_SORT(&execution->bodies, compare_bodies);
    /* Where one symbol lies within another, the code goes to the later. */
    for (size_t i = 1; i < execution->bodies.count; i++) {
        struct executed_body *body = &execution->bodies.items[i];
        body[-1].end_elf_vaddr = MIN(body[-1].end_elf_vaddr, body->start_elf_vaddr);
    }
    return NULL;
}

struct executed_instruction *execution_instruction_at(const struct execution *execution, uint64_t elf_vaddr)
{
    size_t count = VECTOR_COUNT_UP_TO(&execution->instructions, elf_vaddr, elf_vaddr);
    struct executed_instruction *found = count ? &execution->instructions.items[count - 1] : NULL;
    return found && elf_vaddr < execution->bodies.items[found->body].end_elf_vaddr ? found : NULL;
}

/* A body ends early where its bytes cannot be decoded. */
static struct error *decode_body(struct execution *execution, uint32_t row)
{
    struct executed_body *body = &execution->bodies.items[row];
    struct elf_section code;
    if (!elf_file_bytes_at(execution->binary->file, body->start_elf_vaddr, &code))
        code.size = 0;
    size_t size = MIN(code.size, body->end_elf_vaddr - body->start_elf_vaddr), offset = 0;
    for (struct instruction decoded = {.kind = INSTRUCTION_RETURN}; offset < size; offset += decoded.size) {
        bool begins_block = decoded.kind == INSTRUCTION_JUMP || decoded.kind == INSTRUCTION_RETURN;
        if (!instruction_decode(elf_isa(execution->binary->file), cursor_of(code.bytes + offset, size - offset),
                                body->start_elf_vaddr + offset, &decoded))
            break;
        struct executed_instruction instruction = {
            .elf_vaddr = body->start_elf_vaddr + offset,
            .target_elf_vaddr = decoded.is_direct ? decoded.target_elf_vaddr : 0,
            .body = row,
            .begins_block = begins_block,
            .is_call = decoded.kind == INSTRUCTION_CALL,
            .is_jump = decoded.kind == INSTRUCTION_JUMP,
            .falls_through =
                decoded.kind == INSTRUCTION_JUMP ? decoded.is_conditional : decoded.kind != INSTRUCTION_RETURN,
        };
        if (execution->instructions.count == MAX_INSTRUCTIONS)
            return error_new("its sampled functions have more than the limit of %d instructions", MAX_INSTRUCTIONS);
        TRY_ALLOC(VECTOR_PUSH(&execution->instructions, instruction));
    }
    body->end_elf_vaddr = body->start_elf_vaddr + offset;
    return NULL;
}

/* Where an instruction jumps to within its body, or between a function and a cold part; or NULL. */
static struct executed_instruction *jump_target(const struct execution *execution,
                                                const struct executed_instruction *jump)
{
    struct executed_instruction *to =
        jump->is_jump ? execution_instruction_at(execution, jump->target_elf_vaddr) : NULL;
    const struct executed_body *bodies = execution->bodies.items;
    return to && (to->body == jump->body || bodies[to->body].is_cold_part || bodies[jump->body].is_cold_part) ? to
                                                                                                              : NULL;
}

static struct error *find_blocks(struct execution *execution)
{
    VECTOR_EACH(instruction, &execution->instructions) {
        struct executed_instruction *target = jump_target(execution, instruction);
        if (target)
            target->begins_block = true;
    }
    VECTOR_EACH(instruction, &execution->instructions) {
        const struct executed_body *body = &execution->bodies.items[instruction->body];
        bool is_entry = instruction->elf_vaddr == body->start_elf_vaddr && !body->is_cold_part;
        if (instruction->begins_block)
            TRY_ALLOC(VECTOR_PUSH(&execution->blocks, (struct basic_block){.is_entry = is_entry}));
        instruction->block = (uint32_t)execution->blocks.count - 1;
    }
    VECTOR_EACH(instruction, &execution->instructions) { /* a block's last instruction has the last word */
        struct basic_block *block = &execution->blocks.items[instruction->block];
        const struct executed_instruction *target = jump_target(execution, instruction);
        bool is_last = instruction == &execution->instructions.items[execution->instructions.count - 1];
        bool has_next = instruction->falls_through && !is_last && instruction[1].body == instruction->body;
        block->instruction_count++;
        block->next = has_next ? instruction[1].block : NO_BLOCK;
        block->target = target ? target->block : NO_BLOCK;
        block->may_leave = instruction->is_jump && !target;
    }
    return NULL;
}

static struct error *place_samples(struct estimator *estimator, const struct view *view)
{
    const struct profile *profile = estimator->profile;
    struct execution *execution = estimator->execution;
    AUTO_FREE double *weights = calloc(profile->locations.count + 1, sizeof(*weights));
    estimator->location_places = calloc(profile->locations.count + 1, sizeof(struct executed_instruction *));
    TRY_ALLOC(weights && estimator->location_places);
    TRY(execution_weigh_locations(view, weights));
    for (size_t row = 0; row < profile->locations.count; row++) {
        if (!is_in_binary(estimator, &profile->locations.items[row]))
            continue;
        struct executed_instruction *place = execution_instruction_at(execution, profile->locations.items[row].address);
        estimator->location_places[row] = place;
        *(place ? &execution->blocks.items[place->block].weight : &execution->unplaced) += weights[row];
    }
    for (size_t row = 1; row < profile->stacks.count; row++) {
        struct executed_instruction *place = estimator->location_places[profile->stacks.items[row].location];
        if (place && estimator->stack_totals[row] > 0) {
            execution->blocks.items[place->block].count = RAN;
            execution->bodies.items[place->body].total += estimator->stack_totals[row];
        }
    }
    VECTOR_EACH(block, &execution->blocks)
        block->count = MAX(block->is_entry ? RAN : block->count, block->weight / block->instruction_count);
    return basic_blocks_raise(execution->blocks.items, execution->blocks.count);
}

static struct error *find_calls(struct estimator *estimator)
{
    const struct profile *profile = estimator->profile;
    struct execution *execution = estimator->execution;
    VECTOR_EACH(instruction, &execution->instructions) {
        const struct basic_block *block = &execution->blocks.items[instruction->block];
        if (block->is_entry)
            execution->bodies.items[instruction->body].entries = block->count;
    }
    for (size_t row = 1; row < profile->stacks.count; row++) {
        struct profile_stack stack = profile->stacks.items[row];
        if (!stack.caller || estimator->stack_totals[row] == 0)
            continue;
        struct executed_instruction *site = estimator->location_places[profile->stacks.items[stack.caller].location];
        const struct executed_instruction *callee = estimator->location_places[stack.location];
        if (!site || !callee || !site->is_call)
            continue;
        const struct executed_body *body = &execution->bodies.items[callee->body];
        /* After a tail call, the stack shows a function that the site did not call. */
        if (body->is_cold_part || (site->target_elf_vaddr && site->target_elf_vaddr != body->start_elf_vaddr))
            continue;
        struct executed_call call = {(uint32_t)(site - execution->instructions.items), callee->body,
                                     body->entries * (estimator->stack_totals[row] / body->total)};
        TRY_ALLOC(VECTOR_PUSH(&execution->calls, call));
        struct basic_block *block = &execution->blocks.items[site->block];
        site->calls += call.count;
        block->count = MAX(block->count, site->calls);
    }
    return basic_blocks_raise(execution->blocks.items, execution->blocks.count);
}

static struct error *open_binary(struct execution *execution, const struct profile *profile, uint32_t row,
                                 const struct debug_search *search)
{
    if (profile->binaries.items[row].flags & (BINARY_UNREADABLE | BINARY_UNPLACED))
        return error_new("the samples were not matched to its file; for an imported profile, --debug-dir takes a "
                         "folder that has the recorded build");
    TRY(recorded_binary_create(profile, &profile->binaries.items[row], search, &execution->binary));
    if (!execution->binary->file)
        return error_new("%s", buffer_string(&execution->binary->problem));
    if (!execution->binary->source)
        return error_new("it has no DWARF: build it with -g -fdebug-info-for-profiling and record again, or give "
                         "--debug-dir the folder that has its debug file");
    return NULL;
}

struct error *execution_init(struct execution *execution, const struct view *view, uint32_t binary,
                             const struct debug_search *search)
{
    const struct profile *profile = view->profile;
    *execution = (struct execution){0};
    CLEANUP(estimator_deinit) struct estimator estimator = {execution, profile, binary};
    TRY(open_binary(execution, profile, binary, search));

    TRY_ALLOC(estimator.stack_totals = calloc(profile->stacks.count, sizeof(*estimator.stack_totals)));
    for (size_t row = 0; row < profile->samples.count; row++)
        estimator.stack_totals[profile->samples.items[row].stack] += running_weight(view, row);
    for (size_t row = profile->stacks.count; row-- > 1;)
        estimator.stack_totals[profile->stacks.items[row].caller] += estimator.stack_totals[row];

    TRY(branch_table_init(&estimator.branches, view));
    execution->is_from_branches = execution_branches_suffice(&estimator.branches, binary);
    TRY(find_bodies(&estimator));
    for (uint32_t row = 0; row < execution->bodies.count; row++)
        TRY(decode_body(execution, row));
    if (elf_file_changed(execution->binary->file))
        return error_new("it changed while it was being read");
    if (execution->is_from_branches) {
        execution_branches_divide(execution, &estimator.branches, binary);
        TRY(find_blocks(execution));
        return execution_branches_count(execution, &estimator.branches, binary);
    }
    TRY(find_blocks(execution));
    TRY(place_samples(&estimator, view));
    return find_calls(&estimator);
}

void execution_deinit(struct execution *execution)
{
    recorded_binary_destroy_pointer(&execution->binary);
    vector_deinit(&execution->bodies);
    vector_deinit(&execution->instructions);
    vector_deinit(&execution->blocks);
    vector_deinit(&execution->calls);
}

struct error *execution_find_source(struct execution *execution, uint64_t elf_vaddr,
                                    const struct source_frame **frames_ret, size_t *count_ret)
{
    return source_namer_find(execution->binary->source, elf_vaddr, frames_ret, count_ret);
}

const char *execution_source_problem(const struct execution *execution)
{
    return source_namer_problem(execution->binary->source);
}
