#include "runtime/python/python.h"

#include <stdio.h>

#include "abi/python_directory.h"
#include "base/clock.h"
#include "base/hash.h"
#include "collect/bpf_sampler.h"
#include "runtime/python/build.h"
#include "runtime/python/codes.h"
#include "runtime/python/merge.h"

/* The kernel's table may have dropped a process to make room, which shows as samples without frames. */
#define REPUBLISH_NS SECOND_NS

/* From a GIL's `last_holder` to its end: three words, and two conditions with their mutexes. */
#define GIL_TAIL_BYTES (200 + PYTHON_GIL_GROWTH_BYTES)

#define UNPRIVILEGED_ADVICE                                                                                        \
    "without BPF, only blocked threads and allocations have Python frames, and nobody is blamed for the GIL; run " \
    "dwell with sudo to have them for CPU time too"

#define TRAMPOLINE_ADVICE                                                                                         \
    "its trampolines for perf cut the native stacks, and dwell has no need of them; start it without -X perf or " \
    "PYTHONPERFSUPPORT"

/* What the processes that were forked from one program share. */
struct family {
    size_t members;
    struct python_build build;
    struct eval_loop loop;
    struct python_codes codes;
    VECTOR(struct python_call) calls; /* of the sample at hand */
};

struct python {
    struct runtime runtime;
    uint32_t pid;
    struct bpf_sampler *sampler;
    struct python_directory *directory;
    struct family *family;
    uint64_t published_ns; /* on the samples' clock, or 0 */
};

static void family_release(struct family *family)
{
    if (--family->members)
        return;
    python_codes_deinit(&family->codes);
    vector_deinit(&family->calls);
    free(family);
}

static void publish(const struct python *python)
{
    if (python->sampler)
        bpf_sampler_set_python(python->sampler, python->pid, &python->family->codes.process);
    if (python->directory)
        python_directory_set(python->directory, python->pid, &python->family->codes.process);
}

static void withdraw(const struct python *python)
{
    if (python->sampler)
        bpf_sampler_set_python(python->sampler, python->pid, NULL);
    if (python->directory)
        python_directory_set(python->directory, python->pid, NULL);
}

static void python_destroy(struct python *python)
{
    if (python->family) {
        withdraw(python);
        family_release(python->family);
    }
    free(python);
}
DEFINE_CLEANUP(struct python, python_destroy)

static struct error *found_family(const struct runtime_site *site, struct family **ret)
{
    struct family *family = *ret = calloc(1, sizeof(*family));
    TRY_ALLOC(family);
    family->members = 1;
    family->build = python_build_of(site->file);
    family->codes.minor = family->build.minor;
    family->codes.process = (struct python_process){
        .family = hash_pair(site->pid, clock_now_ns(CLOCK_MONOTONIC)) | 1,
        .layout = family->build.layout,
    };
    if (family->build.gil_elf_vaddr) {
        family->codes.process.gil = family->build.gil_elf_vaddr + site->bias;
        family->codes.process.current_state = family->build.current_state_elf_vaddr + site->bias;
    }
    return family->build.problem ? NULL : eval_loop_find(site->file, site->bias, &family->loop);
}

static struct error *attach(const struct runtime_site *site, struct runtime **ret)
{
    CLEANUP(python_destroy_pointer) struct python *python = calloc(1, sizeof(*python));
    TRY_ALLOC(python);
    python->pid = site->pid;
    python->sampler = site->sampler;
    python->directory = site->python_directory;
    if (site->parent) {
        python->family = ((struct python *)site->parent)->family;
        python->family->members++;
    } else {
        TRY(found_family(site, &python->family));
    }
    const struct python_build *build = &python->family->build;
    snprintf(python->runtime.title, RUNTIME_TITLE_BYTES, "%s", build->title);
    snprintf(python->runtime.advice, RUNTIME_ADVICE_BYTES, "%s", build->problem ? build->problem : "");
    if (!build->problem)
        publish(python);
    *ret = &TAKE(python)->runtime;
    return NULL;
}

static void detach(struct runtime *runtime)
{
    python_destroy((struct python *)runtime);
}

/* A description is lost with its sample, left out of a long one, or forgotten in time. */
static struct error *find_code(const struct python *python, uint32_t tid, const struct python_frame *frame,
                               struct cursor *words, struct python_code **ret)
{
    struct python_codes *codes = &python->family->codes;
    if (frame->is_described)
        return python_codes_learn(codes, frame->identity, words, ret);
    TRY(python_codes_find(codes, frame->identity, ret));
    TRY(*ret ? NULL : python_codes_fetch(codes, tid, frame, ret));
    if (!*ret && python->sampler)
        bpf_sampler_ask_for_code(python->sampler, frame->identity);
    if (!*ret && python->directory)
        *python_described_slot(python->directory->described, frame->identity) = 0;
    return NULL;
}

/* From 3.13, a constructor returns through a frame that no traceback shows. */
static bool is_trampoline(struct named_call call)
{
    return text_equal(call.file, text_of("__init__")) && text_equal(call.function, call.file);
}

