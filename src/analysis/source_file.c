#include "analysis/source_file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/trust.h"
#include "object/download.h"

/* GCC and Clang end a line at LF, CRLF or CR. */
static struct error *find_lines(struct source_file *file, const char *path)
{
    const char *bytes = file->contents.bytes;
    for (size_t at = string_starts_with(bytes, "\xef\xbb\xbf") ? 3 : 0; bytes[at];) {
        if (file->line_starts.count == SOURCE_FILE_LIMIT_LINES)
            return error_new("%s: longer than the limit of %d lines", path, SOURCE_FILE_LIMIT_LINES);
        TRY_ALLOC(VECTOR_PUSH(&file->line_starts, (uint32_t)at));
        at += strcspn(bytes + at, "\r\n");
        at += string_starts_with(bytes + at, "\r\n") ? 2 : bytes[at] != 0;
    }
    return NULL;
}

static bool is_named_as_source(const char *path)
{
    static const char pattern[] = "*.@(c|cc|cpp|cxx|c++|C|h|hh|hpp|hxx|h++|inc|inl|ipp|tcc|def|s|S|asm|y|l|rs|go|zig|d|"
                                  "f|f90|F90|adb|ml|hs|swift|py|pyx|js|cjs|mjs|jsx|ts|tsx|java|kt|scala)";
    return fnmatch(pattern, path, FNM_EXTMATCH) == 0;
}

/* Cuts `path` short, which has no links in it. */
static bool is_in_closed_folder(char *path)
{
    for (char *slash; (slash = strrchr(path, '/')) && slash != path;) {
        *slash = '\0';
        struct stat status;
        if (stat(path, &status) != 0 || !(status.st_mode & S_IXOTH))
            return true;
    }
    return false;
}

/* The profiled program chooses the path, and might choose /etc/shadow. But root's own sources may be in /root. */
static bool is_private(int handle, const struct stat *status)
{
    if (geteuid() != 0 || trust_is_sudo_user(status->st_uid))
        return false;
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
    return !(status->st_mode & S_IROTH) || !realpath(link, path) ||
           (!is_named_as_source(path) && is_in_closed_folder(path));
}

/* Only as much as the file says that it has, since some in /proc are endless and others wait. */
static struct error *read_contents(struct source_file *file, const char *path, bool may_be_private,
                                   uint64_t *total_bytes)
{
    AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0)
        return error_system(errno, "%s", path);
    if (!S_ISREG(status.st_mode))
        return error_new("%s: not a regular file", path);
    if (status.st_size > SOURCE_FILE_LIMIT_BYTES)
        return error_new("%s: larger than the limit of %zu MiB", path, SOURCE_FILE_LIMIT_BYTES / MIB);
    if (*total_bytes + (uint64_t)status.st_size > SOURCE_TOTAL_LIMIT_BYTES)
        return error_new("%s: past the limit of %zu MiB for all sources", path, SOURCE_TOTAL_LIMIT_BYTES / MIB);
    if (!status.st_size)
        return error_new("%s: empty", path);
    if (!may_be_private && is_private(handle, &status))
        return error_new("%s: not everyone may read it, so root shows it only through --source-map", path);

    AUTO_CLOSE int fd = file_open_handle(handle);
    if (fd < 0)
        return error_system(errno, "%s", path);
    *total_bytes += (uint64_t)status.st_size;
    buffer_clear(&file->contents);
    char *bytes = buffer_extend(&file->contents, (size_t)status.st_size);
    TRY_ALLOC(bytes);
    ssize_t size = read(fd, bytes, (size_t)status.st_size);
    if (size != status.st_size)
        return size < 0 ? error_system(errno, "%s", path) : error_new("%s: changed while it was being read", path);
    file->modified_unix_ns = timespec_ns(status.st_mtim);
    return memchr(bytes, 0, (size_t)size) ? error_new("%s: not text", path) : find_lines(file, path);
}

static const char *skip_dot_slash(const char *path)
{
    while (string_starts_with(path, "./"))
        path += 2;
    return path;
}

