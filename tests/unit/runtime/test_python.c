/* The walk of Python frames on a made-up heap, sound and damaged, and the placing of frames among native ones. */
#include "unit.h"

#include "abi/python_walk.h"
#include "base/buffer.h"
#include "runtime/python/codes.h"
#include "runtime/python/lines.h"
#include "runtime/python/merge.h"

enum {
    HEAP = 0x10000, /* also the thread pointer */
    KEYS = HEAP + 0x600,
    STATE = HEAP + 0x800,
    FRAMES = HEAP + 0x900,
    CODES = HEAP + 0xa00,
    STRINGS = HEAP + 0xb00,
    OBJECT_BYTES = 64,
    HEAP_BYTES = 0x1000,
    LOOP = 0x5000,
};

static const struct python_process process = {
    .family = 1,
    .layout = {.thread_frame = 8,
               .frame_code = 8,
               .frame_instruction = 16,
               .frame_bytes = 24,
               .code_name = 0,
               .code_file = 8,
               .code_line_table = 24,
               .code_first_line = 32,
               .code_bytes = 40,
               .string_state = 8,
               .ascii_data = 16,
               .compact_data = 32,
               .bytes_size = 16,
               .bytes_data = 24},
};

struct python_memory {
    uint8_t bytes[HEAP_BYTES];
    bool was_overrun;
};

ABI_INLINE bool python_read(struct python_memory *memory, void *into, uint64_t size, uint64_t address)
{
    if (address - HEAP > HEAP_BYTES || size > HEAP_BYTES - (address - HEAP)) {
        memory->was_overrun |= address - HEAP < HEAP_BYTES;
        return false;
    }
    memcpy(into, &memory->bytes[address - HEAP], size);
    return true;
}

ABI_INLINE bool python_word_is(struct python_memory *memory, uint64_t address, uint64_t word)
{
    return python_reads_as(memory, address, word);
}

ABI_INLINE bool python_should_describe(struct python_memory *memory, uint64_t identity)
{
    return memory && identity;
}

static void put(struct python_memory *memory, uint64_t address, uint64_t word)
{
    memcpy(&memory->bytes[address - HEAP], &word, sizeof(word));
}

static uint64_t put_string(struct python_memory *memory, uint64_t address, const char *latin1)
{
    put(memory, address, strlen(latin1));
    put(memory, address + 8, PYTHON_COMPACT | 1 << PYTHON_WIDTH_SHIFT);
    memcpy(&memory->bytes[address + process.layout.compact_data - HEAP], latin1, strlen(latin1) + 1);
    return address;
}

/* One thread, in `inner` which "outer" has called. */
static void make_heap(struct python_memory *memory, const char *inner)
{
    *memory = (struct python_memory){0};
    put(memory, HEAP + MUSL_KEYS, KEYS);
    put(memory, KEYS + 8, STATE);
    put(memory, STATE, HEAP);
    put(memory, STATE + 8, FRAMES);
    put(memory, FRAMES, FRAMES + OBJECT_BYTES);
    for (uint64_t at = 0; at <= OBJECT_BYTES; at += OBJECT_BYTES) {
        put(memory, FRAMES + at + 8, CODES + at);
        put(memory, CODES + at, put_string(memory, STRINGS + at, at ? "outer" : inner));
        put(memory, CODES + at + 8, put_string(memory, HEAP + HEAP_BYTES - 40, "a.py")); /* at the end of memory */
        put(memory, CODES + at + 24, STRINGS + 2 * OBJECT_BYTES);
        put(memory, CODES + at + 32, 10 + at);
    }
}

