#include "analysis/diagnosis_machine.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "abi/arch.h"
#include "base/file.h"
#include "collect/tracefs.h"
#include "object/kallsyms.h"

enum {
    DEFAULT_FREQUENCY_HZ = 999,
    /* A perf ring that holds 30 ms of samples with the largest stack copy, and the ring of events beside it. */
    WANTED_LOCKED_KIB = 2048 + 256,
};

struct machine {
    const struct machine_facts *facts;
    struct checklist *list;
    uint64_t capabilities;
    enum bpf_obstacle kernel_obstacle;
    bool has_btf, is_privileged, uses_bpf;
    long long paranoid;
};

struct path {
    char text[PATH_MAX];
};

static struct path path_of(const struct machine *machine, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof(path.text), "%s%s", machine->facts->root, name);
    return path;
}

static bool exists(const struct machine *machine, const char *name)
{
    return access(path_of(machine, name).text, F_OK) == 0;
}

static long long read_integer(const struct machine *machine, const char *name, long long fallback)
{
    return file_read_integer(path_of(machine, name).text, fallback);
}

/* Empty if the file cannot be read. */
static const char *read_text(const struct machine *machine, const char *name, struct buffer *contents)
{
    CLEANUP(error_free_pointer) struct error *error = file_read(path_of(machine, name).text, MIB, contents);
    return error ? "" : buffer_string(contents);
}

static uint64_t read_capabilities(const struct machine *machine)
{
    CLEANUP(buffer_deinit) struct buffer status = {0};
    const char *field = strstr(read_text(machine, "/proc/self/status", &status), "\nCapEff:");
    return field ? strtoull(field + strlen("\nCapEff:"), NULL, 16) : 0;
}

static bool is_capable(const struct machine *machine, unsigned capability)
{
    return machine->capabilities >> capability & 1;
}

static void check_collector(const struct machine *machine)
{
    enum perf_access access = machine->facts->perf_access;
    if (machine->uses_bpf)
        checklist_add(machine->list, "collector", VERDICT_OK, "record will use BPF, and walk stacks in the kernel");
    else if (access == PERF_ACCESS_NONE)
        checklist_add(machine->list, "collector", VERDICT_NOTE, "none: record cannot work, for the reasons below");
    else
        checklist_add(machine->list, "collector", VERDICT_NOTE,
                      "record will use perf events, which cost more than BPF and truncate very deep stacks");
}

/* Without BPF, reading where a thread waits takes the right to trace it, which Yama can withhold. */
static void check_waits_without_bpf(const struct machine *machine)
{
    long long yama = read_integer(machine, "/proc/sys/kernel/yama/ptrace_scope", 0);
    bool may_trace = yama <= 0 || (yama < 3 && is_capable(machine, CAP_SYS_PTRACE));
    const char *stacks = may_trace   ? "stacks and causes from about 10 ms"
                         : yama == 1 ? "stacks and causes from about 10 ms, but with -p none (kernel.yama.ptrace_scope)"
                                     : "no stacks or causes (kernel.yama.ptrace_scope)";
    checklist_add(machine->list, "waits", VERDICT_NOTE, "lengths; %s; no wakers, blame or -e syscalls, which need BPF",
                  stacks);
    if (!may_trace && yama < 3) /* which is for good */
        checklist_fix(machine->list, "sudo sysctl kernel.yama.ptrace_scope=0");
}

static void check_waits(const struct machine *machine)
{
    const struct machine_facts *facts = machine->facts;
    if (machine->uses_bpf && facts->waits_refusal) {
        checklist_add(machine->list, "waits", VERDICT_NOTE,
                      "BPF cannot follow them: %s. So record will use perf events, without wakers or blame, unless it "
                      "is given -e cpu",
                      facts->waits_refusal);
    } else if (machine->uses_bpf) {
        checklist_add(machine->list, "waits", VERDICT_OK, "with stacks, causes, wakers and blame");
    } else if (facts->perf_access != PERF_ACCESS_NONE) {
        check_waits_without_bpf(machine);
    }
}

