/* The reader of data, and its two indexes over all units: of global variables, and of named types. */
#include "base/hash.h"
#include "base/search.h"
#include "object/dwarf_node.h"

struct error *dwarf_data_create(struct dwarf *dwarf, struct dwarf_data **ret)
{
    TRY_ALLOC(*ret = calloc(1, sizeof(**ret)));
    (*ret)->dwarf = dwarf;
    (*ret)->context = dwarf_main_file(dwarf)->context;
    return NULL;
}

void dwarf_data_destroy(struct dwarf_data *data)
{
    VECTOR_EACH(type, &data->owned_types) {
        vector_deinit(&(*type)->members);
        free(*type);
    }
    vector_deinit(&data->owned_types);
    map_deinit(&data->types);
    MAP_EACH(place, &data->global_places)
        free(place->value);
    map_deinit(&data->global_places);
    vector_deinit(&data->globals);
    vector_deinit(&data->definitions);
    free(data);
}

static size_t read_fixed_places(const struct dwarf_node *node, struct data_place model,
                                struct data_place pieces[MAX_PIECES])
{
    struct cursor expression;
    if (!dwarf_value_block(node->fields[NODE_LOCATION], &expression))
        return 0;
    size_t count = dwarf_read_places(node->unit, expression, NULL, model, pieces), kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (pieces[i].base == PLACE_BASE_FILE && pieces[i].is_in_memory)
            pieces[kept++] = pieces[i];
    }
    return kept;
}

static bool note_global(struct dwarf_data *data, const struct dwarf_walk *walk)
{
    struct dwarf_node node;
    struct data_place pieces[MAX_PIECES];
    if (walk->tag != TAG_VARIABLE || !dwarf_node_at(walk->unit, walk->offset, &node))
        return true;
    for (size_t i = read_fixed_places(&node, (struct data_place){0}, pieces); i-- > 0;) {
        struct dwarf_reference global = {node.unit, node.offset, (uint64_t)pieces[i].offset};
        if (!DWARF_PUSH(data->context, &data->globals, global))
            return false;
    }
    return true;
}

static bool note_definition(struct dwarf_data *data, const struct dwarf_walk *walk)
{
    struct dwarf_node node;
    if ((walk->tag != TAG_STRUCTURE && walk->tag != TAG_CLASS && walk->tag != TAG_UNION) ||
        !dwarf_node_at(walk->unit, walk->offset, &node) || node.fields[NODE_DECLARATION].form)
        return true;
    struct text name = dwarf_node_name(&node);
    struct dwarf_reference definition = {node.unit, node.offset, hash_bytes(name.bytes, name.length)};
    return dwarf_spend(data->context, name.length / 8) && DWARF_PUSH(data->context, &data->definitions, definition);
}

static void visit_all(struct dwarf_data *data, bool (*visit)(struct dwarf_data *, const struct dwarf_walk *))
{
    VECTOR_EACH(listed, &dwarf_main_file(data->dwarf)->units) {
        struct dwarf_unit *unit = dwarf_full_unit(data->dwarf, listed);
        struct dwarf_node root;
        if (!unit || !dwarf_node_at(unit, unit->root_offset, &root))
            continue;
        for (struct dwarf_walk walk = dwarf_walk_under(&root); dwarf_walk_next(&walk);) {
            if (!visit(data, &walk))
                return;
        }
    }
}

static int compare_references(const void *left, const void *right)
{
    const struct dwarf_reference *a = left, *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->offset, b->offset);
}

const struct dwarf_reference *dwarf_data_definitions(struct dwarf_data *data, struct text name, size_t *count_ret)
{
    if (!data->knows_definitions) {
        data->knows_definitions = true;
        visit_all(data, note_definition);
        VECTOR_SORT(&data->definitions, compare_references);
    }
    uint64_t hash = hash_bytes(name.bytes, name.length);
    size_t first = hash ? VECTOR_COUNT_UP_TO(&data->definitions, key, hash - 1) : 0;
    *count_ret = VECTOR_COUNT_UP_TO(&data->definitions, key, hash) - first;
    return *count_ret ? &data->definitions.items[first] : NULL;
}

static struct data_place *read_global(struct dwarf_data *data, const struct dwarf_reference *global)
{
    struct dwarf_node node;
    struct data_place pieces[MAX_PIECES], *place = calloc(1, sizeof(*place));
    if (!place || !dwarf_node_at(global->unit, global->offset, &node))
        return place;
    struct data_place model = {.type = dwarf_type_of(data, &node), .name = dwarf_node_name(&node)};
    model.piece_bytes = model.type->size;
    for (size_t i = read_fixed_places(&node, model, pieces); i-- > 0;) {
        if ((uint64_t)pieces[i].offset == global->key)
            *place = pieces[i];
    }
    return place;
}

const struct data_place *dwarf_data_global(struct dwarf_data *data, uint64_t elf_vaddr)
{
    if (!data->knows_globals) {
        data->knows_globals = true;
        visit_all(data, note_global);
        VECTOR_SORT(&data->globals, compare_references);
    }
    size_t count = VECTOR_COUNT_UP_TO(&data->globals, key, elf_vaddr);
    if (!count)
        return NULL;
    const struct dwarf_reference *global = &data->globals.items[count - 1];
    struct data_place *place = map_get(&data->global_places, global->key);
    if (!place) {
        place = read_global(data, global);
        if (!place || !map_put(&data->global_places, global->key, place)) {
            free(place);
            return NULL;
        }
    }
    return elf_vaddr - global->key < place->piece_bytes ? place : NULL;
}
