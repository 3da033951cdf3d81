#include <math.h>

#include "render/wait_words.h"

struct writer {
    struct json *json;
    const struct wait_analysis *analysis;
    const struct timeline *timeline;
    size_t limit;
    double root_whole; /* what the places of the root being written add up to */
    struct buffer name;
};

typedef void group_writer(struct writer *writer, const struct wait_group *group);

/* The values of folded stacks stay as they came, and "unit" says that they are no times. */
static void write_weight(struct writer *writer, const char *key, double weight)
{
    json_number(writer->json, key, writer->timeline->has_details ? round(weight) : weight);
}

static void write_totals(struct writer *writer, const struct wait_group *group)
{
    bool known = writer->timeline->has_details;
    write_weight(writer, "wait_ns", group->weight);
    json_number(writer->json, "waits", known ? round(group->waits) : NAN);
    json_number(writer->json, "longest_ns", known ? (double)group->longest_ns : NAN);
    json_number(writer->json, "threads", known ? group->threads : NAN);
    json_boolean(writer->json, "estimated", group->estimated);
}

static void write_subject(struct writer *writer, const char *key, uint32_t subject)
{
    buffer_clear(&writer->name);
    subject_describe(writer->timeline->profile, subject, &writer->name);
    json_string(writer->json, key, subject ? buffer_string(&writer->name) : NULL);
}

static void write_role(struct writer *writer, const char *key, uint32_t role)
{
    json_string(writer->json, key, role ? timeline_role_name(writer->timeline, role).bytes : NULL);
}

static void write_list(struct writer *writer, const char *key, const struct wait_groups *groups, uint32_t parent,
                       group_writer *write)
{
    struct wait_group_list list = wait_groups_of(groups, parent);
    json_open_array(writer->json, key);
    for (size_t i = 0; i < MIN(list.count, writer->limit); i++) {
        json_open_object(writer->json, NULL);
        write(writer, &list.items[i]);
        json_close_object(writer->json);
    }
    json_close_array(writer->json);
}

static void write_waiter(struct writer *writer, const struct wait_group *group)
{
    write_totals(writer, group);
    site_write(writer->json, &writer->timeline->sites, group->key.site);
}

static void write_holder(struct writer *writer, const struct wait_group *group)
{
    write_weight(writer, "blame_ns", group->weight);
    site_write(writer->json, &writer->timeline->sites, group->key.site);
}

static void write_instance(struct writer *writer, const struct wait_group *group)
{
    write_subject(writer, "name", group->key.subject);
    json_integer(writer->json, "pid", writer->timeline->profile->subjects.items[group->key.subject].pid);
    write_totals(writer, group);
}

static void write_waiting(struct writer *writer, const struct wait_group *group)
{
    write_role(writer, "role", group->key.role);
    json_string(writer->json, "cause", thread_state_name(group->key.state));
    write_waiter(writer, group);
}

static void write_lock(struct writer *writer, const struct lock *lock)
{
    struct json *json = writer->json;
    const struct lock_table *table = &writer->analysis->locks;
    json_open_object(json, NULL);
    json_text(json, "name", lock->name);
    json_string(json, "kind", subject_kind_name(lock->kind));
    write_totals(writer, &lock->total);
    json_open_array(json, "histogram");
    for (size_t bucket = 0; bucket < LOCK_BUCKETS && writer->timeline->has_details; bucket++) {
        json_open_object(json, NULL);
        json_number(json, "below_ns", bucket + 1 < LOCK_BUCKETS ? (double)lock_bucket_limit_ns(bucket) : NAN);
        json_number(json, "waits", round(lock->histogram[bucket]));
        json_close_object(json);
    }
    json_close_array(json);
    write_list(writer, "instances", &table->members, lock->id, write_instance);
    write_list(writer, "waiters", &table->waiters, lock->id, write_waiter);
    write_list(writer, "holders", &table->holders, lock->id, write_holder);
    write_weight(writer, "unattributed_ns", lock->unattributed);
    json_close_object(json);
}

