#include "format/llvm/records.h"

#include <ctype.h>

#include "base/hash.h"

#define LINE_OFFSET_MASK 0xffff

/* Where an instruction is counted. */
struct position {
    uint32_t function, innermost; /* 0 if it is left out */
    uint32_t line;                /* 0 if it has none */
    uint32_t copies;              /* of the line that unrolling or vectorizing has put into each turn of a loop */
};

/*
 * LLVM packs a base discriminator, a duplication factor and a copy's number into DWARF's one value. Each is a single
 * set bit for 0, or else 7 bits, or 14 if the seventh is set. This takes the next.
 */
static uint32_t take_component(uint32_t *packed)
{
    uint32_t bits = *packed;
    if (bits & 1) {
        *packed >>= 1;
        return 0;
    }
    bool is_long = bits & 0x40;
    *packed >>= is_long ? 14 : 7;
    return (bits >> 1 & 0x1f) | (is_long ? bits >> 2 & 0xfe0 : 0);
}

/* Another compiler's discriminators mean nothing to LLVM. Nor do pseudo probes, which set the low three bits. */
static uint32_t packed_discriminator(const struct source_frame *frame, bool by_llvm)
{
    return by_llvm && (frame->discriminator & 7) != 7 ? frame->discriminator : 0;
}

/* The text has no escapes, and a line's first character tells what it is. */
static bool is_writable(struct text name)
{
    for (size_t i = 0; i < name.length; i++)
        if ((uint8_t)name.bytes[i] <= ' ' || name.bytes[i] == 0x7f)
            return false;
    return name.length && !isdigit((uint8_t)name.bytes[0]) && !strchr("#![", name.bytes[0]);
}

static int compare_records(const struct llvm_record *a, const struct llvm_record *b)
{
    if (a->parent != b->parent)
        return COMPARE(a->parent, b->parent);
    if (a->kind != b->kind)
        return COMPARE(a->kind, b->kind);
    if (a->line_offset != b->line_offset)
        return COMPARE(a->line_offset, b->line_offset);
    if (a->discriminator != b->discriminator)
        return COMPARE(a->discriminator, b->discriminator);
    return text_compare(a->name, b->name);
}

static struct error *intern_record(struct llvm_records *records, struct llvm_record wanted, uint32_t *ret)
{
    uint64_t place = (uint64_t)wanted.parent << 32 | wanted.line_offset << 16 | wanted.discriminator;
    uint64_t hash = hash_pair(place, wanted.name.length ? hash_bytes(wanted.name.bytes, wanted.name.length) : 0);
    for (struct index_probe probe = index_probe(&records->index, hash); index_next(&records->index, &probe, ret);)
        if (compare_records(&records->all.items[*ret], &wanted) == 0)
            return NULL;
    *ret = (uint32_t)records->all.count;
    TRY_ALLOC(VECTOR_PUSH(&records->all, wanted) && index_add(&records->index, hash, *ret));
    return NULL;
}

/* An inlined function without a usable name or first line counts towards the line that calls it. */
static struct error *find_position(struct llvm_records *records, struct execution *execution, uint64_t elf_vaddr,
                                   struct position *ret)
{
    const struct source_frame *frames;
    size_t count;
    *ret = (struct position){0};
    TRY(execution_find_source(execution, elf_vaddr, &frames, &count));
    const struct source_frame *frame = count ? &frames[count - 1] : NULL;
    uint32_t first_line = frame && is_writable(frame->name) ? source_frame_declared_line(frame) : 0;
    if (!first_line)
        return NULL;
    bool by_llvm = source_frame_is_by_llvm(frame);
    records->has_llvm_code |= by_llvm;
    TRY(intern_record(records, (struct llvm_record){.kind = RECORD_FUNCTION, .name = frame->name}, &ret->function));
    for (ret->innermost = ret->function;; frame--) {
        uint32_t packed = packed_discriminator(frame, by_llvm);
        records->has_discriminators |= packed != 0;
        struct llvm_record record = {.parent = ret->innermost,
                                     .kind = RECORD_LINE,
                                     .line_offset = (frame->line - first_line) & LINE_OFFSET_MASK,
                                     .discriminator = take_component(&packed)};
        first_line = frame > frames && is_writable(frame[-1].name) ? source_frame_declared_line(&frame[-1]) : 0;
        if (!first_line) {
            uint32_t copies = take_component(&packed);
            ret->copies = MAX(copies, 1);
            return frame->line ? intern_record(records, record, &ret->line) : NULL;
        }
        record.kind = RECORD_INLINED;
        record.name = frame[-1].name;
        TRY(intern_record(records, record, &ret->innermost));
    }
}

