/* Entries with the attributes that describe data, and what the files behind "object/dwarf_data.h" share. */
#pragma once

#include "object/dwarf_data.h"
#include "object/dwarf_entry.h"

enum node_field {
    NODE_IGNORED,
    NODE_NAME,
    NODE_ORIGIN,
    NODE_TYPE,
    NODE_LOCATION,
    NODE_FRAME_BASE,
    NODE_BYTE_SIZE,
    NODE_BIT_SIZE,
    NODE_BIT_OFFSET,
    NODE_DATA_BIT_OFFSET,
    NODE_MEMBER_LOCATION,
    NODE_UPPER_BOUND,
    NODE_COUNT,
    NODE_DECLARATION,
    NODE_LANGUAGE,
    NODE_LISTS_BASE,
    NODE_FIELD_COUNT,
};

struct dwarf_node {
    struct dwarf_unit *unit;
    uint64_t offset, end_offset;
    uint16_t tag;
    bool has_children;
    struct dwarf_value fields[NODE_FIELD_COUNT];
};

MUST_CHECK bool dwarf_node_at(struct dwarf_unit *unit, uint64_t offset, struct dwarf_node *ret);

/* The node's name and type, from itself or its origins. The unit is NULL for void, and on damage. */
struct text dwarf_node_name(const struct dwarf_node *node);
struct dwarf_unit *dwarf_node_type(const struct dwarf_node *node, uint64_t *offset_ret);

bool dwarf_value_is_constant(struct dwarf_value value);

/* False for a value of another class. */
bool dwarf_value_block(struct dwarf_value value, struct cursor *ret);

/* A pass over all that lies under a node. */
struct dwarf_walk {
    struct dwarf_unit *unit;
    struct cursor cursor;
    size_t open_count;

    /* Of the entry that it stands at. A child has depth 1. */
    uint64_t offset;
    size_t depth;
    uint16_t tag;
};

struct dwarf_walk dwarf_walk_under(const struct dwarf_node *node);

/* False at the end. Damage, and the limit on work, also fail the cursor. */
bool dwarf_walk_next(struct dwarf_walk *walk);

struct dwarf_reference {
    struct dwarf_unit *unit;
    uint64_t offset;
    uint64_t key; /* an address, or the hash of a name */
};

struct dwarf_data {
    struct dwarf *dwarf;
    struct dwarf_context *context;
    struct map types; /* by the address of an entry's bytes */
    VECTOR(struct data_type *) owned_types;

    bool knows_globals, knows_definitions;
    VECTOR(struct dwarf_reference) globals, definitions; /* by key */
    struct map global_places;                            /* of those that were asked for, by address */
};

/* The type of a variable, member or function. Never NULL. */
const struct data_type *dwarf_type_of(struct dwarf_data *data, const struct dwarf_node *node);

/* The named structures, classes and unions of all units that may have this plain name. */
const struct dwarf_reference *dwarf_data_definitions(struct dwarf_data *data, struct text name, size_t *count_ret);

enum {
    MAX_PIECES = 16
};

/*
 * The pieces of a location expression that have a simple form, as copies of `model`. `frame_base` may be NULL. Returns
 * their number.
 */
size_t dwarf_read_places(const struct dwarf_unit *unit, struct cursor expression, const struct data_place *frame_base,
                         struct data_place model, struct data_place pieces[MAX_PIECES]);

/* A pass over a location list. */
struct dwarf_list {
    const struct dwarf_unit *unit;
    struct cursor cursor;
    uint64_t base_address;

    uint64_t start, end;
    struct cursor expression;
};

struct dwarf_list dwarf_list_at(struct dwarf_unit *unit, struct dwarf_value location);
bool dwarf_list_next(struct dwarf_list *list);
