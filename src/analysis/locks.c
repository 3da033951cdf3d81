#include "analysis/locks.h"

#include <inttypes.h>

#include "base/clock.h"

#define NO_LOCK UINT32_MAX
#define HOT_LOCK_SHARE 0.33 /* of the waiting for its family, above which a lock has a row of its own */

/* What is known of one of the profile's subjects. */
struct instance {
    double selected, in_range; /* the weight of its waits */
    double blame;              /* in range */
    uint32_t place;            /* the site, of one frame, where most of it was waited for */
    uint32_t program;          /* a string; 0 for the kernel */
    uint32_t lock;
};

struct builder {
    struct lock_table *table;
    struct timeline *timeline;
    const struct stall_table *stalls;
    struct instance *instances;
    struct wait_groups identities; /* a row for each lock */
    struct buffer name;
};

static void builder_deinit(struct builder *builder)
{
    free(builder->instances);
    wait_groups_deinit(&builder->identities);
    buffer_deinit(&builder->name);
}

uint64_t lock_bucket_limit_ns(size_t bucket)
{
    uint64_t limit_ns = 10 * MICROSECOND_NS;
    for (size_t i = 0; i < bucket; i++)
        limit_ns *= 10;
    return bucket + 1 < LOCK_BUCKETS ? limit_ns : UINT64_MAX;
}

const char *subject_kind_name(enum subject_kind kind)
{
    static const char *const names[] = {[SUBJECT_NONE] = "lock",     [SUBJECT_FILE] = "file",
                                        [SUBJECT_SOCKET] = "socket", [SUBJECT_PIPE] = "pipe",
                                        [SUBJECT_MUTEX] = "mutex",   [SUBJECT_RWLOCK] = "rwlock",
                                        [SUBJECT_FUTEX] = "futex",   [SUBJECT_KERNEL_LOCK] = "kernel lock"};
    return names[kind < ARRAY_SIZE(names) ? kind : SUBJECT_NONE];
}

void subject_describe(const struct profile *profile, uint32_t row, struct buffer *name)
{
    const struct profile_subject *subject = &profile->subjects.items[row];
    if (!subject->name)
        buffer_printf(name, "%s", subject_kind_name(subject->kind));
    else if (subject->kind < SUBJECT_MUTEX)
        buffer_printf(name, "%s", profile_string(profile, subject->name));
    else
        demangle(profile_string(profile, subject->name), name);
    if (subject->name && subject->offset)
        buffer_printf(name, "+0x%" PRIx32, subject->offset);
    else if (!subject->name && subject->address)
        buffer_printf(name, " 0x%" PRIx64, subject->address);
}

static struct error *measure_instances(struct builder *builder)
{
    struct timeline *timeline = builder->timeline;
    const struct profile *profile = timeline->profile;
    CLEANUP(wait_groups_deinit) struct wait_groups places = {0};
    VECTOR_EACH(span, &timeline->spans) {
        struct instance *instance = &builder->instances[span->subject];
        if (span->cause != CAUSE_LOCK || !span->subject || span->weight == 0)
            continue;
        instance->selected += span->weight;
        if (profile->subjects.items[span->subject].kind != SUBJECT_KERNEL_LOCK)
            instance->program = profile->threads.items[span->thread].process_name;
        TRY_ALLOC(wait_groups_add_span(&places, (struct wait_key){span->subject, .site = span->site}, span));
    }
    wait_groups_sort(&places);
    for (uint32_t row = 1; row < profile->subjects.count; row++) {
        struct wait_group_list list = wait_groups_of(&places, row);
        if (list.count)
            TRY(site_alone(&timeline->sites, list.items[0].key.site, true, &builder->instances[row].place));
    }
    return NULL;
}

/* What locks have in common if they are alike: their program and kind, and their symbol or else their place. */
static struct wait_key family_of(const struct builder *builder, uint32_t row)
{
    const struct profile_subject *subject = &builder->timeline->profile->subjects.items[row];
    const struct instance *instance = &builder->instances[row];
    return (struct wait_key){.role = instance->program,
                             .site = subject->name ? 0 : instance->place,
                             .subject = subject->name,
                             .state = subject->kind};
}

/* Tells the locks of a family apart. One symbol and offset is one lock, however many processes have it. */
static struct wait_key identity_of(const struct builder *builder, uint32_t row)
{
    const struct profile_subject *subject = &builder->timeline->profile->subjects.items[row];
    struct wait_key key = family_of(builder, row);
    key.parent = 1 + (subject->name ? subject->offset : row);
    return key;
}

