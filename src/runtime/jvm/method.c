#include "runtime/jvm/method.h"

#include "base/buffer.h"
#include "base/hash.h"
#include "runtime/jvm/unloading.h"
#include "runtime/named_code.h"

enum {
    HEADER_BYTES = 64, /* holds the fields that are wanted of a ConstMethod or a ConstantPool */
    SYMBOL_LIMIT_BYTES = NAMED_TEXT_LIMIT_BYTES + 1,
    LINE_TABLE_LIMIT_BYTES = 16 << 10,
    HAS_LINE_TABLE = 1,
    LINE_TABLE_ESCAPE = 0xff,
};

/* What the structures of a method say, short of its texts. There is no padding, so it can be hashed. */
struct outline {
    uint64_t constant_part, size_bytes, code_size, has_lines;
    uint64_t pool, pool_length, name_index, source_index;
    uint64_t class_symbol, class_symbol_hash;
};

static bool read_outline(struct jvm_vm *vm, uint64_t address, struct outline *ret)
{
    const struct jvm_layout *layout = &vm->layout;
    uint8_t bytes[HEADER_BYTES];
    struct cursor header = cursor_of(bytes, sizeof(bytes));
    ret->constant_part = address % 8 ? 0 : jvm_read_word(&vm->reader, address + layout->method.constant_part);
    if (!ret->constant_part || !jvm_read(&vm->reader, ret->constant_part, bytes, sizeof(bytes)))
        return false;
    ret->size_bytes = jvm_field(header, layout->method.size_words, 4) * 8;
    ret->code_size = jvm_field(header, layout->method.code_size, 2);
    ret->has_lines = jvm_field(header, layout->method.flags, 1) & HAS_LINE_TABLE;
    ret->name_index = jvm_field(header, layout->method.name_index, 2);
    ret->pool = jvm_field(header, layout->method.pool, 8);

    if (!jvm_read(&vm->reader, ret->pool, bytes, sizeof(bytes)))
        return false;
    ret->pool_length = jvm_field(header, layout->pool.length, 4);
    ret->source_index = jvm_field(header, layout->pool.source_index, 2);
    ret->class_symbol = jvm_read_word(&vm->reader, jvm_field(header, layout->pool.holder, 8) + layout->pool.class_name);

    /* A class can take an unloaded one's place at every one of these addresses. Its name still has a random hash. */
    ret->class_symbol_hash = jvm_read_number(&vm->reader, ret->class_symbol + layout->symbol.length - 2, 4);
    return ret->class_symbol_hash && ret->size_bytes >= layout->method.bytes + ret->code_size;
}

/* Empty if it cannot be read. No symbol contains a NUL, even where its string does. */
static struct text read_symbol(struct jvm_vm *vm, uint64_t address, char into[SYMBOL_LIMIT_BYTES])
{
    size_t length = jvm_read_number(&vm->reader, address + vm->layout.symbol.length, 2);
    length = MIN(length, SYMBOL_LIMIT_BYTES);
    bool is_sound = jvm_read(&vm->reader, address + vm->layout.symbol.body, into, length) && !memchr(into, 0, length);
    return (struct text){into, is_sound ? length : 0};
}

static struct text read_constant(struct jvm_vm *vm, const struct outline *outline, uint64_t index,
                                 char into[SYMBOL_LIMIT_BYTES])
{
    if (!index || index >= outline->pool_length)
        return text_of("");
    return read_symbol(vm, jvm_read_word(&vm->reader, outline->pool + vm->layout.pool.bytes + index * 8), into);
}

/* The name of a hidden class, such as a lambda's, ends in its address, which would differ from run to run. */
static struct text without_address(struct text class)
{
    const char *mark = memmem(class.bytes, class.length, "+0x", 3);
    return mark ? (struct text){class.bytes, (size_t)(mark - class.bytes)} : class;
}

/* Appends the method's name and then its file. Returns the length of the name, or 0 if it has none. */
static size_t append_texts(struct jvm_vm *vm, const struct outline *outline, struct buffer *texts)
{
    char class_bytes[SYMBOL_LIMIT_BYTES], bytes[SYMBOL_LIMIT_BYTES];
    struct text class = without_address(read_symbol(vm, outline->class_symbol, class_bytes));
    struct text name = read_constant(vm, outline, outline->name_index, bytes);
    if (!class.length || !name.length)
        return 0;
    buffer_printf(texts, "%.*s.%.*s", (int)class.length, class.bytes, (int)name.length, name.bytes);
    size_t name_length = texts->length;
    for (size_t i = 0; i < name_length; i++) {
        if (texts->bytes[i] == '/')
            texts->bytes[i] = '.';
    }

    struct text file = read_constant(vm, outline, outline->source_index, bytes);
    const char *slash = memrchr(class.bytes, '/', class.length);
    if (file.length)
        buffer_printf(texts, "%.*s%.*s", slash ? (int)(slash + 1 - class.bytes) : 0, class.bytes, (int)file.length,
                      file.bytes);
    return texts->failed ? 0 : name_length;
}

