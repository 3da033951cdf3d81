#include "service/agent/outlets.h"

#include <stdio.h>

#include "base/clock.h"
#include "service/agent/first_error.h"
#include "service/exposition.h"
#include "service/push/spool_folder.h"

static void outlet_deinit(struct outlet *outlet)
{
    sender_destroy_pointer(&outlet->sender);
    endpoint_deinit(&outlet->endpoint);
    free(outlet->name);
}

void outlets_deinit(struct outlets *outlets)
{
    VECTOR_EACH(outlet, &outlets->outlets)
        outlet_deinit(outlet);
    vector_deinit(&outlets->outlets);
}

struct claim {
    struct config_writer *writer;
    struct endpoint *endpoint;
    struct buffer spool;
    bool is_contested;
};

struct claims {
    VECTOR(struct claim) claims;
};

static void claims_deinit(struct claims *claims)
{
    VECTOR_EACH(claim, &claims->claims)
        buffer_deinit(&claim->spool);
    vector_deinit(&claims->claims);
}

static struct error *add_claim(struct claims *claims, struct config_writer *writer, struct endpoint *endpoint)
{
    TRY_ALLOC(VECTOR_PUSH(&claims->claims, (struct claim){writer, endpoint}));
    struct claim *added = &claims->claims.items[claims->claims.count - 1];
    spool_folder_path(&added->spool, "", endpoint);
    TRY_ALLOC(!added->spool.failed);
    VECTOR_EACH(other, &claims->claims) {
        if (text_equal(buffer_text(&other->spool), buffer_text(&added->spool)) &&
            !endpoint_equal(other->endpoint, endpoint))
            other->is_contested = added->is_contested = true;
    }
    return NULL;
}

struct error *outlets_tell_apart(struct config *config)
{
    CLEANUP(claims_deinit) struct claims claims = {0};
    VECTOR_EACH(writer, &config->writers) {
        VECTOR_EACH(endpoint, &writer->endpoints)
            TRY(add_claim(&claims, writer, endpoint));
    }
    VECTOR_EACH(claim, &claims.claims) {
        if (!claim->is_contested)
            continue;
        char *name;
        TRY_ALLOC(
            asprintf(&name, "%s.%td", claim->writer->name, claim->endpoint - claim->writer->endpoints.items + 1) >= 0);
        free(claim->endpoint->name);
        claim->endpoint->name = name;
    }
    return NULL;
}

static struct outlet *find_outlet(const struct outlets *outlets, const struct endpoint *endpoint)
{
    VECTOR_EACH(outlet, &outlets->outlets) {
        if (endpoint_equal(&outlet->endpoint, endpoint))
            return outlet;
    }
    return NULL;
}

static bool has_name(const struct outlets *outlets, const char *name)
{
    VECTOR_EACH(outlet, &outlets->outlets) {
        if (strcmp(outlet->name, name) == 0)
            return true;
    }
    return false;
}

/* Two tenants may have one URL. */
static struct error *name_outlet(const struct outlets *outlets, const struct endpoint *endpoint, char **ret)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    for (size_t number = 1; number == 1 || (!name.failed && has_name(outlets, buffer_string(&name))); number++) {
        buffer_clear(&name);
        if (endpoint->name && *endpoint->name)
            buffer_printf(&name, "%s", endpoint->name);
        else
            endpoint_describe(&name, endpoint);
        if (number > 1)
            buffer_printf(&name, " (%zu)", number);
    }
    TRY_ALLOC(!name.failed && (*ret = strdup(buffer_string(&name))));
    return NULL;
}

static struct error *open_outlet(struct outlets *outlets, const struct endpoint *endpoint)
{
    CLEANUP(outlet_deinit) struct outlet outlet = {0};
    struct sender_settings settings = outlets->settings;
    settings.endpoint = endpoint;
    TRY(endpoint_copy(&outlet.endpoint, endpoint));
    TRY(name_outlet(outlets, endpoint, &outlet.name));
    TRY(sender_create(&settings, &outlet.sender));
    TRY_ALLOC(VECTOR_PUSH(&outlets->outlets, outlet));
    outlet = (struct outlet){0};
    return NULL;
}

