/* A small JVM laid out in this process's own memory: one compiled method, with another inlined into it. */
#include "runtime/jvm/method.h"
#include "runtime/jvm/step.h"
#include "unit.h"

struct symbol {
    uint16_t references, hash, length;
    char body[42];
};

struct constant_part {
    struct pool *pool;
    uint32_t size_words;
    uint16_t flags, code_size, name_index, padding[3];
    uint8_t bytecodes[40], lines[16];
};

struct pool {
    struct symbol **holder;
    uint32_t length, source_index;
    struct symbol *constants[6];
};

struct nmethod {
    const char *name;
    uint32_t size, frame_words, body_offset, code_offset, data_offset, compile_id, stub_offset, original_pc_offset;
    uint32_t pcs_offset, scopes_offset, deopt_offset, zero;
    void *method, *tables, *metadata;
};

struct image {
    struct {
        uint64_t is_used;
        struct nmethod header;
        uint8_t code[168];
    } block;
    uint8_t segment_map[4];
    char blob_name[12];
    struct {
        int32_t pcs[3][2];
        uint8_t scopes[24];
    } tables;
    struct constant_part **metadata[2], *methods[2], parts[2];
    struct pool pool;
    struct symbol *class, symbols[4];
};

enum {
    FRAME_WORDS = 4,
    BODY = 5,
    AFTER_CALL = 10,
    AFTER_PUSH = 11,
    POP_RBP = 16,
    RETURN = 17,
    DEOPT_HANDLER = 64,
    CALLERS_RBP = 0x1234,
    STACK_WORDS = 32,
};

/* push rbp; sub rsp, 16; call; push rax; pop rax; add rsp, 16; pop rbp; ret */
static const char code[] = "\x55\x48\x83\xec\x10\xe8\0\0\0\0\x50\x58\x48\x83\xc4\x10\x5d\xc3";

#define IN(type, member) offsetof(struct type, member)

static const struct jvm_layout layout = {
    .heap = {.block_bytes = 8},
    .blob = {IN(nmethod, name), IN(nmethod, size), IN(nmethod, frame_words), IN(nmethod, body_offset),
             .code_offset = IN(nmethod, code_offset), IN(nmethod, data_offset), IN(nmethod, metadata),
             IN(nmethod, zero)},
    .nmethod = {sizeof(struct nmethod), IN(nmethod, method), IN(nmethod, compile_id), IN(nmethod, stub_offset),
                IN(nmethod, original_pc_offset), IN(nmethod, pcs_offset), .immutable_data = IN(nmethod, tables),
                IN(nmethod, zero), IN(nmethod, scopes_offset), IN(nmethod, deopt_offset), IN(nmethod, deopt_offset)},
    .pc_desc = {8, 0, 4},
    .method = {0, IN(constant_part, bytecodes), IN(constant_part, pool), IN(constant_part, size_words),
               IN(constant_part, flags), IN(constant_part, code_size), IN(constant_part, name_index)},
    .pool = {IN(pool, constants), IN(pool, holder), IN(pool, length), IN(pool, source_index), 0},
    .symbol = {IN(symbol, length), IN(symbol, body)},
    .version = 25,
};

static void set_symbol(struct symbol *symbol, const char *text)
{
    symbol->hash++;
    symbol->length = (uint16_t)strlen(text);
    memcpy(symbol->body, text, symbol->length);
}

