#include "format/trace/text_kind.h"

#include "base/hash.h"
#include "format/trace/scan.h"

/* Made-up addresses lie above those of the kernel and its modules, so that no real one takes their names. */
#define FIRST_FUNCTION_ADDRESS UINT64_C(0xffffffffff000000)

enum {
    FUNCTION_BYTES = 16,
    MAX_FUNCTIONS = 1 << 19,
    MAX_CONSTANTS = 512,
    MAX_CONSTANT_BYTES = 64,
    TASK_NAME_BYTES = 16,
    MIN_BARE_ADDRESS_DIGITS = 8,
    MAX_LAYOUT_TRIES = 8, /* lines of a kind on which the layouts are tried */
};

/* How each kind of slot is declared and printed. */
static const struct storage {
    enum slot_kind kind;
    uint8_t size;
    const char *type, *dimension, *conversion;
} storages[] = {
    {SLOT_STRING, 4, "__data_loc char[]", "", "%s"},
    {SLOT_TASK_NAME, TASK_NAME_BYTES, "char", "[16]", "%s"},
    {SLOT_MESSAGE, 0, "char", "[]", "%s"},
    {SLOT_INT, 4, "int", "", "%d"},
    {SLOT_UNSIGNED, 4, "u32", "", "%u"},
    {SLOT_SHORT, 2, "u16", "", "%u"},
    {SLOT_SIGNED_64, 8, "s64", "", "%lld"},
    {SLOT_UNSIGNED_64, 8, "u64", "", "%llu"},
    {SLOT_HEXADECIMAL, 8, "u64", "", "0x%llx"},
    {SLOT_BARE_HEXADECIMAL, 8, "u64", "", "%llx"},
    {SLOT_POINTER, 8, "void *", "", "%p"},
    {SLOT_BOOLEAN, 1, "bool", "", "%s"},
    {SLOT_TASK_STATE, 8, "s64", "", "%lld"},
    {SLOT_FUNCTION, 8, "void *", "", "%ps"},
    {SLOT_CONSTANT, 4, "u32", "", "%s"},
    {SLOT_SKIPPED, 0, NULL, NULL, "?"},
};

/* What an inferred field is, if all of its values allow it. */
static const enum slot_kind inferred_kinds[] = {SLOT_UNSIGNED_64, SLOT_SIGNED_64, SLOT_HEXADECIMAL};

static const struct storage *storage_of(enum slot_kind kind)
{
    const struct storage *storage = storages;
    while (storage->kind != kind)
        storage++;
    return storage;
}

void text_names_deinit(struct text_names *names)
{
    index_deinit(&names->index);
    vector_deinit(&names->all);
}

struct error *text_names_intern(struct text_names *names, struct text name, uint32_t *ret)
{
    uint64_t hash = hash_bytes(name.bytes, name.length);
    for (struct index_probe probe = index_probe(&names->index, hash); index_next(&names->index, &probe, ret);) {
        if (text_equal(names->all.items[*ret], name))
            return NULL;
    }
    *ret = (uint32_t)names->all.count;
    TRY_ALLOC(VECTOR_PUSH(&names->all, name) && index_add(&names->index, hash, *ret));
    return NULL;
}

void text_kind_deinit(struct text_kind *kind)
{
    text_names_deinit(&kind->constants);
}

static bool try_layouts(struct text_kind *kind, struct text fields, bool allows_more)
{
    struct slot_value values[PATTERN_MAX_SLOTS];
    struct field_pattern pattern;
    for (const struct text_layout *layout = NULL; (layout = text_layout_next(kind->name, layout));) {
        field_pattern_compile(layout->pattern, &pattern);
        if (allows_more && !pattern.after.length) {
            bool has_commas = text_starts_with(pattern.slots[pattern.count - 1].before, ",");
            pattern.slots[pattern.count++] =
                (struct slot){.before = text_of(has_commas ? ", " : " "), .kind = SLOT_SKIPPED};
        }
        if (field_pattern_match(&pattern, fields, values)) {
            kind->layout = layout;
            kind->pattern = pattern;
            kind->is_plain = false;
            return true;
        }
    }
    return false;
}

