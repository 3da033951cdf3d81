/* The names of all the events that a machine may have. */
#pragma once

#include "pmu/event.h"

enum catalog_kind {
    CATALOG_HARDWARE,
    CATALOG_CACHE,
    CATALOG_SOFTWARE,
    CATALOG_SYSFS,
    CATALOG_VENDOR,
    CATALOG_TRACEPOINT,
    CATALOG_KIND_COUNT
};

struct catalog_entry {
    char *name; /* as it is typed */
    char *description;
    const char *alias; /* another name, or NULL */
    enum catalog_kind kind;
};

void catalog_entry_deinit(struct catalog_entry *entry);

/* Zeroed, it is empty. */
struct catalog {
    VECTOR(struct catalog_entry) entries;
};

/* Appends the events of one kind, each once. Only tracepoints may be out of reach, which is an error. */
MUST_CHECK struct error *catalog_add(struct catalog *catalog, struct pmu_machine *machine, enum catalog_kind kind);
void catalog_deinit(struct catalog *catalog);

/* "hardware", "cache", "software", "pmu", "vendor" or "tracepoint". */
const char *catalog_kind_name(enum catalog_kind kind);
