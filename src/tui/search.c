#include "tui/search.h"

#include "base/utf8.h"

enum {
    MAX_SEARCH_BYTES = 1000
};

void search_forget(struct search *search)
{
    free(TAKE(search->matches));
}

static void drop_pattern(struct search *search)
{
    search_forget(search);
    pattern_destroy_pointer(&search->pattern);
    search->pattern = NULL;
    error_free(TAKE(search->mistake));
}

void search_deinit(struct search *search)
{
    drop_pattern(search);
    buffer_deinit(&search->text);
    *search = (struct search){0};
}

static void erase_character(struct buffer *text)
{
    while (text->length && (text->bytes[--text->length] & 0xc0) == 0x80)
        continue;
    if (text->bytes)
        text->bytes[text->length] = '\0';
}

void search_type(struct search *search, struct key key)
{
    char bytes[UTF8_MAX_BYTES];
    search->is_typing = key.code != KEY_ENTER && key.code != KEY_ESCAPE;
    if (key.code == KEY_ESCAPE || key.code == KEY_CONTROL('u'))
        buffer_clear(&search->text);
    else if (key.code == KEY_BACKSPACE)
        erase_character(&search->text);
    else if (key.code >= ' ' && key.code < KEY_UP && search->text.length < MAX_SEARCH_BYTES)
        buffer_append(&search->text, bytes, utf8_encode(key.code, bytes));
    else
        return;
    drop_pattern(search);
    if (search->text.length)
        search->mistake = pattern_create(buffer_string(&search->text), &search->pattern);
}

struct error *search_apply(struct search *search, const struct view *view)
{
    if (!search->pattern || search->matches)
        return NULL;
    AUTO_FREE bool *matches = calloc(view->frames.count + 1, sizeof(bool));
    AUTO_FREE bool *counted = calloc(view->frames.count + 1, sizeof(bool));
    AUTO_FREE bool *inside = calloc(view->stacks.count, sizeof(bool));
    TRY_ALLOC(matches && counted && inside);
    for (size_t frame = 0; frame < view->frames.count; frame++)
        matches[frame] = pattern_matches(search->pattern, view->frames.items[frame].name);

    search->cost = 0;
    search->frame_count = 0;
    for (size_t row = 1; row < view->stacks.count; row++) {
        const struct view_stack *stack = &view->stacks.items[row];
        inside[row] = inside[stack->caller] || matches[stack->frame];
        search->cost += inside[row] ? stack->weight : 0;
        search->frame_count += matches[stack->frame] && !counted[stack->frame];
        counted[stack->frame] = true;
    }
    search->matches = TAKE(matches);
    return NULL;
}

uint32_t search_next_node(const struct search *search, const struct call_tree *tree, uint32_t node, bool backwards)
{
    size_t count = tree->nodes.count;
    for (size_t step = 1; step <= count; step++) {
        size_t next = (node + (backwards ? count - step : step)) % count;
        if (next && search_finds(search, tree->nodes.items[next].frame))
            return (uint32_t)next;
    }
    return 0;
}
