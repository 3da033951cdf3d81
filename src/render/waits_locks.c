#include <math.h>

#include "profile/global_lock.h"
#include "render/wait_words.h"

/* A lock that cost less than this share of the timeline's scale, or of the worst lock, takes one line. */
#define MINOR_SHARE 0.01

enum {
    USUAL_LOCKS = 4,
    USUAL_STACKS = 3,
    LONG_STACKS = 20,
    LABEL_COLUMNS = 8,
    BAR_COLUMNS = 30,
};

static void draw_heading(const struct wait_drawer *drawer, const struct lock *lock)
{
    struct page *page = drawer->page;
    size_t members = wait_groups_of(&drawer->analysis->locks.members, lock->id).count;
    draw_cost(drawer, STYLE_CONTENDED, lock->total.weight, lock->total.estimated);
    page_fit_line(page, STYLE_STRONG, lock->name);
    if (members > 1)
        draw_phrase(page, STYLE_PLAIN, "(%s locks)", quantity_count((double)members).text);
    draw_counts(drawer, &lock->total);
}

static void draw_label(struct page *page, const char *label)
{
    page_pad(page, BODY_COLUMN);
    page_printf(page, STYLE_FAINT, "%-*s", LABEL_COLUMNS, label);
}

static void draw_part(struct page *page, const char *label, double part, double whole)
{
    draw_label(page, label);
    page_printf(page, STYLE_PLAIN, "%*s  ", SHARE_COLUMNS, quantity_share(part, whole).text);
}

static void draw_bucket_name(struct page *page, size_t bucket)
{
    bool last = bucket + 1 == LOCK_BUCKETS;
    uint64_t limit_ns = lock_bucket_limit_ns(bucket - last);
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t unit = 0;
    for (; limit_ns >= 1000 && unit + 1 < ARRAY_SIZE(units); limit_ns /= 1000)
        unit++;
    page_printf(page, STYLE_FAINT, "%s%u %s:", last ? ">" : "<", (unsigned)limit_ns, units[unit]);
}

static void draw_histogram_line(struct page *page, const struct lock *lock)
{
    draw_label(page, "lengths");
    for (size_t bucket = 0; bucket < LOCK_BUCKETS; bucket++) {
        if (lock->histogram[bucket] == 0)
            continue;
        struct quantity count = quantity_count(MAX(round(lock->histogram[bucket]), 1));
        if (page_room(page) < strlen("<100 us: ") + strlen(count.text)) {
            page_end_line(page);
            draw_label(page, "");
        }
        draw_bucket_name(page, bucket);
        page_printf(page, STYLE_PLAIN, " %s  ", count.text);
    }
    page_end_line(page);
}

static void draw_histogram_bars(struct page *page, const struct lock *lock)
{
    size_t first = LOCK_BUCKETS, last = 0;
    double most = 0;
    for (size_t bucket = 0; bucket < LOCK_BUCKETS; bucket++) {
        if (lock->histogram[bucket] > 0) {
            first = MIN(first, bucket);
            last = bucket;
            most = MAX(most, lock->histogram[bucket]);
        }
    }
    for (size_t bucket = first; bucket <= last; bucket++) {
        draw_label(page, bucket == first ? "lengths" : "");
        draw_bucket_name(page, bucket);
        page_pad(page, BODY_COLUMN + LABEL_COLUMNS + strlen("<100 us:"));
        page_printf(page, STYLE_PLAIN, " %9s  ", quantity_count(round(lock->histogram[bucket])).text);
        size_t bars = (size_t)ceil(lock->histogram[bucket] / most * (double)MIN(BAR_COLUMNS, page_room(page)));
        for (size_t i = 0; i < bars; i++)
            page_printf(page, STYLE_CONTENDED, "%s", page_sign(page, "█", "#"));
        page_end_line(page);
    }
}

