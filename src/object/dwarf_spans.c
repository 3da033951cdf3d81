#include "object/dwarf_spans.h"

#include "base/radix.h"

/* The heap has the greatest value first. */
static void heap_push(struct spans *heap, struct span span)
{
    size_t at = heap->count++;
    for (; at && heap->items[(at - 1) / 2].value < span.value; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = span;
}

static void heap_pop(struct spans *heap)
{
    struct span last = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        child += child + 1 < heap->count && heap->items[child + 1].value > heap->items[child].value;
        if (heap->items[child].value <= last.value)
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
}

bool spans_flatten(struct spans *spans)
{
    if (!VECTOR_RADIX_SORT(spans))
        return false;

    /* The heap holds only spans that the sweep has passed, so it fits in their place. */
    struct spans open = {.items = spans->items};
    struct spans flat = {0};
    bool ok = true;
    uint64_t at = 0;
    for (size_t next = 0; ok && (next < spans->count || open.count);) {
        if (!open.count)
            at = spans->items[next].start;
        while (next < spans->count && spans->items[next].start == at)
            heap_push(&open, spans->items[next++]);
        struct span top = open.items[0];
        uint64_t end = next < spans->count ? MIN(top.end, spans->items[next].start) : top.end;
        if (end > at) {
            ok = VECTOR_PUSH(&flat, (struct span){at, end, top.value});
            at = end;
        }
        while (open.count && open.items[0].end <= at)
            heap_pop(&open);
    }
    vector_deinit(spans);
    *spans = flat;
    return ok;
}

const struct span *spans_find(const struct spans *spans, uint64_t address)
{
    if (!spans->count)
        return NULL;
    const struct span *span = spans->items;
    for (size_t count = spans->count; count > 1; count -= count / 2)
        span += span[count / 2].start <= address ? count / 2 : 0;
    return span->start <= address && address < span->end ? span : NULL;
}
