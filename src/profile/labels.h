/*
 * Labels: what a source says of a sample beside its stack, such as the request that was being served. A set of them
 * belongs to a row of the threads, so a thread has a row for each set under which it was sampled.
 */
#pragma once

#include "profile/profile.h"

/* The keys under which the fields of a thread are written as labels. */
#define LABEL_PID "pid"
#define LABEL_TID "thread_id"
#define LABEL_PROCESS_NAME "process_name"
#define LABEL_THREAD_NAME "thread_name"

enum label_role {
    ROLE_NONE,
    ROLE_PID,
    ROLE_TID,
    ROLE_PROCESS_NAME,
    ROLE_THREAD_NAME,
};

/* The field of a thread that profilers mean by this key, in any of its spellings. */
enum label_role label_role_of(struct text key);

/*
 * The row of the threads for a sample with these labels, in any order; their `rest` is ignored. The first that can
 * fill a field of the thread does so, and the others become its set.
 */
MUST_CHECK struct error *labels_intern_thread(struct profile *profile, const struct profile_label *labels, size_t count,
                                              uint32_t *ret);

/* Loops with `label` pointing at each label of a set. */
#define LABEL_EACH(label, profile, set)                                                                              \
    for (const struct profile_label *label = &(profile)->labels.items[set]; /* NOLINT(bugprone-macro-parentheses) */ \
         (label) != (profile)->labels.items; (label) = &(profile)->labels.items[(label)->rest])

/* Whether a row of the threads has neither ids nor names, so that it stands for labels alone, or for nothing. */
static inline bool profile_thread_is_unknown(const struct profile_thread *thread)
{
    return !thread->pid && !thread->tid && !thread->process_name && !thread->thread_name;
}
