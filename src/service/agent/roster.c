#include "service/agent/roster.h"

#include "base/clock.h"

#define NEVER UINT64_MAX
#define TEARDOWN_NS (2 * SECOND_NS) /* for which a process may be sampled after its exit was announced */

struct shared_labels {
    struct label_set set; /* first, so that a stint's pointer leads back here */
    uint64_t hash;
    size_t stint_count;
    struct shared_labels *next; /* with the same hash */
};

struct member {
    VECTOR(struct stint) stints; /* in order, and at least one */
    uint64_t exit_ns;
};

static struct shared_labels *shared_of(const struct label_set *set)
{
    return (struct shared_labels *)set;
}

/* A new set is dropped by the next roster_forget(), unless a stint has been counted by then. */
static struct error *share_labels(struct roster *roster, const struct label_set *set, const struct label_set **ret)
{
    uint64_t hash = label_set_hash(set);
    struct shared_labels *first = map_get(&roster->labels, hash), *shared = first;
    while (shared && label_set_compare(&shared->set, set) != 0)
        shared = shared->next;
    if (!shared) {
        CLEANUP(label_set_deinit) struct label_set copy = {0};
        TRY(label_set_put_all(&copy, set));
        AUTO_FREE struct shared_labels *added = malloc(sizeof(*added));
        TRY_ALLOC(added && (first || map_put(&roster->labels, hash, added)));
        *added = (struct shared_labels){.set = copy, .hash = hash, .next = first ? first->next : NULL};
        copy = (struct label_set){0};
        shared = TAKE(added);
        if (first)
            first->next = shared;
    }
    *ret = &shared->set;
    return NULL;
}

/* Frees the sets that are out of use. The first of a chain stays for as long as there are others. */
static bool drop_unused_labels(void *value, void *context)
{
    (void)context;
    struct shared_labels *first = value;
    for (struct shared_labels **link = &first->next; *link;) {
        struct shared_labels *shared = *link;
        if (shared->stint_count) {
            link = &shared->next;
            continue;
        }
        *link = shared->next;
        label_set_deinit(&shared->set);
        free(shared);
    }
    if (first->stint_count || first->next)
        return false;
    label_set_deinit(&first->set);
    free(first);
    return true;
}

static bool drop_past_stints(void *value, void *context)
{
    struct member *member = value;
    uint64_t time_ns = *(const uint64_t *)context;
    bool is_over = member->exit_ns != NEVER && member->exit_ns + TEARDOWN_NS <= time_ns;
    size_t kept = 0;
    VECTOR_EACH(stint, &member->stints) {
        if (is_over || stint->range.until_ns <= time_ns)
            shared_of(stint->labels)->stint_count--;
        else
            member->stints.items[kept++] = *stint;
    }
    member->stints.count = kept;
    if (kept)
        return false;
    vector_deinit(&member->stints);
    free(member);
    return true;
}

void roster_forget(struct roster *roster, uint64_t time_ns)
{
    map_remove_if(&roster->members, drop_past_stints, &time_ns);
    map_remove_if(&roster->labels, drop_unused_labels, NULL);
}

void roster_deinit(struct roster *roster)
{
    roster_forget(roster, NEVER);
    map_deinit(&roster->members);
    map_deinit(&roster->labels);
}

static struct stint *last_stint(const struct member *member)
{
    return &member->stints.items[member->stints.count - 1];
}

static struct error *begin_stint(struct roster *roster, struct member *member, uint64_t from_ns,
                                 const struct label_set *labels)
{
    struct stint stint = {.range = {from_ns, NEVER}};
    TRY(share_labels(roster, labels, &stint.labels));
    TRY_ALLOC(VECTOR_PUSH(&member->stints, stint));
    shared_of(stint.labels)->stint_count++;
    member->exit_ns = NEVER;
    return NULL;
}

static struct error *add_member(struct roster *roster, uint32_t pid, uint64_t time_ns, const struct label_set *labels)
{
    struct member *member = calloc(1, sizeof(*member));
    TRY_ALLOC(member);
    struct error *error =
        map_put(&roster->members, pid, member) ? begin_stint(roster, member, time_ns, labels) : error_no_memory();
    if (error) {
        map_remove(&roster->members, pid);
        free(member);
    }
    return error;
}

struct error *roster_assign(struct roster *roster, uint32_t pid, uint64_t time_ns, const struct label_set *labels)
{
    struct member *member = map_get(&roster->members, pid);
    if (!member)
        return labels ? add_member(roster, pid, time_ns, labels) : NULL;
    struct stint *last = last_stint(member);
    if (last->range.until_ns == NEVER) {
        if (labels && label_set_compare(last->labels, labels) == 0) {
            member->exit_ns = NEVER;
            return NULL;
        }
        last->range.until_ns = MAX(time_ns, last->range.from_ns);
    }
    return labels ? begin_stint(roster, member, MAX(time_ns, last->range.until_ns), labels) : NULL;
}

void roster_note_exit(struct roster *roster, uint32_t pid, uint64_t time_ns)
{
    struct member *member = map_get(&roster->members, pid);
    if (member)
        member->exit_ns = time_ns;
}

void roster_sweep(struct roster *roster, uint64_t now_ns, bool (*has_gone)(uint32_t pid))
{
    MAP_EACH(entry, &roster->members) {
        struct member *member = entry->value;
        if (member->exit_ns == NEVER && has_gone((uint32_t)entry->key))
            member->exit_ns = now_ns;
    }
}

const struct stint *roster_find(const struct roster *roster, uint32_t pid, uint64_t time_ns, size_t *count_ret)
{
    const struct member *member = map_get(&roster->members, pid);
    size_t count = member ? member->stints.count : 0, first = 0;
    for (size_t end = count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (member->stints.items[middle].range.until_ns <= time_ns)
            first = middle + 1;
        else
            end = middle;
    }
    *count_ret = count - first;
    return first < count ? &member->stints.items[first] : NULL;
}

size_t roster_count_running(const struct roster *roster)
{
    size_t count = 0;
    MAP_EACH(entry, &roster->members) {
        const struct member *member = entry->value;
        count += member->exit_ns == NEVER && last_stint(member)->range.until_ns == NEVER;
    }
    return count;
}
