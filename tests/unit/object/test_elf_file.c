#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "../scratch_folder.h"
#include "elf_image.h"
#include "object/debug_file.h"

static void assert_refused(const void *bytes, size_t size, const char *why)
{
    struct elf_file *file;
    assert_error(elf_file_from_memory(bytes, size, "image", &file), why);
}

TEST(says_why_a_file_is_refused)
{
    IMAGE(image);
    Elf64_Ehdr *header = image_finish(&image);
    assert_refused(NULL, 0, "image: not an ELF file");
    assert_refused("#!/bin/sh\n", 10, "not an ELF file");
    assert_refused(header, 40, "ends inside its ELF header");
    assert_refused(header, 80, "ends before its program headers");
    header->e_phnum = 5000;
    assert_refused(header, image.bytes.length, "limit of 4096");
    header->e_ident[EI_DATA] = ELFDATA2MSB;
    assert_refused(header, image.bytes.length, "big-endian");
    header->e_ident[EI_CLASS] = ELFCLASS32;
    assert_refused(header, sizeof(Elf32_Ehdr), "32-bit");
}

TEST(opens_only_regular_files)
{
    CLEANUP(scratch_deinit) struct scratch scratch;
    scratch_init(&scratch);
    struct elf_file *file;
    assert_int_equal(mkfifo(scratch_path(&scratch, "fifo"), 0600), 0);
    assert_error(elf_file_open(scratch.path, &file), "fifo: not a regular file");
    assert_error(elf_file_open("/dev/zero", &file), "not a regular file");
    assert_error(elf_file_open(scratch.root, &file), "Is a directory");
    assert_error(elf_file_open(scratch_path(&scratch, "absent"), &file), "absent: No such file");
    assert_error(elf_file_open(scratch_write(&scratch, "empty", text_of("")), &file), "empty: not an ELF file");
}

TEST(finds_sections_by_whole_name)
{
    IMAGE(image);
    uint64_t elf_vaddr = image_add_section(&image, ".data.rel", SHT_PROGBITS, "abc", 3)->sh_addr;
    image_add_section(&image, ".bss", SHT_NOBITS, "abc", 3);
    image_add_section(&image, ".long", SHT_PROGBITS, "abc", 3)->sh_size = UINT64_MAX;
    image_finish(&image);
    CLEANUP(elf_file_close_pointer) struct elf_file *file = image_open(&image);

    struct elf_section section;
    assert_true(elf_file_section(file, ".data.rel", &section));
    assert_int_equal(section.size, 3);
    assert_int_equal(section.elf_vaddr, elf_vaddr);
    assert_memory_equal(section.bytes, "abc", 3);
    assert_true(elf_file_bytes_at(file, elf_vaddr + 1, &section));
    assert_memory_equal(section.bytes, "bc", 2);
    assert_false(elf_file_bytes_at(file, IMAGE_BASE - 1, &section));
    assert_false(elf_file_section(file, ".data", &section));
    assert_false(elf_file_section(file, ".bss", &section));
    assert_false(elf_file_section(file, ".long", &section));
    assert_false(elf_file_incomplete(file));
}

TEST(reads_extended_numbering)
{
    IMAGE(image);
    for (int i = 0; i < 70000; i++)
        image_add_section(&image, ".filler", SHT_PROGBITS, "", 0);
    image_add_section(&image, ".last", SHT_PROGBITS, "z", 1);
    size_t count = image.sections.count + 1;
    image.sections.items[0] = (Elf64_Shdr){.sh_size = count, .sh_link = (uint32_t)count - 1, .sh_info = 1};
    Elf64_Ehdr *header = image_finish(&image);
    header->e_shnum = 0;
    header->e_shstrndx = SHN_XINDEX;
    header->e_phnum = PN_XNUM;

    CLEANUP(elf_file_close_pointer) struct elf_file *file = image_open(&image);
    struct elf_section section;
    assert_true(elf_file_section(file, ".last", &section));
    assert_int_equal(section.bytes[0], 'z');
    assert_true(elf_file_is_code(file, IMAGE_TEXT));
}

