/* From text to a configuration. */
#include "../memory_file.h"
#include "../scratch_folder.h"
#include "base/clock.h"
#include "service/config/config.h"

#define PROFILER "pyroscope.ebpf \"p\" {\nforward_to = [pyroscope.write.w.receiver]\ntargets_only = false\n"
#define ENDPOINT "endpoint {\nurl = \"http://127.0.0.1:1\"\n"
#define WRITER "pyroscope.write \"w\" {\n" ENDPOINT
#define RULE(body) "discovery.relabel \"r\" {\ntargets = []\nrule {\n" body "\n}\n}"
#define AUTO_CONFIG CLEANUP(config_destroy_pointer) struct config

static struct error *load(const char *text, struct warnings *warnings, struct config **ret)
{
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(text_of(text));
    return config_load(file.path, warnings, ret);
}

static struct error *parse(const char *text, struct config **ret)
{
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    return load(text, &warnings, ret);
}

static struct error *parse_expression(const char *expression, struct config **ret)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "pyroscope.write \"w\" { external_labels = { x =\n%s }\n}\n" PROFILER "}", expression);
    return parse(buffer_string(&text), ret);
}

TEST(expressions_have_their_values)
{
    static const char *const cases[][2] = {
        {"1 + 2 * 3 - 8 / 3 % 4", "5"},
        {"2 ^ 3 ^ 2 + -2 ^ 2", "516"},
        {"(1 + .5) * 1e1 / 4", "3.75"},
        {"\"a\\t\\\"\\\\\\101\\x42\\u00e9\\U0001F600\" +\n `\\.\r\n`", "a\t\"\\ABé😀\\.\n"},
        {"[1, /* two */ 2, // three\n 3,\n][2]", "3"},
        {"{a = {\"b-c\" = 1, \"b-c\" = 7}}.a[\"b-c\"]", "7"},
        {"format(\"%v %t %v\", 1 < 2 && !(\"b\" <= \"a\"), true || false && false, 2 >= 2.5)", "true true false"},
        {"format(\"%v %v\", [1, {a = null}] == [1.0, {a = null}], {a = 1} != {b = 1})", "true true"},
        {"coalesce(sys.env(\"DWELL_NOT_SET\"), {}[\"k\"], [], 0, env(\"DWELL_SET\"), \"late\")", "set"},
        {"string.join(array.concat([\"a\"], [], string.split(\"b,,c,\", \",\"), split(\"é1\", \"\")), \"+\")",
         "a+b++c++é+1"},
        {"string.format(\"%s:%d%%\", constants.os, 4)", "linux:4%"},
        {"string.replace(\"a.b.\", \".\", \"--\") + replace(\"ab\", \"\", \"_\")", "a--b--_a_b_"},
        {"string.to_upper(\"aé\") + string.to_lower(\"BÉ\")", "AÉbé"},
        {"string.trim_space(\" a b\\n\") + trim(\"xycx\", \"yx\") + trim_prefix(trim_suffix(\"abc\", \"c\"), \"a\")",
         "a bcb"},
        {"format(\"%d\", encoding.from_json(`{\"a\": 1, \"a\": [null, true, 0.5, 7]}`).a[3]) + json_decode(`\"s\"`)",
         "7s"},
        {"file.path_join(\"/a/\", \"\", \"/b\", \"c\")", "/a/b/c"},
    };
    setenv("DWELL_SET", "set", 1);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_CONFIG *config = NULL;
        assert_ok(parse_expression(cases[i][0], &config));
        assert_string_equal(label_set_get(&config->writers.items[0].external_labels, "x"), cases[i][1]);
    }
}

