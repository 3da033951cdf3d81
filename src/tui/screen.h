/* What the explorer and its screens share. Private to this folder. */
#pragma once

#include "analysis/functions.h"
#include "render/tables.h"
#include "tui/explorer.h"
#include "tui/flame_boxes.h"
#include "tui/tree_pane.h"

enum {
    TABS_Y = 1 /* under the title */
};

struct flame_state {
    struct flame_measure *measures;
    uint32_t zoom;
    struct trail zoom_trail;
    struct flame_boxes layout;
    struct scroll scroll; /* over depths */
};

enum function_sort {
    BY_SELF,
    BY_TOTAL,
    BY_BINARY,
    BY_NAME,
    SORT_COUNT
};

struct function_state {
    struct function_table table;
    bool is_ready;
    struct function_columns columns; /* `value` is 0 until they are measured */
    int measured_width;
    enum function_sort sort;
    VECTOR(const struct function_cost *) rows; /* those that match the search */
    struct buffer chosen; /* the name that the cursor follows; empty while it keeps to the first row */
    struct scroll scroll;
};

struct callers_state {
    struct tree_pane callers, callees;
    bool in_callees;
    struct buffer earlier; /* the names of the functions that led here, each ending in a NUL */
};

/* Of the screens that show what another command prints. */
struct text_state {
    struct page page;
    VECTOR(struct text) lines;
    bool is_ready;
    VECTOR(uint32_t) task_ids; /* of each row of the table of threads */
    struct text_place {
        struct scroll scroll;
        int left;
        bool is_other_form; /* at length; or by process */
    } places[SCREEN_COUNT];
};

struct explorer {
    struct explorer_settings settings;
    struct selection selection;
    char metric[256], task_id[16]; /* for the selection to point to */
    const struct profile *profile;
    enum screen_id screen, previous_screen;
    enum screen_id origin; /* the last of the first three to be shown, to which Escape leads back */
    bool bottom_up;
    struct buffer function; /* the name of the one whose callers or source are shown; empty for the hottest */
    struct search search;
    struct buffer message;
    enum style message_style;
    int tab_ends[SCREEN_COUNT];
    bool is_cramped; /* no screen was drawn, so none can take a key */

    /* What is worked out from the profile is made when a screen needs it. */
    struct view *view;
    struct error *problem; /* why this screen has nothing to show */
    struct tree_pane main; /* the flame graph shares its tree and its selection */
    struct flame_state flame;
    struct function_state functions;
    struct callers_state callers;
    struct text_state text;
};

struct screen {
    char key;
    const char *name;
    const char *hints; /* a key, a space and its meaning; each ends in a tab */

    /* The others are called only once `prepare` has succeeded. */
    struct error *(*prepare)(struct explorer *explorer, const struct canvas *canvas);
    void (*draw)(struct explorer *explorer, struct canvas *canvas, struct area area);
    void (*press)(struct explorer *explorer, struct key key);
    const struct view_frame *(*selected)(const struct explorer *explorer); /* may be NULL, and may return it */
};

extern const struct screen flame_screen, tree_screen, function_screen, callers_screen, source_screen, threads_screen,
    waits_screen, syscalls_screen, files_screen, leaks_screen, info_screen, output_screen, help_screen;
extern const struct screen *const screens[SCREEN_COUNT];

bool explorer_offers(const struct explorer *explorer, enum screen_id screen);
void explorer_open(struct explorer *explorer, enum screen_id screen);

/* Between top-down and bottom-up. */
void explorer_turn_over(struct explorer *explorer);

/* After a change of the selection. */
void explorer_forget(struct explorer *explorer);

/* These fail if there are no samples. */
MUST_CHECK struct error *explorer_need_samples(const struct explorer *explorer);
MUST_CHECK struct error *explorer_need_tree(struct explorer *explorer);
MUST_CHECK struct error *explorer_need_functions(struct explorer *explorer);
MUST_CHECK struct error *explorer_need_function(struct explorer *explorer, const struct view_frame **ret);

/* The title, the tabs and the last line. */
void draw_chrome(struct explorer *explorer, struct canvas *canvas);

/* A line on a frame, for names that are cut short elsewhere. */
void draw_frame_details(struct canvas *canvas, int y, const struct view *view, const struct view_frame *frame,
                        double total, const double *self);

void draw_help(struct page *page, const struct explorer *explorer);

static inline void buffer_assign(struct buffer *buffer, struct text text)
{
    buffer_clear(buffer);
    buffer_append(buffer, text.bytes, text.length);
}
