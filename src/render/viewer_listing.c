/* One annotation as the JSON of web/page/code.js. */
#include <inttypes.h>

#include "render/listing_words.h"
#include "render/viewer_code.h"

#define MIN_BODY_SHARE 0.01

enum {
    MAX_DISASSEMBLED_BODIES = 8,
    MAX_LISTED_BODIES = 100,
    CONTEXT_LINES = 4, /* around each line that has code */
    MAX_LINE_BYTES = 400,
    TAB_COLUMNS = 4,
};

/* A line that has cost or code. */
struct mention {
    uint32_t file, line;
};

struct writer {
    struct json json;
    const struct annotation *annotation;
    struct map file_rows; /* from a file to its item of the annotation's */
    VECTOR(struct mention) mentions;
    struct buffer words;
    bool failed;
};

static void writer_deinit(struct writer *writer)
{
    map_deinit(&writer->file_rows);
    vector_deinit(&writer->mentions);
    buffer_deinit(&writer->words);
}

/* [function, file, line], where the file is a row of "files", or -1. */
static void write_place(struct writer *writer, const struct source_place *place)
{
    struct source_file *const *file = place->file ? map_get(&writer->file_rows, (uintptr_t)place->file) : NULL;
    ptrdiff_t row = file ? file - writer->annotation->files.items : -1;
    json_open_array(&writer->json, NULL);
    json_shown(&writer->json, NULL, text_of(place->function));
    json_number(&writer->json, NULL, (double)row);
    json_integer(&writer->json, NULL, place->line);
    json_close_array(&writer->json);
    if (file && place->line)
        writer->failed |= !VECTOR_PUSH(&writer->mentions, (struct mention){(uint32_t)row, place->line});
}

static void write_lines(struct writer *writer)
{
    struct json *json = &writer->json;
    json_open_array(json, "lines");
    VECTOR_EACH(line, &writer->annotation->lines) {
        json_open_array(json, NULL);
        write_place(writer, &line->place);
        json_number(json, NULL, line->cost.self);
        json_number(json, NULL, line->cost.total);
        json_close_array(json);
    }
    json_close_array(json);
}

/* From the function's own frame inwards: what it is inlined into is not its source. */
static void write_places(struct writer *writer, const struct annotated_body *body,
                         const struct annotated_instruction *instruction)
{
    bool inside = !body->inlined;
    json_open_array(&writer->json, "places");
    for (uint32_t depth = 0; depth < instruction->place_count; depth++) {
        const struct source_place *place = &body->places.items[instruction->first_place + depth];
        inside |= place->function == writer->annotation->name;
        if (inside)
            write_place(writer, place);
    }
    json_close_array(&writer->json);
}

static void write_callees(struct writer *writer, const struct annotated_body *body,
                          const struct annotated_instruction *instruction)
{
    struct json *json = &writer->json;
    json_open_array(json, "callees");
    for (uint32_t i = instruction->first_callee; i < instruction->first_callee + instruction->callee_count; i++) {
        json_open_array(json, NULL);
        json_shown(json, NULL, body->callees.items[i].function->name);
        json_number(json, NULL, body->callees.items[i].total);
        json_close_array(json);
    }
    json_close_array(json);
}

static void write_address(struct writer *writer, const char *key, uint64_t address)
{
    buffer_clear(&writer->words);
    buffer_printf(&writer->words, "%" PRIx64, address);
    json_text(&writer->json, key, buffer_text(&writer->words));
}

/* Whatever is zero is left out, and so are places that are those of the instruction before. */
static void write_instruction(struct writer *writer, const struct annotated_body *body,
                              const struct annotated_instruction *instruction)
{
    struct json *json = &writer->json;
    bool follows = instruction > body->instructions.items && instruction[-1].belongs;
    json_open_object(json, NULL);
    write_address(writer, "at", instruction->elf_vaddr);
    describe_instruction(&writer->words, &(struct page){.unicode = true}, instruction);
    json_shown(json, "text", buffer_text(&writer->words));
    if (!follows)
        json_boolean(json, "starts", true);
    if (instruction->self != 0)
        json_number(json, "self", instruction->self);
    if (instruction->calls != 0)
        json_number(json, "calls", instruction->calls);
    if (instruction->jumps_to != NO_INSTRUCTION)
        write_address(writer, "to", body->instructions.items[instruction->jumps_to].elf_vaddr);
    if (instruction->callee_count)
        write_callees(writer, body, instruction);
    if (!follows || !same_places(body, instruction - 1, instruction))
        write_places(writer, body, instruction);
    json_close_object(json);
}

/* Without instructions, the sampled addresses stand in for them. */
static void write_addresses(struct writer *writer, const struct annotated_body *body)
{
    VECTOR_EACH(address, &body->addresses) {
        json_open_object(&writer->json, NULL);
        write_address(writer, "at", address->elf_vaddr);
        json_string(&writer->json, "text", "");
        json_number(&writer->json, "self", address->cost.self);
        json_number(&writer->json, "calls", address->cost.total - address->cost.self);
        json_close_object(&writer->json);
    }
}

