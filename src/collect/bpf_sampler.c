#include "collect/bpf_sampler.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "abi/signature.h"
#include "collect/bpf_loader.h"
#include "collect/uprobe_links.h"
#include "src/bpf/sampler.skeleton.h"

struct bpf_sampler {
    struct sampler_bpf *skeleton;
    struct rule_cache_memory memory;
    struct rule_cache *cache;
    struct tally_memory tallies;
};

#define SETS_BYTES(count) ((count) * sizeof(struct cache_set))
#define TABLES_BYTES (SPACE_TABLES * sizeof(struct space_table))
#define TALLY_SLOTS_BYTES(side_slots) (TALLY_SIDES * sizeof(struct tally_slot) * (side_slots))
#define TALLY_FILES_BYTES (TALLY_SIDES * sizeof(struct tally_files))

static struct bpf_map *ring_map(const struct sampler_bpf *skeleton, size_t index)
{
    struct bpf_map *const rings[SAMPLE_RINGS] = {
        skeleton->maps.ring0, skeleton->maps.ring1, skeleton->maps.ring2, skeleton->maps.ring3,
        skeleton->maps.ring4, skeleton->maps.ring5, skeleton->maps.ring6, skeleton->maps.ring7,
    };
    return rings[index];
}

static void *map_array(const struct bpf_map *map, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/*
 * A program that reads more arguments than the tracepoint has is refused, but for another reason than if there is no
 * such tracepoint. Attaching for real would make the next attachment wait for an RCU grace period.
 */
static bool has_resume_tracepoint(void)
{
    static const struct bpf_insn reads_too_far[] = {
        {.code = BPF_LDX | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_0, .src_reg = BPF_REG_1, .off = 11 * 8},
        {.code = BPF_JMP | BPF_EXIT},
    };
    AUTO_CLOSE int program =
        bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", reads_too_far, ARRAY_SIZE(reads_too_far), NULL);
    AUTO_CLOSE int link = bpf_raw_tracepoint_open("sched_exit_tp", program);
    return link != -ENOENT;
}

static void choose_programs(struct sampler_bpf *skeleton, const struct sampler_settings *settings)
{
    bool has_tracepoint = settings->waits && has_resume_tracepoint();
    bpf_program__set_autoload(skeleton->progs.dwell_fork, settings->scope == SAMPLE_FOLLOWED || settings->thread_sets);
    bpf_program__set_autoload(skeleton->progs.dwell_exec, settings->follows_execs);
    bpf_program__set_autoload(skeleton->progs.dwell_switch, settings->thread_sets);
    bpf_program__set_autoload(skeleton->progs.dwell_survey, settings->thread_sets);
    bpf_program__set_autoload(skeleton->progs.dwell_waking, settings->waits);
    bpf_program__set_autoload(skeleton->progs.dwell_contend, settings->waits);
    bpf_program__set_autoload(skeleton->progs.dwell_acquire, settings->waits);
    bpf_program__set_autoload(skeleton->progs.dwell_resume, has_tracepoint);
    bpf_program__set_autoload(skeleton->progs.dwell_resume_old, settings->waits && !has_tracepoint);
    bpf_program__set_autoload(skeleton->progs.dwell_migrate, settings->tally_slots);
    bpf_program__set_autoload(skeleton->progs.dwell_enter, settings->syscalls);
    bpf_program__set_autoload(skeleton->progs.dwell_leave, settings->syscalls);
    bpf_program__set_autoload(skeleton->progs.dwell_hit, settings->tracepoints);
    bpf_program__set_autoload(skeleton->progs.dwell_overflow, settings->overflows);
    bpf_program__set_autoload(skeleton->progs.dwell_allocator, settings->block_slots);
    if (settings->block_slots)
        uprobe_links_prepare(skeleton->progs.dwell_allocator);
    bpf_program__set_autoattach(skeleton->progs.dwell_enter, false);
    bpf_program__set_autoattach(skeleton->progs.dwell_leave, false);
    bpf_program__set_autoattach(skeleton->progs.dwell_survey, false);
}

static void size_maps(struct sampler_bpf *skeleton, const struct sampler_settings *settings)
{
    for (size_t i = 0; i < settings->ring_count; i++)
        bpf_map__set_max_entries(ring_map(skeleton, i), settings->ring_bytes);
    bpf_map__set_max_entries(skeleton->maps.cache_sets, settings->cache_sets);
    uint32_t scratch_rows = settings->block_slots || settings->hits ? 2 + CLAIMED_SCRATCHES : settings->waits ? 2 : 1;
    bpf_map__set_max_entries(skeleton->maps.scratches, scratch_rows * settings->cpu_limit + (scratch_rows > 1));
    bpf_map__set_max_entries(skeleton->maps.sampled_blocks, settings->block_slots);
    bpf_map__set_autocreate(skeleton->maps.sampled_blocks, settings->block_slots);
    bpf_map__set_autocreate(skeleton->maps.allocator_calls, settings->block_slots);
    bpf_map__set_max_entries(skeleton->maps.thread_sets, MAX(settings->thread_sets, 1));
    bpf_map__set_max_entries(skeleton->maps.thread_states, MAX(settings->thread_sets * THREAD_WAYS, 1));
    bpf_map__set_max_entries(skeleton->maps.tally_slots, TALLY_SIDES * settings->tally_slots);
    bpf_map__set_max_entries(skeleton->maps.calls, settings->thread_sets * THREAD_WAYS);
    bpf_map__set_autocreate(skeleton->maps.tally_slots, settings->tally_slots);
    bpf_map__set_autocreate(skeleton->maps.calls, settings->syscalls);
    bpf_map__set_autocreate(skeleton->maps.tally_files, settings->syscalls);
    bpf_map__set_autocreate(skeleton->maps.new_description, settings->syscalls);
    if (!settings->waits || settings->skips_wakers)
        bpf_map__set_max_entries(skeleton->maps.convoys, 1);
}

static struct error *load(struct bpf_sampler *sampler, struct sampler_settings settings)
{
    /* libbpf's own messages, the verifier's log among them, are for whoever works on the programs. */
    bool logs = getenv("DWELL_BPF_LOG");
    if (!logs)
        libbpf_set_print(NULL);

    bpf_loader_register();
    struct sampler_bpf *skeleton = sampler->skeleton = sampler_bpf__open();
    if (!skeleton)
        return error_system(errno, "cannot open the BPF programs");
    skeleton->rodata->signature_bits = host_signature_bits();
    skeleton->rodata->settings = settings;
    size_maps(skeleton, &settings);
    choose_programs(skeleton, &settings);

    int result = bpf_loader_load(skeleton->skeleton, logs);
    return result ? error_system(-result, "the kernel refused the BPF programs") : NULL;
}

static struct error *select_cgroup(struct sampler_bpf *skeleton, int cgroup_fd)
{
    if (bpf_map_update_elem(bpf_map__fd(skeleton->maps.target_cgroup), &(uint32_t){0}, &cgroup_fd, 0))
        return error_system(errno, "BPF cannot filter by this cgroup");
    return NULL;
}

/* The function is static, so its name depends on what the compiler did to it. */
static struct error *attach_resume_probe(struct sampler_bpf *skeleton)
{
    static const char *const names[] = {"finish_task_switch.isra.0", "finish_task_switch"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        skeleton->links.dwell_resume_old =
            bpf_program__attach_kprobe(skeleton->progs.dwell_resume_old, false, names[i]);
        if (skeleton->links.dwell_resume_old)
            return NULL;
    }
    return error_new("for waits it needs sched_exit_tp or a kprobe on finish_task_switch, and this kernel has neither");
}

static struct error *attach_programs(struct sampler_bpf *skeleton)
{
    int result = sampler_bpf__attach(skeleton);
    if (result)
        return error_system(-result, "cannot attach to the scheduler's tracepoints");
    if (bpf_program__autoload(skeleton->progs.dwell_survey)) {
        skeleton->links.dwell_survey = bpf_program__attach_iter(skeleton->progs.dwell_survey, NULL);
        if (!skeleton->links.dwell_survey)
            return error_system(errno, "cannot iterate over tasks");
    }
    return bpf_program__autoload(skeleton->progs.dwell_resume_old) ? attach_resume_probe(skeleton) : NULL;
}

static struct error *map_tallies(struct bpf_sampler *sampler, const struct sampler_settings *settings)
{
    struct sampler_bpf *skeleton = sampler->skeleton;
    sampler->tallies = (struct tally_memory){
        .control = &skeleton->bss->tally_control,
        .slots = map_array(skeleton->maps.tally_slots, TALLY_SLOTS_BYTES(settings->tally_slots)),
        .side_slots = settings->tally_slots,
        .files = settings->syscalls ? map_array(skeleton->maps.tally_files, TALLY_FILES_BYTES) : NULL,
    };
    if (!sampler->tallies.slots || (settings->syscalls && !sampler->tallies.files))
        return error_system(errno, "cannot map the tables of totals");
    return NULL;
}

struct error *bpf_sampler_create(struct sampler_settings settings, int cgroup_fd, struct bpf_sampler **ret)
{
    CLEANUP(bpf_sampler_destroy_pointer) struct bpf_sampler *sampler = calloc(1, sizeof(*sampler));
    TRY_ALLOC(sampler);
    TRY(load(sampler, settings));
    TRY(settings.scope == SAMPLE_CGROUP ? select_cgroup(sampler->skeleton, cgroup_fd) : NULL);
    TRY(attach_programs(sampler->skeleton));

    sampler->memory = (struct rule_cache_memory){
        .directory = &sampler->skeleton->bss->directory,
        .sets = map_array(sampler->skeleton->maps.cache_sets, SETS_BYTES(settings.cache_sets)),
        .set_count = settings.cache_sets,
        .tables = map_array(sampler->skeleton->maps.space_tables, TABLES_BYTES),
    };
    if (!sampler->memory.sets || !sampler->memory.tables)
        return error_system(errno, "cannot map the rule cache");
    TRY(settings.tally_slots ? map_tallies(sampler, &settings) : NULL);
    TRY(rule_cache_create(sampler->memory, &sampler->cache));
    *ret = TAKE(sampler);
    return NULL;
}

void bpf_sampler_destroy(struct bpf_sampler *sampler)
{
    rule_cache_destroy_pointer(&sampler->cache);
    if (sampler->memory.sets)
        munmap(sampler->memory.sets, SETS_BYTES(sampler->memory.set_count));
    if (sampler->memory.tables)
        munmap(sampler->memory.tables, TABLES_BYTES);
    if (sampler->tallies.slots)
        munmap(sampler->tallies.slots, TALLY_SLOTS_BYTES(sampler->tallies.side_slots));
    if (sampler->tallies.files)
        munmap(sampler->tallies.files, TALLY_FILES_BYTES);
    sampler_bpf__destroy(sampler->skeleton);
    free(sampler);
}

struct error *bpf_sampler_attach(struct bpf_sampler *sampler, int perf_event_fd)
{
    if (ioctl(perf_event_fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(sampler->skeleton->progs.dwell_sample)))
        return error_system(errno, "cannot attach the BPF sampler to a clock");
    return NULL;
}

int bpf_sampler_link_event(struct bpf_sampler *sampler, int perf_event_fd, bool is_tracepoint, union hit_cookie cookie)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie.word);
    struct sampler_bpf *skeleton = sampler->skeleton;
    int program = bpf_program__fd(is_tracepoint ? skeleton->progs.dwell_hit : skeleton->progs.dwell_overflow);
    int link = bpf_link_create(program, perf_event_fd, BPF_PERF_EVENT, &options);
    return MAX(link, -1);
}

