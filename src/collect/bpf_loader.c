/*
 * libbpf shows a handler each program once it is relocated. This one starts a thread to load a copy, and gives libbpf a
 * program that does nothing. At the end the real program takes over that one's descriptor.
 */
#include "collect/bpf_loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>

#include "base/buffer.h"
#include "base/vector.h"

struct job {
    struct bpf_program *program;
    struct bpf_prog_load_opts options;
    struct buffer instructions, functions, lines;
    pthread_t thread;
    int fd; /* or a negative errno value */
};

struct jobs {
    VECTOR(struct job *) started;
};

/* Of the load that this thread is in; NULL if its programs go in turn. libbpf's handlers have no other context. */
static _Thread_local struct jobs *current_jobs;

static void job_destroy(struct job *job)
{
    close_descriptor(&job->fd);
    buffer_deinit(&job->instructions);
    buffer_deinit(&job->functions);
    buffer_deinit(&job->lines);
    free(job);
}
DEFINE_CLEANUP(struct job, job_destroy)

static void *run_job(void *context)
{
    struct job *job = context;
    job->options.func_info = job->functions.bytes;
    job->options.line_info = job->lines.bytes;
    job->fd = bpf_prog_load(bpf_program__type(job->program), bpf_program__name(job->program), "GPL",
                            (const void *)job->instructions.bytes, job->instructions.length / sizeof(struct bpf_insn),
                            &job->options);
    return NULL;
}

static bool start_job(struct jobs *jobs, struct bpf_program *program, const struct bpf_prog_load_opts *options)
{
    CLEANUP(job_destroy_pointer) struct job *job = malloc(sizeof(*job));
    if (!job)
        return false;
    *job = (struct job){.program = program, .fd = -1};
    memcpy(&job->options, options, MIN(options->sz, sizeof(*options)));
    job->options.sz = sizeof(*options);
    buffer_append(&job->instructions, bpf_program__insns(program),
                  bpf_program__insn_cnt(program) * sizeof(struct bpf_insn));
    buffer_append(&job->functions, options->func_info, (size_t)options->func_info_cnt * options->func_info_rec_size);
    buffer_append(&job->lines, options->line_info, (size_t)options->line_info_cnt * options->line_info_rec_size);
    if (job->instructions.failed || job->functions.failed || job->lines.failed || !VECTOR_RESERVE(&jobs->started, 1) ||
        pthread_create(&job->thread, NULL, run_job, job) != 0)
        return false;
    jobs->started.items[jobs->started.count++] = TAKE(job);
    return true;
}

static int prepare_program(struct bpf_program *program, struct bpf_prog_load_opts *options, long flags)
{
    options->prog_flags |= (uint32_t)flags;
    if (!current_jobs || !start_job(current_jobs, program, options))
        return 0;
    struct bpf_insn returns_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    options->func_info = options->line_info = NULL;
    options->func_info_cnt = options->line_info_cnt = 0;
    return bpf_program__set_insns(program, returns_zero, ARRAY_SIZE(returns_zero));
}

/* What follows the slash in the name of its section, or NULL. */
static const char *target_of(const struct bpf_program *program)
{
    const char *slash = strchr(bpf_program__section_name(program), '/');
    return slash ? slash + 1 : NULL;
}

static int attach_tracepoint(const struct bpf_program *program, long flags, struct bpf_link **ret)
{
    (void)flags;
    bool is_typed = bpf_program__type(program) == BPF_PROG_TYPE_TRACING;
    *ret =
        is_typed ? bpf_program__attach_trace(program) : bpf_program__attach_raw_tracepoint(program, target_of(program));
    return *ret ? 0 : -errno;
}

static void register_handlers(void)
{
    static const struct {
        const char *section;
        enum bpf_prog_type type;
        enum bpf_attach_type attach_type;
        libbpf_prog_attach_fn_t attach;
        long flags;
    } kinds[] = {
        {"perf_event", BPF_PROG_TYPE_PERF_EVENT},
        {"kprobe", BPF_PROG_TYPE_KPROBE},
        {"uprobe", BPF_PROG_TYPE_KPROBE},
        {"tracepoint", BPF_PROG_TYPE_TRACEPOINT},
        {"raw_tp/", BPF_PROG_TYPE_RAW_TRACEPOINT, .attach = attach_tracepoint},
        {"tp_btf/", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, attach_tracepoint},
        {"iter.s/", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER, .flags = BPF_F_SLEEPABLE},
    };
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .cookie = kinds[i].flags,
                    .prog_prepare_load_fn = prepare_program, .prog_attach_fn = kinds[i].attach);
        libbpf_register_prog_handler(kinds[i].section, kinds[i].type, kinds[i].attach_type, &handler);
    }
}

void bpf_loader_register(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_handlers);
}

/* libbpf's own handlers would do this. */
static int find_targets(struct bpf_object *object)
{
    struct bpf_program *program;
    bpf_object__for_each_program(program, object)
    {
        bool has_target = bpf_program__autoload(program) && bpf_program__type(program) == BPF_PROG_TYPE_TRACING;
        int result = has_target ? bpf_program__set_attach_target(program, 0, target_of(program)) : 0;
        if (result)
            return result;
    }
    return 0;
}

static int finish_job(struct job *job)
{
    pthread_join(job->thread, NULL);
    if (job->fd < 0)
        return job->fd;
    return dup3(job->fd, bpf_program__fd(job->program), O_CLOEXEC) < 0 ? -errno : 0;
}

int bpf_loader_load(struct bpf_object_skeleton *skeleton, bool in_turn)
{
    struct jobs jobs = {0};
    current_jobs = in_turn ? NULL : &jobs;
    int result = find_targets(*skeleton->obj);
    if (!result)
        result = bpf_object__load_skeleton(skeleton);
    current_jobs = NULL;

    VECTOR_EACH(job, &jobs.started) {
        int job_result = finish_job(*job);
        result = result ? result : job_result;
        job_destroy(*job);
    }
    vector_deinit(&jobs.started);
    return result;
}
