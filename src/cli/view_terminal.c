#include "cli/view_terminal.h"

#include "cli/terminal.h"

enum {
    MANY_ROWS = 200000 /* samples and stacks; with more, a view takes long enough to notice */
};

static struct error *browse(struct explorer *explorer, const struct profile *profile)
{
    CLEANUP(terminal_close) struct terminal terminal = {0};
    TRY(terminal_open(&terminal));
    bool is_large = profile->samples.count + profile->stacks.count > MANY_ROWS;
    while (!terminal.is_gone) {
        if (is_large && explorer_has_work(explorer))
            terminal_announce(&terminal, "Working");
        TRY(terminal_draw(&terminal, explorer));
        struct key key = terminal_next_key(&terminal, NULL, 0);
        if (!explorer_press(explorer, key) && key.code == 'q')
            break;
    }
    return NULL;
}

struct error *view_in_terminal(struct reading_settings *settings, const struct code_options *options, size_t path_count,
                               const char *const *paths)
{
    if (!terminal_is_usable())
        return error_new(
            "--tui needs a terminal on standard output, and TERM other than dumb; 'dwell report' prints text");
    terminal_guard();
    struct debug_search search;
    struct code_settings code;
    TRY(code_options_read(options, settings, &search, &code));
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(reading_load(settings, path_count, paths, &profile));
    TRY(reading_need_samples(profile, reading_source(path_count, paths)));

    struct explorer_settings browsing = {
        .source = reading_source(path_count, paths),
        .selection = settings->selection,
        .annotation = {.search = &search, .sources = code.sources, .syntax = code.syntax},
    };
    CLEANUP(explorer_destroy_pointer) struct explorer *explorer = NULL;
    TRY(explorer_create(&browsing, &explorer));
    explorer_show(explorer, profile);
    TRY(error_wrap(explorer_select(explorer), "%s", browsing.source));
    explorer_advise(explorer);
    return browse(explorer, profile);
}
