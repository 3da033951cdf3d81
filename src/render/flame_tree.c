#include "render/flame_tree.h"

#include <math.h>

#include "base/escape.h"
#include "base/hash.h"
#include "render/flame_changes.h"

/* Of a frame's size. Not all of it, since the way into a wait takes a little CPU time. */
#define WAITING_SHARE 0.98

/* The frames that come from no view. */
enum {
    ROOT_FRAME,
    OMITTED_FRAME
};

/* A caller ranks before its callees, so the nodes up to any rank form a tree. */
typedef unsigned __int128 call_rank;

struct builder {
    struct flame_tree *tree;
    const struct call_tree *calls;
    struct flame_measure *measures; /* by call node */
    call_rank last_kept;            /* those that rank after it are omitted */
    uint32_t *frames;               /* for each of the view's frames, the last that was made of it; 0 until used */
    VECTOR(uint32_t) earlier; /* for each of the tree's, the one before it that was made of the same frame, or 0 */
    struct buffer name;
};

static void builder_deinit(struct builder *builder)
{
    free(builder->measures);
    free(builder->frames);
    vector_deinit(&builder->earlier);
    buffer_deinit(&builder->name);
}

const char *flame_kind_name(enum flame_kind kind)
{
    static const char *const names[FLAME_WAIT] = {
        [FLAME_USER] = "user",         [FLAME_KERNEL] = "kernel",     [FLAME_UNNAMED] = "unnamed",
        [FLAME_PROCESS] = "process",   [FLAME_OMITTED] = "omitted",   [FLAME_TRUNCATED] = "truncated",
        [FLAME_ROOT] = "root",         [FLAME_WAITING] = "waiting",   [FLAME_WAITING_KERNEL] = "waiting-kernel",
        [FLAME_APPEARED] = "appeared", [FLAME_GREW] = "grew",         [FLAME_SAME] = "same",
        [FLAME_SHRANK] = "shrank",     [FLAME_VANISHED] = "vanished", [FLAME_INTERPRETED] = "interpreted",
    };
    return kind < FLAME_WAIT ? names[kind] : wait_cause_name((enum wait_cause)(kind - FLAME_WAIT));
}

enum flame_kind flame_kind_of(const struct view_frame *frame)
{
    switch (frame->kind) {
    case FRAME_PROCESS:
    case FRAME_THREAD:
        return FLAME_PROCESS;
    case FRAME_WAIT:
        return (enum flame_kind)(FLAME_WAIT + frame->cause);
    case FRAME_MARKER:
        return strcmp(frame->name.bytes, location_kind_marker(LOCATION_TRUNCATED)) ? FLAME_PROCESS : FLAME_TRUNCATED;
    case FRAME_KERNEL:
        return FLAME_KERNEL;
    case FRAME_UNNAMED:
        return FLAME_UNNAMED;
    case FRAME_USER:
        break;
    }
    if (frame->role == FOLD_INTERPRETED)
        return FLAME_INTERPRETED;
    /* An import has only the spelling to go by. */
    bool bracketed = text_starts_with(frame->name, "[") && text_ends_with(frame->name, "]");
    bool unnamed = bracketed && (strstr(frame->name.bytes, "+0x") || text_equal(frame->name, text_of("[unknown]")));
    return unnamed ? FLAME_UNNAMED : FLAME_USER;
}

enum flame_kind flame_kind_at(const struct view_frame *frame, struct flame_measure measure)
{
    enum flame_kind kind = flame_kind_of(frame);
    if (!(measure.waits > WAITING_SHARE * measure.size))
        return kind;
    bool is_user_code = kind == FLAME_USER || kind == FLAME_INTERPRETED || kind == FLAME_UNNAMED;
    return kind == FLAME_KERNEL ? FLAME_WAITING_KERNEL : is_user_code ? FLAME_WAITING : kind;
}

/* Whether `i`, which is not the last byte, ends a qualifier: "std::", "java/util/", or "java.util." before a class. */
static bool ends_qualifier(const char *name, size_t i)
{
    return name[i] == '/' || (name[i] == ':' && i && name[i - 1] == ':') ||
           (name[i] == '.' && name[i + 1] >= 'A' && name[i + 1] <= 'Z');
}

unsigned flame_shade_of(struct text name)
{
    return hash_bytes(name.bytes, name.length) % FLAME_SHADES;
}

size_t flame_qualifier_bytes(struct text name)
{
    size_t length = 0, nesting = 0;
    for (size_t i = 0; i + 1 < name.length; i++) {
        char byte = name.bytes[i];
        if (byte == '<' || byte == '(' || byte == '[' || byte == '{')
            nesting++;
        else if (nesting && (byte == '>' || byte == ')' || byte == ']' || byte == '}'))
            nesting--;
        else if (!nesting && ends_qualifier(name.bytes, i))
            length = i + 1;
    }
    return length;
}

