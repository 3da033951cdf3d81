#include "object/debug_file.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/cursor.h"
#include "object/download.h"

bool debug_is_build_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    return length > 2 && text[length] == '\0';
}

struct elf_file *debug_file_open_matching(const char *path, const char *build_id)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    CLEANUP(error_free_pointer) struct error *error = elf_file_open(path, &file);
    return !error && strcmp(elf_file_build_id(file), build_id) == 0 ? TAKE(file) : NULL;
}

static struct elf_file *find_in(const char *root, const char *directory, const char *build_id, char *refused)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof(path), "%s%s/.build-id/%.2s/%s.debug", root, directory, build_id, build_id + 2);
    if ((size_t)length >= sizeof(path) || access(path, R_OK) != 0)
        return NULL;
    struct elf_file *file = debug_file_open_matching(path, build_id);
    if (!file)
        memcpy(refused, path, sizeof(path));
    return file;
}

struct elf_file *debug_file_find(const struct debug_search *search, const char *build_id)
{
    char refused[PATH_MAX];
    return debug_file_seek(search, build_id, refused);
}

struct elf_file *debug_file_seek(const struct debug_search *search, const char *build_id, char refused[PATH_MAX])
{
    if (!debug_is_build_id(build_id))
        return NULL;
    struct elf_file *file = NULL;
    for (size_t i = 0; !file && i < search->directory_count; i++)
        file = find_in("", search->directories[i], build_id, refused);
    if (!file && search->sysroot)
        file = find_in(search->sysroot, DEBUG_SYSTEM_DIRECTORY, build_id, refused);
    if (!file)
        file = find_in("", DEBUG_SYSTEM_DIRECTORY, build_id, refused);
    if (!file && search->download_cache)
        file = debug_file_find_cached(search->download_cache, build_id, "debuginfo");
    return file;
}

struct elf_file *debug_file_obtain(const struct debug_search *search, const char *build_id, const char *label)
{
    struct elf_file *file = debug_file_find(search, build_id);
    return file ? file : download_elf(search->downloader, DOWNLOAD_DEBUG_FILE, build_id, label);
}

struct elf_file *debug_file_find_cached(const char *cache, const char *build_id, const char *name)
{
    char path[PATH_MAX];
    if (!debug_is_build_id(build_id) ||
        (size_t)snprintf(path, sizeof(path), "%s/%s/%s", cache, build_id, name) >= sizeof(path))
        return NULL;
    CLEANUP(elf_file_close_pointer) struct elf_file *file = debug_file_open_matching(path, build_id);
    return file && !elf_file_incomplete(file) ? TAKE(file) : NULL;
}

struct elf_file *debug_file_find_binary(const struct debug_search *search, const char *path, const char *build_id)
{
    char full_path[PATH_MAX];
    if (path[0] != '/' || !debug_is_build_id(build_id))
        return NULL;
    int length = snprintf(full_path, sizeof(full_path), "%s%s", search->sysroot ? search->sysroot : "", path);
    return (size_t)length < sizeof(full_path) ? debug_file_open_matching(full_path, build_id) : NULL;
}

bool debug_file_shared_link(struct elf_file *file, struct shared_link *ret)
{
    struct elf_section section;
    if (!elf_file_section(file, ".gnu_debugaltlink", &section))
        return false;
    struct cursor link = cursor_of(section.bytes, section.size);
    *ret = (struct shared_link){cursor_string(&link)};
    for (size_t length = 0; length + 2 < sizeof(ret->build_id) && cursor_left(&link); length += 2)
        snprintf(ret->build_id + length, 3, "%02x", cursor_u8(&link));
    return ret->build_id[0] != '\0';
}
