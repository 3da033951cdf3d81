#include "analysis/trace/netdev.h"

#include "analysis/trace/net_follower.h"

static void follower_deinit(struct follower *follower)
{
    MAP_EACH(entry, &follower->devices) {
        struct device *device = entry->value;
        for (enum net_stage stage = 0; stage < STAGE_COUNT; stage++)
            vector_deinit(&device->stages[stage]);
        free(device);
    }
    MAP_EACH(entry, &follower->packets)
        free(entry->value);
    map_deinit(&follower->devices);
    map_deinit(&follower->packets);
    gap_sweep_deinit(&follower->gaps);
    net_polls_deinit(&follower->polls);
}

static int compare_devices(const void *first, const void *second)
{
    const struct net_device *a = first, *b = second;
    int order = COMPARE(b->received + b->transmitted, a->received + a->transmitted);
    return order ? order : text_compare(a->name, b->name);
}

static struct error *finish(struct follower *follower)
{
    MAP_EACH(entry, &follower->devices) {
        struct device *device = entry->value;
        for (enum net_stage stage = 0; stage < STAGE_COUNT; stage++)
            TRY(latencies_measure(device->stages[stage].items, device->stages[stage].count,
                                  &device->row.stages[stage]));
        if (device->row.received || device->row.transmitted)
            TRY_ALLOC(VECTOR_PUSH(&follower->table->devices, device->row));
    }
    VECTOR_SORT(&follower->table->devices, compare_devices);
    return NULL;
}

struct error *netdev_table_init(struct netdev_table *table, const struct trace_scope *scope)
{
    *table = (struct netdev_table){0};
    const struct trace *trace = scope->trace;
    TRY(profile_create(&table->names));
    CLEANUP(follower_deinit)
    struct follower follower = {
        table,
        scope,
        .sees_starts = trace_find_type(trace, "net_dev_start_xmit"),
    };
    TRY(gap_sweep_init(&follower.gaps, trace));
    TRY(net_polls_init(&follower.polls, trace));
    TRY(net_follow_events(&follower));
    return finish(&follower);
}

void netdev_table_deinit(struct netdev_table *table)
{
    vector_deinit(&table->devices);
    vector_deinit(&table->absent);
    profile_destroy_pointer(&table->names);
}
