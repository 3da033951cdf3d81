/* `dwell top` without a screen: a table, or a line of JSON, for each period. */
#include <inttypes.h>
#include <poll.h>

#include "cli/output.h"
#include "cli/top.h"
#include "render/waits.h"

enum {
    DEFAULT_ROWS = 20
};

static struct error *write_waits(const struct top *top, const struct profile *profile, struct page *page)
{
    struct waits_options options = {.source = top->target, .limit = top->options->limit};
    struct selection selection = top->options->selection;
    selection.metric = NULL;
    CLEANUP(wait_analysis_deinit) struct wait_analysis analysis = {0};
    TRY(wait_analysis_init(&analysis, profile, &selection, NULL));
    if (top->options->json)
        return waits_write_json(&page->text, &analysis, &options);
    waits_draw(page, &analysis, &options);
    return NULL;
}

static struct error *write_table(const struct top *top, const struct profile *profile, struct page *page)
{
    if (top->table->screen == SCREEN_WAITS)
        return write_waits(top, profile, page);
    struct selection selection = top->options->selection;
    if (!selection.metric && top->table->screen <= SCREEN_FUNCTIONS)
        selection.metric = METRIC_CPU;
    struct report_options options = {.source = top->target,
                                     .selection = &selection,
                                     .table = top->table->report,
                                     .limit = top->options->limit ? top->options->limit : DEFAULT_ROWS};
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    TRY(view_create(profile, &selection, &view));
    return top->options->json ? report_write_json(&page->text, view, &options) : report_draw(page, view, &options);
}

/* A string's own line ends have been escaped, so these are all between values. */
static void join_lines(struct buffer *json)
{
    size_t length = 0;
    for (size_t at = 0; at < json->length; at++) {
        if (json->bytes[at] != '\n')
            json->bytes[length++] = json->bytes[at];
    }
    json->length = length;
}

static struct error *print_period(const struct top *top, struct time_range range)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    CLEANUP(output_deinit) struct output output = {0};
    TRY(live_cut(top->live, &range, &profile));
    TRY(output_open(&output, NULL, false));
    CLEANUP(page_deinit) struct page page;
    page_init(&page, output.fd);
    const struct profile_info *info = &profile->info;
    if (top->options->json)
        buffer_printf(&page.text,
                      "{\"start_ns\": %" PRIu64 ", \"duration_ns\": %" PRIu64 ", \"lost_samples\": %" PRIu64
                      ", \"table\": ",
                      range.from_ns, info->duration_ns, info->counters[COUNTER_LOST_SAMPLES]);
    else
        page_printf(&page, STYLE_FAINT, "[%.2f s to %.2f s] ", (double)range.from_ns / SECOND_NS,
                    (double)range.until_ns / SECOND_NS);
    TRY(write_table(top, profile, &page));
    if (top->options->json) {
        join_lines(&page.text);
        buffer_printf(&page.text, "}");
    }
    page_end_line(&page);
    return output_deliver(&output, &page.text);
}

struct error *top_print(struct top *top)
{
    uint64_t interval_ns = top->options->interval_ns, window_ns = top->options->window_ns, printed_ns = 0;
    for (struct live_status status = {0}; !status.has_ended;) {
        poll(&(struct pollfd){live_news_fd(top->live), POLLIN}, 1, -1);
        status = live_poll(top->live);
        uint64_t until_ns = status.settled_ns;
        if (status.has_ended ? until_ns == printed_ns : until_ns + PERIOD_SLACK_NS < printed_ns + interval_ns)
            continue;
        uint64_t from_ns = window_ns == interval_ns ? printed_ns : until_ns - MIN(until_ns, window_ns);
        TRY(print_period(top, (struct time_range){from_ns, until_ns}));
        printed_ns = until_ns;
    }
    return NULL;
}
