/* Made-up events about this very process, so that real code is unwound without any privileges. */
#include "../cache_memory.h"

#include <execinfo.h>
#include <stdio.h>
#include <ucontext.h>

#include "base/clock.h"
#include "record/builder.h"
#include "record/resolver.h"

#define CHILD_PID 0x3ffffff0U
#define SPACE_ID 42

extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's */

struct fixture {
    struct test_cache *cache;
    struct resolver *resolver;
    struct debug_search search;
    struct event miss; /* as the kernel would send it, from inside capture() */
    uint8_t *stack;
    void *callers[64]; /* the same stack according to glibc */
    size_t depth;
    struct event_list hits; /* these two are build_hit()'s */
    struct builder *builder;
};

__attribute__((noinline, no_sanitize("address"))) static void capture(struct fixture *fixture, uint64_t *pc_ret)
{
    ucontext_t context;
    getcontext(&context);
    const greg_t *saved = context.uc_mcontext.gregs;
    const volatile uint8_t *sp = (const uint8_t *)saved[REG_RSP];
    size_t size = (size_t)((const uint8_t *)__libc_stack_end - sp);
    fixture->stack = malloc(size);
    for (size_t i = 0; fixture->stack && i < size; i++)
        fixture->stack[i] = sp[i];

    *pc_ret = (uint64_t)saved[REG_RIP] | FRAME_EXACT;
    fixture->miss.sample = (struct raw_sample){
        .outcome = WALK_MISSED,
        .user_frames = pc_ret,
        .user_count = 1,
        .space_id = SPACE_ID,
        .registers = {{[X86_RIP] = saved[REG_RIP], [X86_RSP] = saved[REG_RSP], [X86_RBP] = saved[REG_RBP]},
                      1U << X86_RIP | 1U << X86_RSP | 1U << X86_RBP},
        .copies = {{(uint64_t)saved[REG_RSP], fixture->stack, size}},
        .copy_count = 1,
    };
    fixture->depth = (size_t)backtrace(fixture->callers, ARRAY_SIZE(fixture->callers));
}

static int set_up(void **state)
{
    static uint64_t pc;
    struct fixture *fixture = *state = calloc(1, sizeof(*fixture));
    if (!fixture)
        return -1;
    fixture->cache = test_cache_create();
    struct resolver_settings settings = {.scope = SAMPLE_FOLLOWED,
                                         .cache = fixture->cache->writer,
                                         .search = &fixture->search,
                                         .kernel_frame_limit = 127};
    assert_ok(resolver_create(&settings, &fixture->resolver));
    uint32_t pid = (uint32_t)getpid();
    assert_ok(resolver_follow(fixture->resolver, pid, false));
    fixture->miss = (struct event){.kind = EVENT_SAMPLE, .time_ns = 100, .pid = pid, .tid = pid};
    capture(fixture, &pc);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    builder_destroy_pointer(&fixture->builder);
    event_list_deinit(&fixture->hits);
    resolver_destroy(fixture->resolver);
    test_cache_destroy(fixture->cache);
    free(fixture->stack);
    free(fixture);
    return 0;
}

static struct batch_sample resolve(struct fixture *fixture, struct event event)
{
    struct batch *batch = resolver_batch(fixture->resolver);
    batch_clear(batch);
    assert_ok(resolver_handle(fixture->resolver, &event));
    assert_int_equal(batch->samples.count, 1);
    return batch->samples.items[0];
}

static void announce(struct fixture *fixture, struct event event)
{
    event.tid = event.pid;
    assert_ok(resolver_handle(fixture->resolver, &event));
}

static struct event in_child(struct event event)
{
    event.pid = event.tid = CHILD_PID;
    return event;
}

/* A sample that the kernel finished, with the table of time 100. */
static struct event kernel_walk(const struct fixture *fixture, const uint64_t *frames, size_t count, uint64_t time_ns)
{
    struct event event = fixture->miss;
    event.time_ns = time_ns;
    event.sample = (struct raw_sample){
        .outcome = WALK_COMPLETE, .user_frames = frames, .user_count = count, .space_id = SPACE_ID, .table_ns = 100};
    return event;
}

