/* How far to trust a profile, and whether it hangs, in the words of `dwell report`, `info` and `waits`. */
#include "render/info.h"
#include "render/quantity.h"
#include "render/report_heading.h"
#include "render/viewer.h"

#define NOTABLE_UNNAMED_SHARE 0.05

enum {
    UNBROKEN_COLUMNS = 1 << 16, /* so that each caveat is one line, for the browser to break */
    INFO_COLUMNS = 120,
};

static struct error *pack_page(struct pack *pack, const char *name, const struct page *page)
{
    TRY_ALLOC(!page->text.failed);
    json_text(&pack->about, name, buffer_text(&page->text));
    return NULL;
}

/* As `report` does, this judges names by the CPU time, or by the waits if there is hardly any. */
static struct error *draw_name_gaps(struct page *page, const struct view *view)
{
    if (view_is_blame(view) || report_cpu_is_negligible(view) || view->wait_samples == view->samples)
        return report_draw_wait_name_gaps(page, view);
    if (!view->wait_samples)
        return report_draw_name_gaps(page, view);
    struct selection without_waits = view->selection;
    without_waits.no_waits = true;
    CLEANUP(view_destroy_pointer) struct view *running = NULL;
    TRY(view_create(view->profile, &without_waits, &running));
    return report_draw_name_gaps(page, running);
}

static void draw_remote_name_gaps(struct page *page, const struct view *view)
{
    double unnamed = 0;
    for (size_t row = 1; row < view->stacks.count; row++) {
        const struct view_stack *stack = &view->stacks.items[row];
        unnamed += view->frames.items[stack->frame].kind == FRAME_UNNAMED ? stack->weight : 0;
    }
    if (unnamed <= NOTABLE_UNNAMED_SHARE * view->total)
        return;
    page_printf(page, STYLE_PLAIN, "%s is in functions without a name: the machines that sent it lack their symbols.",
                quantity_share(unnamed, view->total).text);
    page_end_line(page);
}

static struct error *pack_caveats(struct pack *pack, const struct view *view, bool is_remote)
{
    CLEANUP(page_deinit) struct page page = {.columns = UNBROKEN_COLUMNS, .unicode = true};
    report_draw_caveats(&page, view);
    if (is_remote)
        draw_remote_name_gaps(&page, view);
    else
        TRY(draw_name_gaps(&page, view));
    return pack_page(pack, "caveats", &page);
}

static struct error *pack_info(struct pack *pack, const struct view *view, bool is_remote)
{
    CLEANUP(profile_destroy_pointer) struct profile *part = NULL;
    CLEANUP(summary_deinit) struct summary summary = {0};
    CLEANUP(name_gaps_deinit) struct name_gaps gaps = {0};
    CLEANUP(page_deinit) struct page page = {.columns = INFO_COLUMNS, .unicode = true};
    const struct selection *given = &view->selection;
    if (given->focus || given->ignore || given->process || given->thread || given->by_time) {
        struct selection selection = *given;
        selection.metric = NULL;
        selection.user = selection.no_idle = selection.no_inline = false;
        TRY(selection_copy(view->profile, &selection, &part));
    }
    TRY(summary_init(&summary, part ? part : view->profile));
    TRY(is_remote ? NULL : name_gaps_of_summary(&gaps, &summary));
    info_draw(&page, &summary, &gaps, NULL);
    json_integer(&pack->about, "completeSamples", summary_complete_samples(&summary));
    json_integer(&pack->about, "truncatedSamples", summary.truncated_samples);
    const uint64_t *counters = view->profile->info.counters;
    json_integer(&pack->about, "lostSamples", counters[COUNTER_LOST_SAMPLES] + counters[COUNTER_LOST_BLOCKS]);
    const struct lifetime *lives = &summary.lifetimes.total;
    json_number(&pack->about, "lifetimeNs", lives->lifetime);
    json_number(&pack->about, "accountedNs", lives->lifetime - lifetime_remainder(lives));
    return pack_page(pack, "info", &page);
}

struct error *viewer_pack_trust(struct pack *pack, const struct view *view, bool is_remote)
{
    TRY(pack_caveats(pack, view, is_remote));
    return pack_info(pack, view, is_remote);
}
