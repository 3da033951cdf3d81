/* The source and instructions of functions, for web/page/code_view.js. */
#pragma once

#include "analysis/annotation.h"
#include "render/pack.h"

/* Where code is looked for, and how much of it the page gets. */
struct code_settings {
    const struct debug_search *search;
    struct source_search sources;
    enum assembly_syntax syntax;
    bool no_source; /* instructions and line numbers, but no text of a source file */
};

/* A function of a view as JSON, once its costlier bodies are disassembled. Counts the lines of source that it holds. */
MUST_CHECK struct error *viewer_write_code(struct buffer *buffer, struct annotation *annotation, bool no_source,
                                           size_t *source_lines);

/* Answers the page's requests for code. It refers to its view, and is zero but for the first two fields at the start.
 */
struct code_desk {
    const struct view *view; /* what the page was given; a request can only narrow it */
    struct code_settings settings;
    struct binary_shelf shelf;
    struct buffer answer;
};

void code_desk_deinit(struct code_desk *desk);

/*
 * Leaves JSON in `answer`. The request is "METRIC/FROM/UNTIL/KERNEL/THREADS/=FUNCTION": the row of a metric; a range in
 * nanoseconds, which is ignored if empty; 1 to show the kernel, or 0; "all", or a hexadecimal digit for every four rows
 * of threads, lowest bit first; and a name as the page shows it. That is only compared with the view's names.
 */
MUST_CHECK struct error *code_desk_answer(struct code_desk *desk, const char *request);

/* Adds the code of the hottest functions to a pack, within a budget. Counts the lines of source among it. */
MUST_CHECK struct error *viewer_pack_code(struct pack *pack, const struct view *view,
                                          const struct code_settings *settings, size_t *source_lines);
