#include "object/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/guarded_map.h"
#include "base/vector.h"
#include "object/elf_compressed.h"

enum {
    SEGMENT_LIMIT = 4096,    /* more is an error; the kernel runs no program with above 1,170 */
    SECTION_LIMIT = 1 << 18, /* a file with more is read as if it had none */
    NOTES_LIMIT = 4096,      /* looked at in all, in search of the build id */
    BUILD_ID_LIMIT_BYTES = 64,
};

#define GNU_COMPRESSED_PREFIX ".zdebug_" /* in place of ".debug_", from before SHF_COMPRESSED */

struct expanded_section {
    size_t index;
    uint8_t *bytes; /* NULL if it could not be expanded */
    size_t size;
};

struct elf_file {
    char *path;
    const uint8_t *bytes;
    size_t size;

    int fd; /* -1, and no map, for an image in memory */
    struct guarded_map *map;
    uint64_t modified_ns;
    void *owned_bytes;

    /* Copies, because the file's own may be misaligned, and may change after they have been checked. */
    Elf64_Ehdr header;
    VECTOR(Elf64_Phdr) segments;
    VECTOR(Elf64_Shdr) sections;
    struct cursor section_names;
    bool incomplete;

    struct cursor build_id_bytes;
    char build_id[2 * BUILD_ID_LIMIT_BYTES + 1];

    pthread_mutex_t expanded_lock;
    VECTOR(struct expanded_section) expanded;
    size_t expansion_left_bytes;
};

/* A cursor over part of the file; it has failed if the part is not all there. */
static struct cursor file_range(const struct elf_file *file, uint64_t file_offset, uint64_t size)
{
    struct cursor whole = cursor_of(file->bytes, file->size);
    cursor_bytes(&whole, file_offset);
    return cursor_split(&whole, size);
}

static struct error *read_header(struct elf_file *file)
{
    struct cursor cursor = cursor_of(file->bytes, file->size);
    const unsigned char *identity = file->header.e_ident;
    cursor_copy(&cursor, &file->header, MIN(file->size, sizeof(file->header)));
    if (memcmp(identity, ELFMAG, SELFMAG) != 0)
        return error_new("not an ELF file");
    if (identity[EI_CLASS] == ELFCLASS32)
        return error_new("a 32-bit ELF file, and dwell reads 64-bit programs only");
    if (file->size < sizeof(file->header))
        return error_new("the file ends inside its ELF header");
    if (identity[EI_DATA] == ELFDATA2MSB)
        return error_new("a big-endian ELF file, and dwell reads little-endian programs only");
    if (identity[EI_CLASS] != ELFCLASS64 || identity[EI_DATA] != ELFDATA2LSB)
        return error_new("its ELF header is damaged");
    return NULL;
}

/* A program runs without its section headers, so damage to them only takes them away. */
static struct error *read_sections(struct elf_file *file)
{
    const Elf64_Ehdr *header = &file->header;
    if (header->e_shoff == 0 || header->e_shentsize != sizeof(Elf64_Shdr))
        return NULL;

    /* Numbers too large for the ELF header are kept in the first section header. */
    Elf64_Shdr first;
    struct cursor table = file_range(file, header->e_shoff, sizeof(first));
    cursor_copy(&table, &first, sizeof(first));
    uint64_t count = header->e_shnum ? header->e_shnum : first.sh_size;
    uint32_t names_index = header->e_shstrndx == SHN_XINDEX ? first.sh_link : header->e_shstrndx;
    if (count == 0 || count > SECTION_LIMIT)
        return NULL;

    table = file_range(file, header->e_shoff, count * sizeof(Elf64_Shdr));
    if (table.failed) {
        file->incomplete = true;
        return NULL;
    }
    TRY_ALLOC(VECTOR_RESERVE(&file->sections, count));
    cursor_copy(&table, file->sections.items, count * sizeof(Elf64_Shdr));
    file->sections.count = count;
    if (names_index < count) {
        const Elf64_Shdr *names = &file->sections.items[names_index];
        file->section_names = file_range(file, names->sh_offset, names->sh_size);
    }
    return NULL;
}