static struct error *intern_escaped(struct builder *builder, struct profile *strings, struct text text, uint32_t *ret)
{
    buffer_clear(&builder->name);
    escape_terminal(&builder->name, text);
    TRY_ALLOC(!builder->name.failed);
    return profile_intern_string(strings, buffer_text(&builder->name), ret);
}

static struct error *add_frame(struct builder *builder, struct text name, enum flame_kind kind, const char *binary)
{
    struct flame_tree *tree = builder->tree;
    struct flame_frame frame = {.kind = kind, .shade = flame_shade_of(name)};
    uint32_t string;
    TRY(intern_escaped(builder, tree->binaries, text_of(binary), &frame.binary));
    TRY(intern_escaped(builder, tree->names, name, &string));
    frame.name = tree->names->strings.items[string];
    frame.qualifier_bytes = kind == FLAME_USER || kind == FLAME_INTERPRETED || kind == FLAME_WAITING
                                ? flame_qualifier_bytes(frame.name)
                                : 0;
    TRY_ALLOC(VECTOR_PUSH(&tree->frames, frame) && VECTOR_PUSH(&builder->earlier, 0));
    return NULL;
}

/* A function is a frame for each colour that it takes: where it runs and where it waits, or grew and shrank. */
static struct error *find_frame(struct builder *builder, uint32_t call, uint32_t *ret)
{
    struct flame_tree *tree = builder->tree;
    const struct view_frame *frame = call_tree_frame(builder->calls, call);
    enum flame_kind own_kind = flame_kind_at(frame, builder->measures[call]);
    unsigned shade = 0;
    enum flame_kind kind = tree->diff ? flame_change_kind(&tree->changes[call], &shade) : own_kind;

    uint32_t *last = &builder->frames[builder->calls->nodes.items[call].frame];
    for (*ret = *last; *ret; *ret = builder->earlier.items[*ret]) {
        if (tree->frames.items[*ret].kind == kind && (!tree->diff || tree->frames.items[*ret].shade == shade))
            return NULL;
    }
    *ret = (uint32_t)tree->frames.count;
    TRY(add_frame(builder, frame->name, own_kind, frame->several_binaries ? "in several binaries" : frame->binary));
    if (tree->diff) {
        tree->frames.items[*ret].kind = kind;
        tree->frames.items[*ret].shade = shade;
    }
    builder->earlier.items[*ret] = *last;
    *last = *ret;
    return NULL;
}

struct flame_measure *flame_measure_calls(const struct call_tree *calls)
{
    struct flame_measure *measures = calloc(calls->nodes.count, sizeof(*measures));
    for (size_t call = calls->nodes.count; measures && call--;) {
        const struct call_node *node = &calls->nodes.items[call];
        measures[call].size += fabs(node->self);
        if (!call)
            break;
        if (call_tree_frame(calls, (uint32_t)call)->kind == FRAME_WAIT)
            measures[call].waits = measures[call].size;
        measures[node->parent].size += measures[call].size;
        measures[node->parent].waits += measures[call].waits;
    }
    return measures;
}

/* Fills in what is said of the whole profile, omitted nodes included. */
static void describe_calls(struct builder *builder)
{
    const struct call_tree *calls = builder->calls;
    VECTOR_EACH(node, &calls->nodes)
        builder->tree->has_negative_weights |= node->self < 0;
    for (uint32_t call = 1; call < calls->nodes.count && builder->measures[0].size > 0;) {
        const struct view_frame *frame = call_tree_frame(calls, call);
        bool truncated = frame->kind == FRAME_MARKER && flame_kind_of(frame) == FLAME_TRUNCATED;
        if (truncated)
            builder->tree->truncated_share += builder->measures[call].size / builder->measures[0].size;
        call = truncated ? calls->nodes.items[call].end : call + 1;
    }
}

/* The widest first, then the shallowest. The bits of a double that is not negative rise as it does. */
static call_rank rank_of(const struct builder *builder, uint32_t call)
{
    uint64_t size_bits;
    memcpy(&size_bits, &builder->measures[call].size, sizeof(size_bits));
    return (call_rank)~size_bits << 64 | (uint64_t)builder->calls->nodes.items[call].depth << 32 | call;
}

/* Finds the rank at a place without sorting: a digit at a time, among the calls that have the digits found so far. */
static struct error *choose_last_kept(struct builder *builder, size_t max_nodes)
{
    size_t count = builder->calls->nodes.count, place = max_nodes - 1;
    builder->last_kept = ~(call_rank)0;
    if (count <= max_nodes)
        return NULL;
    AUTO_FREE uint32_t *calls = calloc(count, sizeof(*calls));
    TRY_ALLOC(calls);
    for (uint32_t call = 0; call < count; call++)
        calls[call] = call;
    for (int shift = 8 * (sizeof(call_rank) - 1); count > 1; shift -= 8) {
        size_t counts[UINT8_MAX + 1] = {0}, digit = 0, left = 0;
        for (size_t i = 0; i < count; i++)
            counts[(uint8_t)(rank_of(builder, calls[i]) >> shift)]++;
        while (place >= counts[digit])
            place -= counts[digit++];
        for (size_t i = 0; counts[digit] < count && i < count; i++) {
            calls[left] = calls[i];
            left += (uint8_t)(rank_of(builder, calls[i]) >> shift) == digit;
        }
        count = counts[digit];
    }
    builder->last_kept = rank_of(builder, calls[0]);
    return NULL;
}

