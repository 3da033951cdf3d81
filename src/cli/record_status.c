#include "cli/record_status.h"

#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/escape.h"
#include "cli/command.h"
#include "render/heap_words.h"

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define CLEAR_TO_END "\033[K"
#define WITHOUT_WRAPPING(text) "\033[?7l" text "\033[?7h"
#define OPEN_LINE_BELOW "\033D\033M"

static void describe(struct buffer *text, const struct recorder_progress *progress)
{
    struct sample_counts blocks = {.all = progress->heap.samples, .truncated = progress->heap.truncated_samples};
    const struct sample_counts *samples =
        progress->info.frequency_hz || progress->has_hits ? &progress->samples : &blocks;
    buffer_printf(text, "%s sample%s", quantity_count((double)samples->all).text, plural(samples->all));
    if (progress->info.has_waits)
        buffer_printf(text, " and %s wait%s", quantity_count((double)samples->waits).text, plural(samples->waits));
    buffer_printf(text, " in %s", quantity_duration((double)progress->info.duration_ns).text);
    double with_stack = (double)(samples->all - samples->without_user_stack);
    if (with_stack > 0)
        buffer_printf(text, ", %s of stacks complete",
                      quantity_share(with_stack - (double)samples->truncated, with_stack).text);
    uint64_t lost = progress->info.counters[COUNTER_LOST_SAMPLES] + progress->info.counters[COUNTER_LOST_BLOCKS];
    buffer_printf(text, ", %s lost", quantity_count((double)lost).text);
}

/* Not from the background, and not over a program that has taken the whole screen. */
static bool may_draw(const struct status_line *line)
{
    const char *kind = getenv("TERM");
    struct termios modes;
    if (tcgetattr(STDERR_FILENO, &modes) || (kind && strcmp(kind, "dumb") == 0))
        return false;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return (foreground < 0 || foreground == getpgrp()) && (!line->shares_terminal || modes.c_lflag & ICANON);
}

static unsigned terminal_rows(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 2 ? size.ws_row : 0;
}

void status_line_show(struct status_line *line, const char *text)
{
    if (!may_draw(line)) {
        status_line_remove(line);
        return;
    }
    /* Beside a command, take the bottom row and let the rest of the screen scroll above it. */
    unsigned rows = line->shares_terminal ? terminal_rows() : 0;
    if (rows)
        fprintf(stderr, "%s" SAVE_CURSOR "\033[1;%ur\033[%u;1H" CLEAR_TO_END WITHOUT_WRAPPING("%s") RESTORE_CURSOR,
                line->shown ? "" : OPEN_LINE_BELOW, rows - 1, rows, text);
    else
        fprintf(stderr, "\r" CLEAR_TO_END WITHOUT_WRAPPING("%s"), text);
    line->shown = true;
}

void status_line_update(struct status_line *line, const struct recorder_progress *progress)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "%s ", progress->info.duration_ns ? "recording" : "waiting to record");
    escape_terminal(&text, text_of(line->target));
    buffer_printf(&text, ": ");
    describe(&text, progress);
    if (progress->info.has_blocks)
        buffer_printf(&text, ", %s live", quantity_size((double)progress->heap.live_bytes).text);
    status_line_show(line, buffer_string(&text));
}

void status_line_remove(struct status_line *line)
{
    if (!line->shown)
        return;
    unsigned rows = line->shares_terminal ? terminal_rows() : 0;
    if (rows)
        fprintf(stderr, SAVE_CURSOR "\033[r\033[%u;1H" CLEAR_TO_END RESTORE_CURSOR, rows);
    else
        fputs("\r" CLEAR_TO_END, stderr);
    line->shown = false;
}

void status_print_warnings(const struct warnings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        command_note("%s", warnings->messages[i]);
    if (warnings->omitted)
        command_note("more binaries have lost names; 'dwell info --json' lists them all");
}

static void print_heap(const struct recorder_progress *progress)
{
    const struct heap_totals *heap = &progress->heap;
    const uint64_t *counters = progress->info.counters;
    bool is_sampled = progress->info.alloc_interval_bytes;
    struct quantity margin = heap_margin((struct estimate){.value = heap->bytes, .variance = heap->variance});
    if (heap->samples)
        command_note("%s%s%s allocated in %s%s call%s, %s at the peak, %s live at the end",
                     quantity_size(heap->bytes).text, *margin.text ? " " : "", margin.text, is_sampled ? "about " : "",
                     quantity_count(round(heap->calls)).text, plural((uint64_t)round(heap->calls)),
                     quantity_size((double)heap->peak_bytes).text, quantity_size((double)heap->live_bytes).text);
    else
        command_note("no allocation was %s", is_sampled ? "sampled; --alloc-interval 0 records every call" : "seen");
    if (counters[COUNTER_LOST_BLOCKS])
        command_note("%s sampled allocations were lost, so the totals of memory are too low; raise --alloc-interval",
                     quantity_count((double)counters[COUNTER_LOST_BLOCKS]).text);
    else if (counters[COUNTER_THINNED_BLOCKS])
        command_note("dwell fell behind and sampled more sparsely: totals allow for that, but the peak may be far too "
                     "high; raise --alloc-interval");
    if (heap->unknown_bytes)
        command_note("whether %s was freed is not known, so it does not count as live",
                     quantity_size((double)heap->unknown_bytes).text);
}

void status_print_summary(const char *target, const struct recorder_progress *progress)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    describe(&text, progress);
    command_note("%s%s: %s", target, progress->ending == ENDING_TARGETS_EXITED ? " exited" : "", buffer_string(&text));

    if (progress->info.has_blocks)
        print_heap(progress);
    const uint64_t *counters = progress->info.counters;
    if (counters[COUNTER_LOST_TALLIES] && progress->info.has_syscalls)
        command_note("%s system calls, transfers or migrations could not be counted; give dwell more of a CPU",
                     quantity_count((double)counters[COUNTER_LOST_TALLIES]).text);
    if (counters[COUNTER_THROTTLES])
        command_note("the kernel throttled sampling, so the totals are too low; lower -F%s",
                     progress->has_hits ? ", or raise -c" : "");
    else if (counters[COUNTER_LOST_SAMPLES] && progress->has_hits)
        command_note(
            "samples were lost, so the totals are too low; sample less often: -c 100 takes one hit in a hundred");
    else if (counters[COUNTER_LOST_SAMPLES] || counters[COUNTER_LOST_EVENTS])
        command_note("dwell could not keep up, so %s; lower -F, or give dwell more of a CPU",
                     counters[COUNTER_LOST_SAMPLES] ? "the totals are too low" : "some mappings went unseen");
    else if (counters[COUNTER_LOST_THREADS])
        command_note("there were too many threads to record the waits of them all%s",
                     progress->info.collector == COLLECTOR_PERF ? "; raise `ulimit -Hn`, or record as root, with BPF"
                                                                : "");
    else if (progress->has_hits && !progress->info.frequency_hz && !progress->samples.all)
        command_note("no hit was sampled; work that the kernel does elsewhere for a program shows only with -a");
    else if (progress->info.frequency_hz && !progress->samples.all && !progress->samples.waits &&
             !progress->heap.samples)
        command_note("nothing ran for long enough to be sampled%s%s",
                     progress->info.collector == COLLECTOR_PERF ? "; without BPF, a setuid program never is" : "",
                     progress->info.has_waits ? "" : "; -e wall records the time spent waiting too");
}
