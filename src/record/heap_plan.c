#include "record/heap_plan.h"

#include <stdio.h>

#include "collect/probe_sites.h"
#include "collect/support.h"
#include "process/program.h"

enum {
    REMARKED_PROCESS_LIMIT = 16
};

static bool has_note(const struct heap_plan *plan, const char *part)
{
    for (size_t i = 0; i < plan->notes.count; i++)
        if (strstr(plan->notes.messages[i], part))
            return true;
    return false;
}

static void add_remarks(struct heap_plan *plan, const char *name, const struct heap_sight *sight)
{
    struct heap_remark remarks[HEAP_REMARK_LIMIT];
    for (size_t i = 0, count = heap_sight_remarks(sight, remarks); i < count; i++)
        if (!has_note(plan, remarks[i].text))
            warnings_add(&plan->notes, "%s: %s; %s", name, remarks[i].text, remarks[i].fix);
}

/* A pair's three probes cost about what one trap with its signal does. On some paths, one of them takes a step. */
static void add_cost(struct heap_plan *plan)
{
    struct probe_costs costs = probe_sites_measure();
    double least_us = (double)costs.trap_ns / MICROSECOND_NS;
    double most_us = least_us + (double)costs.step_ns / MICROSECOND_NS;
    warnings_add(&plan->notes,
                 "here uprobes make each allocation with its free about %.1f to %.1f µs longer, sampled or not: "
                 "100,000 a second cost %.0f%% to %.0f%% of a CPU",
                 least_us, most_us, 10 * least_us, 10 * most_us);
}

/* NULL if uprobes can be tried. */
static const char *uprobe_obstacle(const struct recorder_settings *settings)
{
    if (settings->collector == COLLECTOR_PERF)
        return "--collector perf rules it out";
    enum bpf_obstacle obstacle = support_bpf_obstacle();
    return obstacle == BPF_USABLE ? NULL : support_describe(obstacle);
}

/* A command that cannot be found or read is left to fail in its own way. The hook may still serve its children. */
static void plan_command(struct heap_plan *plan, struct recorder_settings *settings, const char *command)
{
    char path[PATH_MAX];
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    CLEANUP(error_free_pointer) struct error *error = program_find_executed(command, path);
    if (error || (error = elf_file_open(path, &file)))
        return;
    const struct heap_sight *sight = &plan->command;
    const char *name = path_base_name(path);
    heap_sight_of_program(&plan->command, file, settings->search);
    add_remarks(plan, name, sight);

    const char *no_hook = heap_sight_hook_obstacle(sight);
    if (!no_hook || !sight->has_allocator)
        return;
    const char *no_uprobes = uprobe_obstacle(settings);
    if (no_uprobes) {
        warnings_add(&plan->notes, "%s: its allocations will not be seen: %s. That takes uprobes, and so BPF: %s", name,
                     no_hook, no_uprobes);
        return;
    }
    warnings_add(&plan->notes, "%s: using uprobes, because %s", name, no_hook);
    add_cost(plan);
    settings->heap = HEAP_BY_UPROBES;
    settings->probed_program = *sight->probed_path ? sight->probed_path : NULL;
}

static struct error *plan_attachment(struct heap_plan *plan, struct recorder_settings *settings)
{
    const struct target *target = settings->target;
    if (target->scope == SAMPLE_EVERYTHING)
        return error_new("-e alloc with -a would slow every allocation on the machine; choose processes with -p, "
                         "--name or --cgroup");
    const char *no_uprobes = uprobe_obstacle(settings);
    if (no_uprobes)
        return error_new("-e alloc for a running process takes uprobes, and so BPF: %s; or start the program with "
                         "`dwell record -e alloc -- COMMAND`, which needs neither",
                         no_uprobes);
    settings->heap = HEAP_BY_UPROBES;
    add_cost(plan);
    warnings_add(&plan->notes, "`live` and `peak` will cover only the blocks that are allocated from now on");

    for (size_t i = 0; i < MIN(target->pids.ids.count, (size_t)REMARKED_PROCESS_LIMIT); i++) {
        struct heap_sight sight = {0};
        char name[32];
        snprintf(name, sizeof(name), "pid %u", target->pids.ids.items[i]);
        TRY(heap_sight_of_process(&sight, target->pids.ids.items[i], settings->search));
        add_remarks(plan, name, &sight);
    }
    return NULL;
}

struct error *heap_plan_make(struct heap_plan *plan, struct recorder_settings *settings, char *const *command)
{
    if (!settings->target->is_command)
        return plan_attachment(plan, settings);
    settings->heap = HEAP_BY_HOOK;
    plan_command(plan, settings, command[0]);
    return NULL;
}

void heap_plan_deinit(struct heap_plan *plan)
{
    warnings_deinit(&plan->notes);
}
