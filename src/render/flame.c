#include "render/flame.h"

#include <math.h>
#include <stdio.h>

#include "base/decimal.h"
#include "base/escape.h"
#include "render/diff_words.h"
#include "render/flame_changes.h"
#include "render/flame_layout.h"
#include "render/flame_words.h"
#include "render/quantity.h"

/* The files of web/flame, embedded by web/meson.build. */
extern const char flame_script[], flame_style[];

/* In pixels. A text's position is that of its baseline. */
enum {
    PICTURE_WIDTH = 1200,
    MARGIN = 12,
    TITLE_Y = 27,
    FIRST_LINE_Y = 47,
    LINE_HEIGHT = 19,
    LABEL_Y = 12,
    SWATCH_SIZE = 11,
    KEY_CHARACTER_WIDTH = 7,
    KEY_INDENT = SWATCH_SIZE + 5,
    KEY_GAP = 14,
};

enum {
    EMPTY_ROWS = 3,
    MAX_TITLE_COLUMNS = 110,
    MAX_LINE_BYTES = 190,
    MAX_TOOLTIP_COLUMNS = 400,
};

static const char *const key_labels[FLAME_KIND_COUNT] = {
    [FLAME_USER] = "user code",
    [FLAME_KERNEL] = "kernel",
    [FLAME_UNNAMED] = "no symbol",
    [FLAME_TRUNCATED] = "truncated",
    [FLAME_PROCESS] = "process",
    [FLAME_OMITTED] = "not drawn",
    [FLAME_WAITING] = "waiting",
    [FLAME_WAITING_KERNEL] = "waiting in the kernel",
    [FLAME_APPEARED] = "new",
    [FLAME_GREW] = "grew",
    [FLAME_SAME] = "within noise",
    [FLAME_SHRANK] = "shrank",
    [FLAME_VANISHED] = "gone",
    [FLAME_WAIT + CAUSE_CPU] = "cpu (runnable)",
    [FLAME_INTERPRETED] = "interpreted or JIT",
};

static void append(struct buffer *svg, const char *markup)
{
    buffer_append(svg, markup, strlen(markup));
}

/* The kinds that are in the picture. Returns the baseline of its last line. */
static int append_key(struct buffer *svg, const struct flame_tree *tree, const struct flame_layout *layout, int y)
{
    bool has_stand_ins = false;
    VECTOR_EACH(box, &layout->boxes)
        has_stand_ins |= box->type != BOX_FRAME;

    int x = MARGIN;
    for (enum flame_kind kind = 0; kind < FLAME_KIND_COUNT; kind++) {
        const char *label = key_labels[kind] || kind < FLAME_WAIT ? key_labels[kind] : flame_kind_name(kind);
        if (!label || !(tree->has_kind[kind] || (kind == FLAME_OMITTED && has_stand_ins)))
            continue;
        if (kind == FLAME_SAME && !judge_can_tell(&tree->diff->judge))
            label = "equal";
        int label_width = (int)strlen(label) * KEY_CHARACTER_WIDTH;
        if (x + KEY_INDENT + label_width > PICTURE_WIDTH - MARGIN) {
            x = MARGIN;
            y += LINE_HEIGHT;
        }
        int label_x = x + KEY_INDENT;
        buffer_printf(svg, "<g class=\"key %s\"><rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"2\"/>",
                      flame_kind_name(kind), x, y - SWATCH_SIZE + 1, SWATCH_SIZE, SWATCH_SIZE);
        buffer_printf(svg, "<text x=\"%d\" y=\"%d\">%s</text></g>\n", label_x, y, label);
        x = label_x + label_width + KEY_GAP;
    }
    return y;
}

static void append_box_name(struct buffer *svg, const struct flame_tree *tree, const struct flame_box *box,
                            size_t columns)
{
    const struct flame_node *node = &tree->nodes.items[box->node];
    const struct flame_frame *frame = flame_tree_frame(tree, box->node);
    if (box->type == BOX_FRAME) {
        flame_append_label(svg, frame->name, frame->qualifier_bytes, columns);
        return;
    }
    char name[64];
    if (box->type == BOX_NARROW)
        snprintf(name, sizeof(name), "%s narrow frames", quantity_count(box->node_count).text);
    else
        snprintf(name, sizeof(name), "%s more rows", quantity_count(node->deepest - node->depth + 1).text);
    flame_append_label(svg, text_of(name), 0, columns);
}

static void append_amount(struct buffer *svg, const struct flame_tree *tree, double value, double size)
{
    buffer_printf(svg, "%s (", quantity_of(value, tree->view->unit).text);
    flame_append_share(svg, size / tree->nodes.items[0].size);
    append(svg, ")");
}