static void check_privileges(const struct machine *machine)
{
    struct checklist *list = machine->list;
    if (!machine->is_privileged) {
        checklist_add(list, "privileges", VERDICT_FINDING,
                      "BPF and other users' processes need root, or CAP_BPF and CAP_PERFMON");
        checklist_fix(list, machine->facts->is_root ? "start the container with --cap-add BPF --cap-add PERFMON"
                                                    : "sudo dwell record ...");
    } else if (machine->facts->bpf_refusal) {
        checklist_add(list, "privileges", VERDICT_FINDING,
                      "the capabilities are there, but %s. A user namespace, a seccomp filter or a security module can "
                      "cause that",
                      machine->facts->bpf_refusal);
        checklist_fix(list, "run dwell as root on the host, outside any container");
    } else {
        checklist_add(list, "privileges", VERDICT_OK, machine->facts->is_root ? "root" : "capabilities for BPF");
    }
}

static void check_kernel(const struct machine *machine)
{
    struct checklist *list = machine->list;
    const char *release = machine->facts->release;
    if (machine->kernel_obstacle == BPF_USABLE) {
        checklist_add(list, "kernel", VERDICT_OK, "Linux %s", release);
    } else {
        checklist_add(list, "kernel", VERDICT_FINDING, "dwell does not use BPF on Linux %s: %s", release,
                      support_describe(machine->kernel_obstacle));
        checklist_fix(list, "boot a later kernel; on Debian 12: sudo apt install linux-image-%s",
                      HOST_IS_AARCH64 ? "arm64" : "amd64");
    }

    if (machine->has_btf) {
        checklist_add(list, "btf", VERDICT_OK, "the kernel describes its own types");
    } else {
        checklist_add(list, "btf", VERDICT_FINDING, "there is no /sys/kernel/btf/vmlinux, which BPF needs");
        checklist_fix(list, "boot a kernel built with CONFIG_DEBUG_INFO_BTF=y");
    }
}

static void check_perf_events(const struct machine *machine)
{
    struct checklist *list = machine->list;
    enum perf_access access = machine->facts->perf_access;
    long long level = machine->paranoid;
    if (access == PERF_ACCESS_MACHINE) {
        checklist_add(list, "perf_events", VERDICT_OK, "allowed for the whole machine (paranoid level %lld)", level);
    } else if (access == PERF_ACCESS_KERNEL) {
        checklist_add(list, "perf_events", VERDICT_NOTE, "paranoid level %lld rules out -a and --cgroup", level);
        checklist_fix(list, "sudo sysctl kernel.perf_event_paranoid=0");
    } else if (access == PERF_ACCESS_USER) {
        checklist_add(list, "perf_events", VERDICT_FINDING,
                      "at paranoid level %lld, time in the kernel is not sampled for this user", level);
        checklist_fix(list, "sudo sysctl kernel.perf_event_paranoid=1");
    } else if (level == LLONG_MIN) {
        checklist_add(list, "perf_events", VERDICT_FINDING, "this kernel has none");
        checklist_fix(list, "boot a kernel built with CONFIG_PERF_EVENTS=y");
    } else if (level > 2 && !is_capable(machine, CAP_SYS_ADMIN)) {
        /* Levels above 2 are a patch of Debian's and Ubuntu's. */
        checklist_add(list, "perf_events", VERDICT_FINDING, "at paranoid level %lld, only root may profile", level);
        checklist_fix(list, "sudo sysctl kernel.perf_event_paranoid=1");
    } else {
        checklist_add(list, "perf_events", VERDICT_FINDING,
                      "perf_event_open is refused, as a container's seccomp filter or a security module does");
        checklist_fix(list, "start the container with --cap-add PERFMON, or run dwell on the host");
    }
}

