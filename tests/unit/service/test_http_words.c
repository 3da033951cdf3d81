/* The small things that a server parses and writes. */
#include <math.h>

#include "../unit.h"
#include "base/clock.h"
#include "service/exposition.h"
#include "service/listener.h"
#include "service/moment.h"
#include "service/server/base64.h"

#define NOW_NS (1800000000 * SECOND_NS)

TEST(moments)
{
    static const struct {
        const char *string;
        uint64_t ns;
    } cases[] = {
        {NULL, NOW_NS},
        {"", NOW_NS},
        {"now", NOW_NS},
        {"now-1h30m", NOW_NS - 5400 * SECOND_NS},
        {"now-2days", NOW_NS - 172800 * SECOND_NS},
        {"now-1mon", NOW_NS - 2592000 * SECOND_NS},
        {"now-5ms", NOW_NS - 5 * MILLISECOND_NS},
        {"now+1min", NOW_NS + 60 * SECOND_NS},
        {"now 1s", NOW_NS + SECOND_NS},
        {"now-100y", 0},
        {"20240229", 1709164800 * SECOND_NS},
        {"20230229", 20230229 * SECOND_NS},
        {"1700000000", 1700000000 * SECOND_NS},
        {"1700000000001", 1700000000001 * MILLISECOND_NS},
        {"1700000000000001", 1700000000000001 * MICROSECOND_NS},
        {"1700000000000000001", 1700000000000000001},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint64_t ns;
        assert_ok(moment_parse(cases[i].string, NOW_NS, &ns));
        assert_int_equal(ns, cases[i].ns);
    }
    static const char *const junk[] = {"soon", "now-", "now-1",    "now-h",       "now1h",
                                       "-5",   "1.5",  "now+300y", "99999999999", "99999999999999999999999"};
    for (size_t i = 0; i < ARRAY_SIZE(junk); i++)
        assert_error(moment_parse(junk[i], NOW_NS, &(uint64_t){0}), "is no time");
}

TEST(addresses)
{
    static const struct {
        const char *given, *shown;
        bool is_loopback;
    } cases[] = {
        {"localhost:80", "127.0.0.1:80", true},
        {"127.1.2.3:0", "127.1.2.3:0", true},
        {"[::1]:65535", "[::1]:65535", true},
        {":4040", "0.0.0.0:4040", false},
        {"[::]:1", "[::]:1", false},
        {"128.0.0.1:1", "128.0.0.1:1", false},
    };
    union listen_address address;
    char shown[LISTEN_ADDRESS_BYTES];
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_ok(listen_address_parse(cases[i].given, &address));
        assert_string_equal(listen_address_format(&address, shown), cases[i].shown);
        assert_int_equal(listen_address_is_loopback(&address), cases[i].is_loopback);
        assert_int_equal(host_is_loopback(cases[i].given), cases[i].is_loopback);
    }
    static const char *const junk[] = {"", "4040", "127.0.0.1:", "127.0.0.1:-1", "::1:80", "[:80", "[]:80", "127.1:80"};
    for (size_t i = 0; i < ARRAY_SIZE(junk); i++)
        assert_error(listen_address_parse(junk[i], &address), "is not an IP address");
    assert_true(host_is_loopback("[::1]") && host_is_loopback("LocalHost"));
    assert_false(host_is_loopback(NULL) || host_is_loopback("localhost:80@example.org"));
}

TEST(a_label_of_a_metric_stays_text)
{
    CLEANUP(buffer_deinit) struct buffer page = {0};
    exposition_add(&page, "m", (const char *[]){"a", "é\"\\\n\xff", "b", "", NULL}, 0.5);
    exposition_add(&page, "m", (const char *[]){NULL}, -INFINITY);
    assert_string_equal(buffer_string(&page), "m{a=\"é\\\"\\\\\\\\x0a\\\\xff\",b=\"\"} 0.5\nm -Inf\n");
}

TEST(base64)
{
    static const char *const cases[][2] = {{"", ""},        {"YQ==", "a"},       {"YQ", "a"},         {"YWI=", "ab"},
                                           {"YWJj", "abc"}, {"+/8", "\xfb\xff"}, {"-_8", "\xfb\xff"}, {"YWJjZ", NULL},
                                           {"Y=Q=", NULL},  {"YQ\n=", NULL}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(buffer_deinit) struct buffer bytes = {0};
        assert_int_equal(base64_decode(text_of(cases[i][0]), &bytes), cases[i][1] != NULL);
        if (cases[i][1])
            assert_string_equal(buffer_string(&bytes), cases[i][1]);
    }
}

RUN_TESTS(cmocka_unit_test(moments), cmocka_unit_test(addresses), cmocka_unit_test(a_label_of_a_metric_stays_text),
          cmocka_unit_test(base64))
