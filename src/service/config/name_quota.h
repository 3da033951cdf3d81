/* Bounds the service names that processes choose for themselves, since a server keeps a series for each. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/map.h"
#include "base/text.h"

enum {
    NAME_QUOTA_PLACES = 500
};

#define NAME_QUOTA_IDLE_NS (3600 * SECOND_NS) /* after which a name gives up its place */

/* A zeroed quota is empty. */
struct name_quota {
    struct map last_uses; /* by a hash of the name */
    uint64_t next_sweep_ns;
};

void name_quota_deinit(struct name_quota *quota);

/* Replaces the name by OTHER_SERVICES if it has no place and none is free. */
MUST_CHECK struct error *name_quota_apply(struct name_quota *quota, uint64_t now_ns, struct text *name);
