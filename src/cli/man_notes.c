#include "cli/man_notes.h"

#include <stddef.h>

#define READERS "report waits view annotate diff export info"
#define DOWNLOADERS "dwell record symbolize " READERS
#define LAUNCHERS "record top trace stat"

static const struct man_note description[] = {
    {"dwell", NULL,
     "dwell profiles programs as they ship: optimised, stripped and without frame pointers. It accounts for time on "
     "the "
     "CPU and off it, samples native memory, and traces the kernel. When it cannot finish a stack, it says so, and "
     "why."},
    {"dwell", NULL,
     "Options may stand before or after file names, and a long one may be cut short. Durations read like 500ms, 10s or "
     "7d, and sizes like 512K or 10G. Results go to standard output, and progress and advice to standard error."},
    {"record", NULL,
     "Samples the stacks of a command and all that it starts, of running processes, of a cgroup or of the machine. "
     "As root, dwell walks stacks in the kernel with BPF; otherwise it uses perf events."},
    {"record", NULL,
     "Ctrl-C, SIGTERM, SIGHUP and -d end a recording with a whole file. A command that dwell launched then gets "
     "SIGTERM; no other target is ever signalled. After SIGKILL or a full disk, the file lacks only its last second."},
    {"top", NULL,
     "Shows the last few seconds of a target, or without one of the machine. On a terminal, ? lists the keys and q "
     "quits. Elsewhere it prints a table for each interval."},
    {"trace", NULL,
     "Records tracepoints, with the usual arguments of trace-cmd record, and can add CPU samples and waits on the same "
     "clock. It needs root. It works in a tracing instance of its own, which it removes at the end."},
    {"stat", NULL, "Counts what a target does, and takes no samples. New threads and children are followed."},
    {LAUNCHERS, NULL, "The first operand begins COMMAND, so dwell's own options come before it."},
    {"report", NULL,
     "Prints where the cost went: each function's own cost, its total with all that it calls, and the call tree. Time "
     "on the CPU and time waiting are kept apart. With --table, it prints one table at length."},
    {"waits", NULL,
     "Says what threads waited for, where and for how long, and who held each lock. Holders are known only in a "
     "recording that was made with BPF."},
    {"view", NULL,
     "Serves a page with flame graphs, call trees and a timeline on the loopback address, until Ctrl-C. As root it "
     "starts no browser, and only prints the address."},
    {"annotate", NULL,
     "Shows the cost of each line and instruction of one function. It needs the binary that was profiled, and for "
     "lines its debug information and sources."},
    {"diff", NULL,
     "Compares each function's cost in two profiles, or in two sets of runs, and marks the changes that sampling noise "
     "does not explain."},
    {"export", NULL,
     "Writes the selected part of one or more profiles as a single file, for people or for other tools."},
    {"info", NULL,
     "Lists a profile's metrics and their totals, and counts the samples that were lost and the stacks that are "
     "truncated, with the reasons."},
    {READERS, NULL,
     "A profile may be in any format that dwell reads, compressed or not, and - is standard input. RE is a regular "
     "expression, as in pcre2pattern(3)."},
    {"list", NULL,
     "Lists the events that stat and record take with -e: all of them, those of one kind, or those that match "
     "PATTERN."},
    {"doctor", NULL,
     "Checks the machine, or with an operand a binary or a running process. Each check is ok, a note, or a finding, "
     "which makes profiles worse and comes with its fix."},
    {"symbolize", NULL,
     "Has the flags and the layout of GNU addr2line. Addresses are hexadecimal; without any, they are read from "
     "standard input. A link to dwell that is named addr2line runs this command."},
    {"agent", NULL,
     "Profiles the machine all day, and pushes a profile for each service to dwell serve, to Pyroscope or to an OTLP "
     "collector. CONFIG is in Grafana Alloy's syntax. It needs BPF, and so root or capabilities in its place."},
    {"serve", NULL,
     "Takes profiles from dwell agent and from Pyroscope's clients, keeps them on disk, and answers dwell query, "
     "Grafana and browsers. Beyond loopback it needs a token, or --no-auth."},
    {"query", NULL,
     "Asks dwell serve or Pyroscope for the profiles in a range of time. SELECTOR is the name of a service, or label "
     "matchers in braces; {} matches everything. Without -o, it prints a report."},
    {0},
};

