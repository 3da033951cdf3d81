#include "format/json/v8.h"

#define MAX_ID (INT64_C(1) << 53)

void v8_file_deinit(struct v8_file *file)
{
    vector_deinit(&file->nodes);
    vector_deinit(&file->links);
    vector_deinit(&file->samples);
    vector_deinit(&file->times_us);
}

static int64_t read_id(struct json_reader *json)
{
    return json_read_integer(json, -MAX_ID, MAX_ID);
}

/* Lines and columns count from 0 in a `callFrame`, and from 1 in the node itself. */
static struct error *read_frame_field(struct v8_file *file, struct v8_node *node, struct text key, unsigned first_line)
{
    struct json_source *source = file->source;
    if (json_key_is(key, "functionName")) {
        file->recognised = true;
        return json_source_string(source, &node->name);
    }
    if (json_key_is(key, "url"))
        return json_source_string(source, &node->url);
    if (json_key_is(key, "lineNumber"))
        node->line = json_source_position(source, first_line);
    else if (json_key_is(key, "columnNumber"))
        node->column = json_source_position(source, first_line);
    else
        json_skip(&source->json);
    return NULL;
}

static struct error *read_link(struct v8_file *file, uint32_t row, bool is_parent)
{
    struct v8_link link = {.id = read_id(&file->source->json), .node = row, .is_parent = is_parent};
    TRY_ALLOC(file->source->json.error || VECTOR_PUSH(&file->links, link));
    return NULL;
}

static struct error *read_node_field(struct v8_file *file, uint32_t row, struct text key)
{
    struct json_reader *json = &file->source->json;
    struct v8_node *node = &file->nodes.items[row];
    if (json_key_is(key, "id") && json_peek(json) == JSON_NUMBER) {
        node->id = read_id(json);
        node->has_id = !json->error;
    } else if (json_key_is(key, "hitCount")) {
        node->hits = (uint64_t)json_read_integer(json, 0, UINT32_MAX);
    } else if (json_key_is(key, "parent")) {
        return read_link(file, row, true);
    } else if (json_key_is(key, "callFrame")) {
        json_enter_object(json);
        while (json_next_field(json, &key))
            TRY(read_frame_field(file, node, key, 0));
    } else {
        file->has_sizes |= json_key_is(key, "selfSize");
        return read_frame_field(file, node, key, 1);
    }
    return NULL;
}

static struct error *enter_node(struct v8_file *file, uint32_t *row)
{
    TRY(import_check_tree(file->nodes.count + 1));
    json_enter_object(&file->source->json);
    TRY_ALLOC(VECTOR_PUSH(&file->nodes, (struct v8_node){.parent = *row}));
    *row = (uint32_t)file->nodes.count - 1;
    return NULL;
}

/* A node, with those that are nested in it. Their `parent`s stand in for recursion. */
static struct error *read_node(struct v8_file *file)
{
    struct json_reader *json = &file->source->json;
    uint32_t row = V8_NONE;
    TRY(enter_node(file, &row));
    for (bool in_children = false; row != V8_NONE && !json->error;) {
        struct text key;
        if (in_children) {
            if (!json_next_element(json)) {
                in_children = false;
            } else if (json_peek(json) == JSON_OBJECT) {
                TRY(enter_node(file, &row));
                in_children = false;
            } else {
                TRY(read_link(file, row, false));
            }
        } else if (!json_next_field(json, &key)) {
            row = json->error ? row : file->nodes.items[row].parent;
            in_children = true;
        } else if (json_key_is(key, "children")) {
            json_enter_array(json);
            in_children = true;
        } else {
            TRY(read_node_field(file, row, key));
        }
    }
    /* A node that is cut off may not have come to its name. */
    for (; row != V8_NONE; row = file->nodes.items[row].parent) {
        if (!file->nodes.items[row].name)
            TRY(profile_intern_string(file->source->profile, text_of("[unknown]"), &file->nodes.items[row].name));
    }
    return NULL;
}

/*
 * Other documents have `nodes` and `samples` too, of other kinds. They are passed over, so that a later key can tell
 * what the document is.
 */
static bool next_of_kind(struct v8_file *file, enum json_kind kind)
{
    struct json_reader *json = &file->source->json;
    while (json_next_element(json)) {
        if (file->recognised || json_peek(json) == kind)
            return true;
        file->misfits++;
        json_skip(json);
    }
    return false;
}

static struct error *read_nodes(struct v8_file *file)
{
    json_enter_array(&file->source->json);
    while (next_of_kind(file, JSON_OBJECT))
        TRY(read_node(file));
    file->has_all_nodes = !file->source->json.error;
    return NULL;
}

static struct error *read_samples(struct v8_file *file)
{
    struct json_reader *json = &file->source->json;
    json_enter_array(json);
    while (next_of_kind(file, JSON_NUMBER)) {
        int64_t id = read_id(json);
        TRY_ALLOC(json->error || VECTOR_PUSH(&file->samples, id));
    }
    file->has_all_samples = !json->error;
    return NULL;
}

static struct error *read_times(struct v8_file *file, bool are_deltas)
{
    struct json_reader *json = &file->source->json;
    file->has_deltas = are_deltas;
    file->times_us.count = 0;
    for (json_enter_array(json); json_next_element(json);) {
        double time = json_source_amount(file->source);
        TRY_ALLOC(json->error || VECTOR_PUSH(&file->times_us, time));
    }
    return NULL;
}

struct error *v8_read_member(struct v8_file *file, struct text key, bool *taken_ret)
{
    struct json_source *source = file->source;
    enum json_kind kind = json_peek(&source->json);
    *taken_ret = true;
    if (kind == JSON_ARRAY && json_key_is(key, "nodes"))
        return read_nodes(file);
    if (kind == JSON_ARRAY && json_key_is(key, "samples"))
        return read_samples(file);
    if (kind == JSON_ARRAY && (json_key_is(key, "timeDeltas") || json_key_is(key, "timestamps")))
        return read_times(file, json_key_is(key, "timeDeltas"));
    if (kind == JSON_STRING && json_key_is(key, "title"))
        return json_source_string(source, &file->title);
    if (kind == JSON_OBJECT && json_key_is(key, "head")) {
        TRY(read_node(file));
        file->is_old = true;
        file->has_all_nodes = !source->json.error;
    } else if (kind == JSON_NUMBER && json_key_is(key, "startTime")) {
        file->start = json_source_amount(source);
        file->has_start = !source->json.error;
    } else if (kind == JSON_NUMBER && json_key_is(key, "endTime")) {
        file->end = json_source_amount(source);
        file->has_end = !source->json.error;
    } else {
        *taken_ret = false;
    }
    return NULL;
}