static void append_tooltip(struct buffer *svg, const struct flame_tree *tree, const struct flame_box *box)
{
    const struct flame_frame *frame = flame_tree_frame(tree, box->node);
    append(svg, "<title>");
    append_box_name(svg, tree, box, MAX_TOOLTIP_COLUMNS);
    if (box->type == BOX_FRAME && frame->binary) {
        append(svg, "\n");
        flame_append_label(svg, tree->binaries->strings.items[frame->binary], 0, MAX_TOOLTIP_COLUMNS);
    }
    if (tree->diff) {
        if (box->type == BOX_FRAME)
            flame_append_change(svg, tree, box->node);
        append(svg, "</title>");
        return;
    }
    append(svg, "\ntotal ");
    append_amount(svg, tree, box->total, box->size);
    if (box->type == BOX_FRAME && frame->kind != FLAME_OMITTED) {
        double self = tree->nodes.items[box->node].self;
        append(svg, ", self ");
        append_amount(svg, tree, self, fabs(self));
    }
    append(svg, "</title>");
}

static void append_box(struct buffer *svg, const struct flame_tree *tree, const struct flame_box *box, int bottom)
{
    const struct flame_frame *frame = flame_tree_frame(tree, box->node);
    int y = bottom - (int)(tree->nodes.items[box->node].depth + 1) * FLAME_ROW_HEIGHT;
    double x = MARGIN + box->x, gap = MIN(1, box->width / 4);

    buffer_printf(svg, "<g class=\"box %s shade%u\">",
                  flame_kind_name(box->type == BOX_FRAME ? frame->kind : FLAME_OMITTED), frame->shade);
    append_tooltip(svg, tree, box);
    buffer_printf(svg, "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" rx=\"2\"/>", x, y, box->width - gap,
                  FLAME_ROW_HEIGHT - 1);
    size_t columns = flame_label_columns(box->width);
    if (columns && box->type != BOX_NARROW) {
        buffer_printf(svg, "<text x=\"%.1f\" y=\"%d\">", x + FLAME_LABEL_PADDING, y + LABEL_Y);
        append_box_name(svg, tree, box, columns);
        append(svg, "</text>");
    }
    append(svg, "</g>\n");
}

/* A JSON string inside XML. The text has been through escape_terminal, which leaves two characters for JSON to mind. */
static void append_string(struct buffer *svg, struct text text)
{
    append(svg, "\"");
    size_t start = 0;
    for (size_t i = 0; i < text.length; i++) {
        if (text.bytes[i] == '"' || text.bytes[i] == '\\') {
            escape_xml(svg, (struct text){text.bytes + start, i - start});
            append(svg, "\\");
            start = i;
        }
    }
    escape_xml(svg, text_after(text, start));
    append(svg, "\"");
}

/* The FlameData of web/flame/tree.js. */
static void append_data(struct buffer *svg, const struct flame_tree *tree)
{
    buffer_printf(svg, "<metadata id=\"data\">{\"unit\":\"%s\",\n", metric_unit_name(tree->view->unit));
    if (tree->diff)
        flame_append_changes(svg, tree);
    append(svg, "\"binaries\":[");
    VECTOR_EACH(binary, &tree->binaries->strings) {
        append(svg, binary == tree->binaries->strings.items ? "" : ",");
        append_string(svg, *binary);
    }
    append(svg, "],\n\"frames\":[");
    VECTOR_EACH(frame, &tree->frames) {
        append(svg, frame == tree->frames.items ? "[" : ",\n[");
        append_string(svg, (struct text){frame->name.bytes, frame->qualifier_bytes});
        append(svg, ",");
        append_string(svg, text_after(frame->name, frame->qualifier_bytes));
        buffer_printf(svg, ",\"%s\",%u,%u]", flame_kind_name(frame->kind), frame->shade, frame->binary);
    }
    append(svg, "],\n\"nodes\":[");
    VECTOR_EACH(node, &tree->nodes) {
        append(svg, node == tree->nodes.items ? "" : node->self != 0 ? ",\n" : ",");
        decimal_append(svg, node->frame);
        append(svg, ",");
        decimal_append(svg, node->depth);
        append(svg, ",");
        decimal_append(svg, node->self);
    }
    append(svg, "]}</metadata>\n");
}

/* Breaks words into lines from the baseline `y` on. Returns the one after the last. */
static int append_paragraph(struct buffer *svg, const char *class, struct text words, int y)
{
    if (!words.length)
        return y;
    buffer_printf(svg, "<text class=\"%s\">", class);
    for (; words.length; y += LINE_HEIGHT) {
        const char *space = words.length > MAX_LINE_BYTES ? memrchr(words.bytes, ' ', MAX_LINE_BYTES) : NULL;
        size_t length = space ? (size_t)(space - words.bytes) + 1 : words.length;
        buffer_printf(svg, "<tspan x=\"%d\" y=\"%d\">", MARGIN, y);
        escape_xml(svg, (struct text){words.bytes, length});
        append(svg, "</tspan>");
        words = text_after(words, length);
    }
    append(svg, "</text>\n");
    return y;
}

