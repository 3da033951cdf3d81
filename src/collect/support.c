#include "collect/support.h"

#include <linux/capability.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "collect/collector.h"
#include "collect/perf_event.h"

#define KERNEL(major, minor, patch) ((major) << 24 | (minor) << 16 | (patch))

/* Reads "6.1.55" or "6.1"; 0 if the text is neither. */
static long parse_level(const char *text)
{
    long parts[3] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        char *end;
        parts[i] = strtol(text, &end, 10);
        if (parts[i] < 0 || parts[i] > UINT16_MAX || (i == 0 && *end != '.'))
            return 0;
        if (*end != '.')
            break;
        text = end + 1;
    }
    return KERNEL(parts[0], parts[1], parts[2]);
}

static long true_level(const char *release, const char *version)
{
    const char *debian = strstr(version, "Debian ");
    long level = parse_level(release), packaged = debian ? parse_level(debian + strlen("Debian ")) : 0;
    return MAX(level, packaged);
}

/* The fix is "hw_breakpoint: fix single-stepping when using bpf_overflow_handler", which some earlier kernels have. */
bool support_breakpoints_can_hang(const struct utsname *kernel)
{
    return strcmp(kernel->machine, "aarch64") == 0 && true_level(kernel->release, kernel->version) < KERNEL(6, 6, 0);
}

enum bpf_obstacle support_judge_kernel(const char *release, const char *version)
{
    long level = true_level(release, version);
    if (level < KERNEL(6, 1, 0))
        return BPF_KERNEL_TOO_OLD;

    /*
     * From 5.19, the hardened-usercopy check in copy_from_user_nofault() took a lock that the interrupted code could
     * hold. The fix ("mm: Fix copy_from_user_nofault()") is in 6.1.36 and 6.3.10, and never reached 6.2.
     */
    if (level < KERNEL(6, 1, 36) || (level >= KERNEL(6, 2, 0) && level < KERNEL(6, 3, 10)))
        return BPF_KERNEL_UNSAFE;
    return BPF_USABLE;
}

static bool has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

enum bpf_obstacle support_bpf_obstacle(void)
{
    struct utsname kernel;
    enum bpf_obstacle obstacle =
        uname(&kernel) ? BPF_KERNEL_TOO_OLD : support_judge_kernel(kernel.release, kernel.version);
    if (obstacle != BPF_USABLE)
        return obstacle;
    if (access("/sys/kernel/btf/vmlinux", F_OK) != 0)
        return BPF_NO_BTF;
    if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
        return BPF_NO_PRIVILEGES;
    return BPF_USABLE;
}

struct error *support_try_loading_bpf(bool waits)
{
    struct collector_settings settings = {
        .kind = COLLECTOR_BPF, .scope = SAMPLE_FOLLOWED, .period_ns = MILLISECOND_NS, .waits = waits};
    CLEANUP(collector_destroy_pointer) struct collector *collector = NULL;
    return support_bpf_obstacle() == BPF_USABLE ? collector_create(&settings, &collector) : NULL;
}

const char *support_describe(enum bpf_obstacle obstacle)
{
    static const char *const descriptions[] = {
        [BPF_USABLE] = "nothing stands in its way",
        [BPF_KERNEL_TOO_OLD] = "it needs Linux 6.1 or later",
        [BPF_KERNEL_UNSAFE] = "reading a stack from BPF can freeze this kernel (fixed in 6.1.36 and 6.3.10)",
        [BPF_NO_BTF] = "this kernel has no BTF",
        [BPF_NO_PRIVILEGES] = "it needs root, or CAP_BPF and CAP_PERFMON",
    };
    return descriptions[obstacle];
}

static bool can_open(pid_t pid, int cpu, bool user_only)
{
    struct perf_event_attr attributes = perf_event_dummy();
    attributes.exclude_kernel = user_only;
    AUTO_CLOSE int fd = perf_event_open(&attributes, (struct perf_target){.pid = pid}, cpu);
    return fd >= 0;
}

enum perf_access support_perf_access(void)
{
    if (can_open(-1, sched_getcpu(), false))
        return PERF_ACCESS_MACHINE;
    if (can_open(0, -1, false))
        return PERF_ACCESS_KERNEL;
    return can_open(0, -1, true) ? PERF_ACCESS_USER : PERF_ACCESS_NONE;
}
