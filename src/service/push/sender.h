/*
 * Takes profiles for one endpoint, keeps them in a spool on disk, and pushes them from there on a thread of its own,
 * mostly oldest first (schedule.h). A profile leaves the spool when it has been accepted, has been refused for good, or
 * must make room.
 */
#pragma once

#include "analysis/view.h"
#include "service/push/endpoint.h"

struct sender;

struct sender_settings {
    const struct endpoint *endpoint; /* copied */
    const char *storage_path;        /* the spool is a folder in it, named after the endpoint, and made if need be */
    uint64_t max_spool_bytes;

    /* Gets a line when the endpoint begins to fail, recovers or refuses a profile. It is called on any thread, and must
     * not call the sender. */
    void (*note)(void *context, const char *line);
    void *context;
};

/* Begins with what an earlier sender left in the spool. */
MUST_CHECK struct error *sender_create(const struct sender_settings *settings, struct sender **ret);

/* Goes on emptying the spool for `patience_ns` at most, and not past the point of backing off. The rest stays there. */
void sender_stop(struct sender *sender, uint64_t patience_ns);
void sender_destroy(struct sender *sender);
DEFINE_CLEANUP(struct sender, sender_destroy)

/*
 * Adds one series' profile of one period. The view's profile has a start and a duration, and one metric, "cpu" or
 * "wait", all of which is sent; the view gives the names. The labels say nothing of the kind. It is split to fit the
 * receiver's limits.
 */
MUST_CHECK struct error *sender_add(struct sender *sender, const struct label_set *labels, const struct view *view);

/* Puts what has been added on disk, and wakes the thread. If the disk is full, a bounded part is kept in memory. */
void sender_flush(struct sender *sender);

struct sender_state {
    uint64_t spool_bytes, spool_profiles;
    uint64_t sent_profiles, sent_bytes, failed_tries;
    uint64_t refused_profiles, dropped_profiles; /* by the receiver; for lack of room, or damaged */
    uint64_t last_success_unix_ns;
};

struct sender_state sender_state(struct sender *sender);