static void lay_out(struct image *image)
{
    *image = (struct image){
        .block = {true,
                  {image->blob_name, sizeof(image->block) - 8, FRAME_WORDS, BODY, sizeof(struct nmethod),
                   sizeof(image->block) - 8, 1, sizeof(struct nmethod) + DEOPT_HANDLER, 0, 0, sizeof(image->tables.pcs),
                   sizeof(struct nmethod) + DEOPT_HANDLER, 0, &image->methods[0], &image->tables, image->metadata}},
        .segment_map = {0, 1, 2, 3},
        .blob_name = "nmethod",
        /* Each number of a scope is stored plus one, and its bytecode's index plus two. */
        .tables = {{{-1, 0}, {AFTER_CALL, 4}, {999, 0}}, {1, 1, 2, 2 + 3, 2, 3, 2 + 35}},
        .metadata = {&image->methods[0], &image->methods[1]},
        .methods = {&image->parts[0], &image->parts[1]},
        .pool = {&image->class, 4, 3, {NULL, &image->symbols[1], &image->symbols[2], &image->symbols[3]}},
        .class = &image->symbols[0],
    };
    memcpy(image->block.code, code, sizeof(code));
    for (uint16_t i = 0; i < 2; i++) /* line 100 from index 0, 101 from 3, and 99 from 35 */
        image->parts[i] = (struct constant_part){&image->pool,
                                                 sizeof(image->parts[i]) / 8,
                                                 1,
                                                 40,
                                                 i + 1,
                                                 .lines = {0xff, 1, 201, 1, 3 << 3 | 1, 0xff, 65, 4}};
    static const char *const texts[] = {"shop/Cart$$Lambda+0x00007f01", "total", "price", "Cart.java"};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        set_symbol(&image->symbols[i], texts[i]);
}

struct world {
    struct jvm_vm vm;
    struct image image;
    uint64_t stack[STACK_WORDS], code;
    struct stack_copy copy;
    struct frame_state state;
    struct jvm_frame frame;
};

static void world_destroy(struct world *world)
{
    jvm_vm_deinit(&world->vm);
    free(world);
}
DEFINE_CLEANUP(struct world, world_destroy)

static struct world *world_create(void)
{
    struct world *world = calloc(1, sizeof(*world));
    assert_non_null(world);
    lay_out(&world->image);
    uint64_t start = (uintptr_t)&world->image.block;
    world->vm.reader.pid = (uint32_t)getpid();
    world->vm.layout = layout;
    world->vm.heaps[world->vm.heap_count++] =
        (struct jvm_heap){start, start + sizeof(world->image.block), (uintptr_t)world->image.segment_map, 6};
    world->code = (uintptr_t)world->image.block.code;
    world->copy = (struct stack_copy){0x7000, (const uint8_t *)world->stack, sizeof(world->stack)};

    /* The method has called itself, and every other word is a stale return address. */
    for (size_t i = 0; i < STACK_WORDS; i++)
        world->stack[i] = world->code + AFTER_CALL;
    world->stack[6] = CALLERS_RBP;
    return world;
}

static void take_sample(struct world *world)
{
    uint64_t sample_ns = world->vm.reader.sample_ns = jvm_now_ns(&world->vm.reader) + 1;
    while (jvm_now_ns(&world->vm.reader) <= sample_ns)
        continue;
}

/* From a new sample, whose stack pointer is at the word `slot`. */
static enum truncation step_at(struct world *world, uint64_t offset, size_t slot, bool is_exact)
{
    take_sample(world);
    world->state = (struct frame_state){
        .words = {[REGISTER_PC] = world->code + offset, [REGISTER_SP] = 0x7000 + 8 * slot, [REGISTER_FP] = CALLERS_RBP},
        .in_hand = 1U << REGISTER_PC | 1U << REGISTER_SP | 1U << REGISTER_FP,
        .copies = &world->copy,
        .copy_count = 1,
    };
    return jvm_step(&world->vm, &world->state, is_exact, &world->frame);
}

static void assert_call(const struct world *world, size_t index, const char *function, uint32_t line)
{
    const struct named_call *call = &world->frame.site->calls[index];
    assert_true(index < world->frame.site->count && text_equal(call->function, text_of(function)));
    assert_true(text_equal(call->file, text_of("shop/Cart.java")));
    assert_int_equal(call->line, line);
}

TEST(every_instruction_leads_to_the_same_caller)
{
    static const size_t slots[][2] = {{0, 7},          {1, 6},  {BODY, 4},    {AFTER_CALL, 4},
                                      {AFTER_PUSH, 3}, {12, 4}, {POP_RBP, 6}, {RETURN, 7}};
    CLEANUP(world_destroy_pointer) struct world *world = world_create();
    for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
        assert_int_equal(step_at(world, slots[i][0], slots[i][1], true), TRUNCATION_NONE);
        assert_int_equal(world->state.words[REGISTER_SP], 0x7000 + 8 * 8);
        assert_int_equal(world->state.words[REGISTER_FP], CALLERS_RBP);
    }
}

