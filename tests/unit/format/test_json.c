#include "../memory_file.h"
#include "../random_profile.h"
#include "analysis/view.h"
#include "format/folded.h"
#include "format/json/json.h"

/* The documents here have ' for ". */
#define NODE(id, name, rest) "{'id':" #id ",'callFrame':{'functionName':'" name "'}" rest "}"
#define ROOT(children) NODE(1, "(root)", ",'children':" children)
#define TREE \
    "'nodes':[" ROOT("[2]") "," NODE(2, "a", ",'hitCount':1,'children':[3]") "," NODE(3, "b", ",'hitCount':3") "]"
#define FRAMES "'shared':{'frames':[{'name':'a'},{'name':'b'},{'name':'c'}]}"
#define PROFILE(members) "{" FRAMES ",'profiles':[{" members "}]}"
#define EVENT(type, frame, at) "{'type':'" #type "','frame':" #frame ",'at':" #at "}"

struct reading {
    struct profile *profile;
    struct warnings warnings;
};

static void reading_deinit(struct reading *reading)
{
    if (reading->profile)
        profile_destroy(reading->profile);
    warnings_deinit(&reading->warnings);
}

static struct error *read_document(struct text document, struct reading *reading)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (size_t i = 0; i < document.length; i++)
        buffer_append(&text, document.bytes[i] == '\'' ? "\"" : &document.bytes[i], 1);
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(buffer_text(&text));
    return format_read(file.path, NULL, &reading->warnings, &reading->profile);
}

static void write_as(const struct format *format, const struct profile *profile, struct selection selection,
                     struct buffer *text)
{
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(text_of(""));
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    assert_ok(view_create(profile, &selection, &view));
    assert_ok(format->write(view, &(struct format_output){.fd = file.fd, .path = file.path}));
    assert_ok(file_read(file.path, 64 * MIB, text));
}

static void assert_folded(const struct profile *profile, struct selection selection, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer folded = {0};
    write_as(&folded_format, profile, selection, &folded);
    assert_string_equal(buffer_string(&folded), expected);
}

/* `warning` is part of the last one, or NULL if there must be none. */
static void assert_reads(const char *document, struct selection selection, const char *expected, const char *warning)
{
    CLEANUP(reading_deinit) struct reading reading = {0};
    assert_ok(read_document(text_of(document), &reading));
    assert_folded(reading.profile, selection, expected);
    const char *last = reading.warnings.count ? reading.warnings.messages[reading.warnings.count - 1] : "";
    if (warning ? !strstr(last, warning) : *last)
        fail_msg("unexpected warning: '%s'", last);
}

static void assert_stacks(const char *document, const char *expected, const char *warning)
{
    assert_reads(document, (struct selection){0}, expected, warning);
}

static void assert_refused(const char *document, const char *cause)
{
    CLEANUP(reading_deinit) struct reading reading = {0};
    assert_error(read_document(text_of(document), &reading), cause);
}

static struct selection from_time(uint64_t from_ns)
{
    return (struct selection){.by_time = true, .from_ns = from_ns, .until_ns = UINT64_MAX};
}

TEST(a_v8_sample_lasts_until_the_next_in_time)
{
    const char *steps_back = "{'timeDeltas':[10,5,-3,4],'samples':[2,3,2,3]," TREE "}";
    assert_stacks(steps_back, "a 5000\na;b 3000\n", NULL);
    assert_reads(steps_back, from_time(12000), "a 3000\na;b 3000\n", NULL);
    assert_stacks("{'id':4,'result':{'profile':{" TREE ",'samples':[3],'timeDeltas':[1]}}}", "a;b 1000000\n", NULL);
}

TEST(reads_v8_nodes_that_name_their_parents_or_are_nested)
{
    assert_stacks("{'nodes':[" NODE(7, "b", ",'parent':5,'hitCount':2") "," NODE(5, "a", ",'parent':0") "," NODE(
                      0, "(root)", "") "]}",
                  "a;b 2\n", NULL);
    assert_reads("{'head':{'children':[{'children':[{'id':3,'functionName':'b','url':'b.js','lineNumber':4}],'id':2,"
                 "'functionName':'a'}],'functionName':'(root)','id':1},'startTime':7,'endTime':7,'samples':[3,2],"
                 "'timestamps':[7000100,7000400]}",
                 (struct selection){.lines = true}, "a 300000\na;b (b.js:4) 300000\n", NULL);
}

