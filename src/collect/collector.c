#include "collect/collector.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "collect/heap_probes.h"
#include "collect/heap_reader.h"
#include "collect/perf_set.h"
#include "collect/perf_waits.h"
#include "collect/ring_set.h"
#include "collect/surveyor.h"

#define BPF_RING_BYTES (8 * MIB)
#define HIT_BPF_RING_BYTES (32 * MIB)    /* a burst carries copies of its stacks until their rules are cached */
#define HIT_PERF_RINGS_BYTES (128 * MIB) /* over all CPUs */
#define CPUS_PER_BPF_RING 8
#define CONTINUOUS_RING_BYTES (2 * MIB) /* and twice that with waits */
#define CONTINUOUS_CACHE_SETS (CACHE_SETS / 4)
#define PERF_STACK_LIMIT_BYTES (62 * KIB) /* a whole record must fit in 64 KiB */
#define PERF_SIDE_BAND_BYTES (128 * KIB)

/* A frame takes about 10 ns, so this keeps the deepest walk to a tenth of the target's time up to 10,000 Hz. */
#define PERIOD_PER_FRAME_NS 100
#define LEAST_FRAME_LIMIT 1024

#define LEAST_THREAD_SETS 4096
#define MIGRATION_TALLY_SLOTS 16384
#define PROBED_BLOCK_SLOTS (1U << 20)

struct collector {
    struct collector_settings settings;
    struct perf_set perf;
    struct ring_set *rings;
    struct bpf_sampler *sampler;
    struct surveyor *surveyor;           /* with BPF, if threads are followed */
    struct perf_waits *waits;            /* without BPF */
    struct heap_reader *heap;            /* with HEAP_BY_HOOK */
    struct heap_probes *probes;          /* with HEAP_BY_UPROBES */
    struct hit_set *hits;                /* if there are events for it */
    struct python_directory *own_python; /* for `waits`, unless the hook's channel has one */
    uint64_t threads_without_switches;
    struct tally_reader tallies;

    int64_t clock_offset_ns;
};

/* Uprobes learn from the clocks' samples which processes run in a cgroup. */
static bool has_clocks(const struct collector *collector)
{
    const struct collector_settings *settings = &collector->settings;
    return !settings->without_cpu || (settings->heap == HEAP_BY_UPROBES && settings->scope == SAMPLE_CGROUP);
}

static struct error *open_on_machine(struct collector *collector, struct perf_target sampled)
{
    TRY(perf_set_open(&collector->perf, RING_OF_SIDE_BAND, (struct perf_target){.pid = -1}));
    TRY(collector->waits ? perf_set_open(&collector->perf, RING_OF_SWITCHES, sampled) : NULL);
    TRY(collector->waits ? perf_waits_follow_scope(collector->waits) : NULL);
    TRY(collector->hits ? hit_set_open(collector->hits, sampled) : NULL);
    return has_clocks(collector) ? perf_set_open(&collector->perf, RING_OF_SAMPLES, sampled) : NULL;
}

/* Room for twice the threads that the machine has now, and for some 25,000 at least. */
static uint32_t thread_sets_needed(void)
{
    uint32_t sets = LEAST_THREAD_SETS;
    for (uint64_t threads = proc_machine_threads(); sets * THREAD_WAYS < 2 * MIN(threads, PID_LIMIT);)
        sets *= 2;
    return sets;
}

/* A cgroup's id is the inode number of its folder. */
static uint64_t cgroup_id_of(int cgroup_fd)
{
    struct stat status;
    return fstat(cgroup_fd, &status) == 0 ? status.st_ino : 0;
}

struct error *collector_trace_syscalls(struct collector *collector)
{
    if (!collector->sampler)
        return error_new("counting system calls needs BPF; 'dwell doctor' says what that takes");
    TRY(bpf_sampler_trace_syscalls(collector->sampler));
    collector->tallies.has_syscalls = true;
    return NULL;
}

