/* `dwell top` on the screen: an explorer whose profile is the last few seconds. */
#include <stdio.h>

#include "cli/output.h"
#include "cli/terminal.h"
#include "cli/top.h"
#include "profile/writer.h"
#include "render/quantity.h"

#define COUNTING_NOTICE "Counting system calls from now on."

struct display {
    struct top *top;
    struct explorer *explorer;
    struct live_display live;
    struct profile *profile; /* what is shown */
    struct live_status status;
    uint64_t window_ns, shown_ns;
    bool is_stale; /* it is to be cut again as soon as there is news */
    bool wants_syscalls;
    struct buffer saved; /* the names of the files that have been written */
};

static void display_deinit(struct display *display)
{
    explorer_destroy_pointer(&display->explorer);
    profile_destroy_pointer(&display->profile);
    buffer_deinit(&display->live.state);
    buffer_deinit(&display->live.output);
    buffer_deinit(&display->live.waiting);
    if (display->saved.length)
        command_note("wrote%s", buffer_string(&display->saved));
    buffer_deinit(&display->saved);
}

static double cpu_percent(const struct profile *profile)
{
    size_t cpu = profile_find_metric(profile, METRIC_CPU);
    double total = 0;
    VECTOR_EACH(sample, &profile->samples)
        total += sample->metric == cpu ? sample->weight : 0;
    return 100 * total / (double)MAX(profile->info.duration_ns, 1);
}

static void describe_state(struct display *display)
{
    struct buffer *state = &display->live.state;
    buffer_clear(state);
    if (display->status.ending == ENDING_COMMAND_EXITED)
        buffer_printf(state, "exited with %d", display->top->command_status);
    else if (display->status.has_ended || display->live.is_paused)
        buffer_printf(state, "%s", display->status.has_ended ? "exited" : "paused");
    if (display->profile)
        buffer_printf(state, "%s%.0f%% CPU in %.1f s", state->length ? ", " : "", cpu_percent(display->profile),
                      (double)display->profile->info.duration_ns / SECOND_NS);
}

static struct error *cut_window(struct display *display)
{
    uint64_t until_ns = display->status.settled_ns;
    struct time_range range = {until_ns - MIN(until_ns, display->window_ns), until_ns};
    struct profile *profile;
    TRY(live_cut(display->top->live, &range, &profile));
    explorer_show(display->explorer, profile);
    profile_destroy_pointer(&display->profile);
    display->profile = profile;
    display->shown_ns = until_ns;
    display->is_stale = false;
    describe_state(display);
    return NULL;
}

static void set_waiting(struct display *display, const char *notice)
{
    buffer_clear(&display->live.waiting);
    buffer_printf(&display->live.waiting, "%s", notice);
    explorer_show(display->explorer, display->profile);
}

/* System calls are traced from the first look at their tables. */
static void follow_syscalls(struct display *display)
{
    enum screen_id screen = explorer_screen(display->explorer);
    if (!display->wants_syscalls && (screen == SCREEN_SYSCALLS || screen == SCREEN_FILES)) {
        display->wants_syscalls = true;
        live_trace_syscalls(display->top->live);
        set_waiting(display, display->status.has_ended ? "System calls were not counted." : COUNTING_NOTICE);
    }
    CLEANUP(error_free_pointer) struct error *refusal = live_take_refusal(display->top->live);
    if (refusal)
        set_waiting(display, refusal->message);
}

static struct error *take_news(struct display *display)
{
    struct top *top = display->top;
    struct live_status before = display->status;
    display->status = live_poll(top->live);
    follow_syscalls(display);
    if (top->output)
        captured_output_read(top->output, &display->live.output);
    if (display->status.has_ended && !before.has_ended) {
        if (display->status.ending == ENDING_COMMAND_EXITED)
            top->command_status = launch_wait(&top->supervisor.launch);
        explorer_say(display->explorer, STYLE_WARNING,
                     "The target has exited. This is the end of its profile; q quits.");
        display->is_stale = true;
        describe_state(display);
    }
    uint64_t settled_ns = display->status.settled_ns;
    bool is_due = display->is_stale || settled_ns + PERIOD_SLACK_NS >= display->shown_ns + top->options->interval_ns;
    return is_due && settled_ns && !display->live.is_paused ? cut_window(display) : NULL;
}

