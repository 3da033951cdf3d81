/* What the tables of blocks put alike. Private to this folder. */
#pragma once

#include "analysis/sited_heap.h"
#include "render/cells.h"
#include "render/json.h"

enum {
    PLACE_LINES = 2 /* as a rule */
};

/* ", at one sample in 512 KiB" */
void heap_describe_sampling(struct buffer *line, const struct profile_info *info);

/* Whole lines about what is missing, if anything is. */
void heap_draw_caveats(struct page *page, const struct sited_heap *heap);

/* "12.0 MiB +/-8.0%", with `unit` after the amount. */
struct quantity heap_phrase(struct quantity amount, const char *unit, struct estimate estimate);

/* A cell of a table and the space after it. It is wider by ERROR_COLUMNS if the profile was sampled. */
void heap_draw_cell(struct page *page, const struct sited_heap *heap, enum style style, int columns, const char *text,
                    struct estimate estimate);

/* The rest of a row, which goes below it on a narrow page. Its stack takes at most `lines`. */
void heap_draw_place(struct page *page, const struct sited_heap *heap, struct heap_place place, uint32_t stacks,
                     size_t lines);

/* Writes `key`, and unless every call was recorded, `key`_standard_error. */
void heap_write_estimate(struct json *json, const struct sited_heap *heap, const char *key, struct estimate estimate);
void heap_write_place(struct json *json, const struct sited_heap *heap, struct heap_place place);
void heap_write_recording(struct json *json, const struct sited_heap *heap);
