#include "service/server/series_labels.h"

#include <ctype.h>

#include "base/utf8.h"
#include "profile/labels.h"
#include "service/refusal.h"

#define QUOTED(text) (int)MIN((text).length, 100), (text).bytes

static bool is_name_byte(char byte)
{
    return isalnum((uint8_t)byte) || byte == '_' || byte == '.';
}

static bool is_text(struct text text)
{
    uint32_t character;
    for (size_t size; text.length; text = text_after(text, size)) {
        size = utf8_decode(text, &character);
        if (!size || !character)
            return false;
    }
    return true;
}

struct error *series_put_label(struct label_set *labels, struct text name, struct text value)
{
    if (!name.length)
        return REFUSE(REFUSAL_INVALID, "a label has no name");
    if (name.length > SERIES_MAX_NAME_BYTES)
        return REFUSE(REFUSAL_INVALID, "the name of a label is above the limit of %d bytes", SERIES_MAX_NAME_BYTES);
    for (size_t i = 0; i < name.length; i++) {
        if (!is_name_byte(name.bytes[i]))
            return REFUSE(REFUSAL_INVALID, "the label '%.*s' has more in its name than letters, digits, '_' and '.'",
                          QUOTED(name));
    }
    if (value.length > SERIES_MAX_VALUE_BYTES)
        return REFUSE(REFUSAL_INVALID, "the value of '%.*s' is above the limit of %d bytes", QUOTED(name),
                      SERIES_MAX_VALUE_BYTES);
    if (!is_text(value))
        return REFUSE(REFUSAL_INVALID, "the value of '%.*s' is not text in UTF-8", QUOTED(name));
    TRY(label_set_put(labels, name, value));
    if (labels->pairs.count > SERIES_MAX_LABELS)
        return REFUSE(REFUSAL_INVALID, "a series has more than the limit of %d labels", SERIES_MAX_LABELS);
    return NULL;
}

void series_append_name(struct buffer *buffer, struct text name)
{
    char *room = buffer_extend(buffer, name.length);
    for (size_t i = 0; room && i < name.length; i++)
        room[i] = (char)(is_name_byte(name.bytes[i]) ? name.bytes[i] : '_');
}

static bool is_id(struct text key)
{
    static const char *const keys[] = {"span_id", "trace_id", "profile_id", "span id", "local root span id"};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        if (text_equal(key, text_of(keys[i])))
            return true;
    }
    enum label_role role = label_role_of(key);
    return role == ROLE_PID || role == ROLE_TID;
}

/* Of two with one key the later counts, which in OTLP is the sample's rather than the resource's. */
struct error *series_put_sample_labels(struct label_set *labels, const struct profile *profile, uint32_t thread)
{
    const struct text *strings = profile->strings.items;
    const struct profile_thread *row = &profile->threads.items[thread];
    CLEANUP(buffer_deinit) struct buffer name = {0};
    TRY(series_put_label(labels, text_of(LABEL_PROCESS_NAME), strings[row->process_name]));
    TRY(series_put_label(labels, text_of(LABEL_THREAD_NAME), strings[row->thread_name]));
    LABEL_EACH(label, profile, row->labels) {
        struct text key = strings[label->key];
        if (label->is_number || !key.length || is_id(key))
            continue;
        buffer_clear(&name);
        series_append_name(&name, text_equal(key, text_of("service.name")) ? text_of(LABEL_SERVICE) : key);
        TRY_ALLOC(!name.failed);
        if (!label_is_private(buffer_text(&name)))
            TRY(series_put_label(labels, buffer_text(&name), strings[label->value]));
    }
    return NULL;
}

/* From `*at` to the first of `ends`, without blanks around it. */
static struct text take_until(const char **at, const char *ends)
{
    struct text taken = {*at, strcspn(*at, ends)};
    *at += taken.length;
    return text_trim_end(text_trim_start(taken));
}

/* `at` is past the opening brace. */
static struct error *parse_pairs(const char *at, struct label_set *labels)
{
    for (;; at++) {
        struct text key = take_until(&at, "=,}");
        if (*at == '=') {
            at++;
            struct text value = take_until(&at, ",}");
            if (text_equal(key, text_of(LABEL_KIND)))
                return REFUSE(REFUSAL_INVALID, "the label " LABEL_KIND " is the server's to set");
            TRY(label_is_private(key) ? NULL : series_put_label(labels, key, value));
        } else if (key.length) {
            return REFUSE(REFUSAL_INVALID, "the label '%.*s' has no '='", QUOTED(key));
        }
        if (!*at)
            return REFUSE(REFUSAL_INVALID, "the '{' is never closed");
        if (*at == '}')
            return at[1 + strspn(at + 1, " ")] ? REFUSE(REFUSAL_INVALID, "something follows the '}'") : NULL;
    }
}

struct error *series_parse_name(const char *name, struct text *app_ret, struct label_set *labels)
{
    struct text app = *app_ret = take_until(&name, "{");
    if (!app.length)
        return REFUSE(REFUSAL_INVALID, "it must name the application, as in shop or shop{region=eu}");
    for (size_t i = 0; i < app.length; i++) {
        if (!is_name_byte(app.bytes[i]) && !strchr("/-", app.bytes[i]))
            return REFUSE(REFUSAL_INVALID, "'%.*s' has more than letters, digits and any of _./-", QUOTED(app));
    }
    return *name ? parse_pairs(name + 1, labels) : NULL;
}