static void write_cycle(struct writer *writer, const struct stall *stall)
{
    struct json *json = writer->json;
    const struct profile *profile = writer->timeline->profile;
    const struct span *const *members = &writer->analysis->stalls.members.items[stall->first_member];
    json_open_array(json, "threads");
    for (size_t i = 0; i < stall->member_count; i++)
        json_integer(json, NULL, profile->threads.items[members[i]->thread].tid);
    json_close_array(json);
    json_open_array(json, "cycle");
    for (size_t i = 0; i < stall->member_count; i++) {
        json_open_object(json, NULL);
        write_thread(json, profile, &profile->threads.items[members[i]->thread]);
        json_string(json, "cause", wait_cause_name(members[i]->cause));
        write_subject(writer, "lock", members[i]->cause == CAUSE_LOCK ? members[i]->subject : 0);
        json_integer(json, "owner_tid", members[i]->wait->owner_tid);
        site_write(json, &writer->timeline->sites, members[i]->site);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_stuck_lock(struct writer *writer, const struct stall *stall)
{
    struct chain_end owner = stall_owner_activity(writer->timeline, stall);
    write_subject(writer, "lock", stall->subject);
    json_integer(writer->json, "owner_tid", stall->owner_tid);
    if (stall->kind != STALL_HELD)
        return;
    json_string(writer->json, "owner_state", thread_state_name(owner.state));
    site_write(writer->json, &writer->timeline->sites, site_of(&writer->timeline->sites, owner.stack));
}

static void write_stalls(struct writer *writer, const char *key, enum stall_kind kind)
{
    json_open_array(writer->json, key);
    VECTOR_EACH(stall, &writer->analysis->stalls.stalls) {
        if (stall->kind != kind)
            continue;
        json_open_object(writer->json, NULL);
        (kind == STALL_DEADLOCK ? write_cycle : write_stuck_lock)(writer, stall);
        json_integer(writer->json, "since_ns", stall->since_ns);
        json_boolean(writer->json, "began_earlier", stall->began_earlier);
        write_list(writer, "behind", &writer->analysis->stalls.behind, stall->id, write_waiting);
        json_close_object(writer->json);
    }
    json_close_array(writer->json);
}

static void write_place(struct writer *writer, const struct wait_group *group)
{
    json_string(writer->json, "state", thread_state_name(group->key.state));
    json_number(writer->json, "share", group->weight / writer->root_whole);
    site_write(writer->json, &writer->timeline->sites, group->key.site);
}

static void write_root_subject(struct writer *writer, const struct wait_group *group)
{
    write_subject(writer, "name", group->key.subject);
    json_number(writer->json, "share", group->weight / writer->root_whole);
}

static void write_victim(struct writer *writer, const struct wait_group *group)
{
    write_role(writer, "role", group->key.role);
    json_string(writer->json, "cause", thread_state_name(group->key.state));
    write_weight(writer, "held_up_ns", group->weight);
    json_integer(writer->json, "threads", group->threads);
    write_role(writer, "through", wait_groups_of(&writer->analysis->chains.vias, group->id).items[0].key.role);
    site_write(writer->json, &writer->timeline->sites, group->key.site);
}

static void write_root(struct writer *writer, const struct wait_group *group)
{
    write_role(writer, "role", group->key.role);
    json_string(writer->json, "state", thread_state_name(group->key.state));
    write_weight(writer, "held_up_ns", group->weight);
    writer->root_whole = wait_group_list_weight(wait_groups_of(&writer->analysis->chains.places, group->id), 0);
    write_list(writer, "places", &writer->analysis->chains.places, group->id, write_place);
    write_list(writer, "subjects", &writer->analysis->chains.root_subjects, group->id, write_root_subject);
    write_list(writer, "victims", &writer->analysis->chains.victims, group->id, write_victim);
}

static void write_reason(struct writer *writer, const struct wait_group *group)
{
    write_role(writer, "role", group->key.role);
    json_string(writer->json, "state", thread_state_name(group->key.state));
    write_weight(writer, "wait_ns", group->weight);
}

static void write_other(struct writer *writer, const struct wait_group *group)
{
    write_waiting(writer, group);
    write_list(writer, "reasons", &writer->analysis->chains.reasons, group->id, write_reason);
}

static void write_standing(struct writer *writer, const struct wait_group *group)
{
    struct wait_group_list subjects = wait_groups_of(&writer->analysis->chains.subjects, group->id);
    write_waiting(writer, group);
    write_subject(writer, "subject", subjects.count == 1 ? subjects.items[0].key.subject : 0);
}

static void write_file(struct writer *writer, const struct wait_group *group)
{
    write_subject(writer, "name", group->key.subject);
    json_string(writer->json, "cause", thread_state_name(group->key.state));
    write_totals(writer, group);
    write_list(writer, "waiters", &writer->analysis->file_sites, group->id, write_waiter);
}

static void write_summary(struct writer *writer)
{
    struct json *json = writer->json;
    const struct timeline *timeline = writer->timeline;
    const struct profile_info *info = &timeline->profile->info;
    json_string(json, "collector", collector_kind_name(info->collector));
    json_boolean(json, "complete", info->complete);
    json_string(json, "unit", metric_unit_name(timeline->view->unit));
    json_integer(json, "duration_ns", timeline->duration_ns);
    json_integer(json, "threads", timeline->selected_tasks);
    write_weight(writer, "running_ns", timeline->running);
    json_open_object(json, "waiting_ns");
    for (enum wait_cause cause = 0; cause < CAUSE_COUNT; cause++)
        write_weight(writer, wait_cause_name(cause), timeline->waiting[cause]);
    json_close_object(json);
    write_weight(writer, "estimated_ns", timeline->sampled);
    json_integer(json, "lost_ns", info->counters[COUNTER_LOST_WAIT_NS]);
}

struct error *waits_write_json(struct buffer *buffer, const struct wait_analysis *analysis,
                               const struct waits_options *options)
{
    struct json json = {buffer};
    struct writer writer = {&json, analysis, &analysis->timeline, options->limit ? options->limit : SIZE_MAX};
    json_open_object(&json, NULL);
    write_summary(&writer);
    write_stalls(&writer, "deadlocks", STALL_DEADLOCK);
    write_stalls(&writer, "abandoned_locks", STALL_DEAD_OWNER);
    write_stalls(&writer, "held_locks", STALL_HELD);
    json_open_array(&json, "locks");
    for (size_t i = 0; i < MIN(analysis->locks.locks.count, writer.limit); i++)
        write_lock(&writer, &analysis->locks.locks.items[i]);
    json_close_array(&json);
    write_list(&writer, "roots", &analysis->chains.roots, 0, write_root);
    write_list(&writer, "files", &analysis->files, 0, write_file);
    write_list(&writer, "other_waits", &analysis->chains.others, 0, write_other);
    write_list(&writer, "still_waiting", &analysis->chains.standing, 0, write_standing);
    json_close_object(&json);
    bool failed = writer.name.failed;
    buffer_deinit(&writer.name);
    return failed ? error_no_memory() : NULL;
}