static struct error *read_segments(struct elf_file *file)
{
    const Elf64_Ehdr *header = &file->header;
    size_t count = header->e_phnum;
    if (count == PN_XNUM && file->sections.count)
        count = file->sections.items[0].sh_info;
    if (count == 0)
        return NULL;
    if (header->e_phentsize != sizeof(Elf64_Phdr))
        return error_new("its ELF header is damaged");
    if (count > SEGMENT_LIMIT)
        return error_new("%zu program headers, above the limit of %d", count, SEGMENT_LIMIT);

    struct cursor table = file_range(file, header->e_phoff, count * sizeof(Elf64_Phdr));
    if (table.failed)
        return error_new("the file ends before its program headers do");
    TRY_ALLOC(VECTOR_RESERVE(&file->segments, count));
    cursor_copy(&table, file->segments.items, count * sizeof(Elf64_Phdr));
    file->segments.count = count;

    /* A debug file may keep the program headers of its binary, so they tell only where there are no sections. */
    VECTOR_EACH(segment, &file->segments)
        if (!file->sections.count && segment->p_type == PT_LOAD && segment->p_filesz)
            file->incomplete |= file_range(file, segment->p_offset, segment->p_filesz).failed;
    return NULL;
}

static void skip_note_padding(struct cursor *notes, const uint8_t *start, uint64_t alignment)
{
    cursor_bytes(notes, -(size_t)(notes->at - start) & (alignment == 8 ? 7 : 3));
}

