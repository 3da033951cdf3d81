#include "analysis/latencies.h"

#include "base/radix.h"

const unsigned latency_percentiles[LATENCY_PERCENTILES] = {50, 90, 99};

struct error *latencies_measure(struct latency *items, size_t count, struct latencies *ret)
{
    *ret = (struct latencies){0};
    TRY_ALLOC(radix_sort(items, count, sizeof(*items)));
    for (size_t i = 0; i < count; i++) {
        ret->count += items[i].count;
        ret->total_ns += items[i].count * (double)items[i].length_ns;
        ret->longest_ns = items[i].length_ns;
        ret->estimated |= items[i].count > 1;
    }
    double below = 0;
    for (size_t i = 0, next = 0; i < count; i++) {
        below += items[i].count;
        for (; next < LATENCY_PERCENTILES && 100 * below >= latency_percentiles[next] * ret->count; next++)
            ret->percentiles_ns[next] = items[i].length_ns;
    }
    return NULL;
}
