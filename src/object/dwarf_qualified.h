/*
 * Names as the source has them. GCC gives no linkage name to a lambda, or to anything else that other units cannot
 * see, and the plain name alone, such as "operator()", says little. The entries around it have the rest.
 */
#pragma once

#include "object/dwarf_unit.h"

/* A zeroed one is ready. */
struct dwarf_qualifier {
    struct map units; /* by address */
};

void dwarf_qualifier_deinit(struct dwarf_qualifier *qualifier);

/* For the function or inlined call at this offset. Empty if there is no better name than dwarf_scope_name() gives. */
struct text dwarf_qualify(struct dwarf_qualifier *qualifier, struct dwarf_unit *unit, uint64_t entry_offset);
