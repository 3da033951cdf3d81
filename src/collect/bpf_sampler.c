#include "collect/bpf_sampler.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "src/bpf/sampler.skeleton.h"

struct bpf_sampler {
    struct sampler_bpf *skeleton;
    struct rule_cache_memory memory;
    struct rule_cache *cache;
};

#define SETS_BYTES (CACHE_SETS * sizeof(struct cache_set))
#define TABLES_BYTES (SPACE_TABLES * sizeof(struct space_table))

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

static struct error *load(struct bpf_sampler *sampler, struct sampler_settings settings)
{
    /* libbpf's own messages, the verifier's log among them, are for whoever works on the programs. */
    if (!getenv("DWELL_BPF_LOG"))
        libbpf_set_print(NULL);

    struct sampler_bpf *skeleton = sampler->skeleton = sampler_bpf__open();
    if (!skeleton)
        return error_system(errno, "cannot open the BPF programs");
    skeleton->rodata->settings = settings;
    for (size_t i = 0; i < settings.ring_count; i++)
        bpf_map__set_max_entries(ring_map(skeleton, i), settings.ring_bytes);
    bpf_map__set_max_entries(skeleton->maps.scratches, settings.cpu_limit);
    bpf_program__set_autoload(skeleton->progs.dwell_fork, settings.scope == SAMPLE_FOLLOWED);

    int result = sampler_bpf__load(skeleton);
    return result ? error_system(-result, "the kernel refused the BPF programs") : NULL;
}

static struct error *select_targets(struct sampler_bpf *skeleton, enum sampler_scope scope, int cgroup_fd)
{
    uint32_t zero = 0;
    if (scope == SAMPLE_CGROUP && bpf_map_update_elem(bpf_map__fd(skeleton->maps.target_cgroup), &zero, &cgroup_fd, 0))
        return error_system(errno, "BPF cannot filter by this cgroup");
    if (scope == SAMPLE_FOLLOWED) {
        skeleton->links.dwell_fork = bpf_program__attach(skeleton->progs.dwell_fork);
        if (!skeleton->links.dwell_fork)
            return error_system(errno, "cannot attach to sched_process_fork");
    }
    return NULL;
}

struct error *bpf_sampler_create(struct sampler_settings settings, int cgroup_fd, struct bpf_sampler **ret)
{
    CLEANUP(bpf_sampler_destroy_pointer) struct bpf_sampler *sampler = calloc(1, sizeof(*sampler));
    TRY_ALLOC(sampler);
    TRY(load(sampler, settings));
    TRY(select_targets(sampler->skeleton, settings.scope, cgroup_fd));

    sampler->memory = (struct rule_cache_memory){
        .directory = &sampler->skeleton->bss->directory,
        .sets = map_array(sampler->skeleton->maps.cache_sets, SETS_BYTES),
        .tables = map_array(sampler->skeleton->maps.space_tables, TABLES_BYTES),
    };
    if (!sampler->memory.sets || !sampler->memory.tables)
        return error_system(errno, "cannot map the rule cache");
    TRY(rule_cache_create(sampler->memory, &sampler->cache));
    *ret = TAKE(sampler);
    return NULL;
}

void bpf_sampler_destroy(struct bpf_sampler *sampler)
{
    rule_cache_destroy_pointer(&sampler->cache);
    if (sampler->memory.sets)
        munmap(sampler->memory.sets, SETS_BYTES);
    if (sampler->memory.tables)
        munmap(sampler->memory.tables, TABLES_BYTES);
    sampler_bpf__destroy(sampler->skeleton);
    free(sampler);
}

struct error *bpf_sampler_attach(struct bpf_sampler *sampler, int perf_event_fd)
{
    if (ioctl(perf_event_fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(sampler->skeleton->progs.dwell_sample)))
        return error_system(errno, "cannot attach the BPF sampler to a clock");
    return NULL;
}

int bpf_sampler_ring_fd(const struct bpf_sampler *sampler, size_t index)
{
    return bpf_map__fd(ring_map(sampler->skeleton, index));
}

struct sampler_control *bpf_sampler_control(struct bpf_sampler *sampler)
{
    return &sampler->skeleton->bss->control;
}

struct rule_cache *bpf_sampler_rule_cache(struct bpf_sampler *sampler)
{
    return sampler->cache;
}

bool bpf_sampler_describe_address(struct bpf_sampler *sampler, uint64_t address, char text[KERNEL_NAME_BYTES])
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
    if (bpf_prog_test_run_opts(bpf_program__fd(sampler->skeleton->progs.dwell_name), &run) || (int)run.retval <= 0)
        return false;
    memcpy(text, sampler->skeleton->bss->kernel_name, KERNEL_NAME_BYTES);
    return true;
}
