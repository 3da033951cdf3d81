#include "object/binary_search.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "object/download.h"
#include "object/elf_isa.h"

struct finder {
    const struct wanted_binary *wanted;
    struct buffer *problem;
    struct elf_file *file;
    uint64_t modified_unix_ns;
};

bool perf_cache_path(const char *build_id, const char *name, char ret[PATH_MAX])
{
    const char *chosen = getenv("PERF_BUILDID_DIR"), *folder = chosen ? chosen : getenv("HOME");
    return folder && debug_is_build_id(build_id) &&
           snprintf(ret, PATH_MAX, "%s%s/.build-id/%.2s/%s%s%s", folder, chosen ? "" : "/.debug", build_id,
                    build_id + 2, *name ? "/" : "", name) < PATH_MAX;
}

/* A debug file has the binary's build id, and may have its program headers, but not its code. */
static bool has_code(const struct elf_file *file)
{
    size_t count;
    const Elf64_Shdr *sections = elf_file_sections(file, &count);
    for (size_t i = 0; i < count; i++)
        if (sections[i].sh_flags & SHF_EXECINSTR && sections[i].sh_type == SHT_NOBITS)
            return false;
    return true;
}

static struct error *open_recorded(struct finder *finder, const char *path)
{
    const struct wanted_binary *wanted = finder->wanted;
    AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0)
        return error_system(errno, "%s", path);
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    TRY(elf_file_open_handle(handle, path, &file));
    const char *build_id = elf_file_build_id(file);
    if (strcmp(build_id, wanted->build_id) != 0)
        return error_new("%s is not the build that was recorded: its build id is %.16s, not %.16s", path,
                         *build_id ? build_id : "none", *wanted->build_id ? wanted->build_id : "none");
    if (!*build_id && (!wanted->fingerprint || file_fingerprint(handle) != wanted->fingerprint))
        return error_new("%s has no build id, and is not provably the file that was recorded", path);
    if ((!wanted->any_machine && !elf_has_known_isa(file)) || !has_code(file))
        return error_new("%s holds no x86-64 or arm64 code", path);
    finder->file = TAKE(file);
    finder->modified_unix_ns = timespec_ns(status.st_mtim);
    return NULL;
}

/* The first failure is the one to tell. */
PRINTF_LIKE(2, 3)
static void try_path(struct finder *finder, const char *format, ...)
{
    if (finder->file)
        return;
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    CLEANUP(error_free_pointer)
    struct error *error =
        (size_t)length < sizeof(path) ? open_recorded(finder, path) : error_new("its path is too long");
    if (error && !finder->problem->length)
        buffer_printf(finder->problem, "%s", error->message);
}

static void try_perf_cache(struct finder *finder, const char *name)
{
    char path[PATH_MAX];
    if (perf_cache_path(finder->wanted->build_id, name, path))
        try_path(finder, "%s", path);
    if (perf_cache_path(finder->wanted->build_id, "", path)) /* before perf 4.8 */
        try_path(finder, "%s", path);
}

static void find_file(struct finder *finder, const struct debug_search *search)
{
    const char *id = finder->wanted->build_id, *path = finder->wanted->path;
    if (search->sysroot)
        try_path(finder, "%s%s", search->sysroot, path);
    try_path(finder, "%s", path);
    for (size_t i = 0; i < search->directory_count; i++) {
        try_path(finder, "%s/%s", search->directories[i], path_base_name(path));
        try_path(finder, "%s/%s", search->directories[i], path);
        if (debug_is_build_id(id))
            try_path(finder, "%s/.build-id/%.2s/%s", search->directories[i], id, id + 2);
    }
    try_perf_cache(finder, "elf");
    if (!finder->file) { /* what is kept as a debug file may be the whole binary */
        CLEANUP(elf_file_close_pointer) struct elf_file *debug_file = debug_file_find(search, id);
        if (debug_file)
            try_path(finder, "%s", elf_file_path(debug_file));
    }
    if (!finder->file)
        finder->file = download_elf(search->downloader, DOWNLOAD_EXECUTABLE, id, path_base_name(path));
    if (!finder->file)
        buffer_printf(finder->problem, *id ? "; --debug-dir takes a folder that has the recorded build"
                                           : "; link with --build-id, and any copy will do");
}

static void find_vdso(struct finder *finder)
{
    const char *id = finder->wanted->build_id;
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    error_free(elf_file_open_vdso(&file));
    if (file && *id && strcmp(elf_file_build_id(file), id) == 0)
        finder->file = TAKE(file);
    buffer_printf(finder->problem, "this kernel's vDSO is not the one that was recorded");
    try_perf_cache(finder, "vdso");
}

struct elf_file *binary_search(const struct debug_search *search, const struct wanted_binary *wanted,
                               struct buffer *problem, uint64_t *modified_unix_ns_ret)
{
    struct finder finder = {wanted, problem};
    if (strcmp(wanted->path, "[vdso]") == 0)
        find_vdso(&finder);
    else
        find_file(&finder, search);
    if (finder.file)
        buffer_clear(problem);
    if (modified_unix_ns_ret)
        *modified_unix_ns_ret = finder.modified_unix_ns;
    return finder.file;
}
