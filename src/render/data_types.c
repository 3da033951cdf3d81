#include <inttypes.h>
#include <stdio.h>

#include "render/cells.h"
#include "render/data_tables.h"

#define USUAL_MIN_SHARE 0.005

enum {
    USUAL_TYPES = 15,
    USUAL_PROBLEMS = 5,
    MIN_TYPE_COLUMNS = 8,
};

static const struct {
    const char *name, *words;
} reasons[MISS_COUNT] = {
    [MISS_KERNEL] = {"kernel", "in the kernel"},
    [MISS_NO_BINARY] = {"no_binary", "the code that ran is not to be had"},
    [MISS_NO_DWARF] = {"no_dwarf", "the function has no DWARF; build with -g, or install its debug file"},
    [MISS_UNDECODED] = {"undecoded", "the function cannot be decoded, or is past a limit"},
    [MISS_NO_OPERAND] = {"no_operand", "the instruction does not touch memory"},
    [MISS_CODE_FETCH] = {"code_fetch", "fetching the instruction itself"},
    [MISS_STACK] = {"stack", "on the stack, in no variable: saved registers, spills and temporaries"},
    [MISS_THREAD_LOCAL] = {"thread_local", "in thread-local storage"},
    [MISS_SCATTERED] = {"block", "a block or vector that covers several objects, as in a copy"},
    [MISS_GLOBAL] = {"global", "in the binary's data, in no variable: constants and the linker's tables"},
    [MISS_UNTYPED] = {"untyped", "no variable leads to the pointer, or it is to void or raw bytes"},
    [MISS_CONFLICT] = {"conflict", "the pointer has two types, or comes from a difference of pointers"},
    [MISS_INDEXED] = {"indexed", "the type is known, but the field depends on a value"},
    [MISS_OUTSIDE] = {"outside", "outside the pointer's type: a derived class, a container or a neighbour"},
    [MISS_NO_FIELD] = {"no_field", "in padding, or not in line with the fields"},
    [MISS_ADDRESS] = {"address", "the sample's address contradicts what the code suggests"},
};

static bool has_levels(const struct data_table *table)
{
    return access_sums_level(&table->accesses) != LEVEL_UNKNOWN;
}

static uint64_t last_line(const struct field_row *field)
{
    return (field->offset + MAX(field->size, 1) - 1) / CACHE_LINE_BYTES;
}

static void draw_cost(struct page *page, const struct data_table *table, struct data_cost cost, enum style style)
{
    int columns = (int)MAX(strlen(quantity_count((double)table->view->samples).text), strlen("samples"));
    if (cost.samples)
        page_printf(page, style, "%*s  %*s  ", SHARE_COLUMNS, quantity_share(cost.weight, table->view->total).text,
                    columns, quantity_count((double)cost.samples).text);
    else
        page_printf(page, style, "%*s  %*s  ", SHARE_COLUMNS, "share", columns, "samples");
}

/* Enough for any offset, size or line of the first `count` types. */
static int place_columns(const struct data_table *table, size_t count)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = MAX(largest, table->types.items[i].size);
    return MAX(snprintf(NULL, 0, "%" PRIu64, largest), (int)strlen("offset"));
}

static void draw_titles(struct page *page, const struct data_table *table, int columns)
{
    draw_cost(page, table, (struct data_cost){0}, STYLE_FAINT);
    page_printf(page, STYLE_FAINT, "writes  %s%s%*s %*s %*s  field", table->accesses.timed_samples ? "latency  " : "",
                has_levels(table) ? "mostly from   " : "", columns, "offset", columns, "size", columns, "line");
    page_end_line(page);
}

static void draw_place(struct page *page, const struct type_row *type, const struct field_row *field, int columns)
{
    struct quantity offset = {""}, size = {""}, lines = {""};
    uint64_t line = field->offset / CACHE_LINE_BYTES;
    if (type->has_members) {
        snprintf(offset.text, sizeof(offset.text), "%" PRIu64, field->offset);
        snprintf(size.text, sizeof(size.text), field->bit_count ? ":%" PRIu64 : "%" PRIu64,
                 field->bit_count ? field->bit_count : field->size);
        if (line == last_line(field))
            snprintf(lines.text, sizeof(lines.text), "%" PRIu64, line);
        else
            snprintf(lines.text, sizeof(lines.text), "%" PRIu64 "+", line);
    }
    page_printf(page, STYLE_PLAIN, "%*s %*s %*s  ", columns, offset.text, columns, size.text, columns, lines.text);
}