static const struct man_note exit_status[] = {
    {"*", "0", "Done."},
    {"dwell", "1", "A finding of diff, doctor or list."},
    {"diff", "1", "Growth above the limit of --fail-above."},
    {"doctor", "1", "There is a finding."},
    {"list", "1", "An event that was given with -e does not open."},
    {"*", "2", "An error, or a mistake in the options."},
    {"dwell " LAUNCHERS, "125", "dwell failed, and had a command to launch."},
    {"dwell " LAUNCHERS, "126", "That command could not be run."},
    {"dwell " LAUNCHERS, "127", "It was not found."},
    {"dwell " LAUNCHERS, NULL,
     "Otherwise, after launching a command, dwell exits with that command's status, or 128+N if signal N ended it. If "
     "-d ended it, the status is 0."},
    {0},
};

static const struct man_note environment[] = {
    {"*", "NO_COLOR", "If not empty, there is no colour, even on a terminal."},
    {"*", "COLUMNS", "The width to lay text out for."},
    {DOWNLOADERS, "DEBUGINFOD_URLS", "Servers to ask for missing debug files. sudo drops it, unless told to keep it."},
    {DOWNLOADERS, "DEBUGINFOD_CACHE_PATH", "Where downloads are kept."},
    {DOWNLOADERS, "DEBUGINFOD_MAXSIZE", "The largest download, in bytes."},
    {READERS, "PERF_BUILDID_DIR", "perf's copies of the binaries of a perf.data file, in place of ~/.debug."},
    {"record top", "NODE_OPTIONS, JAVA_TOOL_OPTIONS", "Added to for the launched command, as --runtime-options says."},
    {"dwell view diff", "BROWSER", "The program that opens the page, in place of xdg-open."},
    {"dwell query", "DWELL_URL", "The server to query."},
    {"dwell serve query", "DWELL_TOKEN", "The server's token for reading and writing."},
    {"dwell serve query", "DWELL_READ_TOKEN", "Its token for reading alone."},
    {"dwell serve", "DWELL_WRITE_TOKEN", "Its token for writing alone."},
    {"agent", "HTTP_PROXY, HTTPS_PROXY, NO_PROXY", "Used only where the configuration has proxy_from_environment."},
    {0},
};

static const struct man_note files[] = {
    {"dwell record trace", "profile.dwell", "The recording, unless -o names another. Only its owner can read it."},
    {"dwell record trace", "profile.dwell.old", "The recording before it."},
    {"report waits view annotate export info", "profile.dwell", "Read when no FILE is given. Several are merged."},
    {DOWNLOADERS " top agent doctor", "/usr/lib/debug", "Separate debug files."},
    {DOWNLOADERS, "~/.cache/debuginfod_client", "Downloaded debug files."},
    {"dwell record", "~/.cache/dwell, /var/cache/dwell", "The library that -e alloc preloads: a user's, and root's."},
    {"record top stat list doctor", "/proc/sys/kernel/perf_event_paranoid",
     "What users without privileges may measure. dwell never changes it."},
    {"dwell agent", "dwell-spool", "Profiles that wait to be pushed, unless --storage.path names another folder."},
    {"dwell serve", "dwell-data", "The server's profiles, unless --data names another folder."},
    {0},
};

const struct man_section man_description = {"DESCRIPTION", description}, man_exit_status = {"EXIT STATUS", exit_status},
                         man_environment = {"ENVIRONMENT", environment}, man_files = {"FILES", files};
