#include "pmu/resolve.h"

#include <fnmatch.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>

#include "pmu/advice.h"
#include "pmu/generic.h"
#include "pmu/modifiers.h"
#include "pmu/terms.h"
#include "pmu/vendor.h"
#include "pmu/words.h"

/* HEAD[/TERMS/][:LETTERS] */
struct parts {
    struct text head, terms, letters;
    bool has_terms;
};

/* The slash in mem:0x1000/8 does not begin terms. */
static size_t head_length(struct text text)
{
    bool is_breakpoint = text_starts_with(text, "mem:");
    size_t i = 0;
    while (i < text.length && (text.bytes[i] != '/' ||
                               (is_breakpoint && i + 1 < text.length && isdigit((unsigned char)text.bytes[i + 1]))))
        i++;
    return i;
}

static struct error *split(struct text text, struct parts *parts)
{
    *parts = (struct parts){.head = {text.bytes, head_length(text)}, .terms = text_of(""), .letters = text_of("")};
    parts->has_terms = parts->head.length < text.length;
    if (parts->has_terms) {
        struct text rest = text_after(text, parts->head.length + 1);
        size_t length = rest.length;
        parts->terms = word_take(&rest, '/');
        if (parts->terms.length == length)
            return error_new("its terms lack the closing '/', as in cpu/event=0x3c/");
        parts->letters = text_after(rest, text_starts_with(rest, ":"));
    } else {
        const char *colon = memrchr(text.bytes, ':', text.length);
        size_t length = colon ? (size_t)(colon - text.bytes) : text.length;
        if (colon && modifiers_are_letters(text_after(text, length + 1))) {
            parts->letters = text_after(text, length + 1);
            parts->head.length = length;
        }
    }
    return parts->head.length ? NULL : error_new("it has no name");
}

static struct error *add_breakpoint(const struct pmu_machine *machine, struct text text, struct pmu_event *event)
{
    struct text place = word_take(&text, ':');
    bool has_length = word_has(place, '/');
    uint64_t address, length = 0;
    if (!word_to_number(word_take(&place, '/'), 10, &address))
        return error_new("a breakpoint reads mem:ADDRESS[/LENGTH][:rwx], as in mem:0x404028/8:w");
    if (has_length && (!word_to_number(place, 10, &length) || length < 1 || length > HW_BREAKPOINT_LEN_8))
        return error_new("a breakpoint covers from 1 to 8 bytes");
    uint32_t access = 0;
    for (size_t i = 0; i < text.length; i++) {
        char letter = text.bytes[i];
        uint32_t bit = letter == 'r' ? HW_BREAKPOINT_R : letter == 'w' ? HW_BREAKPOINT_W : HW_BREAKPOINT_X;
        if (!word_has(text_of("rwx"), letter) || (access & bit))
            return error_new("a breakpoint's access is r, w, rw or x, not '%.*s'", TEXT_ARGUMENTS(text));
        access |= bit;
    }
    TRY(generic_add_counters(machine, (struct generic_code){PERF_TYPE_BREAKPOINT}, event));
    struct perf_event_attr *attributes = &event->counters.items[0].attributes;
    attributes->bp_addr = address;
    attributes->bp_type = access ? access : HW_BREAKPOINT_RW;
    /* x86-64 wants the size of a long for code; on arm64 an instruction has four bytes. */
    bool is_x86_code = access == HW_BREAKPOINT_X && pmu_machine_cpu(machine).vendor != CPU_ARM;
    attributes->bp_len = has_length ? length : is_x86_code ? sizeof(long) : HW_BREAKPOINT_LEN_4;
    return NULL;
}

/* imc and uncore_imc stand for all of uncore_imc_N, and cpu for every kind of core. */
static bool pmu_matches(const struct pmu *pmu, const char *pattern)
{
    size_t prefix = string_starts_with(pmu->name, "uncore_") ? strlen("uncore_") : 0;
    struct text family = pmu_family(pmu);
    return (pmu->is_core && strcmp(pattern, "cpu") == 0) || word_is(family, pattern) ||
           word_is(text_after(family, MIN(prefix, family.length)), pattern) || fnmatch(pattern, pmu->name, 0) == 0 ||
           fnmatch(pattern, pmu->name + prefix, 0) == 0;
}

static struct error *add_by_pmu(const struct pmu_machine *machine, const char *name, struct text terms,
                                struct pmu_event *event)
{
    const struct pmu *exact = pmu_machine_find(machine, text_of(name));
    VECTOR_EACH(pmu, &machine->pmus) {
        if (exact ? pmu == exact : pmu_matches(pmu, name))
            TRY(terms_add_counter(machine, pmu, terms, event));
    }
    return NULL;
}

/* Cores come first. Of other PMUs, only the boxes of one family count the same thing under one name. */
static struct error *add_by_alias(const struct pmu_machine *machine, struct parts parts, struct pmu_event *event)
{
    CLEANUP(buffer_deinit) struct buffer terms = {0};
    buffer_printf(&terms, "%.*s,%.*s", TEXT_ARGUMENTS(parts.head), TEXT_ARGUMENTS(parts.terms));
    TRY_ALLOC(!terms.failed);
    const struct pmu *first = NULL;
    VECTOR_EACH(pmu, &machine->pmus) {
        struct pmu_file_name alias;
        if ((first && first->is_core && !pmu->is_core) || !terms_find_alias(machine, pmu, parts.head, &alias))
            continue;
        if (first && !pmu->is_core && !text_equal(pmu_family(first), pmu_family(pmu)))
            return error_new("both %.*s and %.*s have it; choose one, as in %.*s/%s/",
                             TEXT_ARGUMENTS(pmu_family(first)), TEXT_ARGUMENTS(pmu_family(pmu)),
                             TEXT_ARGUMENTS(pmu_family(first)), alias.text);
        first = first ? first : pmu;
        TRY(terms_add_counter(machine, pmu, buffer_text(&terms), event));
    }
    return NULL;
}

