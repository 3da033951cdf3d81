#include "object/debug_lookup.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "base/cursor.h"
#include "object/mini_debug.h"
#include "object/symbol_table.h"

/* For all of a binary's candidates. A sparse file of any size costs its maker nothing. */
#define CHECKSUM_LIMIT_BYTES ((size_t)2048 * MIB)
#define CHECKSUM_STEP_BYTES (4 * MIB)

struct finder {
    struct debug_lookup *lookup;
    const char *build_id;
    const char *path;
    int folder_length; /* of `path`, without the last slash */
    char linked_name[NAME_MAX + 1];
};

void debug_lookup_complain(struct debug_lookup *lookup, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!lookup->problem && vasprintf(&lookup->problem, format, arguments) < 0)
        lookup->problem = NULL;
    va_end(arguments);
}

static void complain_of_file(struct debug_lookup *lookup, const char *path)
{
    debug_lookup_complain(lookup, "its debug file, %s, is damaged or from another build", path);
}

/* The section holds a file name, padding to four bytes, and the CRC of that file. */
static bool read_link(struct elf_file *binary, char name_ret[NAME_MAX + 1], uint32_t *crc_ret)
{
    struct elf_section section;
    if (!elf_file_stored_section(binary, ".gnu_debuglink", &section))
        return false;
    struct cursor cursor = cursor_of(section.bytes, MIN(section.size, NAME_MAX + 1 + sizeof(*crc_ret)));
    struct text name = cursor_string(&cursor);
    cursor_bytes(&cursor, -(name.length + 1) & 3);
    *crc_ret = cursor_u32(&cursor);
    if (cursor.failed || !name.length)
        return false;
    memcpy(name_ret, name.bytes, name.length);
    name_ret[name.length] = '\0';
    return !strchr(name_ret, '/');
}

PRINTF_LIKE(3, 4) static void try_path(const struct finder *finder, int root_fd, const char *format, ...)
{
    struct debug_lookup *lookup = finder->lookup;
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    if (lookup->proven || lookup->candidate_count == DEBUG_CANDIDATE_LIMIT || (size_t)length >= sizeof(path))
        return;

    CLEANUP(elf_file_close_pointer) struct elf_file *file = elf_file_open_within(root_fd, path);
    if (!file || strcmp(elf_file_build_id(file), finder->build_id) != 0) {
        if (file || (root_fd < 0 && access(path, R_OK) == 0))
            complain_of_file(lookup, path);
    } else if (*finder->build_id) {
        lookup->proven = TAKE(file);
    } else {
        lookup->candidates[lookup->candidate_count++] = TAKE(file);
    }
}

static void follow_link_under(const struct finder *finder, int root_fd, const char *prefix)
{
    const char *name = finder->linked_name, *path = finder->path;
    /* A debug file may have the name of its binary, which would pass for it by build id. */
    if (strcmp(name, path_base_name(path)) != 0)
        try_path(finder, root_fd, "%s%.*s/%s", prefix, finder->folder_length, path, name);
    try_path(finder, root_fd, "%s%.*s/.debug/%s", prefix, finder->folder_length, path, name);
    try_path(finder, root_fd, "%s" DEBUG_SYSTEM_DIRECTORY "%.*s/%s", prefix, finder->folder_length, path, name);
}

static void follow_link(const struct finder *finder, const struct debug_search *search, int root_fd)
{
    for (size_t i = 0; i < search->directory_count; i++) {
        const char *directory = search->directories[i];
        try_path(finder, -1, "%s%.*s/%s", directory, finder->folder_length, finder->path, finder->linked_name);
        try_path(finder, -1, "%s/%s", directory, finder->linked_name);
    }
    if (search->sysroot)
        follow_link_under(finder, -1, search->sysroot);
    if (root_fd >= 0)
        follow_link_under(finder, root_fd, "");
    follow_link_under(finder, -1, "");
}

void debug_lookup_by_build_id(struct debug_lookup *lookup, const struct debug_search *search, const char *build_id)
{
    char refused[PATH_MAX] = "";
    *lookup = (struct debug_lookup){.proven = debug_file_seek(search, build_id, refused)};
    if (!lookup->proven && *refused)
        complain_of_file(lookup, refused);
    if (lookup->proven && elf_file_incomplete(lookup->proven))
        complain_of_file(lookup, elf_file_path(lookup->proven));
}

void debug_lookup_begin(struct debug_lookup *lookup, const struct debug_search *search, struct elf_file *binary,
                        const char *path, int root_fd)
{
    const char *build_id = elf_file_build_id(binary);
    debug_lookup_by_build_id(lookup, search, build_id);
    struct finder finder = {lookup, build_id, path, (int)(path_base_name(path) - path) - 1};
    if (root_fd >= 0 && *build_id)
        try_path(&finder, root_fd, DEBUG_SYSTEM_DIRECTORY "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
    if (!lookup->proven && path[0] == '/' && read_link(binary, finder.linked_name, &lookup->linked_crc))
        follow_link(&finder, search, root_fd);
}

static bool has_checksum(const struct elf_file *file, uint32_t expected, size_t *budget_bytes)
{
    struct elf_section contents = elf_file_contents(file);
    if (contents.size > *budget_bytes)
        return false;
    *budget_bytes -= contents.size;
    uLong crc = 0;
    for (size_t offset = 0; offset < contents.size; offset += CHECKSUM_STEP_BYTES) {
        crc = crc32_z(crc, contents.bytes + offset, MIN(contents.size - offset, CHECKSUM_STEP_BYTES));
        elf_file_release_pages(file);
    }
    return crc == expected;
}

static void drop_candidates(struct debug_lookup *lookup)
{
    while (lookup->candidate_count)
        elf_file_close(lookup->candidates[--lookup->candidate_count]);
}

struct elf_file *debug_lookup_finish(struct debug_lookup *lookup, struct elf_file *binary)
{
    if (lookup->proven && elf_file_incomplete(lookup->proven))
        complain_of_file(lookup, elf_file_path(lookup->proven));
    if (elf_file_incomplete(binary))
        debug_lookup_complain(lookup, "the file is cut off");
    if (lookup->proven)
        return lookup->proven;
    size_t budget_bytes = CHECKSUM_LIMIT_BYTES;
    for (size_t i = 0; !lookup->late && i < lookup->candidate_count; i++)
        if (has_checksum(lookup->candidates[i], lookup->linked_crc, &budget_bytes))
            lookup->late = TAKE(lookup->candidates[i]);
    if (!lookup->late && lookup->candidate_count)
        complain_of_file(lookup, elf_file_path(lookup->candidates[0]));
    drop_candidates(lookup);
    if (!lookup->late && symbol_table_full(binary).count == 0) {
        lookup->late = mini_debug_open(binary);
        if (!lookup->late && elf_file_stated_bytes(binary, ".gnu_debugdata"))
            debug_lookup_complain(lookup, "its MiniDebugInfo is damaged, too large, or from another build");
    }
    return lookup->late;
}

void debug_lookup_deinit(struct debug_lookup *lookup)
{
    drop_candidates(lookup);
    elf_file_close(lookup->proven);
    elf_file_close(lookup->late);
    free(lookup->problem);
}

struct elf_file *debug_lookup_find(const struct debug_search *search, struct elf_file *binary)
{
    char path[PATH_MAX];
    CLEANUP(debug_lookup_deinit) struct debug_lookup lookup;
    debug_lookup_begin(&lookup, search, binary, realpath(elf_file_path(binary), path) ? path : "", -1);
    debug_lookup_finish(&lookup, binary);
    return lookup.proven ? TAKE(lookup.proven) : TAKE(lookup.late);
}
