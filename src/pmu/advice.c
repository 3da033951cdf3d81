#include "pmu/advice.h"

#include <fnmatch.h>

#include "base/suggestion.h"
#include "pmu/catalog.h"
#include "pmu/generic.h"
#include "pmu/open.h"
#include "pmu/vendor.h"
#include "pmu/words.h"

const char *advice_on_missing_counters(const struct pmu_machine *machine)
{
    struct cpu_identity cpu = pmu_machine_cpu(machine);
    if (cpu.is_virtual)
        return "this is a virtual machine whose host does not pass the CPU's counters through";
    if (machine->pmus.count == 0)
        return "the kernel lists no PMU at all, as in a sandbox or without /sys";
    if (cpu.vendor == CPU_ARM) /* where a hypervisor leaves no mark in /proc/cpuinfo */
        return "the kernel has found no counters on this CPU, as is usual in a virtual machine";
    return "the kernel has no driver for this CPU's counters; a newer one may";
}

static bool opens(const struct pmu_machine *machine, const char *name, bool samples)
{
    struct generic_code code;
    struct pmu_event event = {0};
    if (!generic_find(text_of(name), &code))
        return false;
    CLEANUP(error_free_pointer) struct error *error = generic_add_counters(machine, code, &event);
    bool works = !error;
    VECTOR_EACH(counter, &event.counters) {
        counter->attributes.sample_period = samples ? 1000000 : 0;
        works = works && pmu_try(machine, &event, counter) == 0;
    }
    vector_deinit(&event.counters);
    return works;
}

