#include <stdio.h>

#include "../unit.h"
#include "elf_image.h"
#include "object/plt.h"

struct table {
    struct elf_image image;
    struct elf_file *file;
    struct symbols *symbols;
};

static void table_deinit(struct table *table)
{
    symbols_destroy(table->symbols);
    elf_file_close(table->file);
    image_deinit(&table->image);
}

/* With a `hash_tag` the symbols are dynamic, and the file has no section headers. */
static struct table table_of(int64_t hash_tag, const struct image_symbol *symbols)
{
    struct table table;
    image_init(&table.image);
    if (hash_tag)
        image_add_dynsym(&table.image, symbols, hash_tag);
    else
        image_add_symtab(&table.image, symbols);
    Elf64_Ehdr *header = image_finish(&table.image);
    if (hash_tag)
        header->e_shoff = 0;
    table.file = image_open(&table.image);
    assert_ok(symbols_create(table.file, NULL, &table.symbols));
    return table;
}

static bool is_named(const struct symbols *symbols, uint64_t offset, const char *name)
{
    struct symbol symbol;
    if (!symbols_find(symbols, IMAGE_TEXT + offset, &symbol))
        return name == NULL;
    return name && text_equal(symbol.name, text_of(name));
}

TEST(a_symbol_keeps_to_its_size)
{
    CLEANUP(table_deinit)
    struct table table =
        table_of(0, SYMBOLS(FUNCTION("late", 0x40, 8), FUNCTION("early", 0x10, 8), FUNCTION("bare", 0x20, 0)));
    assert_false(symbols_stripped(table.symbols));
    assert_true(is_named(table.symbols, 0x0f, NULL));
    assert_true(is_named(table.symbols, 0x10, "early"));
    assert_true(is_named(table.symbols, 0x17, "early"));
    assert_true(is_named(table.symbols, 0x18, NULL));
    assert_true(is_named(table.symbols, 0x21, NULL));
    assert_true(is_named(table.symbols, 0x47, "late"));
    assert_true(is_named(table.symbols, 0x48, NULL));
}

TEST(only_code_has_names)
{
    const struct image_symbol symbols[] = {
        {"resolver", IMAGE_TEXT, 8, STT_GNU_IFUNC},
        {"assembly", IMAGE_TEXT + 0x10, 8, STT_NOTYPE},
        {"constants", IMAGE_TEXT + 0x20, 8, STT_OBJECT},
        {"imported", IMAGE_TEXT + 0x30, 8, STT_FUNC, .undefined = true},
        {"endless", IMAGE_TEXT + 0x40, UINT64_MAX, STT_FUNC},
        {"data_label", IMAGE_TEXT + 0x10000, 8, STT_NOTYPE},
        {0},
    };
    CLEANUP(table_deinit) struct table table = table_of(0, symbols);
    assert_true(is_named(table.symbols, 0, "resolver"));
    assert_true(is_named(table.symbols, 0x10, "assembly"));
    for (size_t i = 2; symbols[i].name; i++)
        assert_true(is_named(table.symbols, symbols[i].elf_vaddr - IMAGE_TEXT, NULL));
}

#define ALIAS(name, binding)                         \
    {                                                \
        name, IMAGE_TEXT, 8, STT_FUNC, STB_##binding \
    }

TEST(the_public_alias_wins_in_any_order)
{
    static const struct {
        const char *expected;
        struct image_symbol aliases[3];
    } cases[] = {
        {"write", {ALIAS("__GI___libc_write", LOCAL), ALIAS("__write", WEAK), ALIAS("write", WEAK)}},
        {"calloc", {ALIAS("__calloc", LOCAL), ALIAS("__libc_calloc", GLOBAL), ALIAS("calloc", WEAK)}},
        {"free", {ALIAS("cfree@GLIBC_2.2.5", GLOBAL), ALIAS("__libc_free", GLOBAL), ALIAS("free", GLOBAL)}},
        {"lseek", {ALIAS("llseek@GLIBC_2.2.5", GLOBAL), ALIAS("lseek64", WEAK), ALIAS("lseek", WEAK)}},
        {"clone3", {ALIAS("__GI___clone3", LOCAL), ALIAS("__clone3", LOCAL), ALIAS("clone3", LOCAL)}},
        {"strchr", {ALIAS("index", WEAK), ALIAS("strchr_ifunc", LOCAL), ALIAS("strchr", GLOBAL)}},
        {"__vdso_time", {ALIAS("time", WEAK), ALIAS("__vdso_time", GLOBAL), ALIAS("do_time", LOCAL)}},
        {"strtol", {ALIAS("strtoq", WEAK), ALIAS("strtoll", WEAK), ALIAS("strtol", WEAK)}},
        {"__libc_start_main",
         {ALIAS("__libc_start_main_impl", LOCAL), ALIAS("start", LOCAL),
          ALIAS("__libc_start_main@@GLIBC_2.34", GLOBAL)}},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        for (size_t first = 0; first < 3; first++) {
            const struct image_symbol *aliases = cases[i].aliases;
            CLEANUP(table_deinit)
            struct table table =
                table_of(0, SYMBOLS(aliases[first], aliases[(first + 1) % 3], aliases[(first + 2) % 3]));
            if (!is_named(table.symbols, 4, cases[i].expected))
                fail_msg("%s was not chosen", cases[i].expected);
        }
    }
}

