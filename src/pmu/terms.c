#include "pmu/terms.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/suggestion.h"
#include "pmu/generic.h"
#include "pmu/words.h"

struct term {
    struct text name, value;
    bool has_value;
};

/* The counter that terms are being applied to. */
struct subject {
    const struct pmu_machine *machine;
    struct pmu_event *event;
    struct pmu_counter *counter;
};

static const char *const common_terms[] = {"name", "period", "freq", "config", "config1", "config2"};

static bool next_term(struct text *terms, struct term *term)
{
    if (word_trim(*terms).length == 0)
        return false;
    struct text text = word_take(terms, ',');
    term->has_value = word_has(text, '=');
    term->name = word_trim(word_take(&text, '='));
    term->value = word_trim(text);
    return true;
}

static bool has_term(struct text terms, struct text name)
{
    for (struct term term; next_term(&terms, &term);) {
        if (text_equal(term.name, name))
            return true;
    }
    return false;
}

static struct error *read_value(struct term term, uint64_t *ret)
{
    *ret = 1;
    if (term.has_value && !word_to_number(term.value, 10, ret))
        return error_new("%.*s takes a number, not '%.*s'", TEXT_ARGUMENTS(term.name), TEXT_ARGUMENTS(term.value));
    return NULL;
}

static __u64 *find_config(struct perf_event_attr *attributes, struct text name)
{
    if (word_is(name, "config"))
        return &attributes->config;
    if (word_is(name, "config1"))
        return &attributes->config1;
    return word_is(name, "config2") ? &attributes->config2 : NULL;
}

/* A format reads like "config:0-7,32-35". The value's bits go to those places, the lowest first. */
static struct error *set_field(struct pmu_counter *counter, struct term term, struct text format)
{
    struct text ranges = format;
    __u64 *config = find_config(&counter->attributes, word_take(&ranges, ':'));
    uint64_t mask = 0, first, last, value;
    while (config && ranges.length) {
        if (word_to_range(word_take(&ranges, ','), 64, &first, &last))
            mask |= UINT64_MAX >> (63 - last) & UINT64_MAX << first;
        else
            config = NULL;
    }
    if (!config || !mask)
        return error_new("%s/format/%.*s in sysfs reads '%.*s', which dwell does not understand", counter->pmu.name,
                         TEXT_ARGUMENTS(term.name), TEXT_ARGUMENTS(format));
    TRY(read_value(term, &value));
    uint64_t largest = UINT64_MAX >> (64 - __builtin_popcountll(mask));
    if (value > largest)
        return error_new("%.*s is at most %#" PRIx64 " on %s", TEXT_ARGUMENTS(term.name), largest, counter->pmu.name);
    *config &= ~mask;
    for (; mask; mask &= mask - 1, value >>= 1)
        *config |= (value & 1) << __builtin_ctzll(mask);
    return NULL;
}

static struct error *set_name(struct pmu_event *event, struct text name)
{
    if (name.length >= 2 && text_starts_with(name, "'") && text_ends_with(name, "'"))
        name = (struct text){name.bytes + 1, name.length - 2};
    if (name.length == 0)
        return error_new("name= is empty");
    free(event->name);
    event->has_own_name = true;
    TRY_ALLOC(event->name = strndup(name.bytes, name.length));
    return NULL;
}

static struct error *set_rate(struct perf_event_attr *attributes, struct term term)
{
    uint64_t value;
    TRY(read_value(term, &value));
    if (!term.has_value || value == 0 || value > INT64_MAX)
        return error_new("%.*s takes a number from 1 to 2^63 - 1", TEXT_ARGUMENTS(term.name));
    attributes->freq = word_is(term.name, "freq");
    attributes->sample_period = value; /* which is also sample_freq */
    return NULL;
}

