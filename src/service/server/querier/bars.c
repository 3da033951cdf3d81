#include "service/server/querier/bars.h"

#include "base/hash.h"
#include "base/valid_text.h"
#include "service/message.h"
#include "service/querier_schema.h"
#include "service/server/querier/methods.h"

#define PRUNED_NAME "other"

/* A stack of either side. Row 0 is the root, and a parent is an earlier row. */
struct node {
    uint32_t name, parent;
    int64_t total[BARS_MAX_SIDES], self[BARS_MAX_SIDES];
};

struct rank {
    const struct node *node;
    uint32_t row;
    double share;
};

/* A name may be long, and in any number of stacks, so it is compared once and goes by its row afterwards. */
struct name {
    struct text text;
    uint32_t side, frame;
    uint32_t place; /* among the bars' names; 0, which is the root's alone, until a bar has it */
};

struct builder {
    VECTOR(struct name) names;             /* sorted; of equal ones, the first stands for all */
    uint32_t *frame_names[BARS_MAX_SIDES]; /* the row of each frame's name */
    uint32_t pruned_name;
    VECTOR(struct node) nodes;
    struct index node_index;
    VECTOR(struct rank) kept; /* without the root; in the end by parent, and then by name */
};

static void builder_deinit(struct builder *builder)
{
    vector_deinit(&builder->nodes);
    index_deinit(&builder->node_index);
    vector_deinit(&builder->names);
    for (size_t side = 0; side < BARS_MAX_SIDES; side++)
        free(builder->frame_names[side]);
    vector_deinit(&builder->kept);
}

struct text bars_name_of(const struct view_frame *frame)
{
    struct text name = frame->name;
    bool has_kernel_binary = frame->kind == FRAME_KERNEL && (*frame->binary || frame->several_binaries);
    name.length -= has_kernel_binary && text_ends_with(name, KERNEL_SUFFIX) ? strlen(KERNEL_SUFFIX) : 0;
    return name;
}

static int by_text(const void *a, const void *b)
{
    return text_compare(((const struct name *)a)->text, ((const struct name *)b)->text);
}

static struct error *sort_names(struct builder *builder, const struct view *const *views, size_t sides)
{
    TRY_ALLOC(VECTOR_PUSH(&builder->names, (struct name){text_of(PRUNED_NAME), .side = BARS_MAX_SIDES}));
    for (uint32_t side = 0; side < sides; side++) {
        const struct view *view = views[side];
        TRY_ALLOC(builder->frame_names[side] = calloc(view->frames.count + 1, sizeof(uint32_t)));
        for (uint32_t row = 0; row < view->frames.count; row++)
            TRY_ALLOC(VECTOR_PUSH(&builder->names, (struct name){bars_name_of(&view->frames.items[row]), side, row}));
    }
    VECTOR_SORT(&builder->names, by_text);
    for (uint32_t row = 0, first = 0; row < builder->names.count; row++) {
        const struct name *name = &builder->names.items[row];
        first = text_equal(name->text, builder->names.items[first].text) ? first : row;
        *(name->side < sides ? &builder->frame_names[name->side][name->frame] : &builder->pruned_name) = first;
    }
    return NULL;
}

static struct error *find_node(struct builder *builder, uint32_t parent, uint32_t name, uint32_t *ret)
{
    uint64_t hash = hash_pair(parent, name);
    struct index *index = &builder->node_index;
    for (struct index_probe probe = index_probe(index, hash); index_next(index, &probe, ret);) {
        if (builder->nodes.items[*ret].parent == parent && builder->nodes.items[*ret].name == name)
            return NULL;
    }
    *ret = (uint32_t)builder->nodes.count;
    TRY_ALLOC(VECTOR_PUSH(&builder->nodes, (struct node){.name = name, .parent = parent}));
    TRY_ALLOC(index_add(index, hash, *ret));
    return NULL;
}

static struct error *add_side(struct builder *builder, const struct view *view, size_t side)
{
    AUTO_FREE uint32_t *rows = calloc(view->stacks.count, sizeof(*rows));
    TRY_ALLOC(rows);
    for (size_t i = 0; i < view->stacks.count; i++) {
        const struct view_stack *stack = &view->stacks.items[i];
        if (i)
            TRY(find_node(builder, rows[stack->caller], builder->frame_names[side][stack->frame], &rows[i]));
        builder->nodes.items[rows[i]].self[side] += (int64_t)stack->weight;
    }
    for (size_t row = builder->nodes.count; row-- > 0;) {
        struct node *node = &builder->nodes.items[row];
        node->total[side] += node->self[side];
        if (row)
            builder->nodes.items[node->parent].total[side] += node->total[side];
    }
    return NULL;
}

