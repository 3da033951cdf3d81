/* A comparison for the page: its merged tree as a profile, and the findings beside it. web/page/comparison.js reads it.
 */
#include "base/escape.h"
#include "render/diff_words.h"
#include "render/flame_changes.h"
#include "render/viewer.h"

/* What the widths of the flame graph may stand for. */
static const char *const widths[] = {"both", "base", "new"};

struct change_row {
    uint32_t frame;
    uint8_t look, shade;
    bool significant, moved;
    double base, next, low, high, base_self, next_self;
};

struct change_table {
    VECTOR(struct change_row) rows;
};

static int compare_names(const void *left, const void *right)
{
    const struct view_frame *const *a = left, *const *b = right;
    int order = text_compare((*a)->name, (*b)->name);
    return order ? order : COMPARE(*a, *b);
}

/* Leaves in `rows` the atlas's frame for each of the view's. */
static struct error *add_frames(struct atlas *atlas, const struct view *view, uint32_t *rows)
{
    CLEANUP(vector_deinit) VECTOR(const struct view_frame *) sorted = {0};
    VECTOR_EACH(frame, &view->frames)
        TRY_ALLOC(VECTOR_PUSH(&sorted, frame));
    VECTOR_SORT(&sorted, compare_names);
    TRY_ALLOC(VECTOR_PUSH(&atlas->frames, (struct view_frame){text_of("all"), FRAME_PROCESS, .binary = ""}));
    VECTOR_EACH(frame, &sorted) {
        rows[*frame - view->frames.items] = (uint32_t)atlas->frames.count;
        TRY_ALLOC(VECTOR_PUSH(&atlas->frames, **frame));
    }
    return NULL;
}

/* Every node has a sample of the first metric, in order, so that the page gives it the number that it has here. */
static struct error *add_calls(struct atlas *atlas, const struct diff *diff, const uint32_t *frames)
{
    TRY_ALLOC(VECTOR_PUSH(&atlas->threads, (struct atlas_thread){0}));
    TRY_ALLOC(VECTOR_PUSH(&atlas->waits, (struct profile_wait){0}));
    for (uint32_t row = 0; row < diff->tree.nodes.count; row++) {
        const struct call_node *node = &diff->tree.nodes.items[row];
        TRY_ALLOC(VECTOR_PUSH(&atlas->stacks, (struct atlas_stack){node->parent, row ? frames[node->frame] : 0}));
        const double weights[ARRAY_SIZE(widths)] = {node->self, diff->selves[row][SIDE_BASE],
                                                    diff->selves[row][SIDE_NEW]};
        for (size_t metric = 0; metric < ARRAY_SIZE(widths); metric++) {
            struct profile_sample sample = {.weight = weights[metric], .stack = row, .metric = (uint16_t)metric};
            if (!metric || sample.weight != 0)
                TRY_ALLOC(VECTOR_PUSH(&atlas->samples, sample));
        }
    }
    return NULL;
}

static struct change_row row_of(const struct change *change)
{
    unsigned shade;
    enum flame_kind look = flame_change_kind(change, &shade);
    return (struct change_row){.look = look,
                               .shade = (uint8_t)shade,
                               .significant = change->significant,
                               .base = change->costs[SIDE_BASE],
                               .next = change->costs[SIDE_NEW],
                               .low = change->low,
                               .high = change->high};
}

#define PACK_CHANGES(pack, name, table)                                     \
    do {                                                                    \
        PACK_FIELD(pack, name ".look", &(table)->rows, look);               \
        PACK_FIELD(pack, name ".shade", &(table)->rows, shade);             \
        PACK_FIELD(pack, name ".significant", &(table)->rows, significant); \
        PACK_FIELD(pack, name ".base", &(table)->rows, base);               \
        PACK_FIELD(pack, name ".next", &(table)->rows, next);               \
        PACK_FIELD(pack, name ".low", &(table)->rows, low);                 \
        PACK_FIELD(pack, name ".high", &(table)->rows, high);               \
    } while (0)

