/*
 * Carries a walk on with the CPU's records of the calls that have not returned. They can be stale, since longjmp and
 * exceptions leave a function without a return, so they are used only where they agree with all that was walked.
 */
#pragma once

#include "record/finish.h"

enum call_join {
    CALLS_NOT_JOINED,
    CALLS_UNCONFIRMED,
    CALLS_CONFIRMED, /* by the copy of the stack; or where that is used up, by at least one caller in common */
};

/* Appends the callers that a stack lacks, without their mappings. */
enum call_join call_records_join(const struct raw_sample *sample, struct user_stack *stack);
