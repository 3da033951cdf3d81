#include "../unit.h"

#include <netinet/in.h>

#include "collect/file_name.h"
#include "collect/probe.h"

static struct probe parse(const char *text, bool is_place)
{
    struct probe probe = {.facts.syscall = SYSCALL_UNKNOWN, .outcome = WALK_NOT_TAKEN};
    assert_int_equal(probe_parse_syscall(&probe, text), is_place);
    return probe;
}

TEST(the_forms_of_the_syscall_file)
{
    struct probe probe = parse("202 0x10 0x80 0x2 0x0 0x0 0xffffffff 0x7ffc00000010 0x7f0000000020\n", true);
    assert_int_equal(probe.facts.syscall, SYSCALL_FUTEX);
    assert_int_equal(probe.facts.arguments[5], UINT32_MAX);
    assert_int_equal(probe.sp, 0x7ffc00000010);
    assert_int_equal(probe.pc, 0x7f0000000020);
    assert_int_equal(parse("-1 0x7ffc00000010 0x401000\n", true).facts.syscall, SYSCALL_NONE);

    probe = parse("202 0x0 0x0 0x0 0x0 0x0 0x0 0xffd00000 0xf7f00000\n", true);
    assert_int_equal(probe.outcome, WALK_32_BIT);
    assert_int_equal(probe.facts.syscall, SYSCALL_UNKNOWN);
    parse("running\n", false);
    parse("", false);
    parse("7 0x1 0x2\n", false);
}

static void assert_named(const char *table, uint16_t family, uint64_t inode, const char *expected)
{
    struct file_description socket = {
        .kind = FILE_IS_SOCKET, .inode = inode, .family = family, .protocol = IPPROTO_TCP};
    char name[FILE_NAME_BYTES] = "";
    if ((family == AF_UNIX ? socket_parse_unix : socket_parse_internet)(table, &socket))
        file_name_format(&socket, name);
    assert_string_equal(name, expected);
}

#define COUNTERS " 00000000:00000000 00:00000000 00000000  1000        0 "

TEST(sockets_are_found_by_inode)
{
    static const char tcp[] = "  sl  local_address rem_address   st\n"
                              "   0: 00000000:1F90 00000000:0000 0A" COUNTERS "41 1\n"
                              "   1: 0100007F:1F90 0100007F:C350 01" COUNTERS "42 1\n"
                              "   2: 0100007F:C350 0100007F:1F90 01" COUNTERS "43 1\n"
                              "   3: 01";
    assert_named(tcp, AF_INET, 41, "tcp 0.0.0.0:8080 (listening)");
    assert_named(tcp, AF_INET, 42, "tcp 127.0.0.1:8080 <- 127.0.0.1:50000");
    assert_named(tcp, AF_INET, 43, "tcp 127.0.0.1:50000 -> 127.0.0.1:8080");
    assert_named(tcp, AF_INET, 44, "");
    assert_named("sl\n 0: 00000000000000000000000001000000:0050 00000000000000000000000000000000:0000 0A" COUNTERS
                 "7\n",
                 AF_INET6, 7, "tcp [::1]:80 (listening)");

    static const char local[] = "Num RefCount\n"
                                "0000000000000000: 00000003 00000000 00000000 0001 03    51\n"
                                "0000000000000000: 00000002 00000000 00010000 0001 01    52 /run/a b.sock\n";
    assert_named(local, AF_UNIX, 51, "unix 51");
    assert_named(local, AF_UNIX, 52, "unix /run/a b.sock");
}

RUN_TESTS(cmocka_unit_test(the_forms_of_the_syscall_file), cmocka_unit_test(sockets_are_found_by_inode))
