#include "record/resolver.h"

#include <stdio.h>

#include "base/clock.h"
#include "record/branches.h"
#include "record/resolver_state.h"
#include "record/tallies.h"

#define WAIT_GRID_NS (50 * MILLISECOND_NS)

struct error *resolver_create(const struct resolver_settings *settings, struct resolver **ret)
{
    CLEANUP(resolver_destroy_pointer) struct resolver *resolver = calloc(1, sizeof(*resolver));
    TRY_ALLOC(resolver);
    resolver->settings = *settings;
    resolver->ledger.grid_ns = WAIT_GRID_NS;
    resolver->binaries.search = settings->search;
    resolver->binaries.unix_offset_ns = settings->unix_offset_ns;
    TRY(walker_create(&resolver->walker));
    struct runtimes_settings runtimes = {
        &resolver->binaries, settings->sampler, .python_directory = settings->python_directory,
        .added_options = settings->added_options, .batch = settings->may_revise ? &resolver->batch : NULL};
    TRY(runtimes_create(runtimes, &resolver->runtimes));
    if (settings->cache)
        TRY(refiller_create(settings->cache, &resolver->refiller));
    if (settings->hook_cache)
        TRY(refiller_create(settings->hook_cache, &resolver->hook_refiller));
    if (settings->blocks)
        TRY(heap_ledger_create(settings->alloc_interval_bytes, &resolver->heap));
    *ret = TAKE(resolver);
    return NULL;
}

void resolver_destroy(struct resolver *resolver)
{
    batch_deinit(&resolver->batch);
    ledger_deinit(&resolver->ledger);
    heap_ledger_destroy_pointer(&resolver->heap);
    heap_sites_deinit(&resolver->sites);
    refiller_destroy_pointer(&resolver->refiller);
    refiller_destroy_pointer(&resolver->hook_refiller);
    runtimes_destroy_pointer(&resolver->runtimes);
    walker_destroy_pointer(&resolver->walker);
    process_table_deinit(&resolver->processes);
    binary_set_deinit(&resolver->binaries);
    free(resolver);
}

static void withdraw_table(const struct resolver *resolver, struct process *process)
{
    process->edition = 0;
    if (resolver->settings.cache)
        rule_cache_withdraw(resolver->settings.cache, process->space_id);
    if (resolver->settings.hook_cache)
        rule_cache_withdraw(resolver->settings.hook_cache, process->pid);
}

static struct error *add_mapping(struct resolver *resolver, struct process *process,
                                 const struct mapping_report *report, uint64_t time_ns)
{
    struct mapping mapping = {report->start, report->end, report->file_offset, time_ns};
    TRY(binary_set_get(&resolver->binaries, report, &mapping.binary));
    if (strcmp(mapping.binary->path, "[anon]") == 0)
        mapping.file_offset = mapping.start;

    /* Open the file while it can still be found, if the process is likely to be sampled. */
    bool is_likely = process->sampled || (time_ns && resolver->settings.scope == SAMPLE_EVERYTHING);
    if (is_likely && !resolver->settings.continuous) {
        TRY(binary_set_prepare(&resolver->binaries, process, &mapping));
        TRY(runtimes_notice(resolver->runtimes, process, &mapping));
    }
    process->runtimes_known = false;
    bool replaced;
    TRY(address_space_map(&process->space, mapping, &replaced));
    if (replaced)
        withdraw_table(resolver, process);
    return NULL;
}

struct scan {
    struct resolver *resolver;
    struct process *process;
};

static struct error *add_scanned_mapping(void *context, const struct mapping_report *report)
{
    struct scan *scan = context;
    return add_mapping(scan->resolver, scan->process, report, 0);
}

static struct error *learn_space(struct resolver *resolver, struct process *process)
{
    if (process->space_known)
        return NULL;
    process->space_known = true;
    return proc_read_maps(process->pid, add_scanned_mapping, &(struct scan){resolver, process});
}

static void forget_space(struct process *process)
{
    process->space.mappings.count = 0;
    process->space_known = process->launching = false;
    process->edition = process->thread_count = 0;
    proc_read_name(process->pid, process->pid, process->name);
}

