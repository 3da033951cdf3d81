#include "format/json/v8_tree.h"

#include <ctype.h>
#include <inttypes.h>

#define FILE_SCHEME "file://"

void v8_tree_deinit(struct v8_tree *tree)
{
    map_deinit(&tree->nodes_by_id);
    free(tree->places);
    vector_deinit(&tree->path);
}

uint32_t v8_tree_find(const struct v8_tree *tree, int64_t id)
{
    const struct v8_node *node = map_get(&tree->nodes_by_id, (uint64_t)id);
    return node ? (uint32_t)(node - tree->file->nodes.items) : V8_NONE;
}

static struct error *index_nodes(struct v8_tree *tree)
{
    VECTOR_EACH(node, &tree->file->nodes) {
        if (!node->has_id)
            continue;
        if (v8_tree_find(tree, node->id) != V8_NONE)
            return error_new("two nodes have the id %" PRId64, node->id);
        TRY_ALLOC(map_put(&tree->nodes_by_id, (uint64_t)node->id, node));
    }
    return NULL;
}

/* A link to a node that is not there shows later, as a node without a caller or a sample without a node. */
static struct error *link_nodes(struct v8_tree *tree)
{
    VECTOR_EACH(link, &tree->file->links) {
        uint32_t other = v8_tree_find(tree, link->id);
        if (other == V8_NONE)
            continue;
        struct v8_node *child = &tree->file->nodes.items[link->is_parent ? link->node : other];
        uint32_t parent = link->is_parent ? other : link->node;
        if (child->parent != V8_NONE && child->parent != parent)
            return error_new("its nodes are not a tree: node %" PRId64 " has two parents", child->id);
        child->parent = parent;
    }
    return NULL;
}

/* Node.js names a script by a URL, where other tools want its path. */
static void append_path(struct buffer *path, struct text url)
{
    for (size_t at = strlen(FILE_SCHEME); at < url.length; at++) {
        char byte = url.bytes[at];
        if (byte == '%' && url.length - at > 2 && isxdigit((uint8_t)url.bytes[at + 1]) &&
            isxdigit((uint8_t)url.bytes[at + 2])) {
            byte = (char)strtoul((char[]){url.bytes[at + 1], url.bytes[at + 2], 0}, NULL, 16);
            at += 2;
        }
        buffer_append(path, &byte, 1);
    }
}

static struct error *find_location(struct profile *profile, const struct v8_node *node, uint32_t *ret)
{
    CLEANUP(buffer_deinit) struct buffer path = {0};
    CLEANUP(buffer_deinit) struct buffer name = {0};
    struct import_frame frame = {.name = profile->strings.items[node->name],
                                 .file = profile->strings.items[node->url],
                                 .line = node->line,
                                 .column = node->column};
    if (text_starts_with(frame.file, FILE_SCHEME "/")) {
        append_path(&path, frame.file);
        frame.file = buffer_text(&path);
    }
    /* Functions of one name are shown as one, so these are named by their place. */
    if (!frame.name.length) {
        if (frame.file.length && frame.line)
            buffer_printf(&name, "(anonymous %s:%" PRIu32 ")", path_base_name(frame.file.bytes), frame.line);
        else
            buffer_printf(&name, "(anonymous)");
        frame.name = buffer_text(&name);
    }
    TRY_ALLOC(!path.failed && !name.failed);
    return import_location(profile, frame, ret);
}

static bool is_named(const struct v8_tree *tree, const struct v8_node *node, const char *name)
{
    return text_equal(tree->file->source->profile->strings.items[node->name], text_of(name));
}

static bool is_root(const struct v8_tree *tree, const struct v8_node *node)
{
    return node->parent == V8_NONE && is_named(tree, node, "(root)");
}

