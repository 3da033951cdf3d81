#include "analysis/roles.h"

#include <ctype.h>
#include <inttypes.h>

#define NO_PROGRAM UINT32_MAX

enum {
    MAX_NAME_BYTES = 200,
    LONG_NAME_BYTES = 24,
};

static void append_name(struct buffer *role, struct text name, bool without_numbers)
{
    for (size_t i = 0; i < MIN(name.length, MAX_NAME_BYTES); i++) {
        size_t end = i;
        while (without_numbers && end < name.length && isdigit((unsigned char)name.bytes[end]))
            end++;
        /* A digit after a single letter, as in "C2 Compiler", tells a kind and not a member. */
        if (end > i && (i != 1 || end == name.length)) {
            buffer_append(role, "*", 1);
            i = end - 1;
        } else {
            buffer_append(role, &name.bytes[i], 1);
        }
    }
}

/* Leaves out the scopes of a long name, unless it is a lambda's or a template's, which says nothing without them. */
static struct text shorten(struct text name)
{
    const char *colon = memrchr(name.bytes, ':', name.length);
    if (name.length <= LONG_NAME_BYTES || !colon || strpbrk(name.bytes, "{<"))
        return name;
    return text_after(name, (size_t)(colon + 1 - name.bytes));
}

static void describe(struct buffer *role, const struct sites *sites, const struct profile_thread *thread,
                     uint32_t entry, bool by_thread)
{
    const struct view_frame *function = entry ? &sites->view->frames.items[sites->frames.items[entry].frame] : NULL;
    if (thread->thread_name && thread->thread_name != thread->process_name)
        append_name(role, sites->view->profile->strings.items[thread->thread_name], !by_thread);
    else if (thread->tid == thread->pid)
        buffer_printf(role, "main");
    else
        append_name(role,
                    function && function->kind == FRAME_USER ? shorten(frame_bare_name(function)) : text_of("thread"),
                    false);
}

/* Goes by each process's last sample: a command that dwell starts has dwell's own name until its exec. */
static struct error *find_only_program(const struct profile *profile, uint32_t *name_ret)
{
    CLEANUP(map_deinit) struct map latest = {0};
    size_t blame = profile_find_metric(profile, METRIC_BLAME);
    VECTOR_EACH(sample, &profile->samples) {
        if (sample->metric == blame)
            continue; /* a kernel lock's holder may be any process */
        uint32_t pid = profile->threads.items[sample->thread].pid;
        uint64_t key = pid ? pid : (uint64_t)sample->thread << 32;
        const struct profile_sample *known = map_get(&latest, key);
        if (!known || known->time_ns <= sample->time_ns)
            TRY_ALLOC(map_put(&latest, key, sample));
    }
    *name_ret = 0;
    MAP_EACH(entry, &latest) {
        uint32_t name = profile->threads.items[((const struct profile_sample *)entry->value)->thread].process_name;
        *name_ret = !*name_ret || *name_ret == name ? name : NO_PROGRAM;
    }
    return NULL;
}

struct error *roles_assign(const struct sites *sites, bool by_thread, uint32_t *roles)
{
    const struct profile *profile = sites->view->profile;
    AUTO_FREE uint32_t *entries = calloc(profile->threads.count, sizeof(*entries));
    TRY_ALLOC(entries);
    VECTOR_EACH(sample, &profile->samples) {
        if (!entries[sample->thread])
            entries[sample->thread] = sites->places[sample->stack].entry;
    }
    uint32_t program;
    TRY(find_only_program(profile, &program));
    CLEANUP(buffer_deinit) struct buffer role = {0};
    for (size_t row = 1; row < profile->threads.count; row++) {
        const struct profile_thread *thread = &profile->threads.items[row];
        bool several = thread->process_name != program;
        bool is_process = thread->tid == thread->pid && (several || !thread->tid);
        buffer_clear(&role);
        if (several || is_process)
            append_name(&role, profile->strings.items[thread->process_name], false);
        if (!is_process || !role.length) {
            buffer_printf(&role, "%s", role.length ? "/" : "");
            describe(&role, sites, thread, entries[row], by_thread);
        }
        if (by_thread && thread->tid)
            buffer_printf(&role, " %" PRIu32, thread->tid);
        TRY_ALLOC(!role.failed);
        TRY(profile_intern_string(sites->view->names, buffer_text(&role), &roles[row]));
    }
    return NULL;
}
