/*
 * Giving a profile's locations their files, lines and inlined calls, from one binary's DWARF or, for Go code, from
 * Go's own table. One thread at a time.
 */
#pragma once

#include "object/dwarf.h"
#include "profile/profile.h"

struct source_namer;

/*
 * Reads only headers, and gives NULL if neither file has DWARF nor is Go. Either may be NULL. `path` and `root_fd` are
 * as in struct dwarf_places. Only `search` must outlive the namer.
 */
MUST_CHECK struct error *source_namer_create(const struct elf_file *file, const struct elf_file *debug_file,
                                             const struct debug_search *search, const char *path, int root_fd,
                                             struct source_namer **ret);
void source_namer_destroy(struct source_namer *namer);
DEFINE_CLEANUP(struct source_namer, source_namer_destroy)

/* See struct dwarf_places. It counts from the next time that the DWARF is loaded, and must outlive the namer. */
void source_namer_set_spare(struct source_namer *namer, struct elf_file **spare);

/* As profile_revise_location(). The first call takes time in proportion to source_namer_bytes(). */
MUST_CHECK struct error *source_namer_name(struct source_namer *namer, struct profile *profile, uint32_t location);

/* If not, naming the address is quick and takes no memory. */
bool source_namer_needs_dwarf(const struct source_namer *namer, uint64_t elf_vaddr);

/* As dwarf_find(), for what the model does not keep. */
MUST_CHECK struct error *source_namer_find(struct source_namer *namer, uint64_t elf_vaddr,
                                           const struct source_frame **frames_ret, size_t *count_ret);

/* The size of the DWARF, expanded. It grows as other files turn out to be needed. */
uint64_t source_namer_bytes(const struct source_namer *namer);

/* Whether all of that is in its own file, uncompressed. */
bool source_namer_reads_in_place(const struct source_namer *namer);

/* As elf_file_release_pages(). */
void source_namer_release_pages(const struct source_namer *namer);

/* The file that has the DWARF, or else the binary. */
const struct elf_file *source_namer_file(const struct source_namer *namer);

/* As dwarf_problem(). */
const char *source_namer_problem(const struct source_namer *namer);

/* Forgets all that has been read, to give the memory back. */
MUST_CHECK struct error *source_namer_unload(struct source_namer *namer);
