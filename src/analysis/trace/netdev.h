/* How long packets took over each stage between a device and a program. */
#pragma once

#include "analysis/latencies.h"
#include "analysis/trace/scope.h"

enum net_stage {
    STAGE_INTERRUPT, /* from the handler that raised the soft interrupt until that began */
    STAGE_POLL,      /* from then until netif_receive_skb */
    STAGE_BACKLOG,   /* or, without NAPI, from netif_rx until then */
    STAGE_COPY,      /* from netif_receive_skb until it was first copied to a program */
    STAGE_FREE,      /* or until it was freed without that */
    STAGE_RECEIVE,   /* from the first of these that was seen until the copy */

    STAGE_QUEUE,            /* from net_dev_queue until net_dev_start_xmit */
    STAGE_DRIVER,           /* from then until net_dev_xmit */
    STAGE_QUEUE_AND_DRIVER, /* both, where the event between them was not recorded */
    STAGE_COMPLETION,       /* from net_dev_xmit until it was freed */
    STAGE_COUNT
};

struct net_device {
    struct text name;
    uint64_t received, transmitted;
    uint64_t incomplete_received, incomplete_transmitted; /* packets of which a part was not seen */
    struct latencies stages[STAGE_COUNT];
};

/* A zeroed table may be given to netdev_table_deinit(). */
struct netdev_table {
    VECTOR(struct net_device) devices; /* most packets first */
    VECTOR(const char *) absent;       /* the events that would have given further stages */
    uint64_t reused_count;             /* of the buffers that came again without having been seen freed */
    struct profile *names;             /* owns the texts */
};

/* Has the packets whose first event the scope chooses. */
MUST_CHECK struct error *netdev_table_init(struct netdev_table *table, const struct trace_scope *scope);
void netdev_table_deinit(struct netdev_table *table);
