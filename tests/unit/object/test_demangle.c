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

RUN_TESTS(cmocka_unit_test(demangles_without_parameters_or_hashes), cmocka_unit_test(drops_the_suffixes_of_clones),
          cmocka_unit_test(leaves_other_names_alone), cmocka_unit_test(demangles_past_the_default_limit_of_libiberty),
          cmocka_unit_test(gives_up_on_endless_names))
