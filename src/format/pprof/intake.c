#include "format/pprof/intake.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "format/import.h"
#include "profile/labels.h"

enum {
    MAX_TYPE_NAME_BYTES = 1024
};

static size_t offset_of(const struct intake *intake, const uint8_t *at)
{
    return (size_t)((const char *)at - intake->message.bytes);
}

struct error *intake_begin(struct intake *intake, struct cursor *fields)
{
    struct cursor rest = *fields;
    const uint8_t *end;
    intake->entry = rest.at;
    struct proto_field field;
    do {
        proto_skip_others(&rest, 0);
        end = rest.at;
    } while (proto_next(&rest, &field));
    if (rest.failed) {
        struct cursor bad = {.at = end, .end = fields->end};
        bool is_cut = cursor_left(&bad) <= 2 || proto_peek(&bad, &field);
        intake->damage = error_new("offset %zu: %s", offset_of(intake, end),
                                   is_cut ? "the data ends within a field" : "these bytes are no field");
        fields->end = end;
    }
    intake->profile->info.complete = !intake->damage;
    return code_tables_init(&intake->code);
}

void intake_deinit(struct intake *intake)
{
    vector_deinit(&intake->strings);
    code_tables_deinit(&intake->code);
    free(intake->locations);
    error_free(intake->damage);
}

void intake_note(struct intake *intake, enum flaw flaw)
{
    if (!intake->flaws[flaw].count++)
        intake->flaws[flaw].first_offset = offset_of(intake, intake->entry);
}

void intake_end_entry(struct intake *intake, const struct cursor *entry)
{
    if (entry->failed)
        intake_note(intake, FLAW_ENTRY);
}

struct error *intake_finish(struct intake *intake)
{
    static const struct {
        const char *cause, *outcome;
    } descriptions[FLAW_COUNT] = {
        [FLAW_ENTRY] = {"an entry is malformed", "and was read only in part"},
        [FLAW_REFERENCE] = {"a reference leads nowhere", "so a name or a frame is unknown"},
        [FLAW_SAMPLE] = {"a sample is malformed", "and was skipped"},
        [FLAW_VALUE_COUNT] = {"a sample has the wrong number of values", "and was skipped"},
    };
    if (intake->damage && intake->named)
        return TAKE(intake->damage);
    if (intake->damage && !intake->profile->samples.count)
        return intake_lacks(intake, "samples");
    if (intake->damage)
        warnings_add(intake->warnings, "%s: %s; what comes before was read", intake->name, intake->damage->message);
    for (enum flaw flaw = FLAW_COUNT; flaw-- > 0;) {
        uint64_t count = intake->flaws[flaw].count;
        size_t offset = intake->flaws[flaw].first_offset;
        if (!count)
            continue;
        const char *cause = descriptions[flaw].cause, *outcome = descriptions[flaw].outcome;
        if (intake->named)
            return error_new("offset %zu: %s", offset, cause);
        if (!intake->profile->samples.count)
            return error_new("offset %zu: %s, %s; no samples are left", offset, cause, outcome);
        intake->profile->info.complete = false;
        if (count == 1)
            warnings_add(intake->warnings, "%s: offset %zu: %s, %s", intake->name, offset, cause, outcome);
        else
            warnings_add(intake->warnings, "%s: offset %zu: %s, %s; likewise %" PRIu64 " more", intake->name, offset,
                         cause, outcome, count - 1);
    }
    return NULL;
}

struct error *intake_over_limit(const struct intake *intake, int limit, const char *what)
{
    return error_new("offset %zu: more than the limit of %d %s", offset_of(intake, intake->entry), limit, what);
}

struct error *intake_error(const struct intake *intake, const char *cause)
{
    return error_new("offset %zu: %s", offset_of(intake, intake->entry), cause);
}

struct error *intake_lacks(const struct intake *intake, const char *what)
{
    if (intake->damage)
        return error_new("%s, and what comes before has no %s", intake->damage->message, what);
    return error_new("offset %zu: it ends, and has had no %s", intake->message.length, what);
}

struct error *intake_each(struct intake *intake, struct cursor message, uint32_t number, entry_reader *read,
                          void *reader)
{
    size_t count = 0;
    const uint8_t *at;
    for (struct proto_field field;;) {
        proto_skip_others(&message, 1U << number);
        at = message.at;
        if (!proto_next(&message, &field))
            break;
        if (field.number != number)
            continue;
        intake->entry = at;
        if (++count > INTAKE_MAX_ENTRIES)
            return intake_over_limit(intake, INTAKE_MAX_ENTRIES, "entries in a table");
        field.bytes.failed = field.wire != WIRE_BYTES;
        TRY(read(reader, field.bytes));
    }
    if (message.failed) {
        intake->entry = at ? at : intake->entry;
        intake_note(intake, FLAW_ENTRY);
    }
    return NULL;
}

