/* Views, trees, tables and summaries of seeded profiles, each against the same sum taken a sample at a time. */
#include "analysis/functions.h"
#include "analysis/summary.h"
#include "random_profile.h"

enum {
    ROUNDS = 25,
    MAX_FRAMES = 32
};

/* The frames of a sample or a node, outermost first. */
struct path {
    char names[MAX_FRAMES][48];
    size_t count;
};

static void append_location(struct path *path, const struct profile *profile, const struct profile_location *location,
                            const struct selection *selection)
{
    const struct profile_binary *binary = &profile->binaries.items[location->binary];
    const char *suffix = binary->flags & BINARY_KERNEL ? "_[k]" : "";
    if (location->kind != LOCATION_CODE)
        snprintf(path->names[path->count++], sizeof(*path->names), "%s", location_kind_marker(location->kind));
    if (location->kind != LOCATION_CODE || (*suffix && selection->user))
        return;
    if (!location->symbol_count)
        snprintf(path->names[path->count++], sizeof(*path->names), "[%s+0x%" PRIx64 "]%s",
                 path_base_name(profile_string(profile, binary->path)), location->function_start, suffix);
    for (size_t i = 0; i < location->symbol_count && !(i && selection->no_inline); i++)
        snprintf(path->names[path->count++], sizeof(*path->names), "%s%s",
                 profile_string(profile, profile->symbols.items[location->first_symbol + i].name), suffix);
}

static struct path sample_path(const struct profile *profile, const struct profile_sample *sample,
                               const struct selection *selection)
{
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    struct path path = {.count = selection->threads ? 2 : 1};
    snprintf(path.names[0], sizeof(*path.names), "%s", profile_string(profile, thread->process_name));
    snprintf(path.names[1], sizeof(*path.names), "%s", profile_string(profile, thread->thread_name));
    uint32_t locations[MAX_FRAMES];
    size_t depth = 0, roots = path.count;
    for (uint32_t stack = sample->stack; stack; stack = profile->stacks.items[stack].caller)
        locations[depth++] = profile->stacks.items[stack].location;
    while (depth)
        append_location(&path, profile, &profile->locations.items[locations[--depth]], selection);
    if (sample->stack && path.count == roots)
        snprintf(path.names[path.count++], sizeof(*path.names), "[kernel]");
    return path;
}

/* Where a name first is, or the count of frames. */
static size_t path_find(const struct path *path, const char *name)
{
    size_t at = 0;
    while (at < path->count && strcmp(path->names[at], name) != 0)
        at++;
    return at;
}

enum direction {
    WHOLE,
    CALLEES,
    CALLERS
};

/* The part of a path that a tree of this kind shows for the function `name`. */
static struct path path_from(struct path path, enum direction direction, const char *name)
{
    struct path turned = path, part = {0};
    for (size_t i = 0; direction == CALLERS && i < path.count; i++)
        memcpy(turned.names[i], path.names[path.count - 1 - i], sizeof(*path.names));
    for (size_t i = direction == WHOLE ? 0 : path_find(&turned, name); i < path.count; i++)
        memcpy(part.names[part.count++], turned.names[i], sizeof(*path.names));
    return part;
}

static bool path_passes_node(const struct path *path, const struct call_tree *tree, uint32_t node)
{
    for (; node; node = tree->nodes.items[node].parent) {
        uint32_t depth = tree->nodes.items[node].depth;
        if (depth > path->count || strcmp(path->names[depth - 1], call_tree_frame(tree, node)->name.bytes) != 0)
            return false;
    }
    return true;
}

struct trial {
    struct profile *profile;
    struct view *view;
    struct path paths[80]; /* empty for a sample that is not selected */
};

static void trial_deinit(struct trial *trial)
{
    view_destroy(trial->view);
    profile_destroy(trial->profile);
}

static void trial_init(struct trial *trial, uint64_t round)
{
    uint64_t seed = round;
    struct selection selection = {.user = round & 1, .threads = round & 2, .no_inline = round & 4};
    selection.ignore = round & 8 ? "^f2$" : NULL;
    trial->profile = empty_profile();
    trial->profile->info.collector = COLLECTOR_BPF;
    add_random_samples(trial->profile, &seed, ARRAY_SIZE(trial->paths));
    assert_ok(view_create(trial->profile, &selection, &trial->view));
    for (size_t i = 0; i < ARRAY_SIZE(trial->paths); i++) {
        struct path *path = &trial->paths[i];
        *path = sample_path(trial->profile, &trial->profile->samples.items[i], &selection);
        if (trial->profile->samples.items[i].metric || (selection.ignore && path_find(path, "f2") < path->count))
            path->count = 0;
    }
}

static void check_tree(const struct trial *trial, const struct call_tree *tree, enum direction direction)
{
    const struct call_node *nodes = tree->nodes.items;
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        struct call_node expected = {0};
        for (size_t i = 0; i < ARRAY_SIZE(trial->paths); i++) {
            struct path path = path_from(trial->paths[i], direction, "f1");
            if (!path.count || !path_passes_node(&path, tree, node))
                continue;
            double weight = trial->profile->samples.items[i].weight;
            expected.total += weight;
            expected.self += path.count == nodes[node].depth ? weight : 0;
            expected.samples += path.count == nodes[node].depth;
        }
        assert_true(nodes[node].total == expected.total && nodes[node].self == expected.self);
        assert_int_equal(nodes[node].samples, expected.samples);
        for (uint32_t child = node + 1; child < nodes[node].end; child = nodes[child].end) {
            assert_int_equal(nodes[child].parent, node);
            assert_true(nodes[child].end == nodes[node].end || nodes[child].total >= nodes[nodes[child].end].total);
        }
    }
}

