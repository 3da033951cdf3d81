/* Words what befalls a sender, and sees to it that lasting trouble does not flood the log. One thread at a time. */
#pragma once

#include "service/push/spool.h"
#include "service/push/verdict.h"

enum report_topic {
    REPORT_FAILING,
    REPORT_REFUSED,
    REPORT_DISK,
    REPORT_EVICTED,
    REPORT_DAMAGED,
    REPORT_LABELS,
    REPORT_TOPIC_COUNT
};

/* The first three members are set, and the rest zeroed. */
struct reporter {
    const struct endpoint *endpoint;
    void (*note)(void *context, const char *line); /* or NULL */
    void *context;
    uint64_t quiet_until_ns[REPORT_TOPIC_COUNT];
    enum verdict failure; /* the last that was told; VERDICT_ACCEPTED once its end has been */
    uint64_t untold_refusals;
    struct spool_state told;
};

void reporter_accepted(struct reporter *reporter);
void reporter_failing(struct reporter *reporter, enum verdict verdict, const char *cause);
void reporter_refused(struct reporter *reporter, const char *cause);

/* `flush_error` may be NULL. */
void reporter_spool(struct reporter *reporter, struct spool_state state, const struct error *flush_error);

void reporter_surplus_labels(struct reporter *reporter, const char *service, size_t surplus);
void reporter_swept(struct reporter *reporter, size_t files);