/* "." stands for every relative path, as distributions' builds leave them. */
static bool map_path(const char *path, const char *mapping, struct buffer *ret)
{
    const char *equals = strchr(mapping, '='), *old = skip_dot_slash(mapping);
    if (!equals)
        return false;
    size_t length = (size_t)(equals - old);
    while (length && old[length - 1] == '/')
        length--;
    path = skip_dot_slash(path);
    bool any_relative = *old == '=' || (length == 1 && *old == '.');
    if (any_relative ? *path == '/' : strncmp(path, old, length) != 0 || (path[length] && path[length] != '/'))
        return false;
    buffer_printf(ret, "%s%s%s", equals[1] ? equals + 1 : ".", any_relative ? "/" : "",
                  any_relative ? path : path + length);
    return true;
}

static bool find_candidate(const char *path, const struct source_search *search, size_t number, struct buffer *ret)
{
    buffer_clear(ret);
    if (number < search->mapping_count)
        return map_path(path, search->mappings[number], ret);
    bool in_sysroot = number == search->mapping_count;
    if (in_sysroot && (!search->sysroot || *path != '/'))
        return false;
    buffer_printf(ret, "%s%s", in_sysroot ? search->sysroot : "", path);
    return true;
}

/* Reads the file from `found`. The first failure is the one to tell. */
static bool try_reading(struct source_file *file, bool may_be_private, uint64_t *total_bytes)
{
    CLEANUP(error_free_pointer)
    struct error *error = read_contents(file, buffer_string(&file->found), may_be_private, total_bytes);
    if (!error) {
        buffer_clear(&file->problem);
        return true;
    }
    if (!file->problem.length)
        buffer_printf(&file->problem, "%s", error->message);
    buffer_clear(&file->found);
    vector_deinit(&file->line_starts);
    return false;
}

static void find_and_read(struct source_file *file, const struct source_search *search, uint64_t *total_bytes)
{
    for (size_t number = 0; number < search->mapping_count + 2; number++) {
        bool is_in_named_folder = number < search->mapping_count && !strstr(file->path, "../");
        if (find_candidate(file->path, search, number, &file->found) &&
            try_reading(file, is_in_named_folder, total_bytes))
            return;
    }
    AUTO_FREE char *copy =
        *file->path == '/' ? download_source(search->downloader, search->build_id, file->path) : NULL;
    if (!copy)
        return;
    buffer_printf(&file->found, "%s", copy);
    try_reading(file, true, total_bytes);
    file->modified_unix_ns = 0;
}

struct error *source_file_create(const char *path, const struct source_search *search, uint64_t *total_bytes,
                                 struct source_file **ret)
{
    CLEANUP(source_file_destroy_pointer) struct source_file *file = calloc(1, sizeof(*file));
    TRY_ALLOC(file);
    file->path = path;
    find_and_read(file, search, total_bytes);
    TRY_ALLOC(!file->found.failed && !file->problem.failed);
    *ret = TAKE(file);
    return NULL;
}

void source_file_destroy(struct source_file *file)
{
    buffer_deinit(&file->found);
    buffer_deinit(&file->problem);
    buffer_deinit(&file->contents);
    vector_deinit(&file->line_starts);
    free(file);
}

void source_file_expect(struct source_file *file, uint32_t line, uint64_t built_by_unix_ns)
{
    if (file->problem.length)
        return;
    file->is_short |= line > file->line_starts.count;
    file->is_newer |= built_by_unix_ns && file->modified_unix_ns > built_by_unix_ns;
}

bool source_file_line(const struct source_file *file, uint32_t line, struct text *ret)
{
    if (!file || !line || line > file->line_starts.count)
        return false;
    const char *start = file->contents.bytes + file->line_starts.items[line - 1];
    size_t length = (line < file->line_starts.count ? file->line_starts.items[line] : file->contents.length) -
                    file->line_starts.items[line - 1];
    while (length && (start[length - 1] == '\n' || start[length - 1] == '\r'))
        length--;
    *ret = (struct text){start, length};
    return true;
}
