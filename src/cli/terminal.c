#include "cli/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "base/file.h"

/* The other screen, no cursor, no wrapping, and clicks in a form that reaches past column 223. */
#define ENTER "\033[?1049h\033[?25l\033[?7l\033[?1000h\033[?1006h"
/* CAN ends a sequence that a signal has cut short. A terminal without another screen is left clear. */
#define LEAVE "\030\033[?1006l\033[?1000l\033[m\033[H\033[J\033[?7h\033[?25h\033[?1049l"

enum {
    DEFAULT_WIDTH = 80,
    DEFAULT_HEIGHT = 24,
    MAX_SIDE = 1000,
    SEQUENCE_PATIENCE_MS = 50,
    BACKGROUND_CHECK_MS = 250, /* no signal tells a running job that it has come to the foreground */
};

/* For the signal handler. */
static struct {
    volatile sig_atomic_t is_entered;
    int input_fd;
    struct termios modes; /* as they were */
} saved;

static void leave(void)
{
    if (!saved.is_entered)
        return;
    (void)!file_write_all(STDOUT_FILENO, LEAVE, strlen(LEAVE));
    tcsetattr(saved.input_fd, TCSAFLUSH, &saved.modes);
    saved.is_entered = false;
}

static void leave_and_die(int signal_number)
{
    leave();
    raise(signal_number);
}

void terminal_guard(void)
{
    static const int fatal[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,  SIGFPE, SIGUSR1,
                                SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS};
    static char stack[64 * KIB]; /* in case the fault is that the real one is used up */
    stack_t present;
    if (sigaltstack(NULL, &present) == 0 && present.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
    struct sigaction earlier, action = {.sa_handler = leave_and_die, .sa_flags = (int)(SA_RESETHAND | SA_ONSTACK)};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
        if (sigaction(fatal[i], NULL, &earlier) == 0 && earlier.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
    }
}

static sigset_t mask_held_signals(int how)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTSTP);
    sigaddset(&signals, SIGCONT);
    sigaddset(&signals, SIGWINCH);
    sigprocmask(how, &signals, NULL);
    return signals;
}

void terminal_hold_signals(void)
{
    mask_held_signals(SIG_BLOCK);
}

bool terminal_is_usable(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDOUT_FILENO) && kind && *kind && strcmp(kind, "dumb") != 0;
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(saved.input_fd);
    return foreground > 0 && foreground != getpgrp();
}

/* Ctrl-C and Ctrl-Z stay signals, so that they reach a launched command too. */
static void enter(struct terminal *terminal)
{
    if (is_in_background() || (!saved.is_entered && tcgetattr(saved.input_fd, &saved.modes) != 0))
        return;
    struct termios modes = saved.modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO | IEXTEN);
    modes.c_iflag &= ~(tcflag_t)(IXON | ISTRIP);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    saved.is_entered = true;
    tcsetattr(saved.input_fd, TCSANOW, &modes);
    terminal->is_gone |= file_write_all(STDOUT_FILENO, ENTER, strlen(ENTER)) != 0;
    terminal->shown.width = 0;
}

struct error *terminal_open(struct terminal *terminal)
{
    AUTO_CLOSE int input_fd =
        isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (input_fd < 0)
        return error_system(errno, "cannot read keys from /dev/tty");
    sigset_t signals = mask_held_signals(SIG_BLOCK);
    int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signal_fd < 0)
        return error_system(errno, "signalfd");

    CLEANUP(page_deinit) struct page page;
    page_init(&page, STDOUT_FILENO);
    enum palette palette = page.colour ? palette_for(getenv("TERM"), getenv("COLORTERM")) : PALETTE_NONE;
    *terminal = (struct terminal){.is_open = true, .signal_fd = signal_fd, .canvas = {palette, page.unicode}};
    saved.input_fd = take_descriptor(&input_fd);
    enter(terminal);
    return NULL;
}

void terminal_close(struct terminal *terminal)
{
    if (!terminal->is_open)
        return;
    leave();
    mask_held_signals(SIG_UNBLOCK);
    close(saved.input_fd);
    close(terminal->signal_fd);
    canvas_deinit(&terminal->canvas);
    canvas_deinit(&terminal->shown);
    buffer_deinit(&terminal->input);
    buffer_deinit(&terminal->output);
    terminal->is_open = false;
}