static void check_kernel_names(const struct machine *machine)
{
    struct checklist *list = machine->list;
    CLEANUP(kallsyms_destroy_pointer) struct kallsyms *kallsyms = NULL;
    CLEANUP(error_free_pointer)
    struct error *error = kallsyms_create(path_of(machine, "/proc/kallsyms").text, &kallsyms);
    if (!error) {
        checklist_add(list, "kernel_names", VERDICT_OK, "/proc/kallsyms shows addresses");
        return;
    }
    if (machine->facts->perf_access < PERF_ACCESS_KERNEL) {
        checklist_add(list, "kernel_names", VERDICT_NOTE, "hidden, and not needed while the kernel is not sampled");
        return;
    }

    /* At 0 the kernel shows them to whoever may sample it, at 1 to CAP_SYSLOG, and at 2 to no one. */
    long long restriction = read_integer(machine, "/proc/sys/kernel/kptr_restrict", 0);
    checklist_add(list, "kernel_names", VERDICT_FINDING, "kernel frames may have no names: %s", error->message);
    if (error->code)
        checklist_fix(list, "boot a kernel built with CONFIG_KALLSYMS=y");
    else if (restriction > 1 && is_capable(machine, CAP_SYSLOG))
        checklist_fix(list, "sudo sysctl kernel.kptr_restrict=1");
    else
        checklist_fix(list, "sudo sysctl kernel.kptr_restrict=0%s",
                      machine->paranoid > 1 ? " kernel.perf_event_paranoid=1" : "");
}

static void check_locked_memory(const struct machine *machine)
{
    const struct machine_facts *facts = machine->facts;
    /* A user may lock so much on each CPU for perf events, and beyond that draws on the ordinary limit. */
    long long own_kib = read_integer(machine, "/proc/sys/kernel/perf_event_mlock_kb", 0);
    unsigned long long kib = (unsigned long long)MAX(own_kib, 0) + facts->lockable_bytes / KIB / facts->cpu_count;
    if (machine->uses_bpf || (facts->is_root && facts->perf_access == PERF_ACCESS_MACHINE)) {
        checklist_add(machine->list, "locked_memory", VERDICT_OK, "its limit does not matter here");
    } else if (kib >= WANTED_LOCKED_KIB) {
        checklist_add(machine->list, "locked_memory", VERDICT_OK, "enough for full copies of the stack");
    } else {
        checklist_add(machine->list, "locked_memory", VERDICT_FINDING,
                      "%llu KiB for each CPU, so samples copy less of the stack and more stacks are truncated", kib);
        checklist_fix(machine->list, "sudo sysctl kernel.perf_event_mlock_kb=%d", WANTED_LOCKED_KIB);
    }
}

static void check_sample_rate(const struct machine *machine)
{
    long long limit_hz = read_integer(machine, "/proc/sys/kernel/perf_event_max_sample_rate", -1);
    if (limit_hz >= DEFAULT_FREQUENCY_HZ) {
        checklist_add(machine->list, "sample_rate", VERDICT_OK, "up to %lld Hz", limit_hz);
    } else if (limit_hz >= 0) {
        checklist_add(machine->list, "sample_rate", VERDICT_FINDING,
                      "the kernel allows %lld Hz, less than the default of %d Hz", limit_hz, DEFAULT_FREQUENCY_HZ);
        checklist_fix(machine->list, "sudo sysctl kernel.perf_event_max_sample_rate=100000");
    }
}

static void check_pmu(const struct machine *machine)
{
    if (exists(machine, "/sys/bus/event_source/devices/cpu") ||
        exists(machine, "/sys/bus/event_source/devices/cpu_core"))
        checklist_add(machine->list, "pmu", VERDICT_OK, "there are hardware counters");
    else
        checklist_add(machine->list, "pmu", VERDICT_NOTE,
                      "no hardware counters, as in most virtual machines; CPU profiles use a timer and need none");
}

static void check_tracing(const struct machine *machine)
{
    const char *refusal = machine->facts->tracing_refusal;
    if (refusal)
        checklist_add(machine->list, "tracing", VERDICT_NOTE, "trace cannot work: %s", refusal);
    else
        checklist_add(machine->list, "tracing", VERDICT_OK, "trace can record the kernel's tracepoints");
}

