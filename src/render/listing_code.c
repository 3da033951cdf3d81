/* A body's instructions, with the source beside them where the page is wide, and otherwise between them. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "render/cells.h"
#include "render/gutter.h"
#include "render/listing.h"
#include "render/listing_words.h"

#define MIN_CALLEE_SHARE 0.01

enum {
    WHOLE_INSTRUCTIONS = 64, /* so few are never folded */
    SIDE_BY_SIDE_COLUMNS = 120,
    MIN_INSTRUCTION_COLUMNS = 24,
};

/* One instruction, or a run of them that is folded. */
struct row {
    size_t first, count;
    bool folded;
};

struct sheet {
    const struct listing *listing;
    const struct annotated_body *body;
    VECTOR(struct row) rows;
    size_t *row_of; /* for each instruction */
    struct gutter_row *gutter;
    size_t lanes;
    int address_columns;
    size_t instruction_columns; /* 0 unless the source is beside them */
    struct buffer words;
};

static void sheet_deinit(struct sheet *sheet)
{
    vector_deinit(&sheet->rows);
    free(sheet->row_of);
    free(sheet->gutter);
    buffer_deinit(&sheet->words);
}

/* Where the function is inlined, the code around it is shown only as context. */
static struct error *choose_shown(const struct sheet *sheet, bool *shown)
{
    const struct annotated_instruction *instructions = sheet->body->instructions.items;
    size_t count = sheet->body->instructions.count, own = 0;
    AUTO_FREE double *weights = calloc(count, sizeof(*weights));
    TRY_ALLOC(weights);
    for (size_t i = 0; i < count; i++) {
        weights[i] = fabs(instructions[i].self) + fabs(instructions[i].calls);
        own += instructions[i].belongs;
    }
    bool whole = sheet->listing->options->all || own <= WHOLE_INSTRUCTIONS;
    for (size_t i = 0; whole && i < count; i++)
        shown[i] = instructions[i].belongs;
    return listing_fold(weights, count, (struct fold_rule){.hottest = 32, .context = 3, .min_gap = 6}, shown);
}

static struct error *choose_rows(struct sheet *sheet)
{
    size_t count = sheet->body->instructions.count;
    AUTO_FREE bool *shown = calloc(count, sizeof(*shown));
    TRY_ALLOC(shown && (sheet->row_of = calloc(count, sizeof(*sheet->row_of))));
    TRY(choose_shown(sheet, shown));
    for (size_t i = 0; i < count; i++) {
        if (i && !shown[i] && !shown[i - 1])
            sheet->rows.items[sheet->rows.count - 1].count++;
        else
            TRY_ALLOC(VECTOR_PUSH(&sheet->rows, (struct row){i, 1, !shown[i]}));
        sheet->row_of[i] = sheet->rows.count - 1;
    }
    return NULL;
}

static struct error *lay_out_jumps(struct sheet *sheet)
{
    CLEANUP(vector_deinit) VECTOR(struct gutter_jump) jumps = {0};
    TRY_ALLOC(sheet->gutter = calloc(sheet->rows.count + 1, sizeof(*sheet->gutter)));
    for (size_t row = 0; row < sheet->rows.count; row++) {
        const struct annotated_instruction *instruction =
            &sheet->body->instructions.items[sheet->rows.items[row].first];
        if (sheet->rows.items[row].folded)
            continue;
        sheet->gutter[row].arrives = instruction->is_jumped_to;
        if (instruction->jumps_to != NO_INSTRUCTION && !sheet->rows.items[sheet->row_of[instruction->jumps_to]].folded)
            TRY_ALLOC(VECTOR_PUSH(&jumps, (struct gutter_jump){row, sheet->row_of[instruction->jumps_to]}));
    }
    size_t max_lanes = MIN(page_width(sheet->listing->page) / 20, GUTTER_MAX_LANES);
    sheet->lanes = gutter_lay_out(sheet->gutter, jumps.items, jumps.count, max_lanes);
    return NULL;
}

