/* One function's variables, with those of the calls that were inlined into it. */
#include "object/dwarf_node.h"

/* What holds for the entries at one depth. */
struct level {
    size_t first_span, span_count; /* the code of their scope */
    uint32_t call;
    bool is_foreign; /* under a nested function */
};

struct reading {
    struct dwarf_data *data;
    struct data_function *function;
    struct data_place frame_base[MAX_PIECES];
    bool has_frame_base;
    uint32_t call_count;
    struct spans spans;
    VECTOR(struct level) levels;
};

static void reading_deinit(struct reading *reading)
{
    vector_deinit(&reading->spans);
    vector_deinit(&reading->levels);
}

static bool add_places(struct reading *reading, const struct dwarf_unit *unit, struct cursor expression,
                       struct data_place model)
{
    struct data_place pieces[MAX_PIECES];
    struct dwarf_context *context = reading->data->context;
    size_t count =
        dwarf_read_places(unit, expression, reading->has_frame_base ? reading->frame_base : NULL, model, pieces);
    for (size_t i = 0; i < count; i++) {
        if (pieces[i].base != PLACE_BASE_FILE && !DWARF_PUSH(context, &reading->function->places, pieces[i]))
            return false;
    }
    return dwarf_spend(context, 1);
}

static bool read_variable(struct reading *reading, const struct dwarf_walk *walk, const struct level *level)
{
    struct dwarf_node node;
    if (!dwarf_node_at(walk->unit, walk->offset, &node))
        return false;
    struct dwarf_value location = node.fields[NODE_LOCATION];
    if (!location.form)
        return true;
    struct data_place model = {
        .call = level->call, .type = dwarf_type_of(reading->data, &node), .name = dwarf_node_name(&node)};
    model.piece_bytes = model.type->size;
    struct cursor expression;
    if (dwarf_value_block(location, &expression)) {
        for (size_t i = level->first_span; i < level->first_span + level->span_count; i++) {
            model.start = reading->spans.items[i].start;
            model.end = reading->spans.items[i].end;
            if (!add_places(reading, node.unit, expression, model))
                return false;
        }
        return true;
    }
    struct dwarf_list list = dwarf_list_at(node.unit, location);
    while (dwarf_list_next(&list)) {
        model.start = list.start;
        model.end = list.end;
        if (!add_places(reading, node.unit, list.expression, model))
            return false;
    }
    return !list.cursor.failed;
}

static bool read_scope(struct reading *reading, const struct dwarf_unit *unit, uint64_t offset, struct level *level,
                       struct spans *copy)
{
    struct dwarf_entry entry;
    level->first_span = reading->spans.count;
    if (!dwarf_entry_at(unit, offset, &entry) || !dwarf_entry_add_spans(unit, &entry, level->call, &reading->spans))
        return false;
    level->span_count = reading->spans.count - level->first_span;
    for (size_t i = level->first_span; copy && i < reading->spans.count; i++) {
        if (!DWARF_PUSH(reading->data->context, copy, reading->spans.items[i]))
            return false;
    }
    return true;
}

static bool read_entry(struct reading *reading, const struct dwarf_walk *walk, struct level *level)
{
    switch (walk->tag) {
    case TAG_VARIABLE:
    case TAG_PARAMETER:
        return read_variable(reading, walk, level);
    case TAG_INLINED_SUBROUTINE:
        level->call = ++reading->call_count;
        return read_scope(reading, walk->unit, walk->offset, level, &reading->function->calls);
    case TAG_LEXICAL_BLOCK:
        return read_scope(reading, walk->unit, walk->offset, level, NULL);
    default:
        level->is_foreign = walk->tag == TAG_SUBPROGRAM;
        return true;
    }
}

static bool find_function(struct dwarf_data *data, uint64_t elf_vaddr, struct dwarf_node *ret)
{
    const struct source_frame *frames;
    size_t count = dwarf_find(data->dwarf, elf_vaddr, &frames);
    return count && frames[count - 1].unit &&
           dwarf_node_at(frames[count - 1].unit, frames[count - 1].entry_offset, ret);
}

bool dwarf_data_function(struct dwarf_data *data, uint64_t elf_vaddr, struct data_function *ret)
{
    CLEANUP(reading_deinit) struct reading reading = {data, ret};
    struct dwarf_node node;
    struct level level = {0};
    if (!find_function(data, elf_vaddr, &node) || !read_scope(&reading, node.unit, node.offset, &level, &ret->code) ||
        !DWARF_PUSH(data->context, &reading.levels, level))
        return false;
    struct cursor expression;
    reading.has_frame_base = dwarf_value_block(node.fields[NODE_FRAME_BASE], &expression) &&
                             dwarf_read_places(node.unit, expression, NULL, (struct data_place){0}, reading.frame_base);

    struct dwarf_walk walk = dwarf_walk_under(&node);
    while (dwarf_walk_next(&walk)) {
        reading.levels.count = walk.depth;
        level = reading.levels.items[walk.depth - 1];
        if ((!level.is_foreign && !read_entry(&reading, &walk, &level)) ||
            !DWARF_PUSH(data->context, &reading.levels, level))
            return false;
    }
    return !walk.cursor.failed && dwarf_allocated(data->context, spans_flatten(&ret->calls));
}

void data_function_deinit(struct data_function *function)
{
    vector_deinit(&function->code);
    vector_deinit(&function->calls);
    vector_deinit(&function->places);
}

const struct data_type *dwarf_data_result(struct dwarf_data *data, uint64_t elf_vaddr)
{
    struct dwarf_node node;
    return find_function(data, elf_vaddr, &node) ? dwarf_type_of(data, &node) : NULL;
}