void advice_offer_nearest(const struct pmu_machine *machine, const char *name, bool samples, struct buffer *message)
{
    /* By what the name looks like, from the closest match to the loosest. */
    static const struct {
        const char *pattern, *event;
    } kin[] = {
        {"*itlb*", "iTLB-load-misses"},
        {"*tlb*", "dTLB-load-misses"},
        {"*br*mis*", "branch-misses"},
        {"*br[_a]*", "branches"},
        {"*icache*", "L1-icache-load-misses"},
        {"*l1*miss*", "L1-dcache-load-misses"},
        {"*l1*", "L1-dcache-loads"},
        {"*l[l3]*miss*", "LLC-load-misses"},
        {"*miss*", "cache-misses"},
        {"*stall*front*", "stalled-cycles-frontend"},
        {"*stall*", "stalled-cycles-backend"},
        {"*cache*", "cache-references"},
        {"*llc*", "cache-references"},
        {"*inst*", "instructions"},
        {"*ops*", "instructions"},
        {"*tlb*", "page-faults"},
        {"*mem*", "page-faults"},
        {"*", "cycles"},
        {"*", "cpu-clock"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(kin); i++) {
        if (fnmatch(kin[i].pattern, name, FNM_CASEFOLD) == 0 && strcmp(kin[i].event, name) != 0 &&
            opens(machine, kin[i].event, samples)) {
            buffer_printf(message, "; the nearest that works is %s", kin[i].event);
            return;
        }
    }
}

/* Case is ignored, and an alias may be typed without its PMU. */
static struct error *suggest(struct pmu_machine *machine, const char *name, bool may_be_pmu, struct buffer *best)
{
    CLEANUP(catalog_deinit) struct catalog catalog = {0};
    for (enum catalog_kind kind = 0; kind < CATALOG_KIND_COUNT; kind++) {
        if (kind != CATALOG_TRACEPOINT || strchr(name, ':'))
            error_free(catalog_add(&catalog, machine, kind));
    }
    AUTO_FREE char *lower = strdup(name);
    TRY_ALLOC(lower);
    for (char *letter = lower; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    struct suggestion as_typed = {text_of(name)}, folded = {text_of(lower)};
    VECTOR_EACH(pmu, &machine->pmus) {
        if (may_be_pmu)
            suggestion_consider(&folded, pmu->name);
    }
    VECTOR_EACH(entry, &catalog.entries) {
        const char *word = entry->name;
        if (entry->kind == CATALOG_SYSFS) {
            entry->name[strlen(entry->name) - 1] = '\0';
            word = path_base_name(entry->name);
        }
        suggestion_consider(&as_typed, word);
        suggestion_consider(&folded, word);
        if (entry->alias)
            suggestion_consider(&folded, entry->alias);
    }
    if (as_typed.best && (!folded.best || as_typed.distance < folded.distance))
        folded = as_typed;
    if (folded.best)
        buffer_printf(best, "%s", folded.best);
    return NULL;
}

static bool is_core_name(const char *name)
{
    return strcmp(name, "cpu") == 0 || string_starts_with(name, "cpu_") || string_starts_with(name, "armv");
}

static void describe_missing_pmu(const struct pmu_machine *machine, const char *name, struct buffer *message)
{
    buffer_printf(message, "there is no PMU '%s' here", name);
    if (pmu_machine_count_cores(machine) == 0 && (is_core_name(name) || pmu_machine_cpu(machine).is_virtual)) {
        buffer_printf(message, ": %s", advice_on_missing_counters(machine));
        return;
    }
    struct text last = {0};
    VECTOR_EACH(pmu, &machine->pmus) {
        struct text family = pmu->is_core ? text_of(pmu->name) : pmu_family(pmu);
        if (!text_equal(family, last) && (pmu->is_core || !is_core_name(name)))
            buffer_printf(message, "%s%.*s", last.bytes ? ", " : ", only ", TEXT_ARGUMENTS(family));
        last = family;
    }
}

static void describe_foreign(struct pmu_machine *machine, const char *processor, struct buffer *message)
{
    struct cpu_identity cpu = pmu_machine_cpu(machine);
    const char *obstacle = vendor_obstacle(machine);
    if (obstacle)
        buffer_printf(message, "it is an event of %s, and %s", processor, obstacle);
    else
        buffer_printf(message, "it is an event of another CPU (%s), not of this %s", processor,
                      *cpu.name ? cpu.name : "one");
    if (pmu_machine_count_cores(machine) == 0)
        buffer_printf(message, "; besides, %s", advice_on_missing_counters(machine));
}

/* What the kernel lists for Intel's cores, where they have them. */
static bool is_core_alias(const char *name)
{
    return strcmp(name, "slots") == 0 || string_starts_with(name, "topdown-") || strcmp(name, "mem-loads") == 0 ||
           strcmp(name, "mem-stores") == 0;
}

/* perf works these out itself. */
static const char *describe_derived(const char *name)
{
    if (strcmp(name, "duration_time") == 0 || strcmp(name, "user_time") == 0 || strcmp(name, "system_time") == 0)
        return "leave it out: `dwell stat` always shows the elapsed time, and a command's user and system time";
    if (string_starts_with(name, "tma_"))
        return "it is a metric of perf's, not an event; `dwell stat --topdown` gives the first two levels";
    return NULL;
}

struct error *advice_on_unknown(struct pmu_machine *machine, const char *name, const struct text *terms)
{
    const char *derived = describe_derived(name);
    if (derived)
        return error_new("%s", derived);
    CLEANUP(buffer_deinit) struct buffer message = {0}, best = {0}, whole = {0};
    buffer_printf(&whole, "%s", name);
    if (terms)
        buffer_printf(&whole, "/%.*s/", TEXT_ARGUMENTS(*terms));
    bool has_cores = pmu_machine_count_cores(machine) > 0;
    const char *processor = vendor_find_elsewhere(machine, text_of(name));
    bool is_real = processor || (terms && is_core_name(name)) || is_core_alias(name);
    if (!is_real || (processor && has_cores))
        TRY(suggest(machine, name, terms, &best));

    if (processor)
        describe_foreign(machine, processor, &message);
    else if (is_core_alias(name))
        buffer_printf(&message, "%s", has_cores ? "this CPU has no such event" : advice_on_missing_counters(machine));
    else if (terms && !best.length)
        describe_missing_pmu(machine, name, &message);
    else
        buffer_printf(&message, "there is no such %s", terms ? "PMU or event" : "event");

    if (best.length)
        buffer_printf(&message, "; did you mean '%s'?", best.bytes);
    else if (is_real)
        advice_offer_nearest(machine, buffer_string(&whole), false, &message);
    else if (!terms && strpbrk(name, "._") && !strchr(name, ':') && vendor_obstacle(machine))
        buffer_printf(&message, "; %s", vendor_obstacle(machine));
    else
        buffer_printf(&message, "; `dwell list` shows what can be counted here%s",
                      strchr(name, ':') ? ", and a module's tracepoints once it is loaded" : "");
    return message.failed ? error_no_memory() : error_new("%s", buffer_string(&message));
}
