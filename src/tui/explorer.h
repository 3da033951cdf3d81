/* The terminal's view of a profile: it takes keys and draws on a canvas, and knows nothing of the terminal itself. */
#pragma once

#include "analysis/annotation.h"
#include "tui/canvas.h"
#include "tui/keys.h"

struct explorer;

enum screen_id {
    SCREEN_FLAME,
    SCREEN_TREE,
    SCREEN_FUNCTIONS,
    SCREEN_CALLERS,
    SCREEN_SOURCE,
    SCREEN_THREADS,
    SCREEN_WAITS,
    SCREEN_SYSCALLS,
    SCREEN_FILES,
    SCREEN_LEAKS,
    SCREEN_INFO,
    SCREEN_OUTPUT,
    SCREEN_HELP,
    SCREEN_COUNT
};

/* What a recording that is going on adds. The caller keeps it up to date. */
struct live_display {
    struct buffer state;   /* for the title */
    struct buffer output;  /* the last of what the command has written */
    struct buffer waiting; /* why there is nothing to show yet */
    bool has_output, is_paused;
};

/* Whatever these point to must outlive the explorer. */
struct explorer_settings {
    const char *source; /* for a profile that does not say what was recorded */
    struct selection selection;
    struct annotation_request annotation; /* but for its function and selection */
    enum screen_id screen;
    bool by_process;                 /* in the table of threads */
    const struct live_display *live; /* or NULL */
};

MUST_CHECK struct error *explorer_create(const struct explorer_settings *settings, struct explorer **ret);
void explorer_destroy(struct explorer *explorer);
DEFINE_CLEANUP(struct explorer, explorer_destroy)

/* Shows a profile, or none, at the place that the user had come to. It must last until the next. */
void explorer_show(struct explorer *explorer, const struct profile *profile);

/* Applies the selection to that profile now, for a caller that wants its error. */
MUST_CHECK struct error *explorer_select(struct explorer *explorer);

/* After that: says which keys get past the waits, if those are most of what is shown. */
void explorer_advise(struct explorer *explorer);

/* What cannot be worked out is said on the canvas. Keys apply to what was last drawn, so draw after each. */
void explorer_draw(struct explorer *explorer, struct canvas *canvas);

/* False if the key means nothing here, as with 'q'. */
bool explorer_press(struct explorer *explorer, struct key key);

/* Shows a line until the next key. */
PRINTF_LIKE(3, 4) void explorer_say(struct explorer *explorer, enum style style, const char *format, ...);

/* Whether the next drawing has a view or a tree to work out first. */
bool explorer_has_work(const struct explorer *explorer);

enum screen_id explorer_screen(const struct explorer *explorer);
const struct selection *explorer_selection(const struct explorer *explorer);