/* Places a node whose parent has its place. */
static struct error *place_node(struct v8_tree *tree, uint32_t row, bool has_root)
{
    struct json_source *source = tree->file->source;
    const struct v8_node *node = &tree->file->nodes.items[row];
    struct v8_place *place = &tree->places[row];
    *place = node->parent == V8_NONE ? (struct v8_place){.is_placed = true} : tree->places[node->parent];
    if (is_root(tree, node))
        return NULL;
    if (node->parent == V8_NONE && (has_root || row > 0)) {
        tree->orphans++;
        TRY(import_descend_named(source->profile, location_kind_marker(LOCATION_TRUNCATED), &place->stack));
    }
    uint32_t location;
    TRY(find_location(source->profile, node, &location));
    TRY(import_descend(source->profile, location, &place->stack));
    if (++place->depth == 1 && !node->url && is_named(tree, node, "(idle)"))
        TRY(import_descend_named(source->profile, wait_cause_frame(CAUSE_POLL), &place->stack));
    return NULL;
}

static struct error *place_nodes(struct v8_tree *tree)
{
    const struct v8_node *nodes = tree->file->nodes.items;
    bool has_root = false;
    VECTOR_EACH(node, &tree->file->nodes)
        has_root |= is_root(tree, node);
    for (uint32_t first = 0; first < tree->file->nodes.count; first++) {
        for (uint32_t row = first; row != V8_NONE && !tree->places[row].is_placed; row = nodes[row].parent) {
            if (tree->places[row].is_on_path)
                return error_new("its nodes are not a tree: node %" PRId64 " is in a cycle", nodes[row].id);
            tree->places[row].is_on_path = true;
            TRY_ALLOC(VECTOR_PUSH(&tree->path, row));
        }
        while (tree->path.count)
            TRY(place_node(tree, tree->path.items[--tree->path.count], has_root));
    }
    return NULL;
}

struct error *v8_tree_init(struct v8_tree *tree, struct v8_file *file)
{
    *tree = (struct v8_tree){.file = file, .places = calloc(file->nodes.count + 1, sizeof(*tree->places))};
    TRY_ALLOC(tree->places);
    TRY(index_nodes(tree));
    TRY(link_nodes(tree));
    return place_nodes(tree);
}

/* Gives a node, and those that lead to it, their `cut_stack`. */
static struct error *mark_as_cut(struct v8_tree *tree, uint32_t row, uint32_t *ret)
{
    struct json_source *source = tree->file->source;
    for (; row != V8_NONE && tree->places[row].depth && !tree->places[row].cut_stack;
         row = tree->file->nodes.items[row].parent)
        TRY_ALLOC(VECTOR_PUSH(&tree->path, row));
    *ret = row == V8_NONE ? 0 : tree->places[row].cut_stack;
    if (!*ret)
        TRY(import_descend_named(source->profile, location_kind_marker(LOCATION_TRUNCATED), ret));
    while (tree->path.count) {
        struct v8_place *place = &tree->places[tree->path.items[--tree->path.count]];
        TRY(import_descend(source->profile, source->profile->stacks.items[place->stack].location, ret));
        place->cut_stack = *ret;
    }
    return NULL;
}

struct error *v8_tree_stack(struct v8_tree *tree, uint32_t node, uint64_t samples, uint32_t *ret)
{
    if (node == V8_NONE) {
        tree->unknown_samples += samples;
        *ret = 0;
        return import_descend_named(tree->file->source->profile, location_kind_marker(LOCATION_TRUNCATED), ret);
    }
    if (tree->places[node].depth >= V8_CUT_DEPTH) {
        tree->cut_samples += samples;
        return mark_as_cut(tree, node, ret);
    }
    *ret = tree->places[node].stack;
    return NULL;
}

void v8_tree_warn(const struct v8_tree *tree)
{
    struct input *input = tree->file->source->input;
    if (tree->orphans)
        input_warn(input, "nodes whose caller is not in the file are under [truncated]: %" PRIu64, tree->orphans);
    if (tree->unknown_samples)
        input_warn(input, "samples whose node is not in the file count as [truncated]: %" PRIu64,
                   tree->unknown_samples);
    if (tree->cut_samples)
        input_warn(input, "samples that reach V8's limit of about %d frames are under [truncated]: %" PRIu64,
                   V8_CUT_DEPTH, tree->cut_samples);
}