static uint32_t bpf_ring_bytes(const struct collector_settings *settings)
{
    if (settings->hits.events.count)
        return HIT_BPF_RING_BYTES;
    return settings->continuous ? CONTINUOUS_RING_BYTES << settings->waits : BPF_RING_BYTES;
}

static size_t side_band_bytes(const struct collector *collector)
{
    return (collector->perf.online.cpus.count <= 16 ? 512 * KIB : 256 * KIB) >> collector->settings.continuous;
}

static uint32_t tally_slots_needed(const struct collector_settings *settings)
{
    if (settings->syscalls || settings->syscalls_later)
        return MAX_TALLY_SLOTS;
    return settings->waits && !settings->continuous ? MIGRATION_TALLY_SLOTS : 0;
}

static bool overflows(const struct listed_event *event)
{
    return !listed_event_is_tracepoint(event);
}

static struct error *set_up_bpf(struct collector *collector)
{
    const struct collector_settings *settings = &collector->settings;
    size_t ring_count = MIN((collector->perf.online.cpus.count - 1) / CPUS_PER_BPF_RING + 1, (size_t)SAMPLE_RINGS);
    bool syscalls = settings->syscalls || settings->syscalls_later;
    struct sampler_settings sampler = {
        .scope = settings->scope,
        .pid_namespace = proc_own_pid_namespace(),
        .ring_count = (uint32_t)ring_count,
        .ring_bytes = bpf_ring_bytes(settings),
        .cpu_limit = (uint32_t)collector->perf.online.cpus.items[collector->perf.online.cpus.count - 1] + 1,
        .frame_limit =
            (uint32_t)MIN(MAX(settings->period_ns / PERIOD_PER_FRAME_NS, LEAST_FRAME_LIMIT), MAX_USER_FRAMES),
        .always_copy = settings->always_copy,
        .cache_sets = settings->continuous ? CONTINUOUS_CACHE_SETS : CACHE_SETS,
        .follows_execs = settings->continuous,
        .skips_wakers = settings->continuous,
        .waits = settings->waits,
        .syscalls = syscalls,
        .tally_slots = tally_slots_needed(settings),
        .thread_sets = settings->waits || syscalls ? thread_sets_needed() : 0,
        .period_ns = (uint32_t)settings->period_ns,
        .own_pid = (uint32_t)getpid(),
        .cgroup_id = settings->scope == SAMPLE_CGROUP ? cgroup_id_of(settings->cgroup_fd) : 0,
        .hits = settings->hits.events.count > 0,
        .tracepoints = event_list_has(&settings->hits, listed_event_is_tracepoint),
        .overflows = event_list_has(&settings->hits, overflows),
        .block_slots = settings->heap == HEAP_BY_UPROBES ? PROBED_BLOCK_SLOTS : 0,
        .alloc_interval_bytes = settings->alloc_interval_bytes,
    };
    TRY(bpf_sampler_create(sampler, settings->cgroup_fd, &collector->sampler));
    collector->perf.sampler = collector->sampler;
    collector->tallies.memory = bpf_sampler_tally_memory(collector->sampler);
    TRY(settings->syscalls ? collector_trace_syscalls(collector) : NULL);
    TRY(sampler.hits ? hit_set_create(settings, &collector->perf, 0, &collector->hits) : NULL);
    TRY(sampler.thread_sets ? surveyor_create(collector->sampler, &collector->surveyor) : NULL);

    for (size_t i = 0; i < ring_count; i++) {
        struct ring ring;
        TRY(ring_init(&ring, RING_BPF, bpf_sampler_ring_fd(collector->sampler, i), sampler.ring_bytes));
        TRY(ring_set_add(collector->rings, ring, RING_OF_SAMPLES));
    }
    TRY(perf_set_add_rings(&collector->perf, collector->rings, RING_OF_SIDE_BAND, side_band_bytes(collector)));
    collector->perf.attributes[RING_OF_SAMPLES] = perf_event_clock(settings->period_ns);
    return open_on_machine(collector, (struct perf_target){.pid = -1});
}

