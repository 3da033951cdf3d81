#include "render/rivals.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/trace/rivals.h"
#include "render/wait_words.h"

enum {
    MINOR_FRACTION = 10 /* of a wait, which need not be accounted for */
};

static bool find_rivals(const struct derived *derived, const struct span *span, struct rivals *ret)
{
    uint32_t tid = derived->profile->threads.items[span->thread].tid;
    const struct stretch *woken = rivals_find_wakeup(&derived->scheduling, tid, span->start_ns);
    if (woken)
        *ret = rivals_of(derived->source->trace, &derived->scheduling, woken);
    return woken;
}

static const char *task_name(const struct profile *profile, uint32_t tid)
{
    return trace_thread_name(profile, tid).bytes;
}

void rivals_draw(struct page *page, const struct derived *derived, const struct span *span)
{
    const struct profile *profile = derived->source;
    struct rivals rivals;
    if (!find_rivals(derived, span, &rivals))
        return;
    if (rivals.waker_tid)
        draw_phrase(page, STYLE_FAINT, "woken by %" PRIu32 " %.32s", rivals.waker_tid,
                    task_name(profile, rivals.waker_tid));
    else
        draw_phrase(page, STYLE_FAINT, "woken in an interrupt");
    page_end_line(page);

    draw_phrase(page, STYLE_FAINT, "CPU %" PRIu32 ":", rivals.cpu);
    bool says_rest = rivals.count && rivals.unexplained_ns > (span->end_ns - span->start_ns) / MINOR_FRACTION;
    bool says_last = !rivals.count || says_rest;
    for (size_t i = 0; i < rivals.count; i++) {
        const struct rival *rival = &rivals.most[i];
        draw_phrase(page, STYLE_PLAIN, "%" PRIu32 " %.32s for %s%s", rival->tid, task_name(profile, rival->tid),
                    quantity_duration((double)rival->running_ns).text, i + 1 < rivals.count || says_rest ? "," : "");
    }
    if (says_rest)
        draw_phrase(page, STYLE_FAINT, "idle or not seen for %s;",
                    quantity_duration((double)rivals.unexplained_ns).text);
    if (says_last && rivals.last_tid)
        draw_phrase(page, STYLE_PLAIN, "%" PRIu32 " %.32s ran last", rivals.last_tid,
                    task_name(profile, rivals.last_tid));
    else if (says_last)
        draw_phrase(page, STYLE_PLAIN, "idle just before");
}

void rivals_write(struct json *json, const struct derived *derived, const struct span *span)
{
    struct rivals rivals = {0};
    bool is_found = find_rivals(derived, span, &rivals);
    json_number(json, "waker_tid", rivals.waker_tid ? (double)rivals.waker_tid : NAN);
    json_number(json, "cpu", is_found ? (double)rivals.cpu : NAN);
    json_number(json, "previous_tid", is_found ? (double)rivals.last_tid : NAN);
    json_number(json, "unexplained_ns", is_found ? (double)rivals.unexplained_ns : NAN);
    json_open_array(json, "meanwhile");
    for (size_t i = 0; i < rivals.count; i++) {
        json_open_object(json, NULL);
        json_integer(json, "tid", rivals.most[i].tid);
        json_string(json, "thread", task_name(derived->source, rivals.most[i].tid));
        json_integer(json, "running_ns", rivals.most[i].running_ns);
        json_close_object(json);
    }
    json_close_array(json);
}