static uint64_t leaf_address(const struct fixture *fixture)
{
    return frame_address(fixture->miss.sample.user_frames[0]);
}

TEST(a_miss_is_finished_and_leaves_rules_for_every_frame)
{
    struct fixture *fixture = *state;
    struct batch_sample sample = resolve(fixture, fixture->miss);
    assert_int_equal(sample.root, LOCATION_CODE);
    assert_int_equal(sample.flags, 0);
    assert_in_range(sample.frame_count, fixture->depth - 1, fixture->depth); /* a sanitizer adds one to glibc's */

    const struct batch_frame *frames = resolver_batch(fixture->resolver)->frames.items;
    for (size_t i = 0; i + 1 < sample.frame_count; i++) {
        uint64_t address = (uint64_t)fixture->callers[fixture->depth - 1 - i] - 1;
        const struct space_mapping *mapping = test_cache_mapping(fixture->cache, SPACE_ID, address);
        assert_non_null(mapping);
        assert_int_equal(frames[i].address, address - mapping->bias);
        assert_int_equal(test_cache_rule(fixture->cache, mapping->file_id, frames[i].address).kind,
                         i ? RULE_CFA : RULE_END);
    }
}

TEST(a_miss_without_its_stack_is_marked_and_still_teaches)
{
    struct fixture *fixture = *state;
    fixture->miss.sample.copy_count = 0;
    assert_int_equal(resolve(fixture, fixture->miss).truncation, TRUNCATION_OVERLOAD);
    assert_non_null(test_cache_mapping(fixture->cache, SPACE_ID, leaf_address(fixture)));
}

TEST(a_wrong_walk_by_the_kernel_is_noticed_and_replaced)
{
    struct fixture *fixture = *state;
    size_t depth = resolve(fixture, fixture->miss).frame_count;
    uint64_t frames[] = {fixture->miss.sample.user_frames[0], (uint64_t)fixture->callers[fixture->depth - 1]};
    fixture->miss.sample.user_frames = frames;
    fixture->miss.sample.user_count = 2;
    assert_int_equal(resolve(fixture, fixture->miss).frame_count, depth);
    assert_int_equal(resolver_counts(fixture->resolver).walks_differed, 1);
}

TEST(a_frame_that_is_not_code_is_left_out)
{
    struct fixture *fixture = *state;
    uint64_t frames[] = {fixture->miss.sample.user_frames[0], 0x1234};
    struct event event = kernel_walk(fixture, frames, 2, 200);
    event.sample.outcome = WALK_MISSED;
    struct batch_sample sample = resolve(fixture, event);
    assert_int_equal(sample.frame_count, 1);
    assert_int_equal(sample.truncation, TRUNCATION_BAD_STACK);
}

TEST(a_walk_through_replaced_code_is_cut_there)
{
    struct fixture *fixture = *state;
    resolve(fixture, fixture->miss);
    uint64_t outer = (uint64_t)fixture->callers[fixture->depth - 2];
    uint64_t frames[] = {fixture->miss.sample.user_frames[0], outer, (uint64_t)fixture->callers[fixture->depth - 1]};
    assert_int_equal(resolve(fixture, kernel_walk(fixture, frames, 3, 150)).flags, SAMPLE_KERNEL_WALKED);

    announce(fixture, (struct event){EVENT_MAPPING, 200, fixture->miss.pid,
                                     .mapping = {outer - 8, outer + 8, .path = "//anon"}});
    assert_null(test_cache_mapping(fixture->cache, SPACE_ID, leaf_address(fixture)));
    struct batch_sample sample = resolve(fixture, kernel_walk(fixture, frames, 3, 250));
    assert_int_equal(sample.truncation, TRUNCATION_REMAPPED);
    assert_int_equal(sample.frame_count, 2);
    assert_string_equal(resolver_batch(fixture->resolver)->frames.items[0].binary->path, "[anon]");

    /* The newcomer stays out of the kernel's table until it has lasted a while. */
    fixture->miss.time_ns = 300;
    resolve(fixture, fixture->miss);
    assert_non_null(test_cache_mapping(fixture->cache, SPACE_ID, leaf_address(fixture)));
    assert_null(test_cache_mapping(fixture->cache, SPACE_ID, outer));
    fixture->miss.time_ns = 2 * SECOND_NS;
    resolve(fixture, fixture->miss);
    assert_non_null(test_cache_mapping(fixture->cache, SPACE_ID, outer));
}

