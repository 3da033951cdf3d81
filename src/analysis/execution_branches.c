#include "analysis/execution_branches.h"

static const struct profile_location *location_of(const struct branch_table *table, uint32_t row)
{
    return &table->view->profile->locations.items[row];
}

bool execution_branches_suffice(const struct branch_table *table, uint32_t binary)
{
    if (2 * table->samples <= table->view->samples - table->view->wait_samples)
        return false;
    VECTOR_EACH(block, &table->blocks) {
        if (location_of(table, block->start)->binary == binary)
            return true;
    }
    return false;
}

/* The instruction that begins at a location, or NULL. */
static struct executed_instruction *instruction_of(const struct execution *execution,
                                                   const struct profile_location *location, uint32_t binary)
{
    struct executed_instruction *found =
        location->binary == binary ? execution_instruction_at(execution, location->address) : NULL;
    return found && found->elf_vaddr == location->address ? found : NULL;
}

void execution_branches_divide(struct execution *execution, const struct branch_table *table, uint32_t binary)
{
    VECTOR_EACH(block, &table->blocks) {
        struct executed_instruction *first = instruction_of(execution, location_of(table, block->start), binary);
        struct executed_instruction *last = instruction_of(execution, location_of(table, block->end), binary);
        if (first)
            first->begins_block = true;
        if (last && last < &execution->instructions.items[execution->instructions.count - 1])
            last[1].begins_block = true;
    }
}

struct block_edge {
    uint32_t stretch;      /* the same for blocks that fall through, one into the next */
    uint64_t begun, ended; /* runs */
};

static struct error *count_blocks(struct execution *execution, const struct branch_table *table, uint32_t binary)
{
    AUTO_FREE struct block_edge *edges = calloc(execution->blocks.count + 1, sizeof(*edges));
    TRY_ALLOC(edges);
    for (size_t row = 1; row < execution->blocks.count; row++)
        edges[row].stretch = edges[row - 1].stretch + (execution->blocks.items[row - 1].next == NO_BLOCK);
    VECTOR_EACH(block, &table->blocks) {
        const struct profile_location *start = location_of(table, block->start);
        if (start->binary != binary || !execution_instruction_at(execution, start->address))
            continue;
        const struct executed_instruction *first = instruction_of(execution, start, binary);
        const struct executed_instruction *last = instruction_of(execution, location_of(table, block->end), binary);
        execution->runs += block->counts.runs;
        if (!first || !last || edges[first->block].stretch != edges[last->block].stretch) {
            execution->impossible_runs += block->counts.runs;
            continue;
        }
        edges[first->block].begun += block->counts.runs;
        edges[last->block].ended += block->counts.runs;
    }
    uint64_t runs = 0;
    for (size_t row = 0; row < execution->blocks.count; row++) {
        struct basic_block *block = &execution->blocks.items[row];
        runs += edges[row].begun;
        block->count = (double)runs;
        block->weight = block->count * block->instruction_count;
        runs -= edges[row].ended;
    }
    return NULL;
}

/* A jump to another function is a tail call. One to the start of its own is a loop. */
static struct error *count_call(struct execution *execution, const struct branch_table *table,
                                const struct branch_row *branch, uint32_t binary)
{
    const struct executed_instruction *site = instruction_of(execution, location_of(table, branch->from), binary);
    const struct executed_instruction *entry = instruction_of(execution, location_of(table, branch->to), binary);
    if (!entry || !execution->blocks.items[entry->block].is_entry || !entry->begins_block)
        return NULL;
    if (site && !site->is_call && (!site->is_jump || site->body == entry->body))
        return NULL;
    execution->bodies.items[entry->body].entries += (double)branch->counts.taken;
    if (!site)
        return NULL;
    struct executed_call call = {(uint32_t)(site - execution->instructions.items), entry->body,
                                 (double)branch->counts.taken};
    TRY_ALLOC(VECTOR_PUSH(&execution->calls, call));
    return NULL;
}

struct error *execution_branches_count(struct execution *execution, const struct branch_table *table, uint32_t binary)
{
    TRY(count_blocks(execution, table, binary));
    VECTOR_EACH(branch, &table->branches)
        TRY(count_call(execution, table, branch, binary));
    return NULL;
}