static bool is_kept(const struct builder *builder, uint32_t call)
{
    return builder->calls->nodes.items[call].depth <= FLAME_MAX_DEPTH && rank_of(builder, call) <= builder->last_kept;
}

static struct error *add_node(struct flame_tree *tree, uint32_t frame, uint32_t call, uint32_t depth, double self)
{
    uint32_t row = (uint32_t)tree->nodes.count, parent = row ? row - 1 : 0;
    while (parent && tree->nodes.items[parent].depth >= depth)
        parent = tree->nodes.items[parent].parent;
    struct flame_node node = {.frame = frame,
                              .call = call,
                              .parent = parent,
                              .end = row + 1,
                              .depth = depth,
                              .deepest = depth,
                              .self = self,
                              .total = self,
                              .size = fabs(self)};
    TRY_ALLOC(VECTOR_PUSH(&tree->nodes, node));
    tree->has_kind[tree->frames.items[frame].kind] = true;
    return NULL;
}

static struct error *add_omitted_callees(struct builder *builder, uint32_t call)
{
    const struct call_node *nodes = builder->calls->nodes.items;
    double total = 0, size = 0;
    for (uint32_t callee = call + 1; callee < nodes[call].end; callee = nodes[callee].end) {
        if (!is_kept(builder, callee)) {
            total += nodes[callee].total;
            size += builder->measures[callee].size;
        }
    }
    if (size == 0)
        return NULL;
    builder->tree->omitted_share += size / builder->measures[0].size;
    return add_node(builder->tree, OMITTED_FRAME, FLAME_NO_CALL, nodes[call].depth + 1, total);
}

static struct error *add_kept_calls(struct builder *builder)
{
    for (uint32_t call = 0; call < builder->calls->nodes.count;) {
        const struct call_node *node = &builder->calls->nodes.items[call];
        if (!is_kept(builder, call)) {
            call = node->end;
            continue;
        }
        uint32_t frame = ROOT_FRAME;
        if (call)
            TRY(find_frame(builder, call, &frame));
        TRY(add_node(builder->tree, frame, call, node->depth, node->self));
        TRY(add_omitted_callees(builder, call++));
    }
    return NULL;
}

static void sum_nodes(struct flame_tree *tree)
{
    for (size_t row = tree->nodes.count - 1; row > 0; row--) {
        const struct flame_node *node = &tree->nodes.items[row];
        struct flame_node *parent = &tree->nodes.items[node->parent];
        parent->end = MAX(parent->end, node->end);
        parent->deepest = MAX(parent->deepest, node->deepest);
        parent->total += node->total;
        parent->size += node->size;
    }
}

static struct error *build(struct flame_tree *tree, const struct call_tree *calls, size_t max_nodes)
{
    CLEANUP(builder_deinit) struct builder builder = {.tree = tree, .calls = calls};
    TRY(profile_create(&tree->names));
    TRY(profile_create(&tree->binaries));
    TRY(add_frame(&builder, text_of("all"), FLAME_ROOT, ""));
    TRY(add_frame(&builder, text_of("[omitted]"), FLAME_OMITTED, "callees too small or too deep for this file"));

    builder.measures = flame_measure_calls(calls);
    builder.frames = calloc(tree->view->frames.count + 1, sizeof(*builder.frames));
    TRY_ALLOC(builder.measures && builder.frames);
    describe_calls(&builder);
    TRY(choose_last_kept(&builder, max_nodes));
    TRY(add_kept_calls(&builder));
    sum_nodes(tree);
    return NULL;
}

struct error *flame_tree_init(struct flame_tree *tree, const struct view *view, size_t max_nodes)
{
    *tree = (struct flame_tree){.view = view};
    CLEANUP(call_tree_deinit) struct call_tree calls = {0};
    TRY(call_tree_init(&calls, view, ORDER_BY_NAME));
    return build(tree, &calls, max_nodes);
}

struct error *flame_tree_init_diff(struct flame_tree *tree, const struct diff *diff, size_t max_nodes)
{
    *tree = (struct flame_tree){.view = diff->view, .diff = diff};
    TRY(diff_judge_calls(diff, &tree->changes));
    TRY(build(tree, &diff->tree, max_nodes));
    struct flame_frame *root = &tree->frames.items[ROOT_FRAME];
    root->kind = flame_change_kind(&diff->whole, &root->shade);
    tree->has_kind[root->kind] = true;
    return NULL;
}

void flame_tree_deinit(struct flame_tree *tree)
{
    free(tree->changes);
    vector_deinit(&tree->nodes);
    vector_deinit(&tree->frames);
    profile_destroy_pointer(&tree->names);
    profile_destroy_pointer(&tree->binaries);
    *tree = (struct flame_tree){0};
}
