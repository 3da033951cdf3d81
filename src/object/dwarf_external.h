/* DWARF that lies in other files: split units, in .dwo files or a .dwp package, and what dwz has moved out. */
#pragma once

#include "object/dwarf_unit.h"

/* Zeroed but for the first two fields, it has opened nothing. */
struct dwarf_external {
    struct dwarf_context *context;
    struct dwarf_places places;

    struct elf_file *shared_elf, *package_elf;
    struct dwarf_file shared, package;
    bool package_was_sought;
    struct map splits; /* by id */
    uint64_t bytes;    /* of all that has been read from these files */
};

void dwarf_external_deinit(struct dwarf_external *external);

/* The file that the .gnu_debugaltlink of `elf` names, or NULL. Once only. */
struct dwarf_file *dwarf_external_shared(struct dwarf_external *external, struct elf_file *elf);

/* The open unit for which `skeleton` stands, or NULL. `directory` and `name` are the skeleton's. Once for each. */
struct dwarf_unit *dwarf_external_split(struct dwarf_external *external, const struct dwarf_unit *skeleton,
                                        struct text directory, struct text name);
