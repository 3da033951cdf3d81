/* Names for files and system calls, and the reading of the kernel's tables of totals. */
#include "../unit.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "collect/file_name.h"
#include "collect/syscall_name.h"
#include "collect/tally_reader.h"

#define TEXT(literal) .text = literal, .text_length = sizeof(literal) - 1 /* NOLINT(bugprone-macro-parentheses) */

static void expect_name(const char *expected, struct file_description description)
{
    char name[FILE_NAME_BYTES];
    file_name_format(&description, name);
    assert_string_equal(name, expected);
}

TEST(paths)
{
    expect_name("/", (struct file_description){FILE_IS_STORED, FILE_HAS_PATH});
    expect_name("/var/log/x", (struct file_description){FILE_IS_STORED, FILE_HAS_PATH, TEXT("x\0log\0var\0")});
    expect_name(".../b/a (deleted)",
                (struct file_description){FILE_IS_PIPE, FILE_HAS_PATH | FILE_PATH_CUT | FILE_DELETED, TEXT("a\0b\0")});
    expect_name("", (struct file_description){FILE_IS_UNKNOWN, TEXT("stale")});
}

TEST(the_longest_path_keeps_its_marks)
{
    struct file_description file = {FILE_IS_STORED, FILE_HAS_PATH | FILE_UNREACHABLE | FILE_DELETED, UINT16_MAX};
    memset(file.text, 'x', sizeof(file.text));
    char name[FILE_NAME_BYTES];
    file_name_format(&file, name);
    assert_string_equal(name + FILE_PATH_BYTES, " (unreachable) (deleted)");
}

TEST(sockets)
{
    struct file_description tcp = {FILE_IS_SOCKET, FILE_ACCEPTED, .family = AF_INET6, .protocol = IPPROTO_TCP};
    tcp.local = tcp.remote = (struct socket_end){{[15] = 1}, 80};
    expect_name("tcp [::1]:80 <- [::1]:80", tcp);
    tcp.remote = (struct socket_end){{[10] = 0xff, 0xff, 127, 0, 0, 1}, 50000};
    expect_name("tcp [::1]:80 <- 127.0.0.1:50000", tcp);
    tcp.marks = FILE_LISTENS;
    expect_name("tcp [::1]:80 (listening)", tcp);
    expect_name("unix /run/x", (struct file_description){FILE_IS_SOCKET, .family = AF_UNIX, TEXT("/run/x\0")});
    expect_name("unix @a@b", (struct file_description){FILE_IS_SOCKET, .family = AF_UNIX, TEXT("\0a\0b")});
    expect_name("unix 7", (struct file_description){FILE_IS_SOCKET, .inode = 7, .family = AF_UNIX});
}

TEST(system_calls)
{
    char name[SYSCALL_NAME_BYTES];
    syscall_name_format(3, false, name);
    assert_string_equal(name, "close");
    syscall_name_format(3, true, name);
    assert_string_equal(name, "read (32-bit)");
    syscall_name_format(400, false, name); /* in a gap of the numbering */
    assert_string_equal(name, "syscall_400");
    syscall_name_format(UINT32_MAX, false, name);
    assert_string_equal(name, "syscall_-1");
}

enum {
    SIDE_SLOTS = 128
};

struct tables {
    struct tally_control control;
    struct tally_slot slots[TALLY_SIDES * SIDE_SLOTS];
    struct tally_reader reader;
    struct buffer seen;
};

static struct tables *tables_create(void)
{
    struct tables *tables = aligned_alloc(_Alignof(struct tables), sizeof(*tables));
    *tables = (struct tables){.reader.memory = {&tables->control, tables->slots, SIDE_SLOTS}};
    tally_reader_enable(&tables->reader, true, 0);
    return tables;
}

static void tables_destroy(struct tables *tables)
{
    buffer_deinit(&tables->seen);
    free(tables);
}

/* As the kernel side does for calls of `read`. */
static void count_reads(struct tables *tables, size_t side, size_t slot, uint64_t count)
{
    tables->slots[side * SIDE_SLOTS + slot] = (struct tally_slot){UINT64_C(7) << 32 | SLOT_SYSCALL, .count = count};
    tables->control.used[side].claimed[slot / 64] |= UINT64_C(1) << slot % 64;
    tables->control.used[side].slots++;
}

static struct error *note(void *seen, const struct event *event)
{
    buffer_printf(seen, "%u:%s*%u ", event->tid, event->tally.name, (unsigned)event->tally.count);
    return NULL;
}

static const char *drain(struct tables *tables, uint64_t now_ms)
{
    buffer_clear(&tables->seen);
    assert_ok(tally_reader_drain(&tables->reader, now_ms * MILLISECOND_NS, note, &tables->seen));
    return buffer_string(&tables->seen);
}

TEST(each_total_is_given_once)
{
    struct tables *tables = tables_create();
    count_reads(tables, 0, 0, 2);
    count_reads(tables, 0, 5, 0); /* claimed, but without room for a description */
    count_reads(tables, 0, SIDE_SLOTS - 1, 3);
    assert_string_equal(drain(tables, 1), "");
    assert_string_equal(drain(tables, 1000), "7:read*2 7:read*3 ");
    assert_int_equal(tables->slots[5].owner, 0);
    assert_string_equal(drain(tables, 2000), "");
    assert_string_equal(drain(tables, 3000), "");
    tables_destroy(tables);
}

TEST(a_side_that_is_filling_goes_early)
{
    struct tables *tables = tables_create();
    for (size_t slot = 0; slot < SIDE_SLOTS / 4; slot++)
        count_reads(tables, 0, slot, 1);
    assert_int_equal(strlen(drain(tables, 1)), SIDE_SLOTS / 4 * strlen("7:read*1 "));
    tables_destroy(tables);
}

TEST(a_side_is_left_alone_until_its_last_writer_has_gone)
{
    struct tables *tables = tables_create();
    tables->control.stripes[7].writers = 1;
    assert_string_equal(drain(tables, 1000), "");
    count_reads(tables, 0, 1, 4);
    count_reads(tables, 1, 1, 5);
    assert_string_equal(drain(tables, 2000), "");
    assert_int_equal(tables->control.side, 1);

    tables->control.stripes[7].writers = 0;
    tally_reader_enable(&tables->reader, false, 0);
    assert_string_equal(drain(tables, 2001), "7:read*4 7:read*5 ");
    tables_destroy(tables);
}

RUN_TESTS(cmocka_unit_test(paths), cmocka_unit_test(the_longest_path_keeps_its_marks), cmocka_unit_test(sockets),
          cmocka_unit_test(system_calls), cmocka_unit_test(each_total_is_given_once),
          cmocka_unit_test(a_side_that_is_filling_goes_early),
          cmocka_unit_test(a_side_is_left_alone_until_its_last_writer_has_gone))
