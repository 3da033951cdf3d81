/* One unit's functions and inlined calls, by address. */
#pragma once

#include "object/dwarf_lines.h"

#define SCOPE_NONE UINT32_MAX

struct dwarf_scope {
    uint64_t entry_offset;
    struct text name; /* its bytes are NULL until dwarf_scope_name() has looked */
    uint32_t caller;  /* an earlier scope, or SCOPE_NONE for a function that is not inlined */
    uint32_t depth;   /* how many callers there are */
    uint32_t call_file, call_line, call_column, call_discriminator;
};

/* A zeroed table is empty. */
struct dwarf_scopes {
    struct dwarf_unit *unit;
    VECTOR(struct dwarf_scope) all;
    struct spans spans; /* to the innermost scope */

    /* Only while the unit is being read. */
    const struct dwarf_lines *lines;
    struct map functions; /* the offsets of their entries, by their first addresses */
};

/* The unit is open. Damage leaves the table empty, since a part of it would give chains that are too short. */
void dwarf_scopes_init(struct dwarf_scopes *scopes, struct dwarf_unit *unit, const struct dwarf_lines *lines);
void dwarf_scopes_deinit(struct dwarf_scopes *scopes);

struct text dwarf_scope_name(const struct dwarf_scopes *scopes, struct dwarf_scope *scope);

/* The line that declares the function at `offset`, or the one that is called there; 0 if that is not known. */
uint64_t dwarf_declared_line(struct dwarf_unit *unit, uint64_t offset);

/* How far `line` is from there; UINT64_MAX if that is not known. */
uint64_t dwarf_lines_from_declaration(struct dwarf_unit *unit, uint64_t offset, uint64_t line);