static struct error *refuse_term(struct subject subject, struct text name)
{
    const char *pmu = subject.counter->pmu.name;
    CLEANUP(vector_deinit) struct pmu_file_names fields = {0}, aliases = {0};
    TRY(pmu_list_files(subject.machine, pmu, "format", &fields));
    TRY(pmu_list_files(subject.machine, pmu, "events", &aliases));
    struct suggestion suggestion = {name};
    CLEANUP(buffer_deinit) struct buffer known = {0};
    VECTOR_EACH(field, &fields.names) {
        suggestion_consider(&suggestion, field->text);
        buffer_printf(&known, "%s, ", field->text);
    }
    for (size_t i = 0; i < ARRAY_SIZE(common_terms); i++) {
        suggestion_consider(&suggestion, common_terms[i]);
        buffer_printf(&known, i ? ", %s" : "%s", common_terms[i]);
    }
    VECTOR_EACH(alias, &aliases.names)
        suggestion_consider(&suggestion, alias->text);
    if (suggestion.best && suggestion.distance == 0)
        return error_new("%s is an event, so it takes no value and cannot be joined to another", suggestion.best);
    if (suggestion.best)
        return error_new("%s has no term or event '%.*s'; did you mean '%s'?", pmu, TEXT_ARGUMENTS(name),
                         suggestion.best);
    return error_new("%s has no term or event '%.*s'; its terms are %s", pmu, TEXT_ARGUMENTS(name),
                     buffer_string(&known));
}

static bool read_format(struct subject subject, struct text name, struct buffer *format)
{
    return pmu_read_file(subject.machine, subject.counter->pmu.name, format, "format/%.*s", TEXT_ARGUMENTS(name));
}

static struct error *apply_term(struct subject subject, struct term term)
{
    struct perf_event_attr *attributes = &subject.counter->attributes;
    if (term.name.length == 0)
        return error_new("a term has no name");
    if (word_is(term.name, "name"))
        return set_name(subject.event, term.value);
    if (word_is(term.name, "period") || word_is(term.name, "freq"))
        return set_rate(attributes, term);
    if (word_is(term.name, "call-graph") || word_is(term.name, "stack-size") || word_is(term.name, "max-stack"))
        return error_new("leave %.*s out: `dwell record` takes the whole stack for every event",
                         TEXT_ARGUMENTS(term.name));
    if (word_is(term.name, "branch_type"))
        return error_new("in place of branch_type, give `dwell record` -b or -j KINDS");
    CLEANUP(buffer_deinit) struct buffer format = {0};
    if (!read_format(subject, term.name, &format))
        return refuse_term(subject, term.name);
    if (attributes->type == PERF_TYPE_HARDWARE || attributes->type == PERF_TYPE_HW_CACHE)
        return error_new("a generic event has no field %.*s; give its code, as in %s/event=0x3c,%.*s=1/",
                         TEXT_ARGUMENTS(term.name), subject.counter->pmu.name, TEXT_ARGUMENTS(term.name));
    return set_field(subject.counter, term, buffer_text(&format));
}

/* Whole configs come first, so that fields go on top of them. `skipped` is where a term that is done with begins. */
static struct error *apply_terms(struct subject subject, struct text terms, const char *skipped)
{
    struct term term;
    for (struct text rest = terms; next_term(&rest, &term);) {
        __u64 *config = find_config(&subject.counter->attributes, term.name);
        uint64_t value;
        if (config) {
            TRY(read_value(term, &value));
            *config = value;
        }
    }
    for (struct text rest = terms; next_term(&rest, &term);) {
        if (term.name.bytes != skipped && !find_config(&subject.counter->attributes, term.name))
            TRY(apply_term(subject, term));
    }
    return NULL;
}