struct error *intake_add_numbers(struct intake *intake, struct cursor *message, const struct proto_field *field,
                                 struct proto_numbers *numbers, enum list_kind kind)
{
    static const struct {
        enum wire_type wire;
        int limit;
        const char *what;
    } lists[] = {
        [LIST_FRAMES] = {WIRE_VARINT, IMPORT_MAX_FRAMES, "frames in a stack"},
        [LIST_VALUES] = {WIRE_VARINT, INTAKE_MAX_ENTRIES, "values in a sample"},
        [LIST_TIMESTAMPS] = {WIRE_FIXED64, INTAKE_MAX_ENTRIES, "timestamps in a sample"},
        [LIST_ATTRIBUTES] = {WIRE_VARINT, PROFILE_MAX_LABELS_PER_SET, "attributes in a list"},
    };
    enum proto_result result = proto_add_numbers(numbers, field, lists[kind].wire, (size_t)lists[kind].limit);
    TRY_ALLOC(result != PROTO_NO_MEMORY);
    if (result == PROTO_MALFORMED)
        cursor_fail(message);
    return result == PROTO_TOO_MANY ? intake_over_limit(intake, lists[kind].limit, lists[kind].what) : NULL;
}

struct error *intake_add_string(void *context, struct cursor entry)
{
    struct intake *intake = context;
    uint32_t row;
    intake_end_entry(intake, &entry);
    TRY(profile_intern_string(intake->profile, (struct text){(const char *)entry.at, cursor_left(&entry)}, &row));
    if (row && !intake->strings.count)
        return intake_error(intake, "the first string is not the empty one");
    TRY_ALLOC(VECTOR_PUSH(&intake->strings, row));
    return NULL;
}

uint32_t intake_check(struct intake *intake, uint64_t index, size_t count)
{
    if (index < count || !index)
        return (uint32_t)index;
    intake_note(intake, FLAW_REFERENCE);
    return 0;
}

uint32_t intake_string(struct intake *intake, uint64_t index)
{
    return intake_check(intake, index, intake->strings.count) ? intake->strings.items[index] : 0;
}

struct error *intake_number_string(struct intake *intake, int64_t number, uint32_t *ret)
{
    char digits[24];
    snprintf(digits, sizeof(digits), "%" PRId64, number);
    return profile_intern_string(intake->profile, text_of(digits), ret);
}

/* Some producers write -1 for a line that they do not know. */
static uint32_t position_of(uint64_t value)
{
    return value <= UINT32_MAX ? (uint32_t)value : 0;
}

struct error *intake_add_line(struct intake *intake, struct code_location *location, uint32_t function,
                              const uint64_t fields[static LINE_FIELDS])
{
    if (location->line_count == PROFILE_MAX_SYMBOLS_PER_LOCATION)
        return intake_over_limit(intake, PROFILE_MAX_SYMBOLS_PER_LOCATION, "inlined calls at one address");
    if (intake->code.lines.count == INTAKE_MAX_LINES)
        return intake_over_limit(intake, INTAKE_MAX_LINES, "lines");
    if (!location->line_count++)
        location->first_line = (uint32_t)intake->code.lines.count;
    struct code_line line = {
        .function = function, .line = position_of(fields[LINE_NUMBER]), .column = position_of(fields[LINE_COLUMN])};
    TRY_ALLOC(VECTOR_PUSH(&intake->code.lines, line));
    return NULL;
}

struct error *intake_import_code(struct intake *intake)
{
    TRY_ALLOC(intake->locations = calloc(intake->code.locations.count, sizeof(*intake->locations)));
    return code_tables_import(&intake->code, intake->profile, intake->locations);
}

struct error *intake_stack(struct intake *intake, const uint64_t *locations, size_t count, uint32_t *ret)
{
    *ret = 0;
    while (count)
        TRY(import_descend(intake->profile, intake->locations[locations[--count]], ret));
    struct error *error = import_check_tree(intake->profile->stacks.count);
    return error ? error_wrap(error, "offset %zu", offset_of(intake, intake->entry)) : NULL;
}

