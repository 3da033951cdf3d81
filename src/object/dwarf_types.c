/* Types and their layouts. What a type holds is read with it; what it points to, only when that is asked for. */
#include <inttypes.h>

#include "object/dwarf_node.h"

enum {
    MAX_DEPTH = 4 * DATA_MAX_NESTING, /* typedefs and qualifiers count here too */
    MAX_DIMENSIONS = 8,
    MAX_NAMESAKES = 64,
    MAX_DECLARATORS = 8,
    MAX_ALIGNMENT = 8, /* wider scalars, and vectors, are often less aligned than they are wide */
    MAX_BIT_FIELD_BITS = 128,
};

static const struct data_type nothing = {DATA_OPAQUE, {"void", 4}, "", .alignment = 1};

static const struct data_type *type_at(struct dwarf_data *data, struct dwarf_unit *unit, uint64_t offset,
                                       unsigned depth);

/* NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH */
static const struct data_type *type_under(struct dwarf_data *data, const struct dwarf_node *node, unsigned depth)
{
    uint64_t offset;
    struct dwarf_unit *unit = dwarf_node_type(node, &offset);
    return type_at(data, unit, offset, depth + 1);
}

static struct data_type *new_type(struct dwarf_data *data)
{
    AUTO_FREE struct data_type *type = malloc(sizeof(*type));
    if (!type || !dwarf_spend(data->context, sizeof(*type)) || !DWARF_PUSH(data->context, &data->owned_types, type))
        return NULL;
    *type = (struct data_type){DATA_OPAQUE, text_of(""), "", .alignment = 1, .data = data};
    return TAKE(type);
}

static bool read_constant(const struct dwarf_node *node, enum node_field field, uint64_t *ret)
{
    *ret = node->fields[field].number;
    return dwarf_value_is_constant(node->fields[field]) && *ret <= DATA_MAX_BYTES;
}

static void make_scalar(struct data_type *type, enum data_kind kind, uint64_t size)
{
    type->kind = size ? kind : DATA_OPAQUE;
    type->size = type->used_bytes = size;
    type->alignment = size ? (uint32_t)MIN(size & -size, MAX_ALIGNMENT) : 1;
}

/* The offset of a virtual base is an expression that reads the object, and gives false. */
static bool read_member_offset(const struct dwarf_node *node, uint64_t *ret)
{
    struct cursor expression;
    if (!dwarf_value_block(node->fields[NODE_MEMBER_LOCATION], &expression))
        return read_constant(node, NODE_MEMBER_LOCATION, ret) || !node->fields[NODE_MEMBER_LOCATION].form;
    bool is_sum = cursor_u8(&expression) == PLACE_OP_PLUS_UCONST;
    *ret = cursor_uleb(&expression);
    return is_sum && !expression.failed && !cursor_left(&expression) && *ret <= DATA_MAX_BYTES;
}

static bool place_bit_field(const struct dwarf_node *node, struct data_member *member)
{
    uint64_t bit_count, bit = member->offset * 8, unit_bytes;
    if (!read_constant(node, NODE_BIT_SIZE, &bit_count) || !bit_count || bit_count > MAX_BIT_FIELD_BITS)
        return false;
    if (node->fields[NODE_DATA_BIT_OFFSET].form) {
        bit = node->fields[NODE_DATA_BIT_OFFSET].number;
    } else if (node->fields[NODE_BIT_OFFSET].form) {
        /* The older form counts from the most significant bit of a storage unit. */
        if (!read_constant(node, NODE_BYTE_SIZE, &unit_bytes))
            unit_bytes = member->type->size;
        bit += unit_bytes * 8 - node->fields[NODE_BIT_OFFSET].number - bit_count;
    }
    member->offset = bit / 8;
    member->first_bit = bit % 8;
    member->bit_count = (uint32_t)bit_count;
    member->size = (member->first_bit + bit_count + 7) / 8;
    return member->offset <= DATA_MAX_BYTES && member->type->kind == DATA_SCALAR;
}

static bool read_member(struct dwarf_data *data, const struct dwarf_node *node, unsigned depth, struct data_member *ret)
{
    *ret = (struct data_member){dwarf_node_name(node), .is_base = node->tag == TAG_INHERITANCE};
    if (node->fields[NODE_DECLARATION].form || !read_member_offset(node, &ret->offset))
        return false;
    ret->type = type_under(data, node, depth);
    ret->size = ret->type->used_bytes;
    if (ret->type->kind == DATA_OPAQUE || ret->type->nesting + 1 >= DATA_MAX_NESTING)
        return false;
    if (node->fields[NODE_BIT_SIZE].form)
        return place_bit_field(node, ret);
    return ret->size || ret->type->is_open;
}

static int compare_members(const void *left, const void *right)
{
    const struct data_member *a = left, *b = right;
    if (a->offset != b->offset)
        return COMPARE(a->offset, b->offset);
    if (a->first_bit != b->first_bit)
        return COMPARE(a->first_bit, b->first_bit);
    return a->size != b->size ? COMPARE(a->size, b->size) : text_compare(a->name, b->name);
}

