/* The requests and replies of the methods that are answered. */
#pragma once

#include "service/message.h"
#include "service/querier_schema.h"

extern const struct message_type empty_message;
extern const struct message_type types_request, names_request, values_request, sets_request, stacks_request,
    merge_request, totals_request, diff_request;
extern const struct message_type types_reply, names_reply, sets_reply, stacks_reply, pprof_message, totals_reply,
    stats_reply, features_reply;