static bool has_endpoint(const struct config *config, const struct endpoint *wanted)
{
    VECTOR_EACH(writer, &config->writers) {
        VECTOR_EACH(endpoint, &writer->endpoints) {
            if (endpoint_equal(endpoint, wanted))
                return true;
        }
    }
    return false;
}

struct error *outlets_arrange(struct outlets *outlets, const struct config *config)
{
    /* Closing comes first, since an endpoint with a new token takes over the spool of the old one. */
    size_t kept = 0;
    VECTOR_EACH(outlet, &outlets->outlets) {
        if (has_endpoint(config, &outlet->endpoint))
            outlets->outlets.items[kept++] = *outlet;
        else
            outlet_deinit(outlet);
    }
    outlets->outlets.count = kept;

    struct error *error = NULL;
    VECTOR_EACH(writer, &config->writers) {
        VECTOR_EACH(endpoint, &writer->endpoints)
            keep_first_error(&error, find_outlet(outlets, endpoint) ? NULL : open_outlet(outlets, endpoint));
    }
    return error;
}

struct error *outlets_add(struct outlets *outlets, const struct config_writer *writer, const struct label_set *labels,
                          const struct view *view)
{
    CLEANUP(label_set_deinit) struct label_set all = {0};
    TRY(label_set_put_all(&all, labels));
    TRY(label_set_put_all(&all, &writer->external_labels));
    struct error *error = NULL;
    VECTOR_EACH(endpoint, &writer->endpoints) {
        struct outlet *outlet = find_outlet(outlets, endpoint);
        keep_first_error(&error, outlet ? sender_add(outlet->sender, &all, view) : NULL);
    }
    return error;
}

void outlets_flush(struct outlets *outlets)
{
    VECTOR_EACH(outlet, &outlets->outlets)
        sender_flush(outlet->sender);
}

void outlets_stop(struct outlets *outlets, uint64_t patience_ns)
{
    uint64_t end_ns = clock_now_ns(CLOCK_MONOTONIC) + patience_ns;
    VECTOR_EACH(outlet, &outlets->outlets) {
        uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        sender_stop(outlet->sender, end_ns - MIN(end_ns, now_ns));
    }
}

#define STATE(member) offsetof(struct sender_state, member)

void outlets_expose(struct outlets *outlets, struct buffer *page)
{
    static const struct {
        const char *name;
        enum exposed_kind kind;
        size_t offset;
        double unit;
        const char *help;
    } metrics[] = {
        {"dwell_agent_spool_bytes", EXPOSED_GAUGE, STATE(spool_bytes), 1, "Size of the spool."},
        {"dwell_agent_spool_profiles", EXPOSED_GAUGE, STATE(spool_profiles), 1, "Profiles that wait to be pushed."},
        {"dwell_agent_sent_profiles_total", EXPOSED_COUNTER, STATE(sent_profiles), 1, "Profiles that were accepted."},
        {"dwell_agent_sent_bytes_total", EXPOSED_COUNTER, STATE(sent_bytes), 1, "Size of the accepted pushes."},
        {"dwell_agent_failed_pushes_total", EXPOSED_COUNTER, STATE(failed_tries), 1, "Tries at a push that failed."},
        {"dwell_agent_refused_profiles_total", EXPOSED_COUNTER, STATE(refused_profiles), 1,
         "Profiles that the receiver refused for good."},
        {"dwell_agent_dropped_profiles_total", EXPOSED_COUNTER, STATE(dropped_profiles), 1,
         "Profiles that left the spool unsent, for lack of room or because they were damaged."},
        {"dwell_agent_last_push_timestamp_seconds", EXPOSED_GAUGE, STATE(last_success_unix_ns), SECOND_NS,
         "When a push was last accepted; 0 if none has been."},
    };
    for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
        exposition_declare(page, metrics[i].name, metrics[i].kind, metrics[i].help);
        VECTOR_EACH(outlet, &outlets->outlets) {
            struct sender_state state = sender_state(outlet->sender);
            uint64_t value = *(const uint64_t *)((const char *)&state + metrics[i].offset);
            exposition_add(page, metrics[i].name, (const char *const[]){"endpoint", outlet->name, NULL},
                           (double)value / metrics[i].unit);
        }
    }
}
