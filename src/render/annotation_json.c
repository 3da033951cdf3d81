#include <stdio.h>

#include "render/annotation.h"
#include "render/json.h"

static const char *or_null(const char *string)
{
    return *string ? string : NULL;
}

static void write_cost(struct json *json, const struct key_cost *cost)
{
    json_number(json, "self", cost->self);
    json_number(json, "total", cost->total);
    json_integer(json, "self_samples", cost->self_samples);
}

static void write_place(struct json *json, const struct source_place *place)
{
    json_string(json, "function", place->function);
    json_string(json, "file", place->file ? place->file->path : NULL);
    json_integer(json, "line", place->line);
}

static void write_lines(struct json *json, const char *key, const struct annotated_line *lines, size_t count)
{
    enum {
        MAX_TEXT_BYTES = 1024
    };
    json_open_array(json, key);
    for (size_t row = 0; row < count; row++) {
        struct text text;
        json_open_object(json, NULL);
        write_place(json, &lines[row].place);
        if (source_file_line(lines[row].place.file, lines[row].place.line, &text))
            json_text(json, "text", (struct text){text.bytes, MIN(text.length, MAX_TEXT_BYTES)});
        else
            json_string(json, "text", NULL);
        write_cost(json, &lines[row].cost);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_files(struct json *json, const struct annotation *annotation)
{
    json_open_array(json, "files");
    for (size_t row = 0; row < annotation->files.count; row++) {
        const struct source_file *file = annotation->files.items[row];
        json_open_object(json, NULL);
        json_string(json, "file", file->path);
        json_string(json, "read_from", or_null(buffer_string(&file->found)));
        json_string(json, "problem", or_null(buffer_string(&file->problem)));
        json_boolean(json, "may_differ", file->is_newer || file->is_short);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_instruction(struct json *json, const struct annotated_body *body,
                              const struct annotated_instruction *instruction)
{
    static const char *const kinds[] = {
        [INSTRUCTION_OTHER] = "other",   [INSTRUCTION_CALL] = "call",       [INSTRUCTION_JUMP] = "jump",
        [INSTRUCTION_RETURN] = "return", [INSTRUCTION_UNKNOWN] = "unknown", [INSTRUCTION_INVALID] = "invalid"};
    char bytes[2 * sizeof(instruction->bytes) + 1] = "";
    for (size_t i = 0; i < MIN(instruction->size, sizeof(instruction->bytes)); i++)
        snprintf(bytes + 2 * i, 3, "%02x", instruction->bytes[i]);
    json_open_object(json, NULL);
    json_integer(json, "address", instruction->elf_vaddr);
    json_integer(json, "size", instruction->size);
    json_string(json, "bytes", bytes);
    json_string(json, "kind", kinds[instruction->kind]);
    json_string(json, "mnemonic", or_null(instruction->mnemonic));
    json_string(json, "operands", instruction->operands);
    json_integer(json, "target", instruction->target_elf_vaddr);
    json_string(json, "target_name", or_null(instruction->target_name));
    json_number(json, "self", instruction->self);
    json_number(json, "calls", instruction->calls);
    json_integer(json, "self_samples", instruction->self_samples);
    json_open_array(json, "places");
    for (uint32_t depth = 0; depth < instruction->place_count; depth++) {
        json_open_object(json, NULL);
        write_place(json, &body->places.items[instruction->first_place + depth]);
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "callees");
    for (uint32_t i = instruction->first_callee; i < instruction->first_callee + instruction->callee_count; i++) {
        json_open_object(json, NULL);
        json_text(json, "name", body->callees.items[i].function->name);
        json_number(json, "total", body->callees.items[i].total);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_body(struct json *json, const struct profile *profile, const struct annotated_body *body)
{
    json_open_object(json, NULL);
    json_string(json, "symbol", body->symbol);
    json_boolean(json, "inlined", body->inlined);
    json_string(json, "binary", or_null(profile_string(profile, body->binary->path)));
    json_string(json, "build_id", or_null(profile_string(profile, body->binary->build_id)));
    json_integer(json, "address", body->start_elf_vaddr);
    write_cost(json, &body->cost);
    json_string(json, "problem", or_null(buffer_string(&body->problem)));
    json_open_array(json, "offsets");
    VECTOR_EACH(address, &body->addresses) {
        json_open_object(json, NULL);
        json_integer(json, "offset", address->elf_vaddr - body->start_elf_vaddr);
        write_cost(json, &address->cost);
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "instructions");
    VECTOR_EACH(instruction, &body->instructions) {
        if (instruction->belongs)
            write_instruction(json, body, instruction);
    }
    json_close_array(json);
    json_close_object(json);
}

void annotation_write_json(struct buffer *buffer, const struct annotation *annotation)
{
    const struct view *view = annotation->view;
    struct json json = {buffer};
    json_open_object(&json, NULL);
    json_string(&json, "function", annotation->name);
    json_string(&json, "metric", view->metric);
    json_string(&json, "unit", metric_unit_name(view->unit));
    json_number(&json, "profile_total", view->total);
    write_cost(&json, &annotation->cost);
    json_number(&json, "inlined", annotation->inlined);
    write_files(&json, annotation);
    write_lines(&json, "lines", annotation->lines.items, annotation->lines.count);
    write_lines(&json, "inlined_at", annotation->call_sites.items, annotation->call_sites.count);
    json_open_array(&json, "bodies");
    VECTOR_EACH(body, &annotation->bodies)
        write_body(&json, view->profile, body);
    json_close_array(&json);
    json_close_object(&json);
}
