/* The resolver's part in recording memory: it gives allocations their stacks, and passes them to the heap's ledger. */
#include "base/clock.h"
#include "base/hash.h"
#include "record/resolver_state.h"

/* How long a program may take to load the hook, while the recording goes on and at its end. */
#define LOADING_NS (10 * SECOND_NS)
#define LAST_LOADING_NS (200 * MILLISECOND_NS)

static struct error *find_site(struct resolver *resolver, struct process *process, const struct event *event,
                               struct heap_site **ret)
{
    if (!process->edition)
        process->edition = ++resolver->last_edition;
    bool has_key = event->block.stack_key && !resolver->in_gap;
    uint64_t key = has_key ? hash_pair(event->block.stack_key, process->edition << 32 | event->tid) : 0;
    if ((*ret = heap_sites_find(&resolver->sites, key)))
        return NULL;
    struct located_sample located;
    TRY(resolver_identify(resolver, process, event, &located.sample));
    TRY(resolver_locate_stack(resolver, process, event, &located));
    process->sampled = true;
    return heap_sites_intern(&resolver->sites, &located.sample, located.frames,
                             located.sample.root == LOCATION_CODE ? key : 0, ret);
}

struct error *resolver_end_heap(struct resolver *resolver, uint32_t pid, uint64_t time_ns, enum block_fate fate)
{
    return resolver->heap ? heap_ledger_end(resolver->heap, pid, time_ns, fate) : NULL;
}

/* Frees are never dropped. Nor is anything when every call is wanted: the recorder then waits for the journal. */
struct error *resolver_handle_heap(struct resolver *resolver, const struct event *event)
{
    if (!resolver->heap || event->kind == EVENT_FREES_LOST)
        return resolver_end_heap(resolver, event->pid, event->time_ns, FATE_UNKNOWN);
    if (event->kind == EVENT_FREE)
        return heap_ledger_free(resolver->heap, event);
    struct process *process = process_table_find(&resolver->processes, event->pid);
    if (event->kind == EVENT_HOOKED) {
        if (process)
            process->unhooked_since_ns = 0;
        return NULL;
    }
    if (!process && !is_from_hook(event))
        TRY(process_table_get(&resolver->processes, event->pid, &process));
    if (process && process->launching)
        return NULL;
    if (!process || (resolver->settings.alloc_interval_bytes && batch_bytes(&resolver->batch) > BATCH_LIMIT_BYTES)) {
        resolver->counts.dropped_blocks++;
        return NULL;
    }
    struct heap_site *site;
    TRY(find_site(resolver, process, event, &site));
    return heap_ledger_allocate(resolver->heap, event, site);
}

void resolver_start_heap(struct resolver *resolver, uint64_t start_ns)
{
    resolver->heap_start_ns = start_ns;
    if (resolver->heap)
        heap_ledger_start(resolver->heap, start_ns);
}

struct error *resolver_flush_heap(struct resolver *resolver, uint64_t now_ns)
{
    if (!resolver->heap || now_ns < resolver->heap_start_ns)
        return NULL;
    MAP_EACH(entry, &resolver->processes.processes) {
        const struct process *process = entry->value;
        if (!process->sampled || process->launching)
            continue;
        /* The hook's buffers are shared memory, and not the program's. */
        uint64_t bytes = proc_resident_bytes(process->pid, !resolver->settings.hook_cache);
        struct profile_footprint footprint = {
            .time_ns = now_ns - resolver->heap_start_ns, .resident_bytes = bytes, .pid = process->pid};
        TRY_ALLOC(!bytes || VECTOR_PUSH(&resolver->batch.footprints, footprint));
    }
    return heap_ledger_flush(resolver->heap, &resolver->batch);
}

void resolver_judge_absentees(struct resolver *resolver, uint64_t now_ns)
{
    absentees_judge_all(&resolver->absentees, &resolver->processes, now_ns - MIN(now_ns, LOADING_NS));
}

void resolver_warn_of_absentees(struct resolver *resolver, uint64_t end_ns, struct warnings *warnings)
{
    absentees_judge_all(&resolver->absentees, &resolver->processes, end_ns - LAST_LOADING_NS);
    if (warnings)
        absentees_warn(&resolver->absentees, warnings);
}

struct heap_totals resolver_heap_totals(const struct resolver *resolver)
{
    return resolver->heap ? heap_ledger_totals(resolver->heap) : (struct heap_totals){0};
}
