#include "pmu/modifiers.h"

#include "pmu/words.h"

#define LETTERS "ukhIGHpPSDWe"

enum {
    MAX_PRECISION = 3
};

bool modifiers_are_letters(struct text letters)
{
    for (size_t i = 0; i < letters.length; i++) {
        if (!word_has(text_of(LETTERS), letters.bytes[i]))
            return false;
    }
    return letters.length > 0;
}

static struct error *check(struct text letters)
{
    for (size_t i = 0; i < letters.length; i++) {
        char letter = letters.bytes[i];
        if (!word_has(text_of(LETTERS), letter))
            return error_new("'%c' is not a modifier; they are u, k, h, I, G, H, p, P, S, D, W and e", letter);
        if (letter != 'p' && word_has(text_after(letters, i + 1), letter))
            return error_new("the modifier '%c' is given twice", letter);
    }
    return NULL;
}

static bool names_levels(struct text letters)
{
    return word_has(letters, 'u') || word_has(letters, 'k') || word_has(letters, 'h');
}

static bool names_guests(struct text letters)
{
    return word_has(letters, 'G') || word_has(letters, 'H');
}

/* The first letter of a kind excludes all of that kind, and then each lets its own back in. */
static void set_exclusions(struct perf_event_attr *attributes, const struct pmu_event *event, struct text letters)
{
    if (names_levels(letters) && !event->names_levels)
        attributes->exclude_user = attributes->exclude_kernel = attributes->exclude_hv = true;
    attributes->exclude_user &= !word_has(letters, 'u');
    attributes->exclude_kernel &= !word_has(letters, 'k');
    attributes->exclude_hv &= !word_has(letters, 'h');
    attributes->exclude_idle |= word_has(letters, 'I');

    if (!event->names_guests && (names_guests(letters) || word_has(letters, 'u') || word_has(letters, 'p')))
        attributes->exclude_guest = true;
    if (!event->names_guests && names_guests(letters))
        attributes->exclude_host = true;
    attributes->exclude_guest &= !word_has(letters, 'G');
    attributes->exclude_host &= !word_has(letters, 'H');
}

static struct error *add(struct pmu_group *group, struct pmu_event *event, struct text letters)
{
    TRY(check(letters));
    VECTOR_EACH(counter, &event->counters) {
        struct perf_event_attr *attributes = &counter->attributes;
        set_exclusions(attributes, event, letters);
        size_t precision = attributes->precise_ip;
        for (size_t i = 0; i < letters.length; i++)
            precision += letters.bytes[i] == 'p';
        if (precision > MAX_PRECISION)
            return error_new("ppp is the highest precision");
        attributes->precise_ip = word_has(letters, 'P') ? MAX_PRECISION : precision;
        /* The kernel takes these two from a leader alone. */
        attributes->pinned |= event == group->events.items && word_has(letters, 'D');
        attributes->exclusive |= event == group->events.items && word_has(letters, 'e');
    }
    event->names_levels |= names_levels(letters);
    event->names_guests |= names_guests(letters);
    event->samples_group |= word_has(letters, 'S');
    group->is_weak |= word_has(letters, 'W');
    return NULL;
}

struct error *modifiers_apply(struct pmu_group *group, struct pmu_event *event, struct text letters)
{
    /* As in perf 6.1, guests are left out of an event without letters, and of one with u or p. */
    VECTOR_EACH(counter, &event->counters)
        counter->attributes.exclude_guest = letters.length == 0;
    return add(group, event, letters);
}

struct error *modifiers_apply_to_group(struct pmu_group *group, struct text letters)
{
    VECTOR_EACH(event, &group->events)
        TRY(add(group, event, letters));
    return NULL;
}
