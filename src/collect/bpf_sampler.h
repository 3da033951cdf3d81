/* Loading the BPF programs, and the memory that they share with user space. */
#pragma once

#include "abi/python.h"
#include "abi/sample.h"
#include "collect/rule_cache.h"
#include "collect/tally_reader.h"

struct bpf_program;
struct bpf_sampler;

/* `cgroup_fd` matters to SAMPLE_CGROUP alone. The sampler does nothing until it is attached and enabled. */
MUST_CHECK struct error *bpf_sampler_create(struct sampler_settings settings, int cgroup_fd, struct bpf_sampler **ret);
void bpf_sampler_destroy(struct bpf_sampler *sampler);
DEFINE_CLEANUP(struct bpf_sampler, bpf_sampler_destroy)

/* Runs the sampler on each tick of a perf event, for as long as that is open. */
MUST_CHECK struct error *bpf_sampler_attach(struct bpf_sampler *sampler, int perf_event_fd);

/* Samples the hits of a listed event. Returns a link's descriptor, or -1 and errno. */
int bpf_sampler_link_event(struct bpf_sampler *sampler, int perf_event_fd, bool is_tracepoint, union hit_cookie cookie);

/* The hits, of any process, that came while another BPF program ran. Linux counts them from 6.7. */
uint64_t bpf_sampler_skipped_hits(const struct bpf_sampler *sampler);

/* Attaches the programs for system calls, which the settings have loaded. Every call of the machine then runs them. */
MUST_CHECK struct error *bpf_sampler_trace_syscalls(struct bpf_sampler *sampler);

/* The descriptor of the link whose iterators make surveys, if threads are followed; otherwise -1. */
int bpf_sampler_survey_link(const struct bpf_sampler *sampler);

/* The sampler owns all of these. */
int bpf_sampler_ring_fd(const struct bpf_sampler *sampler, size_t index);
const struct bpf_program *bpf_sampler_allocator_program(const struct bpf_sampler *sampler);
int bpf_sampler_blocks_fd(const struct bpf_sampler *sampler);
struct sampler_control *bpf_sampler_control(struct bpf_sampler *sampler);
struct rule_cache *bpf_sampler_rule_cache(struct bpf_sampler *sampler);
struct tally_memory bpf_sampler_tally_memory(struct bpf_sampler *sampler);

/* Has the kernel add Python frames to the samples of a process, or with NULL no longer. */
void bpf_sampler_set_python(struct bpf_sampler *sampler, uint32_t pid, const struct python_process *process);

/* Has it describe a code object again, with the next sample that runs it. */
void bpf_sampler_ask_for_code(struct bpf_sampler *sampler, uint64_t identity);

/* What its maps and rings take. */
uint64_t bpf_sampler_kernel_bytes(const struct bpf_sampler *sampler);

/* At most this many calls, transfers and migrations have gone uncounted. */
uint64_t bpf_sampler_lost_tallies(const struct bpf_sampler *sampler);

/* What the kernel prints for a code address: "name+0x10/0x80 [module]", or a number. Any one thread may call this. */
bool bpf_sampler_describe_address(struct bpf_sampler *sampler, uint64_t address, char text[KERNEL_NAME_BYTES]);
