#include "format/import.h"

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