TEST(inlined_methods_are_named_only_where_they_are_certain)
{
    CLEANUP(world_destroy_pointer) struct world *world = world_create();
    assert_int_equal(step_at(world, AFTER_CALL, 4, false), TRUNCATION_NONE);
    assert_call(world, 0, "shop.Cart$$Lambda.total", 101);
    assert_call(world, 1, "shop.Cart$$Lambda.price", 99);
    assert_int_equal(step_at(world, DEOPT_HANDLER, 4, false), TRUNCATION_NONE);
    assert_call(world, 1, "shop.Cart$$Lambda.price", 99);

    assert_int_equal(step_at(world, BODY, 4, true), TRUNCATION_NONE);
    assert_int_equal(world->frame.site->count, 1);
    assert_call(world, 0, "shop.Cart$$Lambda.total", 0);
    jvm_vm_forget(&world->vm);
    world->vm.describes_all_code = true;
    assert_int_equal(step_at(world, BODY, 4, true), TRUNCATION_NONE);
    assert_call(world, 1, "shop.Cart$$Lambda.price", 99);
}

TEST(code_and_classes_that_take_the_place_of_others_have_their_own_names)
{
    CLEANUP(world_destroy_pointer) struct world *world = world_create();
    assert_int_equal(step_at(world, AFTER_CALL, 4, false), TRUNCATION_NONE);
    world->image.block.is_used = false;
    assert_int_equal(step_at(world, AFTER_CALL, 4, false), TRUNCATION_JIT_FRAME);
    assert_null(world->frame.site);

    world->image.block.is_used = true;
    world->image.block.header.compile_id++;
    set_symbol(world->image.class, "shop/Cart$$Lambdb+0x00007f01");
    assert_int_equal(step_at(world, BODY, 4, true), TRUNCATION_JIT_FRAME); /* it may be of either */
    assert_int_equal(step_at(world, BODY, 4, true), TRUNCATION_NONE);
    assert_call(world, 0, "shop.Cart$$Lambdb.total", 0);
}

TEST(what_is_first_read_after_an_unloading_is_not_trusted_for_earlier_samples)
{
    CLEANUP(world_destroy_pointer) struct world *world = world_create();
    uint64_t unloaded_classes = 1;
    world->vm.unloading.counter = (uintptr_t)&unloaded_classes;
    assert_int_equal(step_at(world, AFTER_CALL, 4, false), TRUNCATION_JIT_FRAME);
    assert_int_equal(step_at(world, AFTER_CALL, 4, false), TRUNCATION_NONE);
    unloaded_classes++;
    assert_int_equal(step_at(world, AFTER_CALL, 4, false), TRUNCATION_NONE);
}

TEST(a_place_that_classes_take_in_turn_is_not_trusted_across_an_unloading_or_the_exit)
{
    CLEANUP(world_destroy_pointer) struct world *world = world_create();
    uint64_t unloaded_classes = 0, address = (uintptr_t)&world->image.methods[0];
    world->vm.unloading.counter = (uintptr_t)&unloaded_classes;
    assert_int_equal(step_at(world, AFTER_CALL, 4, false), TRUNCATION_NONE);
    set_symbol(world->image.class, "shop/Till");
    for (int i = 0; i < 2; i++) { /* the second time, it has left and come back */
        unloaded_classes++;
        take_sample(world);
        assert_null(jvm_find_method(&world->vm, address));
        take_sample(world);
        assert_non_null(jvm_find_method(&world->vm, address));
    }
    world->vm.reader.pid = INT32_MAX;
    assert_int_equal(step_at(world, AFTER_CALL, 4, false), TRUNCATION_JIT_FRAME);
    assert_null(world->frame.site);
}

TEST(what_was_read_outlasts_the_process)
{
    CLEANUP(world_destroy_pointer) struct world *world = world_create();
    assert_int_equal(step_at(world, AFTER_CALL, 4, false), TRUNCATION_NONE);
    world->vm.reader.pid = INT32_MAX;
    assert_int_equal(step_at(world, AFTER_CALL, 4, false), TRUNCATION_NONE);
    assert_call(world, 1, "shop.Cart$$Lambda.price", 99);
}

