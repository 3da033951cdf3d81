#include "record/wait_builder.h"

#include "collect/kernel_names.h"
#include "record/waiting_call.h"

static void forget_profile(struct wait_builder *builder)
{
    clue_cache_deinit(&builder->clues);
    map_deinit(&builder->kernel_locks);
    gil_blame_deinit(&builder->gil_blame);
    builder->woken_by = WOKEN_BY_UNKNOWN;
}

void wait_builder_deinit(struct wait_builder *builder)
{
    forget_profile(builder);
    waiters_deinit(&builder->waiters);
}

static struct error *intern_metric(struct profile *profile, const char *name, uint32_t *ret)
{
    struct profile_metric metric = {.unit = UNIT_NANOSECONDS};
    TRY(profile_intern_string(profile, text_of(name), &metric.name));
    return profile_intern_metric(profile, metric, ret);
}

struct error *wait_builder_restart(struct wait_builder *builder, struct profile *profile)
{
    forget_profile(builder);
    builder->profile = profile;
    uint32_t wall_metric;
    TRY(intern_metric(profile, METRIC_WALL, &wall_metric));
    TRY(intern_metric(profile, METRIC_WAIT, &builder->wait_metric));
    TRY(intern_metric(profile, METRIC_BLAME, &builder->blame_metric));
    builder->gil_blame = (struct gil_blame){profile, builder->blame_metric, builder->holders_period_ns};
    return NULL;
}

void wait_builder_set_waker(struct wait_builder *builder, const struct profile_sample *waker)
{
    builder->woken_by = waker ? WOKEN_BY_THREAD : WOKEN_BY_INTERRUPT;
    builder->waker = waker ? *waker : (struct profile_sample){0};
}

static struct error *intern_subject(struct profile *profile, const struct wait_verdict *verdict, uint32_t pid,
                                    struct text name, uint32_t offset, uint32_t *ret)
{
    bool in_process = verdict->subject > SUBJECT_PIPE && verdict->subject != SUBJECT_KERNEL_LOCK && !verdict->common;
    struct profile_subject subject = {
        .address = verdict->address, .pid = in_process ? pid : 0, .kind = verdict->subject, .offset = offset};
    TRY(profile_intern_string(profile, name, &subject.name));
    return profile_intern_subject(profile, subject, ret);
}

/* Only the kernel itself is asked, since it knows where a symbol ends. It knows none for data without KALLSYMS_ALL. */
static struct error *intern_static_kernel_lock(struct wait_builder *builder, const struct wait_verdict *verdict,
                                               uint32_t *ret)
{
    *ret = (uint32_t)(uintptr_t)map_get(&builder->kernel_locks, verdict->address);
    if (*ret)
        return NULL;
    char text[KERNEL_NAME_BYTES];
    struct kernel_symbol symbol;
    if (!builder->sampler || !bpf_sampler_describe_address(builder->sampler, verdict->address, text) ||
        !kernel_names_parse(text, verdict->address, &symbol))
        symbol = (struct kernel_symbol){.name = "", .start_address = verdict->address};
    uint32_t offset = (uint32_t)(verdict->address - symbol.start_address);
    TRY(intern_subject(builder->profile, verdict, 0, text_of(symbol.name), offset, ret));
    TRY_ALLOC(map_put(&builder->kernel_locks, verdict->address, (void *)(uintptr_t)*ret));
    return NULL;
}

static struct error *find_subject(struct wait_builder *builder, uint32_t pid, const struct batch_wait *wait,
                                  const char *file_name, const struct wait_verdict *verdict, uint32_t *ret)
{
    *ret = 0;
    struct symbol symbol = {.name = text_of("")};
    uint32_t offset = 0;
    if (verdict->subject == SUBJECT_NONE)
        return NULL;
    if (verdict->subject <= SUBJECT_PIPE) {
        symbol.name = text_of(file_name);
    } else if (verdict->is_gil) {
        symbol.name = text_of(GLOBAL_LOCK_NAME);
    } else if (verdict->subject == SUBJECT_KERNEL_LOCK) {
        if (wait->facts.flags & FACT_MEMORY_MAP_LOCK)
            symbol.name = text_of("mmap_lock");
        else if (kernel_address_is_static(verdict->address))
            return intern_static_kernel_lock(builder, verdict, ret);
    } else if (verdict->address && wait->futex_binary) {
        uint64_t elf_vaddr = wait->futex_elf_vaddr - verdict->word_offset;
        TRY(namer_find_data(wait->futex_binary->namer, elf_vaddr, &symbol));
        offset = symbol.name.length ? (uint32_t)(elf_vaddr - symbol.start_elf_vaddr) : 0;
    }
    return intern_subject(builder->profile, verdict, pid, symbol.name, offset, ret);
}

