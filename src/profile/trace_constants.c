/*
 * The tables read `__print_symbolic(REC->vec, { 0, "HI" }, ...)` and `__print_flags(REC->state & 255, "|", { 1, "S" },
 * ...)`. Their values are what the preprocessor left of the kernel's macros: numbers, casts and operators.
 */
#include "profile/trace_constants.h"

#include <ctype.h>

#include "base/cursor.h"

enum {
    MAX_DEPTH = 64,
    MAX_CONSTANTS = 2048,
    MAX_NAME_BYTES = 128
};

/* Binary operators, the loosest first. */
enum operation {
    OR,
    XOR,
    AND,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    ADD,
    SUBTRACT,
    MULTIPLY
};

static const struct {
    const char *token;
    unsigned precedence;
} operators[] = {
    [OR] = {"|", 1},           [XOR] = {"^", 2}, [AND] = {"&", 3},      [SHIFT_LEFT] = {"<<", 4},
    [SHIFT_RIGHT] = {">>", 4}, [ADD] = {"+", 5}, [SUBTRACT] = {"-", 5}, [MULTIPLY] = {"*", 6},
};

static struct text rest_of(struct cursor *cursor)
{
    while (cursor_left(cursor) && isspace(*cursor->at))
        cursor->at++;
    return (struct text){(const char *)cursor->at, cursor_left(cursor)};
}

static bool take(struct cursor *cursor, const char *token)
{
    return text_starts_with(rest_of(cursor), token) && cursor_bytes(cursor, strlen(token));
}

/* An identifier or a number; empty if none comes next. */
static struct text take_word(struct cursor *cursor)
{
    struct text word = rest_of(cursor);
    while (cursor_left(cursor) && (isalnum(*cursor->at) || *cursor->at == '_'))
        cursor->at++;
    word.length -= cursor_left(cursor);
    return word;
}

static bool comes_identifier(struct cursor *cursor)
{
    return rest_of(cursor).length && (isalpha(*cursor->at) || *cursor->at == '_');
}

static uint64_t apply(enum operation operation, uint64_t a, uint64_t b)
{
    switch (operation) {
    case OR:
        return a | b;
    case XOR:
        return a ^ b;
    case AND:
        return a & b;
    case SHIFT_LEFT:
        return b < 64 ? a << b : 0;
    case SHIFT_RIGHT:
        return b < 64 ? a >> b : 0;
    case ADD:
        return a + b;
    case SUBTRACT:
        return a - b;
    default:
        return a * b;
    }
}

static uint64_t evaluate(struct cursor *cursor, unsigned precedence, unsigned depth);

/* The cursor fails at anything but a constant, such as an enumerator that the kernel did not resolve. */
static uint64_t evaluate_operand(struct cursor *cursor, unsigned depth) // NOLINT(misc-no-recursion): MAX_DEPTH
{
    if (depth > MAX_DEPTH)
        cursor_fail(cursor);
    if (take(cursor, "-"))
        return -evaluate_operand(cursor, depth + 1);
    if (take(cursor, "~"))
        return ~evaluate_operand(cursor, depth + 1);
    if (take(cursor, "(")) {
        bool is_cast = comes_identifier(cursor);
        while (comes_identifier(cursor))
            take_word(cursor);
        uint64_t value = is_cast ? 0 : evaluate(cursor, 0, depth + 1);
        /* In "(NAME) - 1", NAME is no type. */
        if (!take(cursor, ")") || (is_cast && text_starts_with(rest_of(cursor), "- ")))
            cursor_fail(cursor);
        return is_cast ? evaluate_operand(cursor, depth + 1) : value;
    }
    struct text word = take_word(cursor);
    if (word.length && isdigit((unsigned char)word.bytes[0]))
        return strtoull(word.bytes, NULL, 0); /* the description ends in a NUL */
    cursor_fail(cursor);
    return 0;
}

/* Takes operators that bind more tightly than `precedence`. */
static uint64_t evaluate(struct cursor *cursor, unsigned precedence, unsigned depth) // NOLINT(misc-no-recursion)
{
    uint64_t value = evaluate_operand(cursor, depth);
    for (;;) {
        size_t i = 0;
        while (i < ARRAY_SIZE(operators) && !(operators[i].precedence > precedence && take(cursor, operators[i].token)))
            i++;
        if (i == ARRAY_SIZE(operators))
            return value;
        value = apply((enum operation)i, value, evaluate(cursor, operators[i].precedence, depth + 1));
    }
}

/* Takes what comes before the next `end`, and that. */
static struct cursor take_until(struct cursor *cursor, char end)
{
    const uint8_t *found = cursor_left(cursor) ? memchr(cursor->at, end, cursor_left(cursor)) : NULL;
    struct cursor part = cursor_split(cursor, found ? (size_t)(found - cursor->at) : SIZE_MAX);
    cursor_u8(cursor);
    return part;
}

/* The field that a table is for. NULL if it is for something that was worked out from fields. */
static struct trace_field *take_subject(struct trace_type *type, struct cursor *cursor, uint64_t *flag_mask)
{
    while (take(cursor, "("))
        continue;
    if (!take(cursor, "REC->"))
        return NULL;
    struct text name = take_word(cursor);
    while (take(cursor, ")"))
        continue;
    if (*flag_mask && take(cursor, "&")) {
        struct cursor mask = take_until(cursor, ',');
        uint64_t bits = evaluate(&mask, operators[AND].precedence, 0);
        *flag_mask = mask.failed || !bits ? UINT64_MAX : bits;
        while (take(&mask, ")"))
            continue;
        if (rest_of(&mask).length)
            return NULL;
    } else if (!take(cursor, ",")) {
        return NULL;
    }
    VECTOR_EACH(field, &type->fields) {
        if (text_equal(name, text_of(field->name)))
            return field->kind == TRACE_FIELD_NUMBER ? field : NULL;
    }
    return NULL;
}

static struct error *read_table(struct trace_type *type, struct cursor *cursor, bool has_flags)
{
    uint64_t flag_mask = has_flags ? UINT64_MAX : 0;
    struct trace_field *field = take_subject(type, cursor, &flag_mask);
    if (!field || field->constants.count)
        return NULL;
    if (has_flags && take(cursor, "\"")) {
        take_until(cursor, '"');
        take(cursor, ",");
    }
    field->flag_mask = flag_mask;
    while (field->constants.count < MAX_CONSTANTS && take(cursor, "{")) {
        struct cursor entry = take_until(cursor, '}');
        take(cursor, ",");
        uint64_t value = evaluate(&entry, 0, 0);
        if (entry.failed || !take(&entry, ",") || !take(&entry, "\""))
            continue;
        struct cursor quoted = take_until(&entry, '"');
        struct text name = rest_of(&quoted);
        if (name.length && name.length <= MAX_NAME_BYTES)
            TRY_ALLOC(VECTOR_PUSH(&field->constants, (struct trace_constant){value, name}));
    }
    return NULL;
}

struct error *trace_constants_read(struct trace_type *type, struct text format)
{
    static const char prefix[] = "__print_";
    struct cursor cursor = cursor_of(format.bytes, format.length);
    for (const uint8_t *found; (found = memmem(cursor.at, cursor_left(&cursor), prefix, strlen(prefix)));) {
        cursor.at = found + strlen(prefix);
        struct text helper = take_word(&cursor);
        bool has_flags = text_starts_with(helper, "flags");
        if (has_flags || text_starts_with(helper, "symbolic"))
            TRY(read_table(type, &cursor, has_flags));
    }
    return NULL;
}
