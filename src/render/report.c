#include "render/report.h"

#include <limits.h>

#include "analysis/name_gaps.h"
#include "render/breakdown.h"
#include "render/json.h"
#include "render/quantity.h"
#include "render/tables.h"

#define DEFAULT_MIN_SHARE 0.005

enum {
    OVERVIEW_FUNCTIONS = 15,
    OVERVIEW_TREE_LINES = 30,
    NAME_GAP_LINES = 3,
    FEW_SAMPLES = 100, /* the standard error of a share of a half is then five points */
};

struct reporter {
    const struct view *view;
    const struct report_options *options;
    struct page *page; /* either this or `json` */
    struct json *json;
};

static size_t limit_or(const struct report_options *options, size_t fallback)
{
    return options->limit ? options->limit : fallback;
}

static void write_frame(struct json *json, const struct view_frame *frame, double self, double total)
{
    json_text(json, "name", frame->name);
    json_number(json, "self", self);
    json_number(json, "total", total);
    json_string(json, "binary", *frame->binary ? frame->binary : NULL);
    json_boolean(json, "inlined", frame->inlined);
}

static struct error *report_functions(const struct reporter *reporter, const struct call_tree *tree)
{
    CLEANUP(function_table_deinit) struct function_table table = {0};
    TRY(function_table_init(&table, tree, reporter->options->order));
    bool brief = reporter->page && reporter->options->table == REPORT_OVERVIEW;
    size_t count = MIN(table.functions.count, limit_or(reporter->options, brief ? OVERVIEW_FUNCTIONS : SIZE_MAX));
    if (reporter->page) {
        /* Functions that only call others are in the tree below. */
        while (brief && reporter->options->order == SORT_BY_SELF && count &&
               !table.functions.items[count - 1].self_samples)
            count--;
        page_end_line(reporter->page);
        draw_functions(reporter->page, reporter->view, &table, count);
        return NULL;
    }
    json_open_array(reporter->json, "functions");
    for (size_t row = 0; row < count; row++) {
        const struct function_cost *function = &table.functions.items[row];
        json_open_object(reporter->json, NULL);
        write_frame(reporter->json, function->frame, function->self, function->total);
        json_integer(reporter->json, "self_samples", function->self_samples);
        json_boolean(reporter->json, "several_functions", function->frame->several_functions);
        json_close_object(reporter->json);
    }
    json_close_array(reporter->json);
    return NULL;
}

static struct outline_options choose_outline(const struct reporter *reporter)
{
    const struct report_options *options = reporter->options;
    if (reporter->json)
        return (struct outline_options){.max_lines = limit_or(options, SIZE_MAX)};
    bool brief = options->table != REPORT_TREE && options->limit != SIZE_MAX;
    return (struct outline_options){
        .min_share = options->limit && !brief ? 0 : DEFAULT_MIN_SHARE,
        .max_lines = limit_or(options, brief ? OVERVIEW_TREE_LINES : SIZE_MAX),
        .joins_chains = brief,
        .joins_recursion = true,
    };
}

/* JSON has a list with depths: nested objects would be too deep for most parsers. */
static struct error *report_tree(const struct reporter *reporter, const struct call_tree *tree, enum tree_kind kind)
{
    static const char *const keys[] = {[TREE_WHOLE] = "tree", [TREE_CALLEES] = "callees", [TREE_CALLERS] = "callers"};
    CLEANUP(outline_deinit) struct outline outline = {0};
    TRY(outline_init(&outline, tree, choose_outline(reporter)));
    if (reporter->page) {
        page_end_line(reporter->page);
        return draw_tree(reporter->page, tree, &outline, kind);
    }
    json_open_array(reporter->json, keys[kind]);
    VECTOR_EACH(line, &outline.lines) {
        const struct call_node *node = &tree->nodes.items[line->first];
        json_open_object(reporter->json, NULL);
        json_integer(reporter->json, "depth", node->depth - 1);
        write_frame(reporter->json, call_tree_frame(tree, line->first), node->self, node->total);
        json_close_object(reporter->json);
    }
    json_close_array(reporter->json);
    return NULL;
}