TEST(dynamic_symbols_need_no_section_headers)
{
    const int64_t hash_tags[] = {DT_HASH, DT_GNU_HASH};
    const struct image_symbol symbols[] = {
        {"old", IMAGE_TEXT, 8, STT_FUNC, STB_GLOBAL, .hidden_version = true},
        ALIAS("current", WEAK),
        FUNCTION("last", 0x20, 8),
        {0},
    };
    for (size_t i = 0; i < ARRAY_SIZE(hash_tags); i++) {
        CLEANUP(table_deinit) struct table table = table_of(hash_tags[i], symbols);
        assert_true(symbols_stripped(table.symbols));
        assert_true(is_named(table.symbols, 0, "current"));
        assert_true(is_named(table.symbols, 0x20, "last"));
    }
}

TEST(a_debug_file_adds_its_names)
{
    CLEANUP(table_deinit) struct table binary = table_of(DT_GNU_HASH, SYMBOLS(FUNCTION("exported", 0, 8)));
    CLEANUP(table_deinit) struct table debug = table_of(0, SYMBOLS(FUNCTION("internal", 0x10, 8)));
    CLEANUP(symbols_destroy_pointer) struct symbols *both = NULL, *neither = NULL;
    assert_ok(symbols_create(binary.file, debug.file, &both));
    assert_false(symbols_stripped(both));
    assert_true(is_named(both, 0, "exported") && is_named(both, 0x10, "internal"));
    assert_ok(symbols_create(NULL, NULL, &neither));
    assert_true(symbols_stripped(neither) && is_named(neither, 0, NULL));
}

TEST(overlapping_symbols_agree_with_a_linear_search)
{
    uint64_t seed = 1;
    for (unsigned round = 0; round < 60; round++) {
        /* The stride makes the addresses differ in each of the sort's digits in turn. */
        uint64_t stride = UINT64_C(1) << (round % 50);
        char names[100][4];
        struct image_symbol symbols[ARRAY_SIZE(names) + 1] = {0};
        for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
            snprintf(names[i], sizeof(names[i]), "f%02zu", i);
            uint64_t size = random_below(&seed, i % 10 ? 6 : 80);
            symbols[i] = (struct image_symbol)FUNCTION(names[i], random_below(&seed, 300) * stride, size);
        }
        CLEANUP(table_deinit) struct table table = table_of(0, symbols);
        for (uint64_t step = 0; step < 800; step++) {
            uint64_t offset = step / 2 * stride + step % 2 * 3;
            const struct image_symbol *innermost = NULL;
            for (const struct image_symbol *symbol = symbols; symbol->name; symbol++)
                if (IMAGE_TEXT + offset - symbol->elf_vaddr < symbol->size &&
                    (!innermost || symbol->elf_vaddr > innermost->elf_vaddr))
                    innermost = symbol;
            assert_true(is_named(table.symbols, offset, innermost ? innermost->name : NULL));
        }
    }
}

static void build_full_image(struct elf_image *image)
{
    image_init(image);
    image_add_build_id(image, "1234", true);
    image_add_dynsym(image, SYMBOLS(FUNCTION("one", 0, 8), FUNCTION("two", 8, 8)), DT_GNU_HASH);
    image_add_symtab(image, SYMBOLS(FUNCTION("one", 0, 8), FUNCTION("three", 16, 8), FUNCTION("label", 24, 0)));
    /* Two short stubs, whose slots are 0x100 past the ends of their jumps. Only the second has a relocation. */
    static const char stubs[] = "\xff\x25\0\1\0\0\x66\x90\xff\x25\0\1\0\0\x66\x90";
    uint64_t second_stub = image_add_section(image, ".plt.got", SHT_PROGBITS, stubs, 16)->sh_addr + 8;
    Elf64_Rela relocation = {second_stub + 6 + 0x100, ELF64_R_INFO(2, R_X86_64_GLOB_DAT)};
    image_add_section(image, ".rela.dyn", SHT_RELA, &relocation, sizeof(relocation));
    image_add_compressed(image, ".zlib", 1, "some frames", 11);
    image_add_compressed(image, ".zstd", 2, "some frames", 11);
    image_finish(image);
}

static void assert_within(const void *bytes, size_t size, const char *file_bytes, size_t file_size)
{
    size_t offset = (size_t)((const char *)bytes - file_bytes);
    assert_true(offset <= file_size && size <= file_size - offset);
}