TEST(a_scope_that_is_its_own_caller_has_no_name)
{
    CLEANUP(world_destroy_pointer) struct world *world = world_create();
    world->image.tables.scopes[4] = 4 + 1;
    assert_int_equal(step_at(world, AFTER_CALL, 4, false), TRUNCATION_JIT_FRAME);
    assert_null(world->frame.site);
}

static void damage(struct world *world, void *bytes, size_t size, uint64_t *seed)
{
    uint64_t inner = (uintptr_t)&world->image + random_below(seed, sizeof(world->image));
    uint64_t words[] = {random_next(seed), inner, inner & ~UINT64_C(7), UINT64_MAX, 0};
    if (random_below(seed, 2))
        ((uint8_t *)bytes)[random_below(seed, size)] = (uint8_t)random_next(seed);
    else
        memcpy((char *)bytes + random_below(seed, size / 8) * 8, &words[random_below(seed, ARRAY_SIZE(words))], 8);
}

TEST(damage_is_survived)
{
    static const char blob_names[][12] = {"nmethod", "nmethod", "Interpreter", "I2C/C2I", "stubs"};
    uint64_t seed = 1;
    size_t moved = 0;
    CLEANUP(world_destroy_pointer) struct world *world = world_create();
    for (size_t round = 0; round < 10000; round++) {
        jvm_vm_deinit(&world->vm);
        lay_out(&world->image);
        memcpy(world->image.blob_name, blob_names[round % ARRAY_SIZE(blob_names)], sizeof(blob_names[0]));
        world->vm.layout = layout;
        world->vm.layout.version = round % 8 ? 25 : 17;
        world->vm.layout.address.interpreter = world->vm.exports.stub_list = (uintptr_t)&world->image.class;
        world->vm.stubs.source = world->vm.entries.source = 0;
        world->vm.describes_all_code = round % 2;
        for (size_t i = random_below(&seed, 6); i > 0; i--)
            damage(world, &world->image, sizeof(world->image), &seed);
        for (size_t i = round % 3 ? 0 : 40; i > 0; i--)
            damage(world, world->image.block.code, sizeof(world->image.block.code), &seed);
        if (round % 7 == 0)
            damage(world, &world->vm.layout, offsetof(struct jvm_layout, version), &seed);

        bool is_exact = random_below(&seed, 2);
        if (step_at(world, random_below(&seed, 24), 4, is_exact))
            continue;
        moved++;
        assert_true(is_exact || world->state.words[REGISTER_SP] > 0x7000 + 4 * 8);
    }
    assert_in_range(moved, 500, 9500);
}

TEST(damaged_tables_are_survived)
{
    uint64_t seed = 2;
    CLEANUP(world_destroy_pointer) struct world *world = world_create();
    for (size_t round = 0; round < 100; round++) {
        uint64_t words[sizeof(struct jvm_exports) / 8], addresses[ARRAY_SIZE(words)];
        for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
            words[i] = i < 2 ? (uintptr_t)world->image.metadata : random_below(&seed, 4) * 8;
            addresses[i] = (uintptr_t)&words[i];
        }
        damage(world, words, sizeof(words), &seed);
        memcpy(&world->vm.exports, addresses, sizeof(addresses));
        assert_false(jvm_layout_read(&world->vm.reader, &world->vm.exports, &world->vm.layout));
    }
}

RUN_TESTS(cmocka_unit_test(every_instruction_leads_to_the_same_caller),
          cmocka_unit_test(inlined_methods_are_named_only_where_they_are_certain),
          cmocka_unit_test(code_and_classes_that_take_the_place_of_others_have_their_own_names),
          cmocka_unit_test(what_is_first_read_after_an_unloading_is_not_trusted_for_earlier_samples),
          cmocka_unit_test(a_place_that_classes_take_in_turn_is_not_trusted_across_an_unloading_or_the_exit),
          cmocka_unit_test(what_was_read_outlasts_the_process),
          cmocka_unit_test(a_scope_that_is_its_own_caller_has_no_name), cmocka_unit_test(damage_is_survived),
          cmocka_unit_test(damaged_tables_are_survived))
