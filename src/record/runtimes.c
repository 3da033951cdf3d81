#include "record/runtimes.h"

#include <stdio.h>

#include "base/hash.h"

/* A table of names that has grown past this is left to be retired, once no stack refers to it. */
#define NAMES_LIMIT_BYTES (2 * MIB)

#define ADVICE_LIMIT 256

struct attached {
    uint32_t pid;
    struct runtime *by_kind[RUNTIME_KIND_LIMIT];
    bool was_sampled;
};

struct runtimes {
    struct runtimes_settings settings;
    struct map processes;                     /* struct attached, for those that have a runtime */
    struct binary *names[RUNTIME_KIND_LIMIT]; /* where each kind's functions go at present */
    struct map advice_given;                  /* by hash; the values mean nothing */
    struct warnings advice;
    uint64_t fork_ns; /* of the one at hand */
    struct weave weave;
    struct native_frame natives[MAX_USER_FRAMES];
};

struct error *runtimes_create(struct runtimes_settings settings, struct runtimes **ret)
{
    TRY_ALLOC(*ret = calloc(1, sizeof(**ret)));
    (*ret)->settings = settings;
    return NULL;
}

static void note_advice(struct runtimes *runtimes, const struct attached *attached)
{
    for (size_t kind = 0; attached->was_sampled && runtime_kinds[kind]; kind++) {
        const struct runtime *runtime = attached->by_kind[kind];
        if (!runtime || !*runtime->advice || runtimes->advice_given.count >= ADVICE_LIMIT)
            continue;
        uint64_t hash = hash_pair(hash_bytes(runtime->title, strlen(runtime->title)),
                                  hash_bytes(runtime->advice, strlen(runtime->advice)));
        if (!map_get(&runtimes->advice_given, hash) && map_put(&runtimes->advice_given, hash, runtimes))
            warnings_add(&runtimes->advice, "%s (pid %u): %s", runtime->title, attached->pid, runtime->advice);
    }
}

static struct error *find_names(struct runtimes *runtimes, size_t kind, struct named_table **ret)
{
    struct binary **names = &runtimes->names[kind];
    if (!*names) {
        TRY(binary_set_add(runtimes->settings.binaries, text_of(runtime_kinds[kind]->binary_name),
                           (struct file_identity){0}, names));
        (*names)->state = BINARY_IS_NAMES;
        (*names)->runtime = runtime_kinds[kind];
    }
    *ret = &(*names)->named;
    return NULL;
}

static struct error *settle_kind(struct runtimes *runtimes, struct runtime *runtime, uint32_t kind, bool is_last)
{
    struct weave *weave = &runtimes->weave;
    struct batch *batch = runtimes->settings.batch;
    weave->kind = kind;
    weave->settled.count = 0;
    TRY(find_names(runtimes, kind, &weave->table));
    TRY(runtime_kinds[kind]->settle(runtime, is_last, weave));
    VECTOR_EACH(code, &weave->settled)
        TRY_ALLOC(VECTOR_PUSH(&batch->settled, (struct batch_frame){runtimes->names[kind], (uintptr_t)*code}));
    return NULL;
}

/* Without memory, some frames keep the names that they had for the time being. */
static void settle(struct runtimes *runtimes, const struct attached *attached, bool is_last)
{
    for (uint32_t kind = 0; attached->was_sampled && runtime_kinds[kind]; kind++) {
        if (attached->by_kind[kind] && runtime_kinds[kind]->settle)
            error_free(settle_kind(runtimes, attached->by_kind[kind], kind, is_last));
    }
}

void runtimes_finish(struct runtimes *runtimes)
{
    MAP_EACH(entry, &runtimes->processes)
        settle(runtimes, entry->value, true);
}

static void detach_all(struct runtimes *runtimes, struct attached *attached)
{
    note_advice(runtimes, attached);
    for (size_t kind = 0; runtime_kinds[kind]; kind++) {
        if (attached->by_kind[kind])
            runtime_kinds[kind]->detach(attached->by_kind[kind]);
    }
    free(attached);
}

void runtimes_destroy(struct runtimes *runtimes)
{
    MAP_EACH(entry, &runtimes->processes)
        detach_all(runtimes, entry->value);
    map_deinit(&runtimes->processes);
    map_deinit(&runtimes->advice_given);
    warnings_deinit(&runtimes->advice);
    vector_deinit(&runtimes->weave.frames);
    vector_deinit(&runtimes->weave.settled);
    free(runtimes);
}