/* Walks, and lists the frames as "name file:line;". */
static enum python_outcome walk_heap(struct python_memory *memory, struct python_codes *codes, struct buffer *text)
{
    static uint64_t buffer[PYTHON_BUFFER_WORDS];
    struct python_walk walk = {.code.process = process};
    struct cursor words = cursor_of(buffer, python_walk_thread(&walk, memory, HEAP, buffer) * sizeof(*buffer));
    struct python_stack stack;
    cursor_copy(&words, &stack, sizeof(stack));
    buffer_clear(text);
    while (cursor_left(&words)) {
        struct python_frame frame;
        struct python_code *code = NULL;
        cursor_copy(&words, &frame, sizeof(frame));
        if (frame.is_described)
            assert_ok(python_codes_learn(codes, frame.identity, &words, &code));
        struct named_call call = code ? python_code_call(code, frame.instruction) : (struct named_call){{"?", 1}, {""}};
        buffer_printf(text, "%.*s %.*s:%u;", (int)call.function.length, call.function.bytes, (int)call.file.length,
                      call.file.bytes, call.line);
    }
    assert_false(words.failed);
    python_codes_trim(codes);
    return stack.outcome;
}

TEST(code_is_known_by_its_characters_and_not_by_its_address)
{
    CLEANUP(python_codes_deinit) struct python_codes codes = {process, 9};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct python_memory memory;
    make_heap(&memory, "a_long_name_1");
    assert_int_equal(walk_heap(&memory, &codes, &text), PYTHON_COMPLETE);
    assert_string_equal(buffer_string(&text), "a_long_name_1 a.py:10;outer a.py:74;");
    assert_false(memory.was_overrun);
    make_heap(&memory, "a_long_name_\xe9");
    walk_heap(&memory, &codes, &text);
    assert_string_equal(buffer_string(&text), "a_long_name_é a.py:10;outer a.py:74;");
}

TEST(damaged_heaps_are_survived)
{
    CLEANUP(python_codes_deinit) struct python_codes codes = {process};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    uint64_t seed = 1, broken = 0;
    for (int round = 0; round < 20000; round++) {
        struct python_memory memory;
        make_heap(&memory, "inner");
        for (int i = 0; i < 12; i++) {
            uint64_t words[] = {random_next(&seed), random_below(&seed, 600), STATE + random_below(&seed, 32) * 32};
            put(&memory, STATE + random_below(&seed, 128) * 8, words[random_below(&seed, ARRAY_SIZE(words))]);
        }
        codes.minor = 9 + round % 3;
        enum python_outcome outcome = walk_heap(&memory, &codes, &text);
        assert_int_not_equal(outcome, PYTHON_TOO_DEEP); /* a circle is noticed */
        broken += outcome == PYTHON_BROKEN;
    }
    assert_in_range(broken, 1000, 19000);
}

TEST(damaged_descriptions_are_survived_in_bounded_memory)
{
    CLEANUP(python_codes_deinit) struct python_codes codes = {process};
    uint64_t seed = 2, words[300], learned = 0;
    for (uint64_t identity = 1; identity < 20000; identity++) {
        for (size_t i = 0; i < ARRAY_SIZE(words); i++)
            words[i] = random_next(&seed);
        struct python_description head = {(int32_t)random_next(&seed)};
        struct python_text *texts[] = {&head.name, &head.file, &head.line_table};
        for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
            *texts[i] = (struct python_text){random_below(&seed, 600), random_below(&seed, 5), random_below(&seed, 2)};
        memcpy(words, &head, sizeof(head));

        struct cursor description = cursor_of(words, random_below(&seed, sizeof(words)));
        struct python_code *code;
        codes.minor = 9 + identity % 3;
        assert_ok(python_codes_learn(&codes, identity, &description, &code));
        assert_true(description.failed == !code);
        learned += code && python_code_call(code, (int32_t)random_below(&seed, 2000)).function.length;
        python_codes_trim(&codes);
        assert_true(codes.recent_bytes < MIB);
    }
    assert_true(learned > 1000);
}

static uint32_t line_at(unsigned minor, const char *table, size_t size, int32_t instruction)
{
    return python_line_at((struct python_lines){minor, 100, cursor_of(table, size)}, instruction);
}