/* The largest ring between the two sizes that each CPU can have beside its others. */
static size_t perf_ring_bytes(size_t cpu_count, size_t other_bytes, size_t least_bytes, size_t most_bytes)
{
    struct rlimit locked = {0};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    size_t shared = geteuid() == 0 ? 32 * MIB : MIN(locked.rlim_cur, 32 * MIB);
    size_t allowed = (size_t)file_read_integer("/proc/sys/kernel/perf_event_mlock_kb", 516) * KIB + shared / cpu_count;
    size_t size = most_bytes;
    while (size > least_bytes && size + other_bytes + 8 * KIB > allowed)
        size /= 2;
    return size;
}

static size_t hit_ring_bytes(const struct collector *collector)
{
    size_t cpu_count = collector->perf.online.cpus.count, size = HIT_PERF_RINGS_BYTES / 4;
    while (size > MIB && size * cpu_count > HIT_PERF_RINGS_BYTES)
        size /= 2;
    if (geteuid() == 0)
        return size;
    return perf_ring_bytes(cpu_count, PERF_SIDE_BAND_BYTES, 128 * KIB, size) >> has_clocks(collector);
}

/* The locked memory of each CPU that the other rings must leave for hits. Root has no limit. */
static size_t bytes_kept_for_hits(const struct collector *collector)
{
    return collector->settings.hits.events.count && geteuid() != 0 ? hit_ring_bytes(collector) + 4 * KIB : 0;
}

/* Switches get the locked memory that is left, so that samples have as much as without them. */
static struct error *set_up_perf_waits(struct collector *collector, size_t sample_ring_bytes)
{
    size_t other_bytes = PERF_SIDE_BAND_BYTES + sample_ring_bytes + 4 * KIB + bytes_kept_for_hits(collector);
    size_t ring_bytes = perf_ring_bytes(collector->perf.online.cpus.count, other_bytes, LEAST_SWITCH_RING_BYTES, MIB);
    TRY(perf_set_add_rings(&collector->perf, collector->rings, RING_OF_SWITCHES, ring_bytes));
    collector->perf.attributes[RING_OF_SWITCHES] = perf_event_switches();
    if (collector->settings.heap != HEAP_BY_HOOK)
        TRY_ALLOC(collector->own_python = calloc(1, sizeof(*collector->own_python)));
    return perf_waits_create(&collector->settings, collector->clock_offset_ns, collector_python_directory(collector),
                             &collector->waits);
}

/* Without a clock, word of processes and mappings can have its memory. */
static struct error *set_up_side_band(struct collector *collector)
{
    size_t ring_bytes = perf_ring_bytes(collector->perf.online.cpus.count, bytes_kept_for_hits(collector),
                                        PERF_SIDE_BAND_BYTES, 512 * KIB);
    return perf_set_add_rings(&collector->perf, collector->rings, RING_OF_SIDE_BAND, ring_bytes);
}

static bool is_fault(const struct listed_event *event)
{
    return listed_attributes_are_fault(listed_event_attributes(event));
}

static struct error *set_up_perf_hits(struct collector *collector)
{
    size_t ring_bytes = hit_ring_bytes(collector);
    TRY(hit_set_create(&collector->settings, &collector->perf, ring_bytes, &collector->hits));
    collector->perf.sees_own_faults =
        collector->settings.scope != SAMPLE_FOLLOWED && event_list_has(&collector->settings.hits, is_fault);
    ring_set_add_hits(collector->rings, collector->hits);
    return perf_set_add_rings(&collector->perf, collector->rings, RING_OF_HITS, ring_bytes);
}