/* Digits after a zero may be octal, or hexadecimal without its "0x", so they stay text. */
static bool allows(enum slot_kind kind, struct text value)
{
    uint64_t number;
    if (!slot_parse(kind, value, &number))
        return false;
    if (kind == SLOT_HEXADECIMAL)
        return text_starts_with(value, "0x") || !number;
    bool is_negative = scan_prefix(&value, "-");
    return (value.length == 1 || value.bytes[0] != '0') &&
           (kind == SLOT_SIGNED_64 ? is_negative == ((int64_t)number < 0) : !is_negative);
}

static void survey_inferred(struct text_kind *kind, struct text fields)
{
    struct slot_value values[PATTERN_MAX_SLOTS];
    if ((!kind->pattern.count && !field_pattern_infer(fields, &kind->pattern)) ||
        !field_pattern_match(&kind->pattern, fields, values)) {
        kind->is_plain = true;
        return;
    }
    for (size_t i = 0; i < kind->pattern.count; i++) {
        for (size_t j = 0; j < ARRAY_SIZE(inferred_kinds); j++) {
            if (!(kind->excluded[i] >> j & 1) && !allows(inferred_kinds[j], values[i].text))
                kind->excluded[i] |= 1U << j;
        }
    }
}

/* A layout's constant is its last slot. */
static bool has_constant(const struct text_kind *kind)
{
    return kind->pattern.slots[kind->pattern.count - 1].kind == SLOT_CONSTANT;
}

struct error *text_kind_survey(struct text_kind *kind, struct text fields)
{
    /* Later kernels add fields at the end. */
    if (kind->lines++ < MAX_LAYOUT_TRIES && !kind->layout && !try_layouts(kind, fields, false))
        try_layouts(kind, fields, true);
    if (!kind->layout && !kind->is_plain)
        survey_inferred(kind, fields);
    struct slot_value values[PATTERN_MAX_SLOTS];
    if (!kind->layout || !has_constant(kind) || !field_pattern_match(&kind->pattern, fields, values))
        return NULL;
    uint32_t row;
    return text_names_intern(&kind->constants, values[kind->pattern.count - 1].text, &row);
}

static void settle_inferred(struct text_kind *kind)
{
    if (kind->is_plain) {
        field_pattern_compile("{text:s}", &kind->pattern);
        return;
    }
    for (size_t i = 0; i < kind->pattern.count; i++) {
        for (size_t j = ARRAY_SIZE(inferred_kinds); j-- > 0;) {
            if (!(kind->excluded[i] >> j & 1))
                kind->pattern.slots[i].kind = inferred_kinds[j];
        }
    }
}

static void describe_constants(const struct text_kind *kind, struct buffer *description)
{
    for (size_t i = 0; i < MIN(kind->constants.all.count, (size_t)MAX_CONSTANTS); i++) {
        struct text rest = kind->constants.all.items[i], name = scan_name(&rest);
        buffer_printf(description, ", { %zu, \"%.*s\" }", i + 1, (int)MIN(name.length, (size_t)MAX_CONSTANT_BYTES),
                      name.bytes);
    }
}

/* No literal text has a quote or a percent sign: it is a layout's, or a key and what separates it. */
static void describe_printing(const struct text_kind *kind, struct buffer *description)
{
    const struct slot *slots = kind->pattern.slots, *end = slots + kind->pattern.count;
    buffer_printf(description, "\"");
    for (const struct slot *slot = slots; slot < end; slot++)
        buffer_printf(description, "%.*s%s", (int)slot->before.length, slot->before.bytes,
                      storage_of(slot->kind)->conversion);
    buffer_printf(description, "%.*s\"", (int)kind->pattern.after.length, kind->pattern.after.bytes);
    for (const struct slot *slot = slots; slot < end; slot++) {
        int length = (int)slot->name.length;
        if (slot->kind == SLOT_STRING) {
            buffer_printf(description, ", __get_str(%.*s)", length, slot->name.bytes);
        } else if (slot->kind == SLOT_CONSTANT) {
            buffer_printf(description, ", __print_symbolic(REC->%.*s", length, slot->name.bytes);
            describe_constants(kind, description);
            buffer_printf(description, ")");
        } else if (slot->kind != SLOT_SKIPPED) {
            buffer_printf(description, ", REC->%.*s%s", length, slot->name.bytes,
                          slot->kind == SLOT_BOOLEAN ? " ? \"true\" : \"false\"" : "");
        }
    }
}

