#include "render/report.h"

#include <math.h>

#include "render/branches.h"
#include "render/breakdown.h"
#include "render/heap_tables.h"
#include "render/json.h"
#include "render/ratios.h"
#include "render/report_heading.h"
#include "render/tables.h"
#include "render/tallies.h"
#include "render/wait_sites.h"
#include "render/wakeups.h"

#define DEFAULT_MIN_SHARE 0.005

enum {
    OVERVIEW_FUNCTIONS = 15,
    OVERVIEW_TREE_LINES = 30,
    OVERVIEW_SYSCALLS = 10,
    OVERVIEW_RATIOS = 10,
    OVERVIEW_SITES = 12, /* shared among the causes */
    LEAST_SITES_OF_CAUSE = 2,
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
    TRY(function_table_add_variances(&table, reporter->view));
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
        if (view_is_estimated(reporter->view)) {
            json_number(reporter->json, "self_standard_error", round(sqrt(function->self_variance)));
            json_number(reporter->json, "total_standard_error", round(sqrt(function->total_variance)));
        }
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
    CLEANUP(itemizer_destroy_pointer) struct itemizer *itemizer = NULL;
    CLEANUP(line_table_deinit) struct line_table table = {0};
    TRY(itemizer_create(reporter->view, options->selection, &itemizer));
    TRY(line_table_init(&table, itemizer, (struct line_query){options->table == REPORT_SOURCE_FILES, options->order}));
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

static struct error *report_labels(const struct reporter *reporter)
{
    CLEANUP(label_table_deinit) struct label_table table = {0};
    TRY(label_table_init(&table, reporter->view));
    size_t limit = limit_or(reporter->options, SIZE_MAX);
    if (reporter->page)
        breakdown_draw_labels(reporter->page, reporter->view, &table, limit);
    else
        breakdown_write_labels(reporter->json, &table, limit);
    return NULL;
}

static struct error *report_ratios(const struct reporter *reporter, size_t limit)
{
    CLEANUP(ratio_table_deinit) struct ratio_table table = {0};
    TRY(error_wrap(ratio_table_init(&table, reporter->view), "%s", reporter->options->source));
    if (reporter->page) {
        page_end_line(reporter->page);
        ratios_draw(reporter->page, &table, limit);
    } else {
        ratios_write(reporter->json, reporter->view->unfolded, &table, limit);
    }
    return NULL;
}

static struct error *add_ratios_to_overview(const struct reporter *reporter)
{
    const struct view *view = reporter->view;
    if (reporter->options->table != REPORT_OVERVIEW || !view->samples ||
        !ratios_find(view->unfolded, view->metric).count)
        return NULL;
    return report_ratios(reporter, limit_or(reporter->options, OVERVIEW_RATIOS));
}

static struct error *report_branches(const struct reporter *reporter)
{
    const struct report_options *options = reporter->options;
    CLEANUP(branch_table_deinit) struct branch_table table = {0};
    TRY(error_wrap(branches_require(reporter->view), "%s", options->source));
    TRY(branch_table_init(&table, reporter->view));
    if (reporter->json)
        return branches_write(reporter->json, &table, limit_or(options, SIZE_MAX));
    report_draw_title(reporter->page, reporter->view->profile, options->source);
    return branches_draw(reporter->page, &table, options->limit);
}

static struct error *report_tallies(const struct reporter *reporter, size_t limit)
{
    const struct report_options *options = reporter->options;
    struct tally_query query = {TOPIC_SYSCALLS, options->split, options->order == SORT_BY_TOTAL};
    if (options->table == REPORT_FILES || options->table == REPORT_MIGRATIONS)
        query.topic = options->table == REPORT_FILES ? TOPIC_FILES : TOPIC_MIGRATIONS;
    CLEANUP(tally_table_deinit) struct tally_table table = {0};
    TRY(error_wrap(tally_table_init(&table, reporter->view->profile, &reporter->view->selection, query), "%s",
                   options->source));
    if (reporter->page)
        tallies_draw(reporter->page, &table, limit);
    else
        tallies_write_json(reporter->json, &table, limit);
    return NULL;
}

/* Whoever asked for system calls to be recorded wants to see them. */
static struct error *add_syscalls_to_overview(const struct reporter *reporter)
{
    const struct report_options *options = reporter->options;
    if (options->table != REPORT_OVERVIEW || !reporter->view->profile->info.has_syscalls ||
        tally_obstacle(&reporter->view->selection))
        return NULL;
    page_end_line(reporter->page);
    return report_tallies(reporter, limit_or(options, OVERVIEW_SYSCALLS));
}

static struct error *report_wakeups(const struct reporter *reporter)
{
    const struct report_options *options = reporter->options;
    CLEANUP(timeline_deinit) struct timeline timeline = {0};
    CLEANUP(wakeup_table_deinit) struct wakeup_table table = {0};
    TRY(error_wrap(timeline_init(&timeline, reporter->view->profile, options->selection), "%s", options->source));
    TRY(error_wrap(wakeup_table_init(&table, &timeline, options->split == SPLIT_BY_PROCESS), "%s", options->source));
    struct wakeups_report report = {&timeline, &table, .limit = options->limit};
    if (reporter->page) {
        report_draw_title(reporter->page, timeline.profile, options->source);
        wakeups_draw(reporter->page, &report);
    } else {
        json_open_object(reporter->json, NULL);
        wakeups_write(reporter->json, &report);
        json_close_object(reporter->json);
    }
    return NULL;
}

static struct error *report_leaks(const struct reporter *reporter, struct sited_heap *heap)
{
    CLEANUP(leak_table_deinit) struct leak_table table = {0};
    TRY(leak_table_init(&table, heap));
    if (reporter->page)
        leaks_draw(reporter->page, &table, reporter->options->limit);
    else
        leaks_write(reporter->json, &table, limit_or(reporter->options, SIZE_MAX));
    return NULL;
}

static struct error *report_short_lived(const struct reporter *reporter, const struct sited_heap *heap)
{
    const char *metric = reporter->options->selection->metric;
    CLEANUP(short_lived_table_deinit) struct short_lived_table table = {0};
    TRY(short_lived_table_init(&table, heap, metric && heap_metric_of(metric) == HEAP_ALLOC));
    if (reporter->page)
        short_lived_draw(reporter->page, &table, reporter->options->limit);
    else
        short_lived_write(reporter->json, &table, limit_or(reporter->options, SIZE_MAX));
    return NULL;
}

static struct error *report_blocks(const struct reporter *reporter)
{
    const struct report_options *options = reporter->options;
    CLEANUP(sited_heap_deinit) struct sited_heap heap = {0};
    TRY(error_wrap(sited_heap_init(&heap, reporter->view->profile, options->selection), "%s", options->source));
    if (reporter->page)
        report_draw_title(reporter->page, heap.view.profile, options->source);
    return options->table == REPORT_LEAKS ? report_leaks(reporter, &heap) : report_short_lived(reporter, &heap);
}

/* A leak is not to be missed for want of asking. */
static struct error *add_growth_to_overview(const struct reporter *reporter)
{
    if (reporter->options->table != REPORT_OVERVIEW || !reporter->view->profile->info.has_blocks)
        return NULL;
    struct selection selection = reporter->view->selection;
    selection.metric = NULL;
    CLEANUP(sited_heap_deinit) struct sited_heap heap = {0};
    CLEANUP(leak_table_deinit) struct leak_table table = {0};
    TRY(sited_heap_init(&heap, reporter->view->profile, &selection));
    TRY(leak_table_init(&table, &heap));
    leaks_draw_hint(reporter->page, &table);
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
    if (options->table == REPORT_BRANCHES)
        return report_branches(reporter);
    if (options->table == REPORT_BINARIES)
        return report_binaries(reporter);
    if (options->table == REPORT_LINES || options->table == REPORT_SOURCE_FILES)
        return report_lines(reporter);
    if (options->table == REPORT_PROCESSES || options->table == REPORT_THREADS)
        return report_tasks(reporter);
    if (options->table == REPORT_RATIOS)
        return report_ratios(reporter, limit_or(options, SIZE_MAX));
    if (options->table == REPORT_LABELS)
        return report_labels(reporter);
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    TRY(call_tree_init(&tree, reporter->view, ORDER_BY_TOTAL));
    if (options->table != REPORT_TREE)
        TRY(report_functions(reporter, &tree));
    if (options->table == REPORT_TREE || (options->table == REPORT_OVERVIEW && reporter->page))
        return report_tree(reporter, &tree, TREE_WHOLE);
    return NULL;
}

/* The places that waited; or, in a view of blame, those that held a lock. */
static struct error *report_wait_sites(const struct reporter *reporter)
{
    CLEANUP(wait_site_table_deinit) struct wait_site_table table = {0};
    TRY(wait_site_table_init(&table, reporter->view));
    const struct report_options *options = reporter->options;
    if (reporter->json) {
        wait_sites_write(reporter->json, &table, limit_or(options, SIZE_MAX));
        return NULL;
    }
    size_t limit = limit_or(options, MAX(OVERVIEW_SITES / MAX(table.cause_count, 1), LEAST_SITES_OF_CAUSE));
    wait_sites_draw(reporter->page, reporter->view, &table, limit, options->limit ? 0 : DEFAULT_MIN_SHARE);
    if (reporter->view->profile->info.has_waits) {
        page_wrap(reporter->page, STYLE_FAINT, 0, "'dwell waits' shows what was waited for, and who held it up.");
        page_end_line(reporter->page);
    }
    return NULL;
}

/* Shares of the CPU time alone, which a pool of parked threads would otherwise round to nothing. */
static struct error *draw_wall_overview(struct page *page, const struct view *view,
                                        const struct report_options *options)
{
    struct selection without_waits = view->selection;
    without_waits.no_waits = true;
    CLEANUP(view_destroy_pointer) struct view *running = NULL;
    TRY(view_create(view->profile, &without_waits, &running));
    if (strcmp(running->metric, METRIC_WALL) == 0)
        running->metric = METRIC_CPU;

    bool ranks = !report_cpu_is_negligible(view) || options->limit == SIZE_MAX;
    TRY(ranks ? NULL : report_draw_wait_name_gaps(page, view));
    TRY(report_draw_cpu_heading(page, running, ranks));
    if (ranks)
        TRY(report_tables(&(struct reporter){running, options, .page = page}));
    report_draw_wait_heading(page, view);
    return report_wait_sites(&(struct reporter){view, options, .page = page});
}

/* The tree leaves out the kernel, whose way into a wait or a wake-up would fill each line. */
static struct error *draw_wait_overview(const struct reporter *reporter)
{
    struct selection without_kernel = reporter->view->selection;
    without_kernel.user = true;
    CLEANUP(view_destroy_pointer) struct view *user = NULL;
    TRY(view_create(reporter->view->profile, &without_kernel, &user));
    TRY(report_draw_wait_name_gaps(reporter->page, reporter->view));
    page_end_line(reporter->page);
    TRY(report_wait_sites(reporter));
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    TRY(call_tree_init(&tree, user, ORDER_BY_TOTAL));
    return report_tree(reporter, &tree, TREE_WHOLE);
}

static struct error *draw_samples(struct page *page, const struct view *view, const struct report_options *options)
{
    struct reporter reporter = {view, options, .page = page};
    bool is_overview = options->table == REPORT_OVERVIEW && view->samples;
    TRY(report_draw_heading(page, view, options->source));
    bool may_run = view->wait_samples < view->samples || strcmp(view->metric, METRIC_WALL) == 0;
    if (is_overview && view->wait_samples && may_run)
        return draw_wall_overview(page, view, options);
    if (is_overview && (view->wait_samples || view_is_blame(view)))
        return draw_wait_overview(&reporter);
    TRY(report_draw_name_gaps(page, view));
    return report_tables(&reporter);
}

static void add_branches_to_overview(const struct reporter *reporter)
{
    if (reporter->options->table != REPORT_OVERVIEW || !reporter->view->profile->branches.count)
        return;
    page_end_line(reporter->page);
    page_wrap(reporter->page, STYLE_FAINT, 0, "It has branch records, which '--table branches' shows.");
    page_end_line(reporter->page);
}

struct error *report_draw(struct page *page, const struct view *view, const struct report_options *options)
{
    struct reporter reporter = {view, options, .page = page};
    if (options->table == REPORT_BRANCHES)
        return report_branches(&reporter);
    if (options->table == REPORT_WAKEUPS)
        return report_wakeups(&reporter);
    if (options->table == REPORT_LEAKS || options->table == REPORT_SHORT_LIVED)
        return report_blocks(&reporter);
    if (report_is_of_tallies(options->table)) {
        report_draw_title(page, view->profile, options->source);
        return report_tallies(&reporter, options->limit);
    }
    TRY(draw_samples(page, view, options));
    TRY(add_ratios_to_overview(&reporter));
    add_branches_to_overview(&reporter);
    TRY(add_growth_to_overview(&reporter));
    return add_syscalls_to_overview(&reporter);
}

struct error *report_write_json(struct buffer *buffer, const struct view *view, const struct report_options *options)
{
    struct json json = {buffer};
    if (options->table == REPORT_WAKEUPS)
        return report_wakeups(&(struct reporter){view, options, .json = &json});
    if (options->table == REPORT_LEAKS || options->table == REPORT_SHORT_LIVED)
        return report_blocks(&(struct reporter){view, options, .json = &json});
    if (report_is_of_tallies(options->table))
        return report_tallies(&(struct reporter){view, options, .json = &json}, options->limit);
    json_open_object(&json, NULL);
    json_string(&json, "metric", view->metric);
    json_string(&json, "unit", metric_unit_name(view->unit));
    json_number(&json, "total", view->total);
    if (view_is_estimated(view)) {
        struct estimate total = heap_total(view->profile, view->selected_blocks, heap_metric_of(view->metric));
        json_number(&json, "total_standard_error", round(sqrt(total.variance)));
    }
    json_integer(&json, "samples", view->samples);
    json_integer(&json, "truncated_samples", view->truncated_samples);
    struct reporter reporter = {view, options, .json = &json};
    if (view->wait_samples)
        json_number(&json, "waiting", view->waiting);
    TRY(report_tables(&reporter));
    if (options->table == REPORT_OVERVIEW && view->wait_samples)
        TRY(report_wait_sites(&reporter));
    json_close_object(&json);
    return NULL;
}