static void write_body(struct writer *writer, const struct annotated_body *body)
{
    struct json *json = &writer->json;
    const char *path = profile_string(writer->annotation->view->profile, body->binary->path);
    json_open_object(json, NULL);
    json_shown(json, "symbol", text_of(body->symbol));
    json_shown(json, "binary", text_of(path_base_name(path)));
    json_boolean(json, "inlined", body->inlined);
    json_number(json, "total", body->cost.total);
    json_shown(json, "problem",
               body->examined ? buffer_text(&body->problem)
                              : text_of("it costs little; 'dwell annotate --all' has it"));
    json_open_array(json, "instructions");
    VECTOR_EACH(instruction, &body->instructions) {
        if (instruction->belongs)
            write_instruction(writer, body, instruction);
    }
    if (body->examined && !body->instructions.count && profile_binary_has_addresses(body->binary))
        write_addresses(writer, body);
    json_close_array(json);
    json_close_object(json);
}

static void write_source_line(struct writer *writer, uint32_t number, struct text text)
{
    buffer_clear(&writer->words);
    for (size_t i = 0; i < text.length && writer->words.length < MAX_LINE_BYTES; i++) {
        if (text.bytes[i] == '\t')
            buffer_printf(&writer->words, "%*s", (int)(TAB_COLUMNS - writer->words.length % TAB_COLUMNS), "");
        else
            buffer_append(&writer->words, &text.bytes[i], 1);
    }
    if (writer->words.length >= MAX_LINE_BYTES)
        buffer_printf(&writer->words, "…");
    json_open_array(&writer->json, NULL);
    json_integer(&writer->json, NULL, number);
    json_shown(&writer->json, NULL, buffer_text(&writer->words));
    json_close_array(&writer->json);
}

static int compare_mentions(const void *first, const void *second)
{
    const struct mention *a = first, *b = second;
    return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->line, b->line);
}

/* Only the lines around those that are mentioned. Returns how many they are. */
static size_t write_files(struct writer *writer, bool no_source)
{
    struct json *json = &writer->json;
    size_t count = 0, next = 0;
    VECTOR_SORT(&writer->mentions, compare_mentions);
    json_open_array(json, "files");
    for (uint32_t row = 0; row < writer->annotation->files.count; row++) {
        const struct source_file *file = writer->annotation->files.items[row];
        json_open_object(json, NULL);
        json_shown(json, "path", text_of(file->path));
        json_shown(json, "problem", no_source ? text_of("") : buffer_text(&file->problem));
        json_boolean(json, "mayDiffer", !no_source && (file->is_newer || file->is_short));
        json_open_array(json, "text");
        for (uint32_t line = 1; next < writer->mentions.count && writer->mentions.items[next].file == row; next++) {
            uint64_t middle = writer->mentions.items[next].line;
            struct text text;
            line = MAX(line, (uint32_t)(middle - MIN(middle, CONTEXT_LINES)));
            for (; !no_source && line <= middle + CONTEXT_LINES && source_file_line(file, line, &text); count++)
                write_source_line(writer, line++, text);
        }
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
    return count;
}

struct error *viewer_write_code(struct buffer *buffer, struct annotation *annotation, bool no_source,
                                size_t *source_lines)
{
    for (size_t row = 0; row < MIN(annotation->bodies.count, MAX_DISASSEMBLED_BODIES); row++) {
        struct annotated_body *body = &annotation->bodies.items[row];
        if (!row || body->cost.total >= MIN_BODY_SHARE * annotation->cost.total)
            TRY(annotation_disassemble(annotation, body));
    }
    CLEANUP(writer_deinit) struct writer writer = {{buffer}, annotation};
    VECTOR_EACH(file, &annotation->files)
        TRY_ALLOC(map_put(&writer.file_rows, (uintptr_t)*file, file));

    struct json *json = &writer.json;
    json_open_object(json, NULL);
    json_shown(json, "name", annotation->function->name);
    json_string(json, "metric", annotation->view->metric);
    json_string(json, "unit", metric_unit_name(annotation->view->unit));
    json_number(json, "whole", annotation->view->total);
    json_number(json, "total", annotation->cost.total);
    json_number(json, "self", annotation->cost.self - annotation->inlined);
    json_number(json, "inlined", annotation->inlined);
    json_integer(json, "selfSamples", annotation->cost.self_samples);
    json_boolean(json, "interpreted", annotation->function->role == FOLD_INTERPRETED);
    json_integer(json, "bodyCount", annotation->bodies.count);
    write_lines(&writer);
    json_open_array(json, "bodies");
    for (size_t row = 0; row < MIN(annotation->bodies.count, MAX_LISTED_BODIES); row++)
        write_body(&writer, &annotation->bodies.items[row]);
    json_close_array(json);
    *source_lines = write_files(&writer, no_source);
    json_close_object(json);
    TRY_ALLOC(!writer.failed && !writer.words.failed && !buffer->failed);
    return NULL;
}
