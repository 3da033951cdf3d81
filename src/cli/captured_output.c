#include "cli/captured_output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "cli/command.h"
#include "render/quantity.h"

#define KEPT_BYTES (1 * MIB)
#define SHOWN_BYTES (64 * KIB)
#define PIPE_BYTES (64 * KIB)

struct captured_output {
    int pipe_fds[2], null_fd, stop_fd;
    int streams[STDERR_FILENO + 1];
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock;
    struct buffer text;
    size_t total_bytes;
};

struct error *captured_output_create(struct captured_output **ret)
{
    CLEANUP(captured_output_destroy_pointer) struct captured_output *output = malloc(sizeof(*output));
    TRY_ALLOC(output);
    *output = (struct captured_output){
        {-1, -1}, open("/dev/null", O_RDONLY | O_CLOEXEC), eventfd(0, EFD_CLOEXEC), .lock = PTHREAD_MUTEX_INITIALIZER};
    if (output->null_fd < 0 || output->stop_fd < 0 || pipe2(output->pipe_fds, O_CLOEXEC) != 0)
        return error_system(errno, "cannot make a pipe for the command's output");
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        output->streams[fd] = !isatty(fd) ? fd : fd == STDIN_FILENO ? output->null_fd : output->pipe_fds[1];
    *ret = TAKE(output);
    return NULL;
}

static void stop(struct captured_output *output)
{
    if (output->has_thread) {
        eventfd_write(output->stop_fd, 1);
        pthread_join(output->thread, NULL);
    }
    output->has_thread = false;
}

void captured_output_destroy(struct captured_output *output)
{
    stop(output);
    close_descriptor(&output->pipe_fds[0]);
    close_descriptor(&output->pipe_fds[1]);
    close_descriptor(&output->null_fd);
    close_descriptor(&output->stop_fd);
    buffer_deinit(&output->text);
    free(output);
}

const int *captured_output_streams(const struct captured_output *output)
{
    return output->streams;
}

static void keep(struct captured_output *output, const char *bytes, size_t size)
{
    struct buffer *text = &output->text;
    pthread_mutex_lock(&output->lock);
    if (text->length > 2 * KEPT_BYTES) {
        memmove(text->bytes, text->bytes + text->length - KEPT_BYTES, KEPT_BYTES);
        text->length = KEPT_BYTES;
    }
    buffer_append(text, bytes, size);
    output->total_bytes += size;
    pthread_mutex_unlock(&output->lock);
}

/* When it is stopped, one more read empties the pipe. */
static void *take_in(void *context)
{
    struct captured_output *output = context;
    pthread_setname_np(pthread_self(), "dwell output");
    char bytes[PIPE_BYTES];
    for (struct pollfd polled[] = {{output->pipe_fds[0], POLLIN}, {output->stop_fd, POLLIN}}; !polled[1].revents;) {
        ssize_t size = poll(polled, ARRAY_SIZE(polled), -1) > 0 && polled[0].revents
                           ? read(polled[0].fd, bytes, sizeof(bytes))
                           : 0;
        if (size > 0)
            keep(output, bytes, (size_t)size);
    }
    return NULL;
}

struct error *captured_output_start(struct captured_output *output)
{
    int code = pthread_create(&output->thread, NULL, take_in, output);
    output->has_thread = !code;
    return code ? error_system(code, "cannot start a thread") : NULL;
}

/* From the start of a line, if it can. */
static struct text last_lines(const struct captured_output *output, size_t limit_bytes)
{
    struct text text = buffer_text(&output->text);
    text = text_after(text, text.length - MIN(text.length, limit_bytes));
    const char *line_end = text.length < output->total_bytes ? memchr(text.bytes, '\n', text.length) : NULL;
    return line_end ? text_after(text, (size_t)(line_end + 1 - text.bytes)) : text;
}

void captured_output_read(struct captured_output *output, struct buffer *text)
{
    pthread_mutex_lock(&output->lock);
    struct text lines = last_lines(output, SHOWN_BYTES);
    buffer_clear(text);
    buffer_append(text, lines.bytes, lines.length);
    pthread_mutex_unlock(&output->lock);
}

void captured_output_replay(struct captured_output *output)
{
    stop(output);
    struct text lines = last_lines(output, KEPT_BYTES);
    size_t dropped = output->total_bytes - lines.length;
    if (file_write_all(STDOUT_FILENO, lines.bytes, lines.length) == 0 && dropped)
        command_note("the first %s of the command's output were not kept", quantity_size((double)dropped).text);
}
