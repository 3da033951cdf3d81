/*
 * The one recording that a configuration's profilers share, and the periods that each of them cuts from it. Times here
 * are CLOCK_MONOTONIC's.
 */
#pragma once

#include "object/debug_file.h"
#include "service/agent/accounts.h"
#include "service/agent/outlets.h"
#include "service/agent/troubles.h"

struct recording;

struct recording_settings {
    const struct debug_search *search;
    uint64_t dwarf_budget_bytes;

    /* Where periods go. */
    struct outlets *outlets;
    struct accounts *accounts;
    struct troubles *troubles;
};

/* Gets ready to sample. What it is given must outlive the recording, or its use. */
MUST_CHECK struct error *recording_create(struct config *config, const struct recording_settings *settings,
                                          struct recording **ret);
void recording_destroy(struct recording *recording);
DEFINE_CLEANUP(struct recording, recording_destroy)

/* See recorder_advice(). */
const char *recording_advice(const struct recording *recording);

MUST_CHECK struct error *recording_start(struct recording *recording);

/* Whether a configuration has the same profilers, with the same rates, waits and intervals. */
bool recording_suits(const struct recording *recording, const struct config *config);

/* Goes on under a configuration that it suits, after recording_send_all(). */
void recording_use(struct recording *recording, struct config *config);

/* When recording_attend() should next be called at the latest. It should also be once `*fd_ret` is readable, if not -1.
 */
uint64_t recording_next_ns(const struct recording *recording, int *fd_ret);

/* Sends the periods that are due, and has processes judged again. What fails goes to the troubles. */
void recording_attend(struct recording *recording);

/* Sends all that has settled, due or not. */
void recording_send_all(struct recording *recording);

/* Whether it had failed when it was last attended to. */
bool recording_has_ended(const struct recording *recording);

/* Ends it, so that everything settles. An error that had ended it goes to the troubles. */
void recording_stop(struct recording *recording);

void recording_expose(struct recording *recording, struct buffer *page);
