/* Giving a profile's locations their function names. */
#pragma once

#include "object/debug_file.h"
#include "object/symbols.h"
#include "profile/profile.h"
#include "unwind/module.h"

/* Takes a binary's path and its problem. */
#define NAMING_WARNING_FORMAT "%s: some names or lines are missing: %s"

/* Names the addresses of one binary. One thread at a time. */
struct namer;

/* Any of the three may be NULL. They are borrowed, and must outlive the namer. */
MUST_CHECK struct error *namer_create(struct elf_file *file, struct elf_file *debug_file, struct unwind_module *module,
                                      struct namer **ret);
void namer_destroy(struct namer *namer);
DEFINE_CLEANUP(struct namer, namer_destroy)

/* Whether neither file had a full symbol table. */
bool namer_stripped(const struct namer *namer);

/*
 * Names a location by its address. Without a symbol it gets the start of its FDE, so that a function without a name
 * is still one frame; without that too it is left as it is.
 */
MUST_CHECK struct error *namer_name(struct namer *namer, struct profile *profile, uint32_t location);

/* The variable that holds `elf_vaddr`; its name is empty if there is none. The first call builds the table. */
MUST_CHECK struct error *namer_find_data(struct namer *namer, uint64_t elf_vaddr, struct symbol *ret);

/*
 * Adds the names, lines and inlined calls that a profile which was read lacks, from the files that `search` finds for
 * its build ids. What the profile has is kept, and a file that will not do becomes its binary's `problem`.
 * An empty search does nothing, so that a profile reads the same on every machine.
 */
MUST_CHECK struct error *naming_complete(struct profile *profile, const struct debug_search *search);

/* Likewise for one row of the binaries, or all for 0, and also with an empty search. */
MUST_CHECK struct error *naming_complete_binary(struct profile *profile, uint32_t binary,
                                                const struct debug_search *search);
