#include "tui/screen.h"

enum {
    MEANING_COLUMN = 20
};

/* One without keys is a heading. */
struct entry {
    const char *keys, *meaning;
};

static const struct entry general[] = {
    {NULL, "Moving"},
    {"1 to 0, L, Tab", "choose a screen, or click its tab"},
    {"arrows, h j k l", "move; also PgUp, PgDn, Home, End and the wheel"},
    {"Enter", "zoom, unfold or go to; also a click on what is selected"},
    {"Backspace, Esc", "zoom out or go back; undo the search, zoom or filter"},
    {"c, a", "callers and callees, or source, of the selected function"},
    {"/, n, N", "search by regular expression; next and previous match"},
    {"q, Ctrl-Z, Ctrl-L", "quit; suspend; draw the screen again"},
    {NULL, "Shaping"},
    {"m", "the next metric, such as wall, cpu, blame and wait"},
    {"b", "bottom-up or top-down, in the flame graph and the tree"},
    {"s", "sort the functions; switch to processes"},
    {"u, i, x", "hide or show frames: kernel; inlined; an interpreter's"},
    {"t, d", "split by thread; drop the idle threads, which never ran"},
};

static const struct entry live[] = {
    {NULL, "Recording"},
    {"p, Space", "pause the display; the recording goes on"},
    {"+, -", "a longer or a shorter window"},
    {"8, 9", "count system calls and bytes by file, from now on"},
    {"w, o", "save the window as a .dwell file; the command's output"},
};

static const struct entry legend[] = {
    {NULL, "In the flame graph"},
    {"width", "its share; dots stand for boxes too narrow to draw"},
    {"colour", "warm: native; green: script; blue: kernel; pale: waiting"},
    {"waits", "magenta: lock; dark green: I/O; blue: idle; yellow: CPU"},
};

static void draw_entries(struct page *page, const struct entry *entries, size_t count)
{
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        if (entry->keys) {
            page_printf(page, STYLE_KERNEL, "  %s", entry->keys);
            page_pad(page, MEANING_COLUMN + 1);
        }
        page_wrap(page, entry->keys ? STYLE_PLAIN : STYLE_STRONG, MEANING_COLUMN + 1, "%s", entry->meaning);
        page_end_line(page);
    }
}

void draw_help(struct page *page, const struct explorer *explorer)
{
    draw_entries(page, general, ARRAY_SIZE(general));
    if (explorer->settings.live)
        draw_entries(page, live, ARRAY_SIZE(live));
    draw_entries(page, legend, ARRAY_SIZE(legend));
}
