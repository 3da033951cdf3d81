#include "cli/downloads.h"

#include "base/clock.h"
#include "base/escape.h"
#include "render/quantity.h"

#define DEFAULT_LIMIT_NS (30 * SECOND_NS)
#define QUIET_NS (200 * MILLISECOND_NS) /* a bar for less would only flicker */

enum {
    BAR_CELLS = 12,
    LABEL_BYTES = 22 /* keeps the hint on a screen of 80 columns */
};

static volatile sig_atomic_t interrupted;

static void note_interrupt(int number)
{
    (void)number;
    interrupted = true;
}

static void catch_interrupt(struct downloads *downloads)
{
    if (downloads->catches_interrupt)
        return;
    downloads->catches_interrupt = true;
    sigaction(SIGINT, NULL, &downloads->earlier_action);
    struct sigaction once = {.sa_handler = note_interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    if (downloads->earlier_action.sa_handler != SIG_IGN)
        sigaction(SIGINT, &once, NULL);
}

static void describe(struct buffer *text, const struct download_progress *progress)
{
    double received = (double)progress->received_bytes, total = (double)progress->total_bytes;
    buffer_printf(text, "debuginfod: ");
    escape_terminal(text, (struct text){progress->label, strnlen(progress->label, LABEL_BYTES)});
    if (total > 0) {
        buffer_printf(text, " [");
        for (int cell = 1; cell <= BAR_CELLS; cell++)
            buffer_printf(text, "%c", received * BAR_CELLS >= total * cell ? '#' : '.');
        buffer_printf(text, "] %.0f%% of %s", MIN(100 * received / total, 100), quantity_size(total).text);
    } else {
        buffer_printf(text, ": %s", received > 0 ? quantity_size(received).text : "waiting for the server");
    }
    buffer_printf(text, "; Ctrl-C skips");
}

static bool watch(void *context, const struct download_progress *progress)
{
    struct downloads *downloads = context;
    catch_interrupt(downloads);
    if (downloads->downloader.budget->spent_ns >= QUIET_NS) {
        CLEANUP(buffer_deinit) struct buffer text = {0};
        describe(&text, progress);
        status_line_show(&downloads->line, buffer_string(&text));
    }
    return !interrupted;
}

bool downloads_wanted(const struct download_settings *settings)
{
    return !settings->off && download_has_servers();
}

void downloads_begin(struct downloads *downloads, struct download_settings *settings, struct debug_search *search)
{
    *downloads = (struct downloads){0};
    if (!downloads_wanted(settings))
        return;
    if (!settings->budget.limit_ns)
        settings->budget.limit_ns = DEFAULT_LIMIT_NS;
    downloads->downloader = (struct downloader){&settings->budget, watch, downloads};
    downloads->search = search;
    search->downloader = &downloads->downloader;
}

static void print_problems(const struct downloader *downloader)
{
    size_t others = downloader->failed_count - 1;
    if (downloader->first_failure && others)
        command_note("debuginfod: %s (%zu more file%s failed)", downloader->first_failure->message, others,
                     plural(others));
    else if (downloader->first_failure)
        command_note("debuginfod: %s", downloader->first_failure->message);

    if (downloader->abandoned && interrupted)
        command_note("debuginfod: skipped %s and the rest", downloader->abandoned);
    else if (downloader->abandoned)
        command_note("debuginfod: gave up after %s, at %s; raise --debuginfod-timeout, or add --no-debuginfod",
                     quantity_duration((double)downloader->budget->limit_ns).text, downloader->abandoned);
}

void downloads_end(struct downloads *downloads)
{
    if (!downloads->search)
        return;
    status_line_remove(&downloads->line);
    print_problems(&downloads->downloader);
    downloader_deinit(&downloads->downloader);
    if (downloads->catches_interrupt)
        sigaction(SIGINT, &downloads->earlier_action, NULL);
    downloads->search->downloader = NULL;
    *downloads = (struct downloads){0};
}
