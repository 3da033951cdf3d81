/* What a function's variables say at each operation, and which of them to believe where several share a register. */
#include "analysis/data_code.h"
#include "base/search.h"

/* What the place's register points to, or NULL. */
static const struct data_type *pointee_of(const struct data_place *place, const struct data_machine *machine)
{
    if (place->base >= DATA_SCRATCH || place->base == machine->stack_register)
        return NULL;
    if (place->is_in_memory) /* an argument that is passed by a hidden reference */
        return !place->offset && !place->piece_offset && place->type->size && data_type_has_members(place->type)
                   ? place->type
                   : NULL;
    const struct data_type *type =
        data_reach_target((struct data_reach){place->type, (int64_t)place->piece_offset, 0, place});
    /* A pointer to a scalar that is worked out from a register says little: that is some structure's address. */
    return type && place->piece_bytes >= sizeof(uint64_t) && (!place->offset || data_type_has_members(type)) ? type
                                                                                                             : NULL;
}

static bool add_place(struct data_code *code, struct data_binary *binary, const uint32_t *blocks,
                      const struct data_place *place)
{
    const struct data_type *pointee = pointee_of(place, binary->machine);
    if ((!pointee && !place->is_in_memory) || !place->start || place->end < place->start)
        return true;
    size_t first = VECTOR_COUNT_UP_TO(&code->operations, elf_vaddr, place->start - 1);
    size_t end = VECTOR_COUNT_UP_TO(&code->operations, elf_vaddr, MAX(place->start, place->end - 1));
    /* At the start of a block, an empty range may be about only one of the ways in. */
    if (place->start == place->end && first < end &&
        (blocks[first] == DATA_NOWHERE ||
         (code->blocks.items[blocks[first]].first == first && blocks[first] != code->entry)))
        return true;
    if (!data_binary_spend(binary, end - first) ||
        code->hints.count + code->residents.count + (end - first) > DATA_MAX_HINTS)
        return false;
    for (size_t i = first; i < end; i++) {
        if (place->is_in_memory && !VECTOR_PUSH(&code->residents, (struct data_resident){place, i}))
            return false;
        if (!pointee)
            continue;
        const struct span *call = spans_find(&code->function.calls, code->operations.items[i].elf_vaddr);
        struct data_hint hint = {pointee,     place->offset,
                                 (uint32_t)i, (uint32_t)code->hints.count,
                                 place->base, place->call == (call ? call->value : 0)};
        if (!VECTOR_PUSH(&code->hints, hint))
            return false;
    }
    return true;
}

static int compare_hints(const void *left, const void *right)
{
    const struct data_hint *a = left, *b = right;
    if (a->operation != b->operation)
        return COMPARE(a->operation, b->operation);
    if (a->base != b->base)
        return COMPARE(a->base, b->base);
    if (llabs(a->addend) != llabs(b->addend))
        return COMPARE(llabs(a->addend), llabs(b->addend));
    return a->is_visible != b->is_visible ? COMPARE(b->is_visible, a->is_visible) : COMPARE(a->order, b->order);
}

static int compare_residents(const void *left, const void *right)
{
    const struct data_resident *a = left, *b = right;
    return a->operation != b->operation ? COMPARE(a->operation, b->operation) : COMPARE(a->place, b->place);
}

static bool holds(const struct data_hint *outer, const struct data_hint *inner)
{
    return data_reach_starts((struct data_reach){outer->type, inner->addend - outer->addend}, inner->type);
}

/* `other` sorts after `best`. The outer of two types says more; of two that are unrelated, the code uses its own. */
static void merge_hint(struct data_hint *best, const struct data_hint *other)
{
    if (!best->type || holds(best, other) || data_type_is_byte(other->type))
        return;
    if (holds(other, best) || (data_type_is_byte(best->type) && !other->addend)) {
        best->type = other->type;
        best->addend = other->addend;
    } else if (other->addend == best->addend && other->is_visible == best->is_visible) {
        best->type = NULL;
    }
}

bool data_code_place_variables(struct data_code *code, struct data_binary *binary, const uint32_t *blocks)
{
    VECTOR_EACH(place, &code->function.places) {
        if (!add_place(code, binary, blocks, place))
            return false;
    }
    VECTOR_SORT(&code->residents, compare_residents);
    VECTOR_SORT(&code->hints, compare_hints);
    code->first_hints = calloc(code->operations.count + 1, sizeof(*code->first_hints));
    if (!code->first_hints)
        return false;
    size_t kept = 0;
    VECTOR_EACH(hint, &code->hints) {
        struct data_hint *last = kept ? &code->hints.items[kept - 1] : NULL;
        if (last && last->operation == hint->operation && last->base == hint->base) {
            merge_hint(last, hint);
        } else {
            code->first_hints[hint->operation + 1]++;
            code->hints.items[kept++] = *hint;
        }
    }
    code->hints.count = kept;
    for (size_t i = 0; i < code->operations.count; i++)
        code->first_hints[i + 1] += code->first_hints[i];
    return true;
}