static struct error *begin_wait(struct wait_builder *builder, const struct placed_sample *placed,
                                const struct batch_wait *wait, const char *file_name, struct wait_verdict *verdict_ret,
                                uint32_t *subject_ret)
{
    const struct batch_sample *source = placed->source;
    const struct profile *profile = builder->profile;
    struct stack_clues clues = {0};
    if (!wait->runnable)
        TRY(clue_cache_stack(&builder->clues, profile, placed->sample.stack, placed->frames, source->frame_count,
                             wait_needs_signs(wait), &clues));
    clues.gil = source->gil;
    *verdict_ret = wait_verdict_of(wait, file_name, &clues);
    TRY(find_subject(builder, source->pid, wait, file_name, verdict_ret, subject_ret));
    if (!wait->unfinished)
        return NULL;
    const struct profile_subject *subject = &profile->subjects.items[*subject_ret];
    const char *lock_name = verdict_ret->cause == CAUSE_LOCK ? profile_string(profile, subject->name) : "";
    return waiters_begin_wait(&builder->waiters, source->pid, source->tid, verdict_ret, lock_name, subject->offset);
}

/* The tables may have started again since the wait began, so its lock is interned anew. */
static struct error *resume_wait(struct wait_builder *builder, const struct waiter *waiter,
                                 struct wait_verdict *verdict_ret, uint32_t *subject_ret)
{
    *verdict_ret = waiter->verdict;
    if (waiter->verdict.cause != CAUSE_LOCK || waiter->verdict.subject == SUBJECT_NONE)
        return NULL;
    return intern_subject(builder->profile, &waiter->verdict, waiter->pid,
                          text_of(waiter->lock_name ? waiter->lock_name : ""), waiter->lock_offset, subject_ret);
}

static uint32_t flags_of(const struct batch_wait *wait, const struct wait_verdict *verdict, bool interrupt_woke)
{
    uint32_t facts = wait->facts.flags;
    uint32_t flags = (wait->unfinished ? WAIT_UNFINISHED : 0) | (verdict->untimed ? WAIT_UNTIMED : 0);
    flags |= facts & FACT_BEGAN_EARLIER ? WAIT_BEGAN_EARLIER : 0;
    flags |= interrupt_woke ? WAIT_INTERRUPT_WOKE : 0;
    if (wait->runnable)
        return flags | (facts & FACT_PREEMPTED ? WAIT_PREEMPTED : 0);
    return flags | (facts & FACT_WAKING_UNSEEN ? WAIT_WITH_RUNNABLE : 0);
}

static struct error *add_wait_sample(struct wait_builder *builder, struct profile_sample sample,
                                     const struct batch_wait *wait, enum wait_cause cause, struct profile_wait details)
{
    if (!wait->extends) {
        struct profile_stack stack = {.caller = sample.stack};
        TRY(profile_intern_location(builder->profile, LOCATION_WAIT, 0, cause, &stack.location));
        TRY(profile_intern_stack(builder->profile, stack, &sample.stack));
    }
    sample.weight = (double)wait->weight_ns;
    sample.metric = (uint16_t)builder->wait_metric;
    sample.flags |= SAMPLE_IN_WALL | (wait->extends ? SAMPLE_EXTENDS_WAIT : 0);
    return profile_add_wait(builder->profile, sample, details);
}

static struct error *add_blame(struct wait_builder *builder, uint64_t blame_ns, uint32_t subject)
{
    struct profile_sample sample = builder->waker;
    sample.weight = (double)blame_ns;
    sample.metric = (uint16_t)builder->blame_metric;
    return profile_add_wait(builder->profile, sample, (struct profile_wait){.subject = subject});
}

static struct gil_holder holder_of(const struct profile_sample *sample)
{
    return (struct gil_holder){sample->thread, sample->stack, sample->flags};
}

struct error *wait_builder_add_holder(struct wait_builder *builder, uint32_t pid, uint64_t gil,
                                      const struct profile_sample *tick)
{
    struct gil_sighting sighting = {tick->time_ns, tick->time_ns, holder_of(tick)};
    return gil_blame_add_sighting(&builder->gil_blame, pid, gil, sighting);
}

/* A thread keeps the GIL when it is preempted, and when it blocks in a function that does not give it up. */
static struct error *add_waiting_holder(struct wait_builder *builder, const struct placed_sample *placed,
                                        const struct batch_wait *wait, struct waiter *waiter)
{
    const struct batch_sample *source = placed->source;
    uint64_t gil = wait->extends && waiter ? waiter->held_gil : source->gil.is_held ? source->gil.address : 0;
    if (waiter)
        waiter->held_gil = gil;
    if (!gil || !builder->holders_period_ns)
        return NULL;
    struct gil_sighting sighting = {
        .begin_ns = placed->sample.time_ns,
        .end_ns = placed->sample.time_ns + wait->length_ns,
        .holder = holder_of(&placed->sample),
        .goes_on = wait->unfinished,
        .extends = wait->extends,
    };
    return gil_blame_add_sighting(&builder->gil_blame, source->pid, gil, sighting);
}