TEST(bad_expressions_are_placed)
{
    static const char *const cases[][2] = {
        {"1 / 0", ":2:1: division by zero"},
        {"9223372036854775807 + 1", ":2:1: the result of + is out of range"},
        {"99999999999999999999", "is out of range"},
        {"[\"a\" + 1]", ":2:2: + cannot be applied to a string and an integer"},
        {"[1][1]", "index 1 is outside"},
        {"[1\n]", ":2:3: expected a comma, found the end of the line"},
        {"\"a\\.b\"", ":2:3: unknown escape sequence"},
        {"\"\\ud800\"", "stands for no character"},
        {"\"\\000\"", "cannot hold a NUL"},
        {"\"abc", ":2:1: this string has no end"},
        {"'a'", "strings take double quotes"},
        {"encoding.from_json(\"[1,\")", ":2:1: encoding.from_json: "},
        {"sys.env()", "sys.env: expected 1 argument, found 0"},
        {"sys.getenv(\"A\")", ":2:1: sys.getenv is neither"},
        {"format(\"%5d\", 1)", "only %s"},
        {"true", "external_labels: x: expected a string"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct config *config;
        assert_error(parse_expression(cases[i][0], &config), cases[i][1]);
    }
}

TEST(bad_statements_are_placed)
{
    static const char *const cases[][2] = {
        {"", ": nothing to do"},
        {"\n  discovery.kubernetes \"k\" { role = \"pod\" }", ":2:3: discovery.kubernetes is not supported"},
        {"# note", ":1:1: unexpected character #; comments begin with //"},
        {"/* note", ":1:1: this comment has no end"},
        {"\xff\xfe", "not text in UTF-8"},
        {"discovery.process {}", "needs a label"},
        {"discovery.process \"a-b\" {}", ":1:19: a label is"},
        {"discovery.process \"a\"\n{}", ":1:22: expected {"},
        {"discovery.process \"a\" {", ":1:1: discovery.process has no closing }"},
        {"discovery.process \"a\" {}\ndiscovery.process \"a\" {}", ":2:1: discovery.process.a is already declared"},
        {"discovery.process \"a\" { refresh_interval = \"1d\" }", ":1:25: refresh_interval: \"1d\" is not a duration"},
        {"discovery.process \"a\" { refresh_interval = 15 }", "expected a duration"},
        {"discovery.process \"a\" { discover_config = {} }", "discover_config is a block"},
        {"discovery.relabel \"a\" {}", ":1:1: discovery.relabel needs targets"},
        {"discovery.relabel \"a\" { target = [] }", ":1:25: discovery.relabel has no attribute target"},
        {"discovery.relabel \"a\" { targets = [[]] }", "array.concat"},
        {"discovery.relabel \"a\" { targets = discovery.relabel.a.targets }", "expected discovery.relabel.a.output"},
        {"discovery.relabel \"a\" { targets = discovery.relabel.b.output }\n"
         "discovery.relabel \"b\" { targets = discovery.relabel.a.output }",
         ":2:35: discovery.relabel.a depends on itself"},
        {RULE("action = \"Keep\""), ":4:1: action: \"Keep\" is not one of"},
        {RULE("action = \"keep\"\nregex = \"(?!a)\""), ":5:1: regex: '(?!a)' is not a regular expression"},
        {RULE(""), ":3:1: rule needs a target_label"},
        {RULE("action = \"hashmod\"\ntarget_label = \"a\""), "needs a modulus"},
        {RULE("action = \"labeldrop\"\ntarget_label = \"a\""), ":5:1: target_label: it cannot be set"},
        {RULE("target_label = \"a b\""), "is not a label name"},
        {PROFILER "cache_rounds = 1\ncache_rounds = 2\n}\n" WRITER "}\n}", ":5:1: cache_rounds is given twice"},
        {WRITER "oauth2 {}\n}\n}", ":4:1: oauth2 is not supported"},
        {WRITER "url = \"\"\n}\n}", ":4:1: url is given twice"},
        {WRITER "headers {}\n}\n}", "headers is an attribute"},
        {WRITER "bearer_token = \"t\"\nbasic_auth {}\n}\n}", "give only one of"},
        {WRITER "tls_config { cert_pem = \"c\" }\n}\n}", ":4:1: tls_config needs both"},
        {WRITER "}\n}\n" PROFILER "sample_rate = 0\n}", ":9:1: sample_rate: expected 1 to"},
        {WRITER "}\n}\n" PROFILER "off_cpu_threshold = 100\n}", "expected 0 to 1"},
        {WRITER "}\n}\n" PROFILER "probe_links = [\"kprobe:f\"]\n}", "probe_links is not supported"},
        {"local.file \"f\" { filename = \"/\" }", ":1:1: / is not a regular file"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct config *config;
        assert_error(parse(cases[i][0], &config), cases[i][1]);
    }
}

static void assert_limit(const char *before, const char *after, int count, const char *message)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (int i = 0; i <= 2 * count; i++)
        buffer_printf(&text, "%s", i < count ? before : i == count ? "\"a\"" : after);
    struct config *config;
    assert_error(parse_expression(buffer_string(&text), &config), message);
}

TEST(depth_and_growth_are_limited)
{
    assert_limit("[", "]", 10000, "nested deeper than the limit");
    assert_limit("-", "", 10000, "nested deeper than the limit");
    assert_limit("", "+1", 10000, "go deeper than the limit");
    assert_limit("", ".a", 10000, "go deeper than the limit");
    assert_limit("replace(", ", \"a\", \"aaaaaaaaaaaaaaaa\")", 20, "longer than the limit");
    assert_limit("trim(\"b\", \"a\" + replace(replace(",
                 ", \"a\", \"aaaaaaaaaaaaaaaa\"), \"a\", \"aaaaaaaaaaaaaaaa\"))", 1,
                 "the characters to trim take more than the limit");

    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "discovery.relabel \"r0\" { targets = [{}] }\n");
    for (int i = 0; i < 40; i++)
        buffer_printf(&text, "discovery.relabel \"r%d\" { targets = concat(%s%d.output, %s%d.output) }\n", i + 1,
                      "discovery.relabel.r", i, "discovery.relabel.r", i);
    struct config *config;
    assert_error(parse(buffer_string(&text), &config), "more than the limit");
}

