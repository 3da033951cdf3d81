#include "profile/labels.h"

enum label_role label_role_of(struct text key)
{
    /* Those of dwell, OpenTelemetry, Parca, Datadog and Pyroscope. */
    static const char *const keys[][6] = {
        [ROLE_PID] = {LABEL_PID, "process.pid", "process_id", "process id"},
        [ROLE_TID] = {LABEL_TID, "thread.id", "tid", "thread id"},
        [ROLE_PROCESS_NAME] = {LABEL_PROCESS_NAME, "process.executable.name", "comm", "process"},
        [ROLE_THREAD_NAME] = {LABEL_THREAD_NAME, "thread.name", "thread", "thread name", "threadName"},
    };
    for (enum label_role role = ROLE_PID; role < ARRAY_SIZE(keys); role++) {
        for (const char *const *known = keys[role]; *known; known++) {
            if (key.length && key.bytes[0] == **known && text_equal(key, text_of(*known)))
                return role;
        }
    }
    return ROLE_NONE;
}

/* 0 for what is no id: some runtimes give a thread's address. */
static uint32_t parse_id(struct text text)
{
    uint64_t id = 0;
    for (size_t i = 0; i < text.length; i++) {
        if (text.bytes[i] < '0' || text.bytes[i] > '9')
            return 0;
        id = id * 10 + (uint64_t)(text.bytes[i] - '0');
        if (!id || id > UINT32_MAX)
            return 0;
    }
    return (uint32_t)id;
}

static bool fill_thread(const struct profile *profile, const struct profile_label *label, struct profile_thread *thread)
{
    enum label_role role = label_role_of(profile->strings.items[label->key]);
    uint32_t *const fields[] = {[ROLE_PID] = &thread->pid,
                                [ROLE_TID] = &thread->tid,
                                [ROLE_PROCESS_NAME] = &thread->process_name,
                                [ROLE_THREAD_NAME] = &thread->thread_name};
    if (role == ROLE_NONE || *fields[role])
        return false;
    bool is_id = role == ROLE_PID || role == ROLE_TID;
    *fields[role] = is_id ? parse_id(profile->strings.items[label->value]) : label->value;
    return *fields[role] != 0;
}

struct error *labels_intern_thread(struct profile *profile, const struct profile_label *labels, size_t count,
                                   uint32_t *ret)
{
    if (count > PROFILE_MAX_LABELS_PER_SET)
        return error_new("more than the limit of %d labels on one sample", PROFILE_MAX_LABELS_PER_SET);
    struct profile_thread thread = {0};
    const struct profile_label *sorted[PROFILE_MAX_LABELS_PER_SET]; /* by key, so that equal sets are one row */
    size_t left = 0;
    for (const struct profile_label *label = labels; label < labels + count; label++) {
        if (fill_thread(profile, label, &thread))
            continue;
        size_t place = left++;
        for (; place && sorted[place - 1]->key > label->key; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = label;
    }
    while (left) {
        struct profile_label label = *sorted[--left];
        label.rest = thread.labels;
        TRY(profile_intern_label(profile, label, &thread.labels));
    }
    return profile_intern_thread(profile, thread, ret);
}