static void check_scheduler(const struct machine *machine)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    if (!string_starts_with(read_text(machine, "/sys/kernel/sched_ext/state", &contents), "enabled")) {
        checklist_add(machine->list, "scheduler", VERDICT_OK, "the kernel's own");
        return;
    }
    const char *name = read_text(machine, "/sys/kernel/sched_ext/root/ops", &contents);
    checklist_add(machine->list, "scheduler", VERDICT_NOTE,
                  "the sched_ext scheduler '%.*s' is in charge; its BPF programs will be among the kernel's frames",
                  (int)strcspn(name, "\n"), name);
}

struct error *diagnosis_judge_machine(struct diagnosis *diagnosis, const struct machine_facts *facts)
{
    struct machine machine = {facts, &diagnosis->checklist};
    machine.capabilities = read_capabilities(&machine);
    machine.paranoid = read_integer(&machine, "/proc/sys/kernel/perf_event_paranoid", LLONG_MIN);
    machine.kernel_obstacle = support_judge_kernel(facts->release, facts->version);
    machine.has_btf = exists(&machine, "/sys/kernel/btf/vmlinux");
    machine.is_privileged =
        is_capable(&machine, CAP_SYS_ADMIN) || (is_capable(&machine, CAP_BPF) && is_capable(&machine, CAP_PERFMON));
    machine.uses_bpf = machine.kernel_obstacle == BPF_USABLE && machine.has_btf && machine.is_privileged &&
                       !facts->bpf_refusal && facts->perf_access == PERF_ACCESS_MACHINE;

    check_collector(&machine);
    check_waits(&machine);
    check_privileges(&machine);
    check_kernel(&machine);
    check_perf_events(&machine);
    check_kernel_names(&machine);
    check_locked_memory(&machine);
    check_sample_rate(&machine);
    check_pmu(&machine);
    check_tracing(&machine);
    check_scheduler(&machine);

    diagnosis->subject = SUBJECT_MACHINE;
    diagnosis->collector = machine.uses_bpf ? "bpf" : facts->perf_access != PERF_ACCESS_NONE ? "perf" : NULL;
    TRY_ALLOC(diagnosis->title = strdup("This machine"));
    TRY_ALLOC(!diagnosis->checklist.failed);
    return NULL;
}

static struct error *try_tracing(void)
{
    AUTO_CLOSE int fd = -1;
    TRY(tracefs_open(&fd));
    if (faccessat(fd, "instances", W_OK, AT_EACCESS) == 0)
        return NULL;
    return error_system(errno, "it needs root, and a tracefs that is not read-only, to create an instance");
}

struct error *diagnose_machine(struct diagnosis *diagnosis)
{
    struct utsname kernel = {0};
    struct rlimit locked = {0};
    uname(&kernel);
    getrlimit(RLIMIT_MEMLOCK, &locked);
    long cpu_count = sysconf(_SC_NPROCESSORS_ONLN);
    CLEANUP(error_free_pointer) struct error *waits_refusal = support_try_loading_bpf(true);
    CLEANUP(error_free_pointer) struct error *refusal = waits_refusal ? support_try_loading_bpf(false) : NULL;
    CLEANUP(error_free_pointer) struct error *tracing_refusal = try_tracing();
    struct machine_facts facts = {
        .root = "",
        .release = kernel.release,
        .version = kernel.version,
        .perf_access = support_perf_access(),
        .bpf_refusal = refusal ? refusal->message : NULL,
        .waits_refusal = waits_refusal ? waits_refusal->message : NULL,
        .tracing_refusal = tracing_refusal ? tracing_refusal->message : NULL,
        .is_root = geteuid() == 0,
        .lockable_bytes = locked.rlim_cur,
        .cpu_count = (size_t)MAX(cpu_count, 1),
    };
    return diagnosis_judge_machine(diagnosis, &facts);
}