static void change_window(struct display *display, bool longer)
{
    static const uint64_t steps[] = {1, 2, 5, 10, 30, 60};
    uint64_t before_ns = display->window_ns;
    for (size_t i = 0; i < ARRAY_SIZE(steps) && display->window_ns == before_ns; i++) {
        uint64_t step_ns = steps[longer ? i : ARRAY_SIZE(steps) - 1 - i] * SECOND_NS;
        if (longer ? step_ns > before_ns : step_ns < before_ns)
            display->window_ns = step_ns;
    }
    live_keep(display->top->live, display->window_ns + SECOND_NS);
    display->is_stale = true;
    explorer_say(display->explorer, STYLE_PLAIN, "The window is %g s.", (double)display->window_ns / SECOND_NS);
}

static void choose_file_name(char *name, size_t size)
{
    char stamp[32];
    struct tm now;
    strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &now));
    snprintf(name, size, "top-%s.dwell", stamp);
    for (unsigned number = 2; access(name, F_OK) == 0; number++)
        snprintf(name, size, "top-%s-%u.dwell", stamp, number);
}

/* The samples that are shown, with every metric and frame that they have. */
static struct error *save(struct display *display)
{
    if (!display->profile)
        return error_new("There is nothing to save yet.");
    const struct selection *shown = explorer_selection(display->explorer);
    struct selection samples = {.no_idle = shown->no_idle,
                                .focus = shown->focus,
                                .ignore = shown->ignore,
                                .process = shown->process,
                                .thread = shown->thread};
    char name[64];
    choose_file_name(name, sizeof(name));
    CLEANUP(profile_destroy_pointer) struct profile *part = NULL;
    CLEANUP(output_deinit) struct output output = {0};
    TRY(selection_copy(display->profile, &samples, &part));
    TRY(output_open(&output, name, true));
    TRY(profile_write(output.fd, name, part));
    TRY(output_commit(&output));
    buffer_printf(&display->saved, " %s", name);
    explorer_say(display->explorer, STYLE_STRONG, "Wrote %s", name);
    return NULL;
}

static void press(struct display *display, uint32_t code)
{
    if (code == 'p' || code == ' ') {
        display->live.is_paused = !display->live.is_paused;
        display->is_stale = true;
        describe_state(display);
    } else if (code == '+' || code == '=' || code == '-') {
        change_window(display, code != '-');
    } else if (code == 'w') {
        CLEANUP(error_free_pointer) struct error *error = save(display);
        if (error)
            explorer_say(display->explorer, STYLE_WARNING, "%s", error->message);
    }
}

/* A target that has exited leaves its last seconds on the screen. */
static bool is_over(const struct display *display)
{
    enum ending_cause ending = display->status.ending;
    return supervisor_is_signalled(&display->top->supervisor) ||
           (display->status.has_ended && ending != ENDING_COMMAND_EXITED && ending != ENDING_TARGETS_EXITED);
}

struct error *top_show(struct top *top)
{
    CLEANUP(display_deinit)
    struct display display = {
        .top = top, .live = {.has_output = top->output}, .window_ns = top->options->window_ns, .is_stale = true};
    struct explorer_settings settings = {
        .source = top->target,
        .selection = top->options->selection,
        .annotation = {.search = top->search, .sources = {.sysroot = top->options->record.sysroot}},
        .screen = top->table->screen,
        .by_process = top->table->report == REPORT_PROCESSES,
        .live = &display.live,
    };
    if (!settings.selection.metric)
        settings.selection.metric = METRIC_CPU;
    TRY(explorer_create(&settings, &display.explorer));
    const char *advice = live_advice(top->live);
    buffer_printf(&display.live.waiting, "Waiting for the first samples%s%s.", *advice ? "; " : "", advice);

    CLEANUP(terminal_close) struct terminal terminal = {0};
    TRY(terminal_open(&terminal));
    const int fds[] = {live_news_fd(top->live), top->supervisor.signal_fd};
    while (!terminal.is_gone && !is_over(&display)) {
        TRY(terminal_draw(&terminal, display.explorer));
        struct key key = terminal_next_key(&terminal, fds, ARRAY_SIZE(fds));
        if (!explorer_press(display.explorer, key)) {
            if (key.code == 'q')
                break;
            press(&display, key.code);
        }
        TRY(take_news(&display));
    }
    return NULL;
}