/* This and the next begin at FIRST_LINE_Y, and return the baseline after their last line. */
static int append_comparison(struct buffer *svg, const struct flame_tree *tree)
{
    CLEANUP(diff_words_deinit) struct diff_words words = {0};
    CLEANUP(error_free_pointer) struct error *error = diff_words_init(&words, tree->diff, escape_terminal);
    svg->failed |= error != NULL;
    buffer_printf(&words.headline, " Width is the mean of both sides, so that what is gone still shows. %s",
                  buffer_string(&words.verdict));
    int y = append_paragraph(svg, "facts", buffer_text(&words.headline), FIRST_LINE_Y);
    y = append_paragraph(svg, "facts", buffer_text(&words.method), y);
    for (struct text note, notes = buffer_text(&words.notes); diff_next_note(&notes, &note);)
        y = append_paragraph(svg, "caveats", note, y);
    return y;
}

static int append_recording(struct buffer *svg, const struct flame_tree *tree)
{
    int y = FIRST_LINE_Y;
    buffer_printf(svg, "<text class=\"facts\" x=\"%d\" y=\"%d\">", MARGIN, y);
    flame_append_facts(svg, tree);

    y += LINE_HEIGHT;
    buffer_printf(svg, "</text>\n<text class=\"caveats\" x=\"%d\" y=\"%d\">", MARGIN, y);
    size_t length = svg->length;
    flame_append_caveats(svg, tree);
    y += svg->length > length ? LINE_HEIGHT : 0;
    append(svg, "</text>\n");
    return y;
}

/* The lines above the boxes. Returns the baseline of the last. */
static int append_heading(struct buffer *svg, const struct flame_tree *tree, const struct flame_layout *layout,
                          struct text title)
{
    buffer_printf(svg, "<text class=\"title\" x=\"%d\" y=\"%d\">", MARGIN, TITLE_Y);
    flame_append_label(svg, title, 0, MAX_TITLE_COLUMNS);
    append(svg, "</text>\n");
    return append_key(svg, tree, layout, tree->diff ? append_comparison(svg, tree) : append_recording(svg, tree));
}

static void append_document(struct buffer *svg, const struct flame_tree *tree, const struct flame_layout *layout,
                            struct text title)
{
    CLEANUP(buffer_deinit) struct buffer heading = {0};
    int top = append_heading(&heading, tree, layout, title) + MARGIN;
    int bottom = top + (int)(layout->rows ? layout->rows : EMPTY_ROWS) * FLAME_ROW_HEIGHT, height = bottom + MARGIN;
    svg->failed |= heading.failed;

    append(svg, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg xmlns=\"http://www.w3.org/2000/svg\" ");
    buffer_printf(svg, "width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\">\n<title>", PICTURE_WIDTH, height,
                  PICTURE_WIDTH, height);
    escape_xml(svg, title);
    buffer_printf(svg, "</title>\n<style><![CDATA[\n%s]]></style>\n<g id=\"picture\">\n", flame_style);
    append(svg, "<rect class=\"background\" width=\"100%\" height=\"100%\"/>\n");
    append(svg, buffer_string(&heading));
    VECTOR_EACH(box, &layout->boxes)
        append_box(svg, tree, box, bottom);

    if (layout->rows) {
        append(svg, "</g>\n");
        append_data(svg, tree);
        buffer_printf(svg, "<script><![CDATA[\n%s]]></script>\n", flame_script);
    } else {
        buffer_printf(svg, "<text class=\"nothing\" x=\"50%%\" y=\"%d\">%s</text>\n</g>\n", (top + bottom) / 2,
                      tree->view->samples ? "Nothing to draw: every value is zero" : "Nothing to draw: no samples");
    }
    append(svg, "</svg>\n");
}

static struct error *render_tree(struct buffer *svg, const struct flame_tree *tree, const char *title)
{
    CLEANUP(flame_layout_deinit) struct flame_layout layout = {0};
    CLEANUP(buffer_deinit) struct buffer shown_title = {0};
    TRY(flame_layout_init(&layout, tree, PICTURE_WIDTH - 2 * MARGIN));
    escape_terminal(&shown_title, text_of(title));
    append_document(svg, tree, &layout, buffer_text(&shown_title));
    TRY_ALLOC(!svg->failed && !shown_title.failed);
    return NULL;
}

struct error *flame_render(struct buffer *svg, const struct view *view, const char *title)
{
    CLEANUP(flame_tree_deinit) struct flame_tree tree = {0};
    TRY(flame_tree_init(&tree, view, FLAME_MAX_NODES));
    if (!title)
        title = view->profile->info.target ? profile_string(view->profile, view->profile->info.target) : "Flame graph";
    return render_tree(svg, &tree, title);
}

struct error *flame_render_diff(struct buffer *svg, const struct diff *diff, const char *title)
{
    CLEANUP(flame_tree_deinit) struct flame_tree tree = {0};
    CLEANUP(buffer_deinit) struct buffer usual_title = {0};
    TRY(flame_tree_init_diff(&tree, diff, FLAME_MAX_COMPARED_NODES));
    diff_append_title(&usual_title, diff);
    return render_tree(svg, &tree, title ? title : buffer_string(&usual_title));
}
