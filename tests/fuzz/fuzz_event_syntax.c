/* The parts are a list of events, and the text of a format, an alias and a scale in a hybrid machine's sysfs. */
#include "../unit/pmu/machines.h"
#include "fuzz.h"

static struct bench bench;

static void remove_bench(void)
{
    bench_deinit(&bench);
}

static struct text take_part(struct cursor *input)
{
    struct cursor part = next_part(input);
    return (struct text){(const char *)part.at, cursor_left(&part)};
}

static void check_group(const struct pmu_group *group)
{
    REQUIRE(group->events.count > 0);
    const struct pmu_event *leader = group->events.items;
    VECTOR_EACH(event, &group->events) {
        REQUIRE(*event->name && event->scale > 0);
        REQUIRE(event->counters.count > 0 && event->counters.count == leader->counters.count);
        for (size_t i = 0; i < event->counters.count; i++) {
            const struct pmu_counter *counter = &event->counters.items[i];
            REQUIRE(counter->attributes.size == sizeof(counter->attributes));
            REQUIRE(memcmp(&counter->pmu.cpus, &leader->counters.items[i].pmu.cpus, sizeof(struct cpu_mask)) == 0);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!bench.machine.sysfs) {
        bench_init(&bench, (const char *const[]){HYBRID, MEMORY_BOX("uncore_imc_0", "20"),
                                                 MEMORY_BOX("uncore_imc_1", "21"), NULL});
        atexit(remove_bench);
    }
    struct cursor input = cursor_of(bytes, size);
    struct text list = take_part(&input);
    scratch_write(&bench.scratch, "bus/event_source/devices/cpu_core/format/field", take_part(&input));
    scratch_write(&bench.scratch, "bus/event_source/devices/cpu_core/events/alias", take_part(&input));
    scratch_write(&bench.scratch, "bus/event_source/devices/cpu_core/events/alias.scale", take_part(&input));

    REQUIRE(pmu_item_length(list) <= list.length);
    CLEANUP(pmu_events_deinit) struct pmu_events events = {0};
    REQUIRE(succeeds(pmu_events_parse(&events, &bench.machine, list)) == (events.groups.count > 0));
    VECTOR_EACH(group, &events.groups)
        check_group(group);
    return 0;
}
