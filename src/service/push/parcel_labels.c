#include <ctype.h>

#include "base/valid_text.h"
#include "service/push/parcel.h"

#define UNKNOWN_SERVICE "unknown_service"

struct fitting {
    struct label_set *fitted;
    struct label_set taken; /* the names as Pyroscope compares them, which is with '_' for '.' */
    struct buffer name, value;
    size_t surplus;
};

static void fitting_deinit(struct fitting *fitting)
{
    label_set_deinit(&fitting->taken);
    buffer_deinit(&fitting->name);
    buffer_deinit(&fitting->value);
}

static void spell_name(struct buffer *spelt, const char *name, bool keeps_dots)
{
    buffer_clear(spelt);
    if (isdigit((uint8_t)*name))
        buffer_append(spelt, "_", 1);
    for (const char *at = name; *at && spelt->length < PARCEL_MAX_NAME_BYTES; at++)
        buffer_append(spelt, isalnum((uint8_t)*at) || (*at == '.' && keeps_dots) ? at : "_", 1);
}

static struct error *fit(struct fitting *fitting, const char *name, const char *value)
{
    spell_name(&fitting->name, name, false);
    TRY_ALLOC(!fitting->name.failed);
    const char *plain = buffer_string(&fitting->name);
    if (!*plain || string_starts_with(plain, "__") || *label_set_get(&fitting->taken, plain))
        return NULL;
    if (fitting->fitted->pairs.count == PARCEL_MAX_LABELS) {
        fitting->surplus++;
        return NULL;
    }
    TRY(label_set_put(&fitting->taken, text_of(plain), text_of("taken")));
    spell_name(&fitting->name, name, true);
    buffer_clear(&fitting->value);
    valid_text_append(&fitting->value, text_of(value), PARCEL_MAX_VALUE_BYTES);
    TRY_ALLOC(!fitting->name.failed && !fitting->value.failed);
    return label_set_put(fitting->fitted, buffer_text(&fitting->name), buffer_text(&fitting->value));
}

struct error *parcel_fit_labels(const struct label_set *labels, struct label_set *fitted, size_t *surplus_ret)
{
    CLEANUP(fitting_deinit) struct fitting fitting = {.fitted = fitted};
    const char *service = label_set_get(labels, LABEL_SERVICE);
    TRY(fit(&fitting, LABEL_SERVICE, *service ? service : UNKNOWN_SERVICE));
    VECTOR_EACH(label, &labels->pairs)
        TRY(fit(&fitting, label->name, label->value));
    *surplus_ret = fitting.surplus;
    return NULL;
}
