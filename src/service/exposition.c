#include "service/exposition.h"

#include <dirent.h>
#include <math.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/decimal.h"
#include "base/escape.h"
#include "base/file.h"

/* Fields of /proc/self/stat, numbered as in proc(5). */
enum {
    STAT_STATE = 3,
    STAT_START_TICKS = 22,
    STAT_VIRTUAL_BYTES = 23,
    STAT_RESIDENT_PAGES = 24,
};

/* The format has escapes for three characters, and takes nothing but UTF-8. */
static void append_label_value(struct buffer *page, const char *value)
{
    CLEANUP(buffer_deinit) struct buffer shown = {0};
    escape_terminal(&shown, text_of(value));
    page->failed |= shown.failed;
    for (const char *at = buffer_string(&shown); *at; at++) {
        if (*at == '\\' || *at == '"')
            buffer_append(page, "\\", 1);
        buffer_append(page, at, 1);
    }
}

void exposition_declare(struct buffer *page, const char *name, enum exposed_kind kind, const char *help)
{
    buffer_printf(page, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                  kind == EXPOSED_COUNTER ? "counter" : "gauge");
}

void exposition_add(struct buffer *page, const char *name, const char *const *labels, double value)
{
    buffer_printf(page, "%s", name);
    for (const char *const *label = labels; label && *label; label += 2) {
        buffer_printf(page, "%c%s=\"", label == labels ? '{' : ',', label[0]);
        append_label_value(page, label[1]);
        buffer_printf(page, label[2] ? "\"" : "\"}");
    }
    buffer_printf(page, " ");
    if (isfinite(value))
        decimal_append(page, value);
    else
        buffer_printf(page, "%s", isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf");
    buffer_printf(page, "\n");
}

void exposition_add_single(struct buffer *page, const char *name, enum exposed_kind kind, const char *help,
                           double value)
{
    exposition_declare(page, name, kind, help);
    exposition_add(page, name, NULL, value);
}

/* `at` is the end of the process's name, which alone may hold spaces. */
static double stat_field(const char *at, int number)
{
    for (int i = STAT_STATE; at && i <= number; i++)
        at = strchr(at + 1, ' ');
    return at ? strtod(at, NULL) : NAN;
}

static void add_stat(struct buffer *page)
{
    CLEANUP(buffer_deinit) struct buffer stat = {0};
    CLEANUP(error_free_pointer) struct error *error = file_read("/proc/self/stat", 4 * KIB, &stat);
    if (error)
        return;
    const char *fields = strrchr(buffer_string(&stat), ')');
    uint64_t boot_unix_ns = clock_now_ns(CLOCK_REALTIME) - clock_now_ns(CLOCK_BOOTTIME);
    double start =
        (double)boot_unix_ns / SECOND_NS + stat_field(fields, STAT_START_TICKS) / (double)sysconf(_SC_CLK_TCK);
    exposition_add_single(page, "process_start_time_seconds", EXPOSED_GAUGE, "When the process started.", round(start));
    exposition_add_single(page, "process_resident_memory_bytes", EXPOSED_GAUGE, "Resident memory.",
                          stat_field(fields, STAT_RESIDENT_PAGES) * (double)sysconf(_SC_PAGESIZE));
    exposition_add_single(page, "process_virtual_memory_bytes", EXPOSED_GAUGE, "Virtual memory.",
                          stat_field(fields, STAT_VIRTUAL_BYTES));
}

static void add_descriptors(struct buffer *page)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        exposition_add_single(page, "process_max_fds", EXPOSED_GAUGE, "The limit on open file descriptors.",
                              (double)limit.rlim_cur);
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    int count = -1; /* without the folder's own */
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    exposition_add_single(page, "process_open_fds", EXPOSED_GAUGE, "Open file descriptors.", count);
}

void exposition_add_process(struct buffer *page)
{
    exposition_add_single(page, "process_cpu_seconds_total", EXPOSED_COUNTER, "User and system CPU time.",
                          (double)clock_now_ns(CLOCK_PROCESS_CPUTIME_ID) / SECOND_NS);
    add_stat(page);
    add_descriptors(page);
}