static struct error *attach(struct runtimes *runtimes, const struct runtime_kind *wanted, uint32_t pid,
                            const struct mapping *mapping, const struct attached *parent)
{
    struct attached *attached = map_get(&runtimes->processes, pid);
    if (!attached) {
        AUTO_FREE struct attached *added = calloc(1, sizeof(*added));
        TRY_ALLOC(added && map_put(&runtimes->processes, pid, added));
        attached = TAKE(added);
        attached->pid = pid;
    }
    for (size_t kind = 0; runtime_kinds[kind]; kind++) {
        if (runtime_kinds[kind] != wanted || attached->by_kind[kind])
            continue;
        struct runtime_site site = {
            .pid = pid,
            .path = mapping->binary->path,
            .file = mapping->binary->file,
            .bias = mapping->bias,
            .sampler = runtimes->settings.sampler,
            .python_directory = runtimes->settings.python_directory,
            .parent = parent ? parent->by_kind[kind] : NULL,
            .time_ns = runtimes->fork_ns,
            .added_options = runtimes->settings.added_options,
            .may_revise = runtimes->settings.batch,
            .is_trial = runtimes->settings.is_trial,
        };
        TRY(wanted->attach(&site, &attached->by_kind[kind]));
    }
    return NULL;
}

/* The place of the kind that answers for a process's generated code: its own, or else the one that takes any. */
static size_t find_namer(const struct attached *attached)
{
    size_t kind = 0;
    while (runtime_kinds[kind]->recognises &&
           !(attached && attached->by_kind[kind] && runtime_kinds[kind]->names_generated &&
             !attached->by_kind[kind]->has_given_up))
        kind++;
    return kind;
}

static struct error *notice_generated(struct runtimes *runtimes, uint32_t pid, const struct mapping *mapping,
                                      const struct attached *parent)
{
    size_t kind = find_namer(map_get(&runtimes->processes, pid));
    TRY(attach(runtimes, runtime_kinds[kind], pid, mapping, parent));
    const struct attached *attached = map_get(&runtimes->processes, pid);
    return runtime_kinds[kind]->notice ? runtime_kinds[kind]->notice(attached->by_kind[kind], mapping->binary->path)
                                       : NULL;
}

struct error *runtimes_notice(struct runtimes *runtimes, struct process *process, const struct mapping *mapping)
{
    if (mapping->binary->state == BINARY_IS_GENERATED)
        return notice_generated(runtimes, process->pid, mapping, NULL);
    const struct runtime_kind *kind = mapping->usable ? mapping->binary->runtime : NULL;
    return kind ? attach(runtimes, kind, process->pid, mapping, NULL) : NULL;
}

struct error *runtimes_look_through(struct runtimes *runtimes, struct process *process)
{
    if (process->runtimes_known)
        return NULL;
    process->runtimes_known = true;
    VECTOR_EACH(mapping, &process->space.mappings) {
        if (!mapping->prepared && (mapping->binary->runtime || runtime_is_suspected(mapping->binary->path)))
            TRY(binary_set_prepare(runtimes->settings.binaries, process, mapping));
        TRY(mapping->binary->runtime ? runtimes_notice(runtimes, process, mapping) : NULL);
    }
    /* Whose the generated code is, is known only now. */
    VECTOR_EACH(mapping, &process->space.mappings)
        TRY(mapping->prepared && !mapping->binary->runtime ? runtimes_notice(runtimes, process, mapping) : NULL);
    return NULL;
}

struct error *runtimes_fork(struct runtimes *runtimes, const struct process *parent, struct process *child,
                            uint64_t time_ns)
{
    runtimes->fork_ns = time_ns;
    const struct attached *inherited = map_get(&runtimes->processes, parent->pid);
    if (!inherited)
        return NULL;
    VECTOR_EACH(mapping, &child->space.mappings) {
        if (mapping->usable && mapping->binary->runtime)
            TRY(attach(runtimes, mapping->binary->runtime, child->pid, mapping, inherited));
    }
    VECTOR_EACH(mapping, &child->space.mappings)
        TRY(mapping->binary->state == BINARY_IS_GENERATED ? notice_generated(runtimes, child->pid, mapping, inherited)
                                                          : NULL);
    return NULL;
}

void runtimes_forget(struct runtimes *runtimes, uint32_t pid)
{
    struct attached *attached = map_remove(&runtimes->processes, pid);
    if (!attached)
        return;
    settle(runtimes, attached, true);
    detach_all(runtimes, attached);
}

struct sweep {
    struct runtimes *runtimes;
    const struct process_table *processes;
};

static bool drop_if_gone(void *value, void *context)
{
    const struct sweep *sweep = context;
    struct attached *attached = value;
    bool is_gone = !process_table_find(sweep->processes, attached->pid);
    settle(sweep->runtimes, attached, is_gone);
    if (is_gone)
        detach_all(sweep->runtimes, attached);
    return is_gone;
}

void runtimes_sweep(struct runtimes *runtimes, const struct process_table *processes, uint64_t now_ns)
{
    map_remove_if(&runtimes->processes, drop_if_gone, &(struct sweep){runtimes, processes});
    for (size_t kind = 0; runtime_kinds[kind]; kind++) {
        struct binary *names = runtimes->names[kind];
        if (names)
            names->wanted_ns = now_ns;
        if (names && names->named.bytes > NAMES_LIMIT_BYTES)
            runtimes->names[kind] = NULL;
    }
}

