/* The regular expression that the user looks for, and what it finds in a view. */
#pragma once

#include "analysis/call_tree.h"
#include "base/buffer.h"
#include "tui/keys.h"

/* Zeroed, it looks for nothing. */
struct search {
    struct buffer text;
    bool is_typing;
    struct pattern *pattern; /* NULL while the text is empty or wrong */
    struct error *mistake;

    bool *matches; /* for each frame of the view; NULL until search_apply(), and without a pattern */
    size_t frame_count;
    double cost; /* of the samples that have any of them */
};

void search_deinit(struct search *search);

/* A key while the user is typing. Enter ends that, and Escape also drops the text. */
void search_type(struct search *search, struct key key);

/* Finds the matches, unless they are known. */
MUST_CHECK struct error *search_apply(struct search *search, const struct view *view);

/* For when the view has gone. */
void search_forget(struct search *search);

static inline bool search_finds(const struct search *search, uint32_t frame)
{
    return search->matches && search->matches[frame];
}

/* The next or previous matching node, going round; 0 if there is none. */
uint32_t search_next_node(const struct search *search, const struct call_tree *tree, uint32_t node, bool backwards);