TEST(a_child_has_its_parents_code_until_it_execs)
{
    struct fixture *fixture = *state;
    announce(fixture, (struct event){EVENT_FORK, 10, CHILD_PID, .parent = {fixture->miss.pid, fixture->miss.pid}});
    assert_int_equal(resolve(fixture, in_child(fixture->miss)).truncation, TRUNCATION_NONE);

    announce(fixture, (struct event){EVENT_EXEC, 110, CHILD_PID, .name = "another"});
    struct batch_sample sample = resolve(fixture, in_child(fixture->miss));
    assert_string_equal(sample.process_name, "another");
    assert_int_equal(sample.truncation, TRUNCATION_NO_MAPPING);
    assert_int_equal(resolve(fixture, fixture->miss).truncation, TRUNCATION_NONE);
}

TEST(another_address_space_shows_up_an_exec_that_went_unseen)
{
    struct fixture *fixture = *state;
    announce(fixture, (struct event){EVENT_FORK, 10, CHILD_PID, .parent = {fixture->miss.pid, fixture->miss.pid}});
    assert_int_equal(resolve(fixture, in_child(fixture->miss)).truncation, TRUNCATION_NONE);
    fixture->miss.sample.space_id++;
    assert_int_equal(resolve(fixture, in_child(fixture->miss)).truncation, TRUNCATION_NO_MAPPING);
}

TEST(a_reused_pid_is_not_followed)
{
    struct fixture *fixture = *state;
    announce(fixture, (struct event){EVENT_FORK, 10, CHILD_PID, .parent = {fixture->miss.pid, fixture->miss.pid}});
    assert_true(resolver_follows(fixture->resolver, CHILD_PID));
    announce(fixture, (struct event){EVENT_FORK, 20, CHILD_PID, .parent = {CHILD_PID + 1, CHILD_PID + 1}});
    assert_false(resolver_follows(fixture->resolver, CHILD_PID));
}

TEST(after_a_gap_nothing_known_before_is_used)
{
    struct fixture *fixture = *state;
    announce(fixture, (struct event){EVENT_FORK, 10, CHILD_PID, .parent = {fixture->miss.pid, fixture->miss.pid}});
    resolve(fixture, fixture->miss);
    announce(fixture, (struct event){EVENT_GAP_BEGINS, 100});
    assert_int_equal(resolve(fixture, fixture->miss).frame_count, 0);
    assert_int_equal(resolve(fixture, fixture->miss).truncation, TRUNCATION_EVENTS_LOST);
    announce(fixture, (struct event){EVENT_GAP_ENDS, 100});
    assert_null(test_cache_mapping(fixture->cache, SPACE_ID, leaf_address(fixture)));
    assert_int_equal(resolve(fixture, in_child(fixture->miss)).truncation, TRUNCATION_NO_MAPPING);
    assert_int_equal(resolve(fixture, fixture->miss).truncation, TRUNCATION_NONE);
}

TEST(files_are_let_go_once_nothing_maps_them)
{
    struct fixture *fixture = *state;
    const struct batch *batch = resolver_batch(fixture->resolver);
    assert_ok(resolver_sweep(fixture->resolver, 100 * SECOND_NS));
    assert_ok(resolver_sweep(fixture->resolver, 200 * SECOND_NS));
    announce(fixture, (struct event){EVENT_EXEC, 200 * SECOND_NS, fixture->miss.pid, .name = "another"});
    assert_ok(resolver_sweep(fixture->resolver, 201 * SECOND_NS));
    assert_int_equal(batch->retired.binaries.count, 0);
    assert_ok(resolver_sweep(fixture->resolver, 300 * SECOND_NS));
    assert_true(batch->retired.binaries.count >= 3);
}

