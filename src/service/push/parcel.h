/* Turns a profile into the bodies of requests, each within the limits that Pyroscope has by default. */
#pragma once

#include "analysis/view.h"
#include "service/push/client.h"

enum {
    PARCEL_MAX_STACKS = 16000,
    PARCEL_MAX_DEPTH = 1000,
    PARCEL_MAX_PROFILE_BYTES = 1 * MIB, /* uncompressed: half of the burst of its rate limit, which senders share */
    PARCEL_MAX_LABELS = 26,             /* of 30; the protocols and the receiver add up to four */
    PARCEL_MAX_NAME_BYTES = 1024,
    PARCEL_MAX_VALUE_BYTES = 2048,
};

/*
 * Fills an empty set with the labels as they can be sent: without those that begin with "__", in UTF-8, cut to the
 * limits, and with a service's name. Sets `*surplus_ret` to how many were left out for being too many.
 */
MUST_CHECK struct error *parcel_fit_labels(const struct label_set *labels, struct label_set *fitted,
                                           size_t *surplus_ret);

typedef struct error *parcel_taker(void *context, struct text body);

/*
 * Calls `take` for each body, of which there is none for a profile without weight. The labels have been fitted. See
 * sender_add() for the view.
 */
MUST_CHECK struct error *parcel_pack(enum endpoint_protocol protocol, const struct label_set *labels,
                                     const struct view *view, parcel_taker *take, void *context);

/* The request that delivers a body. */
struct client_request parcel_request(enum endpoint_protocol protocol, struct text body);