static void sum_up_members(struct data_type *type)
{
    bool is_packed = false;
    VECTOR_SORT(&type->members, compare_members);
    VECTOR_EACH(member, &type->members) {
        type->used_bytes = MAX(type->used_bytes, member->offset + member->size);
        type->nesting = MAX(type->nesting, member->type->nesting + 1);
        type->has_array |= member->type->has_array;
        type->is_open = member->type->is_open;
        if (!member->bit_count) {
            type->alignment = MAX(type->alignment, member->type->alignment);
            is_packed |= member->offset % member->type->alignment != 0;
        }
    }
    if (is_packed || type->size % type->alignment)
        type->alignment = 1;
}

static void read_members(struct dwarf_data *data, const struct dwarf_node *node, unsigned depth, struct data_type *type)
{
    struct dwarf_walk walk = dwarf_walk_under(node);
    while (dwarf_walk_next(&walk)) {
        struct dwarf_node child;
        struct data_member member;
        if (walk.depth > 1 || (walk.tag != TAG_MEMBER && walk.tag != TAG_INHERITANCE))
            continue;
        if (!dwarf_node_at(node->unit, walk.offset, &child))
            return;
        if (read_member(data, &child, depth, &member) && member.offset + member.size <= type->size &&
            !DWARF_PUSH(data->context, &type->members, member))
            return;
    }
    sum_up_members(type);
    /* Until now it was opaque, so it cannot have come to hold itself. */
    if (!walk.cursor.failed)
        type->kind = node->tag == TAG_UNION ? DATA_UNION : DATA_STRUCTURE;
}

static bool is_cxx(struct dwarf_unit *unit)
{
    struct dwarf_node root;
    uint64_t language = dwarf_node_at(unit, unit->root_offset, &root) ? root.fields[NODE_LANGUAGE].number : 0;
    return language == LANGUAGE_CXX || language == LANGUAGE_CXX03 || language == LANGUAGE_CXX11 ||
           language == LANGUAGE_CXX14 || language == LANGUAGE_CXX17 || language == LANGUAGE_CXX20;
}

/* Compilers describe a class of C++ in full only in the units that have its virtual table or a constructor. */
static const struct data_type *find_definition(struct dwarf_data *data, const struct dwarf_node *declaration,
                                               struct text name, unsigned depth)
{
    static const char hidden[] = "(anonymous namespace)";
    if (!name.length || !is_cxx(declaration->unit) || memmem(name.bytes, name.length, hidden, strlen(hidden)))
        return NULL;
    size_t count;
    struct text plain = dwarf_node_name(declaration);
    const struct dwarf_reference *namesakes = dwarf_data_definitions(data, plain, &count);
    for (size_t i = 0; i < MIN(count, MAX_NAMESAKES); i++) {
        if (text_equal(name, dwarf_declared_name(data->dwarf, namesakes[i].unit, namesakes[i].offset, plain)) &&
            is_cxx(namesakes[i].unit))
            return type_at(data, namesakes[i].unit, namesakes[i].offset, depth + 1);
    }
    return NULL;
}

static const struct data_type *read_aggregate(struct dwarf_data *data, const struct dwarf_node *node, unsigned depth,
                                              struct data_type *type)
{
    type->keyword = node->tag == TAG_UNION ? "union " : node->tag == TAG_CLASS ? "class " : "struct ";
    type->name = dwarf_declared_name(data->dwarf, node->unit, node->offset, dwarf_node_name(node));
    if (node->fields[NODE_DECLARATION].form) {
        const struct data_type *definition = find_definition(data, node, type->name, depth);
        return definition ? definition : type;
    }
    if (read_constant(node, NODE_BYTE_SIZE, &type->size))
        read_members(data, node, depth, type);
    return type;
}

/* 0 if it has none, or has one only at run time. */
static uint64_t read_length(struct dwarf_unit *unit, uint64_t offset)
{
    struct dwarf_node range;
    uint64_t length;
    if (!dwarf_node_at(unit, offset, &range))
        return 0;
    if (read_constant(&range, NODE_COUNT, &length))
        return length;
    return read_constant(&range, NODE_UPPER_BOUND, &length) ? length + 1 : 0;
}

static const struct data_type *read_array(struct dwarf_data *data, const struct dwarf_node *node, unsigned depth)
{
    uint64_t lengths[MAX_DIMENSIONS];
    size_t count = 0;
    for (struct dwarf_walk walk = dwarf_walk_under(node); dwarf_walk_next(&walk);) {
        if (walk.tag != TAG_SUBRANGE || count == MAX_DIMENSIONS)
            return &nothing;
        lengths[count++] = read_length(node->unit, walk.offset);
    }
    const struct data_type *element = count ? type_under(data, node, depth) : &nothing;
    while (count--) {
        if (element->kind == DATA_OPAQUE || !element->size || lengths[count] > DATA_MAX_BYTES / element->size ||
            element->nesting + 1 >= DATA_MAX_NESTING)
            return &nothing;
        struct data_type *array = new_type(data);
        if (!array)
            return &nothing;
        array->kind = DATA_ARRAY;
        array->element = element;
        array->size = array->used_bytes = lengths[count] * element->size;
        array->alignment = element->alignment;
        array->nesting = element->nesting + 1;
        array->is_open = !array->size;
        array->has_array = true;
        element = array;
    }
    return element;
}

