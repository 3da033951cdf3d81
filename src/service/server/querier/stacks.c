/* The methods that merge stacks. */
#include "service/message.h"
#include "service/querier_schema.h"
#include "service/refusal.h"
#include "service/server/querier/bars.h"
#include "service/server/querier/methods.h"
#include "service/server/querier/question.h"

static struct error *put_bars(const struct view *const *views, size_t sides, int64_t max_nodes, bool as_tree,
                              struct buffer *reply)
{
    CLEANUP(bars_deinit) struct bars bars = {0};
    TRY(bars_init(&bars, views, sides, max_nodes));
    size_t opened = proto_open(reply, as_tree ? STACKS_REPLY_TREE : STACKS_REPLY_GRAPH);
    if (as_tree)
        TRY(bars_put_tree(&bars, reply));
    else
        bars_put_graph(&bars, reply);
    proto_close(reply, opened);
    return NULL;
}

struct error *answer_merge_stacktraces(const struct route_call *call, struct cursor request, struct buffer *reply)
{
    uint64_t format = message_field(request, STACKS_FORMAT).value;
    int64_t max_nodes = message_integer(request, STACKS_MAX_NODES);
    if (format > FORMAT_PPROF)
        return REFUSE(REFUSAL_UNIMPLEMENTED, "dwell's formats are flame graph, tree, dot and pprof");
    CLEANUP(question_deinit) struct question question = {0};
    CLEANUP(merged_deinit) struct merged merged = {0};
    TRY(question_init(&question, call, request));
    TRY(merged_init(&merged, call, &question, message_field(request, STACKS_FILTER).bytes));
    const struct view *view = merged.view;
    if (format != FORMAT_DOT && format != FORMAT_PPROF)
        return put_bars(&view, 1, max_nodes, format == FORMAT_TREE, reply);

    size_t outer = proto_open(reply, format == FORMAT_DOT ? STACKS_REPLY_DOT : STACKS_REPLY_PPROF);
    if (format == FORMAT_DOT) {
        TRY(dot_append(view, question.type.sample_unit, max_nodes, reply));
    } else {
        size_t inner = proto_open(reply, PPROF_REPLY_PROFILE);
        TRY(merged_put_pprof(&merged, &question, reply));
        proto_close(reply, inner);
    }
    proto_close(reply, outer);
    return NULL;
}

struct error *answer_merge_profile(const struct route_call *call, struct cursor request, struct buffer *reply)
{
    CLEANUP(question_deinit) struct question question = {0};
    TRY(question_init(&question, call, request));
    struct cursor filter = message_field(request, MERGE_FILTER).bytes;
    if (message_integer(request, MERGE_AS_DWELL) && !cursor_left(&filter)) {
        size_t opened = proto_open(reply, MERGE_AS_DWELL);
        TRY(question_put_dwell(&question, call, reply));
        proto_close(reply, opened);
        return NULL;
    }
    CLEANUP(merged_deinit) struct merged merged = {0};
    TRY(merged_init(&merged, call, &question, filter));
    return merged_put_pprof(&merged, &question, reply);
}

static struct error *merge_side(const struct route_call *call, struct cursor side, struct merged *merged)
{
    CLEANUP(question_deinit) struct question question = {0};
    TRY(question_init(&question, call, side));
    return merged_init(merged, call, &question, message_field(side, STACKS_FILTER).bytes);
}

struct error *answer_diff(const struct route_call *call, struct cursor request, struct buffer *reply)
{
    struct cursor left = message_field(request, DIFF_LEFT).bytes, right = message_field(request, DIFF_RIGHT).bytes;
    if (!text_equal(message_text(left, SELECT_TYPE), message_text(right, SELECT_TYPE)))
        return REFUSE(REFUSAL_INVALID, "left and right must have the same profile type");
    CLEANUP(merged_deinit) struct merged before = {0};
    CLEANUP(merged_deinit) struct merged after = {0};
    TRY(error_wrap(merge_side(call, left, &before), "left"));
    TRY(error_wrap(merge_side(call, right, &after), "right"));
    uint64_t max_nodes = MAX(message_field(left, STACKS_MAX_NODES).value, message_field(right, STACKS_MAX_NODES).value);
    return put_bars((const struct view *[]){before.view, after.view}, 2, (int64_t)max_nodes, false, reply);
}