/* Lists the frames in the family's `calls`, and marks the weave if one has no name. Damage fails the cursor. */
static struct error *name_frames(const struct python *python, uint32_t tid, struct cursor *words, struct weave *weave)
{
    struct family *family = python->family;
    family->calls.count = 0;
    python_codes_trim(&family->codes);
    while (cursor_left(words)) {
        struct python_frame frame;
        struct python_code *code = NULL;
        cursor_copy(words, &frame, sizeof(frame));
        TRY(frame.code ? find_code(python, tid, &frame, words, &code) : NULL);
        if (words->failed)
            return NULL;
        struct named_call call = code ? python_code_call(code, frame.instruction) : (struct named_call){0};
        if (frame.code && !code) {
            call.function = text_of("[unknown Python function]");
            weave->truncation = TRUNCATION_INTERPRETER;
        }
        if (is_trampoline(call))
            call = (struct named_call){0};
        TRY_ALLOC(VECTOR_PUSH(&family->calls, (struct python_call){call, frame.is_entry, frame.is_paused}));
    }
    return NULL;
}

/* The sample came before its walker knew of this interpreter, or is perf's. Its frames have changed by now. */
static void note_absence(struct python *python, const struct runtime_sample *sample, struct weave *weave)
{
    if (!python_count_loops(&python->family->loop, sample))
        return;
    if (!python->sampler && sample->event->kind != EVENT_WAIT && sample->event->kind != EVENT_ALLOCATION) {
        snprintf(python->runtime.advice, RUNTIME_ADVICE_BYTES, UNPRIVILEGED_ADVICE);
        return;
    }
    weave->truncation = TRUNCATION_INTERPRETER;
    if (sample->event->time_ns > python->published_ns + REPUBLISH_NS) {
        python->published_ns = sample->event->time_ns;
        publish(python);
    }
}

/* Before 3.12 a process has one, so that is known even of a thread whose state was not read. */
static struct global_lock gil_of(const struct python_process *process, const struct python_stack *stack)
{
    bool was_read = stack->family == process->family && stack->gil;
    uint64_t address = was_read ? stack->gil : process->gil;
    return (struct global_lock){address, address ? process->layout.gil_holder + GIL_TAIL_BYTES : 0,
                                was_read && stack->holds_gil};
}

static bool has_all_frames(const struct family *family, const struct python_stack *stack,
                           const struct runtime_sample *sample)
{
    if (!stack->thread_state)
        return !python_count_loops(&family->loop, sample);

    /* 3.9 throws through `await` with the coroutine's frame on top, but does not link that to its callers. */
    size_t count = family->calls.count;
    if (family->build.minor == 9 && count > 1 && family->calls.items[count - 1].is_paused)
        return false;
    return stack->outcome == PYTHON_COMPLETE ||
           (stack->outcome == PYTHON_ENTERING && python_is_in_loop(&family->loop, sample));
}

/* With -X perf, generated code calls the loop. In 3.12 that has no frame pointer. */
static bool ends_at_perf_trampoline(const struct family *family, const struct runtime_sample *sample)
{
    size_t count = sample->frame_count;
    return sample->truncation && count > 1 && sample->frames[count - 1].is_generated &&
           eval_loop_holds(&family->loop, frame_address(sample->frames[count - 2].frame));
}

static struct error *weave_frames(struct runtime *runtime, const struct runtime_sample *sample, struct weave *weave)
{
    struct python *python = (struct python *)runtime;
    struct family *family = python->family;
    if (family->build.problem)
        return NULL;
    const struct raw_sample *raw = &sample->event->sample;
    struct python_stack stack = {0};
    struct cursor words = {0};
    if (raw->python_words) {
        words = cursor_of(raw->python_words, raw->python_word_count * sizeof(uint64_t));
        cursor_copy(&words, &stack, sizeof(stack));
    }
    weave->gil = gil_of(&family->codes.process, &stack);
    if (stack.family != family->codes.process.family) {
        note_absence(python, sample, weave);
        return NULL;
    }

    if (ends_at_perf_trampoline(family, sample))
        snprintf(python->runtime.advice, RUNTIME_ADVICE_BYTES, TRAMPOLINE_ADVICE);
    TRY(name_frames(python, sample->event->tid, &words, weave));
    bool is_whole = !words.failed && has_all_frames(family, &stack, sample);
    if (!is_whole)
        weave->truncation = TRUNCATION_INTERPRETER;
    return python_merge(&family->loop, sample,
                        (struct python_calls){family->calls.items, family->calls.count, is_whole}, weave);
}

static bool suspects(const char *base_name)
{
    return string_starts_with(base_name, "python") || string_starts_with(base_name, "libpython");
}

const struct runtime_kind python_runtime = {
    .binary_name = "[python]",
    .folds = true,
    .suspects = suspects,
    .recognises = python_is_in_file,
    .attach = attach,
    .detach = detach,
    .weave = weave_frames,
};
