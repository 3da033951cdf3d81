/* Failures that the agent lives through: all are counted, and ever fewer are told. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

enum trouble_kind {
    TROUBLE_DISCOVERY,
    TROUBLE_RECORDING,
    TROUBLE_PROFILES,
    TROUBLE_LOSSES,
    TROUBLE_COUNT
};

enum {
    TROUBLES_MAX_BINARIES = 20,
    TROUBLES_MAX_ADVICE = 256,
};

struct trouble {
    uint64_t count, untold;
    uint64_t last_ns, told_ns, silence_ns;
};

/* Zero but for the first two members at the start. */
struct troubles {
    void (*note)(void *context, const char *line);
    void *context;
    struct trouble kinds[TROUBLE_COUNT];
    uint64_t binaries[TROUBLES_MAX_BINARIES]; /* hashes of the paths that have been told of */
    size_t binary_count;
    uint64_t advice[TROUBLES_MAX_ADVICE]; /* likewise, of lines */
    size_t advice_count;
};

/*
 * Takes over `error`, which may be NULL. After a line there is silence on its kind for a minute, then two, then four,
 * until that kind has not happened for a day.
 */
void troubles_add(struct troubles *troubles, enum trouble_kind kind, struct error *error, uint64_t now_ns);

/* Tells of each binary that has lost names, once, and of no more than TROUBLES_MAX_BINARIES. */
void troubles_add_binaries(struct troubles *troubles, const struct profile *profile);

/* Tells each line of the runtimes' advice once. */
void troubles_add_advice(struct troubles *troubles, const struct profile *profile);

void troubles_expose(const struct troubles *troubles, struct buffer *page);
