/*
 * Language runtimes build their locks and joins out of conditions and semaphores. The frames further out than the C
 * library's say which it is.
 */
#pragma once

#include "profile/profile.h"
#include "record/name_clue.h"

enum {
    PURPOSE_FRAMES = 16 /* how far from the wait they can be */
};

/* CLUE_NONE, CLUE_SLEEP, CLUE_CONDITION, CLUE_CHILD or that of some lock. */
enum name_clue wait_purpose_of(const struct profile *profile, const struct profile_location *location);

/* Takes in one more frame, from the innermost outwards. */
enum name_clue wait_purpose_join(enum name_clue inner, enum name_clue outer);