TEST(the_builder_names_the_same_stack_before_and_after_a_restart)
{
    struct fixture *fixture = *state;
    CLEANUP(builder_destroy_pointer) struct builder *builder = NULL;
    assert_ok(builder_create(&(struct builder_settings){.start_ns = 40, .period_ns = 1000}, &builder));
    resolve(fixture, fixture->miss);
    for (int part = 0; part < 2; part++) {
        assert_ok(builder_add(builder, resolver_batch(fixture->resolver)));
        assert_ok(builder_add(builder, resolver_batch(fixture->resolver)));
        const struct profile *profile = builder_profile(builder);
        assert_int_equal(profile->samples.count, 2);
        assert_int_equal(profile->samples.items[0].time_ns, 60);
        assert_int_equal(profile->samples.items[0].stack, profile->samples.items[1].stack);
        const struct profile_location *leaf =
            &profile->locations.items[profile->stacks.items[profile->samples.items[0].stack].location];
        assert_true(
            string_starts_with(profile_string(profile, profile->symbols.items[leaf->first_symbol].name), "capture"));
        assert_ok(builder_restart(builder));
    }
    assert_int_equal(builder_counts(builder).all, 4);
}

/* What the builder has made of a hit. */
struct built_hit {
    size_t depth; /* with any marker */
    char leaf[32];
    uint64_t leaf_address;
    enum truncation truncation;
    struct profile_access access;
    double weight;
    uint32_t metric_flags;
};

static struct builder *builder_of_hits(struct fixture *fixture)
{
    if (fixture->builder)
        return fixture->builder;
    CLEANUP(pmu_machine_deinit) struct pmu_machine machine = {0};
    assert_ok(event_list_add(&fixture->hits, &machine, text_of("cycles:pp"), &(struct event_options){.period = 1000}));
    assert_ok(builder_create(&(struct builder_settings){.hits = fixture->hits}, &fixture->builder));
    return fixture->builder;
}

static struct built_hit build_hit(struct fixture *fixture, struct event event, struct hit_times times)
{
    struct builder *builder = builder_of_hits(fixture);
    resolve(fixture, event);
    assert_true(VECTOR_PUSH(&resolver_batch(fixture->resolver)->hit_times, times));
    assert_ok(builder_add(builder, resolver_batch(fixture->resolver)));

    const struct profile *profile = builder_profile(builder);
    const struct profile_sample *sample = &profile->samples.items[profile->samples.count - 1];
    struct built_hit built = {.access = profile->accesses.items[sample->access],
                              .weight = sample->weight,
                              .metric_flags = profile->metrics.items[sample->metric].flags};
    for (uint32_t stack = sample->stack; stack; stack = profile->stacks.items[stack].caller) {
        const struct profile_location *location = &profile->locations.items[profile->stacks.items[stack].location];
        if (location->kind == LOCATION_TRUNCATED)
            built.truncation = (enum truncation)location->address;
        if (built.depth++ || !location->symbol_count)
            continue;
        built.leaf_address = location->address;
        snprintf(built.leaf, sizeof(built.leaf), "%s",
                 profile_string(profile, profile->symbols.items[location->first_symbol].name));
    }
    return built;
}

/* As the perf collector gives it, with the interrupt inside capture(). */
static struct event precise_hit(const struct fixture *fixture, uint64_t precise_pc)
{
    struct event event = fixture->miss;
    event.kind = EVENT_HIT;
    event.sample.user_count = 0;
    event.sample.access = (struct profile_access){0x5000, precise_pc, .flags = ACCESS_HAS_ADDRESS | ACCESS_IS_EXACT};
    event.hit = (struct raw_hit){.period = 1000, .precise_pc = precise_pc};
    return event;
}

static struct built_hit build_precise(struct fixture *fixture, uint64_t precise_pc)
{
    return build_hit(fixture, precise_hit(fixture, precise_pc), (struct hit_times){0});
}