TEST(profilers_have_alloys_defaults_and_take_its_settings)
{
    AUTO_CONFIG *plain = NULL;
    assert_ok(parse(PROFILER "}\n" WRITER "}\n}", &plain));
    const struct config_profiler *profiler = plain->profilers.items;
    assert_true(profiler->frequency_hz == 19 && profiler->interval_ns == 15 * SECOND_NS && profiler->kernel_frames);
    assert_true(!profiler->waits && !profiler->comm && profiler->demangle == DEMANGLE_NONE);
    assert_int_equal(plain->refresh_ns, 60 * SECOND_NS);

    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    AUTO_CONFIG *config = NULL;
    const char *text = PROFILER "dotnet_enabled = true\ncache_rounds = 3\nsample_rate = \"97\"\ncomm = \"stackframe\"\n"
                                "collect_interval = \"1m1.5s\"\noff_cpu_threshold = 0.1\ndemangle = \"full\"\n"
                                "kernel_frames = false\npid_label = true\n}\nlogging { level = \"debug\" }\n"
                                "discovery.process \"a\" { refresh_interval = \"2h\" }\n" WRITER "}\n}";
    assert_ok(load(text, &warnings, &config));
    profiler = config->profilers.items;
    assert_true(profiler->frequency_hz == 97 && profiler->interval_ns == 61500 * MILLISECOND_NS && profiler->waits);
    assert_true(profiler->comm == COMM_AS_FRAME && profiler->demangle == DEMANGLE_FULL);
    assert_true(!profiler->kernel_frames && profiler->pid_label && config->refresh_ns == 7200 * SECOND_NS);
    assert_int_equal(warnings.count, 2);
    assert_non_null(strstr(warnings.messages[0], ":14:1: logging has no effect"));
    assert_non_null(strstr(warnings.messages[1], ":4:1: dotnet_enabled has no effect"));
}

