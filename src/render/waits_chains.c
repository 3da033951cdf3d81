#include "render/wait_words.h"

enum {
    USUAL_ROOTS = 3,
    USUAL_VICTIMS = 2,
    USUAL_PLACES = 4,
    USUAL_OTHERS = 4,
    USUAL_STANDING = 6,
    HUNG_STANDING = 20,
    VICTIM_COLUMN = BODY_COLUMN + 2,
};

static void draw_stack(const struct wait_drawer *drawer, size_t column, uint32_t site, size_t lines)
{
    page_pad(drawer->page, column);
    draw_site(drawer, site, lines, false);
}

/* Names the file or lock, if most of the weight is on one. */
static void draw_main_subject(const struct wait_drawer *drawer, struct wait_group_list subjects, double whole)
{
    const struct wait_group *first = subjects.items;
    if (!subjects.count || !first->key.subject || first->weight < 0.8 * whole)
        return;
    const struct profile_subject *subject = &drawer->timeline->profile->subjects.items[first->key.subject];
    if (subject->kind == SUBJECT_FUTEX && !subject->name)
        return;
    page_printf(drawer->page, STYLE_PLAIN, "%s", page_room(drawer->page) ? ": " : "");
    draw_subject(drawer, first->key.subject);
}

static void draw_places(const struct wait_drawer *drawer, const struct wait_group *root, struct wait_group_list places)
{
    struct page *page = drawer->page;
    double whole = wait_group_list_weight(places, 0);
    places.count = MAX(rows_to_draw(drawer, places, USUAL_PLACES, 2 * whole), 1);
    for (const struct wait_group *place = places.items; place < places.items + places.count; place++) {
        page_pad(page, BODY_COLUMN);
        if (places.items[0].weight < 0.95 * whole || places.count > 1)
            page_printf(page, STYLE_PLAIN, "%*s  ", SHARE_COLUMNS, quantity_share(place->weight, whole).text);
        if (place->key.site && places.count > 1 && !drawer->limit) {
            draw_site_among(drawer, place->key.site, places, false);
        } else if (place->key.site || root->key.state != STATE_RUNNING) {
            draw_site(drawer, place->key.site, MAX(stack_lines(drawer), 2), false);
        } else {
            bool runnable = place->key.state == CAUSE_CPU;
            page_wrap(page, runnable ? cause_style(CAUSE_CPU) : STYLE_FAINT, BODY_COLUMN, "%s",
                      runnable ? "(waiting for a CPU)" : "(too briefly to be sampled)");
            page_end_line(page);
        }
    }
}

static void draw_victim(const struct wait_drawer *drawer, const struct wait_group *victim, struct wait_group_list shown)
{
    struct page *page = drawer->page;
    const struct wait_group *via = wait_groups_of(&drawer->analysis->chains.vias, victim->id).items;
    page_pad(page, BODY_COLUMN);
    page_printf(page, STYLE_FAINT, "%s held up ", page_sign(page, "└", "`"));
    draw_role(drawer, victim->key.role, victim->threads);
    draw_phrase(page, STYLE_PLAIN, "for %s", quantity_duration(victim->weight).text);
    draw_phrase(page, cause_style(victim->key.state), "(%s)", wait_cause_name(victim->key.state));
    if (via->key.role && via->key.role != victim->key.role) {
        draw_phrase(page, STYLE_FAINT, "through ");
        draw_role(drawer, via->key.role, 1);
    }
    page_end_line(page);
    page_pad(page, VICTIM_COLUMN);
    draw_site_among(drawer, victim->key.site, shown, true);
}

