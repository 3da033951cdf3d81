/* What must hold for any profile in the formats that dwell writes but does not read. */
#include "format/callgrind/callgrind.h"
#include "format/callgrind/graph.h"
#include "format/chrome.h"
#include "format/firefox/firefox.h"
#include "format/llvm/llvm_sample.h"
#include "format/tracks.h"
#include "memory_file.h"
#include "random_profile.h"

enum {
    ROUNDS = 40
};

/* Round 0 is empty. */
static struct profile *profile_for(uint64_t round, bool has_negatives)
{
    struct profile *profile = empty_profile();
    uint64_t seed = round;
    profile->info.has_times = round % 3;
    add_random_samples(profile, &seed, round);
    add_random_waits(profile, &seed, round % 2 * round);
    VECTOR_EACH(sample, &profile->samples)
        sample->weight = has_negatives ? sample->weight : MAX(sample->weight, 0);
    return profile;
}

TEST(tracks_have_every_sample_once_in_steps_that_never_overlap)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        CLEANUP(profile_destroy_pointer) struct profile *profile = profile_for(round, true);
        CLEANUP(view_destroy_pointer) struct view *view = NULL;
        CLEANUP(tracks_deinit) struct tracks tracks = {0};
        assert_ok(view_create(profile, &(struct selection){0}, &view));
        assert_ok(tracks_init(&tracks, view));
        size_t count = 0;
        double total = 0;
        VECTOR_EACH(track, &tracks.all) {
            assert_true(track->pid && track->tid);
            for (size_t i = 0; i < track->step_count; i++, count++) {
                assert_true(track->steps[i].start_ns < track->steps[i].end_ns);
                assert_true(i == 0 || track->steps[i - 1].end_ns <= track->steps[i].start_ns);
                total += track->steps[i].weight;
            }
        }
        assert_int_equal(count, view->samples);
        assert_true(total == view->total);
    }
}

TEST(a_call_graph_s_lines_and_its_roots_each_add_up_to_the_total)
{
    for (uint64_t round = 1; round < ROUNDS; round++) {
        CLEANUP(profile_destroy_pointer) struct profile *profile = profile_for(round, false);
        CLEANUP(view_destroy_pointer) struct view *view = NULL;
        CLEANUP(call_graph_deinit) struct call_graph graph = {0};
        assert_ok(view_create(profile, &(struct selection){0}, &view));
        assert_ok(call_graph_init(&graph, view));
        assert_string_equal(profile_string(profile, profile->metrics.items[graph.events.items[0].metric].name),
                            view->metric);
        for (size_t event = 0; event < graph.events.count; event++) {
            uint64_t lines = 0, roots = 0;
            VECTOR_EACH(entry, &graph.entries) {
                lines += entry->key.callee == NO_CALLEE ? call_graph_costs(&graph, entry)[event] : 0;
                roots += entry->key.is_root ? call_graph_costs(&graph, entry)[event] : 0;
            }
            assert_int_equal(lines, graph.events.items[event].total);
            assert_int_equal(roots, graph.events.items[event].total);
        }
    }
}

TEST(any_profile_is_written_or_refused_with_its_reason)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        CLEANUP(profile_destroy_pointer) struct profile *profile = profile_for(round, false);
        CLEANUP(view_destroy_pointer) struct view *view = NULL;
        CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(LITERAL(""));
        struct selection selection = {.user = round & 4, .no_inline = round & 8, .lines = round & 16};
        struct format_output output = {.fd = file.fd, .path = file.path};
        assert_ok(view_create(profile, &selection, &view));
        assert_ok(firefox_format.write(view, &output));
        assert_ok(chrome_format.write(view, &output));
        assert_ok(callgrind_format.write(view, &output));
        assert_error(llvm_sample_format.write(view, &output), "llvm-sample");
    }
}

RUN_TESTS(cmocka_unit_test(tracks_have_every_sample_once_in_steps_that_never_overlap),
          cmocka_unit_test(a_call_graph_s_lines_and_its_roots_each_add_up_to_the_total),
          cmocka_unit_test(any_profile_is_written_or_refused_with_its_reason))
