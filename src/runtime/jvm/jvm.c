#include "runtime/jvm/jvm.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "runtime/jvm/step.h"
#include "runtime/jvm/unloading.h"

/* When the copies of a JVM's methods and blobs pass this, they are all dropped, and read again as they are met. */
#define COPIES_BUDGET_BYTES (8 * MIB)

enum readiness {
    JVM_STARTING,
    JVM_READY,
    JVM_REFUSED,
};

struct jvm {
    struct runtime runtime;
    enum readiness readiness;
    uint64_t tried_ns;
    struct jvm_vm vm;

    /* The steps of the sample at hand, innermost first. */
    VECTOR(struct jvm_frame) frames;
    size_t last_index;
};

static bool is_libjvm(const char *base_name)
{
    return string_starts_with(base_name, "libjvm.so");
}

static PRINTF_LIKE(2, 3) void advise(struct jvm *jvm, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(jvm->runtime.advice, sizeof(jvm->runtime.advice), format, arguments);
    va_end(arguments);
}

static enum readiness examine(struct jvm *jvm)
{
    struct jvm_vm *vm = &jvm->vm;
    const struct jvm_layout *layout = &vm->layout;
    if (!layout->version && !jvm_layout_read(&vm->reader, &vm->exports, &vm->layout)) {
        if (!vm->reader.is_forbidden)
            return JVM_STARTING;
        advise(jvm, "Java methods are not named, since its memory may not be read; record as root, or let dwell "
                    "start it");
        return JVM_REFUSED;
    }
    snprintf(jvm->runtime.title, sizeof(jvm->runtime.title), "HotSpot JVM %u.%u.%u", layout->version,
             layout->minor_version, layout->security_version);
    if (HOST_IS_AARCH64) {
        advise(jvm, "Java methods are not named, since dwell reads the JVM's frames on x86-64 only");
        return JVM_REFUSED;
    }
    if (layout->version < JVM_OLDEST_VERSION || layout->version > JVM_NEWEST_VERSION) {
        advise(jvm, "Java methods are not named, since dwell reads only JDK %d to %d", JVM_OLDEST_VERSION,
               JVM_NEWEST_VERSION);
        return JVM_REFUSED;
    }
    if (layout->lacking) {
        advise(jvm, "Java methods are not named, since its tables for debuggers lack %s; use a build of OpenJDK",
               layout->lacking);
        return JVM_REFUSED;
    }
    if (!jvm_find_heaps(vm))
        return JVM_STARTING;
    jvm_watch_unloading(vm);
    vm->describes_all_code = jvm_flag_is_set(&vm->reader, layout, "DebugNonSafepoints");
    if (!vm->describes_all_code)
        advise(jvm, "the innermost compiled method has no line, and includes the time of the methods inlined into "
                    "it; start Java with " JVM_DEBUG_OPTIONS);
    return JVM_READY;
}

static bool keeps_frame_pointers(struct jvm_vm *vm)
{
    static const char option[] = "-XX:+PreserveFramePointer";
    char folder[PROC_PATH_BYTES], path[2 * PROC_PATH_BYTES];
    if (!proc_folder(vm->reader.pid, folder))
        return false;
    snprintf(path, sizeof(path), "%s/cmdline", folder);
    CLEANUP(buffer_deinit) struct buffer arguments = {0};
    error_free(file_read(path, MIB, &arguments));
    return memmem(buffer_string(&arguments), arguments.length, option, sizeof(option)) ||
           jvm_flag_is_set(&vm->reader, &vm->layout, "PreserveFramePointer");
}

static void prepare(struct jvm *jvm)
{
    if (jvm->readiness != JVM_STARTING || jvm->vm.reader.is_gone || jvm->vm.reader.sample_ns < jvm->tried_ns)
        return;
    jvm->tried_ns = jvm_now_ns(&jvm->vm.reader);
    jvm->readiness = examine(jvm);
    jvm->runtime.has_given_up = jvm->readiness == JVM_REFUSED && keeps_frame_pointers(&jvm->vm);
}