struct error *bpf_sampler_trace_syscalls(struct bpf_sampler *sampler)
{
    /* The way out comes first, so that every call that is seen to begin is seen to end. */
    struct sampler_bpf *skeleton = sampler->skeleton;
    if (!skeleton->links.dwell_leave)
        skeleton->links.dwell_leave = bpf_program__attach(skeleton->progs.dwell_leave);
    if (skeleton->links.dwell_leave && !skeleton->links.dwell_enter)
        skeleton->links.dwell_enter = bpf_program__attach(skeleton->progs.dwell_enter);
    return skeleton->links.dwell_enter ? NULL : error_system(errno, "cannot attach to the tracepoints of system calls");
}

int bpf_sampler_survey_link(const struct bpf_sampler *sampler)
{
    const struct bpf_link *link = sampler->skeleton->links.dwell_survey;
    return link ? bpf_link__fd(link) : -1;
}

int bpf_sampler_ring_fd(const struct bpf_sampler *sampler, size_t index)
{
    return bpf_map__fd(ring_map(sampler->skeleton, index));
}

const struct bpf_program *bpf_sampler_allocator_program(const struct bpf_sampler *sampler)
{
    return sampler->skeleton->progs.dwell_allocator;
}

int bpf_sampler_blocks_fd(const struct bpf_sampler *sampler)
{
    return bpf_map__fd(sampler->skeleton->maps.sampled_blocks);
}

