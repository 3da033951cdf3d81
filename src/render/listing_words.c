#include "render/listing_words.h"

#include <inttypes.h>

enum {
    MNEMONIC_COLUMNS = 7,
    MAX_SHOWN_CALLS = 8,
    MAX_SHORT_NAME_BYTES = 48,
};

static void describe_bytes(struct buffer *words, const struct annotated_instruction *instruction)
{
    if (instruction->kind == INSTRUCTION_UNKNOWN)
        buffer_printf(words, "(unknown)");
    else
        buffer_printf(words, "(not decoded: %" PRIu32 " bytes)", instruction->size);
    for (size_t i = 0; i < MIN(instruction->size, sizeof(instruction->bytes)); i++)
        buffer_printf(words, " %02x", instruction->bytes[i]);
}

/* An offset from the instruction pointer tells a reader nothing, so its target takes its place. */
static void describe_operands(struct buffer *words, const struct annotated_instruction *instruction)
{
    const char *operands = instruction->operands, *start = strstr(operands, "[rip"), *end = NULL;
    if (start) {
        end = strchr(++start, ']');
    } else if ((start = end = strstr(operands, "(%rip)"))) {
        while (start > operands && !strchr(" *:", start[-1]))
            start--;
    }
    if (!end || !instruction->target_elf_vaddr) {
        buffer_printf(words, "%s", operands);
        if (*instruction->target_name) /* on arm64, where two instructions make an address */
            buffer_printf(words, "  // %s", instruction->target_name);
        return;
    }
    buffer_append(words, operands, (size_t)(start - operands));
    if (*instruction->target_name)
        buffer_printf(words, "%s%s", instruction->target_name, end);
    else
        buffer_printf(words, "0x%" PRIx64 "%s", instruction->target_elf_vaddr, end);
}

void describe_instruction(struct buffer *words, const struct page *page,
                          const struct annotated_instruction *instruction)
{
    buffer_clear(words);
    if (!*instruction->mnemonic) {
        describe_bytes(words, instruction);
        return;
    }
    buffer_printf(words, "%-*s ", MNEMONIC_COLUMNS, instruction->mnemonic);
    if (!instruction->is_direct) {
        describe_operands(words, instruction);
        return;
    }
    const char *last = strrchr(instruction->operands, ','); /* arm64's cbz and tbz name what they test first */
    if (last)
        buffer_printf(words, "%.*s, ", (int)(last - instruction->operands), instruction->operands);
    if (*instruction->target_name)
        buffer_printf(words, "%s", instruction->target_name);
    else
        buffer_printf(words, "%" PRIx64 " %s", instruction->target_elf_vaddr,
                      instruction->target_elf_vaddr > instruction->elf_vaddr ? page_sign(page, "↓", "v")
                                                                             : page_sign(page, "↑", "^"));
}

bool same_places(const struct annotated_body *body, const struct annotated_instruction *a,
                 const struct annotated_instruction *b)
{
    for (uint32_t depth = 0; a->place_count == b->place_count && depth < a->place_count; depth++) {
        const struct source_place *one = &body->places.items[a->first_place + depth];
        const struct source_place *other = &body->places.items[b->first_place + depth];
        if (one->function != other->function || one->file != other->file || one->line != other->line)
            return false;
    }
    return a->place_count == b->place_count;
}

struct text short_name(const char *name)
{
    const char *start = name, *end = NULL;
    size_t depth = 0;
    for (const char *at = name; *at; at++) {
        if (!depth && at == start && string_starts_with(at, "operator"))
            break;
        if (*at == '<' || *at == '(') {
            if (!depth++ && !end && at > start)
                end = at;
        } else if ((*at == '>' && at > name && at[-1] != '-') || *at == ')') {
            depth -= depth > 0;
        } else if (!depth && string_starts_with(at, "::") && at[2] != '<') {
            start = ++at + 1;
            end = NULL;
        }
    }
    struct text text = {start, end ? (size_t)(end - start) : strlen(start)};
    text.length -= text_ends_with(text, "::") ? 2 : 0;
    return text.length ? text : text_of(name);
}

/* The file is named where its text is not shown. */
static void describe_place(struct buffer *words, const struct source_place *place, bool is_inlined, bool is_innermost)
{
    struct text name = is_inlined ? short_name(place->function) : text_of(""), text;
    buffer_append(words, name.bytes, MIN(name.length, MAX_SHORT_NAME_BYTES));
    if (is_innermost && place->file && !source_file_line(place->file, place->line, &text))
        buffer_printf(words, "%s%s:", is_inlined ? " " : "", path_base_name(place->file->path));
    else if (is_inlined)
        buffer_printf(words, ":");
    if (place->line)
        buffer_printf(words, "%" PRIu32, place->line);
    else
        buffer_printf(words, "?");
}

void describe_places(struct buffer *words, struct page *page, const struct source_place *places, size_t count,
                     size_t columns)
{
    const char *step = page_sign(page, " › ", " > ");
    for (size_t kept = MIN(count - 1, MAX_SHOWN_CALLS);; kept--) {
        buffer_clear(words);
        for (size_t depth = 0; depth < MAX(kept, 1); depth++) {
            describe_place(words, &places[depth], depth > 0, count == 1);
            buffer_printf(words, "%s", count > 1 ? step : "");
        }
        if (count == 1)
            return;
        if (kept < count - 1)
            buffer_printf(words, "+%zu%s", count - 1 - kept, step);
        describe_place(words, &places[count - 1], true, true);
        if (kept == 1 || page_measure(page, buffer_text(words)) <= columns)
            return;
    }
}