/* Rows with a site, or else a subject. */
static void draw_parts(const struct wait_drawer *drawer, const char *label, struct wait_group_list list, double whole,
                       bool at_length)
{
    struct page *page = drawer->page;
    size_t count = rows_to_draw(drawer, list, at_length ? LONG_STACKS : USUAL_STACKS, at_length ? 0 : whole);
    count = MIN(MAX(count, 1), list.count);
    for (size_t i = 0; i < count; i++) {
        draw_part(page, i ? "" : label, list.items[i].weight, whole);
        if (list.items[i].key.subject) {
            draw_subject(drawer, list.items[i].key.subject);
            draw_counts(drawer, &list.items[i]);
        } else if (at_length) {
            draw_site(drawer, list.items[i].key.site, SIZE_MAX, false);
        } else {
            draw_site_among(drawer, list.items[i].key.site, (struct wait_group_list){list.items, count}, true);
        }
    }
    double rest = wait_group_list_weight(list, count);
    if (count < list.count && (at_length || rest >= MINOR_SHARE * whole)) {
        draw_part(page, "", rest, whole);
        page_printf(page, STYLE_FAINT, "in %s more", quantity_count((double)(list.count - count)).text);
        page_end_line(page);
    }
}

static void draw_body(const struct wait_drawer *drawer, const struct lock *lock, bool at_length)
{
    struct page *page = drawer->page;
    const struct lock_table *table = &drawer->analysis->locks;
    struct wait_group_list holders = wait_groups_of(&table->holders, lock->id);
    struct wait_group_list members = wait_groups_of(&table->members, lock->id);
    if (drawer->timeline->has_details && lock->total.waits >= 2)
        (at_length ? draw_histogram_bars : draw_histogram_line)(page, lock);
    if (at_length && members.count > 1)
        draw_parts(drawer, "locks", members, lock->total.weight, true);
    draw_parts(drawer, "waiters", wait_groups_of(&table->waiters, lock->id), lock->total.weight, at_length);
    double blame = wait_group_list_weight(holders, 0) + lock->unattributed;
    draw_parts(drawer, "holders", holders, blame, at_length);
    if (drawer->timeline->has_wakers && lock->unattributed > (at_length ? 0 : MINOR_SHARE * blame)) {
        draw_part(page, holders.count ? "" : "holders", lock->unattributed, blame);
        page_wrap(page, STYLE_FAINT, page->column, "unattributed: no release was seen");
        page_end_line(page);
    }
    if (lock->blame_scaled) {
        draw_label(page, "");
        page_wrap(page, STYLE_FAINT, page->column, "The holders' shares are of all its waits, selected or not.");
        page_end_line(page);
    }
}

/* One that is shown above as stuck, and had no other waits to speak of. */
static bool is_only_stuck(const struct lock *lock)
{
    return lock->stalled >= (1 - MINOR_SHARE) * lock->total.weight;
}

static const char *note_on_holders(const struct lock_table *table)
{
    if (!table->holders.rows.count)
        return NULL;
    VECTOR_EACH(lock, &table->locks) {
        if (text_equal(lock->name, text_of(GLOBAL_LOCK_NAME)))
            return "holders are shown where they held the GIL, and where they released any other lock";
    }
    return "holders are shown where they released it";
}

void draw_locks(const struct wait_drawer *drawer, bool at_length)
{
    const struct lock_table *table = &drawer->analysis->locks;
    size_t limit = drawer->limit ? drawer->limit : USUAL_LOCKS, count = 0, more = 0;
    double rest = 0, minor = MINOR_SHARE * drawer->timeline->scale;
    bool brief = !at_length && !drawer->limit;
    VECTOR_EACH(lock, &table->locks) {
        if (brief && is_only_stuck(lock))
            continue;
        if (count == limit || (brief && count && lock->total.weight < minor)) {
            more++;
            rest += lock->total.weight;
            continue;
        }
        if (!count++)
            draw_section(drawer->page, STYLE_STRONG, "Locks", note_on_holders(table));
        draw_heading(drawer, lock);
        if (!brief || (lock->total.weight >= minor && count < USUAL_LOCKS))
            draw_body(drawer, lock, at_length);
        minor = MAX(minor, MINOR_SHARE * lock->total.weight);
    }
    if (more && !(brief && is_minor(drawer, rest))) {
        draw_cost(drawer, STYLE_FAINT, rest, false);
        page_printf(drawer->page, STYLE_FAINT, "in %s more", quantity_count((double)more).text);
        page_end_line(drawer->page);
    }
}
