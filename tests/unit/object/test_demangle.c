#include "../unit.h"
#include "object/demangle.h"

static void assert_reads(const char *symbol, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_printf(&name, ">");
    demangle(symbol, &name);
    assert_string_equal(buffer_string(&name) + 1, expected);
}

TEST(demangles_without_parameters_or_hashes)
{
    assert_reads("_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector<int, std::allocator<int> >::push_back");
    assert_reads("_ZN12_GLOBAL__N_14workEi.constprop.0.cold", "(anonymous namespace)::work");
    assert_reads("_ZZ4mainENKUlvE_clEv", "main::{lambda()#1}::operator()");
    assert_reads("_Znwm@plt", "operator new@plt");
    assert_reads("_Z5printIJidEEvDpT_", "print<int, double>");
    assert_reads("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
    assert_reads("_ZN3app13Pool$LT$T$GT$3run17h0123456789abcdefE", "app::Pool<T>::run");
    assert_reads("_ZN4core3fmt5write17h0123456789abcdefE.llvm.1234", "core::fmt::write");
    assert_reads("_RNvNtCs1234_3app4Grid4step", "app::Grid::step");
    assert_reads("_RNvNtCs1234_3app4Grid4step.llvm.99", "app::Grid::step");
}

TEST(each_style_shows_its_part_of_a_symbol)
{
    static const struct {
        const char *symbol, *simple, *full;
    } cases[] = {
        {"_ZN1fIL1E0EE1gEi", "f<(E)0>::g", "f<(E)0>::g(int)"},
        {"_ZNK5CacheIlLi4EEclEl", "Cache<long, 4>::operator()", "Cache<long, 4>::operator()(long) const"},
        {"_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()", "main::{lambda(int)#1}::operator()(int) const"},
        {"_Z3maxIiET_S0_S0_", "max<int>", "int max<int>(int, int)"},
        {"_Z4worki.isra.0.cold", "work", "work(int)"},
        {"_Znwm@plt", "operator new@plt", "operator new(unsigned long)@plt"},
        {"_ZN3app13Pool$LT$T$GT$3run17h0123456789abcdefE.llvm.12", "app::Pool<T>::run", "app::Pool<T>::run"},
        {"_RINvCs1234_3app4stepmE", "app::step::<u32>", "app::step::<u32>"},
        {"parse.cold", "parse", "parse"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *expected[] = {
            [DEMANGLE_SIMPLE] = cases[i].simple, [DEMANGLE_NONE] = cases[i].symbol, [DEMANGLE_FULL] = cases[i].full};
        for (enum demangle_style style = 0; style < ARRAY_SIZE(expected); style++) {
            CLEANUP(buffer_deinit) struct buffer name = {0};
            demangle_as(style, cases[i].symbol, &name);
            assert_string_equal(buffer_string(&name), expected[style]);
        }
    }
}

TEST(a_full_name_tells_a_clone)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    demangle_full("_Z4worki.cold", &name);
    demangle_full(" parse.cold", &name);
    assert_string_equal(buffer_string(&name), "work(int) [clone .cold] parse.cold");
}

TEST(drops_the_suffixes_of_clones)
{
    static const char *const clones[] = {"parse.cold",        "parse.cold.3",     "parse.isra.0",
                                         "parse.part.12",     "parse.lto_priv.0", "parse.llvm.8812345678901234567",
                                         "parse.constprop.0", "parse.localalias", "parse.part.0.isra.0.cold"};
    for (size_t i = 0; i < ARRAY_SIZE(clones); i++)
        assert_reads(clones[i], "parse");
}

TEST(leaves_other_names_alone)
{
    static const char *const names[] = {
        "",      "i",  "main.main", "pkg.func1.2", "main.part", "main.coldStart", "net/http.cold", "main.(*T).cold",
        ".cold", "_Z", "_Zebra",    "_RNvC3app",   "_Reset"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_reads(names[i], names[i]);
}

TEST(demangles_past_the_default_limit_of_libiberty)
{
    CLEANUP(buffer_deinit) struct buffer symbol = {0}, expected = {0};
    buffer_printf(&symbol, "_ZN");
    for (int i = 0; i < 100; i++) {
        buffer_printf(&symbol, "16a_long_name_%04d", i);
        buffer_printf(&expected, "a_long_name_%04d::", i);
    }
    buffer_printf(&symbol, "1fEv");
    buffer_printf(&expected, "f");
    assert_reads(buffer_string(&symbol), buffer_string(&expected));
}

/* f<A<T, T>>, where T is the same again 35 deep, by back references: 2^35 names in 300 bytes. */
static void assert_doubling_is_kept(const char *argument_prefix)
{
    CLEANUP(buffer_deinit) struct buffer symbol = {0};
    buffer_printf(&symbol, "_Z1fI%s1AI", argument_prefix);
    for (int i = 0; i < 35; i++)
        buffer_printf(&symbol, "S0_I");
    buffer_printf(&symbol, "iiE");
    for (int i = 0; i < 35; i++)
        buffer_printf(&symbol, "S%c_E", "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i]);
    buffer_printf(&symbol, "Evv");
    assert_reads(buffer_string(&symbol), buffer_string(&symbol));
}

TEST(gives_up_on_endless_names)
{
    assert_doubling_is_kept("");
    assert_doubling_is_kept("Dp");
    assert_reads("_RNvMINtC1a1bFGzzzzzzzzzz_EuEu1f", "_RNvMINtC1a1bFGzzzzzzzzzz_EuEu1f");

    static const char *const nestings[] = {"P", "J", "Z", "1AIRT_"};
    for (size_t i = 0; i < ARRAY_SIZE(nestings); i++) {
        for (size_t length = 8000; length < 100000; length *= 10) {
            CLEANUP(buffer_deinit) struct buffer symbol = {0};
            buffer_printf(&symbol, "_Z1fI");
            while (symbol.length < length)
                buffer_printf(&symbol, "%s", nestings[i]);
            assert_reads(buffer_string(&symbol), buffer_string(&symbol));
        }
    }
}

RUN_TESTS(cmocka_unit_test(demangles_without_parameters_or_hashes),
          cmocka_unit_test(each_style_shows_its_part_of_a_symbol), cmocka_unit_test(a_full_name_tells_a_clone),
          cmocka_unit_test(drops_the_suffixes_of_clones), cmocka_unit_test(leaves_other_names_alone),
          cmocka_unit_test(demangles_past_the_default_limit_of_libiberty), cmocka_unit_test(gives_up_on_endless_names))
