#include "analysis/diff.h"

#include <math.h>

#include "analysis/diff_names.h"
#include "analysis/stack_table.h"

#define NONE UINT32_MAX

/* How alpha is divided. Within a table, each function's part is in proportion to its cost on both sides together. */
#define WHOLE_ALPHA 0.25
#define SELF_ALPHA 0.5
#define TOTAL_ALPHA 0.25

/* The total shows a machine's changing speed sooner than the functions do, but has fewer degrees of freedom. */
#define STEADY_SCATTER 2
#define STEADY_WHOLE_SCATTER 4

/* What one run spent somewhere. */
struct amount {
    double cost, variance;
};

struct function_evidence {
    struct amount self_in_run, total_in_run;
    struct evidence self, total;
    uint32_t counted_until; /* a node before this lies within a call of the same function */
    uint32_t depth;         /* the least; 0 if it is on no stack */
};

struct builder {
    struct diff *diff;
    struct diff_names names;
    struct stack_table stacks;
    VECTOR(uint32_t) places;             /* of the stacks of each run in turn, in `stacks` */
    uint32_t *nodes;                     /* for each of `stacks`, its node in the tree */
    bool *outermost;                     /* for each node, whether no caller is the same function */
    struct function_evidence *functions; /* by frame */
};

static void builder_deinit(struct builder *builder)
{
    diff_names_deinit(&builder->names);
    stack_table_deinit(&builder->stacks);
    vector_deinit(&builder->places);
    free(builder->nodes);
    free(builder->outermost);
    free(builder->functions);
}

static struct error *add_runs(struct diff *diff, const struct diff_input *inputs, size_t count)
{
    AUTO_FREE const struct view **views = calloc(count, sizeof(const struct view *));
    AUTO_FREE struct sampling *samplings = calloc(count, sizeof(*samplings));
    TRY_ALLOC(views && samplings);
    double base_sum = 0;
    for (size_t i = 0; i < count; i++) {
        views[i] = inputs[i].view;
        diff->judge.runs[inputs[i].side]++;
        base_sum += inputs[i].side == SIDE_BASE ? views[i]->total : 0;
    }
    TRY(sampling_infer(views, count, diff->options.stated_quantum, samplings));

    bool known = true;
    for (size_t i = 0; i < count; i++) {
        struct diff_run run = {inputs[i], samplings[i], inputs[i].work > 0 ? 1 / inputs[i].work : 1};
        if (diff->options.normalize && !(views[i]->total > 0))
            return error_new("%s: its total is not above zero, so it has no shares to compare", inputs[i].source);
        if (diff->options.normalize)
            run.scale = base_sum / (double)diff->judge.runs[SIDE_BASE] / views[i]->total;
        double runs = (double)diff->judge.runs[inputs[i].side];
        diff->judge.quanta[inputs[i].side] += run.sampling.quantum * run.scale / (runs * runs);
        known &= run.sampling.quantum > 0;
        TRY_ALLOC(VECTOR_PUSH(&diff->runs, run));
    }
    if (!known)
        diff->judge.quanta[SIDE_BASE] = diff->judge.quanta[SIDE_NEW] = 0;
    diff->judge.compares_shares = diff->options.normalize;
    return NULL;
}

static struct error *create_view(struct diff *diff)
{
    const struct view *first = diff->runs.items[0].input.view,
                      *last = diff->runs.items[diff->runs.count - 1].input.view;
    TRY_ALLOC(diff->view = calloc(1, sizeof(*diff->view)));
    /* The sides may be the two columns of one file, which goes by the second. */
    const char *metric = first->profile == last->profile ? last->metric : first->metric;
    *diff->view = (struct view){.profile = last->profile, .metric = metric, .unit = first->unit};
    return profile_create(&diff->view->names);
}

static struct error *merge_stacks(struct builder *builder, const struct diff_run *run)
{
    const struct view *view = run->input.view;
    AUTO_FREE uint32_t *frames = malloc((view->frames.count + 1) * sizeof(*frames));
    TRY_ALLOC(frames && VECTOR_RESERVE(&builder->places, view->stacks.count));
    memset(frames, 0xff, view->frames.count * sizeof(*frames));
    uint32_t *places = builder->places.items + builder->places.count;
    builder->places.count += view->stacks.count;
    double scale = run->scale / (double)builder->diff->judge.runs[run->input.side] / SIDE_COUNT;
    for (size_t row = 0; row < view->stacks.count; row++) {
        const struct view_stack *stack = &view->stacks.items[row];
        places[row] = row ? places[stack->caller] : 0;
        if (row && frames[stack->frame] == NONE)
            TRY(diff_names_find(&builder->names, &view->frames.items[stack->frame], !stack->caller,
                                &frames[stack->frame]));
        if (row)
            TRY(stack_table_descend(&builder->stacks, frames[stack->frame], &places[row]));
        stack_table_charge(&builder->stacks, places[row], stack->samples, fabs(stack->weight) * scale);
    }
    builder->diff->view->samples += view->samples;
    return NULL;
}

