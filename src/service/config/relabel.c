#include "service/config/relabel.h"

#include <ctype.h>
#include <endian.h>

#include "service/config/letter_case.h"
#include "service/config/md5.h"

enum {
    TEXT_LIMIT_BYTES = 256 * KIB,
    LABEL_LIMIT = 512,
};

static struct error *too_long(void)
{
    return error_new("a rule makes a text longer than the limit of %d bytes", TEXT_LIMIT_BYTES);
}

static struct error *put(struct label_set *labels, struct text name, const struct buffer *value)
{
    TRY_ALLOC(!value->failed);
    if (labels->pairs.count >= LABEL_LIMIT)
        return error_new("the rules make more than the limit of %d labels", LABEL_LIMIT);
    if (name.length > TEXT_LIMIT_BYTES || value->length > TEXT_LIMIT_BYTES)
        return too_long();
    return name.length ? label_set_put(labels, name, buffer_text(value)) : NULL;
}

static struct error *join_sources(const struct rule *rule, const struct label_set *labels, struct buffer *value)
{
    for (size_t i = 0; i < rule->source_count; i++) {
        const char *part = label_set_get(labels, rule->sources[i]);
        buffer_append(value, rule->separator, i ? strlen(rule->separator) : 0);
        buffer_append(value, part, strlen(part));
        if (value->length > TEXT_LIMIT_BYTES)
            return too_long();
    }
    TRY_ALLOC(!value->failed);
    return NULL;
}

static struct error *replace(const struct rule *rule, struct text value, struct label_set *labels)
{
    bool matches;
    TRY(regex_match(rule->regex, value, &matches));
    if (!matches)
        return NULL;
    CLEANUP(buffer_deinit) struct buffer name = {0}, result = {0};
    regex_expand(rule->regex, rule->target, &name);
    regex_expand(rule->regex, rule->replacement, &result);
    TRY_ALLOC(!name.failed);
    return put(labels, buffer_text(&name), &result);
}

static uint64_t shard_of(struct text value, uint64_t modulus)
{
    uint8_t digest[MD5_BYTES];
    md5(value, digest);
    uint64_t last;
    memcpy(&last, digest + MD5_BYTES - sizeof(last), sizeof(last));
    return be64toh(last) % modulus;
}

/* Only the labels that were there before are looked at. */
static struct error *map_names(const struct rule *rule, struct label_set *labels)
{
    CLEANUP(label_set_deinit) struct label_set before = {0};
    TRY(label_set_put_all(&before, labels));
    VECTOR_EACH(pair, &before.pairs) {
        bool matches;
        TRY(regex_match(rule->regex, text_of(pair->name), &matches));
        if (!matches)
            continue;
        CLEANUP(buffer_deinit) struct buffer name = {0}, value = {0};
        regex_expand(rule->regex, rule->replacement, &name);
        buffer_append(&value, pair->value, strlen(pair->value));
        TRY_ALLOC(!name.failed);
        TRY(put(labels, buffer_text(&name), &value));
    }
    return NULL;
}

static struct error *filter_names(const struct rule *rule, struct label_set *labels)
{
    for (size_t i = labels->pairs.count; i-- > 0;) {
        bool matches;
        TRY(regex_match(rule->regex, text_of(labels->pairs.items[i].name), &matches));
        if (matches == (rule->action == RULE_LABEL_DROP))
            label_set_remove_at(labels, i);
    }
    return NULL;
}

struct error *rule_apply(const struct rule *rule, struct label_set *labels, bool *keep_ret)
{
    CLEANUP(buffer_deinit) struct buffer joined = {0}, result = {0};
    TRY(join_sources(rule, labels, &joined));
    struct text value = buffer_text(&joined);
    *keep_ret = true;
    bool matches;
    switch (rule->action) {
    case RULE_REPLACE:
        return replace(rule, value, labels);
    case RULE_KEEP:
    case RULE_DROP:
        TRY(regex_match(rule->regex, value, &matches));
        *keep_ret = matches == (rule->action == RULE_KEEP);
        return NULL;
    case RULE_KEEP_EQUAL:
    case RULE_DROP_EQUAL:
        matches = text_equal(value, text_of(label_set_get(labels, rule->target)));
        *keep_ret = matches == (rule->action == RULE_KEEP_EQUAL);
        return NULL;
    case RULE_LOWERCASE:
    case RULE_UPPERCASE:
        TRY(append_in_case(&result, value, rule->action == RULE_UPPERCASE ? UPPER_CASE : LOWER_CASE));
        return put(labels, text_of(rule->target), &result);
    case RULE_HASH_MOD:
        buffer_printf(&result, "%llu", (unsigned long long)shard_of(value, rule->modulus));
        return put(labels, text_of(rule->target), &result);
    case RULE_LABEL_MAP:
        return map_names(rule, labels);
    default:
        return filter_names(rule, labels);
    }
}

bool rule_names(const struct rule *rule, const char *name)
{
    for (size_t i = 0; i < rule->source_count; i++) {
        if (strcmp(rule->sources[i], name) == 0)
            return true;
    }
    return strcmp(rule->target, name) == 0;
}

bool label_name_can_be_sent(const char *name)
{
    const char *at = name;
    while (isalpha((unsigned char)*at) || *at == '_' || *at == '.' || (at > name && isdigit((unsigned char)*at)))
        at++;
    return at > name && !*at;
}
