#include "format/pprof/outlet.h"

#include "analysis/locks.h"
#include "base/clock.h"
#include "base/valid_text.h"
#include "format/pprof/value_types.h"
#include "profile/labels.h"

static struct error *make_tables(struct outlet *outlet, const struct view *view)
{
    const struct profile *profile = view->profile;
    *outlet = (struct outlet){.view = view};
    outlet->period_ns = profile->info.frequency_hz ? SECOND_NS / profile->info.frequency_hz : 0;
    outlet->strings = calloc(profile->strings.count, sizeof(*outlet->strings));
    outlet->mappings = calloc(profile->binaries.count, sizeof(*outlet->mappings));
    outlet->locations = calloc(profile->locations.count + 1, sizeof(*outlet->locations));
    outlet->subjects = calloc(profile->subjects.count, sizeof(*outlet->subjects));
    TRY_ALLOC(outlet->strings && outlet->mappings && outlet->locations && outlet->subjects);
    TRY(profile_create(&outlet->pool));
    return code_tables_init(&outlet->code);
}

struct error *outlet_init(struct outlet *outlet, const struct view *view)
{
    TRY(make_tables(outlet, view));
    TRY(outlet_sum_records(outlet));
    return outlet_list_code(outlet);
}

struct error *outlet_init_part(struct outlet *outlet, const struct part *part)
{
    TRY(make_tables(outlet, part->view));
    outlet->part = part;
    return outlet_list_part_code(outlet);
}

void outlet_deinit(struct outlet *outlet)
{
    if (outlet->pool)
        profile_destroy(outlet->pool);
    code_tables_deinit(&outlet->code);
    vector_deinit(&outlet->records);
    vector_deinit(&outlet->columns);
    free(outlet->values);
    free(outlet->strings);
    free(outlet->mappings);
    free(outlet->locations);
    free(outlet->subjects);
    index_deinit(&outlet->functions);
    buffer_deinit(&outlet->scratch);
}

uint32_t outlet_string(struct outlet *outlet, struct text text)
{
    struct buffer *valid = &outlet->scratch;
    buffer_clear(valid);
    valid_text_append(valid, text, outlet->part ? PART_MAX_STRING_BYTES : SIZE_MAX);
    uint32_t row = 0;
    CLEANUP(error_free_pointer) struct error *error = profile_intern_string(outlet->pool, buffer_text(valid), &row);
    outlet->failed |= error || valid->failed;
    return error ? 0 : row;
}

uint32_t outlet_profile_string(struct outlet *outlet, uint32_t string)
{
    if (string && !outlet->strings[string])
        outlet->strings[string] = outlet_string(outlet, outlet->view->profile->strings.items[string]);
    return outlet->strings[string];
}

static uint32_t subject_string(struct outlet *outlet, uint32_t subject)
{
    if (!outlet->subjects[subject]) {
        CLEANUP(buffer_deinit) struct buffer name = {0};
        subject_describe(outlet->view->profile, subject, &name);
        outlet->failed |= name.failed;
        outlet->subjects[subject] = outlet_string(outlet, buffer_text(&name));
    }
    return outlet->subjects[subject];
}

/* A profile that was exported before has the labels of its waits already. */
static void add_if_absent(struct outlet_label *labels, size_t *count, uint32_t key, uint32_t value)
{
    for (size_t i = 0; i < *count; i++) {
        if (labels[i].key == key)
            return;
    }
    labels[(*count)++] = (struct outlet_label){.key = key, .value = value};
}

size_t outlet_labels(struct outlet *outlet, const struct outlet_record *record,
                     struct outlet_label labels[static OUTLET_MAX_LABELS])
{
    const struct profile *profile = outlet->view->profile;
    size_t count = 0;
    LABEL_EACH(label, profile, profile->threads.items[record->thread].labels) {
        labels[count++] = (struct outlet_label){
            .key = outlet_profile_string(outlet, label->key),
            .value = label->is_number ? 0 : outlet_profile_string(outlet, label->value),
            .unit = outlet_profile_string(outlet, label->unit),
            .is_number = label->is_number,
            .number = label->is_number ? strtoll(profile_string(profile, label->value), NULL, 10) : 0,
        };
    }
    enum wait_cause cause;
    if (profile_stack_waits(profile, record->stack, &cause)) {
        uint32_t key = outlet_string(outlet, text_of(LABEL_WAIT_CAUSE));
        add_if_absent(labels, &count, key, outlet_string(outlet, text_of(wait_cause_name(cause))));
    }
    if (record->subject) {
        uint32_t key = outlet_string(outlet, text_of(LABEL_WAIT_SUBJECT));
        add_if_absent(labels, &count, key, subject_string(outlet, record->subject));
    }
    return count;
}

void outlet_put_stack(const struct outlet *outlet, struct buffer *message, uint32_t field, uint32_t stack)
{
    if (!stack)
        return;
    const struct profile_stack *stacks = outlet->view->profile->stacks.items;
    size_t opened = proto_open(message, field);
    for (size_t depth = 1; stack && !outlet_cuts_at(outlet, stack, depth); depth++, stack = stacks[stack].caller)
        proto_put_varint(message, outlet->locations[stacks[stack].location]);
    if (stack)
        proto_put_varint(message, outlet->cut_location);
    proto_close(message, opened);
}

void outlet_put_lines(const struct outlet *outlet, struct buffer *message, uint32_t field,
                      const struct code_location *location)
{
    for (size_t i = 0; i < location->line_count; i++) {
        const struct code_line *line = &outlet->code.lines.items[location->first_line + i];
        size_t opened = proto_open(message, field);
        proto_put_number(message, LINE_FUNCTION, line->function);
        proto_put_number(message, LINE_NUMBER, line->line);
        proto_put_number(message, LINE_COLUMN, line->column);
        proto_close(message, opened);
    }
}

void outlet_put_value_type(struct outlet *outlet, struct buffer *message, uint32_t field, struct text name,
                           const char *unit)
{
    size_t opened = proto_open(message, field);
    proto_put_number(message, VALUE_TYPE_NAME, outlet_string(outlet, name));
    proto_put_number(message, VALUE_TYPE_UNIT, outlet_string(outlet, text_of(unit)));
    proto_close(message, opened);
}

const char *outlet_unit_name(const struct outlet_column *column)
{
    return column->in_millionths ? MILLIONTHS : metric_unit_name(column->unit);
}

void outlet_put_strings(const struct outlet *outlet, struct buffer *message, uint32_t field)
{
    VECTOR_EACH(string, &outlet->pool->strings)
        proto_put_text(message, field, *string);
}
