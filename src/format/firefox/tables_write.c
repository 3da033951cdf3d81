#include <ctype.h>

#include "format/firefox/tables.h"

enum {
    RESOURCE_LIBRARY = 1,
    GUID_DIGITS = 32,
};

enum column_kind {
    COLUMN_FIELD,            /* FIREFOX_NULL is null */
    COLUMN_FIELD_OR_MINUS_1, /* FIREFOX_NULL is -1 */
    COLUMN_CONSTANT,
    COLUMN_FALSE,
    COLUMN_ROW_NUMBER,
};

struct column {
    const char *name; /* NULL ends a list */
    enum column_kind kind;
    uint32_t value; /* the offset of the field, or the constant */
};

#define FIELD(type, field) COLUMN_FIELD, offsetof(struct firefox_##type, field)
#define FIELD_OR_MINUS_1(type, field) COLUMN_FIELD_OR_MINUS_1, offsetof(struct firefox_##type, field)
#define ALL_NULL COLUMN_CONSTANT, FIREFOX_NULL

static const struct column stack_columns[] = {
    {"frame", FIELD(stack, frame)},
    {"prefix", FIELD(stack, prefix)},
    {0},
};

static const struct column frame_columns[] = {
    {"address", FIELD_OR_MINUS_1(frame, address)},
    {"inlineDepth", FIELD(frame, inline_depth)},
    {"category", FIELD(frame, category)},
    {"subcategory", COLUMN_CONSTANT, 0},
    {"func", FIELD(frame, function)},
    {"nativeSymbol", FIELD(frame, native_symbol)},
    {"innerWindowID", COLUMN_CONSTANT, 0},
    {"line", FIELD(frame, line)},
    {"column", FIELD(frame, column)},
    {0},
};

static const struct column function_columns[] = {
    {"name", FIELD(function, name)},     {"isJS", COLUMN_FALSE},
    {"relevantForJS", COLUMN_FALSE},     {"resource", FIELD_OR_MINUS_1(function, library)},
    {"source", FIELD(function, source)}, {"lineNumber", ALL_NULL},
    {"columnNumber", ALL_NULL},          {0},
};

static const struct column resource_columns[] = {
    {"lib", COLUMN_ROW_NUMBER},
    {"name", FIELD(library, name)},
    {"host", ALL_NULL},
    {"type", COLUMN_CONSTANT, RESOURCE_LIBRARY},
    {0},
};

static const struct column symbol_columns[] = {
    {"libIndex", FIELD(symbol, library)},
    {"address", FIELD(symbol, address)},
    {"name", FIELD(symbol, name)},
    {"functionSize", ALL_NULL},
    {0},
};

static const struct column source_columns[] = {
    {"uuid", ALL_NULL},
    {"filename", COLUMN_FIELD, 0},
    {0},
};

static void write_cell(struct json *json, const struct column *column, const char *row, uint32_t row_number)
{
    uint32_t value = column->kind == COLUMN_ROW_NUMBER ? row_number : column->value;
    if (column->kind == COLUMN_FIELD || column->kind == COLUMN_FIELD_OR_MINUS_1)
        memcpy(&value, row + column->value, sizeof(value));
    if (column->kind == COLUMN_FALSE)
        json_boolean(json, NULL, false);
    else if (value != FIREFOX_NULL)
        json_number(json, NULL, value);
    else if (column->kind == COLUMN_FIELD_OR_MINUS_1)
        json_number(json, NULL, -1);
    else
        json_string(json, NULL, NULL);
}

static struct error *write_table(struct json *json, const struct format_output *output, const char *name,
                                 const struct column *columns, const void *rows, size_t count, size_t row_bytes)
{
    json_open_object(json, name);
    for (const struct column *column = columns; column->name; column++) {
        json_open_array(json, column->name);
        for (uint32_t row = 0; row < count; row++) {
            write_cell(json, column, (const char *)rows + row * row_bytes, row);
            TRY(format_flush_if_full(output, json->buffer));
        }
        json_close_array(json);
    }
    json_integer(json, "length", count);
    json_close_object(json);
    return NULL;
}

#define ROWS(vector) (vector)->items, (vector)->count, sizeof(*(vector)->items)

/* Breakpad reads the first 16 bytes of a build id as a little-endian GUID, and adds an age of 0. */
static void write_breakpad_id(struct json *json, struct text build_id)
{
    static const uint8_t order[GUID_DIGITS / 2] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    char id[GUID_DIGITS + 1];
    memset(id, '0', sizeof(id));
    for (size_t i = 0; i < GUID_DIGITS; i++) {
        size_t from = 2 * order[i / 2] + i % 2;
        if (from < build_id.length)
            id[i] = (char)toupper((uint8_t)build_id.bytes[from]);
    }
    json_text(json, "breakpadId", (struct text){id, build_id.length ? sizeof(id) : 0});
}

static void write_library(struct json *json, const struct profile *profile, const struct profile_binary *binary)
{
    const char *path = profile_string(profile, binary->path);
    json_open_object(json, NULL);
    json_string(json, "arch", profile_string(profile, profile->info.architecture));
    json_string(json, "name", path_base_name(path));
    json_string(json, "path", path);
    json_string(json, "debugName", path_base_name(path));
    json_string(json, "debugPath", path);
    write_breakpad_id(json, profile->strings.items[binary->build_id]);
    json_string(json, "codeId", binary->build_id ? profile_string(profile, binary->build_id) : NULL);
    json_close_object(json);
}

struct error *firefox_tables_write(const struct firefox_tables *tables, struct json *json,
                                   const struct format_output *output)
{
    const struct profile *profile = tables->view->profile;
    json_open_array(json, "libs");
    VECTOR_EACH(library, &tables->libraries) {
        write_library(json, profile, &profile->binaries.items[library->binary]);
        TRY(format_flush_if_full(output, json->buffer));
    }
    json_close_array(json);

    json_open_object(json, "shared");
    TRY(write_table(json, output, "stackTable", stack_columns, ROWS(&tables->stacks)));
    TRY(write_table(json, output, "frameTable", frame_columns, ROWS(&tables->frames)));
    TRY(write_table(json, output, "funcTable", function_columns, ROWS(&tables->functions)));
    TRY(write_table(json, output, "resourceTable", resource_columns, ROWS(&tables->libraries)));
    TRY(write_table(json, output, "nativeSymbols", symbol_columns, ROWS(&tables->symbols)));
    TRY(write_table(json, output, "sources", source_columns, ROWS(&tables->sources)));
    json_open_array(json, "stringArray");
    VECTOR_EACH(string, &tables->strings->strings) {
        json_text(json, NULL, *string);
        TRY(format_flush_if_full(output, json->buffer));
    }
    json_close_array(json);
    json_close_object(json);
    return NULL;
}