struct code_stepper runtimes_stepper(const struct runtimes *runtimes, uint32_t pid)
{
    const struct attached *attached = map_get(&runtimes->processes, pid);
    for (size_t kind = 0; attached && runtime_kinds[kind]; kind++) {
        if (attached->by_kind[kind] && runtime_kinds[kind]->step)
            return (struct code_stepper){runtime_kinds[kind], attached->by_kind[kind]};
    }
    return (struct code_stepper){0};
}

/* A stack can go through a runtime whose file nothing had opened, or through code that an unknown one generated. */
static struct error *notice_frames(struct runtimes *runtimes, struct process *process, const struct user_stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        TRY(i && stack->mappings[i] == stack->mappings[i - 1] ? NULL
                                                              : runtimes_notice(runtimes, process, stack->mappings[i]));
    return NULL;
}

static struct error *ask_runtimes(struct runtimes *runtimes, const struct attached *attached, const struct event *event,
                                  struct user_stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        const struct mapping *mapping = stack->mappings[i];
        runtimes->natives[i] = (struct native_frame){stack->frames[i], mapping->binary->file,
                                                     frame_address(stack->frames[i]) - mapping->bias,
                                                     mapping->binary->state == BINARY_IS_GENERATED};
    }
    struct runtime_sample sample = {event, runtimes->natives, stack->count, stack->truncation};
    struct weave *weave = &runtimes->weave;
    weave->frames.count = 0;
    weave->listed = stack->frames;
    weave->truncation = TRUNCATION_NONE;
    weave->gil = (struct global_lock){0};
    for (weave->kind = 0; runtime_kinds[weave->kind]; weave->kind++) {
        bool is_displaced = !runtime_kinds[weave->kind]->recognises && weave->kind != find_namer(attached);
        if (!attached->by_kind[weave->kind] || is_displaced)
            continue;
        TRY(find_names(runtimes, weave->kind, &weave->table));
        TRY(runtime_kinds[weave->kind]->weave(attached->by_kind[weave->kind], &sample, weave));
    }
    weave_sort(weave);
    return NULL;
}

/* Fills `into` from its end, so that the outermost frames are the ones left out. Returns how many found room. */
static size_t merge_inwards(const struct runtimes *runtimes, struct user_stack *stack,
                            struct batch_frame into[MAX_USER_FRAMES])
{
    const struct weave *weave = &runtimes->weave;
    size_t free_count = MAX_USER_FRAMES, left = weave->frames.count, native = 0;
    bool is_replaced = false;
    while (left || native < stack->count) {
        const struct woven_frame *woven = left ? &weave->frames.items[left - 1] : NULL;
        struct batch_frame frame;
        if (woven && (woven->native <= native || native >= stack->count)) {
            frame = (struct batch_frame){runtimes->names[woven->kind], (uintptr_t)woven->code};
            is_replaced |= woven->place == WEAVE_INSTEAD;
            left--;
        } else {
            frame = finish_frame_at(stack, native++);
            if (is_replaced) {
                is_replaced = false;
                continue;
            }
        }
        if (!free_count) {
            stack->truncation = TRUNCATION_TOO_DEEP;
            break;
        }
        into[--free_count] = frame;
    }
    return MAX_USER_FRAMES - free_count;
}

struct error *runtimes_list_frames(struct runtimes *runtimes, struct process *process, const struct event *event,
                                   struct user_stack *stack, struct batch_frame *into, uint32_t *count_ret)
{
    TRY(notice_frames(runtimes, process, stack));
    stack->gil = (struct global_lock){0};
    struct attached *attached = stack->count ? map_get(&runtimes->processes, process->pid) : NULL;
    if (!attached) {
        *count_ret = finish_list_frames(into, stack, &event->sample);
        return NULL;
    }
    attached->was_sampled = true;
    TRY(ask_runtimes(runtimes, attached, event, stack));
    stack->gil = runtimes->weave.gil;
    if (!stack->truncation)
        stack->truncation = runtimes->weave.truncation;
    size_t count = merge_inwards(runtimes, stack, into);
    memmove(into, into + MAX_USER_FRAMES - count, count * sizeof(*into));
    *count_ret = (uint32_t)count + finish_list_kernel_frames(into + count, &event->sample);
    return NULL;
}

const struct runtime *runtimes_get(const struct runtimes *runtimes, uint32_t pid, size_t kind)
{
    const struct attached *attached = map_get(&runtimes->processes, pid);
    return attached ? attached->by_kind[kind] : NULL;
}

void runtimes_take_advice(struct runtimes *runtimes, struct warnings *into)
{
    MAP_EACH(entry, &runtimes->processes)
        note_advice(runtimes, entry->value);
    for (size_t i = 0; i < runtimes->advice.count; i++)
        warnings_add(into, "%s", runtimes->advice.messages[i]);
    into->omitted += runtimes->advice.omitted;
    warnings_deinit(&runtimes->advice);
    runtimes->advice = (struct warnings){0};
}
