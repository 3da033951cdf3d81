#include "cli/browser.h"
#include "cli/code_options.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "cli/view_terminal.h"
#include "render/viewer.h"

struct view_settings {
    const char *title;
    bool tui;
    struct code_options code;
    struct browser_settings browser;
    struct reading_settings reading;
};

static struct error *show_page(struct view_settings *settings, size_t path_count, const char *const *paths)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    CLEANUP(pack_deinit) struct pack pack;
    pack_begin(&pack);
    struct debug_search search;
    struct code_settings code;
    const char *source = reading_source(path_count, paths);
    TRY(code_options_read(&settings->code, &settings->reading, &search, &code));
    TRY(reading_load(&settings->reading, path_count, paths, &profile));
    TRY(error_wrap(view_create(profile, &settings->reading.selection, &view), "%s", source));
    TRY(error_wrap(viewer_pack(&pack, view, settings->title, path_base_name(source)), "%s", source));
    json_boolean(&pack.about, "servesCode", true);
    TRY(pack_finish(&pack));

    CLEANUP(downloads_end) struct downloads downloads;
    downloads_begin(&downloads, &settings->reading.downloads, &search);
    code.sources.downloader = search.downloader;
    CLEANUP(code_desk_deinit) struct code_desk desk = {view, code};
    return browser_show(&settings->browser, &pack, &desk);
}

static int run_view(void *settings, size_t operand_count, char **operands)
{
    struct view_settings *view = settings;
    const char *const *paths = (const char *const *)operands;
    return output_status(view->tui ? view_in_terminal(&view->reading, &view->code, operand_count, paths)
                                   : show_page(view, operand_count, paths));
}

#define FIELD(name) offsetof(struct view_settings, name)

static const struct command_option options[] = {
    {"tui", 0, OPTION_FLAG, FIELD(tui), NULL, "in the terminal, where ? lists the keys"},
    {"title", 0, OPTION_STRING, FIELD(title), "TEXT", "the title of the page"},
    CODE_OPTIONS(FIELD(code)),
    {0},
};

const struct command view_command = {
    .name = "view",
    .summary = "Explore a profile in the browser or the terminal",
    .usage = "[FILE...] [OPTIONS]",
    .operand = "FILE",
    .examples = "dwell view\n"
                "dwell view --tui\n"
                "dwell view run1.dwell run2.dwell --process redis\n"
                "dwell view --port 8080 --no-browser\n",
    .groups = (const struct option_group[]){{"Options", options},
                                            {"Serving", browser_options, FIELD(browser)},
                                            {READING_TITLE, reading_options, FIELD(reading)},
                                            {0}},
    .settings_bytes = sizeof(struct view_settings),
    .run = run_view,
};