/* What the kernel names itself. Leaves the event without counters if it is none of these. */
static struct error *add_known(struct pmu_machine *machine, const char *head, struct parts parts,
                               struct pmu_event *event)
{
    struct generic_code code;
    if (string_starts_with(head, "mem:")) {
        TRY(add_breakpoint(machine, text_of(head + strlen("mem:")), event));
        return terms_amend(machine, parts.terms, event);
    }
    if (generic_find(parts.head, &code)) {
        TRY(generic_add_counters(machine, code, event));
        return terms_amend(machine, parts.terms, event);
    }
    if (parts.has_terms)
        TRY(add_by_pmu(machine, head, parts.terms, event));
    return event->counters.count ? NULL : add_by_alias(machine, parts, event);
}

static struct error *begin_event(struct pmu_group *group, struct pmu_event **ret)
{
    TRY_ALLOC(VECTOR_PUSH(&group->events, (struct pmu_event){.scale = 1}));
    *ret = &group->events.items[group->events.count - 1];
    return NULL;
}

/* Unless a term has named it, its name is `head` and what was typed after the head. */
static struct error *finish_event(struct pmu_group *group, struct text head, struct text tail, struct text letters)
{
    struct pmu_event *event = &group->events.items[group->events.count - 1];
    char *name;
    if (!event->name) {
        TRY_ALLOC(asprintf(&name, "%.*s%.*s", TEXT_ARGUMENTS(head), TEXT_ARGUMENTS(tail)) >= 0);
        event->name = name;
    }
    VECTOR_EACH(counter, &event->counters) {
        struct perf_event_attr *attributes = &counter->attributes;
        attributes->size = sizeof(*attributes);
        if (attributes->type == PERF_TYPE_SOFTWARE && attributes->config <= PERF_COUNT_SW_TASK_CLOCK)
            strcpy(event->unit, "ns");
    }
    return modifiers_apply(group, event, letters);
}

static struct error *add_tracepoints(struct pmu_machine *machine, const struct pmu_tracepoints *found,
                                     struct parts parts, struct text tail, struct pmu_group *group)
{
    VECTOR_EACH(point, &found->points) {
        struct pmu_event *event;
        TRY(begin_event(group, &event));
        TRY(generic_add_counters(machine, (struct generic_code){PERF_TYPE_TRACEPOINT, point->id}, event));
        TRY(terms_amend(machine, parts.terms, event));
        TRY(finish_event(group, text_of(point->name), tail, parts.letters));
    }
    return NULL;
}

/* In cycles:x the part after the colon was meant for modifiers. */
static struct error *check_letters(struct pmu_machine *machine, struct text head)
{
    struct text name = word_take(&head, ':');
    struct generic_code code;
    struct pmu_file_name alias;
    bool is_event = generic_find(name, &code) && code.type != PERF_TYPE_RAW;
    VECTOR_EACH(pmu, &machine->pmus)
        is_event = is_event || terms_find_alias(machine, pmu, name, &alias);
    if (!is_event)
        return NULL;
    TRY(modifiers_apply(&(struct pmu_group){0}, &(struct pmu_event){0}, word_take(&head, ':')));
    return error_new("modifiers come last, together after one colon, as in %.*s:up", TEXT_ARGUMENTS(name));
}

struct error *resolve_event(struct pmu_machine *machine, struct text text, struct pmu_group *group)
{
    struct parts parts;
    TRY(split(text, &parts));
    struct text tail = text_after(text, parts.head.length);
    AUTO_FREE char *head = strndup(parts.head.bytes, parts.head.length);
    TRY_ALLOC(head);
    struct pmu_event *event;
    TRY(begin_event(group, &event));
    TRY(add_known(machine, head, parts, event));
    if (event->counters.count)
        return finish_event(group, parts.head, tail, parts.letters);

    const char *colon = strchr(head, ':');
    bool may_be_tracepoint = colon && !strchr(colon + 1, ':') && machine->find_tracepoints;
    CLEANUP(vector_deinit) struct pmu_tracepoints found = {0};
    CLEANUP(error_free_pointer)
    struct error *no_tracepoints = may_be_tracepoint ? machine->find_tracepoints(head, &found) : NULL;
    if (found.points.count && !no_tracepoints) {
        group->events.count--;
        return add_tracepoints(machine, &found, parts, tail, group);
    }
    TRY(vendor_add_counters(machine, parts.head, event));
    if (event->counters.count) {
        TRY(terms_amend(machine, parts.terms, event));
        return finish_event(group, parts.head, tail, parts.letters);
    }
    if (colon)
        TRY(check_letters(machine, parts.head));
    if (no_tracepoints && !vendor_find_elsewhere(machine, parts.head))
        return TAKE(no_tracepoints);
    return advice_on_unknown(machine, head, parts.has_terms ? &parts.terms : NULL);
}