static void find_build_id_note(struct elf_file *file, struct cursor notes, uint64_t alignment, unsigned *budget)
{
    for (const uint8_t *start = notes.at; cursor_left(&notes) && *budget; --*budget) {
        Elf64_Nhdr note;
        cursor_copy(&notes, &note, sizeof(note));
        const uint8_t *owner = cursor_bytes(&notes, note.n_namesz);
        skip_note_padding(&notes, start, alignment);
        struct cursor id = cursor_split(&notes, note.n_descsz);
        if (!id.failed && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
            memcmp(owner, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0 && note.n_descsz <= BUILD_ID_LIMIT_BYTES) {
            file->build_id_bytes = id;
            *budget = 0;
            return;
        }
        skip_note_padding(&notes, start, alignment);
    }
}

static void format_build_id(struct cursor bytes, char *text)
{
    static const char digits[] = "0123456789abcdef";
    while (cursor_left(&bytes)) {
        uint8_t byte = cursor_u8(&bytes);
        *text++ = digits[byte >> 4];
        *text++ = digits[byte & 15];
    }
    *text = '\0';
}

static void read_build_id(struct elf_file *file)
{
    unsigned budget = NOTES_LIMIT;
    VECTOR_EACH(segment, &file->segments)
        if (segment->p_type == PT_NOTE)
            find_build_id_note(file, file_range(file, segment->p_offset, segment->p_filesz), segment->p_align, &budget);
    VECTOR_EACH(section, &file->sections)
        if (section->sh_type == SHT_NOTE)
            find_build_id_note(file, file_range(file, section->sh_offset, section->sh_size), section->sh_addralign,
                               &budget);
    format_build_id(file->build_id_bytes, file->build_id);
}

static struct error *read_headers(struct elf_file *file)
{
    TRY(read_header(file));
    TRY(read_sections(file));
    TRY(read_segments(file));
    read_build_id(file);
    file->expansion_left_bytes = ELF_FILE_EXPANSION_BYTES + ELF_FILE_EXPANSION_RATIO * file->size;
    return NULL;
}

static struct error *allocate(const char *path, struct elf_file **ret)
{
    AUTO_FREE char *copy = strdup(path);
    TRY_ALLOC(copy);
    TRY_ALLOC(*ret = malloc(sizeof(**ret)));
    **ret = (struct elf_file){.path = TAKE(copy), .fd = -1, .expanded_lock = PTHREAD_MUTEX_INITIALIZER};
    return NULL;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    VECTOR_EACH(section, &file->expanded)
        free(section->bytes);
    vector_deinit(&file->expanded);
    vector_deinit(&file->sections);
    vector_deinit(&file->segments);
    if (file->map)
        guarded_map_destroy(file->map);
    close_descriptor(&file->fd);
    pthread_mutex_destroy(&file->expanded_lock);
    free(file->owned_bytes);
    free(file->path);
    free(file);
}

static struct error *check_regular(int fd, const char *path, struct stat *status)
{
    if (fstat(fd, status) != 0)
        return error_system(errno, "%s", path);
    if (S_ISDIR(status->st_mode))
        return error_system(EISDIR, "%s", path);
    return S_ISREG(status->st_mode) ? NULL : error_new("%s: not a regular file", path);
}

struct error *elf_file_adopt(int fd, const char *path, struct elf_file **ret)
{
    AUTO_CLOSE int owned_fd = fd;
    struct stat status;
    TRY(check_regular(fd, path, &status));

    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    TRY(allocate(path, &file));
    file->fd = take_descriptor(&owned_fd);
    file->size = (size_t)status.st_size;
    file->modified_ns = timespec_ns(status.st_mtim);
    if (file->size) {
        TRY(error_wrap(guarded_map_create(fd, file->size, &file->map), "%s", path));
        file->bytes = guarded_map_bytes(file->map);
    }
    TRY(error_wrap(read_headers(file), "%s", path));
    *ret = TAKE(file);
    return NULL;
}

/* O_PATH runs no driver's open(). Opening the handle again gives the very file that was checked. */
struct error *elf_file_open_handle(int handle, const char *path, struct elf_file **ret)
{
    struct stat status;
    TRY(check_regular(handle, path, &status));

    int fd = file_open_handle(handle);
    if (fd < 0 && errno == ENOENT) /* no /proc */
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fd < 0 ? error_system(errno, "%s", path) : elf_file_adopt(fd, path, ret);
}

struct error *elf_file_open(const char *path, struct elf_file **ret)
{
    AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);
    return handle < 0 ? error_system(errno, "%s", path) : elf_file_open_handle(handle, path, ret);
}

struct elf_file *elf_file_open_within(int root_fd, const char *path)
{
    struct elf_file *file = NULL;
    if (root_fd < 0) {
        error_free(elf_file_open(path, &file));
        return file;
    }
    AUTO_CLOSE int handle = file_look_in_root(root_fd, path);
    if (handle >= 0)
        error_free(elf_file_open_handle(handle, path, &file));
    return file;
}

struct error *elf_file_duplicate(const struct elf_file *file, struct elf_file **ret)
{
    if (file->fd < 0) {
        void *bytes = malloc(file->size);
        TRY_ALLOC(bytes);
        return elf_file_adopt_memory(memcpy(bytes, file->bytes, file->size), file->size, file->path, ret);
    }
    int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return error_system(errno, "%s", file->path);
    TRY(elf_file_adopt(fd, file->path, ret));
    (*ret)->modified_ns = file->modified_ns;
    return NULL;
}

struct error *elf_file_from_memory(const void *bytes, size_t size, const char *path, struct elf_file **ret)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    TRY(allocate(path, &file));
    file->bytes = bytes;
    file->size = size;
    TRY(error_wrap(read_headers(file), "%s", path));
    *ret = TAKE(file);
    return NULL;
}

struct error *elf_file_adopt_memory(void *bytes, size_t size, const char *path, struct elf_file **ret)
{
    AUTO_FREE void *owned_bytes = bytes;
    TRY(elf_file_from_memory(bytes, size, path, ret));
    (*ret)->owned_bytes = TAKE(owned_bytes);
    return NULL;
}

