/* The part of a replay that adds samples. */
#pragma once

#include "format/perf_data/replay.h"

MUST_CHECK struct error *replay_sample(struct replay *replay, const struct data_record *record);

/* Since Linux 6.19, the user's part of a chain may follow when the thread leaves the kernel. */
MUST_CHECK struct error *replay_deferred_chain(struct replay *replay, const struct data_record *record, uint32_t tid);

void replay_samples_deinit(struct replay *replay);
