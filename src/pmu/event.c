#include "pmu/event.h"

#include <stdio.h>

#include "pmu/group.h"
#include "pmu/modifiers.h"
#include "pmu/resolve.h"
#include "pmu/words.h"

enum {
    MAX_LIST_BYTES = 64 << 10,
    MAX_EVENTS = 8192, /* room for every tracepoint */
};

/* The length of the terms and the slash that closes them, or 0 if there is none. */
static size_t terms_length(struct text rest)
{
    size_t length = rest.length, terms = word_take(&rest, '/').length;
    return terms < length ? terms + 1 : 0;
}

/* The length up to the first of `ends` that is outside terms and braces. */
static size_t length_until(struct text text, const char *ends)
{
    size_t depth = 0, start = 0;
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.bytes[i];
        struct text rest = text_after(text, i + 1);
        if (depth == 0 && word_has(text_of(ends), byte))
            return i;
        if (byte == '{' || byte == ',')
            start = i + 1;
        if (byte == '{')
            depth++;
        else if (byte == '}' && depth)
            depth--;
        else if (byte == '/' && !(rest.length && isdigit((unsigned char)rest.bytes[0]) &&
                                  text_starts_with(word_trim(text_after(text, start)), "mem:")))
            i += terms_length(rest);
    }
    return text.length;
}

size_t pmu_item_length(struct text list)
{
    return length_until(list, ",");
}

/* Takes an item and its comma. `rest->bytes` is NULL after the last. */
static struct error *take_item(struct text *rest, struct text *item)
{
    size_t length = pmu_item_length(*rest);
    *item = word_trim((struct text){rest->bytes, length});
    *rest = length < rest->length ? text_after(*rest, length + 1) : (struct text){0};
    return item->length ? NULL : error_new("an event's name is missing from the list");
}

static struct error *add_event(struct pmu_machine *machine, struct text text, struct pmu_group *group)
{
    if (length_until(text, "{}") < text.length)
        return error_new("%.*s: braces come in one pair, as in {cycles,instructions}", TEXT_ARGUMENTS(text));
    TRY(error_wrap(resolve_event(machine, text, group), "%.*s", TEXT_ARGUMENTS(text)));
    return group->events.count > MAX_EVENTS ? error_new("more than the limit of %d events", MAX_EVENTS) : NULL;
}

/* So that {cycles}:u and {cycles}:k can be told apart. */
static struct error *add_letters_to_name(struct pmu_event *event, struct text letters)
{
    const char *last = event->name + strlen(event->name);
    while (last > event->name && last[-1] != ':' && last[-1] != '/')
        last--;
    bool has_letters = last > event->name && (!*last || modifiers_are_letters(text_of(last)));
    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_printf(&name, "%s%s", event->name, has_letters ? "" : ":");
    for (size_t i = 0; i < letters.length; i++) {
        if (!has_letters || letters.bytes[i] == 'p' || !strchr(last, letters.bytes[i]))
            buffer_append(&name, &letters.bytes[i], 1);
    }
    TRY_ALLOC(!name.failed);
    free(event->name);
    event->name = TAKE(name.bytes);
    return NULL;
}

/* `text` follows the opening brace. */
static struct error *parse_group(struct pmu_machine *machine, struct text whole, struct text text,
                                 struct pmu_group *group)
{
    size_t length = length_until(text, "}");
    if (length == text.length)
        return error_new("%.*s: the group lacks its closing '}'", TEXT_ARGUMENTS(whole));
    for (struct text rest = {text.bytes, length}, item; rest.bytes;) {
        TRY(take_item(&rest, &item));
        TRY(add_event(machine, item, group));
    }
    struct text letters = text_after(text, length + 1);
    if (letters.length == 0)
        return NULL;
    if (letters.length == 1 || letters.bytes[0] != ':')
        return error_new("%.*s: only modifiers may follow a group, as in {cycles,instructions}:u",
                         TEXT_ARGUMENTS(whole));
    letters = text_after(letters, 1);
    TRY(error_wrap(modifiers_apply_to_group(group, letters), "%.*s", TEXT_ARGUMENTS(whole)));
    VECTOR_EACH(event, &group->events)
        TRY(event->has_own_name ? NULL : add_letters_to_name(event, letters));
    return NULL;
}

/* Takes the group over. */
static struct error *keep_group(struct pmu_events *events, const struct pmu_machine *machine, struct pmu_group *group)
{
    TRY(group_align(machine, group));
    if (events->groups.count >= MAX_EVENTS)
        return error_new("more than the limit of %d events", MAX_EVENTS);
    TRY_ALLOC(VECTOR_PUSH(&events->groups, *group));
    *group = (struct pmu_group){0};
    return NULL;
}

static struct error *parse_item(struct pmu_events *events, struct pmu_machine *machine, struct text item)
{
    CLEANUP(group_deinit) struct pmu_group group = {0};
    if (item.bytes[0] == '{') {
        TRY(parse_group(machine, item, text_after(item, 1), &group));
        return keep_group(events, machine, &group);
    }
    TRY(add_event(machine, item, &group));
    VECTOR_EACH(event, &group.events) { /* the tracepoints of a glob */
        CLEANUP(group_deinit) struct pmu_group single = {.is_weak = group.is_weak};
        TRY_ALLOC(VECTOR_PUSH(&single.events, *event));
        *event = (struct pmu_event){0};
        TRY(keep_group(events, machine, &single));
    }
    return NULL;
}

static struct error *parse_list(struct pmu_events *events, struct pmu_machine *machine, struct text list)
{
    if (list.length > MAX_LIST_BYTES)
        return error_new("the list of events is longer than the limit of %d bytes", MAX_LIST_BYTES);
    for (size_t i = 0; i < list.length; i++) {
        if (iscntrl((unsigned char)list.bytes[i]) && !isspace((unsigned char)list.bytes[i]))
            return error_new("the list of events holds a control character");
    }
    TRY(pmu_machine_read(machine));
    struct text rest = list.length ? list : text_of(""), item;
    while (rest.bytes) {
        TRY(take_item(&rest, &item));
        TRY(parse_item(events, machine, item));
    }
    return NULL;
}

struct error *pmu_events_parse(struct pmu_events *events, struct pmu_machine *machine, struct text list)
{
    size_t count = events->groups.count;
    struct error *error = parse_list(events, machine, list);
    while (error && events->groups.count > count)
        group_deinit(&events->groups.items[--events->groups.count]);
    return error;
}

void pmu_events_deinit(struct pmu_events *events)
{
    VECTOR_EACH(group, &events->groups)
        group_deinit(group);
    vector_deinit(&events->groups);
}