static struct jvm_method *copy_method(struct jvm_vm *vm, const struct outline *outline)
{
    CLEANUP(buffer_deinit) struct buffer texts = {0};
    size_t name_length = append_texts(vm, outline, &texts);

    /* The bytecodes follow the structure, and the lines follow them. Where those end is not stated. */
    uint64_t lines_offset = vm->layout.method.bytes + outline->code_size;
    size_t line_bytes = outline->has_lines ? MIN(outline->size_bytes - lines_offset, LINE_TABLE_LIMIT_BYTES) : 0;
    struct jvm_method *method = name_length ? jvm_vm_allocate(vm, sizeof(*method) + texts.length + line_bytes) : NULL;
    if (!method)
        return NULL;
    char *copy = memcpy(method + 1, texts.bytes, texts.length), *lines = copy + texts.length;
    method->name = (struct text){copy, name_length};
    method->file = (struct text){copy + name_length, texts.length - name_length};
    method->bytecode_start = outline->constant_part + vm->layout.method.bytes;
    method->bytecode_size = outline->code_size;
    if (jvm_read(&vm->reader, outline->constant_part + lines_offset, lines, line_bytes))
        method->line_table = cursor_of(lines, line_bytes);
    return method;
}

static const struct jvm_method *find_current(struct jvm_vm *vm, uint64_t address)
{
    struct jvm_method *method = map_get(&vm->methods, address);
    if (method && method->checked_ns >= vm->reader.sample_ns)
        return method;

    uint64_t now_ns = jvm_now_ns(&vm->reader);
    struct outline outline;
    if (!read_outline(vm, address, &outline))
        return vm->reader.is_gone && method && !method->is_successor ? method : NULL;
    uint64_t fingerprint = hash_bytes(&outline, sizeof(outline));
    bool is_successor = method && (method->is_successor || method->fingerprint != fingerprint);
    if (!method || method->fingerprint != fingerprint) {
        /* Unless the count tells when the old one went, that may have been just now. */
        if (method && jvm_poll_unloading(vm) < method->checked_ns)
            vm->unloading.noticed_ns = now_ns;
        if (!(method = copy_method(vm, &outline)) || !map_put(&vm->methods, address, method))
            return NULL;
        method->fingerprint = fingerprint;
        method->is_successor = is_successor;
        method->doubtful_until_ns = jvm_poll_unloading(vm);
    } else if (is_successor) {
        /* Its class may have been loaded here again, after another had had the place. */
        method->doubtful_until_ns = jvm_poll_unloading(vm);
    }
    method->checked_ns = now_ns;
    return method;
}

const struct jvm_method *jvm_find_method(struct jvm_vm *vm, uint64_t address)
{
    const struct jvm_method *method = find_current(vm, address);
    return method && vm->reader.sample_ns >= method->doubtful_until_ns ? method : NULL;
}

static uint32_t unpack_signed(struct cursor *stream, bool avoids_zero)
{
    uint32_t number = jvm_unpack(stream, avoids_zero);
    return number >> 1 ^ -(number & 1);
}

/* The table is of steps in index and line, in a byte if they fit. It need not be in the order of either. */
uint32_t jvm_method_line(const struct jvm_vm *vm, const struct jvm_method *method, uint32_t index)
{
    struct cursor table = method->line_table;
    uint32_t start = 0, line = 0, best_start = 0, best_line = 0;
    for (uint8_t step; (step = cursor_u8(&table));) {
        start += step == LINE_TABLE_ESCAPE ? unpack_signed(&table, jvm_avoids_zero(&vm->layout)) : step >> 3U;
        line += step == LINE_TABLE_ESCAPE ? unpack_signed(&table, jvm_avoids_zero(&vm->layout)) : step & 7U;
        if (start == index && !table.failed)
            return line;
        if (start < index && start >= best_start) {
            best_start = start;
            best_line = line;
        }
    }
    return table.failed || index >= method->bytecode_size ? 0 : best_line;
}
