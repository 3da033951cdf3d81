#include "cli/browser.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "service/viewing.h"

#define FIELD(name) offsetof(struct browser_settings, name)

const struct command_option browser_options[] = {
    {"port", 0, OPTION_NUMBER, FIELD(port), "PORT", "listen there, on 127.0.0.1, rather than on any free port"},
    {"no-browser", 0, OPTION_FLAG, FIELD(no_browser), NULL, "only print the address"},
    {0},
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* In a session of its own, so that Ctrl-C ends dwell and leaves the browser. Returns its pid, or 0. */
static pid_t start_browser(const char *program, const char *address)
{
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);

    pid_t pid;
    int code =
        posix_spawnp(&pid, program, &actions, &attributes, (char *[]){(char *)program, (char *)address, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (code)
        command_note("cannot run %s (%s): open the address yourself", program, strerror(code));
    return code ? 0 : pid;
}

static void explain_forwarding(uint16_t port)
{
    char host[HOST_NAME_MAX + 1] = "HOST";
    gethostname(host, sizeof(host) - 1);
    command_note("from another machine, first run there: ssh -N -L %u:127.0.0.1:%u %s", port, port, host);
}

static pid_t open_browser(const struct viewing *viewing)
{
    const char *chosen = variable("BROWSER");
    bool has_display = variable("DISPLAY") || variable("WAYLAND_DISPLAY");
    if (geteuid() == 0)
        command_note("dwell starts no browser as root: open the address yourself");
    else if (chosen || has_display)
        return start_browser(chosen && !strpbrk(chosen, " :%") ? chosen : "xdg-open", viewing->ticket_address);
    if (!has_display)
        explain_forwarding(viewing->port);
    return 0;
}

static void wait_for_interrupt(const sigset_t *signals, pid_t browser)
{
    for (int number, status; sigwait(signals, &number) == 0 && number == SIGCHLD;) {
        if (browser && waitpid(browser, &status, WNOHANG) == browser && status != 0)
            command_note("the browser did not start: open the address yourself");
    }
}

struct error *browser_show(const struct browser_settings *settings, const struct pack *pack, struct code_desk *desk)
{
    if (settings->port > UINT16_MAX)
        return error_new("--port: %" PRIu64 " is above %u", settings->port, UINT16_MAX);

    /* Before the server's thread begins, so that it has them blocked too. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    CLEANUP(viewing_stop) struct viewing viewing = {0};
    TRY(viewing_start(&viewing, buffer_text(&pack->bytes), desk, (uint16_t)settings->port));
    if (puts(viewing.address) < 0 || fflush(stdout) != 0)
        return error_system(errno, "cannot write standard output");
    pid_t browser = settings->no_browser ? 0 : open_browser(&viewing);
    command_note("serving until Ctrl-C");
    wait_for_interrupt(&signals, browser);
    return NULL;
}