/* A parent is as wide as its child at least, and the earlier row, so it is never dropped before that child. */
static int widest_first(const void *a, const void *b)
{
    const struct rank *left = a, *right = b;
    return COMPARE(right->share, left->share) ?: COMPARE(left->row, right->row);
}

static int in_family_order(const void *a, const void *b)
{
    const struct node *left = ((const struct rank *)a)->node, *right = ((const struct rank *)b)->node;
    return COMPARE(left->parent, right->parent) ?: COMPARE(left->name, right->name);
}

/* By the share of its own side, lest an hour lose all its detail beside a day. */
static struct error *choose_nodes(struct builder *builder, size_t limit)
{
    const struct node *root = builder->nodes.items;
    for (uint32_t row = 1; row < builder->nodes.count; row++) {
        struct rank rank = {.node = root + row, .row = row};
        for (size_t side = 0; side < BARS_MAX_SIDES; side++)
            rank.share = MAX(rank.share, (double)rank.node->total[side] / (double)MAX(root->total[side], 1));
        if (rank.share > 0)
            TRY_ALLOC(VECTOR_PUSH(&builder->kept, rank));
    }
    if (builder->kept.count > limit) {
        VECTOR_SORT(&builder->kept, widest_first);
        builder->kept.count = limit;
    }
    VECTOR_SORT(&builder->kept, in_family_order);
    return NULL;
}

/* `rest` has the parent's width that is still to be given out, as its `total`, and where that starts. */
static struct error *add_child(struct bars *bars, struct builder *builder, const struct node *node, struct bar *rest)
{
    struct bar bar = *rest;
    struct name *name = &builder->names.items[node->name];
    if (!name->place) {
        name->place = (uint32_t)bars->names.count;
        TRY_ALLOC(VECTOR_PUSH(&bars->names, name->text));
    }
    bar.name = name->place;
    for (size_t side = 0; side < BARS_MAX_SIDES; side++) {
        bar.total[side] = node->total[side];
        bar.self[side] = node->self[side];
        rest->start[side] += node->total[side];
        rest->total[side] -= node->total[side];
    }
    bars->bars.items[bar.parent].child_count++;
    TRY_ALLOC(VECTOR_PUSH(&bars->bars, bar));
    return NULL;
}

/* `first` is where the children of the bar's node begin among those that are kept. */
static struct error *add_children(struct bars *bars, struct builder *builder, uint32_t row, size_t first, size_t end)
{
    struct bar *parent = &bars->bars.items[row], rest = {.parent = row, .depth = parent->depth + 1};
    parent->first_child = (uint32_t)bars->bars.count;
    for (size_t side = 0; side < BARS_MAX_SIDES; side++) {
        rest.start[side] = parent->start[side] + parent->self[side];
        rest.total[side] = parent->total[side] - parent->self[side];
        bars->max_self = MAX(bars->max_self, parent->self[side]);
    }
    for (size_t i = first; i < end; i++)
        TRY(add_child(bars, builder, builder->kept.items[i].node, &rest));
    struct node other = {.name = builder->pruned_name};
    memcpy(other.total, rest.total, sizeof(rest.total));
    memcpy(other.self, rest.total, sizeof(rest.total));
    return rest.total[0] || rest.total[1] ? add_child(bars, builder, &other, &rest) : NULL;
}

static struct error *lay_out(struct bars *bars, struct builder *builder)
{
    /* The children of node N are kept[firsts[N]] up to kept[firsts[N + 1]]. One more node stands for "other". */
    size_t childless = builder->nodes.count;
    AUTO_FREE uint32_t *firsts = calloc(childless + 2, sizeof(*firsts));
    AUTO_FREE uint32_t *nodes = calloc(2 * builder->kept.count + 2, sizeof(*nodes)); /* of each bar */
    TRY_ALLOC(firsts && nodes);
    VECTOR_EACH(rank, &builder->kept)
        firsts[rank->node->parent + 1]++;
    for (size_t node = 0; node <= childless; node++)
        firsts[node + 1] += firsts[node];

