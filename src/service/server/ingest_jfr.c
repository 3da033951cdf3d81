#include "base/input.h"
#include "format/jfr/jfr.h"
#include "service/refusal.h"
#include "service/server/ingest.h"

static struct error *decode(struct text bytes, struct profile *profile, void *context)
{
    (void)context;
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(input_destroy_pointer) struct input *input = NULL;
    TRY(input_create_in_memory(bytes, "JFR", &warnings, &input));
    if (!jfr_format.detect(input_peek(input)))
        return error_new("this is not JFR");
    TRY(jfr_format.read(&(struct format_input){input}, profile));
    if (profile->info.complete || !warnings.count)
        return NULL;
    /* The warning goes on to say what a file's reader would keep. */
    return error_new("%.*s", (int)strcspn(warnings.messages[0], ";"), warnings.messages[0]);
}

static struct error *type_of(const struct profile *profile, const struct profile_metric *metric,
                             struct profile_type *ret)
{
    static const struct {
        const char *metric, *type;
    } types[] = {
        {METRIC_CPU, PROFILE_TYPE_CPU},
        {METRIC_WALL, "wall:wall:nanoseconds:wall:nanoseconds"},
        {METRIC_WAIT, "off_cpu:off_cpu:nanoseconds::"},
        {METRIC_ALLOC, "memory:alloc_space:bytes:space:bytes"},
        {METRIC_ALLOCATIONS, "memory:alloc_objects:count:space:bytes"},
        {METRIC_LIVE, "memory:inuse_space:bytes:space:bytes"},
    };
    struct text name = profile->strings.items[metric->name];
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (text_equal(name, text_of(types[i].metric)))
            return profile_type_parse(text_of(types[i].type), ret);
    }
    *ret = (struct profile_type){text_of("jfr"), name, text_of(metric_unit_name(metric->unit))};
    return NULL;
}

struct error *ingest_jfr(struct delivery *delivery, const struct upload *upload)
{
    struct profile *profile;
    TRY(delivery_decode(delivery, upload->bytes, decode, NULL, &profile));
    if (profile->metrics.count > DELIVERY_MAX_TYPES)
        return REFUSE(REFUSAL_TOO_LARGE, "the profile has more than the limit of %d sample types", DELIVERY_MAX_TYPES);
    struct delivery_column column = {.profile = profile,
                                     .end_sample = profile->samples.count,
                                     .factor = 1,
                                     .labels = upload->labels,
                                     .time_unix_ns = upload->from_unix_ns ?: profile->info.start_unix_ns};
    for (; column.metric < profile->metrics.count; column.metric++) {
        TRY(type_of(profile, &profile->metrics.items[column.metric], &column.type));
        TRY(delivery_add(delivery, &column));
    }
    return NULL;
}