static struct error *attach(const struct runtime_site *site, struct runtime **ret)
{
    struct jvm *jvm = calloc(1, sizeof(*jvm));
    TRY_ALLOC(jvm);
    snprintf(jvm->runtime.title, sizeof(jvm->runtime.title), "HotSpot JVM");
    jvm->vm.reader.pid = site->pid;
    jvm->vm.reader.clock_offset_ns = proc_own_clock_offset_ns();
    jvm->vm.exports =
        site->parent ? ((const struct jvm *)site->parent)->vm.exports : jvm_find_exports(site->file, site->bias);
    /* The loader may be relocating the tables at this moment. Once generated code has run, they are whole. */
    if (site->is_trial)
        prepare(jvm);
    *ret = &jvm->runtime;
    return NULL;
}

static void detach(struct runtime *runtime)
{
    struct jvm *jvm = (struct jvm *)runtime;
    jvm_vm_deinit(&jvm->vm);
    vector_deinit(&jvm->frames);
    free(jvm);
}

static bool step(struct runtime *runtime, const struct event *event, struct frame_state *state, size_t index,
                 bool is_exact, enum truncation *failure)
{
    struct jvm *jvm = (struct jvm *)runtime;
    struct jvm_vm *vm = &jvm->vm;
    if (index <= jvm->last_index || event->time_ns != vm->reader.sample_ns)
        jvm->frames.count = 0;
    if (!jvm->frames.count && vm->copied_bytes > COPIES_BUDGET_BYTES && !vm->reader.is_gone)
        jvm_vm_forget(vm);
    jvm->last_index = index;
    vm->reader.tid = event->tid;
    vm->reader.sample_ns = event->time_ns;

    prepare(jvm);
    if (jvm->readiness == JVM_READY ? !jvm_heap_of(vm, state->words[REGISTER_PC]) : jvm->runtime.has_given_up)
        return false;
    /* Otherwise rbp is no guide: it would skip the compiled frames, and the stack would look complete. */
    *failure = TRUNCATION_JIT_FRAME;
    if (jvm->readiness != JVM_READY)
        return true;
    if (event->time_ns > vm->unloading.polled_ns)
        jvm_poll_unloading(vm);
    if (VECTOR_RESERVE(&jvm->frames, 1))
        *failure = jvm_step(vm, state, is_exact, &jvm->frames.items[jvm->frames.count++]);
    return true;
}

/* The hook's own frames may have been taken out since the steps, so frames are matched by address. */
static struct error *weave(struct runtime *runtime, const struct runtime_sample *sample, struct weave *weave)
{
    struct jvm *jvm = (struct jvm *)runtime;
    size_t count = sample->event->time_ns == jvm->vm.reader.sample_ns ? jvm->frames.count : 0;
    jvm->frames.count = 0;
    for (size_t native = 0, next = 0; native < sample->frame_count && next < count; native++) {
        const struct jvm_frame *frame = &jvm->frames.items[next];
        if (sample->frames[native].frame != frame->frame)
            continue;
        next++;
        if (frame->site)
            TRY(weave_add(weave, native, WEAVE_INSTEAD, frame->site->calls, frame->site->count));
        else if (frame->call.function.length)
            TRY(weave_add(weave, native, WEAVE_INSTEAD, &frame->call, 1));
        else if (*frame->stub)
            TRY(weave_add(weave, native, WEAVE_INSTEAD, &(struct named_call){text_of(frame->stub)}, 1));
        if (frame->lacks_method)
            weave->truncation = TRUNCATION_INTERPRETER;
    }
    return NULL;
}

const struct runtime_kind jvm_runtime = {
    .binary_name = "[java]",
    .names_generated = true,
    .suspects = is_libjvm,
    .recognises = jvm_is_hotspot,
    .attach = attach,
    .detach = detach,
    .step = step,
    .weave = weave,
};