    for (uint32_t row = 0; row < bars->bars.count; row++) {
        size_t first = firsts[nodes[row]], end = firsts[nodes[row] + 1], child = bars->bars.count;
        TRY(add_children(bars, builder, row, first, end));
        for (; child < bars->bars.count; child++, first++)
            nodes[child] = first < end ? builder->kept.items[first].row : (uint32_t)childless;
    }
    return NULL;
}

struct error *bars_init(struct bars *bars, const struct view *const *views, size_t sides, int64_t max_nodes)
{
    *bars = (struct bars){.sides = sides};
    CLEANUP(builder_deinit) struct builder builder = {0};
    TRY(sort_names(&builder, views, sides));
    TRY_ALLOC(VECTOR_PUSH(&builder.nodes, (struct node){0}));
    for (size_t side = 0; side < sides; side++)
        TRY(add_side(&builder, views[side], side));
    TRY(choose_nodes(&builder, max_nodes ? MIN((uint64_t)max_nodes, BARS_MAX_NODES) : BARS_DEFAULT_NODES));

    struct bar root = {0};
    memcpy(root.total, builder.nodes.items->total, sizeof(root.total));
    memcpy(root.self, builder.nodes.items->self, sizeof(root.self));
    bars->total = root.total[0] + root.total[1];
    TRY_ALLOC(VECTOR_PUSH(&bars->bars, root) && VECTOR_PUSH(&bars->names, text_of("total")));
    return lay_out(bars, &builder);
}

void bars_deinit(struct bars *bars)
{
    vector_deinit(&bars->bars);
    vector_deinit(&bars->names);
}

size_t bars_numbers(const struct bars *bars, size_t row, uint64_t numbers[static BARS_MAX_NUMBERS])
{
    const struct bar *bar = &bars->bars.items[row];
    size_t count = 0;
    for (size_t side = 0; side < bars->sides; side++) {
        int64_t previous_end = bars_begins_level(bars, row) ? 0 : bar[-1].start[side] + bar[-1].total[side];
        numbers[count++] = (uint64_t)(bar->start[side] - previous_end);
        numbers[count++] = (uint64_t)bar->total[side];
        numbers[count++] = (uint64_t)bar->self[side];
    }
    numbers[count++] = bar->name;
    return count;
}

void bars_put_graph(const struct bars *bars, struct buffer *message)
{
    VECTOR_EACH(name, &bars->names)
        message_put_string(message, GRAPH_NAME, *name);
    for (size_t row = 0; row < bars->bars.count;) {
        size_t level = proto_open(message, GRAPH_LEVEL), values = proto_open(message, LEVEL_VALUES);
        do {
            uint64_t numbers[BARS_MAX_NUMBERS];
            for (size_t i = 0, count = bars_numbers(bars, row, numbers); i < count; i++)
                proto_put_varint(message, numbers[i]);
        } while (!bars_begins_level(bars, ++row));
        proto_close(message, values);
        proto_close(message, level);
    }
    proto_put_number(message, GRAPH_TOTAL, (uint64_t)bars->total);
    proto_put_number(message, GRAPH_MAX_SELF, (uint64_t)bars->max_self);
    for (uint32_t side = 0; bars->sides > 1 && side < bars->sides; side++)
        proto_put_number(message, GRAPH_LEFT_TOTAL + side, (uint64_t)bars->bars.items->total[side]);
}

/* Depth first, from a root without a name: the name's length, the name, the self weight and how many children. */
struct error *bars_put_tree(const struct bars *bars, struct buffer *bytes)
{
    CLEANUP(vector_deinit) VECTOR(uint32_t) pending = {0};
    CLEANUP(buffer_deinit) struct buffer name = {0};
    TRY_ALLOC(!bars->total || VECTOR_PUSH(&pending, 0));
    while (pending.count) {
        const struct bar *bar = &bars->bars.items[pending.items[--pending.count]];
        buffer_clear(&name);
        valid_text_append(&name, bar->depth ? bars->names.items[bar->name] : text_of(""), SIZE_MAX);
        TRY(reply_check_size(bytes->length + name.length));
        proto_put_varint(bytes, name.length);
        buffer_append(bytes, name.bytes, name.length);
        proto_put_varint(bytes, (uint64_t)bar->self[0]);
        proto_put_varint(bytes, bar->child_count);
        for (uint32_t child = 0; child < bar->child_count; child++)
            TRY_ALLOC(VECTOR_PUSH(&pending, bar->first_child + child));
    }
    TRY_ALLOC(!name.failed);
    return NULL;
}