TEST(a_precise_instruction_keeps_the_callers_that_its_function_has_on_the_stack)
{
    struct fixture *fixture = *state;
    struct built_hit plain = build_precise(fixture, leaf_address(fixture));
    assert_int_equal(plain.truncation, TRUNCATION_NONE);
    assert_int_equal(plain.metric_flags, METRIC_IS_PRECISE);

    struct built_hit earlier = build_precise(fixture, leaf_address(fixture) - 5);
    assert_int_equal(earlier.leaf_address, plain.leaf_address - 5);
    assert_int_equal(earlier.depth, plain.depth);
    assert_true(earlier.access.flags & ACCESS_IS_EXACT);

    struct built_hit before_call = build_precise(fixture, (uint64_t)set_up);
    assert_string_equal(before_call.leaf, "set_up");
    assert_int_equal(before_call.depth, plain.depth - 1);
    assert_int_equal(before_call.truncation, TRUNCATION_NONE);

    static const uint64_t in_kernel[] = {0xffffffff81000000};
    struct event entered_kernel = precise_hit(fixture, leaf_address(fixture));
    entered_kernel.sample.kernel_frames = in_kernel;
    entered_kernel.sample.kernel_count = 1;
    struct built_hit before_entry = build_hit(fixture, entered_kernel, (struct hit_times){0});
    assert_int_equal(before_entry.leaf_address, plain.leaf_address);
    assert_int_equal(before_entry.depth, plain.depth);
}

TEST(a_precise_instruction_whose_function_has_returned_gets_no_callers)
{
    struct built_hit built = build_precise(*state, (uint64_t)tear_down);
    assert_string_equal(built.leaf, "tear_down");
    assert_int_equal(built.depth, 2);
    assert_int_equal(built.truncation, TRUNCATION_SKID);
}

TEST(a_precise_instruction_that_cannot_be_placed_leaves_an_inexact_access)
{
    struct fixture *fixture = *state;
    struct built_hit built = build_precise(fixture, 0x1234);
    assert_true(string_starts_with(built.leaf, "capture"));
    assert_int_equal(built.access.flags, ACCESS_HAS_ADDRESS);
    assert_int_equal(built.access.instruction, leaf_address(fixture));
}

TEST(registers_from_the_precise_instruction_are_walked_from_there)
{
    struct fixture *fixture = *state;
    size_t depth = build_precise(fixture, leaf_address(fixture)).depth;
    memcpy(fixture->stack, &(uint64_t){0x1234}, sizeof(uint64_t)); /* where a function's entry has its caller */
    struct event event = precise_hit(fixture, leaf_address(fixture));
    event.sample.registers.values[X86_RIP] = (uint64_t)tear_down;
    event.hit.has_mixed_registers = true;
    struct built_hit built = build_hit(fixture, event, (struct hit_times){0});
    assert_int_equal(built.truncation, TRUNCATION_NONE);
    assert_int_equal(built.depth, depth);

    event.hit.precise_pc = (uint64_t)set_up;
    built = build_hit(fixture, event, (struct hit_times){0});
    assert_string_equal(built.leaf, "set_up");
    assert_int_equal(built.depth, 2);
    assert_int_not_equal(built.truncation, TRUNCATION_NONE);
}

TEST(an_event_that_took_turns_is_scaled_and_marked)
{
    struct fixture *fixture = *state;
    struct built_hit built = build_hit(fixture, precise_hit(fixture, 0), (struct hit_times){100000, 300000});
    assert_int_equal(built.weight, 4000);
    assert_true(built.metric_flags & METRIC_IS_SCALED);
}

static struct event hit_with(const struct fixture *fixture, const struct perf_branch_entry *entries, size_t count,
                             uint64_t sample_type)
{
    struct event hit = fixture->miss;
    hit.kind = EVENT_HIT;
    hit.hit = (struct raw_hit){.period = 1};
    hit.sample.branches = (struct raw_branches){entries, count, sample_type};
    return hit;
}

