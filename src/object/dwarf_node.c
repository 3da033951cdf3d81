#include "object/dwarf_node.h"

#define MAX_ORIGINS 16

static enum node_field field_of(uint64_t attribute)
{
    static const uint8_t fields[] = {
        [ATTRIBUTE_NAME] = NODE_NAME,
        [ATTRIBUTE_ABSTRACT_ORIGIN] = NODE_ORIGIN,
        [ATTRIBUTE_SPECIFICATION] = NODE_ORIGIN,
        [ATTRIBUTE_TYPE] = NODE_TYPE,
        [ATTRIBUTE_LOCATION] = NODE_LOCATION,
        [ATTRIBUTE_FRAME_BASE] = NODE_FRAME_BASE,
        [ATTRIBUTE_BYTE_SIZE] = NODE_BYTE_SIZE,
        [ATTRIBUTE_BIT_SIZE] = NODE_BIT_SIZE,
        [ATTRIBUTE_BIT_OFFSET] = NODE_BIT_OFFSET,
        [ATTRIBUTE_DATA_BIT_OFFSET] = NODE_DATA_BIT_OFFSET,
        [ATTRIBUTE_DATA_MEMBER_LOCATION] = NODE_MEMBER_LOCATION,
        [ATTRIBUTE_UPPER_BOUND] = NODE_UPPER_BOUND,
        [ATTRIBUTE_COUNT] = NODE_COUNT,
        [ATTRIBUTE_DECLARATION] = NODE_DECLARATION,
        [ATTRIBUTE_LANGUAGE] = NODE_LANGUAGE,
        [ATTRIBUTE_LOCLISTS_BASE] = NODE_LISTS_BASE,
    };
    return attribute < ARRAY_SIZE(fields) ? fields[attribute] : NODE_IGNORED;
}

bool dwarf_node_at(struct dwarf_unit *unit, uint64_t offset, struct dwarf_node *ret)
{
    *ret = (struct dwarf_node){unit, offset};
    struct cursor cursor = dwarf_unit_at(unit, offset);
    const struct dwarf_abbreviation *abbreviation = dwarf_entry_begin(unit, &cursor);
    if (!abbreviation)
        return dwarf_unit_damaged(unit, "entries");
    if (!dwarf_spend(unit->file->context, 1))
        return false;
    ret->tag = abbreviation->tag;
    ret->has_children = abbreviation->has_children;
    struct cursor attributes = dwarf_section_at(unit->file, DEBUG_ABBREV, abbreviation->attributes_offset);
    size_t work = cursor_left(&cursor);
    for (struct dwarf_attribute attribute; dwarf_next_attribute(&attributes, &attribute); work++) {
        struct dwarf_value *value = &ret->fields[field_of(attribute.name)];
        dwarf_value_read(&cursor, attribute.form, unit->format, value);
        if (attribute.form == FORM_IMPLICIT_CONST)
            value->number = (uint64_t)attribute.constant;
    }
    ret->end_offset = unit->end_offset - cursor_left(&cursor);
    return dwarf_spend(unit->file->context, work - cursor_left(&cursor)) &&
           (!cursor.failed || dwarf_unit_damaged(unit, "entries"));
}

/* Moves along the origins to the first that has the field. */
static bool find_holder(struct dwarf_node *node, enum node_field field)
{
    for (unsigned count = 0; !node->fields[field].form; count++) {
        uint64_t offset;
        struct dwarf_value origin = node->fields[NODE_ORIGIN];
        struct dwarf_unit *unit =
            origin.form && count < MAX_ORIGINS ? dwarf_value_follow(node->unit, origin, &offset) : NULL;
        if (!unit || !dwarf_node_at(unit, offset, node))
            return false;
    }
    return true;
}

struct text dwarf_node_name(const struct dwarf_node *node)
{
    struct dwarf_node holder = *node;
    return find_holder(&holder, NODE_NAME) ? dwarf_value_string(holder.unit, holder.fields[NODE_NAME]) : text_of("");
}

struct dwarf_unit *dwarf_node_type(const struct dwarf_node *node, uint64_t *offset_ret)
{
    struct dwarf_node holder = *node;
    *offset_ret = 0;
    if (!find_holder(&holder, NODE_TYPE))
        return NULL;
    if (holder.fields[NODE_TYPE].form != FORM_REF_SIG8)
        return dwarf_value_follow(holder.unit, holder.fields[NODE_TYPE], offset_ret);
    dwarf_fail(holder.unit->file->context, "its types are in type units; build without -fdebug-types-section");
    return NULL;
}

bool dwarf_value_is_constant(struct dwarf_value value)
{
    return (value.form >= FORM_DATA2 && value.form <= FORM_DATA8) || value.form == FORM_DATA1 ||
           value.form == FORM_SDATA || value.form == FORM_UDATA || value.form == FORM_IMPLICIT_CONST;
}

bool dwarf_value_block(struct dwarf_value value, struct cursor *ret)
{
    bool is_block = value.form == FORM_EXPRLOC || value.form == FORM_BLOCK || value.form == FORM_BLOCK1 ||
                    value.form == FORM_BLOCK2 || value.form == FORM_BLOCK4;
    *ret = is_block ? cursor_of(value.string, value.number) : (struct cursor){0};
    return is_block;
}

struct dwarf_walk dwarf_walk_under(const struct dwarf_node *node)
{
    return (struct dwarf_walk){node->unit, dwarf_unit_at(node->unit, node->end_offset), node->has_children};
}

bool dwarf_walk_next(struct dwarf_walk *walk)
{
    while (walk->open_count && cursor_left(&walk->cursor)) {
        size_t left = cursor_left(&walk->cursor);
        walk->offset = walk->unit->end_offset - left;
        const struct dwarf_abbreviation *abbreviation = dwarf_entry_begin(walk->unit, &walk->cursor);
        if (abbreviation)
            dwarf_entry_skip(walk->unit, &walk->cursor, abbreviation);
        if (!dwarf_spend(walk->unit->file->context, left - cursor_left(&walk->cursor)))
            cursor_fail(&walk->cursor);
        if (abbreviation && !walk->cursor.failed) {
            walk->tag = abbreviation->tag;
            walk->depth = walk->open_count;
            walk->open_count += abbreviation->has_children;
            return true;
        }
        walk->open_count--;
    }
    return walk->cursor.failed && dwarf_unit_damaged(walk->unit, "entries");
}