struct error *elf_file_open_vdso(struct elf_file **ret)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); /* NOLINT(performance-no-int-to-ptr) */
    if (!header)
        return error_new("[vdso]: this kernel maps none");
    /* The kernel maps the whole file, and the linker puts the section headers last. */
    return elf_file_from_memory(header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize, "[vdso]", ret);
}

const char *elf_file_path(const struct elf_file *file)
{
    return file->path;
}

const Elf64_Ehdr *elf_file_header(const struct elf_file *file)
{
    return &file->header;
}

struct elf_section elf_file_contents(const struct elf_file *file)
{
    return (struct elf_section){file->bytes, file->size};
}

const char *elf_file_build_id(const struct elf_file *file)
{
    return file->build_id;
}

bool elf_file_changed(const struct elf_file *file)
{
    if (!file->map)
        return false;
    /* Not the change time, which also moves on unlink, rename and chmod. */
    struct stat status;
    if (fstat(file->fd, &status) == 0 &&
        ((size_t)status.st_size != file->size || timespec_ns(status.st_mtim) != file->modified_ns))
        return true;
    /* Reproducible builds all carry one time, which `cp -p` keeps. */
    char build_id[sizeof(file->build_id)];
    format_build_id(file->build_id_bytes, build_id);
    return strcmp(build_id, file->build_id) != 0 || guarded_map_faulted(file->map);
}

static bool has_inode(const struct elf_file *file, const struct stat *status)
{
    struct stat own;
    return fstat(file->fd, &own) == 0 && own.st_dev == status->st_dev && own.st_ino == status->st_ino;
}

bool elf_file_is_at_its_path(const struct elf_file *file)
{
    struct stat named;
    return stat(file->path, &named) == 0 && has_inode(file, &named);
}

bool elf_file_is_same(const struct elf_file *a, const struct elf_file *b)
{
    struct stat status;
    return fstat(a->fd, &status) == 0 && has_inode(b, &status) && !elf_file_changed(a) && !elf_file_changed(b);
}

bool elf_file_incomplete(const struct elf_file *file)
{
    return file->incomplete;
}

void elf_file_release_pages(const struct elf_file *file)
{
    if (file->map)
        madvise((void *)file->bytes, file->size, MADV_DONTNEED);
}

const Elf64_Phdr *elf_file_segments(const struct elf_file *file, size_t *count_ret)
{
    *count_ret = file->segments.count;
    return file->segments.items;
}

const Elf64_Shdr *elf_file_sections(const struct elf_file *file, size_t *count_ret)
{
    *count_ret = file->sections.count;
    return file->sections.items;
}

bool elf_file_bytes_at(const struct elf_file *file, uint64_t elf_vaddr, struct elf_section *ret)
{
    for (size_t i = 0; i < file->segments.count; i++) {
        const Elf64_Phdr *segment = &file->segments.items[i];
        if (segment->p_type != PT_LOAD || elf_vaddr < segment->p_vaddr || segment->p_offset > file->size)
            continue;
        uint64_t size = MIN(segment->p_filesz, file->size - segment->p_offset), skipped = elf_vaddr - segment->p_vaddr;
        if (skipped < size) {
            *ret = (struct elf_section){file->bytes + segment->p_offset + skipped, size - skipped, elf_vaddr};
            return true;
        }
    }
    return false;
}

/* The name from its start, if it has `size` bytes or more; else NULL. */
static const uint8_t *section_name(const struct elf_file *file, size_t index, size_t size)
{
    struct cursor names = file->section_names;
    cursor_bytes(&names, file->sections.items[index].sh_name);
    return cursor_bytes(&names, size);
}

static bool is_gnu_compressed(const struct elf_file *file, size_t index)
{
    const uint8_t *name = section_name(file, index, strlen(GNU_COMPRESSED_PREFIX));
    return name && memcmp(name, GNU_COMPRESSED_PREFIX, strlen(GNU_COMPRESSED_PREFIX)) == 0;
}