TEST(v8_samples_without_times_share_the_duration)
{
    assert_stacks("{" TREE ",'startTime':10,'endTime':18}", "a 2000\na;b 6000\n", NULL);
    assert_stacks("{'head':{'functionName':'a','hitCount':4},'startTime':1,'endTime':1.5}", "a 500000000\n", NULL);
    assert_stacks("{" TREE ",'startTime':0,'endTime':8,'samples':[2,3],'timeDeltas':[1]}", "a 4000\na;b 4000\n",
                  "2 samples but 1 times");
    assert_stacks("{" TREE ",'samples':[2,3,3]}", "a 1\na;b 2\n", NULL);
}

TEST(names_v8_frames_and_takes_idleness_for_a_wait)
{
    const char *document = "{'nodes':[" ROOT("[2,3,4]") "," NODE(2, "(idle)", "") "," NODE(
        3, "(program)",
        "") ",{'id':4,'callFrame':"
            "{'functionName':'','url':'file:///a%20b/x.js','lineNumber':6}}],'samples':[2,3,4],'timeDeltas':[1,1,1]}";
    assert_stacks(document, "(anonymous x.js:7) 1000\n(idle);[wait:poll] 1000\n(program) 1000\n", NULL);
    assert_reads(document, (struct selection){.metric = "cpu", .lines = true},
                 "(anonymous x.js:7) (/a b/x.js:7) 1000\n(program) 1000\n", NULL);
}

TEST(marks_or_refuses_v8_nodes_that_are_no_tree)
{
    assert_stacks("{" TREE ",'samples':[3,9]}", "[truncated] 1\na;b 1\n", "node is not in the file");
    assert_stacks("{'nodes':[" ROOT("[]") "," NODE(2, "a", ",'parent':8,'hitCount':1") "]}", "[truncated];a 1\n",
                  "caller is not in the file");
    assert_refused("{'nodes':[" NODE(1, "a", ",'children':[2]") "," NODE(2, "b", ",'children':[1]") "]}", "cycle");
    assert_refused("{'samples':[2,null]," TREE "}", "not of the right kind");
    assert_refused("{'nodes':[" NODE(1, "a", ",'parent':1") "]}", "cycle");
    assert_refused("{'nodes':[" ROOT("[2,3]") "," NODE(2, "a", "") "," NODE(3, "b", ",'parent':2") "]}", "two parents");
    assert_refused("{'nodes':[" NODE(1, "a", "") "," NODE(1, "b", "") "]}", "two nodes have the id 1");
}

