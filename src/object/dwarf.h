/*
 * From an address to its source line and the chain of inlined calls, by DWARF 2 to 5. A compilation unit is indexed
 * when an address first falls in it. All of it is untrusted: damage costs the names that it touches, and all the calls
 * together take time and memory in proportion to the size of the debug information. One thread at a time.
 */
#pragma once

#include "base/buffer.h"
#include "object/dwarf_places.h"

/* A longer chain of inlined calls counts as damage. */
#define DWARF_MAX_FRAMES 1024

struct dwarf;

/* The texts live as long as the reader. Whatever is unknown is empty or 0. */
struct source_frame {
    struct text name;    /* the linkage name, which is mangled, or else the plain one */
    struct text path[3]; /* parts, for source_frame_append_path(); the last is empty if the file is unknown */
    uint32_t line, column, discriminator;
    struct dwarf_unit *unit; /* with the offset, for dwarf_readable_name() */
    uint64_t entry_offset;
};

/* The size of a file's DWARF once it is expanded, as its headers state it; 0 if it has none, or is NULL. */
uint64_t dwarf_stated_bytes(const struct elf_file *file);

/* Likewise for the file that dwz has made it share, if that is to be had without a download. */
uint64_t dwarf_shared_stated_bytes(struct elf_file *file, const struct dwarf_places *places);

/*
 * Reads the DWARF of `file` or, if that has none, of `debug_file`. Either may be NULL. They and `search`, which serves
 * for dwz's shared file, must outlive the reader. Absent or damaged DWARF gives fewer frames, not an error.
 */
MUST_CHECK struct error *dwarf_create(struct elf_file *file, struct elf_file *debug_file,
                                      const struct debug_search *search, struct dwarf **ret);

/* Likewise for the DWARF of `file` alone, with more say in where its other files are. `places` is copied. */
MUST_CHECK struct error *dwarf_create_at(struct elf_file *file, const struct dwarf_places *places, struct dwarf **ret);
void dwarf_destroy(struct dwarf *dwarf);
DEFINE_CLEANUP(struct dwarf, dwarf_destroy)

/*
 * The number of frames at `elf_vaddr`, which are valid until the next call. The first is the innermost, and has the
 * address's own line; each of the others has the line of its call to the one before. The last is the function that
 * holds the code. Where only the line is known, there is one frame, without a name.
 */
size_t dwarf_find(struct dwarf *dwarf, uint64_t elf_vaddr, const struct source_frame **frames_ret);

/* A frame's mangled name or, failing that, its name as the source would have it: "store::Cache<long>::get". */
struct text dwarf_readable_name(struct dwarf *dwarf, const struct source_frame *frame);

/*
 * Whether an inlined frame is only a part of its caller. GCC splits a function's slow path off, and if it then inlines
 * that again, describes it as a call of the function by itself, at its own declaration.
 */
bool source_frame_is_part_of(const struct source_frame *frame, const struct source_frame *caller);

/* The line at which a frame's function is declared, or 0. */
uint32_t source_frame_declared_line(const struct source_frame *frame);

/* Whether clang made a frame's unit, or a compiler that passes for it, as rustc does. */
bool source_frame_is_by_llvm(const struct source_frame *frame);

/* The size of the DWARF that has been taken from other files so far. */
uint64_t dwarf_external_bytes(const struct dwarf *dwarf);

/* The first reason for which names have been lost so far, or NULL. It may quote outside bytes. */
const char *dwarf_problem(const struct dwarf *dwarf);

void source_frame_append_path(const struct source_frame *frame, struct buffer *path);
