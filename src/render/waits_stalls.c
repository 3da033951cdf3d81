#include <inttypes.h>

#include "render/wait_words.h"

enum {
    USUAL_STALLS = 5,
    USUAL_MEMBERS = 8,
    USUAL_BEHIND = 3,
    STALL_STACK_LINES = 4,
    THREAD_COLUMN = 2,
    STACK_COLUMN = 6,
};

static void draw_stack(const struct wait_drawer *drawer, uint32_t site)
{
    page_end_line(drawer->page);
    page_pad(drawer->page, STACK_COLUMN);
    draw_site(drawer, site, MAX(stack_lines(drawer), STALL_STACK_LINES), false);
}

static void draw_task(const struct wait_drawer *drawer, uint32_t row)
{
    const struct timeline *timeline = drawer->timeline;
    const struct task *task = &timeline->tasks.items[row];
    const struct profile_thread *thread = &timeline->profile->threads.items[task->thread];
    page_wrap(drawer->page, STYLE_STRONG, STACK_COLUMN, "thread %" PRIu32, task->tid);
    if (thread->thread_name)
        page_wrap(drawer->page, STYLE_PLAIN, STACK_COLUMN, " (%.32s)",
                  profile_string(timeline->profile, thread->thread_name));
}

static void draw_age(struct page *page, const struct stall *stall)
{
    draw_phrase(page, STYLE_PLAIN, "for %s%s", quantity_duration((double)(stall->until_ns - stall->since_ns)).text,
                stall->began_earlier ? " or more" : "");
    page_end_line(page);
}

static void draw_member(const struct wait_drawer *drawer, const struct span *span, bool alone)
{
    struct page *page = drawer->page;
    page_pad(page, THREAD_COLUMN);
    draw_task(drawer, span->task);
    if (span->cause == CAUSE_LOCK) {
        page_wrap(page, STYLE_PLAIN, STACK_COLUMN, " waits for ");
        draw_subject(drawer, span->subject);
        page_wrap(page, STYLE_PLAIN, STACK_COLUMN, ",");
    }
    if (span->cause == CAUSE_LOCK && alone)
        draw_phrase(page, STYLE_PLAIN, "which it holds itself");
    else
        draw_phrase(page, STYLE_PLAIN, "%s %" PRIu32, span->cause == CAUSE_LOCK ? "held by" : "joins",
                    span->wait->owner_tid);
    draw_stack(drawer, exact_site_of(&drawer->timeline->sites, span->stack));
}

static void draw_deadlock(const struct wait_drawer *drawer, const struct stall *stall)
{
    struct page *page = drawer->page;
    page_printf(page, STYLE_HOT, "Deadlock of %zu thread%s", stall->member_count, plural(stall->member_count));
    draw_age(page, stall);
    size_t count = MIN(stall->member_count, MAX(drawer->limit, USUAL_MEMBERS));
    for (size_t i = 0; i < count; i++)
        draw_member(drawer, drawer->analysis->stalls.members.items[stall->first_member + i], stall->member_count == 1);
    if (count < stall->member_count) {
        page_printf(page, STYLE_FAINT, "%*sand %zu more", THREAD_COLUMN, "", stall->member_count - count);
        page_end_line(page);
    }
}

static void draw_owner(const struct wait_drawer *drawer, const struct stall *stall)
{
    struct page *page = drawer->page;
    struct chain_end owner = stall_owner_activity(drawer->timeline, stall);
    page_pad(page, THREAD_COLUMN);
    if (stall->kind == STALL_DEAD_OWNER || owner.task == NO_TASK) {
        page_wrap(page, STYLE_PLAIN, STACK_COLUMN, "its owner, thread %" PRIu32 ", %s", stall->owner_tid,
                  stall->kind == STALL_DEAD_OWNER ? "ended without releasing it" : "was not being recorded");
        page_end_line(page);
        return;
    }
    page_printf(page, STYLE_PLAIN, "its owner, ");
    draw_task(drawer, owner.task);
    page_wrap(page, STYLE_PLAIN, STACK_COLUMN, ", is");
    draw_state(page, owner.state);
    if (owner.span && owner.span->subject && owner.state != CAUSE_CONDITION && page_room(page) > 12) {
        page_printf(page, STYLE_PLAIN, ": ");
        draw_subject(drawer, owner.span->subject);
    }
    draw_stack(drawer, exact_site_of(&drawer->timeline->sites, owner.stack));
}

static void draw_stuck_lock(const struct wait_drawer *drawer, const struct stall *stall)
{
    struct page *page = drawer->page;
    bool dead = stall->kind == STALL_DEAD_OWNER;
    page_printf(page, dead ? STYLE_HOT : STYLE_WARNING, "%s: ", dead ? "Abandoned lock" : "Still held at the end");
    draw_subject(drawer, stall->subject);
    page_wrap(page, STYLE_PLAIN, STACK_COLUMN, ", wanted");
    draw_age(page, stall);
    draw_owner(drawer, stall);
}

static void draw_behind(const struct wait_drawer *drawer, const struct stall *stall)
{
    struct page *page = drawer->page;
    struct wait_group_list list = wait_groups_of(&drawer->analysis->stalls.behind, stall->id);
    size_t count = MIN(list.count, drawer->limit ? drawer->limit : USUAL_BEHIND), rest = 0;
    for (const struct wait_group *group = list.items; count && group < list.items + count; group++) {
        page_printf(page, STYLE_PLAIN, "%*sstuck behind it: ", THREAD_COLUMN, "");
        draw_role(drawer, group->key.role, group->threads);
        draw_state(page, group->key.state);
        draw_stack(drawer, group->key.site);
    }
    for (size_t i = count; i < list.count; i++)
        rest += list.items[i].threads;
    if (rest) {
        page_printf(page, STYLE_FAINT, "%*sand %zu more thread%s", THREAD_COLUMN, "", rest, plural(rest));
        page_end_line(page);
    }
}

void draw_stalls(const struct wait_drawer *drawer)
{
    const struct stall_table *table = &drawer->analysis->stalls;
    size_t count = MIN(table->stalls.count, drawer->limit ? drawer->limit : USUAL_STALLS);
    for (size_t i = 0; i < count; i++) {
        const struct stall *stall = &table->stalls.items[i];
        page_end_line(drawer->page);
        (stall->kind == STALL_DEADLOCK ? draw_deadlock : draw_stuck_lock)(drawer, stall);
        draw_behind(drawer, stall);
    }
    if (count < table->stalls.count)
        WAIT_CAVEAT(drawer->page, "There are %zu more; --limit 0 shows all.", table->stalls.count - count);
}
