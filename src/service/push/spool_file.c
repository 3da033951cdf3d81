#include "service/push/spool_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "service/push/segment.h"
#include "service/push/spool_folder.h"

#define MAX_FILE_BYTES (SEGMENT_HEADER_BYTES + RECORD_HEADER_BYTES + RECORD_MAX_BODY_BYTES)

void spool_file_deinit(struct spool_file *file)
{
    buffer_deinit(&file->tail);
    vector_deinit(&file->slots);
}

static int open_file(const struct spool_file *file, int folder_fd, int flags)
{
    return openat(folder_fd, segment_name_of(file->sequence).text, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
                  S_IRUSR | S_IWUSR);
}

/* Replaces the buffer's contents with as many of the bytes as there are. */
static int read_at(int fd, uint64_t offset, size_t size, struct buffer *bytes)
{
    buffer_clear(bytes);
    char *room = buffer_extend(bytes, size);
    if (!room)
        return ENOMEM;
    ssize_t got = TEMP_FAILURE_RETRY(pread(fd, room, size, (off_t)offset));
    bytes->length = (size_t)MAX(got, 0);
    return got < 0 ? errno : 0;
}

static bool add_slot(struct spool_file *file, size_t offset, size_t size)
{
    if (!VECTOR_PUSH(&file->slots, (struct spool_slot){(uint32_t)offset, (uint32_t)size, SLOT_WAITING}))
        return false;
    file->counts[SLOT_WAITING]++;
    return true;
}

static struct error *find_records(struct spool_file *file, const struct buffer *bytes, uint64_t *damaged)
{
    struct cursor rest = cursor_of(bytes->bytes, bytes->length);
    uint32_t version = segment_read_header(&rest);
    if (version > SEGMENT_VERSION)
        return error_new("it has version %u, and this dwell reads only %d; upgrade, or remove it", version,
                         SEGMENT_VERSION);
    if (!version)
        cursor_bytes(&rest, SEGMENT_HEADER_BYTES);
    for (struct segment_record record; segment_next_record(&rest, &record, damaged);) {
        if (!record.is_done)
            TRY_ALLOC(add_slot(file, (size_t)(record.whole.bytes - bytes->bytes), record.whole.length));
    }
    return NULL;
}

struct error *spool_file_load(struct spool_file *file, int folder_fd, uint64_t *damaged)
{
    AUTO_CLOSE int fd = open_file(file, folder_fd, O_RDONLY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_system(errno, "cannot open it");
    if (!S_ISREG(status.st_mode))
        return error_new("not a regular file");
    file->disk_bytes = (uint64_t)status.st_size;
    file->is_closed = true; /* it may end in half a record */
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    int code = read_at(fd, 0, MIN(file->disk_bytes, MAX_FILE_BYTES) + 1, &bytes);
    if (code && code != EIO)
        return error_system(code, "cannot read it");
    *damaged += code == EIO;
    return find_records(file, &bytes, damaged);
}

struct error *spool_file_append(struct spool_file *file, struct text body)
{
    size_t earlier = file->tail.length;
    if (!spool_file_bytes(file))
        segment_put_header(&file->tail);
    size_t offset = spool_file_bytes(file);
    segment_put_record(&file->tail, body);
    if (!file->tail.failed && add_slot(file, offset, RECORD_HEADER_BYTES + body.length))
        return NULL;
    file->tail.length = earlier;
    file->tail.failed = false;
    return error_no_memory();
}

int spool_file_write(struct spool_file *file, int folder_fd)
{
    /* If someone has removed the file, this makes one with a hole, in which the new records are still found. */
    AUTO_CLOSE int fd = open_file(file, folder_fd, O_WRONLY | O_CREAT);
    if (fd < 0 || lseek(fd, (off_t)file->disk_bytes, SEEK_SET) < 0)
        return errno;
    int code = file_write_all(fd, file->tail.bytes, file->tail.length);
    if (!code && (fdatasync(fd) != 0 || (!file->disk_bytes && fsync(folder_fd) != 0)))
        code = errno;
    if (code) {
        /* Whole records that were left behind would be sent again by the next spool. */
        if (!file->disk_bytes)
            unlinkat(folder_fd, segment_name_of(file->sequence).text, 0);
        else if (ftruncate(fd, (off_t)file->disk_bytes) != 0)
            file->is_closed = true;
        return code;
    }
    file->disk_bytes += file->tail.length;
    buffer_deinit(&file->tail);
    file->tail = (struct buffer){0};
    return 0;
}

int spool_file_read(const struct spool_file *file, int folder_fd, const struct spool_slot *slot, struct buffer *body)
{
    int code = 0;
    if (slot->offset >= file->disk_bytes) {
        buffer_clear(body);
        buffer_append(body, file->tail.bytes + (slot->offset - file->disk_bytes), slot->size);
        code = body->failed ? ENOMEM : 0;
    } else {
        AUTO_CLOSE int fd = open_file(file, folder_fd, O_RDONLY);
        code = fd < 0 ? errno : read_at(fd, slot->offset, slot->size, body);
    }
    if (code)
        return code == ENOENT || code == EIO ? ESTALE : code;
    struct cursor bytes = cursor_of(body->bytes, body->length);
    struct segment_record record;
    if (!segment_read_record(&bytes, &record))
        return ESTALE;
    memmove(body->bytes, record.body.bytes, record.body.length);
    body->length = record.body.length;
    body->bytes[body->length] = 0;
    return 0;
}

void spool_file_mark_done(struct spool_file *file, int folder_fd, const struct spool_slot *slot)
{
    size_t offset = slot->offset + RECORD_STATE_OFFSET;
    if (slot->offset >= file->disk_bytes) {
        file->tail.bytes[offset - file->disk_bytes] = RECORD_DONE;
        return;
    }
    AUTO_CLOSE int fd = open_file(file, folder_fd, O_WRONLY);
    if (fd < 0 || pwrite(fd, &(char){RECORD_DONE}, 1, (off_t)offset) != 1)
        file->is_closed = true; /* so that it is removed as soon as it is spent */
}
