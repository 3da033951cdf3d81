/*
 * The scheduler's events as a profile of waits or tallies, so that the analyses of recordings serve for traces too. A
 * thread whose process is not known stands for one of its own.
 */
#pragma once

#include "analysis/trace/scheduling.h"
#include "analysis/trace/scope.h"

/* Refers to its source, which must outlive it. A zeroed one may be given to derived_deinit(). */
struct derived {
    const struct profile *source;
    struct profile *profile; /* has no trace */
    struct scheduling scheduling;
    bool *thread_rows;
};

void derived_deinit(struct derived *derived);

/* Whether its trace is the better source of waits: it has them all, where a recording has a sample of the short ones.
 */
bool derived_waits_are_best(const struct profile *profile, const struct selection *selection);

/*
 * The source has a trace. Any waits that it has recorded are left out, but lend their stacks. Without those, there are
 * only the waits for a CPU, the stops, and the sleeps whose wake-up was not seen.
 */
MUST_CHECK struct error *derived_init_waits(struct derived *derived, const struct profile *source);

/*
 * A partial trace has the migrations that its threads caused, and not those that they underwent. There, as without
 * sched_migrate_task, a migration is a thread that runs on another CPU than before.
 */
bool derived_migrations_are_of_switches(const struct trace *trace);

/* Has those that the scope chooses. */
MUST_CHECK struct error *derived_init_migrations(struct derived *derived, const struct trace_scope *scope);

/* Gives what the scope chooses as a selection, which lasts as long as `derived`. Call it once. */
MUST_CHECK struct error *derived_select(struct derived *derived, const struct trace_scope *scope,
                                        struct selection *ret);