/* Asks a file everything, and returns how many addresses have a name. The copy is exact, for the sanitizer's sake. */
static unsigned read_everything(const char *original, size_t size, bool names_are_true)
{
    AUTO_FREE char *bytes = memcpy(malloc(size ? size : 1), original, size);
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    CLEANUP(error_free_pointer) struct error *error = elf_file_from_memory(bytes, size, "image", &file);
    if (error) {
        assert_true(string_starts_with(error->message, "image: "));
        return 0;
    }

    struct elf_section section;
    uint64_t elf_vaddr;
    if (elf_file_stored_section(file, ".text", &section))
        assert_within(section.bytes, section.size, bytes, size);
    if (elf_file_bytes_at(file, IMAGE_TEXT, &section))
        assert_within(section.bytes, section.size, bytes, size);
    elf_file_section(file, ".zlib", &section);
    elf_file_section(file, ".zstd", &section);
    elf_file_mapping_vaddr(file, 0, 4 * KIB, &elf_vaddr);

    CLEANUP(symbols_destroy_pointer) struct symbols *symbols = NULL;
    assert_ok(symbols_create(file, NULL, &symbols));
    static const char *const truth[] = {"one", "two", "three", "label"};
    unsigned named = 0;
    for (size_t i = 0; i < ARRAY_SIZE(truth); i++) {
        struct symbol symbol;
        elf_vaddr = IMAGE_TEXT + 8 * i;
        if (!symbols_find(symbols, elf_vaddr, &symbol) && !symbols_find_label(symbols, elf_vaddr, false, &symbol))
            continue;
        assert_within(symbol.name.bytes, symbol.name.length, bytes, size);
        assert_true(!names_are_true || (text_equal(symbol.name, text_of(truth[i]))));
        named++;
    }

    struct plt plt;
    struct symbol target;
    plt_init(&plt, file);
    for (uint64_t offset = 0; offset < 16 && elf_file_section(file, ".plt.got", &section); offset += 7) {
        if (plt_find(&plt, symbols, section.elf_vaddr + offset, &target)) {
            assert_within(target.name.bytes, target.name.length, bytes, size);
            assert_true(!names_are_true || text_equal(target.name, text_of("two")));
            named++;
        }
    }
    return named;
}

TEST(a_cut_file_gives_fewer_names_and_no_wrong_one)
{
    CLEANUP(image_deinit) struct elf_image image;
    build_full_image(&image);
    for (size_t size = 0; size < image.bytes.length - 1; size++)
        assert_in_range(read_everything(image.bytes.bytes, size, true), 0, 2);
    assert_int_equal(read_everything(image.bytes.bytes, image.bytes.length - 1, true), 2);
    assert_int_equal(read_everything(image.bytes.bytes, image.bytes.length, true), 5);
}

TEST(a_mutated_file_is_read_within_bounds)
{
    CLEANUP(image_deinit) struct elf_image image;
    build_full_image(&image);
    size_t size = image.bytes.length;
    const uint64_t edges[] = {0,         1,          size - 1,  size,           0xffff,
                              INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_MAX - 7, UINT64_MAX};
    AUTO_FREE char *bytes = malloc(size);
    uint64_t seed = 2;
    unsigned intact = 0, rounds = 30000;
    for (unsigned round = 0; round < rounds; round++) {
        memcpy(bytes, image.bytes.bytes, size);
        for (unsigned i = 0; i <= round % 8; i++) {
            uint64_t value = i % 2 ? random_next(&seed) : edges[random_below(&seed, ARRAY_SIZE(edges))];
            memcpy(bytes + random_below(&seed, size - 7), &value, (size_t)1 << random_below(&seed, 4));
        }
        intact += read_everything(bytes, size, false) == 5;
    }
    assert_in_range(intact, rounds / 10, rounds - rounds / 10);
}

TEST(an_answer_says_how_far_it_holds)
{
    CLEANUP(table_deinit)
    struct table table =
        table_of(0, SYMBOLS(FUNCTION("outer", 0x10, 0x40), FUNCTION("o", 0x10, 4), FUNCTION("inner", 0x20, 8)));
    const uint64_t edges[] = {0x10, 0x14, 0x20, 0x28, 0x50};
    for (size_t i = 0; i + 1 < ARRAY_SIZE(edges); i++) {
        struct symbol symbol;
        assert_true(symbols_find(table.symbols, IMAGE_TEXT + edges[i], &symbol));
        assert_int_equal(symbol.until_elf_vaddr, IMAGE_TEXT + edges[i + 1]);
    }
}

RUN_TESTS(cmocka_unit_test(a_symbol_keeps_to_its_size), cmocka_unit_test(only_code_has_names),
          cmocka_unit_test(the_public_alias_wins_in_any_order),
          cmocka_unit_test(dynamic_symbols_need_no_section_headers), cmocka_unit_test(a_debug_file_adds_its_names),
          cmocka_unit_test(overlapping_symbols_agree_with_a_linear_search),
          cmocka_unit_test(a_cut_file_gives_fewer_names_and_no_wrong_one),
          cmocka_unit_test(a_mutated_file_is_read_within_bounds), cmocka_unit_test(an_answer_says_how_far_it_holds))
