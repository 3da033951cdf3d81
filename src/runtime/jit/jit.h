/* Any JIT compiler that writes /tmp/perf-PID.map or a jitdump. A kind for one such compiler can build on this. */
#pragma once

#include "runtime/jit/sources.h"
#include "runtime/runtime.h"

struct jit {
    struct runtime runtime;
    struct jit_sources *sources;
    struct jit_sources *inherited; /* the parent's, which name the code that was there at the fork; or NULL */
    uint64_t forked_ns;
    const char *without_names; /* the advice for code that nothing names */
    bool may_revise;

    struct map open_tickets; /* struct ticket by address: the latest of those that are not settled */
    VECTOR(struct ticket *) tickets;
    uint64_t issued_count;
    uint64_t frame_count, unnamed_count;
};

extern const struct runtime_kind jit_runtime;

/* `jit` is zeroed, and must be deinitialised even on failure. */
MUST_CHECK struct error *jit_init(struct jit *jit, const struct runtime_site *site, struct jit_dialect dialect);
void jit_deinit(struct jit *jit);

/* As in struct runtime_kind. */
MUST_CHECK struct error *jit_notice(struct runtime *runtime, const char *path);
MUST_CHECK struct error *jit_weave(struct runtime *runtime, const struct runtime_sample *sample, struct weave *weave);
MUST_CHECK struct error *jit_settle(struct runtime *runtime, bool is_last, struct weave *weave);
