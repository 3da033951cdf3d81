/* Giving a profile's locations their files, lines and inlined calls, from one binary's DWARF. One thread at a time. */
#pragma once

#include "object/debug_file.h"
#include "profile/profile.h"

struct source_namer;

/* Gives NULL if neither file has DWARF. Either may be NULL. They and `search` must outlive the namer. */
MUST_CHECK struct error *source_namer_create(struct elf_file *file, struct elf_file *debug_file,
                                             const struct debug_search *search, struct source_namer **ret);
void source_namer_destroy(struct source_namer *namer);
DEFINE_CLEANUP(struct source_namer, source_namer_destroy)

/* The location has one symbol at most. That name stays, since a symbol table has a function's public one. */
MUST_CHECK struct error *source_namer_name(struct source_namer *namer, struct profile *profile, uint32_t location);