TEST(finds_the_build_id_by_segment_or_section)
{
    for (int by_segment = 0; by_segment < 2; by_segment++) {
        IMAGE(image);
        image_add_build_id(&image, "\x01\xab\x00\xff", by_segment);
        Elf64_Ehdr *header = image_finish(&image);
        if (by_segment)
            header->e_shoff = 0;
        CLEANUP(elf_file_close_pointer) struct elf_file *file = image_open(&image);
        assert_string_equal(elf_file_build_id(file), "01ab00ff");
    }
}

TEST(expands_compressed_sections_within_the_limit)
{
    AUTO_FREE char *zeroes = calloc(4, MIB);
    for (uint32_t type = 1; type <= 2; type++) {
        IMAGE(image);
        image_add_compressed(&image, ".good", type, "some frames", 11);
        image_add_compressed(&image, ".cut", type, "some frames", 11)->sh_size -= 5;
        image_add_compressed(&image, ".dense", type, zeroes, MIB);
        image_add_compressed(&image, ".bomb", type, zeroes, 4 * MIB);
        size_t liar = image_add_compressed(&image, ".liar", type, "some frames", 11)->sh_offset;
        image.bytes.bytes[liar + offsetof(Elf64_Chdr, ch_size)]++;
        image_finish(&image);

        CLEANUP(elf_file_close_pointer) struct elf_file *file = image_open(&image);
        struct elf_section section, again;
        assert_true(elf_file_section(file, ".good", &section));
        assert_true(elf_file_section(file, ".good", &again));
        assert_int_equal(section.size, 11);
        assert_memory_equal(section.bytes, "some frames", 11);
        assert_ptr_equal(section.bytes, again.bytes);
        assert_true(elf_file_section(file, ".dense", &section));
        assert_false(elf_file_section(file, ".cut", &section));
        assert_false(elf_file_section(file, ".bomb", &section));
        assert_false(elf_file_section(file, ".liar", &section));
    }
}

#define LOAD(flags, offset, vaddr, size)             \
    {                                                \
        PT_LOAD, flags, offset, vaddr, 0, size, size \
    }

TEST(places_mappings_for_each_linker)
{
    static const struct {
        Elf64_Phdr segments[3];
        uint64_t file_offset, size, elf_vaddr;
    } cases[] = {
        /* GNU ld, without PIE */
        {{LOAD(PF_R, 0, 0x400000, 0x500), LOAD(PF_X, 0x1000, 0x401000, 0x2100)}, 0x1000, 0x3000, 0x401000},
        /* lld and mold: the code's first page is also the last of the segment before, and the first of the next */
        {{LOAD(PF_R, 0, 0, 0x5f4), LOAD(PF_X, 0x600, 0x1600, 0x200), LOAD(PF_W, 0x800, 0x2800, 9)}, 0, 0x1000, 0x1000},
        {{LOAD(PF_R, 0, 0, 0x35f4), LOAD(PF_X, 0x3600, 0x4600, 0x2000)}, 0x3000, 0x3000, 0x4000},
        /* aligned to 2 MiB in memory alone */
        {{LOAD(PF_R, 0, 0, 0x5f4), LOAD(PF_X, 0x600, 0x200600, 0x3000)}, 0, 0x4000, 0x200000},
        /* part of a segment, after mprotect() */
        {{LOAD(PF_R, 0, 0, 0x5f4), LOAD(PF_X, 0x600, 0x1600, 0x9000)}, 0x4000, 0x1000, 0x5000},
        /* two segments of code that share a page */
        {{LOAD(PF_X, 0, 0, 0x1200), LOAD(PF_X, 0x1200, 0x8200, 0x100)}, 0x1000, 0x1000, 0x8000},
        {{LOAD(PF_X, 0, 0, 0x1200), LOAD(PF_X, 0x1200, 0x8200, 0x100)}, 0, 0x2000, 0},
        /* the loader's first mapping, which reserves room for the whole library */
        {{LOAD(PF_X, 0, 0, 0x1200), LOAD(PF_W, 0x1200, 0x201200, 0x100)}, 0, 0x202000, 0},
        /* data that was made executable */
        {{LOAD(PF_X, 0, 0, 0x1000), LOAD(PF_W, 0x1000, 0x3000, 0x100)}, 0x1000, 0x1000, 0x3000},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        IMAGE(image);
        image.segments.count = 0;
        for (size_t j = 0; j < ARRAY_SIZE(cases[i].segments); j++)
            assert_true(VECTOR_PUSH(&image.segments, cases[i].segments[j]));
        image_finish(&image);
        CLEANUP(elf_file_close_pointer) struct elf_file *file = image_open(&image);
        uint64_t elf_vaddr;
        assert_true(elf_file_mapping_vaddr(file, cases[i].file_offset, cases[i].size, &elf_vaddr));
        assert_int_equal(elf_vaddr, cases[i].elf_vaddr);
        assert_false(elf_file_mapping_vaddr(file, 0x100000, 0x1000, &elf_vaddr));
        assert_false(elf_file_mapping_vaddr(file, 0x1000, UINT64_MAX, &elf_vaddr));
    }
}

