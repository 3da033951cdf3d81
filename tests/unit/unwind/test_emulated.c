/*
 * Walks an arm64 program at every instruction, in an emulator. The oracle uses no unwinding: it watches each call. The
 * test plays the kernel, which sends signals, and the processor's signing of return addresses.
 */
#include <inttypes.h>
#include <stdio.h>
#include <unicorn/unicorn.h>

#include "../unit.h"
#include "small_walk.h"

enum {
    MAX_DEPTH = 64,
    MAX_STEPS = 100000,
    IMAGE_BYTES = 16 << 20,
    STACK_BYTES = 256 << 10,
    SIGNAL_FRAME_BYTES = 4688,
    SIGNAL_REGISTERS_AT = 128 + 176 + 8, /* siginfo, the start of ucontext, and the fault's address */
    STEPS_BETWEEN_SIGNALS = 23,
};

#define STACK_AT UINT64_C(0x7f00000000)

struct scenario {
    const char *compile;
    uint64_t signature;
    double min_complete, min_small;
};

struct run {
    const struct scenario *scenario;
    uc_engine *engine;
    struct elf_file *file;
    struct unwind_module *module;
    struct walker *walker;
    struct registers now;
    uint64_t handler, trampoline, flags, calls[MAX_DEPTH];
    bool is_in_handler;
    size_t depth, steps, next_signal, signed_count, complete, small;
    uint8_t stack[STACK_BYTES];
};

static int emulator_number(int number)
{
    static const int last[] = {UC_ARM64_REG_X29, UC_ARM64_REG_X30, UC_ARM64_REG_SP, UC_ARM64_REG_PC};
    return number < AARCH64_FP ? UC_ARM64_REG_X0 + number : last[number - AARCH64_FP];
}

static struct code find_code(void *context, uint64_t address)
{
    const struct run *run = context;
    return (struct code){elf_file_is_code(run->file, address) ? CODE_ELF : CODE_NONE, run->module, address};
}

static void check_walk(struct run *run)
{
    uint64_t sp = run->now.values[AARCH64_SP], frames[MAX_DEPTH];
    struct stack_copy copy = {sp, run->stack + (sp - STACK_AT), STACK_AT + STACK_BYTES - sp};
    struct walk_input input = {run->now, .copies = &copy, .copy_count = 1, .find_code = find_code, .context = run};
    struct walk_result result = unwind_walk(run->walker, &input, frames, MAX_DEPTH);
    bool is_true = result.count == run->depth + 1 || (result.truncation && result.count <= run->depth);
    for (size_t i = 1; is_true && i < result.count; i++)
        is_true = frames[i] == run->calls[run->depth - i];
    if (!is_true || (result.truncation && getenv("SHOW_TRUNCATED")))
        print_message("at %" PRIx64 ": %zu frames of %zu, to %" PRIx64 "\n", run->now.values[AARCH64_PC], result.count,
                      run->depth + 1, frames[result.count - 1]);
    assert_true(is_true);
    run->complete += !result.truncation;
    /* The small rules are told which bits hold a signature. The full walker has to find out. */
    if (!(run->scenario->signature & ~AARCH64_SIGNATURE_BITS))
        run->small += assert_small_walk_agrees(run->walker, &input, frames, result);
}

static void push_call(struct run *run, uint64_t frame)
{
    assert_true(run->depth + 1 < MAX_DEPTH);
    run->calls[run->depth++] = frame;
}

static void send_signal(struct run *run)
{
    uint64_t *values = run->now.values, sp = values[AARCH64_SP] - SIGNAL_FRAME_BYTES;
    memcpy(run->stack + (sp - STACK_AT) + SIGNAL_REGISTERS_AT, values, sizeof(run->now.values));
    push_call(run, values[AARCH64_PC] | FRAME_EXACT);
    push_call(run, run->trampoline | FRAME_EXACT);
    values[AARCH64_SP] = sp;
    values[AARCH64_LR] = run->trampoline;
    values[AARCH64_PC] = run->handler;
    run->is_in_handler = true;
}