static struct error *build_tree(struct builder *builder)
{
    struct diff *diff = builder->diff;
    size_t count = builder->stacks.stacks.count;
    TRY_ALLOC(VECTOR_RESERVE(&diff->view->stacks, count));
    memcpy(diff->view->stacks.items, builder->stacks.stacks.items, count * sizeof(struct view_stack));
    diff->view->stacks.count = count;
    TRY(call_tree_init(&diff->tree, diff->view, ORDER_BY_NAME));
    diff->view->total = diff->view->unselected_total = diff->tree.nodes.items[0].total;

    AUTO_FREE uint32_t *stacks = calloc(count, sizeof(*stacks)); /* of each node */
    builder->nodes = calloc(count, sizeof(*builder->nodes));
    builder->outermost = calloc(count, sizeof(*builder->outermost));
    builder->functions = calloc(diff->view->frames.count + 1, sizeof(*builder->functions));
    diff->evidence = calloc(count, sizeof(*diff->evidence));
    diff->selves = calloc(count, sizeof(*diff->selves));
    TRY_ALLOC(stacks && builder->nodes && builder->outermost && builder->functions && diff->evidence && diff->selves);
    for (uint32_t row = 1; row < count; row++) {
        const struct call_node *node = &diff->tree.nodes.items[row];
        struct function_evidence *function = &builder->functions[node->frame];
        stacks[row] = stacks[node->parent];
        TRY(stack_table_descend(&builder->stacks, node->frame, &stacks[row]));
        builder->nodes[stacks[row]] = row;
        builder->outermost[row] = row >= function->counted_until;
        function->counted_until = MAX(function->counted_until, node->end);
        function->depth = function->depth ? MIN(function->depth, node->depth) : node->depth;
    }
    return NULL;
}

static void add_amount(struct amount *sum, struct amount amount)
{
    sum->cost += amount.cost;
    sum->variance += amount.variance;
}

static void move_to_evidence(struct evidence *evidence, enum side side, struct amount *amount)
{
    evidence_add(evidence, side, amount->cost, amount->variance);
    *amount = (struct amount){0};
}

static struct error *gather_evidence(struct builder *builder, const struct diff_run *run, const uint32_t *places)
{
    struct diff *diff = builder->diff;
    const struct view *view = run->input.view;
    enum side side = run->input.side;
    AUTO_FREE double *variances = calloc(view->stacks.count, sizeof(*variances));
    AUTO_FREE struct amount *totals = calloc(diff->tree.nodes.count, sizeof(*totals));
    TRY_ALLOC(variances && totals);
    if (judge_knows_sampling(&diff->judge))
        TRY(sampling_add_variances(run->sampling, view, variances));
    for (size_t row = 0; row < view->stacks.count; row++) {
        uint32_t node = builder->nodes[places[row]];
        struct amount self = {view->stacks.items[row].weight * run->scale, variances[row] * run->scale * run->scale};
        add_amount(&totals[node], self);
        diff->selves[node][side] += self.cost / (double)diff->judge.runs[side];
        if (node)
            add_amount(&builder->functions[diff->tree.nodes.items[node].frame].self_in_run, self);
    }
    for (size_t row = diff->tree.nodes.count; row-- > 0;) {
        const struct call_node *node = &diff->tree.nodes.items[row];
        if (row)
            add_amount(&totals[node->parent], totals[row]);
        if (builder->outermost[row])
            add_amount(&builder->functions[node->frame].total_in_run, totals[row]);
        move_to_evidence(&diff->evidence[row], side, &totals[row]);
    }
    for (size_t frame = 0; frame < diff->view->frames.count; frame++) {
        struct function_evidence *function = &builder->functions[frame];
        move_to_evidence(&function->self, side, &function->self_in_run);
        move_to_evidence(&function->total, side, &function->total_in_run);
    }
    return NULL;
}

static void measure_scatter(struct builder *builder)
{
    struct diff *diff = builder->diff;
    struct judge *judge = &diff->judge;
    double whole = judge_size(judge, &judge->whole);
    if (!judge_knows_sampling(judge) || !judge_has_repeats(judge) || whole == 0)
        return;
    for (size_t frame = 0; frame < diff->view->frames.count; frame++) {
        const struct evidence *self = &builder->functions[frame].self;
        diff->scatter += judge_scatter(judge, self) * judge_size(judge, self) / whole;
    }
    judge->steady = diff->scatter < STEADY_SCATTER && judge_scatter(judge, &judge->whole) < STEADY_WHOLE_SCATTER;
}

/* Two costs of which one holds the other are one test if they are equal. */
static bool is_same_test(const struct evidence *a, const struct evidence *b)
{
    return a->sides[SIDE_BASE].sum == b->sides[SIDE_BASE].sum && a->sides[SIDE_NEW].sum == b->sides[SIDE_NEW].sum;
}

static struct change judge_part(struct judge *judge, const struct evidence *evidence, double alpha, double all_sizes)
{
    return judge_change(judge, evidence, all_sizes > 0 ? alpha * MIN(1, judge_size(judge, evidence) / all_sizes) : 0);
}