static struct error *set_up_perf_clocks(struct collector *collector)
{
    const struct collector_settings *settings = &collector->settings;
    size_t ring_bytes = perf_ring_bytes(collector->perf.online.cpus.count,
                                        PERF_SIDE_BAND_BYTES + bytes_kept_for_hits(collector), 64 * KIB, 4 * MIB);
    TRY(perf_set_add_rings(&collector->perf, collector->rings, RING_OF_SIDE_BAND, PERF_SIDE_BAND_BYTES));
    TRY(perf_set_add_rings(&collector->perf, collector->rings, RING_OF_SAMPLES, ring_bytes));
    TRY(settings->waits ? set_up_perf_waits(collector, ring_bytes) : NULL);

    /* A sample takes its whole size in the ring however little stack there is. Leave room for 30 ms of them. */
    size_t stack_bytes = ring_bytes / (30 * MILLISECOND_NS / settings->period_ns + 1) / KIB * KIB;
    stack_bytes = MIN(MAX(stack_bytes, 8 * KIB), PERF_STACK_LIMIT_BYTES);
    struct perf_event_attr *sampler = &collector->perf.attributes[RING_OF_SAMPLES];
    *sampler = perf_event_sampler(settings->period_ns, (uint32_t)stack_bytes, settings->user_only);
    return NULL;
}

static struct error *set_up_perf(struct collector *collector)
{
    const struct collector_settings *settings = &collector->settings;
    TRY(has_clocks(collector) ? set_up_perf_clocks(collector) : set_up_side_band(collector));
    TRY(settings->hits.events.count ? set_up_perf_hits(collector) : NULL);
    if (settings->scope == SAMPLE_CGROUP)
        return open_on_machine(collector, (struct perf_target){.pid = settings->cgroup_fd, .is_cgroup = true});
    if (settings->scope == SAMPLE_EVERYTHING)
        return open_on_machine(collector, (struct perf_target){.pid = -1});
    for (size_t role = 0; role < RING_ROLE_COUNT; role++)
        collector->perf.attributes[role].inherit = true;
    return NULL;
}

struct error *collector_create(const struct collector_settings *settings, struct collector **ret)
{
    CLEANUP(collector_destroy_pointer) struct collector *collector = calloc(1, sizeof(*collector));
    TRY_ALLOC(collector);
    collector->settings = *settings;
    collector->clock_offset_ns = proc_own_clock_offset_ns();
    collector->perf.attributes[RING_OF_SIDE_BAND] = perf_event_side_band();
    collector->perf.enabled[RING_OF_SIDE_BAND] = true;
    collector->perf.news_can_wait = settings->continuous;

    TRY(cpu_list_read_online(&collector->perf.online));
    TRY(ring_set_create(&collector->rings));
    TRY(settings->kind == COLLECTOR_BPF ? set_up_bpf(collector) : set_up_perf(collector));
    if (settings->heap == HEAP_BY_HOOK) {
        TRY(heap_reader_create(settings, &collector->heap));
        TRY(ring_set_add_heap(collector->rings, collector->heap));
    }
    if (settings->heap == HEAP_BY_UPROBES)
        TRY(heap_probes_create(settings, collector->sampler, &collector->probes));
    *ret = TAKE(collector);
    return NULL;
}

void collector_destroy(struct collector *collector)
{
    heap_probes_destroy_pointer(&collector->probes);
    surveyor_destroy_pointer(&collector->surveyor);
    perf_waits_destroy_pointer(&collector->waits);
    ring_set_destroy_pointer(&collector->rings);
    heap_reader_destroy_pointer(&collector->heap);
    perf_set_deinit(&collector->perf);
    hit_set_destroy_pointer(&collector->hits);
    bpf_sampler_destroy_pointer(&collector->sampler);
    free(collector->own_python);
    free(collector);
}

static struct error *follow_thread(struct collector *collector, uint32_t tid)
{
    struct perf_target target = {.pid = (pid_t)tid};
    struct error *error = perf_set_open(&collector->perf, RING_OF_SIDE_BAND, target);
    if (!error && has_clocks(collector))
        error = perf_set_open(&collector->perf, RING_OF_SAMPLES, target);
    if (!error && collector->hits)
        error = hit_set_open(collector->hits, target);
    if (!error || error->code != ESRCH)
        return error;
    error_free(error); /* it has exited since it was listed */
    return NULL;
}

