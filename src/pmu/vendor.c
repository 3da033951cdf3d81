#include "pmu/vendor.h"

#include <perfmon/pfmlib.h>
#include <stdio.h>

#include "base/library.h"
#include "pmu/words.h"

/* pfm_perf_encode_arg_t. Its header brings a copy of the kernel's, which cannot be included beside the real one. */
struct perf_encoding {
    struct perf_event_attr *attributes;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

struct vendor_names {
    void *library;
    LIBRARY_FUNCTION(pfm_initialize);
    LIBRARY_FUNCTION(pfm_strerror);
    LIBRARY_FUNCTION(pfm_get_pmu_info);
    LIBRARY_FUNCTION(pfm_get_event_info);
    LIBRARY_FUNCTION(pfm_get_event_attr_info);
    LIBRARY_FUNCTION(pfm_get_event_next);
    LIBRARY_FUNCTION(pfm_get_os_event_encoding);
    const char *obstacle;
    VECTOR(pfm_pmu_info_t) models; /* of every processor that it knows */
};

enum {
    MODEL_LIMIT = 4096 /* a later library has more than this header's PFM_PMU_MAX */
};

/* Only the environment makes it encode other processors' events, and keeps it from reading all of tracefs. */
static int initialize(const struct vendor_names *names)
{
    static const char *const settings[][2] = {{"LIBPFM_ENCODE_INACTIVE", "1"}, {"LIBPFM_DISABLED_PMUS", "perf"}};
    bool is_ours[ARRAY_SIZE(settings)];
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
        is_ours[i] = !getenv(settings[i][0]) && setenv(settings[i][0], settings[i][1], false) == 0;
    int status = names->pfm_initialize();
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
        if (is_ours[i])
            unsetenv(settings[i][0]);
    }
    return status;
}