/* A file whose section ".big" is 256 KiB of 'x'. */
static const char *write_image(struct scratch *scratch, const char *name, const char *build_id)
{
    IMAGE(image);
    image_add_build_id(&image, build_id, true);
    size_t offset = image_add_section(&image, ".big", SHT_PROGBITS, "", 0)->sh_offset;
    image.sections.items[image.sections.count - 1].sh_size = 256 * KIB;
    buffer_extend(&image.bytes, 256 * KIB);
    memset(image.bytes.bytes + offset, 'x', 256 * KIB);
    image_finish(&image);
    return scratch_write(scratch, name, buffer_text(&image.bytes));
}

static uint8_t last_byte(struct elf_section section)
{
    return *(const volatile uint8_t *)&section.bytes[section.size - 1];
}

TEST(a_file_that_shrinks_reads_as_zeroes)
{
    CLEANUP(scratch_deinit) struct scratch scratch;
    scratch_init(&scratch);
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    assert_ok(elf_file_open(write_image(&scratch, "a", "1234"), &file));
    struct elf_section big;
    assert_true(elf_file_section(file, ".big", &big));
    elf_file_release_pages(file);
    assert_int_equal(last_byte(big), 'x');
    struct stat before;
    assert_int_equal(stat(scratch.path, &before), 0);

    assert_int_equal(truncate(scratch.path, 2 * KIB), 0);
    assert_true(elf_file_changed(file));
    assert_int_equal(last_byte(big), 0);
    assert_int_equal(big.bytes[0], 'x');

    /* The zeroes stay, even if the file comes back as it was. */
    write_image(&scratch, "a", "1234");
    assert_int_equal(utimensat(AT_FDCWD, scratch.path, (struct timespec[]){before.st_atim, before.st_mtim}, 0), 0);
    assert_true(elf_file_changed(file));
}

TEST(other_bus_errors_are_not_hidden)
{
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGBUS, SIG_DFL);
        alarm(10);
        struct elf_file *file;
        if (elf_file_open("/proc/self/exe", &file) != NULL)
            _exit(1);
        const volatile char *empty = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, memfd_create("empty", 0), 0);
        _exit(*empty);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
    assert_int_equal(WTERMSIG(status), SIGBUS);
}

