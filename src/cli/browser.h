/* Showing a pack in the user's browser. */
#pragma once

#include "cli/command.h"
#include "render/viewer_code.h"

struct browser_settings {
    uint64_t port;
    bool no_browser;
};

/* A group of options over a struct browser_settings. */
extern const struct command_option browser_options[];

/* Serves the page with a finished pack, prints its address, opens it if it can, and returns at Ctrl-C.
 * `desk` is NULL for a page that shows no code. */
MUST_CHECK struct error *browser_show(const struct browser_settings *settings, const struct pack *pack,
                                      struct code_desk *desk);
