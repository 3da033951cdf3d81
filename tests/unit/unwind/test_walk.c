/* Walks of made-up stacks through made-up files. Each is repeated with the small rules. */
#include "../unit.h"
#include "image.h"
#include "object/cfi_opcodes.h"
#include "small_walk.h"

enum {
    ANONYMOUS_AT = 0x100000,
    UNREADABLE_AT = 0x200000,
    STACK_AT = 0x700000,
    STACK_WORDS = 1024,
};

/* The functions of the usual image. */
enum {
    FIRST,
    LEAF,
    PUSHES_FP,
    USES_FP,
    USES_R12,
    USES_RED_ZONE,
    LINKAGE_TABLE,
    POPS_RETURN_ADDRESS,
    DAMAGED,
    FUNCTION_COUNT
};

#define IN(function) (image_function(function) + 0x20)
#define SLOT(number) (STACK_AT + 8 * (uint64_t)(number))
#define ASSERT_WALK(scene, truncation, ...) \
    assert_walk(scene, truncation, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

struct scene {
    struct image image;
    struct walker *walker;
    uint64_t stack[STACK_WORDS];
    struct stack_copy copy;
    struct walk_input input;
    size_t capacity;
    struct walk_result result;
};

static struct code find_code(void *context, uint64_t address)
{
    const struct scene *scene = context;
    if (address >= IMAGE_CODE_AT && address < scene->image.frames_at)
        return (struct code){CODE_ELF, scene->image.module, address};
    return (struct code){address >> 16 == ANONYMOUS_AT >> 16    ? CODE_ANONYMOUS
                         : address >> 16 == UNREADABLE_AT >> 16 ? CODE_UNREADABLE
                                                                : CODE_NONE};
}

static struct image usual_image(struct image_options options)
{
    const struct text programs[FUNCTION_COUNT] = {
        [FIRST] = BYTES(CFA_UNDEFINED, X86_RIP),
        [LEAF] = BYTES(CFA_NOP),
        /* Pushed at 1 and popped at 0x80, which leaves the rule behind. */
        [PUSHES_FP] =
            BYTES(0x41, CFA_DEF_CFA_OFFSET, 16, CFA_OFFSET + X86_RBP, 2, CFA_ADVANCE_LOC1, 0x7f, CFA_DEF_CFA_OFFSET, 8),
        [USES_FP] = BYTES(CFA_DEF_CFA, X86_RBP, 16, CFA_OFFSET + X86_RBP, 2),
        [USES_R12] = BYTES(CFA_DEF_CFA, X86_R12, 8),
        [USES_RED_ZONE] = BYTES(CFA_OFFSET + X86_RBP, 2),
        [LINKAGE_TABLE] = STRING("\x0f\x0b\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"),
        [POPS_RETURN_ADDRESS] = BYTES(CFA_DEF_CFA_OFFSET, 0, CFA_REGISTER, X86_RIP, X86_RDI),
        [DAMAGED] = BYTES(0x3f),
    };
    return image_make(options, programs, FUNCTION_COUNT);
}

static struct scene *scene_create(struct image image)
{
    struct scene *scene = calloc(1, sizeof(*scene));
    assert_non_null(scene);
    assert_ok(walker_create(&scene->walker));
    scene->image = image;
    scene->capacity = MAX_USER_FRAMES;
    scene->copy = (struct stack_copy){STACK_AT, (const uint8_t *)scene->stack, sizeof(scene->stack)};
    scene->input = (struct walk_input){{{[X86_RSP] = STACK_AT}, UINT32_MAX},
                                       .copies = &scene->copy,
                                       .copy_count = 1,
                                       .find_code = find_code,
                                       .context = scene};
    return scene;
}

static void scene_destroy(struct scene *scene)
{
    image_deinit(&scene->image);
    walker_destroy(scene->walker);
    free(scene);
}
DEFINE_CLEANUP(struct scene, scene_destroy)

#define SCENE(image) CLEANUP(scene_destroy_pointer) struct scene *scene = scene_create(image)
#define USUAL_SCENE SCENE(usual_image((struct image_options){0}))

/* The walk starts at the first of the `expected` frames. */
static void assert_walk(struct scene *scene, enum truncation truncation, uint64_t *expected, size_t count)
{
    uint64_t frames[MAX_USER_FRAMES];
    scene->input.registers.values[X86_RIP] = expected[0];
    expected[0] |= scene->input.at_return_address ? 0 : FRAME_EXACT;
    scene->result = unwind_walk(scene->walker, &scene->input, frames, scene->capacity);
    assert_string_equal(truncation_name(scene->result.truncation), truncation_name(truncation));
    assert_int_equal(scene->result.count, count);
    assert_memory_equal(frames, expected, count * sizeof(*frames));
    if (scene->input.registers.known == UINT32_MAX)
        assert_small_walk_agrees(scene->walker, &scene->input, frames, scene->result);
}

TEST(a_return_address_stands_for_the_byte_before_it)
{
    USUAL_SCENE;
    memcpy(scene->stack, (uint64_t[]){image_function(LEAF + 1), image_function(FIRST + 1)}, 16);
    ASSERT_WALK(scene, TRUNCATION_NONE, image_function(LEAF), image_function(LEAF + 1), image_function(FIRST + 1));
    scene->input.at_return_address = true;
    ASSERT_WALK(scene, TRUNCATION_NONE, image_function(FIRST + 1));
}

TEST(each_truncation_has_its_reason)
{
    USUAL_SCENE;
    ASSERT_WALK(scene, TRUNCATION_NO_MAPPING, 0x999999);
    ASSERT_WALK(scene, TRUNCATION_BAD_STACK, IN(LEAF));
    ASSERT_WALK(scene, TRUNCATION_BAD_STACK, IN(USES_FP));
    ASSERT_WALK(scene, TRUNCATION_BAD_UNWIND_INFO, IN(DAMAGED));
    ASSERT_WALK(scene, TRUNCATION_NO_UNWIND_INFO, IN(FUNCTION_COUNT));
    scene->stack[0] = UNREADABLE_AT + 1;
    ASSERT_WALK(scene, TRUNCATION_NO_FILE, IN(LEAF), UNREADABLE_AT + 1);

    scene->stack[0] = IN(FIRST);
    scene->capacity = 2;
    ASSERT_WALK(scene, TRUNCATION_NONE, IN(LEAF), IN(FIRST));
    scene->capacity = 1;
    ASSERT_WALK(scene, TRUNCATION_TOO_DEEP, IN(LEAF));
    scene->copy.size = 7;
    ASSERT_WALK(scene, TRUNCATION_COPY_LIMIT, IN(LEAF));
    scene->input.registers.known = 1 << X86_RIP | 1 << X86_RSP;
    ASSERT_WALK(scene, TRUNCATION_REGISTER_LOST, IN(USES_R12));
}

TEST(absent_pages_matter_only_when_read)
{
    USUAL_SCENE;
    scene->input.registers.values[X86_R12] = SLOT(600);
    scene->stack[600] = IN(FIRST);
    scene->copy.absent_pages = 1;
    ASSERT_WALK(scene, TRUNCATION_NONE, IN(USES_R12), IN(FIRST));
    scene->copy.absent_pages = 2;
    ASSERT_WALK(scene, TRUNCATION_PAGE_ABSENT, IN(USES_R12));
}

TEST(slots_below_a_copy_without_red_zone)
{
    USUAL_SCENE;
    memcpy(scene->stack, (uint64_t[]){IN(USES_FP), 0, 0, IN(FIRST)}, 32);
    scene->input.registers.values[X86_RBP] = SLOT(2);
    ASSERT_WALK(scene, TRUNCATION_NONE, image_function(PUSHES_FP) + 0x80, IN(USES_FP), IN(FIRST));
    ASSERT_WALK(scene, TRUNCATION_COPY_LIMIT, IN(USES_RED_ZONE), IN(USES_FP));
}

TEST(a_return_address_in_a_register)
{
    USUAL_SCENE;
    scene->input.registers.values[X86_RDI] = IN(FIRST);
    ASSERT_WALK(scene, TRUNCATION_NONE, IN(POPS_RETURN_ADDRESS), IN(FIRST));
    scene->input.registers.values[X86_RDI] = IN(POPS_RETURN_ADDRESS);
    ASSERT_WALK(scene, TRUNCATION_BAD_STACK, IN(POPS_RETURN_ADDRESS), IN(POPS_RETURN_ADDRESS));
}

TEST(a_linkage_table_compiles_to_plain_rules)
{
    USUAL_SCENE;
    memcpy(scene->stack, (uint64_t[]){IN(FIRST), IN(FIRST) + 1}, 16);
    for (uint64_t i = 0; i < 32; i++) {
        bool has_pushed = i % 16 >= 11;
        ASSERT_WALK(scene, TRUNCATION_NONE, IN(LINKAGE_TABLE) + i, IN(FIRST) + has_pushed);
        assert_int_equal(small_rule_at(scene->image.module, IN(LINKAGE_TABLE) + i).offset, has_pushed ? 16 : 8);
    }
}

TEST(generated_code_is_walked_by_frame_pointer)
{
    USUAL_SCENE;
    memcpy(scene->stack, (uint64_t[]){0, SLOT(4), ANONYMOUS_AT + 9, 0, 0, IN(FIRST)}, 48);
    scene->input.registers.values[X86_RBP] = SLOT(1);
    ASSERT_WALK(scene, TRUNCATION_NONE, ANONYMOUS_AT, ANONYMOUS_AT + 9, IN(FIRST));
    assert_true(scene->result.used_frame_pointer);

    const uint64_t implausible[] = {SLOT(1) + 1, SLOT(-1), STACK_AT + MIB, SLOT(2)};
    for (size_t i = 0; i < ARRAY_SIZE(implausible); i++) {
        scene->input.registers.values[X86_RBP] = implausible[i];
        ASSERT_WALK(scene, TRUNCATION_NO_UNWIND_INFO, ANONYMOUS_AT);
        assert_false(scene->result.used_frame_pointer);
    }
}

/* No CFI. The entry point calls a function that saves rbx, and calls a leaf, and then one that never returns. */
#define BARE_CODE                                                                         \
    STRING("\x48\x89\xe7\xe8\x01\0\0\0\xf4"   /* 1000: mov %rsp, %rdi; call 1009; hlt */  \
           "\x53\xe8\x05\0\0\0\xe8\x01\0\0\0" /* 1009: push %rbx; call 1014; call 1015 */ \
           "\xc3"                             /* 1014: ret */                             \
           "\x50\xff\xd7\xeb\xfc")            /* 1015: push %rax; 1016: call *%rdi; jmp 1016 */

TEST(rules_from_machine_code_reach_the_compiler)
{
    SCENE(image_make((struct image_options){.code = BARE_CODE, .entry = IMAGE_CODE_AT}, NULL, 0));
    assert_int_equal(small_rule_at(scene->image.module, 0x1014).kind, RULE_MISS);

    /* The frame pointer leads to a real return address, but would skip a caller. */
    scene->input.registers.values[X86_RBP] = SLOT(1);
    memcpy(scene->stack, (uint64_t[]){0x100f, 0, 0x1008}, 24);
    ASSERT_WALK(scene, TRUNCATION_NONE, 0x1014, 0x100f, 0x1008);
    assert_int_equal(small_rule_at(scene->image.module, 0x1014).offset, 8);
    assert_int_equal(small_rule_at(scene->image.module, 0x100e).offset, 16);
    assert_int_equal(small_rule_at(scene->image.module, 0x1007).kind, RULE_END);

    memcpy(scene->stack, (uint64_t[]){0x1018, 0, 0x1014, 0, 0x1008}, 40);
    ASSERT_WALK(scene, TRUNCATION_NONE, 0x1014, 0x1018, 0x1014, 0x1008);
    assert_false(scene->result.used_frame_pointer);

    scene->stack[0] = 0x100a; /* code, but not after a call */
    ASSERT_WALK(scene, TRUNCATION_NO_UNWIND_INFO, 0x1014);
    assert_int_equal(small_rule_at(scene->image.module, 0x1014).kind, RULE_MISS);
}

TEST(the_entry_point_of_a_library_may_be_any_function)
{
    SCENE(image_make((struct image_options){.code = BARE_CODE, .entry = 0x1009}, NULL, 0));
    scene->stack[0] = 0x100f;
    ASSERT_WALK(scene, TRUNCATION_NO_UNWIND_INFO, 0x1014, 0x100f);
}

TEST(a_goroutine_starts_at_goexit)
{
    SCENE(image_make((struct image_options){.code = STRING("\xc3\xcc\x90\xe8\0\0\0\0\x90")}, NULL, 0));
    scene->stack[0] = 0x1003;
    ASSERT_WALK(scene, TRUNCATION_NONE, 0x1000, 0x1003);
}

static uint64_t random_word(uint64_t *seed)
{
    switch (random_below(seed, 16)) {
    case 0:
        return random_next(seed);
    case 1:
        return ANONYMOUS_AT + 1;
    case 2 ... 4:
        return SLOT(random_below(seed, STACK_WORDS));
    default:
        return IMAGE_CODE_AT + random_below(seed, (uint64_t)(FUNCTION_COUNT + 1) * IMAGE_FUNCTION_BYTES);
    }
}

static struct walk_result walk_garbage(struct scene *scene, uint64_t *seed, uint64_t *frames)
{
    for (size_t i = 0; i < 64; i++)
        scene->stack[i] = random_word(seed);
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        scene->input.registers.values[i] = i == X86_RSP   ? SLOT(16)
                                           : i == X86_RIP ? random_word(seed) & INT64_MAX
                                                          : random_word(seed);
    struct walk_result result = unwind_walk(scene->walker, &scene->input, frames, MAX_USER_FRAMES);
    for (size_t i = 1; i < result.count; i++)
        assert_int_not_equal(find_code(scene, frame_address(frames[i])).kind, CODE_NONE);
    return result;
}

TEST(garbage_stacks_are_marked)
{
    USUAL_SCENE;
    uint64_t seed = 1, frames[MAX_USER_FRAMES];
    for (int round = 0; round < 20000; round++) {
        struct walk_result result = walk_garbage(scene, &seed, frames);
        uint64_t last = frame_address(frames[result.count - 1]);
        assert_int_equal(!result.truncation, last - image_function(FIRST) < IMAGE_FUNCTION_BYTES);
        assert_small_walk_agrees(scene->walker, &scene->input, frames, result);
    }
}

static void assert_compiles(struct unwind_module *module)
{
    static struct rule_row rows[4096];
    size_t count = unwind_module_compile(module, IMAGE_CODE_AT, ARRAY_SIZE(rows), rows);
    assert_in_range(count, 1, ARRAY_SIZE(rows));
    assert_int_equal(rows[0].elf_vaddr, IMAGE_CODE_AT);
    for (size_t i = 1; i < count; i++) {
        assert_in_range(rows[i].elf_vaddr, rows[i - 1].elf_vaddr + 1, IMAGE_CODE_AT + ARRAY_SIZE(rows) - 1);
        assert_memory_not_equal(&rows[i].rule, &rows[i - 1].rule, sizeof(struct rule));
    }
}

TEST(mutated_files_and_random_code)
{
    uint64_t seed = 2, frames[MAX_USER_FRAMES];
    USUAL_SCENE;
    for (int round = 0; round < 1500; round++) {
        struct image *image = &scene->image;
        image_deinit(image);
        *image = usual_image((struct image_options){.header = round % 3,
                                                    .is_debug_frame = round % 5 == 0,
                                                    .is_wide = round % 7 == 0,
                                                    .entry = IMAGE_CODE_AT + round});
        for (size_t i = IMAGE_CODE_AT; i < image->frames_at; i++)
            image->bytes.bytes[i] = (char)random_next(&seed);
        for (int i = 0; i <= round % 8; i++)
            image->bytes.bytes[image->frames_at + random_below(&seed, image->bytes.length - image->frames_at)] =
                (char)random_next(&seed);
        if (!image_reopen(image))
            continue;
        for (int i = 0; i < 10; i++)
            walk_garbage(scene, &seed, frames);
        assert_compiles(image->module);
    }
}

RUN_TESTS(cmocka_unit_test(a_return_address_stands_for_the_byte_before_it),
          cmocka_unit_test(each_truncation_has_its_reason), cmocka_unit_test(absent_pages_matter_only_when_read),
          cmocka_unit_test(slots_below_a_copy_without_red_zone), cmocka_unit_test(a_return_address_in_a_register),
          cmocka_unit_test(a_linkage_table_compiles_to_plain_rules),
          cmocka_unit_test(generated_code_is_walked_by_frame_pointer),
          cmocka_unit_test(rules_from_machine_code_reach_the_compiler),
          cmocka_unit_test(the_entry_point_of_a_library_may_be_any_function),
          cmocka_unit_test(a_goroutine_starts_at_goexit), cmocka_unit_test(garbage_stacks_are_marked),
          cmocka_unit_test(mutated_files_and_random_code))