static struct error *pack_calls(struct pack *pack, const struct diff *diff)
{
    CLEANUP(vector_deinit) struct change_table calls = {0};
    AUTO_FREE struct change *changes = NULL;
    TRY(diff_judge_calls(diff, &changes));
    for (size_t node = 0; node < diff->tree.nodes.count; node++) {
        struct change_row row = row_of(&changes[node]);
        row.base_self = diff->selves[node][SIDE_BASE];
        row.next_self = diff->selves[node][SIDE_NEW];
        TRY_ALLOC(VECTOR_PUSH(&calls.rows, row));
    }
    PACK_CHANGES(pack, "calls", &calls);
    PACK_FIELD(pack, "calls.baseSelf", &calls.rows, base_self);
    PACK_FIELD(pack, "calls.nextSelf", &calls.rows, next_self);
    return NULL;
}

static struct error *pack_functions(struct pack *pack, const struct diff *diff, const uint32_t *frames)
{
    CLEANUP(vector_deinit) struct change_table selves = {0}, totals = {0};
    VECTOR_EACH(function, &diff->functions) {
        struct change_row self = row_of(&function->self);
        self.frame = frames[function->frame - diff->view->frames.items];
        self.moved = diff_function_moved(function);
        TRY_ALLOC(VECTOR_PUSH(&selves.rows, self) && VECTOR_PUSH(&totals.rows, row_of(&function->total)));
    }
    PACK_FIELD(pack, "functions.frame", &selves.rows, frame);
    PACK_FIELD(pack, "functions.moved", &selves.rows, moved);
    PACK_CHANGES(pack, "self", &selves);
    PACK_CHANGES(pack, "total", &totals);
    return NULL;
}

static struct error *write_about(struct json *json, const struct diff *diff, const char *title)
{
    CLEANUP(diff_words_deinit) struct diff_words words = {0};
    CLEANUP(buffer_deinit) struct buffer usual_title = {0}, shown_title = {0};
    TRY(diff_words_init(&words, diff, escape_terminal));
    diff_append_title(&usual_title, diff);
    escape_terminal(&shown_title, title ? text_of(title) : buffer_text(&usual_title));
    TRY_ALLOC(!usual_title.failed && !shown_title.failed);
    json_text(json, "title", buffer_text(&shown_title));
    json_open_array(json, "metrics");
    for (size_t metric = 0; metric < ARRAY_SIZE(widths); metric++) {
        json_open_object(json, NULL);
        json_string(json, "name", widths[metric]);
        json_string(json, "unit", metric_unit_name(diff->view->unit));
        json_close_object(json);
    }
    json_close_array(json);
    json_open_object(json, "opening");
    json_string(json, "metric", widths[0]);
    json_close_object(json);

    json_open_object(json, "comparison");
    json_text(json, "base", buffer_text(&words.sides[SIDE_BASE]));
    json_text(json, "next", buffer_text(&words.sides[SIDE_NEW]));
    json_text(json, "headline", buffer_text(&words.headline));
    json_text(json, "verdict", buffer_text(&words.verdict));
    json_text(json, "method", buffer_text(&words.method));
    json_text(json, "notes", buffer_text(&words.notes));
    json_boolean(json, "failed", diff_verdict(diff) >= VERDICT_UNJUDGED);
    json_boolean(json, "judged", judge_can_tell(&diff->judge));
    json_boolean(json, "shares", diff->options.normalize);
    json_close_object(json);
    return NULL;
}

struct error *viewer_pack_diff(struct pack *pack, const struct diff *diff, const char *title)
{
    CLEANUP(atlas_deinit) struct atlas atlas = {.profile = diff->view->profile};
    AUTO_FREE uint32_t *frames = calloc(diff->view->frames.count + 1, sizeof(*frames));
    TRY_ALLOC(frames);
    TRY(add_frames(&atlas, diff->view, frames));
    TRY(add_calls(&atlas, diff, frames));
    TRY(write_about(&pack->about, diff, title));
    TRY(viewer_pack_tables(pack, &atlas));
    TRY(pack_calls(pack, diff));
    return pack_functions(pack, diff, frames);
}