TEST(a_round_rate_and_an_endless_interval_get_warnings)
{
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    AUTO_CONFIG *config = NULL;
    const char *text = PROFILER "sample_rate = 100\ncollect_interval = \"24h\"\n}\n" WRITER "}\n}";
    assert_ok(load(text, &warnings, &config));
    assert_int_equal(config->profilers.items[0].interval_ns, CONFIG_LONGEST_INTERVAL_NS);
    assert_int_equal(warnings.count, 2);
    assert_non_null(strstr(warnings.messages[1], "sample_rate is round"));
}

TEST(endpoints_take_their_settings)
{
    AUTO_CONFIG *config = NULL;
    assert_ok(parse(PROFILER "}\n" WRITER "headers = { \"X-Scope-OrgID\" = 7 }\nhttp_headers = { A = [\"b\", \"c\"] }\n"
                             "basic_auth {\nusername = \"u\"\npassword = \"p\"\n}\nremote_timeout = \"3s\"\n"
                             "tls_config {\nmin_version = \"TLS13\"\ninsecure_skip_verify = true\n}\n}\n" ENDPOINT
                             "protocol = \"otlp\"\nauthorization {\ntype = \"Key\"\ncredentials = \"k\"\n}\n"
                             "retry_on_http_429 = false\nproxy_url = \"http://127.0.0.1:2\"\n}\n}",
                    &config));
    assert_int_equal(config->writers.items[0].endpoints.count, 2);
    const struct endpoint *first = config->writers.items[0].endpoints.items, *second = first + 1;
    assert_string_equal(label_set_get(&first->headers, "X-Scope-OrgID"), "7");
    assert_string_equal(label_set_get(&first->headers, "A"), "b, c");
    assert_string_equal(first->username, "u");
    assert_string_equal(first->credentials.text, "p");
    assert_true(first->timeout_ns == 3 * SECOND_NS && first->tls.least_version == 13 && first->tls.skips_verification);
    assert_true(first->protocol == PROTOCOL_CONNECT && first->retries_429);
    assert_true(second->protocol == PROTOCOL_OTLP && !second->retries_429 && !second->username);
    assert_string_equal(second->scheme, "Key");
    assert_string_equal(second->credentials.text, "k");
    assert_string_equal(second->proxy_url, "http://127.0.0.1:2");
}

TEST(a_folder_is_one_configuration)
{
    CLEANUP(scratch_deinit) struct scratch scratch;
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    AUTO_CONFIG *config = NULL;
    scratch_init(&scratch);
    assert_error(config_load(scratch.root, &warnings, &config), "has no *.alloy file");

    buffer_printf(&text, "\xef\xbb\xbf// saved on Windows\r\n\r\nlocal.file \"t\" {\r\n\tfilename = \"%s\"\r\n}\r\n",
                  scratch_write(&scratch, "token", text_of("secret\n")));
    scratch_write(&scratch, "c.alloy", buffer_text(&text));
    scratch_write(&scratch, "a.alloy", text_of(PROFILER "}"));
    scratch_write(&scratch, "b.alloy", text_of(WRITER "bearer_token = trim_space(local.file.t.content)\n}\n}"));
    scratch_write(&scratch, "nested.alloy/d.alloy", text_of("?"));
    assert_ok(config_load(scratch.root, &warnings, &config));
    assert_string_equal(config->writers.items[0].endpoints.items[0].credentials.text, "secret");

    struct config *broken;
    scratch_write(&scratch, "e.alloy", text_of("\r\n}"));
    assert_error(config_load(scratch.root, &warnings, &broken), "/e.alloy:2:1: this } closes nothing");
}

RUN_TESTS(cmocka_unit_test(expressions_have_their_values), cmocka_unit_test(bad_expressions_are_placed),
          cmocka_unit_test(bad_statements_are_placed), cmocka_unit_test(depth_and_growth_are_limited),
          cmocka_unit_test(profilers_have_alloys_defaults_and_take_its_settings),
          cmocka_unit_test(a_round_rate_and_an_endless_interval_get_warnings),
          cmocka_unit_test(endpoints_take_their_settings), cmocka_unit_test(a_folder_is_one_configuration))