static struct error *blame_gil_holder(struct wait_builder *builder, const struct placed_sample *placed,
                                      const struct batch_wait *wait, uint64_t gil, const struct profile_wait *details)
{
    if (!builder->holders_period_ns || !wait->weight_ns)
        return NULL;
    struct gil_wait blamed = {placed->sample.time_ns, wait->length_ns, wait->weight_ns, details->subject};
    if (details->waker_thread)
        blamed.waker = holder_of(&builder->waker);
    return gil_blame_add_wait(&builder->gil_blame, placed->source->pid, gil, blamed);
}

static struct error *add_piece(struct wait_builder *builder, const struct placed_sample *placed,
                               const struct batch_wait *wait, const char *file_name)
{
    bool interrupt_woke = builder->woken_by == WOKEN_BY_INTERRUPT || wait->facts.flags & FACT_INTERRUPT_WOKE;
    bool thread_woke = builder->woken_by == WOKEN_BY_THREAD && !interrupt_woke;
    builder->woken_by = WOKEN_BY_UNKNOWN;

    struct wait_verdict verdict = {.cause = wait->runnable ? CAUSE_CPU : CAUSE_OTHER};
    struct profile_wait details = {.length_ns = wait->length_ns};
    if (!wait->extends)
        TRY(begin_wait(builder, placed, wait, file_name, &verdict, &details.subject));
    struct waiter *waiter = waiters_find(&builder->waiters, placed->source->pid, placed->source->tid);
    if (wait->extends && waiter)
        TRY(resume_wait(builder, waiter, &verdict, &details.subject));

    details.flags = flags_of(wait, &verdict, interrupt_woke);
    if (wait->unfinished && waiter)
        waiters_note_survey(&builder->waiters, waiter, &wait->facts, &details);
    if (thread_woke) {
        details.waker_thread = builder->waker.thread;
        details.waker_stack = builder->waker.stack;
    }
    if (wait->weight_ns || wait->extends || wait->unfinished)
        TRY(add_wait_sample(builder, placed->sample, wait, verdict.cause, details));
    TRY(add_waiting_holder(builder, placed, wait, waiter));
    if (verdict.is_gil)
        return blame_gil_holder(builder, placed, wait, verdict.address, &details);
    bool blames = thread_woke && wait->blame_ns && verdict.cause == CAUSE_LOCK;
    return blames ? add_blame(builder, wait->blame_ns, details.subject) : NULL;
}

struct error *wait_builder_add_wait(struct wait_builder *builder, const struct placed_sample *placed,
                                    const struct batch_wait *wait, const char *file_name)
{
    struct waiter *waiter =
        wait->extends ? waiters_find(&builder->waiters, placed->source->pid, placed->source->tid) : NULL;
    if (!waiter)
        return add_piece(builder, placed, wait, file_name);
    /* Only a survey reads the words. A wait that ends just after the recording comes as unfinished, but without them.
     */
    bool may_have_ended = !(wait->facts.flags & FACT_FUTEX_WORDS);
    struct batch_wait piece = *wait;
    if (!wait->blame_ns &&
        (waiter->is_hopeless || (may_have_ended && waiters_find_deadlock(&builder->waiters, waiter)))) {
        piece.unfinished = true;
        piece.facts.flags |= FACT_KILLED;
        builder->woken_by = WOKEN_BY_UNKNOWN;
    }
    TRY(add_piece(builder, placed, &piece, file_name));
    if (!wait->unfinished)
        waiter_end_wait(waiter);
    return NULL;
}

struct error *wait_builder_add_life(struct wait_builder *builder, const struct placed_sample *placed,
                                    const struct batch_life *life)
{
    TRY(waiters_note_life(&builder->waiters, placed->source->pid, placed->source->tid, life));
    if (life->ended && placed->source->tid == placed->source->pid)
        TRY(gil_blame_end_process(&builder->gil_blame, placed->source->pid));
    uint64_t until_ns = MAX(placed->sample.time_ns, life->lived_ns);
    for (uint64_t from_ns = until_ns - life->lived_ns; from_ns < until_ns;) {
        struct profile_tally tally = {
            .key = {.kind = TALLY_LIFETIME,
                    .thread = placed->sample.thread,
                    .detail = (uint32_t)schedule_period_at(&builder->schedule, from_ns)},
            .total = MIN(until_ns, schedule_next_end(&builder->schedule, from_ns)) - from_ns,
        };
        TRY(profile_add_tally(builder->profile, tally));
        from_ns += tally.total;
    }
    return NULL;
}
