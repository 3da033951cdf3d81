#include "analysis/data_fields.h"

#include "base/search.h"

enum {
    HEADER_BYTES = 16,
    MAX_NEIGHBOURS = 256, /* members that are looked at around one */
    MAX_NAME_BYTES = 1024,
    MAX_NAMED_ALTERNATIVES = 4,
};

/* A type on the way down, and where in it the access lies. */
struct level {
    const struct data_type *type;
    const struct data_member *member; /* that it is, or NULL for the outermost and for an element */
    uint64_t offset, stride;
};

/* It ends at a scalar, a pointer or a union. */
struct path {
    struct level levels[DATA_MAX_NESTING + 1];
    size_t count;
};

/* Bit fields share bytes, so there may be a first and a last. */
static const struct data_member *member_at(const struct data_type *type, uint64_t offset, bool takes_last)
{
    const struct data_member *found = NULL;
    size_t end = VECTOR_COUNT_UP_TO(&type->members, offset, offset);
    for (size_t i = end; i-- > 0 && end - i <= MAX_NEIGHBOURS;) {
        const struct data_member *member = &type->members.items[i];
        bool holds = offset - member->offset < member->size || (member->type->is_open && i + 1 == type->members.count);
        if (found && !(holds && member->bit_count))
            break;
        if (holds)
            found = member;
        if (holds && (takes_last || !member->bit_count))
            break;
    }
    return found;
}

static bool has_other_array(const struct data_type *type, const struct data_member *member)
{
    if (type->members.count > MAX_NEIGHBOURS)
        return true;
    VECTOR_EACH(other, &type->members) {
        if (other != member && other->type->has_array)
            return true;
    }
    return false;
}

/* An array of one at the end is the older way to write an open one. */
static bool may_run_on(const struct data_type *type)
{
    while (type->kind == DATA_STRUCTURE && type->members.count)
        type = type->members.items[type->members.count - 1].type;
    return type->kind == DATA_ARRAY && type->size <= type->element->size;
}

/*
 * Only a stride shows that a pointer is into an array. Without one, an offset outside the type is as likely to be in a
 * derived class, a container or a payload. So is one past a small header that happens to be as large as the stride.
 */
static bool wrap(struct data_reach *reach)
{
    const struct data_type *type = reach->type;
    int64_t size = (int64_t)type->size;
    bool is_inside = reach->offset >= 0 && (reach->offset < size || type->is_open);
    if (reach->variable || !size || !reach->stride || may_run_on(type))
        return is_inside;
    if (reach->stride % type->size && data_type_has_members(type))
        return is_inside;
    if (data_type_has_members(type) && size <= HEADER_BYTES && reach->offset >= (int64_t)reach->stride)
        return false;
    reach->offset = (reach->offset % size + size) % size;
    reach->stride = 0;
    return true;
}

/*
 * With `b[i - 1]` the offset falls in whatever lies before `b`, and with `a[n - i]` in what lies after `a`. So where
 * there are other arrays, it counts only within the first stride, and only if the index is added.
 */
static bool explains_stride(const struct level *array, bool has_rivals, bool descends)
{
    const struct data_type *type = array->type;
    if (!type->is_open && array->offset + array->stride >= type->size && array->offset < array->stride)
        return false;
    return !has_rivals || (!descends && (type->is_open || array->offset < MAX(array->stride, type->element->size)));
}

static enum data_miss descend(struct data_reach reach, bool takes_last, struct path *path)
{
    path->count = 0;
    if (reach.type->kind == DATA_OPAQUE)
        return MISS_UNTYPED;
    if (!wrap(&reach))
        return MISS_OUTSIDE;
    bool has_rivals = reach.variable != NULL;
    for (struct level level = {reach.type, NULL, (uint64_t)reach.offset, reach.stride};;) {
        const struct data_type *type = level.type;
        path->levels[path->count++] = level;
        if (type->kind == DATA_ARRAY) {
            if (level.stride && !explains_stride(&level, has_rivals, reach.descends))
                return MISS_INDEXED;
            uint64_t size = type->element->size;
            level = (struct level){type->element, NULL, level.offset % size, level.stride % size ? level.stride : 0};
        } else if (type->kind == DATA_STRUCTURE) {
            const struct data_member *member = member_at(type, level.offset, takes_last);
            if (!member)
                return level.stride ? MISS_INDEXED : MISS_NO_FIELD;
            has_rivals = has_rivals || (level.stride && has_other_array(type, member));
            level = (struct level){member->type, member, level.offset - member->offset, level.stride};
        } else {
            return level.stride ? MISS_INDEXED : MISS_NONE;
        }
    }
}

