/*
 * Dropping what is too old or has no room, and rolling up, in transactions short enough for pushes to pass between.
 * Entries go in the order of their arrival: that empties whole pages, ends the generations of the dictionary one after
 * another, and keeps a host with a wrong clock from deciding what is oldest.
 */
#pragma once

#include "service/store/writer.h"

/* Evicts until any one transaction fits within the limit of the disk. */
MUST_CHECK struct error *upkeep_make_room(struct writer *writer);

/* Does a little of what is due. `idle_ret` is set if nothing was. */
MUST_CHECK struct error *upkeep_step(struct writer *writer, bool *idle_ret);