static void draw_field(struct page *page, const struct data_table *table, const struct type_row *type,
                       const struct field_row *field, int columns)
{
    draw_cost(page, table, field->cost, field->cost.weight >= HOT_SHARE * table->view->total ? STYLE_HOT : STYLE_PLAIN);
    page_printf(page, STYLE_PLAIN, "%6s  ",
                field->reads || field->writes ? quantity_share((double)field->writes, (double)field->cost.samples).text
                                              : "-");
    if (table->accesses.timed_samples)
        page_printf(page, STYLE_PLAIN, "%7s  ", access_sums_latency(&field->accesses).text);
    if (has_levels(table))
        page_printf(page, STYLE_PLAIN, "%-12s  ", memory_level_name(access_sums_level(&field->accesses)));
    draw_place(page, type, field, columns);
    page_fit_line(page, *field->name ? STYLE_PLAIN : STYLE_FAINT,
                  text_of(*field->name        ? field->name
                          : type->has_members ? "(unnamed)"
                                              : "(through a pointer)"));
    if (type->has_members && *field->type && (!page->columns || page_room(page) >= MIN_TYPE_COLUMNS + 2)) {
        page_printf(page, STYLE_PLAIN, "  ");
        page_fit_line(page, STYLE_FAINT, text_of(field->type));
    }
    page_end_line(page);
}

static void draw_type(struct page *page, const struct data_table *table, const struct type_row *type, int columns)
{
    char size[64] = "";
    uint64_t lines = (type->size + CACHE_LINE_BYTES - 1) / CACHE_LINE_BYTES;
    if (type->has_members)
        snprintf(size, sizeof(size), "  %" PRIu64 " byte%s, %" PRIu64 " line%s", type->size, plural(type->size), lines,
                 plural(lines));
    draw_cost(page, table, type->cost, STYLE_STRONG);
    page_fit(page, STYLE_STRONG, text_of(type->name),
             page->columns ? MAX(page_room(page), strlen(size) + MIN_TYPE_COLUMNS) - strlen(size) : SIZE_MAX);
    page_printf(page, STYLE_FAINT, "%s", size);
    page_end_line(page);
    for (size_t i = 0; i < type->field_count; i++)
        draw_field(page, table, type, &table->fields.items[type->first_field + i], columns);
    page_end_line(page);
}

/* The reasons that have samples, largest first. */
static size_t order_reasons(const struct data_table *table, enum data_miss order[MISS_COUNT], struct data_cost *sum)
{
    size_t count = 0;
    *sum = (struct data_cost){0};
    for (enum data_miss miss = MISS_NONE + 1; miss < MISS_COUNT; miss++) {
        if (!table->misses[miss].samples)
            continue;
        size_t at = count++;
        for (; at && table->misses[order[at - 1]].weight < table->misses[miss].weight; at--)
            order[at] = order[at - 1];
        order[at] = miss;
        sum->weight += table->misses[miss].weight;
        sum->samples += table->misses[miss].samples;
    }
    return count;
}

static void draw_misses(struct page *page, const struct data_table *table)
{
    enum data_miss order[MISS_COUNT];
    struct data_cost sum;
    size_t count = order_reasons(table, order, &sum);
    if (!count)
        return;
    draw_cost(page, table, sum, STYLE_STRONG);
    page_printf(page, STYLE_STRONG, "not attributed");
    page_end_line(page);
    for (size_t i = 0; i < count; i++) {
        draw_cost(page, table, table->misses[order[i]], STYLE_PLAIN);
        page_wrap(page, STYLE_PLAIN, page->column, "%s", reasons[order[i]].words);
        page_end_line(page);
    }
    page_end_line(page);
    for (size_t i = 0; i < MIN(table->problems.count, USUAL_PROBLEMS); i++) {
        const struct data_problem *problem = &table->problems.items[i];
        CAVEAT(page, "%s (%s): %s", path_base_name(problem->path),
               quantity_share(problem->cost.weight, table->view->total).text, problem->words);
    }
}

/* Of what was attributed, which may be a small part of all. */
static size_t count_usual_types(const struct data_table *table)
{
    size_t count = MIN(table->types.count, USUAL_TYPES);
    while (count > 1 && table->types.items[count - 1].cost.weight < USUAL_MIN_SHARE * table->misses[MISS_NONE].weight)
        count--;
    return count;
}

