/* What the page needs to decode a trace's records. web/page/trace_fields.js does that. */
#include <inttypes.h>
#include <stdio.h>

#include "profile/trace.h"
#include "render/viewer.h"

/* JavaScript's numbers do not hold 64 bits. */
static void write_wide(struct json *json, const char *key, uint64_t value)
{
    char digits[sizeof("0x") + 16];
    snprintf(digits, sizeof(digits), "0x%" PRIx64, value);
    json_string(json, key, digits);
}

static void write_field(struct json *json, const struct trace_field *field)
{
    json_open_object(json, NULL);
    json_shown(json, "name", text_of(field->name));
    json_integer(json, "offset", field->offset);
    json_integer(json, "size", field->size);
    json_integer(json, "kind", field->kind);
    json_integer(json, "place", field->place);
    json_integer(json, "elementSize", field->element_size);
    json_boolean(json, "isSigned", field->is_signed);
    write_wide(json, "flagMask", field->flag_mask);
    json_open_array(json, "constants");
    VECTOR_EACH(constant, &field->constants) {
        json_open_array(json, NULL);
        write_wide(json, NULL, constant->value);
        json_shown(json, NULL, constant->name);
        json_close_array(json);
    }
    json_close_array(json);
    json_close_object(json);
}

void viewer_write_trace_types(struct json *json, const struct profile *profile)
{
    json_open_array(json, "types");
    VECTOR_EACH(type, &profile->trace->types) {
        json_open_object(json, NULL);
        json_shown(json, "name", text_of(type->name));
        json_boolean(json, "pointsToCode", type->points_to_code);
        json_open_array(json, "fields");
        VECTOR_EACH(field, &type->fields)
            write_field(json, field);
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "symbols");
    VECTOR_EACH(symbol, &profile->trace->symbols) {
        json_open_array(json, NULL);
        write_wide(json, NULL, symbol->address);
        json_shown(json, NULL, profile->strings.items[symbol->name]);
        json_close_array(json);
    }
    json_close_array(json);
}