struct sampler_control *bpf_sampler_control(struct bpf_sampler *sampler)
{
    return &sampler->skeleton->bss->control;
}

struct rule_cache *bpf_sampler_rule_cache(struct bpf_sampler *sampler)
{
    return sampler->cache;
}

struct tally_memory bpf_sampler_tally_memory(struct bpf_sampler *sampler)
{
    return sampler->tallies;
}

void bpf_sampler_set_python(struct bpf_sampler *sampler, uint32_t pid, const struct python_process *process)
{
    int map = bpf_map__fd(sampler->skeleton->maps.python_processes);
    if (process)
        bpf_map_update_elem(map, &pid, process, BPF_ANY);
    else
        bpf_map_delete_elem(map, &pid);
}

void bpf_sampler_ask_for_code(struct bpf_sampler *sampler, uint64_t identity)
{
    __atomic_store_n(python_described_slot(sampler->skeleton->bss->python_described, identity), 0, __ATOMIC_RELAXED);
}

uint64_t bpf_sampler_kernel_bytes(const struct bpf_sampler *sampler)
{
    uint64_t bytes = 0;
    for (const struct bpf_map *map = NULL; (map = bpf_object__next_map(sampler->skeleton->obj, map));) {
        if (bpf_map__autocreate(map)) /* a ring has no values, and counts its entries in bytes */
            bytes += (uint64_t)bpf_map__max_entries(map) * MAX(bpf_map__value_size(map), 1);
    }
    return bytes;
}

/* The kernel skips a program on a CPU where it has been interrupted or preempted. */
static uint64_t skipped_runs(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    if (bpf_program__autoload(program))
        bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &(uint32_t){sizeof(info)});
    return info.recursion_misses;
}

uint64_t bpf_sampler_skipped_hits(const struct bpf_sampler *sampler)
{
    return skipped_runs(sampler->skeleton->progs.dwell_hit);
}

uint64_t bpf_sampler_lost_tallies(const struct bpf_sampler *sampler)
{
    const struct sampler_bpf *skeleton = sampler->skeleton;
    return __atomic_load_n(&skeleton->bss->tally_control.lost, __ATOMIC_RELAXED) +
           skipped_runs(skeleton->progs.dwell_enter) + skipped_runs(skeleton->progs.dwell_leave);
}

bool bpf_sampler_describe_address(struct bpf_sampler *sampler, uint64_t address, char text[KERNEL_NAME_BYTES])
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
    if (bpf_prog_test_run_opts(bpf_program__fd(sampler->skeleton->progs.dwell_name), &run) || (int)run.retval <= 0)
        return false;
    memcpy(text, sampler->skeleton->bss->kernel_name, KERNEL_NAME_BYTES);
    return true;
}