static const char *load(struct vendor_names *names)
{
    /* Its state belongs to the process, so it stays for whichever machine comes next. */
    names->library = dlopen("libpfm.so.4", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (!names->library || !LIBRARY_LOAD(names, pfm_initialize) || !LIBRARY_LOAD(names, pfm_strerror) ||
        !LIBRARY_LOAD(names, pfm_get_pmu_info) || !LIBRARY_LOAD(names, pfm_get_event_info) ||
        !LIBRARY_LOAD(names, pfm_get_event_attr_info) || !LIBRARY_LOAD(names, pfm_get_event_next) ||
        !LIBRARY_LOAD(names, pfm_get_os_event_encoding))
        return "the names that CPU makers give their events need libpfm4, which is not installed";
    bool knows_cores = false;
    for (int id = 0, status = initialize(names); status == PFM_SUCCESS && id < MODEL_LIMIT; id++) {
        pfm_pmu_info_t model = {.size = sizeof(model)};
        if (names->pfm_get_pmu_info((pfm_pmu_t)id, &model) != PFM_SUCCESS || model.type == PFM_PMU_TYPE_OS_GENERIC)
            continue;
        if (!VECTOR_PUSH(&names->models, model))
            return "out of memory";
        /* What all of Intel's processors share is found on those that it does not know, too. */
        knows_cores |= model.is_present && model.type == PFM_PMU_TYPE_CORE && model.pmu != PFM_PMU_INTEL_X86_ARCH;
    }
    return knows_cores ? NULL : "the installed libpfm4 does not know this CPU's own events, which a newer one may";
}

static const struct vendor_names *names_of(struct pmu_machine *machine)
{
    static const struct vendor_names no_memory = {.obstacle = "out of memory"};
    if (!machine->vendor_names && (machine->vendor_names = calloc(1, sizeof(*machine->vendor_names))))
        machine->vendor_names->obstacle = load(machine->vendor_names);
    return machine->vendor_names ? machine->vendor_names : &no_memory;
}

void vendor_names_destroy(struct vendor_names *names)
{
    if (!names)
        return;
    if (names->library)
        dlclose(names->library);
    vector_deinit(&names->models);
    free(names);
}

const char *vendor_obstacle(struct pmu_machine *machine)
{
    return names_of(machine)->obstacle;
}

/* `name` may begin with a model's, as in skl::INST_RETIRED. */
static int encode(const struct vendor_names *names, const pfm_pmu_info_t *model, struct text name, pfm_os_t os,
                  void *argument)
{
    char full[512];
    const char *colons = memmem(name.bytes, name.length, "::", 2);
    if (colons) {
        size_t length = (size_t)(colons - name.bytes);
        if (length != strlen(model->name) || strncasecmp(name.bytes, model->name, length) != 0)
            return PFM_ERR_NOTFOUND;
        name = text_after(name, length + 2);
    }
    if (snprintf(full, sizeof(full), "%s::%.*s", model->name, TEXT_ARGUMENTS(name)) >= (int)sizeof(full))
        return PFM_ERR_NOTFOUND;
    return names->pfm_get_os_event_encoding(full, PFM_PLM0 | PFM_PLM3, os, argument);
}

/* libpfm4 gives the raw type where it has not looked a PMU up, which is right only if there is one kind of core. */
static const struct pmu *find_pmu(const struct pmu_machine *machine, const pfm_pmu_info_t *model, uint32_t type)
{
    static const struct pmu absent = {.name = "cpu", .type = PERF_TYPE_RAW, .is_core = true};
    bool is_core = model->type == PFM_PMU_TYPE_CORE;
    size_t cores = pmu_machine_count_cores(machine);
    if (is_core && cores <= 1)
        return cores ? machine->pmus.items : &absent;
    VECTOR_EACH(pmu, &machine->pmus) {
        if (pmu->type == type && pmu->is_core == is_core)
            return pmu;
    }
    return NULL;
}

static struct error *add_counter(struct pmu_event *event, const struct pmu *pmu, const struct perf_event_attr *encoded)
{
    VECTOR_EACH(counter, &event->counters) {
        if (counter->pmu.type == pmu->type || counter->pmu.is_core != pmu->is_core)
            return NULL;
    }
    struct pmu_counter counter = {
        .attributes = {.type = pmu->type, .config = encoded->config, .config1 = encoded->config1}, .pmu = *pmu};
    counter.attributes.config2 = encoded->config2;
    if (pmu->is_core && (encoded->exclude_user || encoded->exclude_kernel)) { /* by its own u=1 or k=1 */
        counter.attributes.exclude_user = encoded->exclude_user;
        counter.attributes.exclude_kernel = encoded->exclude_kernel;
        counter.attributes.exclude_hv = event->names_levels = true;
    }
    TRY_ALLOC(VECTOR_PUSH(&event->counters, counter));
    return NULL;
}

struct error *vendor_add_counters(struct pmu_machine *machine, struct text name, struct pmu_event *event)
{
    const struct vendor_names *names = names_of(machine);
    const char *fault = NULL;
    VECTOR_EACH(model, &names->models) {
        if (!model->is_present)
            continue;
        union {
            struct perf_event_attr attributes;
            char room[512]; /* the library may know of a longer one */
        } encoded = {.room = {0}};
        struct perf_encoding encoding = {.attributes = &encoded.attributes, .size = sizeof(encoding)};
        int status = encode(names, model, name, PFM_OS_PERF_EVENT, &encoding);
        const struct pmu *pmu = status == PFM_SUCCESS ? find_pmu(machine, model, encoded.attributes.type) : NULL;
        if (pmu)
            TRY(add_counter(event, pmu, &encoded.attributes));
        else if (status == PFM_SUCCESS && model->type == PFM_PMU_TYPE_CORE)
            fault = "libpfm4 does not say which kind of core has it; give its code, as in PMU/event=0x11/";
        else if (status == PFM_SUCCESS || status == PFM_ERR_NOTSUPP)
            fault = "the kernel does not offer the PMU that counts it";
        else if (status == PFM_ERR_UMASK)
            fault = "it needs a unit mask, as in EVENT.MASK; `dwell list` shows them";
        else if (status != PFM_ERR_NOTFOUND && status != PFM_ERR_ATTR) /* a mask may be mistyped, or another CPU's */
            fault = names->pfm_strerror(status);
    }
    return fault && event->counters.count == 0 ? error_new("%s", fault) : NULL;
}

const char *vendor_find_elsewhere(struct pmu_machine *machine, struct text name)
{
    const struct vendor_names *names = names_of(machine);
    for (size_t i = names->models.count; i-- > 0;) { /* the newest first */
        const pfm_pmu_info_t *model = &names->models.items[i];
        uint64_t codes[16];
        pfm_pmu_encode_arg_t encoding = {.codes = codes, .count = ARRAY_SIZE(codes), .size = sizeof(encoding)};
        int status = model->is_present ? PFM_ERR_NOTFOUND : encode(names, model, name, PFM_OS_NONE, &encoding);
        if (status == PFM_SUCCESS || status == PFM_ERR_UMASK)
            return model->desc;
    }
    return NULL;
}

static struct error *visit_name(const char *event, const char *mask, const char *description, vendor_visitor *visit,
                                void *context)
{
    char name[256];
    snprintf(name, sizeof(name), "%s%s%s", event, *mask ? "." : "", mask);
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return visit(context, name, description ? description : "");
}

static struct error *visit_event(const struct vendor_names *names, int index, vendor_visitor *visit, void *context)
{
    pfm_event_info_t event = {.size = sizeof(event)};
    if (names->pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return NULL;
    bool has_masks = false;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof(mask)};
        if (names->pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) != PFM_SUCCESS || mask.type != PFM_ATTR_UMASK)
            continue;
        has_masks = true;
        TRY(visit_name(event.name, mask.name, mask.desc, visit, context));
    }
    return has_masks ? NULL : visit_name(event.name, "", event.desc, visit, context);
}

struct error *vendor_visit(struct pmu_machine *machine, vendor_visitor *visit, void *context)
{
    const struct vendor_names *names = names_of(machine);
    VECTOR_EACH(model, &names->models) {
        for (int index = model->is_present ? model->first_event : -1; index >= 0;
             index = names->pfm_get_event_next(index))
            TRY(visit_event(names, index, visit, context));
    }
    return NULL;
}
