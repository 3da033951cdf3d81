/* A comparison as text, Markdown and JSON. */
#pragma once

#include "analysis/diff.h"
#include "render/page.h"

/* `limit` is the most rows of a table; 0 is the usual number, of which only a few are noise. */
MUST_CHECK struct error *diff_draw(struct page *page, const struct diff *diff, size_t limit);
MUST_CHECK struct error *diff_write_markdown(struct buffer *markdown, const struct diff *diff, size_t limit);

/* Appends a name as code, in which nothing becomes a link, a mention or an emoji. */
void markdown_append_code(struct buffer *markdown, struct text name);

/* Every function. */
MUST_CHECK struct error *diff_write_json(struct buffer *buffer, const struct diff *diff);