/* An anonymous structure, union or enumeration goes by the name of its typedef. */
static const struct data_type *read_typedef(struct dwarf_data *data, const struct dwarf_node *node, unsigned depth)
{
    const struct data_type *type = type_under(data, node, depth);
    if (!type->name.length && *type->keyword) {
        struct data_type *anonymous = (struct data_type *)type;
        anonymous->name = dwarf_declared_name(data->dwarf, node->unit, node->offset, dwarf_node_name(node));
        anonymous->keyword = "";
    }
    return type;
}

static const struct data_type *read_type(struct dwarf_data *data, const struct dwarf_node *node, uint64_t key,
                                         unsigned depth)
{
    uint16_t tag = node->tag;
    if (tag == TAG_CONST || tag == TAG_VOLATILE || tag == TAG_RESTRICT || tag == TAG_ATOMIC)
        return type_under(data, node, depth);
    if (tag == TAG_TYPEDEF)
        return read_typedef(data, node, depth);
    if (tag == TAG_ARRAY)
        return read_array(data, node, depth);
    struct data_type *type = new_type(data);
    if (!type || !dwarf_allocated(data->context, map_put(&data->types, key, type)))
        return &nothing;
    if (tag == TAG_STRUCTURE || tag == TAG_CLASS || tag == TAG_UNION)
        return read_aggregate(data, node, depth, type);
    uint64_t size;
    if (tag == TAG_POINTER || tag == TAG_REFERENCE || tag == TAG_RVALUE_REFERENCE) {
        make_scalar(type, DATA_POINTER, sizeof(uint64_t));
        type->target_unit = dwarf_node_type(node, &type->target_offset);
        return type;
    }
    type->name = tag == TAG_SUBROUTINE_TYPE ? text_of("function") : dwarf_node_name(node);
    type->keyword = tag == TAG_ENUMERATION ? "enum " : "";
    if ((tag == TAG_BASE_TYPE || tag == TAG_ENUMERATION) && read_constant(node, NODE_BYTE_SIZE, &size))
        make_scalar(type, DATA_SCALAR, size);
    return type;
}

static const struct data_type *type_at(struct dwarf_data *data, struct dwarf_unit *unit, uint64_t offset,
                                       unsigned depth)
{
    if (!unit)
        return &nothing;
    uint64_t key = (uintptr_t)unit->file->sections[DEBUG_INFO].at + offset;
    const struct data_type *type = map_get(&data->types, key);
    struct dwarf_node node;
    if (type || depth > MAX_DEPTH || !dwarf_node_at(unit, offset, &node))
        return type ? type : &nothing;
    type = read_type(data, &node, key, depth);
    return dwarf_allocated(data->context, map_put(&data->types, key, (void *)type)) ? type : &nothing;
}
/* NOLINTEND(misc-no-recursion) */

const struct data_type *dwarf_type_of(struct dwarf_data *data, const struct dwarf_node *node)
{
    return type_under(data, node, 0);
}

const struct data_type *data_type_target(const struct data_type *pointer)
{
    return type_at(pointer->data, pointer->target_unit, pointer->target_offset, 0);
}

static const struct data_type *inner_type(const struct data_type *type)
{
    return type->kind == DATA_POINTER ? data_type_target(type) : type->element;
}

bool data_type_equal(const struct data_type *a, const struct data_type *b)
{
    for (unsigned count = 0; a != b && count < MAX_DECLARATORS; count++) {
        if (a->kind != b->kind || a->size != b->size || a->members.count != b->members.count)
            return false;
        if (a->kind != DATA_POINTER && a->kind != DATA_ARRAY)
            return a->name.length && text_equal(a->name, b->name);
        a = inner_type(a);
        b = inner_type(b);
    }
    return a == b;
}

void data_type_append_name(const struct data_type *type, struct buffer *name)
{
    const struct data_type *around[MAX_DECLARATORS];
    size_t count = 0, array_count = 0;
    for (; count < MAX_DECLARATORS && inner_type(type); type = inner_type(type))
        around[count++] = type;
    struct text own = type->name.length ? type->name : text_of("{...}");
    buffer_printf(name, "%s%.*s", type->keyword, (int)own.length, own.bytes);
    while (array_count < count && around[array_count]->kind == DATA_ARRAY)
        array_count++;
    for (size_t i = count; i-- > array_count;)
        buffer_printf(name, around[i]->kind == DATA_ARRAY ? "[]" : i + 1 == count ? " *" : "*");
    for (size_t i = 0; i < array_count; i++) {
        if (around[i]->is_open)
            buffer_printf(name, "[]");
        else
            buffer_printf(name, "[%" PRIu64 "]", around[i]->size / around[i]->element->size);
    }
}
