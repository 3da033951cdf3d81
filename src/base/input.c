#include "base/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/decompress.h"
#include "base/guarded_map.h"
#include "base/utf16.h"

#define UTF8_BYTE_ORDER_MARK "\xef\xbb\xbf"
#define QUOTED_BYTES 60
#define MIN_HOLE_BYTES 16

struct input {
    struct stream *stream;
    const char *name;
    struct warnings *warnings;
    uint64_t line_number; /* 0 before the first line and after the last */
    bool line_is_open;
    struct error *error;
    struct guarded_map *map; /* or NULL */
    off_t map_bytes;
};

struct file_stream {
    struct stream stream;
    int fd;
};

static struct error *file_produce(struct stream *stream, char *room, size_t room_bytes, size_t *produced_ret)
{
    ssize_t size = TEMP_FAILURE_RETRY(read(((struct file_stream *)stream)->fd, room, room_bytes));
    if (size < 0)
        return error_system(errno, "cannot read");
    *produced_ret = (size_t)size;
    return NULL;
}

static void file_deinit(struct stream *stream)
{
    close_descriptor(&((struct file_stream *)stream)->fd);
}

static const struct stream_type file_type = {
    .size_bytes = sizeof(struct file_stream), .produce = file_produce, .deinit = file_deinit};

struct memory_stream {
    struct stream stream;
    struct text rest;
};

static struct error *memory_produce(struct stream *stream, char *room, size_t room_bytes, size_t *produced_ret)
{
    struct text *rest = &((struct memory_stream *)stream)->rest;
    *produced_ret = MIN(room_bytes, rest->length);
    memcpy(room, rest->bytes, *produced_ret);
    *rest = text_after(*rest, *produced_ret);
    return NULL;
}

static const struct stream_type memory_type = {.size_bytes = sizeof(struct memory_stream), .produce = memory_produce};

static bool is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0;
}

const char *input_name(const char *path)
{
    return is_standard_input(path) ? "standard input" : path;
}

static struct error *open_file(const char *path, struct stream **top)
{
    struct file_stream *file = (struct file_stream *)stream_push(top, &file_type);
    TRY_ALLOC(file);
    file->fd =
        is_standard_input(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return file->fd < 0 ? error_system(errno, "cannot open") : NULL;
}

static size_t byte_order_mark_size(struct text text)
{
    return text_starts_with(text, UTF8_BYTE_ORDER_MARK) ? strlen(UTF8_BYTE_ORDER_MARK) : 0;
}

static struct error *begin_decoding(struct input *input)
{
    TRY(utf16_convert_if_needed(&input->stream));
    TRY(stream_fill(input->stream, INPUT_PEEK_BYTES + strlen(UTF8_BYTE_ORDER_MARK)));
    if (!stream_pending(input->stream).length && input_damage(input))
        return error_new("%s", input_damage(input));
    stream_consume(input->stream, byte_order_mark_size(stream_pending(input->stream)));
    return NULL;
}

struct error *input_create(const char *path, struct warnings *warnings, struct input **ret)
{
    CLEANUP(input_destroy_pointer) struct input *input = calloc(1, sizeof(*input));
    TRY_ALLOC(input);
    input->name = input_name(path);
    input->warnings = warnings;

