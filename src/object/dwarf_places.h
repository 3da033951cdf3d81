/* Where to look for the other files that a binary's DWARF names: .dwo files, a .dwp package, and dwz's shared file. */
#pragma once

#include "base/text.h"
#include "object/debug_file.h"

struct dwarf_places {
    const struct debug_search *search;
    const char *binary_path; /* as the program that ran it knew it */
    int root_fd;             /* of that program, if it is not this machine's; otherwise -1 */
    bool searches_host;      /* false for DWARF that came from within that root: its paths must not lead out */
    bool reads_locations;    /* of variables, for dwarf_data.h */

    /*
     * NULL, or where readers that follow one another leave the largest of dwz's shared files that they have expanded,
     * so that the next need not do it again. Its owner closes the last.
     */
    struct elf_file **spare;
};

/*
 * Opens the next file that may be the one at `path`, or gives NULL if there are no more. `*next` starts at 0. It is
 * for the caller to check that the file belongs to the binary.
 */
struct elf_file *dwarf_places_open(const struct dwarf_places *places, const char *path, size_t *next);