static void make_system_call(struct run *run)
{
    uint64_t *values = run->now.values;
    if (run->is_in_handler) {
        memcpy(values, run->stack + (values[AARCH64_SP] - STACK_AT) + SIGNAL_REGISTERS_AT, sizeof(run->now.values));
        uc_reg_write(run->engine, UC_ARM64_REG_NZCV, &run->flags);
        run->depth--;
        run->is_in_handler = false;
        run->next_signal = run->steps + STEPS_BETWEEN_SIGNALS;
    } else {
        run->handler = values[0];
        run->trampoline = values[1];
        values[AARCH64_PC] += 4;
    }
}

static void emulate_instruction(struct run *run)
{
    uint64_t *values = run->now.values;
    for (int number = 0; number < AARCH64_PC; number++)
        uc_reg_write(run->engine, emulator_number(number), &values[number]);
    assert_int_equal(uc_emu_start(run->engine, values[AARCH64_PC], 0, 0, 1), UC_ERR_OK);
    for (int number = 0; number <= AARCH64_PC; number++)
        uc_reg_read(run->engine, emulator_number(number), &values[number]);
}

/* False at the program's end. */
static bool take_step(struct run *run)
{
    uint64_t *values = run->now.values, pc = values[AARCH64_PC];
    uint32_t word;
    assert_int_equal(uc_mem_read(run->engine, pc, &word, sizeof(word)), UC_ERR_OK);
    if (word == 0xd4200000) /* brk #0 */
        return false;
    if (word == 0xd4000001) {
        make_system_call(run);
    } else if (run->handler && !run->is_in_handler && run->steps >= run->next_signal) {
        uc_reg_read(run->engine, UC_ARM64_REG_NZCV, &run->flags);
        send_signal(run);
    } else {
        emulate_instruction(run);
        if (word == 0xd503233f || word == 0xd50323bf) { /* paciasp, autiasp */
            values[AARCH64_LR] ^= run->scenario->signature;
            run->signed_count++;
        } else if (word >> 26 == 0x25 || word >> 10 == 0x358fc0) { /* bl, blr */
            push_call(run, pc + 4);
        } else if (word == 0xd65f03c0) { /* ret */
            run->depth--;
        }
    }
    return true;
}

static void load_program(struct run *run)
{
    char path[] = "/tmp/dwell-emulated-XXXXXX", command[1024];
    close(mkstemp(path));
    snprintf(command, sizeof(command), "%s -static -nostdlib -ffreestanding -fno-stack-protector -fno-pie -o %s %s",
             run->scenario->compile, path, PROGRAM_SOURCE);
    int status = system(command); /* NOLINT(cert-env33-c) */
    struct error *error = status ? NULL : elf_file_open(path, &run->file);
    unlink(path);
    assert_int_equal(status, 0);
    assert_ok(error);

    assert_int_equal(uc_open(UC_ARCH_ARM64, UC_MODE_ARM, &run->engine), UC_ERR_OK);
    assert_int_equal(uc_mem_map(run->engine, 0, IMAGE_BYTES, UC_PROT_ALL), UC_ERR_OK);
    assert_int_equal(uc_mem_map_ptr(run->engine, STACK_AT, STACK_BYTES, UC_PROT_READ | UC_PROT_WRITE, run->stack),
                     UC_ERR_OK);
    size_t count;
    const Elf64_Phdr *segments = elf_file_segments(run->file, &count);
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++)
        if (segment->p_type == PT_LOAD)
            uc_mem_write(run->engine, segment->p_vaddr, elf_file_contents(run->file).bytes + segment->p_offset,
                         segment->p_filesz);
    run->now = (struct registers){.known = REGISTER_BIT(AARCH64_REGISTER_COUNT) - 1, .isa = ISA_AARCH64};
    run->now.values[AARCH64_PC] = elf_file_header(run->file)->e_entry;
    run->now.values[AARCH64_SP] = STACK_AT + STACK_BYTES - 64;
    const uint64_t arguments[] = {1, STACK_AT + STACK_BYTES - 8, 0};
    memcpy(run->stack + STACK_BYTES - 64, arguments, sizeof(arguments));
}

