#include "pmu/machine.h"

#include <dirent.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "pmu/vendor.h"
#include "pmu/words.h"

enum {
    MAX_FOLDER_ENTRIES = 1 << 14
};

DEFINE_CLEANUP(DIR, closedir)

static bool make_path(char path[PATH_MAX], const struct pmu_machine *machine, const char *pmu, const char *file)
{
    const char *root = machine->sysfs ? machine->sysfs : secure_getenv("SYSFS_PATH");
    return snprintf(path, PATH_MAX, "%s/bus/event_source/devices/%s/%s", root && *root ? root : "/sys", pmu, file) <
           PATH_MAX;
}

bool pmu_read_file(const struct pmu_machine *machine, const char *pmu, struct buffer *contents, const char *format, ...)
{
    char file[2 * NAME_MAX], path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(file, sizeof(file), format, arguments);
    va_end(arguments);
    if (length >= (int)sizeof(file) || !make_path(path, machine, pmu, file))
        return false;
    CLEANUP(error_free_pointer) struct error *error = file_read(path, 4 * KIB, contents);
    if (contents->length && contents->bytes[contents->length - 1] == '\n')
        contents->bytes[--contents->length] = '\0';
    return !error;
}

static bool describes_another(struct text name)
{
    return text_ends_with(name, ".unit") || text_ends_with(name, ".scale") || text_ends_with(name, ".per-pkg") ||
           text_ends_with(name, ".snapshot");
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp(((const struct pmu_file_name *)left)->text, ((const struct pmu_file_name *)right)->text);
}

struct error *pmu_list_files(const struct pmu_machine *machine, const char *pmu, const char *folder,
                             struct pmu_file_names *names)
{
    char path[PATH_MAX];
    CLEANUP(closedir_pointer) DIR *directory = make_path(path, machine, pmu, folder) ? opendir(path) : NULL;
    size_t count = 0;
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        if (++count > MAX_FOLDER_ENTRIES)
            return error_new("%s: more than the limit of %d files", path, MAX_FOLDER_ENTRIES);
        if (entry->d_name[0] == '.' || describes_another(text_of(entry->d_name)))
            continue;
        struct pmu_file_name name;
        snprintf(name.text, sizeof(name.text), "%s", entry->d_name);
        TRY_ALLOC(VECTOR_PUSH(&names->names, name));
    }
    VECTOR_SORT(&names->names, compare_names);
    return NULL;
}

/* False for one that cannot be used: it is described badly, or all its CPUs are offline. */
static bool read_pmu(const struct pmu_machine *machine, const char *name, struct pmu *pmu)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    uint64_t type;
    if (strlen(name) >= sizeof(pmu->name) || !pmu_read_file(machine, name, &text, "type") ||
        !word_to_number(buffer_text(&text), 10, &type) || type > UINT32_MAX)
        return false;
    *pmu = (struct pmu){.type = (uint32_t)type};
    memcpy(pmu->name, name, strlen(name));
    bool lists_cores = pmu_read_file(machine, name, &text, "cpus");
    pmu->is_core = lists_cores || strcmp(name, "cpu") == 0;
    pmu->is_machine_wide = !pmu->is_core && pmu_read_file(machine, name, &text, "cpumask");
    pmu->has_cpus = lists_cores || pmu->is_machine_wide;
    return !pmu->has_cpus || (cpu_mask_parse(buffer_text(&text), &pmu->cpus) && cpu_mask_next(&pmu->cpus, -1) >= 0);
}

static int rank(const struct pmu *pmu)
{
    return !pmu->is_core + (strcmp(pmu->name, "cpu_core") != 0);
}

static int compare_pmus(const void *left, const void *right)
{
    const struct pmu *a = left, *b = right;
    return rank(a) != rank(b) ? rank(a) - rank(b) : strverscmp(a->name, b->name);
}

struct error *pmu_machine_read(struct pmu_machine *machine)
{
    if (machine->has_read_pmus)
        return NULL;
    CLEANUP(vector_deinit) struct pmu_file_names folders = {0};
    TRY(pmu_list_files(machine, ".", "", &folders));
    machine->pmus.count = 0;
    VECTOR_EACH(folder, &folders.names) {
        struct pmu pmu;
        TRY_ALLOC(!read_pmu(machine, folder->text, &pmu) || VECTOR_PUSH(&machine->pmus, pmu));
    }
    VECTOR_SORT(&machine->pmus, compare_pmus);
    machine->has_read_pmus = true;
    return NULL;
}

void pmu_machine_deinit(struct pmu_machine *machine)
{
    vector_deinit(&machine->pmus);
    vendor_names_destroy(TAKE(machine->vendor_names));
    machine->has_read_pmus = false;
}

const struct pmu *pmu_machine_find(const struct pmu_machine *machine, struct text name)
{
    VECTOR_EACH(pmu, &machine->pmus) {
        if (word_is(name, pmu->name))
            return pmu;
    }
    return NULL;
}

size_t pmu_machine_count_cores(const struct pmu_machine *machine)
{
    size_t count = 0;
    VECTOR_EACH(pmu, &machine->pmus)
        count += pmu->is_core;
    return count;
}

struct cpu_identity pmu_machine_cpu(const struct pmu_machine *machine)
{
    return machine->cpu ? *machine->cpu : cpu_identity_read();
}

struct text pmu_family(const struct pmu *pmu)
{
    struct text name = text_of(pmu->name);
    const char *last = strrchr(pmu->name, '_');
    uint64_t box;
    if (last && isdigit((unsigned char)last[1]) && word_to_number(text_of(last + 1), 16, &box))
        name.length = (size_t)(last - pmu->name);
    return name;
}
