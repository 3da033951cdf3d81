#include "object/dwarf_places.h"

#include <limits.h>
#include <stdio.h>

enum {
    PLACE_SYSROOT,
    PLACE_ROOT,
    PLACE_HOST,
    PLACE_COUNT
};

static struct elf_file *open_under(const char *directory, const char *path)
{
    char whole[PATH_MAX];
    int length = snprintf(whole, sizeof(whole), "%s/%s", directory, path);
    return (size_t)length < sizeof(whole) ? elf_file_open_within(-1, whole) : NULL;
}

/* A --debug-dir may be a copy of the whole tree, or of /usr/lib/debug, or may hold the files side by side. */
static struct elf_file *open_in_directory(const char *directory, const char *path, bool by_name_alone)
{
    if (by_name_alone)
        return open_under(directory, path_base_name(path));
    bool is_installed = string_starts_with(path, DEBUG_SYSTEM_DIRECTORY "/");
    return open_under(directory, is_installed ? path + strlen(DEBUG_SYSTEM_DIRECTORY) : path);
}

static struct elf_file *open_in_tree(const struct dwarf_places *places, const char *path, size_t place)
{
    if (place == PLACE_SYSROOT)
        return places->search->sysroot ? open_under(places->search->sysroot, path) : NULL;
    if (place == PLACE_ROOT)
        return places->root_fd >= 0 ? elf_file_open_within(places->root_fd, path) : NULL;
    return places->searches_host ? elf_file_open_within(-1, path) : NULL;
}

struct elf_file *dwarf_places_open(const struct dwarf_places *places, const char *path, size_t *next)
{
    size_t first_tree = 2 * places->search->directory_count;
    struct elf_file *file = NULL;
    for (; !file && *next < first_tree + PLACE_COUNT; ++*next) {
        file = *next < first_tree ? open_in_directory(places->search->directories[*next / 2], path, *next % 2)
                                  : open_in_tree(places, path, *next - first_tree);
    }
    return file;
}
