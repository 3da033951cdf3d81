#include "service/store/weights.h"

#include "base/protobuf.h"
#include "service/store/engine.h"

enum column {
    COLUMN_GAP,
    COLUMN_SAMPLES,
    COLUMN_UNITS,
    COLUMN_COUNT
};

enum {
    ORDER_ABSENT = 64,
    SURE_BITS = 57, /* of the 64 that are loaded from the byte that holds a bit */
};

void weights_deinit(struct weights *weights)
{
    vector_deinit(&weights->stacks);
}

static unsigned bit_length(uint64_t number)
{
    return number ? 64 - (unsigned)__builtin_clzll(number) : 0;
}

static uint64_t low_bits(uint64_t number, unsigned count)
{
    return number & ((UINT64_C(1) << count) - 1);
}

/* The weight of every sample, if they have one; otherwise the greatest common divisor of the weights. */
static uint64_t find_unit(const struct weights *weights, bool *is_period_ret)
{
    uint64_t unit = weights->stacks.items[0].value / weights->stacks.items[0].samples;
    *is_period_ret = true;
    VECTOR_EACH(stack, &weights->stacks)
        *is_period_ret &= (__uint128_t)unit * stack->samples == stack->value;
    if (*is_period_ret)
        return unit;
    unit = weights->stacks.items[0].value;
    for (size_t i = 1; i < weights->stacks.count && unit > 1; i++) {
        for (uint64_t other = weights->stacks.items[i].value, rest; (rest = other % unit); unit = rest)
            other = unit;
    }
    return unit;
}

static uint64_t number_at(const struct weights *weights, size_t index, enum column column, uint64_t unit)
{
    const struct weight *stack = &weights->stacks.items[index];
    if (column == COLUMN_GAP)
        return index ? stack->stack - stack[-1].stack - 1 : 0;
    return (column == COLUMN_SAMPLES ? stack->samples : stack->value / unit) - 1;
}

/* The order in which a column is shortest. Adds its length to `bits`. */
static unsigned choose_order(const struct weights *weights, enum column column, uint64_t unit, uint64_t *bits)
{
    uint64_t lengths[64] = {0}, least = UINT64_MAX;
    unsigned longest = 0, best = 0;
    for (size_t i = 0; i < weights->stacks.count; i++) {
        unsigned length = bit_length(number_at(weights, i, column, unit));
        lengths[length]++;
        longest = MAX(longest, length);
    }
    for (unsigned order = 0; order <= longest; order++) {
        uint64_t total = 0;
        for (unsigned length = 0; length <= longest; length++)
            total += lengths[length] * (length > order ? 2 * length - order : order + 1);
        if (total < least) {
            least = total;
            best = order;
        }
    }
    *bits += least;
    return best;
}

/* The bytes are zero to begin with. */
static void put_number(uint8_t *bytes, uint64_t *at, uint64_t number, unsigned order)
{
    unsigned length = bit_length(number), kept = length > order ? length - 1 : order;
    *at += length > order ? length - order : 0;
    uint8_t *byte = bytes + *at / 8;
    for (__uint128_t code = (__uint128_t)(low_bits(number, kept) << 1 | 1) << *at % 8; code; code >>= 8)
        *byte++ |= (uint8_t)code;
    *at += kept + 1;
}

void weights_encode(const struct weights *weights, struct buffer *blob)
{
    if (!weights->stacks.count)
        return;
    bool is_period;
    uint64_t unit = find_unit(weights, &is_period), bits = 0;
    unsigned orders[COLUMN_COUNT] = {[COLUMN_UNITS] = ORDER_ABSENT};
    enum column columns = is_period ? COLUMN_UNITS : COLUMN_COUNT;
    for (enum column column = 0; column < columns; column++)
        orders[column] = choose_order(weights, column, unit, &bits);

    size_t size = (bits + 7) / 8;
    uint64_t heading[] = {weights->generation, weights->stacks.count,  weights->stacks.items[0].stack, unit,
                          orders[COLUMN_GAP],  orders[COLUMN_SAMPLES], orders[COLUMN_UNITS],           size};
    for (size_t i = 0; i < ARRAY_SIZE(heading); i++)
        proto_put_varint(blob, heading[i]);
    uint8_t *bytes = buffer_extend(blob, size);
    if (!bytes)
        return;
    memset(bytes, 0, size);
    uint64_t at = 0;
    for (size_t i = 0; i < weights->stacks.count; i++) {
        for (enum column column = 0; column < columns; column++)
            put_number(bytes, &at, number_at(weights, i, column, unit), orders[column]);
    }
}

