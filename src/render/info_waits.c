#include <inttypes.h>
#include <math.h>

#include "render/info_cells.h"

#define NOTABLE_SHARE 0.01 /* of a lifetime */

enum {
    MAX_THREADS = 5, /* JSON has more */
    TIME_COLUMNS = 9,
};

static bool is_beyond_noise(const struct lifetime *life)
{
    return fabs(lifetime_remainder(life)) > lifetime_noise(life);
}

static bool is_notable(const struct lifetime *life)
{
    return is_beyond_noise(life) && fabs(lifetime_remainder(life)) >= NOTABLE_SHARE * life->lifetime;
}

static const char *explain_remainder(const struct profile_info *info, double remainder)
{
    if (remainder < 0)
        return "The recording does not show why.";
    if (info->counters[COUNTER_LOST_SAMPLES] || info->counters[COUNTER_THROTTLES])
        return "Lost or throttled samples are part of it.";
    if (info->user_only)
        return "Time in the kernel is part of it.";
    return "The recording does not show why; in a virtual machine, see whether the host takes time away.";
}

static void draw_total(struct page *page, const struct summary *summary)
{
    const struct lifetime *total = &summary->lifetimes.total;
    size_t threads = summary->lifetimes.threads.count;
    double remainder = lifetime_remainder(total);
    FACT(page, "lifetime", STYLE_PLAIN, "%s of %s thread%s: %s on the CPU, %s runnable, %s blocked",
         DURATION(total->lifetime), COUNT(threads), plural(threads), DURATION(total->cpu), DURATION(total->runnable),
         DURATION(total->blocked));
    FACT(page, "remainder", is_notable(total) ? STYLE_WARNING : STYLE_PLAIN,
         "%s (%s) %s, %s the %s that sampling noise explains%s%s", DURATION(fabs(remainder)),
         SHARE(fabs(remainder), total->lifetime), remainder < 0 ? "too much" : "unaccounted for",
         is_beyond_noise(total) ? "beyond" : "within", DURATION(lifetime_noise(total)), is_notable(total) ? ". " : "",
         is_notable(total) ? explain_remainder(&summary->profile->info, remainder) : "");
}

static void draw_thread(struct page *page, const struct profile *profile, const struct lifetime *life)
{
    const struct profile_thread *thread = &profile->threads.items[life->thread];
    page_pad(page, LABEL_COLUMNS);
    page_printf(page, is_notable(life) ? STYLE_WARNING : STYLE_PLAIN, "%*s  ", TIME_COLUMNS,
                DURATION(lifetime_remainder(life)));
    page_wrap(page, STYLE_PLAIN, page->column, "of %s, noise %s: %.64s (tid %" PRIu32 ")", DURATION(life->lifetime),
              DURATION(lifetime_noise(life)), profile_string(profile, thread->thread_name), thread->tid);
    page_end_line(page);
}

/* The largest, and after that only those that noise does not explain. */
static void draw_threads(struct page *page, const struct summary *summary)
{
    size_t shown = 0;
    VECTOR_EACH(life, &summary->lifetimes.threads) {
        if (shown < MAX_THREADS && (!shown || is_notable(life))) {
            draw_thread(page, summary->profile, life);
            shown++;
        }
    }
}

void info_draw_waits(struct page *page, const struct summary *summary)
{
    if (summary->lifetimes.threads.count)
        draw_total(page, summary);
    if (summary->lifetimes.threads.count > 1)
        draw_threads(page, summary);
    if (summary_lacks_wakers(summary))
        FACT(page, "waits", STYLE_WARNING,
             "Recorded without BPF: there are no wakers and no blame, and short waits have neither stack nor cause.%s "
             "Record as root for these.",
             summary->profile->info.user_only ? " Time in the kernel shows as remainder." : "");
}