void data_types_draw(struct page *page, const struct data_table *table, size_t limit)
{
    if (!table->view->samples)
        return;
    if (table->imprecise_samples)
        CAVEAT(page,
               "%s of the samples are not precise: they land some instructions after the one that caused them, so "
               "their fields may be those of a later access. Record an event with :pp, or page-faults.",
               quantity_share((double)table->imprecise_samples, (double)table->view->samples).text);
    if (table->is_of_faults && !table->addressed_samples)
        CAVEAT(page, "These faults have no addresses, so one that fetched code counts for its instruction's field. "
                     "Record with dwell, or with `perf record -d`.");
    page_end_line(page);
    size_t count = limit ? MIN(table->types.count, limit) : count_usual_types(table);
    int columns = place_columns(table, count);
    draw_titles(page, table, columns);
    for (size_t i = 0; i < count; i++)
        draw_type(page, table, &table->types.items[i], columns);
    struct data_cost rest = {0};
    for (size_t i = count; i < table->types.count; i++) {
        rest.weight += table->types.items[i].cost.weight;
        rest.samples += table->types.items[i].cost.samples;
    }
    if (count < table->types.count) {
        size_t more = table->types.count - count;
        draw_cost(page, table, rest, STYLE_FAINT);
        page_printf(page, STYLE_FAINT, "in %s more type%s", quantity_count((double)more).text, plural(more));
        page_end_line(page);
        page_end_line(page);
    }
    draw_misses(page, table);
    if (!count)
        return;
    page_wrap(page, STYLE_FAINT, 0, "Cache lines have %d bytes, and count from the start of the object.%s%s",
              CACHE_LINE_BYTES, table->accesses.timed_samples ? " Latency is the mean, in cycles." : "",
              table->addressed_samples ? "" : " The samples have no data addresses to check the fields against.");
    page_end_line(page);
}

static void write_cost(struct json *json, struct data_cost cost)
{
    json_number(json, "total", cost.weight);
    json_integer(json, "samples", cost.samples);
}

static void write_field(struct json *json, const struct data_table *table, const struct field_row *field)
{
    json_open_object(json, NULL);
    json_string(json, "name", *field->name ? field->name : NULL);
    json_string(json, "type", *field->type ? field->type : NULL);
    json_integer(json, "offset_bytes", field->offset);
    json_integer(json, "size_bytes", field->size);
    if (field->bit_count) {
        json_integer(json, "first_bit", field->first_bit);
        json_integer(json, "bits", field->bit_count);
    }
    json_integer(json, "cache_line", field->offset / CACHE_LINE_BYTES);
    json_integer(json, "last_cache_line", last_line(field));
    write_cost(json, field->cost);
    json_integer(json, "reads", field->reads);
    json_integer(json, "writes", field->writes);
    if (table->accesses.timed_samples || has_levels(table))
        access_sums_write(json, &field->accesses);
    json_close_object(json);
}

static void write_misses(struct json *json, const struct data_table *table)
{
    enum data_miss order[MISS_COUNT];
    struct data_cost sum;
    size_t count = order_reasons(table, order, &sum);
    json_number(json, "unattributed", sum.weight);
    json_open_array(json, "reasons");
    for (size_t i = 0; i < count; i++) {
        json_open_object(json, NULL);
        json_string(json, "name", reasons[order[i]].name);
        write_cost(json, table->misses[order[i]]);
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "problems");
    VECTOR_EACH(problem, &table->problems) {
        json_open_object(json, NULL);
        json_string(json, "binary", problem->path);
        json_string(json, "problem", problem->words);
        write_cost(json, problem->cost);
        json_close_object(json);
    }
    json_close_array(json);
}

void data_types_write(struct json *json, const struct data_table *table, size_t limit)
{
    json_integer(json, "imprecise_samples", table->imprecise_samples);
    json_integer(json, "addressed_samples", table->addressed_samples);
    json_integer(json, "cache_line_bytes", CACHE_LINE_BYTES);
    json_number(json, "attributed", table->misses[MISS_NONE].weight);
    write_misses(json, table);
    json_open_array(json, "rows");
    for (size_t i = 0; i < MIN(table->types.count, limit ? limit : SIZE_MAX); i++) {
        const struct type_row *type = &table->types.items[i];
        json_open_object(json, NULL);
        json_string(json, "name", type->name);
        json_integer(json, "size_bytes", type->size);
        write_cost(json, type->cost);
        json_open_array(json, "fields");
        for (size_t j = 0; j < type->field_count; j++)
            write_field(json, table, &table->fields.items[type->first_field + j]);
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
}
