/*
 * The whole screen, taken over for an explorer and always given back: at the end, while suspended, and before any
 * signal kills dwell. It speaks the ECMA-48 that every terminal emulator has, and so needs neither terminfo nor a
 * locale.
 */
#pragma once

#include "tui/explorer.h"

enum {
    TERMINAL_MAX_OTHER_FDS = 2
};

/* A zeroed one may be given to terminal_close(). There is one at a time. */
struct terminal {
    bool is_open;
    bool is_gone; /* it has hung up */
    int signal_fd;
    struct canvas canvas, shown;
    struct buffer input, output;
};

/* Whether standard output is a terminal that can move its cursor. */
bool terminal_is_usable(void);

/* Catches the fatal signals. Call it before any file is mapped, so that the handler for those comes first. */
void terminal_guard(void);

/* Blocks the signals that terminal_next_key() deals with. Call it before there are other threads. */
void terminal_hold_signals(void);

/* Keys come from the controlling terminal if standard input is something else. */
MUST_CHECK struct error *terminal_open(struct terminal *terminal);
void terminal_close(struct terminal *terminal);

/* Draws the explorer, and sends what has changed unless more keys are waiting. */
MUST_CHECK struct error *terminal_draw(struct terminal *terminal, struct explorer *explorer);

/* Puts a word at the start of the last line, until the next drawing. */
void terminal_announce(struct terminal *terminal, const char *word);

/* Waits for a key. Gives KEY_NONE once one of `other_fds` is readable, or if the screen needs drawing again. */
struct key terminal_next_key(struct terminal *terminal, const int *other_fds, size_t other_count);
