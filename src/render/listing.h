/* What the source and the instructions of an annotation draw alike. Private to this folder. */
#pragma once

#include "render/annotation.h"
#include "render/quantity.h"

#define NOTE(page, style, ...) (page_wrap(page, style, 0, __VA_ARGS__), page_end_line(page))

struct listing {
    struct page *page;
    const struct annotation *annotation;
    const struct annotation_options *options;
};

struct quantity listing_cost(const struct listing *listing, double cost);

/* Two columns of cost, blank where it is zero, and their headings. */
void listing_draw_costs(const struct listing *listing, double self, double other);
void listing_draw_headings(const struct listing *listing, const char *self, const char *other);

/* Ends a row that stands for `count` rows of a kind, such as "line". */
void listing_draw_fold(struct page *page, size_t count, const char *noun);

/* Source text without its first `indent` columns, with tabs as spaces, and cut at the page's edge. */
void listing_draw_source(struct page *page, enum style style, struct text line, size_t indent);

/* The columns of white space at the start of a line; SIZE_MAX if it has nothing else. */
size_t listing_indent(struct text line);

struct fold_rule {
    size_t hottest; /* up to so many of the rows with most cost are shown, */
    size_t context; /* with so many on each side, */
    size_t min_gap; /* and so is any run of others that is shorter than this */
};

/* Sets `shown` for the rows that the rule keeps. A row's weight is 0 if it has no cost, and otherwise positive. */
MUST_CHECK struct error *listing_fold(const double *weights, size_t count, struct fold_rule rule, bool *shown);

MUST_CHECK struct error *listing_draw_lines(const struct listing *listing);
MUST_CHECK struct error *listing_draw_instructions(const struct listing *listing, const struct annotated_body *body);