static bool is_compressed(const struct elf_file *file, size_t index)
{
    return (file->sections.items[index].sh_flags & SHF_COMPRESSED) || is_gnu_compressed(file, index);
}

/* The caller holds the lock. */
static const struct expanded_section *expand_once(struct elf_file *file, size_t index, struct cursor stored)
{
    VECTOR_EACH(section, &file->expanded)
        if (section->index == index)
            return section;
    if (!VECTOR_PUSH(&file->expanded, (struct expanded_section){.index = index}))
        return NULL;
    struct expanded_section *section = &file->expanded.items[file->expanded.count - 1];
    section->bytes =
        elf_compressed_expand(stored, is_gnu_compressed(file, index), &file->expansion_left_bytes, &section->size);
    return section;
}

bool elf_file_section_at(struct elf_file *file, size_t index, struct elf_section *ret)
{
    if (index >= file->sections.count)
        return false;
    const Elf64_Shdr *header = &file->sections.items[index];
    struct cursor stored = file_range(file, header->sh_offset, header->sh_size);
    if (header->sh_type == SHT_NULL || header->sh_type == SHT_NOBITS || !cursor_left(&stored))
        return false;

    struct elf_section section = {stored.at, cursor_left(&stored), header->sh_addr};
    if (is_compressed(file, index)) {
        pthread_mutex_lock(&file->expanded_lock);
        const struct expanded_section *expanded = expand_once(file, index, stored);
        section.bytes = expanded ? expanded->bytes : NULL;
        section.size = expanded ? expanded->size : 0;
        pthread_mutex_unlock(&file->expanded_lock);
    }
    if (section.bytes)
        *ret = section;
    return section.bytes != NULL;
}

/* SIZE_MAX if there is none. GCC gives each type unit a .debug_info.dwo of its own, before the one that counts. */
static size_t find_exactly(const struct elf_file *file, const char *name)
{
    size_t name_size = strlen(name) + 1, count = file->sections.count;
    bool takes_last = text_ends_with(text_of(name), ".dwo");
    for (size_t i = 0; i < count; i++) {
        size_t index = takes_last ? count - 1 - i : i;
        const uint8_t *candidate = section_name(file, index, name_size);
        if (candidate && memcmp(candidate, name, name_size) == 0)
            return index;
    }
    return SIZE_MAX;
}

static size_t find_section(const struct elf_file *file, const char *name)
{
    size_t index = find_exactly(file, name);
    if (index != SIZE_MAX || !string_starts_with(name, ".debug_"))
        return index;
    char old_name[64];
    snprintf(old_name, sizeof(old_name), GNU_COMPRESSED_PREFIX "%s", name + strlen(".debug_"));
    return find_exactly(file, old_name);
}

bool elf_file_section(struct elf_file *file, const char *name, struct elf_section *ret)
{
    return elf_file_section_at(file, find_section(file, name), ret);
}

bool elf_file_stored_section(struct elf_file *file, const char *name, struct elf_section *ret)
{
    size_t index = find_section(file, name);
    return index < file->sections.count && !is_compressed(file, index) && elf_file_section_at(file, index, ret);
}

bool elf_file_is_compressed(const struct elf_file *file, const char *name)
{
    size_t index = find_section(file, name);
    return index < file->sections.count && is_compressed(file, index);
}

uint64_t elf_file_stated_bytes(const struct elf_file *file, const char *name)
{
    size_t index = find_section(file, name);
    if (index >= file->sections.count || file->sections.items[index].sh_type == SHT_NOBITS)
        return 0;
    const Elf64_Shdr *header = &file->sections.items[index];
    if (!is_compressed(file, index))
        return header->sh_size;
    struct cursor stored = file_range(file, header->sh_offset, sizeof(Elf64_Chdr));
    Elf64_Chdr compressed = elf_compressed_header(&stored, is_gnu_compressed(file, index));
    return MAX(compressed.ch_size, header->sh_size);
}
