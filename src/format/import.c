#include "format/import.h"

#include <math.h>

#include "analysis/view.h"
#include "base/clock.h"

struct error *import_location(struct profile *profile, struct import_frame frame, uint32_t *ret)
{
    struct profile_symbol symbol = {.line = frame.line, .column = frame.column};
    TRY(profile_intern_string(profile, frame.name, &symbol.name));
    TRY(profile_intern_string(profile, frame.file, &symbol.file));
    return profile_intern_named_location(profile, (struct profile_location){.symbol_count = 1}, &symbol, ret);
}

struct error *import_descend(struct profile *profile, uint32_t location, uint32_t *stack)
{
    return profile_intern_stack(profile, (struct profile_stack){.caller = *stack, .location = location}, stack);
}

struct error *import_descend_named(struct profile *profile, const char *name, uint32_t *stack)
{
    uint32_t location;
    TRY(import_location(profile, (struct import_frame){.name = text_of(name)}, &location));
    return import_descend(profile, location, stack);
}

struct error *import_check_depth(size_t frames)
{
    if (frames > IMPORT_MAX_FRAMES)
        return error_new("a stack has more than the limit of %d frames", IMPORT_MAX_FRAMES);
    return NULL;
}

struct error *import_check_tree(size_t nodes)
{
    if (nodes > VIEW_MAX_STACKS)
        return error_new("its call tree has more than the limit of %d nodes", VIEW_MAX_STACKS);
    return NULL;
}

struct error *import_thread(struct profile *profile, struct import_thread thread, uint32_t *ret)
{
    struct profile_thread row = {.pid = thread.pid, .tid = thread.tid};
    TRY(profile_intern_string(profile, thread.process_name, &row.process_name));
    TRY(profile_intern_string(profile, thread.thread_name, &row.thread_name));
    return profile_intern_thread(profile, row, ret);
}

struct error *import_metric(struct profile *profile, struct text name, enum metric_unit unit, uint16_t *ret)
{
    struct profile_metric metric = {.unit = unit};
    uint32_t row;
    TRY(profile_intern_string(profile, name, &metric.name));
    TRY(profile_intern_metric(profile, metric, &row));
    *ret = (uint16_t)row;
    return NULL;
}

uint32_t import_frequency_of(double period_ns)
{
    return period_ns >= MICROSECOND_NS ? (uint32_t)round(SECOND_NS / period_ns) : 0;
}

void import_find_frequency(struct profile *profile)
{
    size_t cpu = profile_find_metric(profile, METRIC_CPU), wall = profile_find_metric(profile, METRIC_WALL);
    double period_ns = 0;
    VECTOR_EACH(sample, &profile->samples) {
        if (sample->metric != cpu && sample->metric != wall)
            continue;
        double own_ns = sample->weight / (double)profile_sample_count(sample);
        if (sample->metric == wall || (period_ns != 0 && own_ns != period_ns))
            return;
        period_ns = own_ns;
    }
    profile->info.frequency_hz = import_frequency_of(period_ns);
}