struct error *resolver_follow(struct resolver *resolver, uint32_t pid, bool launching)
{
    struct process *process;
    TRY(process_table_get(&resolver->processes, pid, &process));
    process->sampled = true;
    process->launching = launching;
    return launching ? NULL : learn_space(resolver, process);
}

bool resolver_follows(const struct resolver *resolver, uint32_t pid)
{
    return process_table_find(&resolver->processes, pid);
}

static struct error *finish_stack(struct resolver *resolver, struct process *process, const struct event *event)
{
    const struct raw_sample *raw = &event->sample;
    struct user_stack *stack = &resolver->stack;
    struct refiller *refiller = is_from_hook(event) ? resolver->hook_refiller : resolver->refiller;
    if (!is_from_hook(event)) {
        if (process->space_id && process->space_id != raw->space_id) { /* an exec went unseen */
            forget_space(process);
            runtimes_forget(resolver->runtimes, process->pid);
        }
        process->space_id = raw->space_id;
    }
    TRY(learn_space(resolver, process));
    TRY(runtimes_look_through(resolver->runtimes, process));
    struct code_stepper stepper = runtimes_stepper(resolver->runtimes, process->pid);
    TRY(finish_user_stack(resolver->walker, &resolver->binaries, process, stepper, event, stack));

    resolver->counts.walks_compared += stack->comparison != WALKS_NOT_COMPARED;
    resolver->counts.walks_differed += stack->comparison == WALKS_DIFFERED;
    if (stack->truncation == TRUNCATION_REMAPPED)
        withdraw_table(resolver, process);
    if (!refiller || raw->outcome != WALK_MISSED || !raw->user_count || raw->user_count > stack->count)
        return NULL;

    resolver->counts.misses++;
    size_t miss = raw->user_count - 1;
    return refill(refiller, &process->space, event, stack->frames + miss, stack->count - miss, stepper.kind);
}

static enum location_kind root_of(enum walk_outcome outcome, enum truncation truncation)
{
    if (outcome == WALK_IN_EXEC || outcome == WALK_EXITING)
        return outcome == WALK_IN_EXEC ? LOCATION_EXEC : LOCATION_EXIT;
    return truncation ? LOCATION_TRUNCATED : LOCATION_CODE;
}

static enum truncation reason_for_no_stack(const struct event *event)
{
    if (event->sample.outcome == WALK_NOT_TAKEN)
        return event->kind == EVENT_WAKING ? TRUNCATION_NOT_RECORDED : TRUNCATION_WAIT_UNSEEN;
    if (event->sample.outcome == WALK_32_BIT)
        return TRUNCATION_32_BIT;
    return event->sample.outcome <= WALK_TOO_DEEP ? TRUNCATION_EVENTS_LOST : TRUNCATION_NONE;
}

struct error *resolver_locate_stack(struct resolver *resolver, struct process *process, const struct event *event,
                                    struct located_sample *ret)
{
    const struct raw_sample *raw = &event->sample;
    struct user_stack *stack = &resolver->stack;
    if (process && raw->outcome <= WALK_TOO_DEEP && !resolver->in_gap) {
        TRY(finish_stack(resolver, process, event));
        bool has_caller = event->kind == EVENT_ALLOCATION && event->block.caller;
        TRY(has_caller ? finish_hook_stack(&resolver->binaries, process, event, stack) : NULL);
    } else {
        stack->count = 0;
        stack->truncation = reason_for_no_stack(event);
        stack->used_frame_pointer = stack->used_call_records = false;
        stack->kernel_walked = resolver->refiller && !stack->truncation;
    }
    ret->frames = resolver->frames;
    TRY(runtimes_list_frames(resolver->runtimes, process, event, stack, resolver->frames, &ret->sample.frame_count));
    if (!stack->truncation && raw->kernel_count && raw->kernel_count >= resolver->settings.kernel_frame_limit)
        stack->truncation = TRUNCATION_KERNEL_TOO_DEEP;

    ret->sample.flags = (stack->kernel_walked ? SAMPLE_KERNEL_WALKED : 0) | finish_sample_flags(stack);
    ret->sample.root = root_of(raw->outcome, stack->truncation);
    ret->sample.truncation = stack->truncation;
    ret->sample.gil = stack->gil;
    return NULL;
}

