#include "../unit.h"
#include "pmu/cpu.h"

TEST(the_first_processor_is_identified)
{
    struct cpu_identity cpu = cpu_identity_parse(
        text_of("processor\t: 0\nvendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 17\nmodel name\t: AMD EPYC\n"
                "flags\t\t: fpu hypervisor sse\n\nprocessor\t: 1\nmodel\t\t: 99\n"));
    assert_int_equal(cpu.vendor, CPU_AMD);
    assert_int_equal(cpu.family, 25);
    assert_int_equal(cpu.model, 17);
    assert_string_equal(cpu.name, "AMD EPYC");
    assert_true(cpu.is_virtual);

    cpu = cpu_identity_parse(text_of("processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd0c\n"));
    assert_int_equal(cpu.vendor, CPU_ARM);
    assert_int_equal(cpu.family, 0x41);
    assert_int_equal(cpu.model, 0xd0c);
    assert_false(cpu.is_virtual);
}

TEST(a_list_of_cpus_is_read_and_written)
{
    struct cpu_mask mask;
    assert_true(cpu_mask_parse(text_of("0,2-3,4,63-64,8191"), &mask));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    cpu_mask_write(&text, &mask);
    assert_string_equal(buffer_string(&text), "0,2-4,63-64,8191");
    static const char *const bad[] = {"8192", "3-1", "1-", "-1", "a", "1,,2"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_false(cpu_mask_parse(text_of(bad[i]), &mask));
}

RUN_TESTS(cmocka_unit_test(the_first_processor_is_identified), cmocka_unit_test(a_list_of_cpus_is_read_and_written))