static void measure_columns(struct sheet *sheet)
{
    struct page *page = sheet->listing->page;
    const struct annotated_body *body = sheet->body;
    sheet->address_columns =
        snprintf(NULL, 0, "%" PRIx64, body->instructions.items[body->instructions.count - 1].elf_vaddr);
    if (page_width(page) < SIDE_BY_SIDE_COLUMNS || !body->places.count)
        return;
    size_t widest = MIN_INSTRUCTION_COLUMNS;
    VECTOR_EACH(row, &sheet->rows) {
        describe_instruction(&sheet->words, page, &body->instructions.items[row->first]);
        size_t columns = row->folded ? 0 : page_measure(page, buffer_text(&sheet->words));
        widest = MAX(widest, columns);
    }
    sheet->instruction_columns = MIN(widest, page_width(page) * 3 / 8);
}

static void draw_place(struct sheet *sheet, const struct annotated_instruction *instruction)
{
    struct page *page = sheet->listing->page;
    if (!instruction->place_count) {
        page_printf(page, STYLE_FAINT, "(no line)");
        return;
    }
    const struct source_place *places = &sheet->body->places.items[instruction->first_place];
    const struct source_place *innermost = &places[instruction->place_count - 1];
    struct text text;
    bool has_text = source_file_line(innermost->file, innermost->line, &text);
    size_t room = page->columns ? page_room(page) / (has_text ? 2 : 1) : page_width(page) / 2;
    describe_places(&sheet->words, page, places, instruction->place_count, room);
    page_fit(page, instruction->place_count > 1 ? STYLE_KERNEL : STYLE_FAINT, buffer_text(&sheet->words),
             page->columns ? page_room(page) : SIZE_MAX);
    if (has_text && (!page->columns || page_room(page) > 2)) {
        page_pad(page, page->column + 2);
        listing_draw_source(page, sheet->instruction_columns ? STYLE_PLAIN : STYLE_FAINT, text, SIZE_MAX);
    }
}

static enum style instruction_style(const struct sheet *sheet, const struct annotated_instruction *instruction)
{
    double cost = instruction->self + instruction->calls;
    if (instruction->kind == INSTRUCTION_UNKNOWN || instruction->kind == INSTRUCTION_INVALID)
        return STYLE_WARNING;
    if (cost != 0 && cost >= HOT_SHARE * sheet->listing->annotation->cost.total)
        return STYLE_STRONG;
    return instruction->belongs ? STYLE_PLAIN : STYLE_FAINT;
}

/* Where a call through a pointer went, or what the kernel did: on rows of their own, as the instruction cannot say. */
static void draw_callees(const struct sheet *sheet, size_t row, const struct annotated_instruction *instruction)
{
    const struct listing *listing = sheet->listing;
    struct page *page = listing->page;
    for (uint32_t i = 0; i < instruction->callee_count; i++) {
        const struct callee_cost *callee = &sheet->body->callees.items[instruction->first_callee + i];
        bool is_minor = callee->total < MIN_CALLEE_SHARE * listing->annotation->cost.total;
        if ((instruction->kind == INSTRUCTION_CALL && *instruction->target_name) ||
            (is_minor && !listing->options->all))
            return;
        listing_draw_costs(listing, 0, 0);
        gutter_draw_above(page, &sheet->gutter[row + 1], sheet->lanes);
        page_printf(page, STYLE_FAINT, " %*s    %s %s ", sheet->address_columns, "", page_sign(page, "↳", "->"),
                    listing_cost(listing, callee->total).text);
        page_fit_line(page, STYLE_FAINT, callee->function->name);
        page_end_line(page);
    }
}

