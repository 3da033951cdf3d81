#include "pmu/catalog.h"

#include "pmu/generic.h"
#include "pmu/vendor.h"
#include "pmu/words.h"

void catalog_entry_deinit(struct catalog_entry *entry)
{
    free(entry->name);
    free(entry->description);
}

static struct error *add_entry(struct catalog *catalog, enum catalog_kind kind, const char *name, const char *alias,
                               const char *description)
{
    struct catalog_entry entry = {strdup(name), strdup(description), alias, kind};
    if (entry.name && entry.description && VECTOR_PUSH(&catalog->entries, entry))
        return NULL;
    catalog_entry_deinit(&entry);
    return error_no_memory();
}

static struct error *add_generic(struct catalog *catalog, enum catalog_kind kind, uint32_t type)
{
    for (const struct generic_event *event = generic_events; event->name; event++) {
        if (event->code.type == type)
            TRY(add_entry(catalog, kind, event->name, event->alias, event->description));
    }
    return NULL;
}

static struct error *add_caches(struct catalog *catalog)
{
    for (unsigned i = 0; i < GENERIC_CACHE_EVENTS; i++) {
        CLEANUP(buffer_deinit) struct buffer name = {0}, description = {0};
        if (generic_describe_cache(i, &name, &description))
            TRY(add_entry(catalog, CATALOG_CACHE, buffer_string(&name), NULL, buffer_string(&description)));
    }
    return NULL;
}

static struct error *add_aliases(struct catalog *catalog, const struct pmu_machine *machine, const struct pmu *pmu)
{
    CLEANUP(vector_deinit) struct pmu_file_names aliases = {0};
    TRY(pmu_list_files(machine, pmu->name, "events", &aliases));
    struct text prefix =
        pmu->is_core || pmu_machine_find(machine, pmu_family(pmu)) ? text_of(pmu->name) : pmu_family(pmu);
    VECTOR_EACH(alias, &aliases.names) {
        CLEANUP(buffer_deinit) struct buffer name = {0}, terms = {0};
        buffer_printf(&name, "%.*s/%s/", TEXT_ARGUMENTS(prefix), alias->text);
        if (pmu_read_file(machine, pmu->name, &terms, "events/%s", alias->text))
            TRY(add_entry(catalog, CATALOG_SYSFS, buffer_string(&name), NULL, buffer_string(&terms)));
    }
    return NULL;
}

static struct error *add_vendor_name(void *catalog, const char *name, const char *description)
{
    return add_entry(catalog, CATALOG_VENDOR, name, NULL, description);
}

static struct error *add_tracepoints(struct catalog *catalog, const struct pmu_machine *machine)
{
    CLEANUP(vector_deinit) struct pmu_tracepoints all = {0};
    if (machine->find_tracepoints)
        TRY(machine->find_tracepoints("*:*", &all));
    VECTOR_EACH(point, &all.points)
        TRY(add_entry(catalog, CATALOG_TRACEPOINT, point->name, NULL, ""));
    return NULL;
}

static int compare_entries(const void *left, const void *right)
{
    const struct catalog_entry *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->description, b->description);
}

/* The boxes of an uncore PMU all bring the same names. */
static void sort_and_merge(struct catalog *catalog, size_t first)
{
    struct catalog_entry *entries = catalog->entries.items;
    if (catalog->entries.count == first)
        return;
    qsort(entries + first, catalog->entries.count - first, sizeof(*entries), compare_entries);
    size_t kept = first + 1;
    for (size_t i = kept; i < catalog->entries.count; i++) {
        if (strcmp(entries[i].name, entries[kept - 1].name) == 0)
            catalog_entry_deinit(&entries[i]);
        else
            entries[kept++] = entries[i];
    }
    catalog->entries.count = kept;
}

struct error *catalog_add(struct catalog *catalog, struct pmu_machine *machine, enum catalog_kind kind)
{
    TRY(pmu_machine_read(machine));
    size_t first = catalog->entries.count;
    switch (kind) {
    case CATALOG_HARDWARE:
        return add_generic(catalog, kind, PERF_TYPE_HARDWARE);
    case CATALOG_SOFTWARE:
        return add_generic(catalog, kind, PERF_TYPE_SOFTWARE);
    case CATALOG_CACHE:
        return add_caches(catalog);
    case CATALOG_SYSFS:
        VECTOR_EACH(pmu, &machine->pmus)
            TRY(add_aliases(catalog, machine, pmu));
        break;
    case CATALOG_VENDOR:
        TRY(vendor_visit(machine, add_vendor_name, catalog));
        break;
    default:
        return add_tracepoints(catalog, machine);
    }
    sort_and_merge(catalog, first);
    return NULL;
}

void catalog_deinit(struct catalog *catalog)
{
    VECTOR_EACH(entry, &catalog->entries)
        catalog_entry_deinit(entry);
    vector_deinit(&catalog->entries);
}

const char *catalog_kind_name(enum catalog_kind kind)
{
    static const char *const names[CATALOG_KIND_COUNT] = {"hardware", "cache",  "software",
                                                          "pmu",      "vendor", "tracepoint"};
    return names[kind];
}