struct error *resolver_identify(struct resolver *resolver, struct process *process, const struct event *event,
                                struct batch_sample *ret)
{
    struct thread *thread;
    TRY(process_table_get_thread(&resolver->processes, process, event->tid, &thread));
    *ret = (struct batch_sample){.time_ns = event->time_ns, .pid = event->pid, .tid = event->tid};
    memcpy(ret->process_name, process->name, TASK_NAME_BYTES);
    memcpy(ret->thread_name, thread->name, TASK_NAME_BYTES);
    return NULL;
}

static struct error *handle_foreign_waking(struct resolver *resolver, const struct event *event)
{
    struct located_sample waker = {{.time_ns = event->time_ns, .pid = event->pid, .tid = event->tid}};
    const char *name = *event->waking.name ? event->waking.name : "[outside]";
    snprintf(waker.sample.process_name, TASK_NAME_BYTES, "%s", name);
    snprintf(waker.sample.thread_name, TASK_NAME_BYTES, "%s", name);
    TRY(resolver_locate_stack(resolver, NULL, event, &waker));
    return ledger_add_waking(&resolver->ledger, event, &waker);
}

/* Only code is announced, but a binary's data lies at the same distance from its code as in the file. */
static struct batch_frame find_futex(const struct process *process, const struct raw_wait *wait)
{
    if (wait->repeated || wait->facts.syscall != SYSCALL_FUTEX)
        return (struct batch_frame){0};
    uint64_t address = wait->facts.arguments[0];
    /* If its code comes first, as on arm64, all of a binary is announced as that. */
    const struct mapping *code =
        address_space_find(&process->space, address) ?: address_space_find_before(&process->space, address);
    if (!code || !code->usable || !code->binary->file || !elf_file_is_data(code->binary->file, address - code->bias))
        return (struct batch_frame){0};
    return (struct batch_frame){code->binary, address - code->bias};
}

static void drop_sample(struct resolver *resolver, const struct event *event)
{
    bool is_wait = event->kind == EVENT_WAIT;
    if (event->kind == EVENT_ALIVE || (is_wait && event->wait.goes_on))
        return; /* a later report makes up for it */
    resolver->counts.dropped_samples++;
    resolver->counts.dropped_wait_ns += is_wait ? ledger_unreported_ns(&resolver->ledger, event) : 0;
}

static struct error *add_details(struct resolver *resolver, struct process *process, const struct event *event,
                                 struct profile_access access, struct batch_sample *sample)
{
    struct batch *batch = &resolver->batch;
    size_t earlier = batch->branches.list.count;
    struct branch_space space = {&resolver->binaries, resolver->in_gap ? NULL : process, event->time_ns};
    TRY(branches_locate(space, event->sample.branches, &batch->branches));
    sample->branch_count = (uint16_t)(batch->branches.list.count - earlier);
    sample->has_access = access.flags;
    TRY_ALLOC(!sample->has_access || VECTOR_PUSH(&batch->accesses, access));
    return NULL;
}

static struct error *add_hit(struct resolver *resolver, struct process *process, const struct event *event,
                             struct located_sample *located)
{
    /* The kernel makes up registers for a tracepoint, and its unwinder then finds their frame a second time. */
    const struct raw_sample *raw = &event->sample;
    located->sample.frame_count -= raw->kernel_count > 1 && raw->kernel_frames[0] == raw->kernel_frames[1];
    located->sample.role = ROLE_HIT;
    located->sample.hit_event = (uint16_t)event->hit.event;
    located->sample.hit_period = event->hit.period;
    struct profile_access access = raw->access;
    if (event->hit.precise_pc && process)
        TRY(resolver_add_precise_leaf(resolver, process, event, located, &access));
    TRY(add_details(resolver, process, event, access, &located->sample));
    return batch_add_sample(&resolver->batch, located->sample, located->frames);
}

static struct error *handle_sample(struct resolver *resolver, struct process *process, const struct event *event)
{
    if (process->launching)
        return NULL;
    if (batch_bytes(&resolver->batch) > BATCH_LIMIT_BYTES) {
        drop_sample(resolver, event);
        return NULL;
    }
    struct located_sample located;
    TRY(resolver_identify(resolver, process, event, &located.sample));
    if (event->kind == EVENT_ALIVE)
        return ledger_add_life(&resolver->ledger, event, located.sample, &resolver->batch);