static void draw_root(const struct wait_drawer *drawer, const struct wait_group *root)
{
    const struct chain_table *table = &drawer->analysis->chains;
    struct wait_group_list places = wait_groups_of(&table->places, root->id);
    struct wait_group_list victims = wait_groups_of(&table->victims, root->id);
    draw_cost(drawer, STYLE_PLAIN, root->weight, false);
    draw_role(drawer, root->key.role, 1);
    draw_state(drawer->page, root->key.state);
    if (places.items[0].key.state == CAUSE_CPU)
        draw_phrase(drawer->page, cause_style(CAUSE_CPU), "or runnable");
    draw_main_subject(drawer, wait_groups_of(&table->root_subjects, root->id), wait_group_list_weight(places, 0));
    page_end_line(drawer->page);
    draw_places(drawer, root, places);
    victims.count = MAX(rows_to_draw(drawer, victims, USUAL_VICTIMS, 5 * root->weight), 1);
    for (size_t i = 0; i < victims.count; i++)
        draw_victim(drawer, &victims.items[i], victims);
}

void draw_roots(const struct wait_drawer *drawer)
{
    struct wait_group_list roots = wait_groups_of(&drawer->analysis->chains.roots, 0);
    double whole = 2.5 * MAX(wait_group_list_weight(roots, 0), drawer->timeline->scale);
    size_t count = rows_to_draw(drawer, roots, USUAL_ROOTS, whole);
    if (!count)
        return;
    draw_section(drawer->page, STYLE_STRONG, "What held threads up", "threads that wait side by side count once");
    for (size_t i = 0; i < count; i++)
        draw_root(drawer, &roots.items[i]);
    draw_rest(drawer, roots, count);
}

static void draw_reason(const struct wait_drawer *drawer, const struct wait_group *group)
{
    struct page *page = drawer->page;
    struct wait_group_list reasons = wait_groups_of(&drawer->analysis->chains.reasons, group->id);
    if (!reasons.count || reasons.items[0].weight < 0.25 * group->weight)
        return;
    page_pad(page, BODY_COLUMN);
    page_printf(page, STYLE_FAINT, "%s of it with ", quantity_share(reasons.items[0].weight, group->weight).text);
    draw_role(drawer, reasons.items[0].key.role, 1);
    draw_state(page, reasons.items[0].key.state);
    page_end_line(page);
}

static void draw_waiting(const struct wait_drawer *drawer, const struct wait_group *group)
{
    draw_cost(drawer, STYLE_PLAIN, group->weight, group->estimated);
    draw_role(drawer, group->key.role, group->threads);
    draw_state(drawer->page, group->key.state);
}

void draw_other_waits(const struct wait_drawer *drawer)
{
    struct wait_group_list others = wait_groups_of(&drawer->analysis->chains.others, 0);
    double whole = drawer->timeline->scale;
    size_t count = rows_to_draw(drawer, others, drawer->timeline->has_wakers ? USUAL_OTHERS : 2 * USUAL_OTHERS, whole);
    if (!count)
        return;
    draw_section(drawer->page, STYLE_STRONG, "Other waits",
                 drawer->timeline->has_wakers ? "idle, joining, or not waiting for another thread" : NULL);
    for (const struct wait_group *group = others.items; group < others.items + count; group++) {
        draw_waiting(drawer, group);
        draw_counts(drawer, group);
        draw_stack(drawer, BODY_COLUMN, group->key.site, stack_lines(drawer));
        draw_reason(drawer, group);
    }
    draw_rest(drawer, others, count);
}

void draw_standing(const struct wait_drawer *drawer)
{
    const struct chain_table *table = &drawer->analysis->chains;
    struct wait_group_list standing = wait_groups_of(&table->standing, 0);
    bool hung = wait_analysis_is_still(drawer->analysis);
    size_t count = rows_to_draw(drawer, standing, hung ? HUNG_STANDING : USUAL_STANDING, 0);
    if (!count)
        return;
    draw_section(drawer->page, STYLE_STRONG, "Still waiting at the end",
                 hung ? "no thread was seen running" : "after half of the recording or more");
    for (const struct wait_group *group = standing.items; group < standing.items + count; group++) {
        draw_waiting(drawer, group);
        draw_main_subject(drawer, wait_groups_of(&table->subjects, group->id), group->weight);
        page_end_line(drawer->page);
        draw_stack(drawer, BODY_COLUMN, group->key.site, MAX(stack_lines(drawer), hung ? 3 : 1));
    }
    draw_rest(drawer, standing, count);
}