/* Replaces an error that only says that descriptors ran out with one that says how many to allow. */
static struct error *explain_shortage(const struct collector *collector, struct error *error, size_t thread_count)
{
    struct rlimit files;
    if (!error || error->code != EMFILE || getrlimit(RLIMIT_NOFILE, &files) != 0)
        return error;
    error_free(error);
    size_t each =
        ((collector->waits ? 3 : 2) + collector->settings.hits.events.count) * collector->perf.online.cpus.count;
    return error_new("without BPF, each of its %zu threads takes %zu descriptors, and dwell may have %ju in all; "
                     "raise `ulimit -Hn` well above %zu, or record as root, with BPF",
                     thread_count, each, (uintmax_t)files.rlim_cur, thread_count * each);
}

/* Each takes a descriptor for every CPU. Where those run out, a thread's CPU time is still sampled. */
static struct error *follow_switches(struct collector *collector, uint32_t pid, uint32_t tid)
{
    struct perf_target target = {.pid = (pid_t)tid};
    CLEANUP(error_free_pointer) struct error *error = perf_set_open_if_room(&collector->perf, RING_OF_SWITCHES, target);
    if (!error)
        return perf_waits_follow(collector->waits, pid, tid);
    collector->threads_without_switches += error->code != ESRCH;
    return NULL;
}

struct error *collector_follow(struct collector *collector, uint32_t pid)
{
    if (collector->sampler) {
        uint32_t *word = &bpf_sampler_control(collector->sampler)->followed[pid % PID_LIMIT / 32];
        __atomic_fetch_or(word, 1U << pid % 32, __ATOMIC_RELAXED);
        return collector->probes ? heap_probes_follow(collector->probes, pid) : NULL;
    }
    CLEANUP(id_list_deinit) struct id_list threads = {0};
    TRY(proc_list_threads(pid, &threads));
    VECTOR_EACH(tid, &threads.ids)
        TRY(explain_shortage(collector, follow_thread(collector, *tid), threads.ids.count));
    VECTOR_EACH(tid, &threads.ids)
        TRY(collector->waits ? follow_switches(collector, pid, *tid) : NULL);
    return collector->waits ? perf_waits_note_others(collector->waits, pid) : NULL;
}

void collector_enable(struct collector *collector, bool enabled)
{
    tally_reader_enable(&collector->tallies, enabled, collector->settings.launched_pid);
    if (enabled && collector->waits) {
        perf_set_enable(&collector->perf, RING_OF_SWITCHES, true);
        perf_waits_start(collector->waits);
    }
    perf_set_enable(&collector->perf, RING_OF_SAMPLES, enabled);
    if (collector->hits)
        hit_set_enable(collector->hits, enabled);
    if (collector->heap)
        heap_reader_enable(collector->heap, enabled);
    if (collector->probes)
        heap_probes_enable(collector->probes, enabled);
    if (enabled && collector->surveyor)
        surveyor_follow_threads(collector->surveyor);
}

void collector_begin_survey(struct collector *collector, uint64_t least_ns)
{
    if (collector->surveyor)
        surveyor_begin(collector->surveyor, least_ns);
    if (collector->waits)
        perf_waits_begin_survey(collector->waits, least_ns);
}

bool collector_is_surveying(struct collector *collector)
{
    if (collector->waits)
        return perf_waits_is_surveying(collector->waits);
    return collector->surveyor && surveyor_is_busy(collector->surveyor);
}

