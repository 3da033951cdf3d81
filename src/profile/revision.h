/* Lines and inlined calls that reach a location after it has been named by its symbol. */
#pragma once

#include "profile/profile.h"

/*
 * Whether the function that DWARF describes is another than the symbol's, as when a linker has folded two into one.
 * The lines are then those of the described one, and would be wrong under the symbol's name.
 */
bool revision_renames(struct text symbol, struct text described);

/*
 * Gives a location a chain from DWARF, outermost first, unless it has a longer one. But for revision_renames(), the
 * outermost keeps its name, since a symbol table has a function's public one; the chain may lack a name there.
 */
MUST_CHECK struct error *profile_revise_location(struct profile *profile, uint32_t location,
                                                 const struct profile_symbol *symbols, size_t count);

/* Revises every code location for which there is a LOCATION_REVISION with the same binary and address. */
MUST_CHECK struct error *profile_apply_revisions(struct profile *profile);