static int compare_growth(const void *left, const void *right)
{
    const struct diff_function *a = left, *b = right;
    int order = COMPARE(change_growth(&b->self), change_growth(&a->self));
    order = order ? order : COMPARE(change_growth(&b->total), change_growth(&a->total));
    return order ? order : text_compare(a->frame->name, b->frame->name);
}

static struct error *judge_functions(struct builder *builder)
{
    struct diff *diff = builder->diff;
    struct judge *judge = &diff->judge;
    const struct view_frame *frames = diff->view->frames.items;
    double alpha = diff->options.alpha, self_sizes = 0, total_sizes = 0;
    for (size_t frame = 0; frame < diff->view->frames.count; frame++) {
        const struct function_evidence *function = &builder->functions[frame];
        self_sizes += judge_size(judge, &function->self);
        if (!is_same_test(&function->total, &function->self) && !is_same_test(&function->total, &judge->whole))
            total_sizes += judge_size(judge, &function->total);
    }
    diff->whole = judge_change(judge, &judge->whole, WHOLE_ALPHA * alpha);
    for (size_t frame = 0; frame < diff->view->frames.count; frame++) {
        const struct function_evidence *function = &builder->functions[frame];
        if (!function->depth || !frame_is_function(&frames[frame]))
            continue;
        struct change self = judge_part(judge, &function->self, SELF_ALPHA * alpha, self_sizes);
        struct change total = is_same_test(&function->total, &function->self) ? self
                              : is_same_test(&function->total, &judge->whole)
                                  ? diff->whole
                                  : judge_part(judge, &function->total, TOTAL_ALPHA * alpha, total_sizes);
        TRY_ALLOC(VECTOR_PUSH(&diff->functions, (struct diff_function){&frames[frame], self, total, function->depth}));
    }
    VECTOR_SORT(&diff->functions, compare_growth);
    return NULL;
}

struct error *diff_init(struct diff *diff, const struct diff_input *inputs, size_t count,
                        const struct diff_options *options)
{
    *diff = (struct diff){.options = *options};
    CLEANUP(builder_deinit) struct builder builder = {.diff = diff};
    TRY(add_runs(diff, inputs, count));
    TRY(create_view(diff));
    TRY(diff_names_init(&builder.names, diff));
    TRY(stack_table_init(&builder.stacks));
    VECTOR_EACH(run, &diff->runs)
        TRY(merge_stacks(&builder, run));
    TRY(build_tree(&builder));

    const uint32_t *places = builder.places.items;
    VECTOR_EACH(run, &diff->runs) {
        TRY(gather_evidence(&builder, run, places));
        places += run->input.view->stacks.count;
    }
    diff->judge.whole = diff->evidence[0];
    measure_scatter(&builder);
    return judge_functions(&builder);
}

void diff_deinit(struct diff *diff)
{
    vector_deinit(&diff->runs);
    call_tree_deinit(&diff->tree);
    view_destroy_pointer(&diff->view);
    free(diff->evidence);
    free(diff->selves);
    vector_deinit(&diff->functions);
    vector_deinit(&diff->rebuilt);
}

struct error *diff_judge_calls(const struct diff *diff, struct change **ret)
{
    const struct call_node *nodes = diff->tree.nodes.items;
    struct judge judge = diff->judge;
    struct change *changes = *ret = calloc(diff->tree.nodes.count, sizeof(*changes));
    TRY_ALLOC(changes);
    double sizes = 0, alpha = (1 - WHOLE_ALPHA) * diff->options.alpha;
    for (size_t row = 1; row < diff->tree.nodes.count; row++) {
        if (!is_same_test(&diff->evidence[row], &diff->evidence[nodes[row].parent]))
            sizes += judge_size(&judge, &diff->evidence[row]);
    }
    changes[0] = diff->whole;
    for (size_t row = 1; row < diff->tree.nodes.count; row++) {
        bool as_caller = is_same_test(&diff->evidence[row], &diff->evidence[nodes[row].parent]);
        changes[row] = as_caller ? changes[nodes[row].parent] : judge_part(&judge, &diff->evidence[row], alpha, sizes);
    }
    return NULL;
}

bool diff_is_over_limit(const struct diff *diff, const struct change *change)
{
    return diff->options.has_limit && change_growth(change) > diff->options.limit * fabs(diff->whole.costs[SIDE_BASE]);
}

static enum diff_verdict verdict_on(const struct diff *diff, const struct change *change)
{
    if (!diff_is_over_limit(diff, change))
        return diff->options.has_limit ? VERDICT_PASSED : VERDICT_NO_LIMIT;
    return change->significant ? VERDICT_FAILED : judge_can_tell(&diff->judge) ? VERDICT_UNPROVEN : VERDICT_UNJUDGED;
}

enum diff_verdict diff_verdict(const struct diff *diff)
{
    enum diff_verdict worst = verdict_on(diff, &diff->whole);
    VECTOR_EACH(function, &diff->functions) {
        enum diff_verdict verdict = verdict_on(diff, &function->self);
        worst = MAX(worst, verdict);
    }
    return worst;
}

bool diff_function_moved(const struct diff_function *function)
{
    return function->self.significant && !function->total.significant &&
           fabs(change_growth(&function->total)) < fabs(change_growth(&function->self)) / 2;
}
