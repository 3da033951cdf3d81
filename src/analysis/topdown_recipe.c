#include "analysis/topdown_recipe.h"

struct ingredient {
    enum topdown_term term;
    const char *event; /* what stands between the slashes; NULL ends a group */
};

static const struct ingredient metrics[] = {
    {TERM_SLOTS, "slots"}, /* must lead where there is one; E-cores have none */
    {TERM_RETIRED, "topdown-retiring"},
    {TERM_BAD_SPECULATION, "topdown-bad-spec"},
    {TERM_FRONTEND, "topdown-fe-bound"},
    {TERM_BACKEND, "topdown-be-bound"},
    {TERM_HEAVY, "topdown-heavy-ops"},
    {TERM_MISPREDICTS, "topdown-br-mispredict"},
    {TERM_FETCH_LATENCY, "topdown-fetch-lat"},
    {TERM_MEMORY, "topdown-mem-bound"},
    {0},
};

/* No group takes all the counters, since the NMI watchdog holds one, and such a group would never have its turn. */
static const struct ingredient bubbles_first[] = {
    {TERM_SLOTS, "topdown-total-slots"},
    {TERM_FRONTEND, "topdown-fetch-bubbles"},
    {0},
};

static const struct ingredient bubbles_second[] = {
    {TERM_SLOTS_AGAIN, "topdown-total-slots"},
    {TERM_ISSUED, "topdown-slots-issued"},
    {TERM_RETIRED, "topdown-slots-retired"},
    {TERM_RECOVERY, "topdown-recovery-bubbles"},
    {0},
};

void topdown_recipe_deinit(struct topdown_recipe *recipe)
{
    buffer_deinit(&recipe->events);
}

static bool has_event(const struct pmu_machine *machine, const struct pmu *core, const char *name)
{
    CLEANUP(buffer_deinit) struct buffer terms = {0};
    return pmu_read_file(machine, core->name, &terms, "events/%s", name);
}

/* Leaves out the named events that the PMU does not list. */
static void add_group(struct topdown_recipe *recipe, const struct pmu_machine *machine, const struct pmu *core,
                      const struct ingredient *ingredients)
{
    const char *before = recipe->events.length ? ",{" : "{";
    for (const struct ingredient *ingredient = ingredients; ingredient->event; ingredient++) {
        if (!strchr(ingredient->event, '=') && !has_event(machine, core, ingredient->event))
            continue;
        buffer_printf(&recipe->events, "%s%s/%s/", before, core->name, ingredient->event);
        recipe->terms[recipe->term_count++] = ingredient->term;
        before = ",";
    }
    buffer_printf(&recipe->events, "}");
}

/* 4, or 5 for Zen 5 and Zen 6, which have the same events; otherwise 0. Zen 3 shares its family with Zen 4. */
static unsigned zen_generation(struct cpu_identity cpu)
{
    unsigned series = cpu.model >> 4;
    if (cpu.vendor == CPU_AMD && cpu.family == 0x19)
        return series == 1 || series >= 6 ? 4 : 0;
    return cpu.vendor == CPU_AMD && cpu.family == 0x1a ? 5 : 0;
}

/* The comments are the names that perf and AMD's manuals give the events. */
static void add_zen(struct topdown_recipe *recipe, const struct pmu_machine *machine, const struct pmu *core,
                    bool is_zen4)
{
    const struct ingredient unused_slots[] = {
        {TERM_SLOTS, "event=0x76"},                /* ls_not_halted_cyc */
        {TERM_FRONTEND, "event=0x1a0,umask=0x01"}, /* de_no_dispatch_per_slot.no_ops_from_frontend */
        {TERM_BACKEND, "event=0x1a0,umask=0x1e"},  /* .backend_stalls */
        {TERM_SIBLING, "event=0x1a0,umask=0x60"},  /* .smt_contention */
        /* The cycles in which the front end left every slot empty. */
        {TERM_FETCH_LATENCY, is_zen4 ? "event=0x1a0,umask=0x01,cmask=6" : "event=0x1a0,umask=0x01,cmask=8"},
        {0},
    };
    const struct ingredient used_slots[] = {
        {TERM_SLOTS_AGAIN, "event=0x76"},
        {TERM_ISSUED, "event=0xaa,umask=0x07"}, /* de_src_op_disp.all */
        {TERM_RETIRED, "event=0xc1"},           /* ex_ret_ops */
        {TERM_HEAVY, "event=0x1c2"},            /* ex_ret_ucode_ops */
        {0},
    };
    const struct ingredient causes[] = {
        {TERM_MISPREDICTS, "event=0xc3"}, /* ex_ret_brn_misp */
        /* resyncs_or_nc_redirects, then bp_redirects.resync */
        {TERM_RESTARTS, is_zen4 ? "event=0x96" : "event=0x9f,umask=0x01"},
        {TERM_INCOMPLETE, "event=0xd6,umask=0x02"}, /* ex_no_retire.not_complete */
        {TERM_MEMORY, "event=0xd6,umask=0xa2"},     /* .load_not_complete */
        {0},
    };
    recipe->method = TOPDOWN_OF_DISPATCH;
    recipe->width = is_zen4 ? 6 : 8;
    add_group(recipe, machine, core, unused_slots);
    add_group(recipe, machine, core, used_slots);
    add_group(recipe, machine, core, causes);
}

struct error *topdown_recipe_init(struct topdown_recipe *recipe, const struct pmu_machine *machine,
                                  const struct pmu *core, bool for_whole_machine)
{
    CLEANUP(buffer_deinit) struct buffer total_slots = {0};
    struct cpu_identity cpu = pmu_machine_cpu(machine);
    if (has_event(machine, core, "topdown-retiring")) {
        recipe->method = TOPDOWN_OF_METRICS;
        add_group(recipe, machine, core, metrics);
    } else if (pmu_read_file(machine, core->name, &total_slots, "events/topdown-total-slots")) {
        if (!has_event(machine, core, "topdown-recovery-bubbles")) /* Silvermont */
            return error_new("this CPU does not count the slots that speculation wastes");
        if (strstr(buffer_string(&total_slots), "any=1") && !for_whole_machine)
            return error_new("with hyper-threading, this CPU counts slots only for a whole core, so it takes -a");
        recipe->method = TOPDOWN_OF_BUBBLES;
        add_group(recipe, machine, core, bubbles_first);
        add_group(recipe, machine, core, bubbles_second);
    } else if (zen_generation(cpu)) {
        add_zen(recipe, machine, core, zen_generation(cpu) == 4);
    } else if (cpu.vendor == CPU_INTEL) {
        return error_new("the kernel lists no topdown events for this CPU%s",
                         cpu.is_virtual ? ", as is usual in a virtual machine" : "");
    } else {
        return error_new("dwell knows its events only for Intel, and for AMD from Zen 4 to Zen 6");
    }
    TRY_ALLOC(!recipe->events.failed);
    return NULL;
}