/* Past its end it reads zeroes, which are no code. */
struct bit_reader {
    const uint8_t *bytes;
    uint64_t size, at;
    bool failed;
};

static inline uint64_t peek(const struct bit_reader *reader)
{
    uint64_t word = 0, byte = reader->at / 8;
    if (byte + sizeof(word) <= reader->size)
        memcpy(&word, reader->bytes + byte, sizeof(word));
    else if (byte < reader->size)
        memcpy(&word, reader->bytes + byte, reader->size - byte);
    return word >> reader->at % 8;
}

static bool take_bit(struct bit_reader *reader)
{
    bool bit = peek(reader) & 1;
    reader->at++;
    return bit;
}

static uint64_t take_long_number(struct bit_reader *reader, unsigned order)
{
    unsigned zeroes = 0;
    while (!take_bit(reader)) {
        if (++zeroes + order >= 64) {
            reader->failed = true;
            return 0;
        }
    }
    unsigned kept = order + zeroes - (zeroes > 0);
    uint64_t number = (uint64_t)(zeroes > 0) << kept;
    for (unsigned bit = 0; bit < kept; bit++)
        number |= (uint64_t)take_bit(reader) << bit;
    return number;
}

static inline uint64_t take_number(struct bit_reader *reader, unsigned order)
{
    uint64_t word = peek(reader);
    unsigned zeroes = (unsigned)__builtin_ctzll(word | UINT64_C(1) << SURE_BITS);
    unsigned kept = order + zeroes - (zeroes > 0);
    if (zeroes + 1 + kept > SURE_BITS)
        return take_long_number(reader, order);
    reader->at += zeroes + 1 + kept;
    return (uint64_t)(zeroes > 0) << kept | low_bits(word >> (zeroes + 1), kept);
}

struct error *weights_decode(struct cursor *blob, struct weights *weights)
{
    weights->generation = cursor_uleb(blob);
    uint64_t count = cursor_uleb(blob), next = cursor_uleb(blob), unit = cursor_uleb(blob);
    uint64_t gaps = cursor_uleb(blob), samples = cursor_uleb(blob), units = cursor_uleb(blob);
    struct bit_reader reader = {.size = cursor_uleb(blob)};
    reader.bytes = cursor_bytes(blob, reader.size);
    if (blob->failed || !count || count > reader.size * 4 || next > UINT32_MAX || !unit || gaps >= ORDER_ABSENT ||
        samples >= ORDER_ABSENT || units > ORDER_ABSENT)
        return error_damaged("the heading of a list of weights is malformed");

    weights->stacks.count = 0;
    TRY_ALLOC(VECTOR_RESERVE(&weights->stacks, count));
    for (struct weight *stack = weights->stacks.items; stack < weights->stacks.items + count; stack++) {
        stack->stack = next + take_number(&reader, (unsigned)gaps);
        next = stack->stack + 1;
        stack->samples = take_number(&reader, (unsigned)samples) + 1;
        uint64_t multiple = units == ORDER_ABSENT ? stack->samples : take_number(&reader, (unsigned)units) + 1;
        if (__builtin_mul_overflow(multiple, unit, &stack->value) || (stack->value | stack->samples) > WEIGHT_MAX ||
            stack->stack > UINT32_MAX || reader.failed)
            return error_damaged("a weight is out of range");
    }
    if ((reader.at + 7) / 8 != reader.size)
        return error_damaged("a list of weights has the wrong length");
    weights->stacks.count = count;
    return NULL;
}
