#include "service/query/fetch.h"

#include "profile/merge.h"
#include "service/profile_type.h"

enum {
    MAX_NAMED = 12, /* in a message */
    MAX_TYPES = 16,
};

void choice_deinit(struct choice *choice)
{
    vector_deinit(&choice->types);
    remote_list_deinit(&choice->found);
}

/* Takes the name that follows `count` others. */
static void append_name(struct buffer *list, size_t count, size_t total, const char *name)
{
    if (count < MAX_NAMED)
        buffer_printf(list, "%s%.200s", count ? ", " : "", name);
    else if (count == MAX_NAMED)
        buffer_printf(list, " and %zu more", total - count);
}

struct error *fetch_explain_nothing(struct remote *remote, const struct scope *scope)
{
    struct scope everything = {.selector = {.bytes = (char[]){"{}"}, .length = 2}, .unix_range = scope->unix_range};
    CLEANUP(remote_list_deinit) struct remote_list services = {0};
    TRY(remote_list_sets(remote, &everything, (const char *[]){LABEL_SERVICE, NULL}, &services));
    CLEANUP(buffer_deinit) struct buffer names = {0};
    for (size_t i = 0; i < services.series.count; i++)
        append_name(&names, i, services.series.count, label_set_get(&services.series.items[i].labels, LABEL_SERVICE));
    struct stamp from = stamp_of(scope->unix_range.from_ns), until = stamp_of(scope->unix_range.until_ns);
    if (!services.series.count)
        return error_new("%s has no profiles from %s to %s; --from 7d looks further back", buffer_string(&remote->name),
                         from.text, until.text);
    return error_new("nothing matches %s from %s to %s; the services then are: %s", buffer_string(&scope->selector),
                     from.text, until.text, buffer_string(&names));
}

static const char *id_of(const struct remote_series *series, struct profile_type *type)
{
    const char *id = label_set_get(&series->labels, LABEL_PROFILE_TYPE);
    CLEANUP(error_free_pointer) struct error *error = profile_type_parse(text_of(id), type);
    return error ? NULL : id;
}

/* Only of dwell's own metrics is it known that they mean the same in any type. "samples" or "delay" may not. */
static bool has_one_meaning(struct text metric)
{
    static const char *const known[] = {METRIC_CPU,   METRIC_WALL,        METRIC_WAIT,
                                        METRIC_ALLOC, METRIC_ALLOCATIONS, METRIC_LIVE};
    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        if (text_equal(metric, text_of(known[i])))
            return true;
    }
    return false;
}

static struct error *choose_named(struct choice *choice, const char *wanted)
{
    VECTOR_EACH(series, &choice->found.series) {
        struct profile_type type;
        const char *id = id_of(series, &type);
        if (!id || !(strcmp(id, wanted) == 0 || text_equal(profile_type_metric(&type), text_of(wanted)) ||
                     text_equal(type.sample_type, text_of(wanted))))
            continue;
        double factor;
        enum metric_unit unit = profile_type_unit(&type, &factor);
        if (choice->types.count &&
            (unit != choice->unit || !has_one_meaning(choice->metric) || choice->types.count == MAX_TYPES))
            return error_new("'%s' could be %s or %s; give one of those to --metric", wanted, choice->types.items[0],
                             id);
        TRY_ALLOC(VECTOR_PUSH(&choice->types, id));
        choice->metric = profile_type_metric(&type);
        choice->unit = unit;
        choice->is_level = profile_type_is_level(&type);
    }
    return NULL;
}

static struct error *explain_absence(const struct choice *choice, const struct scope *scope, const char *wanted)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    CLEANUP(buffer_deinit) struct buffer name = {0};
    size_t count = 0;
    VECTOR_EACH(series, &choice->found.series) {
        struct profile_type type;
        const char *id = id_of(series, &type);
        struct text metric = id ? profile_type_metric(&type) : text_of("?");
        buffer_clear(&name);
        buffer_printf(&name, "%.*s (%s)", (int)metric.length, metric.bytes, id ?: "no type");
        append_name(&names, count++, choice->found.series.count, buffer_string(&name));
    }
    return error_new("%s has no '%s' in that time; --metric can be: %s", buffer_string(&scope->selector), wanted,
                     buffer_string(&names));
}

struct error *choice_init(struct choice *choice, struct remote *remote, const struct scope *scope, const char *wanted)
{
    if (wanted && scope->type.length)
        return error_new("give the profile type once: before the braces, or with --metric");
    wanted = scope->type.length ? buffer_string(&scope->type) : wanted;
    TRY(remote_list_sets(remote, scope, (const char *[]){LABEL_PROFILE_TYPE, NULL}, &choice->found));
    if (!choice->found.series.count)
        return fetch_explain_nothing(remote, scope);
    TRY(choose_named(choice, wanted ?: METRIC_CPU));
    if (!wanted && !choice->types.count)
        TRY(choose_named(choice, METRIC_WALL));
    if (!wanted && !choice->types.count && choice->found.series.count == 1)
        TRY(choose_named(choice, label_set_get(&choice->found.series.items->labels, LABEL_PROFILE_TYPE)));
    return choice->types.count ? NULL : explain_absence(choice, scope, wanted ?: METRIC_CPU);
}

struct error *fetch_profile(struct remote *remote, const struct scope *scope, const struct choice *choice,
                            struct warnings *warnings, struct profile **ret)
{
    CLEANUP(profile_destroy_pointer) struct profile *whole = NULL;
    TRY(remote_merge(remote, scope, choice->types.items[0], warnings, &whole));
    for (size_t i = 1; i < choice->types.count; i++) {
        CLEANUP(profile_destroy_pointer) struct profile *part = NULL;
        TRY(remote_merge(remote, scope, choice->types.items[i], warnings, &part));
        TRY(profile_merge(whole, part));
    }
    CLEANUP(buffer_deinit) struct buffer target = {0};
    buffer_printf(&target, "%s on %s", buffer_string(&scope->selector), buffer_string(&remote->name));
    TRY_ALLOC(!target.failed);
    TRY(profile_intern_string(whole, buffer_text(&target), &whole->info.target));
    *ret = TAKE(whole);
    return NULL;
}
