#include "object/debug_file.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

/* Build ids also come from profiles, and must not lead out of the directory. */
static bool is_build_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    return length > 2 && text[length] == '\0';
}

static struct elf_file *open_matching(const char *path, const char *build_id)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    CLEANUP(error_free_pointer) struct error *error = elf_file_open(path, &file);
    return !error && strcmp(elf_file_build_id(file), build_id) == 0 ? TAKE(file) : NULL;
}

static struct elf_file *find_in(const char *root, const char *directory, const char *build_id)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof(path), "%s%s/.build-id/%.2s/%s.debug", root, directory, build_id, build_id + 2);
    return (size_t)length < sizeof(path) ? open_matching(path, build_id) : NULL;
}

struct elf_file *debug_file_find(const struct debug_search *search, const char *build_id)
{
    if (!is_build_id(build_id))
        return NULL;
    struct elf_file *file = NULL;
    for (size_t i = 0; !file && i < search->directory_count; i++)
        file = find_in("", search->directories[i], build_id);
    if (!file && search->sysroot)
        file = find_in(search->sysroot, DEBUG_SYSTEM_DIRECTORY, build_id);
    return file ? file : find_in("", DEBUG_SYSTEM_DIRECTORY, build_id);
}

struct elf_file *debug_file_find_binary(const struct debug_search *search, const char *path, const char *build_id)
{
    char full_path[PATH_MAX];
    if (path[0] != '/' || !is_build_id(build_id))
        return NULL;
    int length = snprintf(full_path, sizeof(full_path), "%s%s", search->sysroot ? search->sysroot : "", path);
    return (size_t)length < sizeof(full_path) ? open_matching(full_path, build_id) : NULL;
}
