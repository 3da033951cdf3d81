#include "service/agent/troubles.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/hash.h"
#include "profile/advice.h"
#include "record/source_pool.h"
#include "service/exposition.h"

#define FIRST_SILENCE_NS (60 * SECOND_NS)
#define FORGOTTEN_AFTER_NS (86400 * SECOND_NS)

static const struct {
    const char *name, *consequence;
} kinds[TROUBLE_COUNT] = {
    [TROUBLE_DISCOVERY] = {"discovery", "discovery failed"},
    [TROUBLE_RECORDING] = {"recording", "the recording has stopped"},
    [TROUBLE_PROFILES] = {"profiles", "some profiles were not sent"},
    [TROUBLE_LOSSES] = {"sampling", "profiles show too little time"},
};

void troubles_add(struct troubles *troubles, enum trouble_kind kind, struct error *error, uint64_t now_ns)
{
    if (!error)
        return;
    struct trouble *trouble = &troubles->kinds[kind];
    if (now_ns - trouble->last_ns > FORGOTTEN_AFTER_NS)
        trouble->silence_ns = 0;
    trouble->count++;
    trouble->last_ns = now_ns;
    if (now_ns - trouble->told_ns < trouble->silence_ns) {
        trouble->untold++;
    } else {
        char line[KIB], since[64] = ""; /* the trouble may be that there is no memory */
        if (trouble->untold)
            snprintf(since, sizeof(since), " (and %" PRIu64 " more since the last such line)", trouble->untold);
        snprintf(line, sizeof(line), "%s: %s%s", kinds[kind].consequence, error->message, since);
        troubles->note(troubles->context, line);
        trouble->untold = 0;
        trouble->told_ns = now_ns;
        trouble->silence_ns = MAX(2 * trouble->silence_ns, FIRST_SILENCE_NS);
    }
    error_free(error);
}

static bool has_told_of(const uint64_t *told, size_t count, uint64_t hash)
{
    for (size_t i = 0; i < count; i++) {
        if (told[i] == hash)
            return true;
    }
    return false;
}

void troubles_add_binaries(struct troubles *troubles, const struct profile *profile)
{
    VECTOR_EACH(binary, &profile->binaries) {
        if (!binary->problem || troubles->binary_count == TROUBLES_MAX_BINARIES)
            continue;
        const char *path = profile_string(profile, binary->path), *problem = profile_string(profile, binary->problem);
        uint64_t hash = hash_bytes(path, strlen(path));
        if (has_told_of(troubles->binaries, troubles->binary_count, hash))
            continue;
        troubles->binaries[troubles->binary_count++] = hash;
        char line[KIB];
        snprintf(line, sizeof(line), "%.400s: %.400s%s%s", path, problem,
                 strcmp(problem, SOURCE_PAST_BUDGET) == 0 ? "; --debug-memory allows more" : "",
                 troubles->binary_count == TROUBLES_MAX_BINARIES ? " (further such binaries go unmentioned)" : "");
        troubles->note(troubles->context, line);
    }
}

void troubles_add_advice(struct troubles *troubles, const struct profile *profile)
{
    for (struct text rest = profile_advice(profile), advice; advice_next(&rest, &advice);) {
        uint64_t hash = hash_bytes(advice.bytes, advice.length);
        if (troubles->advice_count == TROUBLES_MAX_ADVICE ||
            has_told_of(troubles->advice, troubles->advice_count, hash))
            continue;
        troubles->advice[troubles->advice_count++] = hash;
        char line[KIB];
        snprintf(line, sizeof(line), "%.*s", (int)advice.length, advice.bytes);
        troubles->note(troubles->context, line);
    }
}

void troubles_expose(const struct troubles *troubles, struct buffer *page)
{
    const char *name = "dwell_agent_errors_total";
    exposition_declare(page, name, EXPOSED_COUNTER, "Failures that the agent has lived through.");
    for (size_t kind = 0; kind < TROUBLE_COUNT; kind++)
        exposition_add(page, name, (const char *const[]){"stage", kinds[kind].name, NULL},
                       (double)troubles->kinds[kind].count);
}
