#include "runtime/node/node.h"

#include <stdio.h>

#include "object/symbol_table.h"
#include "runtime/jit/jit.h"
#include "runtime/node/launch.h"
#include "runtime/node/logs.h"
#include "runtime/node/names.h"
#include "unwind/v8_builtins.h"

#define WITHOUT_NAMES                                                                                                \
    "JavaScript functions have no names; start it with NODE_OPTIONS='" NODE_NAMING_OPTIONS "', or by `dwell record " \
    "--runtime-options always`"
#define WITHOUT_INTERPRETED \
    "interpreted functions have no names; add --interpreted-frames-native-stack to its NODE_OPTIONS"

#define SURVEYED_SAMPLES 256

struct node {
    struct jit jit;
    struct node_logs logs;
    bool has_removed_logs;
    uint64_t sample_count, shared_count; /* of the first samples: all, and those in the shared interpreter */
};

static bool suspects(const char *base_name)
{
    return strcmp(base_name, "node") == 0 || strcmp(base_name, "nodejs") == 0 ||
           string_starts_with(base_name, "libnode.so");
}

static bool recognises(struct elf_file *file)
{
    Elf64_Sym symbol;
    return symbol_find_export(file, "node_module_register", &symbol) && v8_is_in(file);
}

/* The address of its headers is the one text that every release has its own version in. */
static void write_title(struct runtime *runtime, struct elf_file *file)
{
    static const char before[] = "/node-v", after[] = "-headers.tar.gz";
    enum {
        VERSION_BYTES = 16
    };
    snprintf(runtime->title, sizeof(runtime->title), "Node");
    struct elf_section data;
    if (!file || !elf_file_stored_section(file, ".rodata", &data))
        return;
    const char *bytes = (const char *)data.bytes, *end = bytes + data.size;
    for (const char *at = bytes; (at = memmem(at, (size_t)(end - at), after, strlen(after))); at++) {
        size_t reach = MIN((size_t)(at - bytes), sizeof(before) + VERSION_BYTES), length = 0;
        while (length < reach && at[-1 - (ptrdiff_t)length] && strchr("0123456789.", at[-1 - (ptrdiff_t)length]))
            length++;
        struct text head = {at - reach, reach - length};
        if (length && text_ends_with(head, before)) {
            snprintf(runtime->title, sizeof(runtime->title), "Node %.*s", (int)length, at - length);
            return;
        }
    }
}

static void detach(struct runtime *runtime)
{
    struct node *node = (struct node *)runtime;
    struct jit_sources *sources = node->jit.sources;
    if (node->logs.are_dwells) {
        node_logs_remove(&node->logs, &sources->writer);
        if (sources->map.fd < 0)
            growing_file_look(&sources->map, &sources->writer);
        growing_file_remove(&sources->map, &sources->writer);
    }
    node_logs_deinit(&node->logs);
    jit_deinit(&node->jit);
    free(node);
}

static struct error *prepare(struct node *node, const struct runtime_site *site)
{
    struct runtime *runtime = &node->jit.runtime;
    TRY(jit_init(&node->jit, site, (struct jit_dialect){node_split_name, .flushes_map = true}));
    node->jit.without_names = WITHOUT_NAMES;
    snprintf(runtime->title, sizeof(runtime->title), "Node");
    struct jit_sources *sources = node->jit.sources;
    node_logs_init(&node->logs, &sources->writer, site->added_options & 1U << RUNTIME_OPTIONS_NODE && !site->parent);
    if (!site->is_trial)
        return NULL;

    /* Finding the version reads megabytes of the file, which a recording can do without. */
    write_title(runtime, site->file);
    growing_file_look(&sources->map, &sources->writer);
    if (sources->map.fd < 0 || sources->map.problem)
        snprintf(runtime->advice, sizeof(runtime->advice), WITHOUT_NAMES);
    return NULL;
}

static struct error *attach(const struct runtime_site *site, struct runtime **ret)
{
    struct node *node = calloc(1, sizeof(*node));
    TRY_ALLOC(node);
    node->logs.folder_fd = -1;
    struct error *error = prepare(node, site);
    if (error)
        detach(&node->jit.runtime);
    else
        *ret = &node->jit.runtime;
    return error;
}

/* Each function has a copy of the interpreter's entry, if V8 was asked for that. Otherwise they share the built-in. */
static bool uses_shared_interpreter(const struct node *node, const struct runtime_sample *sample)
{
    for (size_t i = 1; i < sample->frame_count; i++) {
        struct named_call call;
        uint64_t time_ns = sample->event->time_ns;
        if (sample->frames[i].file &&
            jit_sources_find(node->jit.sources, frame_address(sample->frames[i].frame),
                             (struct time_span){time_ns, time_ns}, &call) == CODE_NAMED &&
            text_equal(call.function, text_of("Builtin:InterpreterEntryTrampoline")))
            return true;
    }
    return false;
}

static struct error *weave(struct runtime *runtime, const struct runtime_sample *sample, struct weave *weave)
{
    struct node *node = (struct node *)runtime;
    TRY(jit_weave(runtime, sample, weave));
    if (!node->has_removed_logs && node->jit.sources->map.fd >= 0) {
        node_logs_remove(&node->logs, &node->jit.sources->writer);
        node->has_removed_logs = true;
    }
    if (!node->logs.are_dwells && node->sample_count < SURVEYED_SAMPLES) {
        node->sample_count++;
        node->shared_count += uses_shared_interpreter(node, sample);
    }
    return NULL;
}

static struct error *settle(struct runtime *runtime, bool is_last, struct weave *weave)
{
    struct node *node = (struct node *)runtime;
    node_logs_remove(&node->logs, &node->jit.sources->writer);
    TRY(jit_settle(runtime, is_last, weave));
    if (!*runtime->advice && node->shared_count * 2 > node->sample_count)
        snprintf(runtime->advice, sizeof(runtime->advice), WITHOUT_INTERPRETED);
    return NULL;
}

const struct runtime_kind node_runtime = {
    .binary_name = "[node]",
    .names_generated = true,
    .suspects = suspects,
    .recognises = recognises,
    .attach = attach,
    .detach = detach,
    .notice = jit_notice,
    .weave = weave,
    .settle = settle,
};
