#include "service/label_set.h"

#include "base/escape.h"
#include "base/hash.h"

void label_set_deinit(struct label_set *set)
{
    VECTOR_EACH(pair, &set->pairs)
        free(pair->name);
    vector_deinit(&set->pairs);
}

static struct text before_nul(struct text text)
{
    return text.length ? (struct text){text.bytes, strnlen(text.bytes, text.length)} : text_of("");
}

/* The index that `name` has, or would have. */
static size_t place_of(const struct label_set *set, struct text name, bool *found_ret)
{
    for (size_t i = set->pairs.count; i > 0; i--) {
        int order = text_compare(text_of(set->pairs.items[i - 1].name), name);
        *found_ret = order == 0;
        if (order <= 0)
            return i - *found_ret;
    }
    *found_ret = false;
    return 0;
}

void label_set_remove_at(struct label_set *set, size_t index)
{
    struct label_pair *pair = &set->pairs.items[index];
    free(pair->name);
    memmove(pair, pair + 1, (--set->pairs.count - index) * sizeof(*pair));
}

struct error *label_set_put(struct label_set *set, struct text name, struct text value)
{
    name = before_nul(name);
    value = before_nul(value);
    bool found;
    size_t index = place_of(set, name, &found);
    if (!value.length) {
        if (found)
            label_set_remove_at(set, index);
        return NULL;
    }

    TRY_ALLOC(VECTOR_RESERVE(&set->pairs, 1));
    char *strings = calloc(name.length + value.length + 2, 1);
    TRY_ALLOC(strings);
    memcpy(strings, name.bytes, name.length);
    memcpy(strings + name.length + 1, value.bytes, value.length);
    struct label_pair *pair = &set->pairs.items[index];
    if (found)
        free(pair->name);
    else
        memmove(pair + 1, pair, (set->pairs.count++ - index) * sizeof(*pair));
    *pair = (struct label_pair){strings, strings + name.length + 1};
    return NULL;
}

struct error *label_set_put_all(struct label_set *into, const struct label_set *from)
{
    VECTOR_EACH(pair, &from->pairs)
        TRY(label_set_put(into, text_of(pair->name), text_of(pair->value)));
    return NULL;
}

const char *label_set_get(const struct label_set *set, const char *name)
{
    bool found;
    size_t index = place_of(set, text_of(name), &found);
    return found ? set->pairs.items[index].value : "";
}

int label_set_compare(const struct label_set *a, const struct label_set *b)
{
    for (size_t i = 0; i < MIN(a->pairs.count, b->pairs.count); i++) {
        const struct label_pair *left = &a->pairs.items[i], *right = &b->pairs.items[i];
        int order = strcmp(left->name, right->name) ?: strcmp(left->value, right->value);
        if (order)
            return order;
    }
    return COMPARE(a->pairs.count, b->pairs.count);
}

uint64_t label_set_hash(const struct label_set *set)
{
    uint64_t hash = 0;
    VECTOR_EACH(pair, &set->pairs)
        hash = hash_pair(hash, hash_bytes(pair->name, strlen(pair->name) + 1 + strlen(pair->value)));
    return hash;
}

void label_set_describe(struct buffer *buffer, const struct label_set *set)
{
    buffer_printf(buffer, "{");
    VECTOR_EACH(pair, &set->pairs) {
        buffer_printf(buffer, "%s", pair == set->pairs.items ? "" : ", ");
        escape_json(buffer, text_of(pair->name));
        buffer_printf(buffer, "=\"");
        escape_json(buffer, text_of(pair->value));
        buffer_printf(buffer, "\"");
    }
    buffer_printf(buffer, "}");
}
