#include "pmu/generic.h"

#include <strings.h>

#include "pmu/words.h"

#define HARDWARE(name)                           \
    {                                            \
        PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name \
    }
#define SOFTWARE(name)                           \
    {                                            \
        PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name \
    }

const struct generic_event generic_events[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "Cycles of the core, at whatever speed it runs"},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS), "Instructions that were completed"},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES), "Accesses to a cache, on most CPUs the last level"},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES), "Misses in that cache"},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "Branches that were completed"},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES), "Branches that were mispredicted"},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES), "Cycles of the bus clock"},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
     "Cycles spent waiting for instructions"},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
     "Cycles spent waiting for data or for a free unit"},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "Cycles at the nominal speed"},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "Time by each CPU's clock"},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK), "Time that threads spent on a CPU"},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "Page faults of all kinds"},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "Page faults that were served from memory"},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for a disk"},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "Times that a thread left its CPU"},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "Times that a thread moved to another CPU"},
    {"cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES), "Switches to a thread of another cgroup"},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS), "Unaligned accesses that the kernel completed"},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), "Instructions that the kernel emulated"},
    {"dummy", NULL, SOFTWARE(DUMMY), "Nothing: a placeholder"},
    {"bpf-output", NULL, SOFTWARE(BPF_OUTPUT), "Nothing: a channel for BPF programs"},
    {0},
};

enum {
    LOADS = 1 << PERF_COUNT_HW_CACHE_OP_READ,
    STORES = 1 << PERF_COUNT_HW_CACHE_OP_WRITE,
    PREFETCHES = 1 << PERF_COUNT_HW_CACHE_OP_PREFETCH,
    MAX_SPELLINGS = 5,
};

/* Each table is in the order of the kernel's numbers. The first spellings are the usual ones. */
struct cache_word {
    const char *spellings[MAX_SPELLINGS];
    const char *description;
    unsigned operations;
};

static const struct cache_word caches[PERF_COUNT_HW_CACHE_MAX] = {
    {{"L1-dcache", "l1-d", "l1d", "L1-data"}, "the first-level data cache", LOADS | STORES | PREFETCHES},
    {{"L1-icache", "l1-i", "l1i", "L1-instruction"}, "the first-level instruction cache", LOADS | PREFETCHES},
    {{"LLC", "L2"}, "the last-level cache", LOADS | STORES | PREFETCHES},
    {{"dTLB", "d-tlb", "Data-TLB"}, "the TLB for data", LOADS | STORES | PREFETCHES},
    {{"iTLB", "i-tlb", "Instruction-TLB"}, "the TLB for instructions", LOADS},
    {{"branch", "bpu", "btb", "bpc"}, "the branch predictor", LOADS},
    {{"node"}, "the local node's memory", LOADS | STORES | PREFETCHES},
};

static const struct cache_word operations[PERF_COUNT_HW_CACHE_OP_MAX] = {
    {{"load", "loads", "read"}, "Loads"},
    {{"store", "stores", "write"}, "Stores"},
    {{"prefetch", "prefetches", "speculative-read", "speculative-load"}, "Prefetches"},
};

static const struct cache_word results[PERF_COUNT_HW_CACHE_RESULT_MAX] = {
    {{"refs", "Reference", "ops", "access"}, "went to"},
    {{"misses", "miss"}, "missed"},
};

/* Takes one of the words and the dash after it. Returns its index, or -1. */
static int take_word(struct text *rest, const struct cache_word *words, int count)
{
    for (int i = 0; i < count; i++) {
        for (size_t j = 0; j < MAX_SPELLINGS && words[i].spellings[j]; j++) {
            size_t length = strlen(words[i].spellings[j]);
            if (rest->length < length || strncasecmp(rest->bytes, words[i].spellings[j], length) != 0)
                continue;
            if (rest->length == length || (rest->bytes[length] == '-' && rest->length > length + 1)) {
                *rest = text_after(*rest, MIN(length + 1, rest->length));
                return i;
            }
        }
    }
    return -1;
}