/* A line ran as often as the busiest of its instructions. */
static void count_instruction(struct llvm_records *records, const struct basic_block *block, struct position position)
{
    if (!position.function)
        records->left_out += block->weight / block->instruction_count;
    records->has_weight |= position.function && block->weight > 0;
    for (uint32_t row = position.innermost; row; row = records->all.items[row].parent)
        records->all.items[row].count += block->count;
    if (position.line) {
        struct llvm_record *line = &records->all.items[position.line];
        line->count = MAX(line->count, block->count * position.copies);
    }
}

/* A sample's oldest record has no block before it, so a call can be seen more often than its line. */
static struct error *raise_lines_to_calls(struct llvm_records *records)
{
    AUTO_FREE double *calls = calloc(records->all.count, sizeof(*calls));
    TRY_ALLOC(calls);
    VECTOR_EACH(record, &records->all) {
        if (record->kind != RECORD_TARGET)
            continue;
        struct llvm_record *line = &records->all.items[record->parent];
        calls[record->parent] += record->count;
        line->count = MAX(line->count, calls[record->parent]);
    }
    return NULL;
}

static struct error *count_all(struct llvm_records *records, struct execution *execution)
{
    AUTO_FREE uint32_t *lines = calloc(execution->instructions.count + 1, sizeof(*lines));
    AUTO_FREE uint32_t *functions = calloc(execution->bodies.count + 1, sizeof(*functions));
    TRY_ALLOC(lines && functions);
    VECTOR_EACH(instruction, &execution->instructions) {
        struct position position;
        TRY(find_position(records, execution, instruction->elf_vaddr, &position));
        count_instruction(records, &execution->blocks.items[instruction->block], position);
        lines[instruction - execution->instructions.items] = position.line;
        if (position.function && !functions[instruction->body]) {
            functions[instruction->body] = position.function;
            records->all.items[position.function].entries += execution->bodies.items[instruction->body].entries;
        }
    }
    VECTOR_EACH(call, &execution->calls) {
        uint32_t line = lines[call->instruction], callee = functions[call->callee], row;
        if (!line || !callee)
            continue;
        struct llvm_record target = {.parent = line, .kind = RECORD_TARGET, .name = records->all.items[callee].name};
        TRY(intern_record(records, target, &row));
        records->all.items[row].count += call->count;
    }
    return NULL;
}

/* Functions go hottest first, and all else by its place. */
static int compare_rows(const void *left, const void *right, void *all)
{
    const struct llvm_record *a = (struct llvm_record *)all + *(const uint32_t *)left;
    const struct llvm_record *b = (struct llvm_record *)all + *(const uint32_t *)right;
    return !a->parent && !b->parent && a->count != b->count ? COMPARE(b->count, a->count) : compare_records(a, b);
}

static struct error *link_records(struct llvm_records *records)
{
    size_t count = records->all.count - 1;
    AUTO_FREE uint32_t *order = calloc(count + 1, sizeof(*order));
    TRY_ALLOC(order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i + 1;
    qsort_r(order, count, sizeof(*order), compare_rows, records->all.items);
    while (count--) {
        struct llvm_record *record = &records->all.items[order[count]], *parent = &records->all.items[record->parent];
        record->next_sibling = parent->first_child;
        parent->first_child = order[count];
    }
    return NULL;
}

struct error *llvm_records_init(struct llvm_records *records, struct execution *execution)
{
    *records = (struct llvm_records){.left_out = execution->unplaced};
    TRY_ALLOC(VECTOR_PUSH(&records->all, (struct llvm_record){0}));
    TRY(count_all(records, execution));
    TRY(execution->is_from_branches ? raise_lines_to_calls(records) : NULL);
    return link_records(records);
}

void llvm_records_deinit(struct llvm_records *records)
{
    vector_deinit(&records->all);
    index_deinit(&records->index);
}
