#include "record/choice.h"

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "collect/support.h"

static bool is_breakpoint(const struct listed_event *event)
{
    return listed_event_attributes(event)->type == PERF_TYPE_BREAKPOINT;
}

static struct error *create_bpf(struct collector_settings *settings, struct collector **ret)
{
    enum bpf_obstacle obstacle = support_bpf_obstacle();
    if (obstacle != BPF_USABLE)
        return error_new("%s", support_describe(obstacle));
    struct utsname kernel;
    if (event_list_has(&settings->hits, is_breakpoint) && !uname(&kernel) && support_breakpoints_can_hang(&kernel))
        return error_new("on arm64 before Linux 6.6, it can hold a thread at a breakpoint for ever");
    settings->kind = COLLECTOR_BPF;
    return collector_create(settings, ret);
}

static struct error *create_perf(struct collector_choice *choice, struct collector **ret)
{
    struct collector_settings *settings = &choice->settings;
    enum perf_access access = support_perf_access();
    if (access == PERF_ACCESS_NONE) {
        long long level = file_read_integer("/proc/sys/kernel/perf_event_paranoid", 0);
        if (level > 2)
            return error_new(
                "kernel.perf_event_paranoid is %lld, which lets only root profile; run dwell with sudo, or "
                "allow it with `sudo sysctl kernel.perf_event_paranoid=2`",
                level);
        return error_new(
            "this system refuses perf_event_open, as a container's seccomp filter does; see `dwell doctor`");
    }
    if (settings->scope != SAMPLE_FOLLOWED && access != PERF_ACCESS_MACHINE)
        return error_new("-a and --cgroup need root or CAP_PERFMON; run dwell with sudo");
    settings->kind = COLLECTOR_PERF;
    settings->user_only = access == PERF_ACCESS_USER && !settings->without_cpu;
    CLEANUP(error_free_pointer) struct error *error = collector_create(settings, ret);
    if (!error || !settings->waits)
        return TAKE(error);
    settings->waits = false;
    snprintf(choice->advice, sizeof(choice->advice), "recording CPU time alone, without waits: %s", error->message);
    return collector_create(settings, ret);
}

/* Reading where a thread waits takes the right to trace it, which Yama can withhold. */
static const char *gaps_in_waits(const struct collector_choice *choice)
{
    long long yama = file_read_integer("/proc/sys/kernel/yama/ptrace_scope", 0);
    if (yama >= (geteuid() == 0 ? 3 : 2) || (yama == 1 && geteuid() != 0 && !choice->is_command))
        return "waits have no stacks or causes (kernel.yama.ptrace_scope forbids it), wakers or blame";
    return "waits have no wakers or blame, and only long ones have stacks";
}

static void advise_on_perf(struct collector_choice *choice, const struct error *no_bpf)
{
    const struct collector_settings *settings = &choice->settings;
    char *advice = choice->advice;
    size_t size = sizeof(choice->advice);
    if (settings->user_only && settings->waits)
        snprintf(advice, size, "without sudo, time in the kernel is not sampled and very deep stacks are cut; %s",
                 gaps_in_waits(choice));
    else if (settings->user_only)
        snprintf(advice, size,
                 "without privileges, time in the kernel is not sampled and very deep stacks are cut; sudo gives both");
    else if (no_bpf)
        snprintf(advice, size, "using perf events, which cost more, rather than BPF: %s%s%s", no_bpf->message,
                 settings->waits ? "; " : "", settings->waits ? gaps_in_waits(choice) : "");
    else if (settings->waits)
        snprintf(advice, size, "with perf events, %s", gaps_in_waits(choice));
}

struct error *choose_collector(struct collector_choice *choice, struct collector **ret)
{
    enum collector_kind wanted = choice->settings.kind;
    if (wanted == COLLECTOR_IMPORT && choice->settings.without_cpu && choice->settings.heap == HEAP_BY_HOOK &&
        !choice->settings.hits.events.count)
        wanted = COLLECTOR_PERF; /* BPF would have nothing to do */
    CLEANUP(error_free_pointer) struct error *no_bpf = NULL;
    if (wanted != COLLECTOR_PERF && !(no_bpf = create_bpf(&choice->settings, ret)))
        return NULL;
    if (choice->settings.syscalls)
        return error_wrap(no_bpf ? TAKE(no_bpf) : error_new("--collector perf rules it out"), "-e syscalls needs BPF");
    if (choice->settings.heap == HEAP_BY_UPROBES)
        return error_wrap(no_bpf ? TAKE(no_bpf) : error_new("--collector perf rules it out"),
                          "-e alloc for this target needs uprobes, and so BPF");
    if (wanted == COLLECTOR_BPF)
        return error_wrap(TAKE(no_bpf), "cannot use BPF");

    TRY(create_perf(choice, ret));
    if (!*choice->advice)
        advise_on_perf(choice, no_bpf);
    return NULL;
}