static void append_place(struct builder *builder, uint32_t place)
{
    const struct sites *sites = &builder->timeline->sites;
    if (!place)
        return;
    struct text function = frame_bare_name(site_function(sites, place));
    buffer_printf(&builder->name, " in %.*s", (int)function.length, function.bytes);
}

/* The lock with this identity. If it is new, it takes the name that has been put together. */
static struct error *find_lock(struct builder *builder, struct wait_key identity, uint32_t *ret)
{
    struct wait_group *group = wait_groups_get(&builder->identities, identity);
    TRY_ALLOC(group && !builder->name.failed);
    *ret = group->id;
    if (*ret == builder->table->locks.count) {
        struct profile *names = builder->timeline->view->names;
        uint32_t name;
        TRY(profile_intern_string(names, buffer_text(&builder->name), &name));
        struct lock lock = {names->strings.items[name], *ret, identity.state, .total.last_task = NO_TASK};
        TRY_ALLOC(VECTOR_PUSH(&builder->table->locks, lock));
    }
    buffer_clear(&builder->name);
    return NULL;
}

static struct error *name_instance(struct builder *builder, uint32_t row, bool alone)
{
    const struct profile *profile = builder->timeline->profile;
    const struct profile_subject *subject = &profile->subjects.items[row];
    struct instance *instance = &builder->instances[row];
    if (alone) {
        subject_describe(profile, row, &builder->name);
    } else if (subject->name) {
        demangle(profile_string(profile, subject->name), &builder->name);
        buffer_printf(&builder->name, "+*");
    } else {
        buffer_printf(&builder->name, "any %s", subject_kind_name(subject->kind));
    }
    if (!subject->name)
        append_place(builder, instance->place);
    return find_lock(builder, (alone ? identity_of : family_of)(builder, row), &instance->lock);
}

static struct error *name_instances(struct builder *builder)
{
    size_t count = builder->timeline->profile->subjects.count;
    CLEANUP(wait_groups_deinit) struct wait_groups families = {0};
    CLEANUP(wait_groups_deinit) struct wait_groups seen = {0};
    for (uint32_t row = 0; row < count; row++) {
        builder->instances[row].lock = NO_LOCK;
        if (builder->instances[row].selected == 0)
            continue;
        double weight = builder->instances[row].selected;
        struct wait_group *family = wait_groups_add_weight(&families, family_of(builder, row), weight);
        size_t known = seen.rows.count;
        TRY_ALLOC(family && wait_groups_add_weight(&seen, identity_of(builder, row), weight));
        family->threads += seen.rows.count > known; /* here, how many locks */
    }
    for (uint32_t row = 0; row < count; row++) {
        if (builder->instances[row].selected == 0)
            continue;
        const struct wait_group *family = wait_groups_get(&families, family_of(builder, row));
        const struct wait_group *lock = wait_groups_get(&seen, identity_of(builder, row));
        TRY_ALLOC(family && lock);
        TRY(name_instance(builder, row,
                          family->threads <= LOCK_MAX_ALIKE || lock->weight > HOT_LOCK_SHARE * family->weight));
    }
    return NULL;
}

static struct error *add_wait(struct builder *builder, const struct span *span)
{
    struct lock_table *table = builder->table;
    uint32_t id = builder->instances[span->subject].lock, place;
    if (!span->subject) {
        TRY(site_alone(&builder->timeline->sites, span->site, true, &place));
        buffer_printf(&builder->name, "a lock");
        append_place(builder, place);
        TRY(find_lock(builder, (struct wait_key){.site = place}, &id));
        /* Blame cannot tell such locks apart, so each wait goes to the release that ended it. */
        struct wait_key holder = {id, .site = site_of(&builder->timeline->sites, span->wait->waker_stack)};
        if (span->waker != NO_TASK)
            TRY_ALLOC(wait_groups_add_weight(&table->holders, holder, span->weight));
    } else {
        TRY_ALLOC(wait_groups_add_span(&table->members, (struct wait_key){id, .subject = span->subject}, span));
    }
    TRY_ALLOC(wait_groups_add_span(&table->waiters, (struct wait_key){id, .site = span->site}, span));
    table->span_locks[span - builder->timeline->spans.items] = id;
    struct lock *lock = &table->locks.items[id];
    wait_group_add_span(&lock->total, span);
    lock->stalled += span_is_stalled(builder->stalls, builder->timeline, span) ? span->weight : 0;
    size_t bucket = 0;
    while (bucket + 1 < LOCK_BUCKETS && span->selected_ns >= lock_bucket_limit_ns(bucket))
        bucket++;
    lock->histogram[bucket] += span_count(span);
    return NULL;
}

