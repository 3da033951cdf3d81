/*
 * The kernel steps a probed `ret`, but emulates a probed jump. After its last jump a function can only go on to its
 * return, and mostly has its result in some register already. So the jumps that lead there can be probed instead.
 */
#include "collect/probe_code.h"
#include "collect/x86_64_plain.h"
#include "unwind/x86_64_decode.h"

enum {
    FUNCTION_LIMIT_BYTES = 4096,
    WAY_LIMIT = 8,
};

struct function {
    const struct elf_file *file;
    uint64_t start, end;
    uint64_t entry; /* it has a probe of its own */
    const struct direct_jumps *all;
    struct function_exits *found;
};

/* A run of plain instructions that ends in a return, and the ways into it. */
struct epilogue {
    uint64_t first, last;
    struct function_exit ways[WAY_LIMIT];
    size_t way_count;
};

static bool decode(const struct function *function, uint64_t at, struct x86_instruction *ret)
{
    return at >= function->start && at < function->end && x86_decode(x86_code_at(function->file, at), at, ret);
}

static bool goes_on(const struct x86_instruction *instruction)
{
    return instruction->effect != X86_JUMP && instruction->effect != X86_RETURN && instruction->effect != X86_TRAP;
}

/* A probe there would fire in every turn. */
static bool is_in_loop(const struct function *function, uint64_t jump)
{
    bool seen[FUNCTION_LIMIT_BYTES] = {0};
    uint16_t waiting[FUNCTION_LIMIT_BYTES] = {(uint16_t)(jump - function->start)};
    for (size_t count = 1; count;) {
        uint64_t at = function->start + waiting[--count];
        struct x86_instruction instruction;
        if (!decode(function, at, &instruction))
            continue;
        bool jumps = instruction.effect == X86_JUMP || instruction.effect == X86_BRANCH;
        uint64_t next[] = {goes_on(&instruction) ? at + instruction.length : function->end,
                           jumps ? instruction.destination : function->end};
        for (size_t i = 0; i < ARRAY_SIZE(next); i++) {
            uint64_t offset = next[i] - function->start;
            if (next[i] == jump)
                return true;
            if (offset < function->end - function->start && !seen[offset]) {
                seen[offset] = true;
                waiting[count++] = (uint16_t)offset;
            }
        }
    }
    return false;
}

/* Of the jumps that the kernel emulates. */
static bool read_condition(struct cursor code, uint8_t *ret)
{
    uint8_t opcode = cursor_u8(&code), second = cursor_u8(&code);
    bool is_always = opcode == 0xe9 || opcode == 0xeb;
    *ret = is_always ? CONDITION_ALWAYS : (opcode == 0x0f ? second : opcode) & 15;
    return is_always || (opcode & 0xf0) == 0x70 || (opcode == 0x0f && (second & 0xf0) == 0x80);
}

/* Finds which register has the result at `from`, and how far the stack pointer has yet to rise. */
static bool look_ahead(const struct function *function, uint64_t from, uint64_t last, struct early_return *ret)
{
    uint8_t origins[PLAIN_NONE + 1];
    for (size_t i = 0; i <= PLAIN_NONE; i++)
        origins[i] = i == PLAIN_RSP ? PLAIN_NONE : (uint8_t)i;
    int64_t popped_bytes = 0;
    struct x86_instruction instruction;
    for (uint64_t at = from; at != last; at += instruction.length) {
        struct plain_instruction plain;
        if (at > last || !decode(function, at, &instruction) ||
            !x86_decode_plain(x86_code_at(function->file, at), &plain) || plain.target == PLAIN_RSP)
            return false;
        if (plain.target != PLAIN_NONE)
            origins[plain.target] = origins[plain.source];
        popped_bytes += plain.popped_bytes;
    }
    ret->result_register = origins[PLAIN_RAX];
    ret->popped_bytes = (uint16_t)popped_bytes;
    return origins[PLAIN_RAX] != PLAIN_NONE && ret->popped_bytes == popped_bytes;
}

static bool is_among(const struct function_exit *exits, size_t count, uint64_t at)
{
    for (size_t i = 0; i < count; i++)
        if (exits[i].elf_vaddr == at)
            return true;
    return false;
}

static bool add_way(const struct function *function, struct epilogue *epilogue, struct direct_jump jump, bool is_taken)
{
    uint64_t at = jump.elf_vaddr;
    struct function_exit way = {at, SITE_EARLY_RETURN};
    if (epilogue->way_count == WAY_LIMIT || at <= function->entry || at >= function->end ||
        is_among(function->found->exits.items, function->found->exits.count, at) ||
        is_among(epilogue->ways, epilogue->way_count, at) || is_in_loop(function, at) ||
        !read_condition(x86_code_at(function->file, at), &way.early.condition) ||
        !look_ahead(function, jump.destination, epilogue->last, &way.early))
        return false;
    way.early.condition ^= !is_taken;
    epilogue->ways[epilogue->way_count++] = way;
    return true;
}

/* `before` is the instruction that precedes it. */
static bool find_ways(const struct function *function, struct epilogue *epilogue, const struct x86_instruction *before)
{
    struct direct_jump not_taken = {epilogue->first - before->length, epilogue->first};
    if (before->effect == X86_BRANCH ? !add_way(function, epilogue, not_taken, false) : goes_on(before))
        return false;
    VECTOR_EACH(jump, &function->all->jumps) {
        bool leads_in = jump->destination >= epilogue->first && jump->destination <= epilogue->last;
        if (leads_in && !add_way(function, epilogue, *jump, true))
            return false;
    }
    return epilogue->way_count;
}

static struct error *replace_return(struct function_exits *found, const struct epilogue *epilogue)
{
    VECTOR_EACH(end, &found->exits)
        if (end->elf_vaddr == epilogue->last)
            *end = epilogue->ways[0];
    for (size_t i = 1; i < epilogue->way_count; i++)
        TRY_ALLOC(VECTOR_PUSH(&found->exits, epilogue->ways[i]));
    return NULL;
}

/* The cases of a switch could be anywhere. */
static bool has_computed_jump(const struct function *function)
{
    struct x86_instruction instruction;
    for (uint64_t at = function->start; decode(function, at, &instruction); at += instruction.length)
        if (instruction.effect == X86_JUMP && instruction.route == X86_COMPUTED)
            return true;
    return false;
}

struct error *probe_code_hasten_exits(const struct elf_file *file, uint64_t start, uint64_t end,
                                      const struct direct_jumps *all, struct function_exits *found)
{
    struct function function = {file, start, end, probe_sites_find_entry(file, start, end - start, true), all, found};
    if (end - start >= FUNCTION_LIMIT_BYTES || has_computed_jump(&function))
        return NULL;
    struct x86_instruction instruction, before = {.effect = X86_CALL};
    for (uint64_t at = start, first = start; decode(&function, at, &instruction); at += instruction.length) {
        if (x86_decode_plain(x86_code_at(file, at), &(struct plain_instruction){0}))
            continue;
        struct epilogue epilogue = {.first = first, .last = at};
        if (instruction.effect == X86_RETURN && find_ways(&function, &epilogue, &before))
            TRY(replace_return(found, &epilogue));
        before = instruction;
        first = at + instruction.length;
    }
    return NULL;
}