TEST(lines_go_backwards_and_may_be_absent)
{
    assert_int_equal(line_at(9, "\0\2\4\xff", 4, 2), 102);
    assert_int_equal(line_at(9, "\0\2\4\xff", 4, 4), 101);
    assert_int_equal(python_line_at((struct python_lines){9, 100, cursor_of("\0\2", 2), .is_cut = true}, 4), 0);

    assert_int_equal(line_at(10, "\4\2\2\x80\2\xff", 6, 1), 102);
    assert_int_equal(line_at(10, "\4\2\2\x80\2\xff", 6, 2), 0);
    assert_int_equal(line_at(10, "\4\2\2\x80\2\xff", 6, 3), 101);

    static const char locations[] = "\xd9\0\5\xf8\xe8\x47\1"; /* two units a line on, one nowhere, one 35 lines back */
    assert_int_equal(line_at(11, locations, 7, -2), 100);
    assert_int_equal(line_at(11, locations, 7, 2), 101);
    assert_int_equal(line_at(11, locations, 7, 4), 0);
    assert_int_equal(line_at(11, locations, 7, 6), 66);
    assert_int_equal(line_at(11, locations, 7, 8), 0);
}

/*
 * Both stacks are innermost first. Of the native one, '=' is the loop. Of Python's, a capital is an entry, and paused
 * from 'P' on. A '!' at the end marks either as cut short, and the result as truncated by the interpreter.
 */
static void expect_merged(const char *natives, const char *functions, const char *expected)
{
    struct native_frame frames[16];
    struct python_call items[16];
    struct runtime_sample sample = {NULL, frames, strcspn(natives, "!"), strchr(natives, '!') != NULL};
    struct python_calls calls = {items, strcspn(functions, "!"), !strchr(functions, '!')};
    for (size_t i = 0; i < sample.frame_count; i++)
        frames[i] = (struct native_frame){natives[i] == '=' ? LOOP + 9 : 1};
    for (size_t i = 0; i < calls.count; i++)
        items[i] = (struct python_call){{{&functions[i], 1}}, functions[i] <= 'Z', functions[i] >= 'P'};

    CLEANUP(named_table_deinit) struct named_table table = {0};
    struct weave weave = {.table = &table, .listed = (uint64_t[16]){0}};
    assert_ok(python_merge(&(struct eval_loop){{{LOOP, LOOP + 100}}}, &sample, calls, &weave));
    weave_sort(&weave);
    char merged[40] = "", *end = merged;
    for (size_t native = 0, left = weave.frames.count; native <= sample.frame_count; native++) {
        for (; left && weave.frames.items[left - 1].native == native; left--)
            *end++ = *weave.frames.items[left - 1].code->calls[0].function.bytes;
        if (native < sample.frame_count)
            *end++ = natives[native];
    }
    *end = weave.truncation ? '!' : 0;
    vector_deinit(&weave.frames);
    assert_string_equal(merged, expected);
}

TEST(each_loop_has_the_frames_up_to_an_entry)
{
    expect_merged(".=.=.", "aBcdE", ".aB=.cdE=.");
    expect_merged("=.=.", "aB", "=.aB=.");
    expect_merged(".=.=.", "APQbR", ".A=.PQbR=.");
    expect_merged("..=.", "PbR", "..PbR=.");
    expect_merged(".=.=.", "PQ", ".P=.Q=.");
    expect_merged(".=.!", "aBcDE", ".aB=.cDE");
    expect_merged(".=.=.=.", "Ab!", ".A=.b=.=.");
}

TEST(frames_that_do_not_fit_stay_together_and_are_marked)
{
    expect_merged(".=.", "aBC", ".aBC=.!");
    expect_merged(".=.=.=.", "aB", ".aB=.=.=.!");
    expect_merged(".=.=.", "Ab", ".Ab=.=.!");
    expect_merged("..=.=.", "aB", "..aB=.=.!");
    expect_merged("..", "A", "..A!");
}

RUN_TESTS(cmocka_unit_test(code_is_known_by_its_characters_and_not_by_its_address),
          cmocka_unit_test(damaged_heaps_are_survived),
          cmocka_unit_test(damaged_descriptions_are_survived_in_bounded_memory),
          cmocka_unit_test(lines_go_backwards_and_may_be_absent),
          cmocka_unit_test(each_loop_has_the_frames_up_to_an_entry),
          cmocka_unit_test(frames_that_do_not_fit_stay_together_and_are_marked))
