#include "analysis/call_tree.h"
#include "base/decimal.h"
#include "base/escape.h"
#include "format/folded.h"
#include "render/diff_words.h"

struct folded_writer {
    const struct call_tree *tree;
    const struct diff *diff; /* or NULL */
    struct buffer frames;    /* of the current node, each followed by ';' */
    size_t *frame_ends;      /* in `frames`, by depth */
    struct buffer lines;
};

static void folded_writer_deinit(struct folded_writer *writer)
{
    buffer_deinit(&writer->frames);
    free(writer->frame_ends);
    buffer_deinit(&writer->lines);
}

static void append_frame(struct buffer *frames, struct text name)
{
    /* These would begin a comment. */
    if (!frames->length && (text_starts_with(name, "#") || text_starts_with(name, "//"))) {
        buffer_printf(frames, "\\x%02x", name.bytes[0]);
        name = text_after(name, 1);
    }
    size_t start = frames->length;
    escape_terminal(frames, name);
    for (size_t i = start; i < frames->length; i++) {
        if (frames->bytes[i] == ';')
            frames->bytes[i] = ':';
    }
    buffer_append(frames, ";", 1);
}

static void enter_node(struct folded_writer *writer, uint32_t node)
{
    uint32_t depth = writer->tree->nodes.items[node].depth;
    writer->frames.length = writer->frame_ends[depth - 1];
    append_frame(&writer->frames, call_tree_frame(writer->tree, node)->name);
    writer->frame_ends[depth] = writer->frames.length;
}

static void append_count(struct folded_writer *writer, double count)
{
    buffer_append(&writer->lines, " ", 1);
    decimal_append(&writer->lines, count);
}

static void append_line(struct folded_writer *writer, uint32_t node)
{
    buffer_append(&writer->lines, writer->frames.bytes, MAX(writer->frames.length, 1) - 1);
    if (!writer->diff)
        append_count(writer, writer->tree->nodes.items[node].self);
    for (enum side side = 0; writer->diff && side < SIDE_COUNT; side++)
        append_count(writer, diff_rounded(writer->diff, writer->diff->selves[node][side]));
    buffer_append(&writer->lines, "\n", 1);
}

static struct error *write_tree(const struct call_tree *tree, const struct diff *diff,
                                const struct format_output *output)
{
    CLEANUP(folded_writer_deinit) struct folded_writer writer = {.tree = tree, .diff = diff};
    writer.frame_ends = calloc(tree->max_depth + 1, sizeof(*writer.frame_ends));
    TRY_ALLOC(writer.frame_ends);

    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        if (node)
            enter_node(&writer, node);
        TRY_ALLOC(!writer.frames.failed);
        if (tree->nodes.items[node].samples)
            append_line(&writer, node);
        TRY(format_flush_if_full(output, &writer.lines));
    }
    return format_flush(output, &writer.lines);
}

struct error *folded_write(const struct view *view, const struct format_output *output)
{
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    TRY(call_tree_init(&tree, view, ORDER_BY_NAME));
    return write_tree(&tree, NULL, output);
}

struct error *folded_write_diff(const struct diff *diff, const struct format_output *output)
{
    return write_tree(&diff->tree, diff, output);
}