/*
 * Blame is on the holders' stacks and threads, which a selection of the waiters would hide. So all of it in the range
 * of time is taken, and scaled to the selected waits. A release may also answer for time before the range.
 */
static struct error *add_blame(struct builder *builder)
{
    const struct timeline *timeline = builder->timeline;
    const struct profile *profile = timeline->profile;
    const struct view *view = timeline->view;
    size_t blame = profile_find_metric(profile, METRIC_BLAME), wait = profile_find_metric(profile, METRIC_WAIT);
    VECTOR_EACH(sample, &profile->samples) {
        struct instance *instance = &builder->instances[profile->waits.items[sample->wait].subject];
        enum wait_cause cause;
        if (sample->metric == blame)
            instance->blame += view_weight(view, sample);
        else if (sample->metric == wait && profile_stack_waits(profile, sample->stack, &cause) && cause == CAUSE_LOCK)
            instance->in_range += view_weight(view, sample);
    }
    bool clipped = view->range.from_ns || view->range.until_ns != UINT64_MAX;
    VECTOR_EACH(sample, &profile->samples) {
        const struct instance *instance = &builder->instances[profile->waits.items[sample->wait].subject];
        if (sample->metric != blame || instance->lock == NO_LOCK || !(view_weight(view, sample) > 0))
            continue;
        double scale = instance->selected / MAX(instance->in_range, clipped ? instance->blame : instance->selected);
        struct wait_key key = {instance->lock, .site = site_of(&timeline->sites, sample->stack)};
        TRY_ALLOC(wait_groups_add_weight(&builder->table->holders, key, view_weight(view, sample) * scale));
        builder->table->locks.items[instance->lock].blame_scaled |= scale < 0.999;
    }
    return NULL;
}

static bool matches(struct builder *builder, const struct lock *lock, struct pattern *pattern)
{
    bool found = pattern_matches(pattern, lock->name);
    struct wait_group_list members = wait_groups_of(&builder->table->members, lock->id);
    for (size_t i = 0; i < members.count && !found; i++) {
        buffer_clear(&builder->name);
        subject_describe(builder->timeline->profile, members.items[i].key.subject, &builder->name);
        found = pattern_matches(pattern, buffer_text(&builder->name));
    }
    return found;
}

static int compare_locks(const void *first, const void *second)
{
    const struct lock *a = first, *b = second;
    return a->total.weight != b->total.weight ? COMPARE(b->total.weight, a->total.weight) : COMPARE(a->id, b->id);
}

struct error *lock_table_init(struct lock_table *table, struct timeline *timeline, const struct stall_table *stalls,
                              struct pattern *pattern)
{
    *table = (struct lock_table){0};
    CLEANUP(builder_deinit) struct builder builder = {table, timeline, stalls};
    TRY_ALLOC(builder.instances = calloc(timeline->profile->subjects.count, sizeof(*builder.instances)));
    TRY_ALLOC(table->span_locks = calloc(timeline->spans.count + 1, sizeof(*table->span_locks)));
    TRY(measure_instances(&builder));
    TRY(name_instances(&builder));
    VECTOR_EACH(span, &timeline->spans) {
        if (span->cause == CAUSE_LOCK && span->weight > 0)
            TRY(add_wait(&builder, span));
    }
    TRY(add_blame(&builder));
    wait_groups_sort(&table->members);
    wait_groups_sort(&table->waiters);
    wait_groups_sort(&table->holders);
    size_t kept = 0;
    VECTOR_EACH(lock, &table->locks) {
        double blame = wait_group_list_weight(wait_groups_of(&table->holders, lock->id), 0);
        lock->unattributed = MAX(lock->total.weight - blame, 0);
        if (!pattern || matches(&builder, lock, pattern))
            table->locks.items[kept++] = *lock;
    }
    table->locks.count = kept;
    VECTOR_SORT(&table->locks, compare_locks);
    TRY_ALLOC(!builder.name.failed);
    return NULL;
}

void lock_table_deinit(struct lock_table *table)
{
    vector_deinit(&table->locks);
    wait_groups_deinit(&table->members);
    wait_groups_deinit(&table->waiters);
    wait_groups_deinit(&table->holders);
    free(table->span_locks);
}