    TRY(open_file(path, &input->stream));
    TRY(decompress_if_needed(&input->stream));
    TRY(decompress_if_needed(&input->stream)); /* a pprof file is gzip already, before anyone compresses it */
    TRY(begin_decoding(input));
    *ret = TAKE(input);
    return NULL;
}

struct error *input_create_in_memory(struct text bytes, const char *name, struct warnings *warnings, struct input **ret)
{
    CLEANUP(input_destroy_pointer) struct input *input = calloc(1, sizeof(*input));
    TRY_ALLOC(input && stream_push(&input->stream, &memory_type));
    input->name = name;
    input->warnings = warnings;
    ((struct memory_stream *)input->stream)->rest = bytes.length ? bytes : text_of("");
    TRY(begin_decoding(input));
    *ret = TAKE(input);
    return NULL;
}

void input_destroy(struct input *input)
{
    if (input->map)
        guarded_map_destroy(input->map);
    stream_destroy(input->stream);
    error_free(input->error);
    free(input);
}

struct text input_peek(const struct input *input)
{
    struct text pending = stream_pending(input->stream);
    return (struct text){pending.bytes, MIN(pending.length, INPUT_PEEK_BYTES)};
}

/* The file's descriptor, or -1 if its bytes are being decoded. */
static int plain_descriptor(const struct input *input)
{
    return input->stream->type == &file_type ? ((const struct file_stream *)input->stream)->fd : -1;
}

static bool map_rest(struct input *input, struct text *ret)
{
    int fd = plain_descriptor(input);
    struct stat status;
    if (fd < 0 || input->stream->ended || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    /* Standard input need not have begun at the start of its file. */
    off_t start = lseek(fd, 0, SEEK_CUR) - (off_t)stream_pending(input->stream).length;
    if (start < 0 || start >= status.st_size)
        return false;
    if (!input->map) {
        error_free(guarded_map_create(fd, (size_t)status.st_size, &input->map));
        input->map_bytes = status.st_size;
    }
    if (input->map)
        *ret = (struct text){(const char *)guarded_map_bytes(input->map) + start, (size_t)(input->map_bytes - start)};
    return input->map;
}

struct error *input_contents(struct input *input, struct text *ret)
{
    if (map_rest(input, ret))
        return NULL;
    TRY(stream_fill(input->stream, INPUT_MAX_CONTENTS_BYTES + 1));
    *ret = stream_pending(input->stream);
    if (ret->length > INPUT_MAX_CONTENTS_BYTES)
        return error_new("larger than the limit of %zu MiB for what is compressed or piped; save it uncompressed",
                         INPUT_MAX_CONTENTS_BYTES / MIB);
    return NULL;
}

static const struct stream *innermost_stream(const struct input *input)
{
    const struct stream *file = input->stream;
    while (file->upstream)
        file = file->upstream;
    return file;
}

uint64_t input_stored_bytes(const struct input *input)
{
    return input->map ? (uint64_t)input->map_bytes : innermost_stream(input)->produced_bytes;
}

void input_release_pages(const struct input *input)
{
    if (input->map)
        madvise((void *)guarded_map_bytes(input->map), (size_t)input->map_bytes, MADV_DONTNEED);
}

uint64_t input_modified_unix_ns(const struct input *input)
{
    const struct stream *file = innermost_stream(input);
    struct stat status;
    bool is_regular = file->type == &file_type && fstat(((const struct file_stream *)file)->fd, &status) == 0 &&
                      S_ISREG(status.st_mode);
    return is_regular ? timespec_ns(status.st_mtim) : 0;
}

struct stream *input_stream(struct input *input)
{
    return input->stream;
}

/* The offset of the first CR or LF from `at` on, or the length. Searching by blocks keeps a file with no LF linear. */
static size_t find_line_end(struct text text, size_t at)
{
    while (at < text.length) {
        size_t size = MIN(text.length - at, 2 * KIB);
        const char *block = text.bytes + at;
        const char *feed = memchr(block, '\n', size);
        const char *carriage_return = memchr(block, '\r', feed ? (size_t)(feed - block) : size);
        if (feed || carriage_return)
            return (size_t)((carriage_return ? carriage_return : feed) - text.bytes);
        at += size;
    }
    return text.length;
}

/* Fills the window until it holds a whole line and the byte after its end, which may be the LF of a CRLF. */
static struct error *measure_line(struct input *input, size_t *length_ret)
{
    for (size_t length = 0;;) {
        struct text pending = stream_pending(input->stream);
        length = find_line_end(pending, length);
        if (length > INPUT_MAX_LINE_BYTES)
            return error_new("line %" PRIu64 " is longer than the limit of %zu MiB", input->line_number + 1,
                             INPUT_MAX_LINE_BYTES / MIB);
        if (length + 1 < pending.length || input->stream->ended) {
            *length_ret = length;
            return NULL;
        }
        TRY(stream_fill(input->stream, pending.length + 1));
    }
}

bool input_next_line(struct input *input, struct text *line_ret)
{
    size_t length = 0;
    if (!input->error)
        input->error = measure_line(input, &length);
    struct text pending = stream_pending(input->stream);
    if (input->error || !pending.length || (length == pending.length && input_damage(input))) {
        input->line_number = 0;
        return false;
    }
    struct text rest = text_after(pending, length);
    stream_consume(input->stream, length + (text_starts_with(rest, "\r\n") ? 2 : MIN(rest.length, 1)));
    input->line_number++;
    input->line_is_open = !rest.length;

    /* Files joined with cat have a mark wherever one of them began. */
    struct text line = {pending.bytes, length};
    *line_ret = text_after(line, byte_order_mark_size(line));
    return true;
}

struct error *input_take_error(struct input *input)
{
    return TAKE(input->error);
}

bool input_line_is_open(const struct input *input)
{
    return input->line_is_open;
}

bool input_skips_hole(struct input *input, struct text line)
{
    static const char hole[MIN_HOLE_BYTES] = {0};
    if (line.length < sizeof(hole) || !memchr(line.bytes, 0, line.length) ||
        !memmem(line.bytes, line.length, hole, sizeof(hole)))
        return false;
    input_warn(input, "skipped a line with a run of zero bytes; the file has lost a part there");
    return true;
}

struct error *input_finish(struct input *input)
{
    /* The rest of a file's last page turns to zeroes without a fault. */
    struct stat status;
    if (input->map && (guarded_map_faulted(input->map) ||
                       (fstat(plain_descriptor(input), &status) == 0 && status.st_size < input->map_bytes)))
        return error_new("the file shrank while it was being read");

    while (input->stream->upstream && !input->stream->ended) {
        stream_consume(input->stream, stream_pending(input->stream).length);
        TRY(stream_fill(input->stream, 1));
    }
    return NULL;
}

const char *input_damage(const struct input *input)
{
    /* Damage near the file is the cause of any above it. */
    const char *message = NULL;
    for (const struct stream *stream = input->stream; stream; stream = stream->upstream)
        message = stream->damage ? stream->damage->message : message;
    return message;
}

const char *input_file_name(const struct input *input)
{
    return input->name;
}

struct warnings *input_warnings(struct input *input)
{
    return input->warnings;
}

void input_warn(struct input *input, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    if (input->line_number)
        warnings_add(input->warnings, "%s:%" PRIu64 ": %s", input->name, input->line_number, message);
    else
        warnings_add(input->warnings, "%s: %s", input->name, message);
}

void input_warn_skipped(struct input *input, const char *reason, struct text line)
{
    size_t hidden_bytes = line.length - MIN(line.length, QUOTED_BYTES);
    input_warn(input, "skipped %s: %s%.*s", reason, hidden_bytes ? "..." : "", (int)(line.length - hidden_bytes),
               line.bytes + hidden_bytes);
}

struct error *input_wrap_error(const struct input *input, struct error *error)
{
    return error ? error_wrap(error, "line %" PRIu64, input->line_number) : NULL;
}
