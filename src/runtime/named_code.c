#include "runtime/named_code.h"

#include "base/hash.h"

#define ELLIPSIS "..."

void named_table_deinit(struct named_table *table)
{
    MAP_EACH(entry, &table->by_hash)
        free(entry->value);
    map_deinit(&table->by_hash);
}

static size_t kept_length(struct text text)
{
    return MIN(text.length, NAMED_TEXT_LIMIT_BYTES);
}

static uint64_t hash_text(uint64_t hash, struct text text)
{
    return hash_pair(hash, text.length ? hash_bytes(text.bytes, kept_length(text)) : 0);
}

static struct text copy_text(char **into, struct text text)
{
    struct text copy = {*into, kept_length(text)};
    if (copy.length)
        memcpy(*into, text.bytes, copy.length);
    *into += copy.length;
    if (copy.length < text.length)
        memcpy(*into - (sizeof(ELLIPSIS) - 1), ELLIPSIS, sizeof(ELLIPSIS) - 1);
    return copy;
}

struct error *named_table_intern(struct named_table *table, const struct named_call *calls, size_t count,
                                 struct named_code **ret)
{
    return named_table_intern_ticket(table, calls, count, 0, ret);
}

struct error *named_table_intern_ticket(struct named_table *table, const struct named_call *calls, size_t count,
                                        uint64_t ticket, struct named_code **ret)
{
    uint64_t hash = hash_pair(count, ticket);
    size_t size = sizeof(**ret) + count * sizeof(*calls);
    for (size_t i = 0; i < count; i++) {
        hash = hash_text(hash_text(hash_pair(hash, calls[i].line), calls[i].function), calls[i].file);
        size += kept_length(calls[i].function) + kept_length(calls[i].file);
    }
    if ((*ret = map_get(&table->by_hash, hash)))
        return NULL;

    AUTO_FREE struct named_code *code = calloc(1, size);
    TRY_ALLOC(code && map_put(&table->by_hash, hash, code));
    code->ticket = ticket;
    code->count = count;
    char *texts = (char *)&code->calls[count];
    for (size_t i = 0; i < count; i++) {
        code->calls[i].function = copy_text(&texts, calls[i].function);
        code->calls[i].file = copy_text(&texts, calls[i].file);
        code->calls[i].line = calls[i].line;
    }
    table->bytes += size;
    *ret = TAKE(code);
    return NULL;
}