bool terms_find_alias(const struct pmu_machine *machine, const struct pmu *pmu, struct text name,
                      struct pmu_file_name *ret)
{
    CLEANUP(buffer_deinit) struct buffer terms = {0};
    if (name.length >= sizeof(ret->text) || word_has(name, '/'))
        return false;
    snprintf(ret->text, sizeof(ret->text), "%.*s", TEXT_ARGUMENTS(name));
    if (pmu_read_file(machine, pmu->name, &terms, "events/%s", ret->text))
        return true;
    for (char *letter = ret->text; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return !word_is(name, ret->text) && pmu_read_file(machine, pmu->name, &terms, "events/%s", ret->text);
}

static struct error *read_alias_notes(struct subject subject, const char *alias)
{
    const char *pmu = subject.counter->pmu.name;
    struct pmu_event *event = subject.event;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    double scale = 1;
    if (pmu_read_file(subject.machine, pmu, &text, "events/%s.scale", alias)) {
        char *end;
        scale = strtod(buffer_string(&text), &end);
        if (*end || !isfinite(scale) || scale <= 0)
            return error_new("its scale reads '%s'", buffer_string(&text));
    }
    if (event->counters.count > 1 && scale != event->scale)
        return error_new("its scale is not that of %s, so the two cannot be added", event->counters.items[0].pmu.name);
    event->scale = scale;
    if (pmu_read_file(subject.machine, pmu, &text, "events/%s.unit", alias))
        snprintf(event->unit, sizeof(event->unit), "%s", buffer_string(&text));
    event->per_package = pmu_read_file(subject.machine, pmu, &text, "events/%s.per-pkg", alias);
    event->is_snapshot = pmu_read_file(subject.machine, pmu, &text, "events/%s.snapshot", alias);
    return NULL;
}

/* An alias may leave a field for the user's terms to give, with a question mark. */
static struct error *apply_alias(struct subject subject, const char *alias, struct text user_terms)
{
    CLEANUP(buffer_deinit) struct buffer text = {0}, given = {0};
    if (!pmu_read_file(subject.machine, subject.counter->pmu.name, &text, "events/%s", alias) || !text.length)
        return error_new("it is empty");
    struct text rest = buffer_text(&text);
    for (struct term term; next_term(&rest, &term);) {
        if (!word_is(term.value, "?"))
            buffer_printf(&given, "%.*s%s%.*s,", TEXT_ARGUMENTS(term.name), term.has_value ? "=" : "",
                          TEXT_ARGUMENTS(term.value));
        else if (!has_term(user_terms, term.name))
            return error_new("it needs a value for %.*s", TEXT_ARGUMENTS(term.name));
    }
    TRY_ALLOC(!given.failed);
    TRY(apply_terms(subject, buffer_text(&given), NULL));
    return read_alias_notes(subject, alias);
}

/* Applies the first term that names an event, and says where it begins. */
static struct error *apply_named_event(struct subject subject, struct text terms, const char **start_ret)
{
    const struct pmu pmu = subject.counter->pmu;
    CLEANUP(buffer_deinit) struct buffer format = {0};
    struct term term;
    for (struct text rest = terms; next_term(&rest, &term);) {
        if (term.has_value ? !word_is(term.name, "event") : read_format(subject, term.name, &format))
            continue;
        struct text name = term.has_value ? term.value : term.name;
        struct pmu_file_name alias;
        struct generic_code code;
        *start_ret = term.name.bytes;
        if (terms_find_alias(subject.machine, &pmu, name, &alias))
            return error_wrap(apply_alias(subject, alias.text, terms), "%s/events/%s in sysfs", pmu.name, alias.text);
        if (!generic_find(name, &code))
            continue;
        if (code.type == PERF_TYPE_RAW || code.type == pmu.type) {
            subject.counter->attributes.config = code.config;
            return NULL;
        }
        if (pmu.is_core && code.type != PERF_TYPE_SOFTWARE) {
            *subject.counter = generic_on_core(subject.machine, &pmu, code);
            return NULL;
        }
    }
    *start_ret = NULL;
    return NULL;
}

struct error *terms_add_counter(const struct pmu_machine *machine, const struct pmu *pmu, struct text terms,
                                struct pmu_event *event)
{
    TRY_ALLOC(VECTOR_PUSH(&event->counters, (struct pmu_counter){.attributes = {.type = pmu->type}, .pmu = *pmu}));
    struct subject subject = {machine, event, &event->counters.items[event->counters.count - 1]};
    const char *named;
    TRY(apply_named_event(subject, terms, &named));
    return apply_terms(subject, terms, named);
}

struct error *terms_amend(const struct pmu_machine *machine, struct text terms, struct pmu_event *event)
{
    VECTOR_EACH(counter, &event->counters)
        TRY(apply_terms((struct subject){machine, event, counter}, terms, NULL));
    return NULL;
}