static struct error *send_changes(struct terminal *terminal)
{
    const struct canvas *canvas = &terminal->canvas;
    struct buffer *output = &terminal->output;
    if (!saved.is_entered || !canvas->cells.count)
        return NULL;
    buffer_clear(output);
    canvas_append_changes(output, canvas, &terminal->shown);
    TRY_ALLOC(!output->failed);
    terminal->is_gone |= file_write_all(STDOUT_FILENO, output->bytes, output->length) != 0;
    TRY(canvas_reset(&terminal->shown, canvas->width, canvas->height));
    memcpy(terminal->shown.cells.items, canvas->cells.items, canvas->cells.count * sizeof(struct cell));
    return NULL;
}

struct error *terminal_draw(struct terminal *terminal, struct explorer *explorer)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    TRY(canvas_reset(&terminal->canvas, size.ws_col ? MIN(size.ws_col, MAX_SIDE) : DEFAULT_WIDTH,
                     size.ws_row ? MIN(size.ws_row, MAX_SIDE) : DEFAULT_HEIGHT));
    explorer_draw(explorer, &terminal->canvas);
    return terminal->input.length ? NULL : send_changes(terminal);
}

void terminal_announce(struct terminal *terminal, const char *word)
{
    struct page *page = canvas_begin(&terminal->canvas);
    page_printf(page, STYLE_WARNING, "%s%s", word, page_sign(page, "…", "..."));
    page_pad(page, page->columns);
    canvas_put_line(&terminal->canvas, 0, terminal->canvas.height - 1, STYLE_PLAIN);
    error_free(send_changes(terminal));
}

static void handle_signals(struct terminal *terminal)
{
    for (struct signalfd_siginfo taken; read(terminal->signal_fd, &taken, sizeof(taken)) > 0;) {
        terminal->shown.width = 0;
        if (taken.ssi_signo == SIGTSTP) {
            leave();
            raise(SIGTSTP);
            mask_held_signals(SIG_UNBLOCK); /* and here it stops */
            mask_held_signals(SIG_BLOCK);
        } else if (taken.ssi_signo == SIGCONT && is_in_background()) {
            saved.is_entered = false; /* after SIGSTOP, the shell has taken the terminal back by itself */
        } else if (taken.ssi_signo == SIGCONT) {
            enter(terminal);
        }
    }
}

static bool take_key(struct terminal *terminal, bool is_all, struct key *ret)
{
    struct buffer *input = &terminal->input;
    size_t size = input->length ? key_decode(buffer_text(input), is_all, ret) : 0;
    if (!size)
        return false;
    input->length -= size;
    memmove(input->bytes, input->bytes + size, input->length + 1);
    if (ret->code == KEY_CONTROL('l')) {
        terminal->shown.width = 0;
        ret->code = KEY_NONE;
    }
    return true;
}

static void read_input(struct terminal *terminal)
{
    char bytes[1024];
    ssize_t length = read(saved.input_fd, bytes, sizeof(bytes));
    if (length > 0)
        buffer_append(&terminal->input, bytes, (size_t)length);
    else if (length == 0 || (errno != EINTR && errno != EAGAIN))
        terminal->is_gone = true;
}

struct key terminal_next_key(struct terminal *terminal, const int *other_fds, size_t other_count)
{
    struct key key = {KEY_NONE};
    while (!terminal->is_gone && !take_key(terminal, false, &key)) {
        struct pollfd polled[2 + TERMINAL_MAX_OTHER_FDS] = {{saved.is_entered ? saved.input_fd : -1, POLLIN},
                                                            {terminal->signal_fd, POLLIN}};
        size_t count = 2;
        for (size_t i = 0; i < other_count && !terminal->input.length; i++)
            polled[count++] = (struct pollfd){other_fds[i], POLLIN};
        int timeout_ms = terminal->input.length ? SEQUENCE_PATIENCE_MS : saved.is_entered ? -1 : BACKGROUND_CHECK_MS;
        if (poll(polled, count, timeout_ms) == 0 && take_key(terminal, true, &key))
            break;
        if (polled[0].revents && !polled[1].revents) {
            read_input(terminal);
            continue;
        }
        handle_signals(terminal);
        if (!saved.is_entered)
            enter(terminal);
        break;
    }
    return key;
}