struct error *text_kind_add_type(struct text_kind *kind, struct trace *trace)
{
    if (!kind->layout)
        settle_inferred(kind);
    CLEANUP(buffer_deinit) struct buffer description = {0};
    made_up_begin(&description, kind->name, (uint16_t)(trace->types.count + 1));
    size_t offset = sizeof(struct made_up_common);
    for (size_t i = 0; i < kind->pattern.count; i++) {
        const struct storage *storage = storage_of(kind->pattern.slots[i].kind);
        if (!storage->type)
            continue;
        offset += *storage->dimension ? 0 : -offset % storage->size;
        made_up_field(&description, storage->type, kind->pattern.slots[i].name, storage->dimension, offset,
                      storage->size);
        kind->offsets[i] = (uint16_t)offset;
        offset += storage->size;
    }
    kind->fixed_bytes = (uint16_t)offset;
    buffer_printf(&description, "\nprint fmt: ");
    if (kind->layout && kind->layout->print)
        buffer_printf(&description, "%s", kind->layout->print);
    else
        describe_printing(kind, &description);
    buffer_printf(&description, "\n");
    TRY_ALLOC(!description.failed);
    return trace_add_type(trace, text_of(text_system_of(kind->name)), buffer_text(&description), &kind->type);
}

/* "tcp_v4_rcv+0x4a/0x210 [ipv4]", or an address that had no name. */
static struct error *find_function(struct text_names *functions, struct text text, uint64_t *ret)
{
    if ((byte_is_digit(text.bytes[0]) || text.length >= MIN_BARE_ADDRESS_DIGITS) && slot_parse(SLOT_POINTER, text, ret))
        return NULL;
    struct text word = scan_until(&text, ' ');
    uint32_t row;
    TRY(text_names_intern(functions, scan_until(&word, '+'), &row));
    if (row >= MAX_FUNCTIONS)
        return error_new("more than the limit of %d functions", MAX_FUNCTIONS);
    *ret = FIRST_FUNCTION_ADDRESS + (uint64_t)row * FUNCTION_BYTES;
    return NULL;
}

struct error *text_add_functions(const struct text_names *functions, struct profile *profile)
{
    for (size_t i = 0; i < functions->all.count; i++) {
        struct trace_symbol symbol = {.address = FIRST_FUNCTION_ADDRESS + i * FUNCTION_BYTES};
        TRY(profile_intern_string(profile, functions->all.items[i], &symbol.name));
        TRY_ALLOC(VECTOR_PUSH(&profile->trace->symbols, symbol));
    }
    return NULL;
}

struct error *text_kind_encode(struct text_kind *kind, struct made_up_common common, struct text fields,
                               struct text_names *functions, struct buffer *record)
{
    struct slot_value values[PATTERN_MAX_SLOTS];
    buffer_clear(record);
    if (!field_pattern_match(&kind->pattern, fields, values))
        return NULL;
    TRY_ALLOC(buffer_extend(record, kind->fixed_bytes));
    memset(record->bytes, 0, kind->fixed_bytes);
    common.id = (uint16_t)(kind->type + 1);
    memcpy(record->bytes, &common, sizeof(common));
    for (size_t i = 0; i < kind->pattern.count; i++) {
        enum slot_kind slot = kind->pattern.slots[i].kind;
        struct slot_value *value = &values[i];
        if (slot == SLOT_STRING || slot == SLOT_MESSAGE) {
            value->number = (value->text.length + 1) << 16 | record->length;
            buffer_append(record, value->text.bytes, value->text.length);
            buffer_append(record, "", 1);
            TRY_ALLOC(!record->failed);
        } else if (slot == SLOT_FUNCTION) {
            TRY(find_function(functions, value->text, &value->number));
        } else if (slot == SLOT_CONSTANT) {
            uint32_t row;
            TRY(text_names_intern(&kind->constants, value->text, &row));
            value->number = row + 1;
        }
        if (slot == SLOT_TASK_NAME)
            memcpy(record->bytes + kind->offsets[i], value->text.bytes,
                   MIN(value->text.length, (size_t)TASK_NAME_BYTES - 1));
        else
            memcpy(record->bytes + kind->offsets[i], &value->number, storage_of(slot)->size);
    }
    return NULL;
}