static bool find_cache(struct text name, struct generic_code *ret)
{
    int cache = take_word(&name, caches, ARRAY_SIZE(caches));
    int result = take_word(&name, results, ARRAY_SIZE(results));
    int operation = take_word(&name, operations, ARRAY_SIZE(operations));
    if (result < 0)
        result = take_word(&name, results, ARRAY_SIZE(results));
    operation = MAX(operation, 0);
    if (cache < 0 || name.length || !(caches[cache].operations >> operation & 1))
        return false;
    *ret = (struct generic_code){PERF_TYPE_HW_CACHE, (uint64_t)(cache | operation << 8 | MAX(result, 0) << 16)};
    return true;
}

static bool is_spelt(struct text name, const char *spelling)
{
    return spelling && strlen(spelling) == name.length && strncasecmp(name.bytes, spelling, name.length) == 0;
}

bool generic_find(struct text name, struct generic_code *ret)
{
    for (const struct generic_event *event = generic_events; event->name; event++) {
        if (is_spelt(name, event->name) || is_spelt(name, event->alias)) {
            *ret = event->code;
            return true;
        }
    }
    ret->type = PERF_TYPE_RAW;
    return (text_starts_with(name, "r") && word_to_number(text_after(name, 1), 16, &ret->config)) ||
           find_cache(name, ret);
}

bool generic_describe_cache(unsigned index, struct buffer *name, struct buffer *description)
{
    unsigned result = index % ARRAY_SIZE(results), operation = index / ARRAY_SIZE(results) % ARRAY_SIZE(operations);
    const struct cache_word *cache = &caches[index / ARRAY_SIZE(results) / ARRAY_SIZE(operations)];
    if (!(cache->operations >> operation & 1))
        return false;
    buffer_printf(name, "%s-%s%s", cache->spellings[0], operations[operation].spellings[!result],
                  result ? "-misses" : "");
    buffer_printf(description, "%s that %s %s", operations[operation].description, results[result].description,
                  cache->description);
    return true;
}

struct pmu_counter generic_on_core(const struct pmu_machine *machine, const struct pmu *core, struct generic_code code)
{
    /* Intel's hybrid CPUs keep their PMUs' names when all cores of one kind are offline. */
    if (pmu_machine_count_cores(machine) > 1 || string_starts_with(core->name, "cpu_")) {
        if (code.type == PERF_TYPE_RAW)
            code.type = core->type;
        else
            code.config |= (uint64_t)core->type << PERF_PMU_TYPE_SHIFT;
    }
    return (struct pmu_counter){.attributes = {.type = code.type, .config = code.config}, .pmu = *core};
}

struct error *generic_add_counters(const struct pmu_machine *machine, struct generic_code code, struct pmu_event *event)
{
    static const char names[PERF_TYPE_MAX][sizeof("breakpoint")] = {[PERF_TYPE_SOFTWARE] = "software",
                                                                    [PERF_TYPE_TRACEPOINT] = "tracepoint",
                                                                    [PERF_TYPE_BREAKPOINT] = "breakpoint"};
    struct pmu_counter counter = {.attributes = {.type = code.type, .config = code.config}};
    if (names[code.type][0]) {
        counter.pmu.type = code.type;
        memcpy(counter.pmu.name, names[code.type], sizeof(names[0]));
    } else if (pmu_machine_count_cores(machine) == 0) {
        counter.pmu = (struct pmu){.name = "cpu", .type = PERF_TYPE_RAW, .is_core = true};
    } else {
        VECTOR_EACH(pmu, &machine->pmus)
            TRY_ALLOC(!pmu->is_core || VECTOR_PUSH(&event->counters, generic_on_core(machine, pmu, code)));
        return NULL;
    }
    TRY_ALLOC(VECTOR_PUSH(&event->counters, counter));
    return NULL;
}