TEST(only_new_contents_are_a_change)
{
    CLEANUP(scratch_deinit) struct scratch scratch;
    scratch_init(&scratch);
    const struct timespec old[] = {{1, 0}, {1, 0}};
    const char *const names[] = {"moved", "written", "copied over"};
    struct elf_file *files[ARRAY_SIZE(names)];
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        assert_int_equal(utimensat(AT_FDCWD, write_image(&scratch, names[i], "1234"), old, 0), 0);
        assert_ok(elf_file_open(scratch.path, &files[i]));
    }

    AUTO_CLOSE int folder = open(scratch.root, O_PATH | O_CLOEXEC);
    assert_int_equal(fchmodat(folder, "moved", 0400, 0), 0);
    assert_int_equal(renameat(folder, "moved", folder, "elsewhere"), 0);
    assert_int_equal(unlinkat(folder, "elsewhere", 0), 0);
    write_image(&scratch, "written", "1234");
    assert_int_equal(utimensat(AT_FDCWD, write_image(&scratch, "copied over", "5678"), old, 0), 0);

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        assert_int_equal(elf_file_changed(files[i]), i > 0);
        elf_file_close(files[i]);
    }
}

TEST(reads_the_vdso)
{
    if (!getauxval(AT_SYSINFO_EHDR)) {
        print_message("this kernel maps no vDSO\n");
        skip();
    }
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    assert_ok(elf_file_open_vdso(&file));
    struct elf_section text;
    assert_true(elf_file_section(file, ".text", &text));
    assert_true(elf_file_is_code(file, text.elf_vaddr));
    assert_false(elf_file_incomplete(file) || elf_file_changed(file));
}

static void assert_found(struct elf_file *found, const char *part_of_path)
{
    assert_non_null(found);
    assert_non_null(strstr(elf_file_path(found), part_of_path));
    elf_file_close(found);
}

TEST(debug_files_must_have_the_build_id)
{
    CLEANUP(scratch_deinit) struct scratch scratch;
    scratch_init(&scratch);
    write_image(&scratch, "stale/.build-id/31/323334.debug", "9999");
    write_image(&scratch, "fresh/.build-id/31/323334.debug", "1234");
    write_image(&scratch, "usr/lib/debug/.build-id/31/323334.debug", "1234");
    write_image(&scratch, "bin/app", "1234");
    AUTO_FREE char *stale = strdup(scratch_path(&scratch, "stale"));
    const char *const directories[] = {stale, scratch_path(&scratch, "fresh")};

    assert_null(debug_file_find(&(struct debug_search){directories, 1}, "31323334"));
    const struct debug_search both = {directories, 2, scratch.root}, sysroot = {.sysroot = scratch.root};
    assert_found(debug_file_find(&both, "31323334"), "/fresh/");
    assert_found(debug_file_find(&sysroot, "31323334"), "/usr/lib/debug/");
    assert_found(debug_file_find_binary(&sysroot, "/bin/app", "31323334"), "/bin/app");
    assert_null(debug_file_find_binary(&sysroot, "/bin/app", "39393939"));
    assert_null(debug_file_find(&both, ""));
}

TEST(many_small_bombs_share_one_limit)
{
    AUTO_FREE char *zeroes = calloc(1, MIB);
    IMAGE(image);
    for (int i = 0; i < 40; i++)
        image_add_compressed(&image, ".dense", 2, zeroes, MIB);
    image_finish(&image);
    CLEANUP(elf_file_close_pointer) struct elf_file *file = image_open(&image);
    size_t expanded = 0;
    for (size_t index = 2; index < 42; index++)
        expanded += elf_file_section_at(file, index, &(struct elf_section){0});
    assert_int_equal(expanded, 16);
}

RUN_TESTS(cmocka_unit_test(says_why_a_file_is_refused), cmocka_unit_test(opens_only_regular_files),
          cmocka_unit_test(finds_sections_by_whole_name), cmocka_unit_test(reads_extended_numbering),
          cmocka_unit_test(finds_the_build_id_by_segment_or_section),
          cmocka_unit_test(expands_compressed_sections_within_the_limit),
          cmocka_unit_test(places_mappings_for_each_linker), cmocka_unit_test(a_file_that_shrinks_reads_as_zeroes),
          cmocka_unit_test(other_bus_errors_are_not_hidden), cmocka_unit_test(only_new_contents_are_a_change),
          cmocka_unit_test(reads_the_vdso), cmocka_unit_test(debug_files_must_have_the_build_id),
          cmocka_unit_test(many_small_bombs_share_one_limit))