TEST(records_of_calls_carry_on_a_walk_that_they_agree_with)
{
    struct fixture *fixture = *state;
    uint32_t depth = resolve(fixture, fixture->miss).frame_count;
    struct perf_branch_entry calls[ARRAY_SIZE(fixture->callers)] = {0};
    for (size_t i = 0; i + 1 < depth; i++)
        calls[i].from = (uint64_t)fixture->callers[fixture->depth - depth + 1 + i] - 2;
    uint64_t walked[] = {fixture->miss.sample.user_frames[0], calls[0].from + 2};
    struct event hit = hit_with(fixture, calls, depth - 1, PERF_SAMPLE_BRANCH_CALL_STACK);
    hit.sample.outcome = WALK_HOPELESS;
    hit.sample.user_frames = walked;
    hit.sample.user_count = 2;
    hit.sample.copy_count = 0;

    struct batch_sample sample = resolve(fixture, hit);
    assert_true(sample.root == LOCATION_CODE && sample.frame_count == depth && !sample.branch_count);
    assert_true(sample.flags & SAMPLE_CALL_RECORDS);

    hit.sample.user_count = 1;
    sample = resolve(fixture, hit);
    assert_true(sample.truncation == TRUNCATION_CALL_RECORDS && sample.frame_count == depth);

    hit.sample.user_count = 2;
    calls[0].from += 2;
    sample = resolve(fixture, hit);
    assert_true(sample.truncation == TRUNCATION_NO_UNWIND_INFO && sample.frame_count == 2);
    assert_false(sample.flags & SAMPLE_CALL_RECORDS);
}

TEST(each_hit_keeps_its_own_branches_and_access)
{
    struct fixture *fixture = *state;
    struct perf_branch_entry entries[] = {{.from = leaf_address(fixture), .to = 0x10, .mispred = 1, .cycles = 7},
                                          {.from = 0x20, .to = leaf_address(fixture), .predicted = 1}};
    struct event hits[] = {hit_with(fixture, entries + 1, 1, PERF_SAMPLE_BRANCH_ANY), hit_with(fixture, NULL, 0, 0),
                           hit_with(fixture, entries, 2, PERF_SAMPLE_BRANCH_ANY)};
    hits[1].sample.access = (struct profile_access){.address = 64, .flags = ACCESS_HAS_ADDRESS};
    for (size_t i = 0; i < ARRAY_SIZE(hits); i++)
        assert_ok(resolver_handle(fixture->resolver, &hits[i]));

    struct builder *builder = builder_of_hits(fixture);
    assert_ok(builder_add(builder, resolver_batch(fixture->resolver)));
    const struct profile *profile = builder_profile(builder);
    const struct profile_sample *samples = profile->samples.items;
    assert_int_equal(profile_sample_branches(profile, &samples[0]).count, 1);
    assert_true(!samples[0].access && !samples[1].branch_run && !samples[2].access);
    assert_int_equal(profile->accesses.items[samples[1].access].address, 64);

    assert_int_equal(profile_sample_branches(profile, &samples[2]).count, 2);
    const struct profile_branch *branches =
        &profile->branches.items[profile->branch_runs.items[samples[2].branch_run].first];
    assert_true(branches[0].flags == BRANCH_MISPREDICTED && branches[0].cycles == 7);
    assert_int_equal(branches[0].from, profile->stacks.items[samples[2].stack].location);
    assert_int_equal(branches[1].to, branches[0].from);
    const struct profile_location *unmapped = &profile->locations.items[branches[0].to];
    assert_true(!unmapped->binary && unmapped->address == 0x10);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(CASE(a_miss_is_finished_and_leaves_rules_for_every_frame),
          CASE(a_miss_without_its_stack_is_marked_and_still_teaches),
          CASE(a_wrong_walk_by_the_kernel_is_noticed_and_replaced), CASE(a_frame_that_is_not_code_is_left_out),
          CASE(a_walk_through_replaced_code_is_cut_there), CASE(a_child_has_its_parents_code_until_it_execs),
          CASE(another_address_space_shows_up_an_exec_that_went_unseen), CASE(a_reused_pid_is_not_followed),
          CASE(after_a_gap_nothing_known_before_is_used), CASE(files_are_let_go_once_nothing_maps_them),
          CASE(the_builder_names_the_same_stack_before_and_after_a_restart),
          CASE(a_precise_instruction_keeps_the_callers_that_its_function_has_on_the_stack),
          CASE(a_precise_instruction_whose_function_has_returned_gets_no_callers),
          CASE(a_precise_instruction_that_cannot_be_placed_leaves_an_inexact_access),
          CASE(registers_from_the_precise_instruction_are_walked_from_there),
          CASE(an_event_that_took_turns_is_scaled_and_marked),
          CASE(records_of_calls_carry_on_a_walk_that_they_agree_with), CASE(each_hit_keeps_its_own_branches_and_access))
