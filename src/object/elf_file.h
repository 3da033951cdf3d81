/*
 * An untrusted ELF file, mapped read-only. Every range that it gives lies within the file. If the file shrinks while
 * it is mapped, the missing pages read as zeroes. Any number of threads may use one file at once.
 */
#pragma once

#include <elf.h>

#include "base/error.h"

struct elf_file;

struct elf_section {
    const uint8_t *bytes;
    size_t size;
    uint64_t elf_vaddr;
};

/*
 * Takes over `fd`, even on failure, and keeps it until the file is closed. Accepts regular, 64-bit, little-endian
 * files. `path` is for messages.
 */
MUST_CHECK struct error *elf_file_adopt(int fd, const char *path, struct elf_file **ret);

/* Never blocks on a FIFO, nor opens a device. */
MUST_CHECK struct error *elf_file_open(const char *path, struct elf_file **ret);

/* Likewise for the file behind an O_PATH descriptor, which stays the caller's. */
MUST_CHECK struct error *elf_file_open_handle(int handle, const char *path, struct elf_file **ret);

/* The file at `path` within the folder `root_fd`, which is never left, or on this machine for -1. NULL on failure. */
struct elf_file *elf_file_open_within(int root_fd, const char *path);

/* The same file with a life of its own, and with no section expanded. */
MUST_CHECK struct error *elf_file_duplicate(const struct elf_file *file, struct elf_file **ret);

/* An image in memory, which must outlive the file. */
MUST_CHECK struct error *elf_file_from_memory(const void *bytes, size_t size, const char *path, struct elf_file **ret);

/* Likewise, but takes over `bytes`, even on failure, and frees them when the file is closed. */
MUST_CHECK struct error *elf_file_adopt_memory(void *bytes, size_t size, const char *path, struct elf_file **ret);

/* The vDSO of this process, which is that of every 64-bit process on this kernel. */
MUST_CHECK struct error *elf_file_open_vdso(struct elf_file **ret);

void elf_file_close(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file, elf_file_close)

const char *elf_file_path(const struct elf_file *file);
const Elf64_Ehdr *elf_file_header(const struct elf_file *file);

/* The whole file. */
struct elf_section elf_file_contents(const struct elf_file *file);

/* In hexadecimal; empty if there is none. Found by program header or by section. */
const char *elf_file_build_id(const struct elf_file *file);

/* Whether the file has been written to or cut since it was opened, so that nothing read from it can be trusted. */
bool elf_file_changed(const struct elf_file *file);

/* Whether its path leads to this very file on this machine. */
bool elf_file_is_at_its_path(const struct elf_file *file);

/* Whether two are one file on disk, which has not changed since either was opened. */
bool elf_file_is_same(const struct elf_file *a, const struct elf_file *b);

/* Whether its headers describe parts that lie past its end, as in a download that stopped early. */
bool elf_file_incomplete(const struct elf_file *file);

/* Gives the pages that have been read back to the page cache. Pointers into the file stay valid. */
void elf_file_release_pages(const struct elf_file *file);

/* Copies of all the program headers, and of all the section headers. The ranges in them are not checked. */
const Elf64_Phdr *elf_file_segments(const struct elf_file *file, size_t *count_ret);
const Elf64_Shdr *elf_file_sections(const struct elf_file *file, size_t *count_ret);

/* The first program header of this type, or NULL. */
const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);

/* A section's bytes, decompressed on first use. False if it is absent, has no bytes in the file, or is damaged. */
bool elf_file_section(struct elf_file *file, const char *name, struct elf_section *ret);
bool elf_file_section_at(struct elf_file *file, size_t index, struct elf_section *ret);

/* Likewise, but never slow: a compressed section counts as absent. */
bool elf_file_stored_section(struct elf_file *file, const char *name, struct elf_section *ret);

/* The size of a section once it is expanded, as its headers state it; 0 if there is none. */
uint64_t elf_file_stated_bytes(const struct elf_file *file, const char *name);
bool elf_file_is_compressed(const struct elf_file *file, const char *name);

/* The bytes from `elf_vaddr` to the end of the loadable segment that holds it. */
bool elf_file_bytes_at(const struct elf_file *file, uint64_t elf_vaddr, struct elf_section *ret);

/* Whether it is a shared library, even one that can be run, rather than a program. */
bool elf_file_is_library(const struct elf_file *file);

/* Whether `elf_vaddr` lies in an executable segment. */
bool elf_file_is_code(const struct elf_file *file, uint64_t elf_vaddr);

/* Whether `elf_vaddr` lies in a writable segment, or in the zeroed memory at its end. */
bool elf_file_is_data(const struct elf_file *file, uint64_t elf_vaddr);

/* The ELF virtual address of the first byte of an executable mapping of `size` bytes from `file_offset`. */
bool elf_file_mapping_vaddr(const struct elf_file *file, uint64_t file_offset, uint64_t size, uint64_t *ret);
