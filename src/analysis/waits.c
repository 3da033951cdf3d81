#include "analysis/waits.h"

#include "base/clock.h"

static struct error *group_files(struct wait_analysis *analysis)
{
    VECTOR_EACH(span, &analysis->timeline.spans) {
        uint32_t kind = analysis->timeline.profile->subjects.items[span->subject].kind;
        if (span->weight == 0 || span->cause == CAUSE_CPU || span->cause == CAUSE_LOCK ||
            (kind != SUBJECT_FILE && kind != SUBJECT_SOCKET && kind != SUBJECT_PIPE))
            continue;
        struct wait_key key = {.subject = span->subject, .state = span->cause};
        const struct wait_group *file = wait_groups_add_span(&analysis->files, key, span);
        TRY_ALLOC(file);
        TRY_ALLOC(wait_groups_add_span(&analysis->file_sites, (struct wait_key){file->id, .site = span->site}, span));
    }
    wait_groups_sort(&analysis->files);
    wait_groups_sort(&analysis->file_sites);
    return NULL;
}

struct error *wait_analysis_init(struct wait_analysis *analysis, const struct profile *profile,
                                 const struct selection *selection, const char *locks)
{
    *analysis = (struct wait_analysis){0};
    CLEANUP(pattern_destroy_pointer) struct pattern *pattern = NULL;
    if (locks)
        TRY(error_wrap(pattern_create(locks, &pattern), "--lock"));
    TRY(timeline_init(&analysis->timeline, profile, selection));
    TRY(stall_table_init(&analysis->stalls, &analysis->timeline));
    TRY(lock_table_init(&analysis->locks, &analysis->timeline, &analysis->stalls, pattern));
    TRY(chain_table_init(&analysis->chains, &analysis->timeline, &analysis->stalls));
    return group_files(analysis);
}

void wait_analysis_deinit(struct wait_analysis *analysis)
{
    wait_groups_deinit(&analysis->files);
    wait_groups_deinit(&analysis->file_sites);
    chain_table_deinit(&analysis->chains);
    lock_table_deinit(&analysis->locks);
    stall_table_deinit(&analysis->stalls);
    timeline_deinit(&analysis->timeline);
}

struct chain_end stall_owner_activity(const struct timeline *timeline, const struct stall *stall)
{
    struct chain_end end = {NO_TASK, .state = STATE_UNSEEN};
    const struct task *task = stall->owner == NO_TASK ? NULL : &timeline->tasks.items[stall->owner];
    if (!task || task->last_ns + 100 * MILLISECOND_NS < stall->until_ns)
        return end;
    end = (struct chain_end){stall->owner, timeline->thread_roles[task->thread], STATE_RUNNING};
    end.span = task->standing;
    if (end.span)
        end.state = end.span->cause;
    end.stack = end.span ? end.span->stack : task_running_stack(task, task->last_ns);
    return end;
}
