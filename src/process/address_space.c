#include "process/address_space.h"

#include <string.h>

#include "base/search.h"

void address_space_deinit(struct address_space *space)
{
    vector_deinit(&space->mappings);
}

struct error *address_space_copy(struct address_space *into, const struct address_space *from)
{
    into->mappings.count = 0;
    TRY_ALLOC(VECTOR_RESERVE(&into->mappings, from->mappings.count));
    VECTOR_EACH(mapping, &from->mappings)
        into->mappings.items[into->mappings.count++] = *mapping;
    return NULL;
}

/* The index of the first mapping that ends after `address`. */
static size_t first_after(const struct address_space *space, uint64_t address)
{
    return VECTOR_COUNT_UP_TO(&space->mappings, end, address);
}

struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t index = first_after(space, address);
    if (index == space->mappings.count || space->mappings.items[index].start > address)
        return NULL;
    return &space->mappings.items[index];
}

struct mapping *address_space_find_before(const struct address_space *space, uint64_t address)
{
    size_t index = first_after(space, address);
    return index ? &space->mappings.items[index - 1] : NULL;
}

/* Whether the two put the same bytes at any address that they share. */
static bool same_code(const struct mapping *a, const struct mapping *b)
{
    return a->binary == b->binary && a->start - a->file_offset == b->start - b->file_offset;
}

static struct mapping part_of(struct mapping mapping, uint64_t start, uint64_t end)
{
    mapping.file_offset += start - mapping.start;
    mapping.start = start;
    mapping.end = end;
    return mapping;
}

struct error *address_space_map(struct address_space *space, struct mapping mapping, bool *replaced_ret)
{
    *replaced_ret = false;
    if (mapping.start >= mapping.end)
        return NULL;
    TRY_ALLOC(VECTOR_RESERVE(&space->mappings, 2));
    struct mapping *items = space->mappings.items;
    size_t count = space->mappings.count, first = first_after(space, mapping.start), end = first;
    for (; end < count && items[end].start < mapping.end; end++) {
        *replaced_ret |= !same_code(&items[end], &mapping);
        mapping.replaced_another |= *replaced_ret || items[end].replaced_another;
    }

    bool overlaps = end > first;
    if (overlaps && !*replaced_ret && items[first].start <= mapping.start && items[first].end >= mapping.end)
        return NULL;

    struct mapping pieces[3];
    size_t piece_count = 0;
    if (overlaps && items[first].start < mapping.start)
        pieces[piece_count++] = part_of(items[first], items[first].start, mapping.start);
    if (count < MAPPING_LIMIT)
        pieces[piece_count++] = mapping;
    if (overlaps && items[end - 1].end > mapping.end && piece_count + count - (end - first) < MAPPING_LIMIT)
        pieces[piece_count++] = part_of(items[end - 1], mapping.end, items[end - 1].end);

    memmove(&items[first + piece_count], &items[end], (count - end) * sizeof(*items));
    memcpy(&items[first], pieces, piece_count * sizeof(*items));
    space->mappings.count = count - (end - first) + piece_count;
    return NULL;
}