bool data_reach_starts(struct data_reach reach, const struct data_type *type)
{
    struct path path;
    descend(reach, false, &path);
    for (size_t i = 0; i < path.count; i++) {
        if (!path.levels[i].offset && !path.levels[i].stride && data_type_equal(path.levels[i].type, type))
            return true;
    }
    return false;
}

bool data_reach_is_definite(struct data_reach reach)
{
    struct path path;
    return descend(reach, false, &path) == MISS_NONE;
}

const struct data_type *data_reach_target(struct data_reach reach)
{
    struct path path;
    if (descend(reach, false, &path) != MISS_NONE)
        return NULL;
    const struct level *leaf = &path.levels[path.count - 1];
    const struct data_type *target =
        leaf->type->kind == DATA_POINTER && !leaf->offset ? data_type_target(leaf->type) : NULL;
    return target && target->kind != DATA_OPAQUE && target->size ? target : NULL;
}

/* The level of the root, under any arrays. */
static size_t root_of(const struct path *path)
{
    size_t level = 0;
    while (level + 1 < path->count && path->levels[level].type->kind == DATA_ARRAY)
        level++;
    return level;
}

/* The level of the field, which is the whole array where the path ends in an element. */
static size_t field_of(const struct path *path)
{
    size_t level = path->count - 1;
    while (level > root_of(path) && !path->levels[level].member)
        level--;
    return level;
}

static struct data_field describe(const struct path *path)
{
    const struct level *own = &path->levels[field_of(path)];
    struct data_field field = {path->levels[root_of(path)].type, own->type};
    for (size_t i = 0; i < path->count; i++)
        field.offset += path->levels[i].member ? path->levels[i].member->offset : 0;
    field.bits = own->member && own->member->bit_count ? own->member : NULL;
    field.size = field.bits ? field.bits->size : own->type->size;
    if (own->type->kind == DATA_ARRAY && own->type->is_open)
        field.size = own->type->element->size;
    field.is_raw = path->count > 1 && path->levels[path->count - 2].type->kind == DATA_ARRAY &&
                   data_type_is_byte(path->levels[path->count - 1].type);
    return field;
}

static void append_alternatives(const struct data_type *type, struct buffer *name)
{
    for (size_t i = 0; i < MIN(type->members.count, MAX_NAMED_ALTERNATIVES); i++) {
        struct text own = type->members.items[i].name.length ? type->members.items[i].name : text_of("{...}");
        buffer_printf(name, "%s%.*s", i ? "|" : "", (int)own.length, own.bytes);
    }
    if (type->members.count > MAX_NAMED_ALTERNATIVES)
        buffer_printf(name, "|...");
}

/* As in the source, where base classes and anonymous members take no part. */
static void append_path(const struct path *path, struct buffer *name)
{
    size_t start = name->length;
    for (size_t i = root_of(path) + 1; i < path->count; i++) {
        const struct data_member *member = path->levels[i].member;
        if (name->length - start > MAX_NAME_BYTES) {
            buffer_printf(name, "...");
            return;
        }
        if (!member)
            buffer_printf(name, "[]");
        else if (member->name.length && !member->is_base)
            buffer_printf(name, "%s%.*s", name->length > start ? "." : "", (int)member->name.length,
                          member->name.bytes);
    }
    const struct level *leaf = &path->levels[path->count - 1];
    if (leaf->type->kind == DATA_UNION && (leaf->member ? !leaf->member->name.length : name->length == start)) {
        buffer_printf(name, "%s", name->length > start ? "." : "");
        append_alternatives(leaf->type, name);
    }
}