    TRY(resolver_locate_stack(resolver, process, event, &located));
    process->sampled = true;
    if (event->kind == EVENT_WAKING)
        return ledger_add_waking(&resolver->ledger, event, &located);
    if (event->kind == EVENT_WAIT)
        return ledger_add_wait(&resolver->ledger, event, &located, find_futex(process, &event->wait), &resolver->batch);
    if (event->kind == EVENT_HIT)
        return add_hit(resolver, process, event, &located);
    return batch_add_sample(&resolver->batch, located.sample, located.frames);
}

static struct error *handle_idle_hit(struct resolver *resolver, const struct event *event)
{
    if (batch_bytes(&resolver->batch) > BATCH_LIMIT_BYTES) {
        drop_sample(resolver, event);
        return NULL;
    }
    struct located_sample located = {{.time_ns = event->time_ns, .process_name = "[idle]", .thread_name = "[idle]"}};
    TRY(resolver_locate_stack(resolver, NULL, event, &located));
    return add_hit(resolver, NULL, event, &located);
}

static struct error *handle_tally(struct resolver *resolver, const struct event *event)
{
    if (batch_bytes(&resolver->batch) > BATCH_LIMIT_BYTES) {
        resolver->counts.dropped_tallies += event->tally.count;
        return NULL;
    }
    return tallies_hold(&resolver->batch, &resolver->processes, event);
}

/* The process, or NULL if it is of no interest. */
static struct error *find_process(struct resolver *resolver, uint32_t pid, bool is_target, struct process **ret)
{
    if (is_target || resolver->settings.scope != SAMPLE_FOLLOWED || resolver->settings.continuous)
        return process_table_get(&resolver->processes, pid, ret);
    *ret = process_table_find(&resolver->processes, pid);
    return NULL;
}

static struct error *handle_fork(struct resolver *resolver, const struct event *event)
{
    if (event->pid == event->tid) { /* an earlier owner of the id may have gone unnoticed */
        TRY(resolver_end_heap(resolver, event->pid, event->time_ns, FATE_ORPHANED));
        runtimes_forget(resolver->runtimes, event->pid);
    }
    struct process *parent = NULL;
    if ((int32_t)event->parent.pid > 0)
        TRY(find_process(resolver, event->parent.pid, false, &parent));
    if (!parent) {
        if (event->pid == event->tid)
            process_table_remove(&resolver->processes, event->pid); /* an earlier owner of the id */
        return NULL;
    }
    /* A child announces none of the mappings that it inherits, and may be gone before its first sample is read. */
    if (event->pid != parent->pid)
        TRY(learn_space(resolver, parent));
    TRY(process_table_fork(&resolver->processes, parent, event->parent.tid, event->pid, event->tid));
    struct process *process = process_table_find(&resolver->processes, event->pid);
    process->thread_count += process != parent || process->thread_count;
    return process != parent ? runtimes_fork(resolver->runtimes, parent, process, event->time_ns) : NULL;
}

static struct error *handle_exit(struct resolver *resolver, struct process *process, const struct event *event)
{
    absentees_judge(&resolver->absentees, process);
    process_table_exit(&resolver->processes, process, event->tid, event->time_ns);
    bool is_last = process->thread_count && --process->thread_count == 0 && !resolver->in_gap;
    return is_last ? resolver_end_heap(resolver, event->pid, event->time_ns, FATE_ORPHANED) : NULL;
}

/* Any space may have changed unseen, and any exit been missed, so each is read again when it is next needed. */
static void handle_gap(struct resolver *resolver, uint64_t time_ns)
{
    if (resolver->settings.cache)
        rule_cache_withdraw_all(resolver->settings.cache);
    if (resolver->settings.hook_cache)
        rule_cache_withdraw_all(resolver->settings.hook_cache);
    MAP_EACH(entry, &resolver->processes.processes) {
        struct process *process = entry->value;
        forget_space(process);
        process->exited_ns = time_ns;
    }
}

