/* Whether a futex is a lock, a condition or a join, and who holds it. */
#pragma once

#include "record/wait_verdict.h"
#include "record/waiting_call.h"

/* The arguments are read only if `call` is one that waits for a single futex. */
struct wait_verdict futex_verdict_of(enum waiting_call call, const uint64_t *arguments,
                                     const struct stack_clues *clues);

/* The thread that is waited for, by the waiter's own numbering; 0 unless the FUTEX_WORDS `words` show it for certain.
 */
uint32_t futex_owner(const struct wait_verdict *verdict, const uint32_t *words);