static void draw_instruction(struct sheet *sheet, size_t row)
{
    struct page *page = sheet->listing->page;
    const struct annotated_body *body = sheet->body;
    const struct annotated_instruction *instruction = &body->instructions.items[sheet->rows.items[row].first];
    bool new_place = body->places.count &&
                     (!row || sheet->rows.items[row - 1].folded || !same_places(body, instruction - 1, instruction));
    if (new_place && !sheet->instruction_columns) {
        listing_draw_costs(sheet->listing, 0, 0);
        gutter_draw_above(page, &sheet->gutter[row], sheet->lanes);
        page_printf(page, STYLE_FAINT, " ; ");
        draw_place(sheet, instruction);
        page_end_line(page);
    }
    listing_draw_costs(sheet->listing, instruction->self, instruction->calls);
    gutter_draw(page, &sheet->gutter[row], sheet->lanes);
    page_printf(page, instruction->is_jumped_to ? STYLE_PLAIN : STYLE_FAINT, " %*" PRIx64 "  ", sheet->address_columns,
                instruction->elf_vaddr);
    size_t end = page->column + sheet->instruction_columns;
    size_t room = !page->columns                            ? SIZE_MAX
                  : sheet->instruction_columns && new_place ? sheet->instruction_columns
                                                            : page_room(page);
    describe_instruction(&sheet->words, page, instruction);
    page_fit(page, instruction_style(sheet, instruction), buffer_text(&sheet->words), room);
    if (sheet->instruction_columns && (new_place || page->column <= end)) {
        page_pad(page, end);
        page_printf(page, STYLE_FAINT, " %s ", page_sign(page, "│", "|"));
        if (new_place)
            draw_place(sheet, instruction);
    }
    page_end_line(page);
    draw_callees(sheet, row, instruction);
}

static void draw_fold(const struct sheet *sheet, size_t row)
{
    const struct row *fold = &sheet->rows.items[row];
    double self = 0, calls = 0;
    for (size_t i = fold->first; i < fold->first + fold->count; i++) {
        self += sheet->body->instructions.items[i].self;
        calls += sheet->body->instructions.items[i].calls;
    }
    listing_draw_costs(sheet->listing, self, calls);
    gutter_draw(sheet->listing->page, &sheet->gutter[row], sheet->lanes);
    listing_draw_fold(sheet->listing->page, fold->count, "instruction");
}

static void draw_doubts(const struct sheet *sheet)
{
    bool unknown = false, invalid = false;
    VECTOR_EACH(row, &sheet->rows) {
        unknown |= !row->folded && sheet->body->instructions.items[row->first].kind == INSTRUCTION_UNKNOWN;
        invalid |= !row->folded && sheet->body->instructions.items[row->first].kind == INSTRUCTION_INVALID;
    }
    if (unknown)
        NOTE(sheet->listing->page, STYLE_WARNING,
             "(unknown): an instruction that no installed library decodes reliably. AVX-512 needs Zydis (libzydis4.0); "
             "arm64's SVE is not decoded.");
    if (invalid)
        NOTE(sheet->listing->page, STYLE_WARNING,
             "(not decoded): bytes up to the next address at which an instruction is known to begin.");
}

struct error *listing_draw_instructions(const struct listing *listing, const struct annotated_body *body)
{
    CLEANUP(sheet_deinit) struct sheet sheet = {listing, body};
    TRY(choose_rows(&sheet));
    TRY(lay_out_jumps(&sheet));
    measure_columns(&sheet);
    listing_draw_headings(listing, "self", "calls");
    page_printf(listing->page, STYLE_FAINT, "%*s  instruction", (int)sheet.lanes + 2 + sheet.address_columns, "at");
    page_end_line(listing->page);
    for (size_t row = 0; row < sheet.rows.count; row++) {
        if (sheet.rows.items[row].folded)
            draw_fold(&sheet, row);
        else
            draw_instruction(&sheet, row);
    }
    draw_doubts(&sheet);
    TRY_ALLOC(!sheet.words.failed);
    return NULL;
}
