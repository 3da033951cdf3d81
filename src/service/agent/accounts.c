#include "service/agent/accounts.h"

#include "base/hash.h"
#include "service/config/config.h"
#include "service/exposition.h"

#define MAX_NAME_BYTES 256 /* a process may choose the name of its service */

struct account {
    double cpu_ns, wait_ns[CAUSE_COUNT];
    uint64_t last_ns;
    const char *service; /* follows the other */
    char profiler[];
};

void accounts_deinit(struct accounts *accounts)
{
    MAP_EACH(entry, &accounts->services)
        free(entry->value);
    map_deinit(&accounts->services);
}

static uint64_t key_of(const char *profiler, const char *service)
{
    return hash_pair(hash_bytes(profiler, strlen(profiler)), hash_bytes(service, strlen(service)));
}

static struct error *find_account(struct accounts *accounts, const char *profiler, const char *service,
                                  struct account **ret)
{
    *ret = map_get(&accounts->services, key_of(profiler, service));
    if (!*ret && (accounts->services.count >= ACCOUNTS_MAX_SERVICES || strlen(service) > MAX_NAME_BYTES)) {
        service = OTHER_SERVICES;
        *ret = map_get(&accounts->services, key_of(profiler, service));
    }
    if (*ret)
        return NULL;
    AUTO_FREE struct account *account = calloc(1, sizeof(*account) + strlen(profiler) + strlen(service) + 2);
    TRY_ALLOC(account && map_put(&accounts->services, key_of(profiler, service), account));
    char *second = stpcpy(account->profiler, profiler) + 1;
    account->service = memcpy(second, service, strlen(service) + 1);
    *ret = TAKE(account);
    return NULL;
}

/* For each stack, why its walk stopped short, if it did. NULL if memory runs out. */
static uint8_t *find_truncations(const struct profile *profile)
{
    uint8_t *reasons = calloc(profile->stacks.count, sizeof(*reasons));
    for (size_t row = 1; reasons && row < profile->stacks.count; row++) {
        const struct profile_location *location = &profile->locations.items[profile->stacks.items[row].location];
        bool is_mark = location->kind == LOCATION_TRUNCATED && location->address < TRUNCATION_COUNT;
        reasons[row] = is_mark ? (uint8_t)location->address : reasons[profile->stacks.items[row].caller];
    }
    return reasons;
}

struct error *accounts_add(struct accounts *accounts, const char *profiler, const char *service,
                           const struct profile *profile, uint64_t now_ns)
{
    struct account *account;
    TRY(find_account(accounts, profiler, service, &account));
    account->last_ns = now_ns;
    AUTO_FREE uint8_t *reasons = find_truncations(profile);
    TRY_ALLOC(reasons);
    VECTOR_EACH(sample, &profile->samples) {
        uint64_t count = profile_sample_count(sample);
        accounts->truncated_samples[reasons[sample->stack]] += count;
        if (profile->info.has_waits) {
            enum wait_cause cause;
            bool has_cause = profile_stack_waits(profile, sample->stack, &cause) && cause < CAUSE_COUNT;
            account->wait_ns[has_cause ? cause : CAUSE_OTHER] += sample->weight;
            accounts->wait_samples += count;
        } else {
            account->cpu_ns += sample->weight;
            accounts->cpu_samples += count;
        }
    }
    return NULL;
}

static bool drop_if_idle(void *value, void *context)
{
    struct account *account = value;
    bool is_idle = account->last_ns + ACCOUNTS_IDLE_NS < *(const uint64_t *)context;
    if (is_idle)
        free(account);
    return is_idle;
}

void accounts_close_idle(struct accounts *accounts, uint64_t now_ns)
{
    map_remove_if(&accounts->services, drop_if_idle, &now_ns);
}

static void add_labelled(struct buffer *page, const char *name, const char *label, const char *text, uint64_t value)
{
    exposition_add(page, name, (const char *const[]){label, text, NULL}, (double)value);
}

static void expose_samples(const struct accounts *accounts, struct buffer *page)
{
    const char *name = "dwell_agent_samples_total";
    exposition_declare(page, name, EXPOSED_COUNTER, "Samples that went into profiles.");
    add_labelled(page, name, "metric", METRIC_CPU, accounts->cpu_samples);
    add_labelled(page, name, "metric", METRIC_WAIT, accounts->wait_samples);

    name = "dwell_agent_truncated_samples_total";
    exposition_declare(page, name, EXPOSED_COUNTER, "Those whose stack does not reach its thread's first frame.");
    for (enum truncation reason = TRUNCATION_NONE + 1; reason < TRUNCATION_COUNT; reason++) {
        if (accounts->truncated_samples[reason] ||
            reason == TRUNCATION_NO_UNWIND_INFO) /* so that a sum is never absent */
            add_labelled(page, name, "reason", truncation_name(reason), accounts->truncated_samples[reason]);
    }
}

static void expose_losses(const struct accounts *accounts, struct buffer *page)
{
    const char *name = "dwell_agent_lost_total";
    exposition_declare(page, name, EXPOSED_COUNTER,
                       "Samples, announcements of processes and mappings, and waiting threads that were lost.");
    add_labelled(page, name, "kind", "samples", accounts->counters[COUNTER_LOST_SAMPLES]);
    add_labelled(page, name, "kind", "events", accounts->counters[COUNTER_LOST_EVENTS]);
    add_labelled(page, name, "kind", "threads", accounts->counters[COUNTER_LOST_THREADS]);
    exposition_add_single(page, "dwell_agent_lost_wait_seconds_total", EXPOSED_COUNTER,
                          "The length of the waits among the lost samples.",
                          (double)accounts->counters[COUNTER_LOST_WAIT_NS] / SECOND_NS);
    exposition_add_single(page, "dwell_agent_throttles_total", EXPOSED_COUNTER,
                          "Times that the kernel paused sampling because the rate was too high.",
                          (double)accounts->counters[COUNTER_THROTTLES]);
    exposition_add_single(page, "dwell_agent_skipped_seconds_total", EXPOSED_COUNTER,
                          "Time that was recorded but not made into profiles, because the agent fell behind.",
                          (double)accounts->skipped_ns / SECOND_NS);
}

static void expose_services(const struct accounts *accounts, struct buffer *page)
{
    const char *name = "dwell_service_cpu_seconds_total";
    exposition_declare(page, name, EXPOSED_COUNTER, "CPU time, estimated from the samples.");
    MAP_EACH(entry, &accounts->services) {
        const struct account *account = entry->value;
        const char *labels[] = {"profiler", account->profiler, LABEL_SERVICE, account->service, NULL};
        exposition_add(page, name, labels, account->cpu_ns / SECOND_NS);
    }
    name = "dwell_service_wait_seconds_total";
    exposition_declare(page, name, EXPOSED_COUNTER, "Time that threads spent off the CPU.");
    MAP_EACH(entry, &accounts->services) {
        const struct account *account = entry->value;
        for (enum wait_cause cause = 0; cause < CAUSE_COUNT; cause++) {
            const char *labels[] = {"cause",       wait_cause_name(cause), "profiler", account->profiler,
                                    LABEL_SERVICE, account->service,       NULL};
            if (account->wait_ns[cause] > 0)
                exposition_add(page, name, labels, account->wait_ns[cause] / SECOND_NS);
        }
    }
}

void accounts_expose(const struct accounts *accounts, struct buffer *page)
{
    expose_samples(accounts, page);
    expose_losses(accounts, page);
    expose_services(accounts, page);
}
