#include "cli/captured_output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/command.h"
#include "render/quantity.h"

#define KEPT_BYTES (1 * MIB)
#define SHOWN_BYTES (64 * KIB)

struct error *captured_output_init(struct captured_output *output)
{
    output->null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    output->fd = memfd_create("output", MFD_CLOEXEC);
    if (output->null_fd < 0 || output->fd < 0 || fcntl(output->fd, F_SETFL, O_APPEND) != 0)
        return error_system(errno, "cannot make a place for the command's output");
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        output->streams[fd] = !isatty(fd) ? fd : fd == STDIN_FILENO ? output->null_fd : output->fd;
    return NULL;
}

void captured_output_deinit(struct captured_output *output)
{
    close_descriptor(&output->fd);
    close_descriptor(&output->null_fd);
}

/* From the start of a line, if it can. Returns how many bytes come before. */
static size_t read_end(int fd, size_t limit_bytes, struct buffer *text)
{
    struct stat status;
    buffer_clear(text);
    if (fd < 0 || fstat(fd, &status) != 0)
        return 0;
    size_t length = MIN((size_t)status.st_size, limit_bytes), start = (size_t)status.st_size - length;
    char *bytes = length ? buffer_extend(text, length) : NULL;
    if (!bytes || pread(fd, bytes, length, (off_t)start) != (ssize_t)length) {
        buffer_clear(text);
        return 0;
    }
    const char *line_end = start ? memchr(bytes, '\n', length) : NULL;
    size_t skipped = line_end ? (size_t)(line_end + 1 - bytes) : 0;
    text->length -= skipped;
    memmove(bytes, bytes + skipped, text->length + 1);
    return start + skipped;
}

void captured_output_read(const struct captured_output *output, struct buffer *text)
{
    size_t size = read_end(output->fd, SHOWN_BYTES, text);
    size += text->length;
    if (size > KEPT_BYTES)
        fallocate(output->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)(size - KEPT_BYTES));
}

void captured_output_replay(const struct captured_output *output)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    size_t dropped = read_end(output->fd, KEPT_BYTES, &text);
    if (file_write_all(STDOUT_FILENO, text.bytes, text.length) == 0 && dropped)
        command_note("the first %s of the command's output were not kept", quantity_size((double)dropped).text);
}