static void check(struct scenario scenario)
{
    char command[256];
    int name_length = (int)strcspn(scenario.compile, " ");
    snprintf(command, sizeof(command), "command -v %.*s >/dev/null && command -v ld.lld >/dev/null", name_length,
             scenario.compile);
    if (system(command)) { /* NOLINT(cert-env33-c) */
        print_message("skipped: needs %.*s and ld.lld\n", name_length, scenario.compile);
        skip();
    }
    AUTO_FREE struct run *run = calloc(1, sizeof(*run));
    assert_non_null(run);
    run->scenario = &scenario;
    load_program(run);
    assert_ok(unwind_module_create(run->file, NULL, &run->module));
    assert_ok(walker_create(&run->walker));
    do
        check_walk(run);
    while (++run->steps < MAX_STEPS && take_step(run));

    print_message("%zu instructions, %zu complete, %zu by small rules\n", run->steps, run->complete, run->small);
    walker_destroy(run->walker);
    unwind_module_destroy(run->module);
    elf_file_close(run->file);
    uc_close(run->engine);
    assert_in_range(run->steps, 1000, MAX_STEPS - 1);
    assert_int_equal(run->signed_count > 0, scenario.signature != 0);
    assert_true((double)run->complete >= scenario.min_complete * (double)run->steps);
    assert_true((double)run->small >= scenario.min_small * (double)run->steps);
}

#define TARGET " --target=aarch64-linux-gnu -fuse-ld=lld"
#define WITH_CFI " -fasynchronous-unwind-tables"
#define WITHOUT_CFI " -fno-asynchronous-unwind-tables -fno-unwind-tables"
#define SIGNED " -mbranch-protection=standard"

TEST(without_frame_pointers)
{
    check((struct scenario){"clang-16" TARGET WITH_CFI " -O2 -fomit-frame-pointer", 0, 1, 1});
}

TEST(signed_return_addresses)
{
    check((struct scenario){"clang-16" TARGET WITH_CFI SIGNED " -O2", UINT64_C(0x005b) << 48, 1, 1});
}

TEST(signatures_above_39_bits_of_address)
{
    check((struct scenario){"clang-16" TARGET WITH_CFI SIGNED " -O2", UINT64_C(0xa5b7) << 39, 1, 0});
}

TEST(without_cfi)
{
    check((struct scenario){"clang-16" TARGET WITHOUT_CFI " -O2 -fomit-frame-pointer", 0, 0.995, 0.99});
}

TEST(without_cfi_or_optimisation)
{
    check((struct scenario){"clang-16" TARGET WITHOUT_CFI " -O0", 0, 0.995, 0.99});
}

TEST(an_entry_point_that_jumps_as_musls_does)
{
    check((struct scenario){"clang-16" TARGET WITHOUT_CFI " -O2 -DENTER='\"b\"'", 0, 0.99, 0.85});
}

TEST(cfi_that_leaves_out_prologues_and_epilogues)
{
    check((struct scenario){"clang-14" TARGET WITH_CFI " -O2", 0, 1, 0.99});
}

TEST(built_by_gcc)
{
    check((struct scenario){"aarch64-linux-gnu-gcc" WITH_CFI SIGNED " -O2", UINT64_C(0x0021) << 48, 1, 1});
}

RUN_TESTS(cmocka_unit_test(without_frame_pointers), cmocka_unit_test(signed_return_addresses),
          cmocka_unit_test(signatures_above_39_bits_of_address), cmocka_unit_test(without_cfi),
          cmocka_unit_test(without_cfi_or_optimisation), cmocka_unit_test(cfi_that_leaves_out_prologues_and_epilogues),
          cmocka_unit_test(an_entry_point_that_jumps_as_musls_does), cmocka_unit_test(built_by_gcc))
