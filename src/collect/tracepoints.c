#include "collect/tracepoints.h"

#include <stdio.h>

#include "collect/tracefs.h"

struct error *tracepoints_find(const char *pattern, struct pmu_tracepoints *found)
{
    AUTO_CLOSE int root_fd = -1;
    TRY(tracefs_open(&root_fd));
    CLEANUP(tracepoint_list_deinit) struct tracepoint_list all = {0};
    TRY(tracepoint_list_read(&all, root_fd));
    VECTOR_EACH(point, &all.points) {
        if (!tracepoint_matches(point, pattern))
            continue;
        struct pmu_tracepoint match;
        snprintf(match.name, sizeof(match.name), "%s:%s", point->system, point->name);
        TRY(tracepoint_read_id(point, root_fd, &match.id));
        TRY_ALLOC(VECTOR_PUSH(&found->points, match));
    }
    return NULL;
}
