#include "../memory_file.h"
#include "format/format.h"

static struct error *read_text(struct text contents)
{
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(contents);
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    struct error *error = format_read(file.path, NULL, &warnings, &profile);
    assert_true(error ? string_starts_with(error->message, file.path) : profile != NULL);
    return error;
}

TEST(chooses_a_writer_by_name_or_extension)
{
    const struct format *format = NULL;
    assert_ok(format_writer_named("svg", &format));
    assert_ptr_equal(format_writer_for_path("out/flame.SVG"), format);
    assert_string_equal(format_writer_for_path("a.svg.collapsed")->name, "folded");
    assert_string_equal(format_writer_for_path(".dwell")->name, "dwell");
    assert_null(format_writer_for_path("svg"));
    assert_error(format_writer_named("png", &format), "'png' is not a format that dwell writes (dwell, ");
}

TEST(names_the_formats_that_it_does_not_read)
{
    assert_error(read_text(LITERAL("2ELIFREP\0\0\0\0\0\0\0h")), "perf.data from a big-endian machine");
    assert_error(read_text(LITERAL("\177ELF\2\1\1")), "an ELF file");
    assert_error(read_text(LITERAL("goroutine profile: total 4\n1 @ 0x43 0x44\n")), "pprof's old text form");
    assert_error(read_text(LITERAL("{\n  \"a;b\": 1\n}\n")), "JSON");
    assert_error(read_text(LITERAL("[{\"ph\": \"X\", \"dur\": 1\n}]")), "JSON");
    assert_error(read_text(LITERAL("<?xml version=\"1.0\"?>\n<svg/>")), "an SVG");
    assert_error(read_text(LITERAL("version: 1\nevents: Ir\nfn=main\n16 20\n17 4\n18 1\n19 2\n")), "callgrind");
    assert_error(read_text(LITERAL("packet {\n  pid: 1\n  tid: 2\n}\n")), "a protocol buffer in text form");
    assert_error(read_text(LITERAL("\3757zXZ\0\0")), "xz data is cut short");
}

TEST(names_the_files_of_other_tools)
{
    assert_error(read_text(LITERAL("main:100:1\n 1: 10\n 2: 20\n 3: 5\n 4.1: 5\n 5: 1\n")), "an LLVM sample profile");
    assert_error(read_text(LITERAL("\204\344\320\261\364\311\224\250Sg\7\0")), "an LLVM sample profile");
    assert_error(read_text(LITERAL("\377lprofi\201\11\0")), "an LLVM instrumentation profile");
    assert_error(read_text(LITERAL("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\20\47")), "gperftools");
    assert_error(read_text(LITERAL("go 1.22 trace\0\0\0")), "a Go execution trace");
    assert_error(read_text(LITERAL("desc: (none)\ncmd: sleep 1\ntime_unit: i\n")), "massif");
    assert_error(read_text(LITERAL("gmon\1\0\0\0\0")), "gmon.out");
}

TEST(any_damage_gives_a_profile_or_an_error_that_names_the_file)
{
    static const char original[] = "# note\na;b_[k];c 1.5\na;b 2 3\r\n[truncated];d\t-4\n";
    uint64_t seed = 1;
    int read = 0;
    for (int round = 0; round < 2000; round++) {
        char damaged[sizeof(original)];
        memcpy(damaged, original, sizeof(original));
        for (int i = 0; i < round % 12; i++) {
            char familiar = original[random_below(&seed, sizeof(original))];
            damaged[random_below(&seed, sizeof(damaged))] = i % 2 ? (char)random_next(&seed) : familiar;
        }
        struct error *error = read_text((struct text){damaged, random_below(&seed, sizeof(damaged))});
        read += !error;
        error_free(error);
    }
    assert_in_range(read, 100, 1900);
}

RUN_TESTS(cmocka_unit_test(chooses_a_writer_by_name_or_extension),
          cmocka_unit_test(names_the_formats_that_it_does_not_read), cmocka_unit_test(names_the_files_of_other_tools),
          cmocka_unit_test(any_damage_gives_a_profile_or_an_error_that_names_the_file))