static struct error *report_neighbours(const struct reporter *reporter, const char *expression, bool callers)
{
    if (!expression)
        return NULL;
    CLEANUP(pattern_destroy_pointer) struct pattern *pattern = NULL;
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    const char *name = callers ? "callers" : "callees";
    TRY(error_wrap(pattern_create(expression, &pattern), "--%s", name));
    TRY((callers ? call_tree_init_callers : call_tree_init_callees)(&tree, reporter->view, pattern));
    if (tree.nodes.count > 1 || reporter->json)
        return report_tree(reporter, &tree, callers ? TREE_CALLERS : TREE_CALLEES);
    page_end_line(reporter->page);
    page_wrap(reporter->page, STYLE_WARNING, 0, "No %s: no function matches '%s'.", name, expression);
    page_end_line(reporter->page);
    return NULL;
}

static struct error *report_binaries(const struct reporter *reporter)
{
    CLEANUP(binary_table_deinit) struct binary_table table = {0};
    TRY(binary_table_init(&table, reporter->view, reporter->options->order));
    size_t limit = limit_or(reporter->options, SIZE_MAX);
    if (reporter->page) {
        page_end_line(reporter->page);
        breakdown_draw_binaries(reporter->page, reporter->view, &table, limit);
    } else {
        breakdown_write_binaries(reporter->json, reporter->view, &table, limit);
    }
    return NULL;
}

static struct error *report_lines(const struct reporter *reporter)
{
    const struct report_options *options = reporter->options;
    CLEANUP(ledger_destroy_pointer) struct ledger *ledger = NULL;
    CLEANUP(line_table_deinit) struct line_table table = {0};
    TRY(ledger_create(reporter->view, options->selection, &ledger));
    TRY(line_table_init(&table, ledger, (struct line_query){options->table == REPORT_SOURCE_FILES, options->order}));
    size_t limit = limit_or(options, SIZE_MAX);
    if (reporter->page) {
        page_end_line(reporter->page);
        breakdown_draw_lines(reporter->page, reporter->view, &table, limit);
    } else {
        breakdown_write_lines(reporter->json, &table, limit);
    }
    return NULL;
}

static struct error *report_tasks(const struct reporter *reporter)
{
    CLEANUP(task_table_deinit) struct task_table table = {0};
    TRY(task_table_init(&table, reporter->view, reporter->options->table == REPORT_THREADS));
    size_t limit = limit_or(reporter->options, SIZE_MAX);
    if (reporter->page) {
        page_end_line(reporter->page);
        breakdown_draw_tasks(reporter->page, reporter->view, &table, limit);
    } else {
        breakdown_write_tasks(reporter->json, reporter->view, &table, limit);
    }
    return NULL;
}

static struct error *report_tables(const struct reporter *reporter)
{
    const struct report_options *options = reporter->options;
    if (options->table == REPORT_NEIGHBOURS) {
        TRY(report_neighbours(reporter, options->callers, true));
        return report_neighbours(reporter, options->callees, false);
    }
    if (reporter->page && !reporter->view->samples)
        return NULL;
    if (options->table == REPORT_BINARIES)
        return report_binaries(reporter);
    if (options->table == REPORT_LINES || options->table == REPORT_SOURCE_FILES)
        return report_lines(reporter);
    if (options->table == REPORT_PROCESSES || options->table == REPORT_THREADS)
        return report_tasks(reporter);
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    TRY(call_tree_init(&tree, reporter->view, ORDER_BY_TOTAL));
    if (options->table != REPORT_TREE)
        TRY(report_functions(reporter, &tree));
    if (options->table == REPORT_TREE || (options->table == REPORT_OVERVIEW && reporter->page))
        return report_tree(reporter, &tree, TREE_WHOLE);
    return NULL;
}

static void describe_cost(struct buffer *line, const struct view *view)
{
    const struct profile_info *info = &view->profile->info;
    buffer_printf(line, "%s%s %s", quantity_of(view->total, view->unit).text, view->unit == UNIT_COUNT ? "" : " of",
                  view->metric);
    if (view->total != view->unselected_total)
        buffer_printf(line, " selected (%s of %s)", quantity_share(view->total, view->unselected_total).text,
                      quantity_of(view->unselected_total, view->unit).text);
    else if (info->duration_ns)
        buffer_printf(line, " in %s", quantity_duration((double)info->duration_ns).text);
    if (!info->frequency_hz)
        return;
    buffer_printf(line, ", %s sample%s at %s Hz", quantity_count((double)view->samples).text, plural(view->samples),
                  quantity_count(info->frequency_hz).text);
    uint64_t walked = view->samples - view->stackless_samples;
    if (walked)
        buffer_printf(line, ", %s of stacks complete",
                      quantity_share((double)(walked - view->truncated_samples), (double)walked).text);
}

