#include "analysis/trace/event_counts.h"

#include "base/hash.h"

static uint32_t id_of(const struct trace *trace, const struct trace_event *event, enum trace_split split)
{
    if (split == TRACE_SPLIT_PROCESS)
        return trace_process_of(trace, event->tid);
    return split == TRACE_SPLIT_CPU ? event->cpu : split == TRACE_SPLIT_THREAD ? event->tid : 0;
}

static struct error *add(struct event_counts *counts, struct index *index, struct event_count added)
{
    uint64_t hash = hash_pair((uintptr_t)added.type, added.id);
    struct index_probe probe = index_probe(index, hash);
    for (uint32_t row; index_next(index, &probe, &row);) {
        struct event_count *known = &counts->rows.items[row];
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the index holds only rows that exist
        if (known->type == added.type && known->id == added.id) {
            known->count += added.count;
            return NULL;
        }
    }
    TRY_ALLOC(VECTOR_PUSH(&counts->rows, added) && index_add(index, hash, counts->rows.count - 1));
    return NULL;
}

static int compare_rows(const void *a, const void *b)
{
    const struct event_count *first = a, *second = b;
    if (first->count != second->count)
        return COMPARE(second->count, first->count);
    int order = strcmp(first->type->name, second->type->name);
    return order ? order : COMPARE(first->id, second->id);
}

struct error *event_counts_init(struct event_counts *counts, const struct trace_scope *scope, enum trace_split split)
{
    const struct trace *trace = scope->trace;
    CLEANUP(index_deinit) struct index index = {0};
    *counts = (struct event_counts){0};
    for (size_t row = scope->first; row < scope->end; row++) {
        const struct trace_event *event = &trace->events.items[row];
        if (!trace_scope_keeps(scope, event->tid))
            continue;
        struct event_count one = {&trace->types.items[event->type], id_of(trace, event, split), event->tid, 1};
        TRY(add(counts, &index, one));
        counts->total++;
    }
    VECTOR_SORT(&counts->rows, compare_rows);
    return NULL;
}

void event_counts_deinit(struct event_counts *counts)
{
    vector_deinit(&counts->rows);
}
