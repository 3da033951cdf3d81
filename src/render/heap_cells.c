#include "render/heap_cells.h"

#include <math.h>
#include <stdio.h>

#include "render/heap_words.h"
#include "render/site_text.h"

enum {
    LEAST_PLACE_COLUMNS = 44,
    PLACE_INDENT = 4,
    MAX_PROCESS_COLUMNS = 16,
};

static bool is_sampled(const struct sited_heap *heap)
{
    return heap->view.profile->info.alloc_interval_bytes;
}

void heap_describe_sampling(struct buffer *line, const struct profile_info *info)
{
    if (info->alloc_interval_bytes)
        buffer_printf(line, ", at one sample in %s", quantity_size((double)info->alloc_interval_bytes).text);
    else
        buffer_printf(line, ", every call recorded");
}

void heap_draw_caveats(struct page *page, const struct sited_heap *heap)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (!heap->view.profile->info.complete)
        CAVEAT(page, "The end of the recording is missing.");
    heap_append_caveats(&text, &heap->view);
    if (text.length)
        CAVEAT(page, "%.*s", (int)text.length - 1, buffer_string(&text));
}

struct quantity heap_phrase(struct quantity amount, const char *unit, struct estimate estimate)
{
    struct quantity phrase, error = heap_margin(estimate);
    snprintf(phrase.text, sizeof(phrase.text), "%.20s%.2s%s%.7s", amount.text, unit, *error.text ? " " : "",
             error.text);
    return phrase;
}

void heap_draw_cell(struct page *page, const struct sited_heap *heap, enum style style, int columns, const char *text,
                    struct estimate estimate)
{
    page_printf(page, style, "%*s ", columns, text);
    size_t end = page->column + (is_sampled(heap) ? ERROR_COLUMNS : 1);
    page_printf(page, STYLE_FAINT, "%s", heap_margin(estimate).text);
    page_pad(page, end);
}

void heap_draw_place(struct page *page, const struct sited_heap *heap, struct heap_place place, uint32_t stacks,
                     size_t lines)
{
    if (page_room(page) < LEAST_PLACE_COLUMNS) {
        page_end_line(page);
        page_pad(page, PLACE_INDENT);
    }
    if (stacks > 1) {
        size_t indent = page->column;
        page_printf(page, STYLE_FAINT, "%s stacks with one last frame; the largest:", quantity_count(stacks).text);
        page_end_line(page);
        page_pad(page, indent);
    }
    if (heap->several_processes) {
        page_fit(page, STYLE_STRONG, heap->view.profile->strings.items[place.process], MAX_PROCESS_COLUMNS);
        page_printf(page, STYLE_PLAIN, ": ");
    }
    site_draw(page, &heap->sites, place.site, lines, false, 0);
}

void heap_write_estimate(struct json *json, const struct sited_heap *heap, const char *key, struct estimate estimate)
{
    char error_key[64];
    snprintf(error_key, sizeof(error_key), "%s_standard_error", key);
    json_number(json, key, round(estimate.value));
    if (is_sampled(heap))
        json_number(json, error_key, round(sqrt(estimate.variance)));
}

void heap_write_place(struct json *json, const struct sited_heap *heap, struct heap_place place)
{
    json_string(json, "process", place.process ? profile_string(heap->view.profile, place.process) : NULL);
    site_write(json, &heap->sites, place.site);
}

void heap_write_recording(struct json *json, const struct sited_heap *heap)
{
    const struct profile_info *info = &heap->view.profile->info;
    json_integer(json, "alloc_interval_bytes", info->alloc_interval_bytes);
    json_integer(json, "lost_allocations", info->counters[COUNTER_LOST_BLOCKS]);
    json_integer(json, "unhooked_programs", info->counters[COUNTER_UNHOOKED_PROGRAMS]);
    json_integer(json, "lost_frees", info->counters[COUNTER_LOST_FREES]);
}