bool collector_wait(struct collector *collector, int other_fd, uint64_t timeout_ns, bool eager)
{
    uint64_t unused,
        *wake_on_miss = collector->sampler ? &bpf_sampler_control(collector->sampler)->wake_on_miss : &unused;
    __atomic_store_n(wake_on_miss, eager, __ATOMIC_RELAXED);
    if (collector->heap && (eager || !collector->settings.alloc_interval_bytes))
        heap_reader_await_miss(collector->heap);
    timeout_ns = MIN(timeout_ns, tally_reader_patience_ns(&collector->tallies));
    uint64_t patience_ns = collector->waits ? perf_waits_patience_ns(collector->waits) : UINT64_MAX;
    bool readable =
        ring_set_wait(collector->rings, other_fd, MIN(timeout_ns, patience_ns), eager || collector->perf.news_can_wait);
    __atomic_store_n(wake_on_miss, false, __ATOMIC_RELAXED);
    return readable;
}

struct error *collector_drain(struct collector *collector, event_handler *handle, void *context)
{
    if (collector->waits)
        return perf_waits_drain(collector->waits, collector->rings, handle, context);
    uint64_t now_ns = collector_now_ns(collector);
    TRY(collector->probes ? heap_probes_drain(collector->probes, collector->rings, now_ns, handle, context)
                          : ring_set_drain(collector->rings, now_ns, handle, context));
    return tally_reader_drain(&collector->tallies, now_ns, handle, context);
}

uint64_t collector_now_ns(const struct collector *collector)
{
    return clock_now_ns(CLOCK_MONOTONIC) - (uint64_t)collector->clock_offset_ns;
}

struct collector_losses collector_losses(struct collector *collector)
{
    struct collector_losses losses = ring_set_losses(collector->rings);
    uint64_t hits = collector->hits ? hit_set_lost(collector->hits) : 0;
    if (!collector->perf.enabled[RING_OF_SAMPLES]) {
        uint64_t samples = perf_set_lost(&collector->perf, RING_OF_SAMPLES) + hits;
        uint64_t events = perf_set_lost(&collector->perf, RING_OF_SIDE_BAND);
        losses.samples = MAX(losses.samples, samples);
        losses.events = MAX(losses.events, events);
    }
    if (collector->sampler) {
        struct sampler_control *control = bpf_sampler_control(collector->sampler);
        losses.samples = __atomic_load_n(&control->lost_samples, __ATOMIC_RELAXED) + hits;
        losses.wait_ns = __atomic_load_n(&control->lost_wait_ns, __ATOMIC_RELAXED);
        losses.blocks = __atomic_load_n(&control->lost_blocks, __ATOMIC_RELAXED);
        losses.frees = __atomic_load_n(&control->lost_frees, __ATOMIC_RELAXED);
        losses.tallies = bpf_sampler_lost_tallies(collector->sampler);
    }
    losses.threads =
        collector->surveyor ? surveyor_lost_threads(collector->surveyor) : collector->threads_without_switches;
    if (collector->waits)
        losses.wait_ns = perf_waits_lost_ns(collector->waits);
    if (collector->heap)
        heap_reader_count_losses(collector->heap, &losses);
    return losses;
}

void collector_read_hit_times(const struct collector *collector, struct hit_times *times)
{
    if (collector->hits)
        hit_set_read_times(collector->hits, times);
}

uint64_t collector_kernel_bytes(const struct collector *collector)
{
    if (!collector->sampler)
        return 0;
    return bpf_sampler_kernel_bytes(collector->sampler) +
           collector->perf.online.cpus.count * side_band_bytes(collector);
}

struct error *collector_take_heap_problem(struct collector *collector)
{
    return collector->probes ? heap_probes_take_problem(collector->probes) : NULL;
}

struct rule_cache *collector_hook_cache(struct collector *collector)
{
    return collector->heap ? heap_reader_rule_cache(collector->heap) : NULL;
}

struct python_directory *collector_python_directory(struct collector *collector)
{
    const struct collector_settings *settings = &collector->settings;
    return settings->heap == HEAP_BY_HOOK ? &heap_channel_memory(settings->channel)->python : collector->own_python;
}

struct bpf_sampler *collector_bpf_sampler(struct collector *collector)
{
    return collector->sampler;
}
