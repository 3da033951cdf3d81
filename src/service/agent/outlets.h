/* The senders for a configuration's endpoints, which outlast a reload that leaves their endpoint as it was. */
#pragma once

#include "service/config/config.h"
#include "service/push/sender.h"

struct outlet {
    struct endpoint endpoint;
    char *name; /* for /metrics, and like no other outlet's */
    struct sender *sender;
};

/* Zero but for `settings`, whose endpoint is not used, at the start. */
struct outlets {
    struct sender_settings settings;
    VECTOR(struct outlet) outlets;
};

/* Spools stay on disk. */
void outlets_deinit(struct outlets *outlets);

/*
 * Endpoints that differ only in a token or the like would contend for one spool. This names each of those after its
 * writer and its place there, so that it finds its own spool again whatever the order of the writers.
 */
MUST_CHECK struct error *outlets_tell_apart(struct config *config);

/* Leaves one outlet for each different endpoint. After a failure some are missing, and it may be called again. */
MUST_CHECK struct error *outlets_arrange(struct outlets *outlets, const struct config *config);

/* Gives a profile to each endpoint of a writer, under the writer's labels too. One failure does not stop the others. */
MUST_CHECK struct error *outlets_add(struct outlets *outlets, const struct config_writer *writer,
                                     const struct label_set *labels, const struct view *view);

void outlets_flush(struct outlets *outlets);

/* Lets the senders go on for `patience_ns` in all. */
void outlets_stop(struct outlets *outlets, uint64_t patience_ns);

void outlets_expose(struct outlets *outlets, struct buffer *page);