static uint64_t unnamed_samples(const struct view *view)
{
    uint64_t samples = 0;
    for (size_t row = 1; row < view->stacks.count; row++) {
        const struct view_stack *stack = &view->stacks.items[row];
        samples += view->frames.items[stack->frame].kind == FRAME_UNNAMED ? stack->samples : 0;
    }
    return samples;
}

#define CAVEAT(page, ...) (page_wrap(page, STYLE_WARNING, 0, __VA_ARGS__), page_end_line(page))

static void draw_caveats(struct page *page, const struct view *view)
{
    const struct profile_info *info = &view->profile->info;
    uint64_t lost = info->counters[COUNTER_LOST_SAMPLES];
    if (!view->samples)
        CAVEAT(page, "%s", view->unselected_total != 0 ? "The selection leaves no samples." : "There are no samples.");
    else if (view->samples < FEW_SAMPLES && info->frequency_hz)
        CAVEAT(page, "With so few samples the shares are rough: record for longer, or raise -F.");
    if (!info->complete)
        CAVEAT(page, "The end of the recording is missing.");
    if (lost)
        CAVEAT(page, "%s lost sample%s: totals are too low.", quantity_count((double)lost).text, plural(lost));
    if (info->counters[COUNTER_THROTTLES])
        CAVEAT(page, "The kernel throttled sampling: totals are too low. Lower -F.");
    if (info->counters[COUNTER_LOST_EVENTS])
        CAVEAT(page, "News of some mappings or threads was lost: some names may be missing or out of date.");
    if (info->user_only)
        CAVEAT(page, "Time in the kernel is left out: sampling it takes privileges ('dwell doctor').");
    if (view->truncated_samples * 100 > view->samples)
        CAVEAT(page, "Truncated stacks make the totals of outer functions too low; 'dwell info' gives the reasons.");
}

static struct error *draw_name_gaps(struct page *page, const struct view *view)
{
    CLEANUP(name_gaps_deinit) struct name_gaps list = {0};
    TRY(name_gaps_of_view(&list, view));
    for (const struct name_gap *gap = list.gaps; gap < list.gaps + MIN(list.count, NAME_GAP_LINES); gap++) {
        const char *path = profile_string(view->profile, view->profile->binaries.items[gap->binary].path);
        CAVEAT(page, "%s is in %s: %.*s %s. %s", quantity_share(gap->share, 1).text,
               gap->lacks_only_source ? "code without lines or inlined calls" : "functions without a name", NAME_MAX,
               path_base_name(path), buffer_string(&gap->cause), buffer_string(&gap->advice));
    }
    uint64_t unnamed = unnamed_samples(view);
    if ((list.count > NAME_GAP_LINES && unnamed) || (!list.count && unnamed * 10 > view->samples))
        CAVEAT(page, "%s of samples are in functions without a name; 'dwell info' says why.",
               quantity_share((double)unnamed, (double)view->samples).text);
    return NULL;
}

struct error *report_draw(struct page *page, const struct view *view, const struct report_options *options)
{
    uint32_t target = view->profile->info.target;
    CLEANUP(buffer_deinit) struct buffer cost = {0};
    describe_cost(&cost, view);
    TRY_ALLOC(!cost.failed);
    page_fit(page, STYLE_STRONG, target ? view->profile->strings.items[target] : text_of(options->source),
             page_width(page));
    page_end_line(page);
    page_wrap(page, STYLE_PLAIN, 0, "%s", buffer_string(&cost));
    page_end_line(page);
    draw_caveats(page, view);
    TRY(draw_name_gaps(page, view));
    return report_tables(&(struct reporter){view, options, .page = page});
}

struct error *report_write_json(struct buffer *buffer, const struct view *view, const struct report_options *options)
{
    struct json json = {buffer};
    json_open_object(&json, NULL);
    json_string(&json, "metric", view->metric);
    json_string(&json, "unit", metric_unit_name(view->unit));
    json_number(&json, "total", view->total);
    json_integer(&json, "samples", view->samples);
    json_integer(&json, "truncated_samples", view->truncated_samples);
    TRY(report_tables(&(struct reporter){view, options, .json = &json}));
    json_close_object(&json);
    return NULL;
}