TEST(trees_agree_with_their_samples)
{
    CLEANUP(pattern_destroy_pointer) struct pattern *pattern = NULL;
    assert_ok(pattern_create("^f1$", &pattern));
    size_t neighbours = 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        CLEANUP(trial_deinit) struct trial trial;
        trial_init(&trial, round);
        struct call_tree trees[3];
        assert_ok(call_tree_init(&trees[WHOLE], trial.view, ORDER_BY_TOTAL));
        assert_ok(call_tree_init_callees(&trees[CALLEES], trial.view, pattern));
        assert_ok(call_tree_init_callers(&trees[CALLERS], trial.view, pattern));
        assert_true(trees[WHOLE].nodes.items[0].total == trial.view->total);
        neighbours += trees[CALLERS].nodes.count;
        for (enum direction direction = WHOLE; direction <= CALLERS; direction++) {
            check_tree(&trial, &trees[direction], direction);
            call_tree_deinit(&trees[direction]);
        }
    }
    assert_true(neighbours > (size_t)ROUNDS * 10);
}

TEST(a_function_counts_once_in_a_sample)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        CLEANUP(trial_deinit) struct trial trial;
        CLEANUP(call_tree_deinit) struct call_tree tree = {0};
        CLEANUP(function_table_deinit) struct function_table table = {0};
        trial_init(&trial, round);
        assert_ok(call_tree_init(&tree, trial.view, ORDER_BY_NAME));
        assert_ok(function_table_init(&table, &tree, SORT_BY_SELF));
        assert_true(table.functions.count > 3);
        VECTOR_EACH(function, &table.functions) {
            double self = 0, total = 0;
            for (size_t i = 0; i < ARRAY_SIZE(trial.paths); i++) {
                const struct path *path = &trial.paths[i];
                if (path_find(path, function->frame->name.bytes) == path->count)
                    continue;
                total += trial.profile->samples.items[i].weight;
                if (strcmp(path->names[path->count - 1], function->frame->name.bytes) == 0)
                    self += trial.profile->samples.items[i].weight;
            }
            assert_true(function->self == self && function->total == total);
            assert_true(function == table.functions.items || function[-1].self >= self);
        }
    }
}

static void check_binary(const struct profile *profile, const struct binary_summary *binary)
{
    struct binary_summary expected = {0};
    VECTOR_EACH(sample, &profile->samples) {
        bool any = false, unnamed = false;
        for (uint32_t stack = sample->stack; stack; stack = profile->stacks.items[stack].caller) {
            const struct profile_location *location = &profile->locations.items[profile->stacks.items[stack].location];
            bool inside = location->binary == binary->binary && location->kind == LOCATION_CODE;
            expected.self_samples += inside && stack == sample->stack;
            any |= inside;
            unnamed |= inside && !location->symbol_count;
        }
        expected.samples += any;
        expected.unnamed_samples += unnamed;
    }
    assert_int_equal(binary->samples, expected.samples);
    assert_int_equal(binary->self_samples, expected.self_samples);
    assert_int_equal(binary->unnamed_samples, expected.unnamed_samples);
}

TEST(summaries_agree_with_their_samples)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        CLEANUP(trial_deinit) struct trial trial;
        CLEANUP(summary_deinit) struct summary summary = {0};
        trial_init(&trial, round);
        const struct profile *profile = trial.profile;
        assert_ok(summary_init(&summary, profile));
        assert_int_equal(summary.binaries.count, 4);
        VECTOR_EACH(binary, &summary.binaries)
            check_binary(profile, binary);

        uint64_t by_kind[4] = {0};
        VECTOR_EACH(sample, &profile->samples) {
            uint32_t outermost = LOCATION_CODE;
            for (uint32_t stack = sample->stack; stack; stack = profile->stacks.items[stack].caller) {
                uint32_t kind = profile->locations.items[profile->stacks.items[stack].location].kind;
                outermost = kind == LOCATION_CODE ? outermost : kind;
            }
            by_kind[outermost]++;
        }
        assert_int_equal(summary_complete_samples(&summary), by_kind[LOCATION_CODE]);
        assert_int_equal(summary.exec_samples, by_kind[LOCATION_EXEC]);
        assert_int_equal(summary.exit_samples, by_kind[LOCATION_EXIT]);
        VECTOR_EACH(truncation, &summary.truncations)
            by_kind[LOCATION_TRUNCATED] -= truncation->samples;
        assert_int_equal(by_kind[LOCATION_TRUNCATED], 0);
    }
}

RUN_TESTS(cmocka_unit_test(trees_agree_with_their_samples), cmocka_unit_test(a_function_counts_once_in_a_sample),
          cmocka_unit_test(summaries_agree_with_their_samples))