uint64_t intake_take_count(const struct intake *intake, struct profile_label *labels, size_t *count)
{
    const struct profile *profile = intake->profile;
    for (struct profile_label *label = labels; label < labels + *count; label++) {
        if (strcmp(profile_string(profile, label->key), LABEL_SAMPLE_COUNT) == 0) {
            double samples = strtod(profile_string(profile, label->value), NULL);
            memmove(label, label + 1, (size_t)(labels + --*count - label) * sizeof(*label));
            return samples >= 1 ? intake_repeats(samples) + 1 : 0;
        }
    }
    return 0;
}

struct error *intake_thread(struct intake *intake, const struct profile_label *labels, size_t count, uint32_t *ret)
{
    TRY(labels_intern_thread(intake->profile, labels, count, ret));
    if (intake->profile->labels.count > INTAKE_MAX_ENTRIES)
        return intake_over_limit(intake, INTAKE_MAX_ENTRIES, "labels in distinct sets");
    return NULL;
}

static void read_value_type(struct intake *intake, struct cursor message, struct text *name_ret, struct text *unit_ret)
{
    uint64_t fields[VALUE_TYPE_FIELDS];
    if (!proto_read_numbers(message, fields, VALUE_TYPE_FIELDS))
        intake_note(intake, FLAW_ENTRY);
    *name_ret = intake->profile->strings.items[intake_string(intake, fields[VALUE_TYPE_NAME])];
    *unit_ret = intake->profile->strings.items[intake_string(intake, fields[VALUE_TYPE_UNIT])];
}

struct value_type intake_value_type(struct intake *intake, struct cursor message, bool warns_of_unit)
{
    struct text name, unit;
    read_value_type(intake, message, &name, &unit);
    struct value_type type = value_type_of(name, unit);
    if (warns_of_unit && !type.unit_is_known)
        warnings_add(intake->warnings, "%s: '%.80s' is in '%.80s', a unit that dwell shows as a plain count",
                     intake->name, type.name.bytes, unit.bytes);
    return type;
}

struct error *intake_add_column(struct intake *intake, struct value_type type, struct column *ret)
{
    *ret = (struct column){.multiplier = type.multiplier, .divisor = type.divisor};
    if (type.name.length > MAX_TYPE_NAME_BYTES)
        return intake_over_limit(intake, MAX_TYPE_NAME_BYTES, "bytes in the name of a value type");
    TRY(import_metric(intake->profile, type.name, type.unit, &ret->metric));
    return ret->metric < INTAKE_MAX_VALUE_TYPES ? NULL
                                                : intake_over_limit(intake, INTAKE_MAX_VALUE_TYPES, "value types");
}

struct error *intake_name_column(struct intake *intake, const struct column *column, const struct cursor *sample_type,
                                 struct cursor period_type, size_t first_sample, uint64_t start_unix_ns)
{
    if (!intake->named)
        return NULL;
    struct named_column named = {.type = text_of(METRIC_CPU),
                                 .unit = text_of(metric_unit_name(UNIT_NANOSECONDS)),
                                 .metric = column->metric,
                                 .factor = sample_type ? column->divisor / column->multiplier : 1,
                                 .first_sample = first_sample,
                                 .end_sample = intake->profile->samples.count,
                                 .start_unix_ns = start_unix_ns};
    if (sample_type)
        read_value_type(intake, *sample_type, &named.type, &named.unit);
    read_value_type(intake, period_type, &named.period_type, &named.period_unit);
    TRY_ALLOC(VECTOR_PUSH(&intake->named->columns, named));
    return NULL;
}

double intake_cpu_period(struct intake *intake, struct cursor period_type, uint64_t period)
{
    struct value_type type = intake_value_type(intake, period_type, false);
    bool is_cpu = type.unit == UNIT_NANOSECONDS && text_equal(type.name, text_of(METRIC_CPU));
    return is_cpu && (int64_t)period > 0 ? (double)period * type.multiplier : 0;
}

struct error *intake_add_value(struct intake *intake, struct profile_sample *sample, const struct column *column,
                               uint64_t value)
{
    if (!value)
        return NULL;
    if (intake->profile->samples.count == INTAKE_MAX_VALUES)
        return intake_over_limit(intake, INTAKE_MAX_VALUES, "values");
    sample->metric = column->metric;
    sample->weight = (double)(int64_t)value * column->multiplier / column->divisor;
    TRY(profile_add_sample(intake->profile, *sample));
    sample->flags |= SAMPLE_DERIVED;
    return NULL;
}

uint64_t intake_repeats(double count)
{
    return (uint64_t)fmin(fmax(round(fabs(count)), 1), 0x1p53) - 1;
}