struct error *resolver_handle(struct resolver *resolver, const struct event *event)
{
    if (event_is_of_heap(event))
        return resolver_handle_heap(resolver, event);
    if (event->kind == EVENT_FORK)
        return handle_fork(resolver, event);
    if (event->kind == EVENT_GAP_BEGINS || event->kind == EVENT_GAP_ENDS) {
        resolver->in_gap = event->kind == EVENT_GAP_BEGINS;
        if (!resolver->in_gap)
            handle_gap(resolver, event->time_ns);
        return NULL;
    }
    if (event->kind == EVENT_TALLY)
        return handle_tally(resolver, event);
    if (event->kind == EVENT_WAKING && event->waking.foreign)
        return handle_foreign_waking(resolver, event);
    if (event->kind == EVENT_HIT && !event->pid)
        return handle_idle_hit(resolver, event);
    /* Perf also reports the hits of kernel threads that wake a target. */
    bool may_be_foreign = event->kind == EVENT_HIT && event->sample.outcome == WALK_KERNEL_THREAD;
    struct process *process;
    TRY(find_process(resolver, event->pid, event_is_sample(event) && !may_be_foreign, &process));
    if (!process)
        return NULL;
    if (event_is_sample(event))
        return handle_sample(resolver, process, event);

    switch (event->kind) {
    case EVENT_MAPPING:
        return process->space_known ? add_mapping(resolver, process, &event->mapping, event->time_ns) : NULL;
    case EVENT_EXEC:
        absentees_judge(&resolver->absentees, process);
        runtimes_forget(resolver->runtimes, process->pid);
        process->unhooked_since_ns = resolver->settings.hook_cache ? event->time_ns : 0;
        process->space.mappings.count = 0;
        process->space_known = true;
        process->space_id = process->edition = 0;
        process->thread_count = 1;
        TRY(resolver_end_heap(resolver, event->pid, event->time_ns, FATE_FREED));
        TRY(process->launching ? ledger_skip(&resolver->ledger, event->pid, event->tid, event->time_ns) : NULL);
        process->launching = false;
        return process_table_rename(&resolver->processes, process, event->tid, event->name);
    case EVENT_RENAME:
        process->edition = 0;
        return process_table_rename(&resolver->processes, process, event->tid, event->name);
    default:
        return handle_exit(resolver, process, event);
    }
}

struct error *resolver_sweep(struct resolver *resolver, uint64_t now_ns)
{
    resolver_judge_absentees(resolver, now_ns);
    process_table_sweep(&resolver->processes, now_ns - SECOND_NS);
    runtimes_sweep(resolver->runtimes, &resolver->processes, now_ns);
    ledger_sweep(&resolver->ledger, &resolver->processes, now_ns);
    TRY(resolver->heap ? heap_ledger_sweep(resolver->heap, &resolver->processes) : NULL);
    heap_sites_sweep(&resolver->sites, now_ns);
    struct binary_list *retired = &resolver->batch.retired;
    size_t earlier = retired->binaries.count;
    TRY(binary_set_sweep(&resolver->binaries, &resolver->processes, now_ns, retired));
    size_t count = retired->binaries.count - earlier;
    if (!count)
        return NULL;
    struct binary *const *gone = &retired->binaries.items[earlier];
    TRY(resolver->refiller ? refiller_forget(resolver->refiller, gone, count) : NULL);
    return resolver->hook_refiller ? refiller_forget(resolver->hook_refiller, gone, count) : NULL;
}

void resolver_bound_waits(struct resolver *resolver, uint64_t start_ns, uint64_t end_ns)
{
    resolver->ledger.start_ns = start_ns;
    resolver->ledger.end_ns = end_ns;
}

void resolver_settle_names(struct resolver *resolver)
{
    runtimes_finish(resolver->runtimes);
}

void resolver_take_advice(struct resolver *resolver, struct warnings *into)
{
    runtimes_take_advice(resolver->runtimes, into);
}

void resolver_release_pages(struct resolver *resolver)
{
    binary_set_release_pages(&resolver->binaries);
}

struct batch *resolver_batch(struct resolver *resolver)
{
    return &resolver->batch;
}

struct resolver_counts resolver_counts(const struct resolver *resolver)
{
    struct resolver_counts counts = resolver->counts;
    counts.unhooked_programs = resolver->absentees.count;
    return counts;
}