/* Whether the access stays within the field that it starts in. */
static bool stays_within(const struct path *path, struct data_reach reach, uint64_t bytes)
{
    const struct level *leaf = &path->levels[path->count - 1], *field = &path->levels[field_of(path)];
    if (leaf->member && leaf->member->bit_count)
        return false;
    if (leaf->offset + bytes <= leaf->type->size)
        return true;
    /* Several elements at once. Behind a bare pointer to bytes, that is as likely to be an object of another type. */
    if (leaf->member || leaf->offset || bytes % leaf->type->size || leaf->type->kind == DATA_UNION)
        return false;
    if (!field->member)
        return reach.variable ? path->count > 1 : !data_type_is_byte(leaf->type);
    if (field->stride % bytes && data_type_is_byte(leaf->type))
        return false;
    return field->type->is_open || field->offset + bytes <= field->type->size;
}

/* Finds the last field that the access covers, which must be in the same object, and not be cut in two. */
static enum data_miss find_last(const struct path *first, struct data_reach reach, uint64_t bytes, struct path *last)
{
    const struct level *start = &first->levels[first->count - 1];
    struct data_field from = describe(first);
    if (!data_type_has_members(from.root))
        return MISS_UNTYPED;
    if (start->offset && !from.bits)
        return MISS_NO_FIELD;
    reach.offset = (int64_t)first->levels[0].offset;
    reach.stride = first->levels[0].stride;
    if (first->levels[root_of(first)].offset + bytes > from.root->size && !from.root->is_open)
        return MISS_SCATTERED;
    for (uint64_t end = MIN(bytes, MAX_NEIGHBOURS); end-- > 0;) {
        struct data_reach at = reach;
        at.offset += (int64_t)end;
        enum data_miss miss = descend(at, true, last);
        if (miss == MISS_NO_FIELD)
            continue;
        if (miss)
            return miss;
        /* Distances shrink only where the access has gone on into another element of an array of structures. */
        struct data_field to = describe(last);
        const struct level *leaf = &last->levels[last->count - 1];
        if (to.offset + last->levels[field_of(last)].offset !=
            from.offset + first->levels[field_of(first)].offset + end)
            return MISS_SCATTERED;
        return to.bits || leaf->type->kind == DATA_UNION || leaf->offset + 1 == leaf->type->size ? MISS_NONE
                                                                                                 : MISS_NO_FIELD;
    }
    return MISS_NO_FIELD;
}

enum data_miss data_field_find(struct data_reach reach, uint64_t bytes, struct data_field *ret, struct buffer *name)
{
    struct path first, last;
    enum data_miss miss = descend(reach, false, &first);
    if (miss)
        return miss;
    bool is_one = !bytes || stays_within(&first, reach, bytes);
    if (!is_one && (miss = find_last(&first, reach, bytes, &last)))
        return miss;
    *ret = describe(&first);
    if (!bytes && ret->bits) {
        descend(reach, true, &last);
        is_one = false;
    }
    struct data_field to = is_one ? *ret : describe(&last);
    is_one = to.offset == ret->offset && to.bits == ret->bits;
    if (!is_one)
        *ret = (struct data_field){ret->root, .offset = ret->offset, .size = to.offset + to.size - ret->offset};
    if (name)
        append_path(&first, name);
    if (name && !is_one) {
        buffer_printf(name, "..");
        append_path(&last, name);
    }
    return MISS_NONE;
}

bool data_reach_splits_scalar(struct data_reach reach, uint64_t bytes)
{
    struct path path;
    if (descend(reach, false, &path) != MISS_NONE)
        return false;
    const struct level *leaf = &path.levels[path.count - 1];
    return leaf->type->kind != DATA_UNION && !(leaf->member && leaf->member->bit_count) && bytes < leaf->type->size &&
           leaf->type->size <= sizeof(uint64_t);
}

bool data_reach_allows(struct data_reach reach, uint64_t bytes, uint64_t address)
{
    uint64_t alignment = reach.type->alignment;
    if (reach.stride)
        alignment = MIN(alignment, reach.stride & -reach.stride);
    /* An access that crosses into a missing page faults at that page's start. */
    uint64_t slack = address % SMALLEST_PAGE_BYTES == 0 && bytes > alignment ? bytes : 1;
    return (address - (uint64_t)reach.offset) % alignment < slack;
}
