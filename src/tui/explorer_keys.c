/* The keys that mean the same on every screen. */
#include <stdio.h>

#include "tui/screen.h"

static void open_neighbour(struct explorer *explorer, size_t step)
{
    enum screen_id screen = explorer->screen;
    do
        screen = (screen + step) % SCREEN_COUNT;
    while (screen == SCREEN_HELP || !explorer_offers(explorer, screen));
    explorer_open(explorer, screen);
}

static bool choose_screen(struct explorer *explorer, struct key key)
{
    if (explorer->screen == SCREEN_HELP && (key.code == '?' || key.code == 'q' || key.code == KEY_ESCAPE)) {
        explorer_open(explorer, explorer->previous_screen);
        return true;
    }
    if (key.code == KEY_TAB || key.code == KEY_BACK_TAB) {
        open_neighbour(explorer, key.code == KEY_TAB ? 1 : SCREEN_COUNT - 1);
        return true;
    }
    for (enum screen_id screen = 0; screen < SCREEN_COUNT; screen++) {
        bool is_clicked = key.code == KEY_CLICK && key.y == TABS_Y && key.x < explorer->tab_ends[screen];
        if (is_clicked || (key.code == (uint32_t)screens[screen]->key && explorer_offers(explorer, screen))) {
            explorer_open(explorer, screen);
            return true;
        }
    }
    return false;
}

/* Backwards through a recording's metrics, cpu comes straight after wall. */
static void choose_next_metric(struct explorer *explorer)
{
    const struct profile *profile = explorer->profile;
    if (!profile || profile->metrics.count < 2) {
        explorer_say(explorer, STYLE_WARNING, "There is no other metric.");
        return;
    }
    size_t count = profile->metrics.count;
    size_t next = explorer->view ? (profile_find_metric(profile, explorer->view->metric) + count - 1) % count : 0;
    explorer_forget(explorer);
    snprintf(explorer->metric, sizeof(explorer->metric), "%s",
             profile_string(profile, profile->metrics.items[next].name));
    explorer->selection.metric = explorer->metric;
}

static bool change_selection(struct explorer *explorer, uint32_t code)
{
    struct selection *selection = &explorer->selection;
    bool *toggle = code == 'u'   ? &selection->user
                   : code == 'i' ? &selection->no_inline
                   : code == 'x' ? &selection->native
                   : code == 't' ? &selection->threads
                   : code == 'd' ? &selection->no_idle
                                 : NULL;
    if (toggle) {
        *toggle = !*toggle;
        explorer_forget(explorer);
    } else if (code == 'm') {
        choose_next_metric(explorer);
    } else if (code == 'b' && explorer->screen <= SCREEN_TREE) {
        explorer_turn_over(explorer);
    } else {
        return false;
    }
    return true;
}

/* Escape undoes one thing at a time: the search, then the zoom, then the choice of a thread. */
static void step_back(struct explorer *explorer)
{
    struct selection *selection = &explorer->selection;
    if (explorer->search.text.length) {
        search_deinit(&explorer->search);
    } else if (explorer->screen == SCREEN_FLAME && explorer->flame.zoom && !explorer->problem) {
        flame_screen.press(explorer, (struct key){KEY_HOME});
    } else if (selection->thread == explorer->task_id || selection->process == explorer->task_id) {
        selection->thread = explorer->settings.selection.thread;
        selection->process = explorer->settings.selection.process;
        explorer_forget(explorer);
    } else if (explorer->screen == SCREEN_CALLERS || explorer->screen == SCREEN_SOURCE) {
        explorer_open(explorer, explorer->origin);
    }
}

static uint32_t without_alias(uint32_t code)
{
    static const char letters[] = "hjklgGca\002\006"; /* the last two are Ctrl-B and Ctrl-F */
    const uint32_t meanings[] = {KEY_LEFT,
                                 KEY_DOWN,
                                 KEY_UP,
                                 KEY_RIGHT,
                                 KEY_HOME,
                                 KEY_END,
                                 (uint32_t)callers_screen.key,
                                 (uint32_t)source_screen.key,
                                 KEY_PAGE_UP,
                                 KEY_PAGE_DOWN};
    const char *letter = code < 0x80 ? strchr(letters, (int)code) : NULL;
    return letter ? meanings[letter - letters] : code;
}

static bool is_for_screen(uint32_t code)
{
    return code >= KEY_UP || code == KEY_ENTER || code == KEY_BACKSPACE || code == 'n' || code == 'N' || code == 's';
}

bool explorer_press(struct explorer *explorer, struct key key)
{
    if (key.code == KEY_NONE)
        return true;
    if (explorer->is_cramped)
        return false;
    buffer_clear(&explorer->message);
    if (explorer->search.is_typing) {
        search_type(&explorer->search, key);
        return true;
    }
    key.code = without_alias(key.code);
    if (choose_screen(explorer, key) || change_selection(explorer, key.code))
        return true;
    if (key.code == '/') {
        search_deinit(&explorer->search);
        explorer->search.is_typing = true;
    } else if (key.code == KEY_ESCAPE) {
        step_back(explorer);
    } else if (!is_for_screen(key.code)) {
        return false;
    } else if (!explorer->problem) {
        screens[explorer->screen]->press(explorer, key);
    }
    return true;
}
