#include "record/choice.h"

#include <stdio.h>

#include "base/file.h"
#include "collect/support.h"

static struct error *create_bpf(struct collector_settings *settings, struct collector **ret)
{
    enum bpf_obstacle obstacle = support_bpf_obstacle();
    if (obstacle != BPF_USABLE)
        return error_new("%s", support_describe(obstacle));
    settings->kind = COLLECTOR_BPF;
    return collector_create(settings, ret);
}

static struct error *create_perf(struct collector_settings *settings, struct collector **ret)
{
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
    settings->user_only = access == PERF_ACCESS_USER;
    return collector_create(settings, ret);
}

struct error *choose_collector(struct collector_choice *choice, struct collector **ret)
{
    enum collector_kind wanted = choice->settings.kind;
    CLEANUP(error_free_pointer) struct error *no_bpf = NULL;
    if (wanted != COLLECTOR_PERF && !(no_bpf = create_bpf(&choice->settings, ret)))
        return NULL;
    if (choice->settings.syscalls)
        return error_wrap(no_bpf ? TAKE(no_bpf) : error_new("--collector perf rules it out"), "-e syscalls needs BPF");
    if (wanted == COLLECTOR_BPF)
        return error_wrap(TAKE(no_bpf), "cannot use BPF");

    TRY(create_perf(&choice->settings, ret));
    if (choice->settings.user_only)
        snprintf(choice->advice, sizeof(choice->advice),
                 "without privileges, time in the kernel is not sampled and very deep stacks are cut; sudo gives both");
    else if (no_bpf)
        snprintf(choice->advice, sizeof(choice->advice), "using perf events, which cost more, rather than BPF: %s",
                 no_bpf->message);
    return NULL;
}