TEST(converts_each_unit_of_speedscope)
{
    static const char *const cases[][3] = {
        {"none", "samples", "a;b 1.5\n"},          {"bytes", "bytes", "a;b 1.5\n"},
        {"nanoseconds", "time", "a;b 1.5\n"},      {"microseconds", "time", "a;b 1500\n"},
        {"milliseconds", "time", "a;b 1500000\n"}, {"seconds", "time", "a;b 1500000000\n"},
        {"joules", "joules", "a;b 1.5\n"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(buffer_deinit) struct buffer document = {0};
        buffer_printf(&document, "{'profiles':[{'weights':[1,0.5],'samples':[[0,1],[0,1]],'unit':'%s'}]," FRAMES "}",
                      cases[i][0]);
        assert_reads(document.bytes, (struct selection){.metric = cases[i][1]}, cases[i][2], NULL);
    }
}

TEST(speedscope_profiles_are_threads_on_one_clock)
{
    const char *document =
        "{" FRAMES ",'profiles':[{'name':'x','unit':'microseconds','startValue':1000,'samples':[[0],[1],[0]],"
        "'weights':[1,2,3]},{'name':'y','unit':'milliseconds','startValue':1,'events':[" EVENT(O, 0, 1) "," EVENT(
            C, 0, 2) "," EVENT(O, 2, 5) "," EVENT(C, 2, 7) "]}]}";
    assert_reads(document, (struct selection){.threads = true}, "x;a 4000\nx;b 2000\ny;a 1000000\ny;c 2000000\n", NULL);
    assert_reads(document, from_time(3000), "a 3000\nc 2000000\n", NULL);
    assert_reads(document, from_time(4000000), "c 2000000\n", NULL);

    CLEANUP(reading_deinit) struct reading sums = {0};
    assert_ok(read_document(LITERAL(PROFILE("'unit':'seconds','samples':[[0],[1]],'weights':[7,9]")), &sums));
    assert_false(sums.profile->info.has_times);
}

TEST(mends_speedscope_profiles_and_says_so)
{
    assert_stacks(PROFILE("'unit':'none','events':[" EVENT(O, 0, 0) "," EVENT(O, 1, 1) "," EVENT(C, 0, 3) "," EVENT(
                      O, 2, 4) "],'endValue':9"),
                  "a 1\na;b 2\nc 5\n", "with their caller or their profile: 2");
    assert_stacks(PROFILE("'unit':'none','events':[" EVENT(O, 0, 0) "," EVENT(C, 1, 1) "," EVENT(C, 0, 3) "]"), "a 3\n",
                  "not open");
    assert_stacks(
        PROFILE("'unit':'none','events':[" EVENT(O, 0, 0) "," EVENT(O, 1, 5) "," EVENT(C, 1, 4) "," EVENT(C, 0, 6) "]"),
        "a 6\n", "back in time");
    assert_stacks(PROFILE("'unit':'none','samples':[[0,3]],'weights':[2]"), "a;[unknown] 2\n", "names only 3");
    assert_stacks(PROFILE("'unit':'none','samples':[[0],[1]],'weights':[2]"), "a 2\n", "2 samples but 1 weights");
    assert_stacks(PROFILE("'unit':'seconds','samples':[[0],[0]]"), "a 2\n", "no weights");
    assert_stacks(PROFILE("'samples':[[0]],'weights':[2]"), "a 2\n", "no unit");
    assert_refused(PROFILE("'events':[{'at':1}]"), "an event needs");
}

TEST(keeps_what_comes_before_a_cut)
{
    assert_stacks("{" TREE ",'startTime':0,'endTime':4,'samples':[2,3", "a 1000\na;b 3000\n", "cut short");
    assert_stacks("{" FRAMES ",'profiles':[{'unit':'none','weights':[2,3],'samples':[[0],[0,1", "a 2\n", "first 1");
    assert_refused("{'profiles':[{'samples':[[0]],'weights':[1]}],'shar", "cut short; a speedscope file without");

    static const char *const documents[] = {
        "{" TREE ",'samples':[2,3],'timeDeltas':[1,2]}",
        PROFILE("'unit':'none','events':[" EVENT(O, 0, 0) "," EVENT(O, 1, 1) "," EVENT(C, 1, 3) "," EVENT(C, 0, 4) "]"),
    };
    for (size_t i = 0; i < ARRAY_SIZE(documents); i++) {
        for (size_t length = 2; length < strlen(documents[i]); length++) {
            CLEANUP(reading_deinit) struct reading reading = {0};
            struct error *error = read_document((struct text){documents[i], length}, &reading);
            if (error)
                assert_error(error, "cut short");
            else
                assert_true(!reading.profile->info.complete && strstr(reading.warnings.messages[0], "cut short"));
        }
    }
}

TEST(names_other_json_whatever_comes_first)
{
    assert_refused("{'meta':{},'shared':{'stringArray':[]},'libs':[],'threads':[]}", "a Firefox profile");
    assert_refused("{'samples':[{'ts':1}],'traceEvents':[]}", "Trace Event");
    assert_refused("[{'name':'a','ph':'X'}]", "Trace Event");
    assert_refused("{'nodes':[1,2],'snapshot':{}}", "heap snapshot");
    assert_refused("{'head':{'callFrame':{'functionName':'a'},'selfSize':0}}", "heap profile");
    assert_refused("{'name':'a','nodes':[{'id':'b'}],'profiles':[]}", "JSON of another kind");

    CLEANUP(buffer_deinit) struct buffer late = {0};
    buffer_printf(&late, "{'notes':'%9000s'," TREE "}", "");
    assert_stacks(late.bytes, "a 1\na;b 3\n", NULL);
}

TEST(a_function_s_lines_are_one_frame_that_claims_none_of_them)
{
    CLEANUP(reading_deinit) struct reading original = {0};
    CLEANUP(reading_deinit) struct reading copy = {0};
    CLEANUP(buffer_deinit) struct buffer written = {0};
    assert_ok(read_document(LITERAL("{'shared':{'frames':[{'name':'a','file':'f','line':5},{'name':'a','file':'f',"
                                    "'line':3},{'name':'b','file':'f','line':9}]},'profiles':[{'unit':'none',"
                                    "'samples':[[0],[1,2]],'weights':[1,2]}]}"),
                            &original));
    write_as(&speedscope_format, original.profile, (struct selection){0}, &written);
    assert_ok(read_document(buffer_text(&written), &copy));
    assert_folded(copy.profile, (struct selection){.lines = true}, "a 1\na;b (f:9) 2\n");
}

TEST(speedscope_gives_back_the_stacks_threads_and_times_of_any_view)
{
    for (uint64_t round = 0; round < 64; round++) {
        uint64_t seed = round;
        CLEANUP(profile_destroy_pointer) struct profile *profile = empty_profile();
        profile->info.has_times = round & 1;
        add_random_samples(profile, &seed, 40);
        add_random_waits(profile, &seed, 20);
        VECTOR_EACH(sample, &profile->samples)
            sample->weight = MAX(sample->weight, 0);

        struct selection selection = {.metric = round & 2 ? "wall" : "m0",
                                      .user = round & 4,
                                      .no_inline = round & 8,
                                      .lines = round & 16,
                                      .threads = true};
        CLEANUP(buffer_deinit) struct buffer written = {0};
        CLEANUP(buffer_deinit) struct buffer expected = {0};
        CLEANUP(reading_deinit) struct reading copy = {0};
        write_as(&speedscope_format, profile, selection, &written);
        assert_ok(read_document(buffer_text(&written), &copy));
        assert_int_equal(copy.warnings.count, 0);
        assert_int_equal(copy.profile->info.has_times, profile->info.has_times);

        struct selection again =
            profile->info.has_times && !(round & 2) ? from_time(500000000000) : (struct selection){0};
        selection.by_time = again.by_time;
        selection.from_ns = again.from_ns;
        selection.until_ns = again.until_ns;
        again.metric = selection.metric;
        again.threads = true;
        write_as(&folded_format, profile, selection, &expected);
        assert_folded(copy.profile, again, buffer_string(&expected));
    }
}

RUN_TESTS(cmocka_unit_test(a_v8_sample_lasts_until_the_next_in_time),
          cmocka_unit_test(reads_v8_nodes_that_name_their_parents_or_are_nested),
          cmocka_unit_test(v8_samples_without_times_share_the_duration),
          cmocka_unit_test(names_v8_frames_and_takes_idleness_for_a_wait),
          cmocka_unit_test(marks_or_refuses_v8_nodes_that_are_no_tree),
          cmocka_unit_test(converts_each_unit_of_speedscope),
          cmocka_unit_test(speedscope_profiles_are_threads_on_one_clock),
          cmocka_unit_test(mends_speedscope_profiles_and_says_so), cmocka_unit_test(keeps_what_comes_before_a_cut),
          cmocka_unit_test(names_other_json_whatever_comes_first),
          cmocka_unit_test(a_function_s_lines_are_one_frame_that_claims_none_of_them),
          cmocka_unit_test(speedscope_gives_back_the_stacks_threads_and_times_of_any_view))
