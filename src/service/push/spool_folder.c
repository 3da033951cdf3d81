#include "service/push/spool_folder.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/trust.h"
#include "service/push/url.h"

#define FOLDER_PREFIX "spool-"
#define FILE_SUFFIX ".spool"

enum {
    MAX_HOST_BYTES = 64,
    SEQUENCE_DIGITS = 15,
};

DEFINE_CLEANUP(DIR, closedir)

static bool looks_secret(const char *header)
{
    static const char *const signs[] = {"auth", "cookie", "credential", "key", "password", "secret", "token"};
    bool found = false;
    for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
        found = found || strcasestr(header, signs[i]);
    return found;
}

void spool_folder_path(struct buffer *path, const char *storage_path, const struct endpoint *endpoint)
{
    CLEANUP(buffer_deinit) struct buffer identity = {0};
    endpoint_describe(&identity, endpoint);
    while (text_ends_with(buffer_text(&identity), "/"))
        identity.length--;
    buffer_printf(&identity, "\n%s\n%s\n%s\n", endpoint->protocol == PROTOCOL_OTLP ? "otlp" : "connect",
                  endpoint->name ? endpoint->name : "", endpoint->username ? endpoint->username : "");
    VECTOR_EACH(header, &endpoint->headers.pairs) {
        if (!looks_secret(header->name))
            buffer_printf(&identity, "%s: %s\n", header->name, header->value);
    }
    buffer_printf(path, "%s/" FOLDER_PREFIX, storage_path);
    struct url url;
    struct text host = url_parse(endpoint->url, &url) ? url.authority : text_of("");
    for (const char *at = host.bytes; at < host.bytes + MIN(host.length, MAX_HOST_BYTES); at++)
        buffer_append(path, isalnum((uint8_t)*at) || *at == '.' ? at : "-", 1);
    buffer_printf(path, "-%08" PRIx32, libdeflate_crc32(0, identity.bytes, identity.length));
    path->failed |= identity.failed;
}

static struct error *make_folders(const char *path)
{
    AUTO_FREE char *prefix = strdup(path);
    TRY_ALLOC(prefix);
    for (size_t end = 1; end <= strlen(path); end++) {
        if (path[end] && path[end] != '/')
            continue;
        prefix[end] = 0;
        if (mkdir(prefix, S_IRWXU) != 0 && errno != EEXIST)
            return error_system(errno, "cannot make the folder %s", prefix);
        prefix[end] = path[end];
    }
    return NULL;
}

static int open_folder(int parent_fd, const char *path)
{
    return openat(parent_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* The lock is on the folder itself, which needs no room on a full disk. */
struct error *spool_folder_open(const char *path, int *fd_ret)
{
    struct trusted_path found;
    TRY(trusted_path_find(path, &found));
    TRY(make_folders(path));
    AUTO_CLOSE int fd = open_folder(AT_FDCWD, path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_system(errno, "%s", path);
    if (status.st_uid != geteuid())
        return error_new("%s: the folder is another user's", path);
    if (status.st_mode & (S_IRWXG | S_IRWXO) && fchmod(fd, S_IRWXU) != 0)
        return error_system(errno, "cannot make %s private", path);
    if (flock(fd, LOCK_EX | LOCK_NB) != 0)
        return error_system(errno == EWOULDBLOCK ? EBUSY : errno, "cannot lock %s", path);
    *fd_ret = take_descriptor(&fd);
    return NULL;
}

struct segment_name segment_name_of(uint64_t sequence)
{
    struct segment_name name;
    snprintf(name.text, sizeof(name.text), "%0*" PRIu64 FILE_SUFFIX, SEQUENCE_DIGITS, sequence);
    return name;
}

static int compare_sequences(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

struct error *spool_folder_list(int fd, struct segment_sequences *sequences)
{
    AUTO_CLOSE int listed_fd = open_folder(fd, ".");
    CLEANUP(closedir_pointer) DIR *folder = listed_fd < 0 ? NULL : fdopendir(listed_fd);
    if (!folder)
        return error_system(errno, "cannot list the folder");
    take_descriptor(&listed_fd);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        uint64_t sequence = strtoull(entry->d_name, NULL, 10);
        if (sequence <= INT64_MAX && strcmp(entry->d_name, segment_name_of(sequence).text) == 0)
            TRY_ALLOC(VECTOR_PUSH(&sequences->list, sequence));
    }
    VECTOR_SORT(&sequences->list, compare_sequences);
    return NULL;
}

static bool is_older(int fd, const char *name, uint64_t age_ns)
{
    struct stat status;
    return fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_uid == geteuid() &&
           timespec_ns(status.st_mtim) + age_ns <= clock_now_ns(CLOCK_REALTIME);
}

/* Nothing but a spool's own files is ever removed. */
static size_t remove_if_abandoned(int storage_fd, const char *name, uint64_t age_ns)
{
    AUTO_CLOSE int fd = open_folder(storage_fd, name);
    if (fd < 0 || !is_older(fd, ".", age_ns) || flock(fd, LOCK_EX | LOCK_NB) != 0)
        return 0;
    CLEANUP(vector_deinit) struct segment_sequences sequences = {0};
    CLEANUP(error_free_pointer) struct error *error = spool_folder_list(fd, &sequences);
    VECTOR_EACH(sequence, &sequences.list) {
        if (error || !is_older(fd, segment_name_of(*sequence).text, age_ns))
            return 0;
    }
    size_t removed = 0;
    VECTOR_EACH(sequence, &sequences.list)
        removed += unlinkat(fd, segment_name_of(*sequence).text, 0) == 0;
    unlinkat(storage_fd, name, AT_REMOVEDIR);
    return removed;
}

size_t spool_folder_sweep(const char *storage_path, uint64_t age_ns)
{
    CLEANUP(closedir_pointer) DIR *storage = opendir(storage_path);
    size_t removed = 0;
    for (const struct dirent *entry; storage && (entry = readdir(storage));) {
        if (string_starts_with(entry->d_name, FOLDER_PREFIX))
            removed += remove_if_abandoned(dirfd(storage), entry->d_name, age_ns);
    }
    return removed;
}
