#include "format/trace/dat_names.h"

#include "base/search.h"
#include "format/trace/scan.h"

/* "Linux HOST RELEASE MACHINE" */
static struct error *take_uname(struct text uname, struct profile *profile)
{
    scan_until(&uname, ' ');
    scan_until(&uname, ' ');
    TRY(profile_intern_string(profile, scan_until(&uname, ' '), &profile->info.kernel_release));
    return profile_intern_string(profile, scan_until(&uname, ' '), &profile->info.architecture);
}

struct error *dat_describe_recording(const struct dat_file *file, struct profile *profile)
{
    struct text notes = file->writer;
    if (scan_prefix(&notes, DAT_WRITER)) {
        profile->trace->is_partial |= scan_past(&notes, DAT_WRITER_PARTIAL);
        if (scan_past(&notes, DAT_WRITER_SCHEDULER))
            TRY(profile_intern_string(profile, notes, &profile->trace->scheduler));
    }
    return file->uname.length ? take_uname(file->uname, profile) : NULL;
}

static bool scan_tid(struct text *line, uint32_t *ret)
{
    uint64_t tid;
    bool is_valid = scan_number(line, 10, &tid) && tid && tid <= INT32_MAX;
    *ret = (uint32_t)tid;
    return is_valid;
}

struct error *dat_name_tasks(const struct dat_file *file, struct profile *profile)
{
    uint32_t tid, pid;
    for (struct text rest = file->task_names; rest.length;) {
        struct text line = scan_until(&rest, '\n');
        if (scan_tid(&line, &tid) && scan_prefix(&line, " ") && !text_equal(line, text_of("<...>")))
            TRY(trace_name_task(profile, tid, 0, line));
    }
    for (struct text rest = file->processes; rest.length;) {
        struct text line = scan_until(&rest, '\n');
        if (scan_tid(&line, &tid) && scan_prefix(&line, " ") && scan_tid(&line, &pid))
            TRY(trace_name_task(profile, tid, pid, text_of("")));
    }
    return NULL;
}

struct symbol {
    uint64_t address;
    struct text name;
    bool is_used;
};

typedef VECTOR(struct symbol) symbol_vector;

/* Of several names for an address, the file's first comes last, where a search ends. */
static int compare_symbols(const void *a, const void *b)
{
    const struct symbol *first = a, *second = b;
    int order = COMPARE(first->address, second->address);
    return order ? order : COMPARE(second->name.bytes, first->name.bytes);
}

/* "ffffffffc0a01000 t amdgpu_irq\t[amdgpu]" */
static struct error *read_symbols(struct text kallsyms, symbol_vector *symbols)
{
    while (kallsyms.length) {
        struct text line = scan_until(&kallsyms, '\n');
        struct symbol symbol = {0};
        if (!scan_number(&line, 16, &symbol.address) || !symbol.address || !scan_prefix(&line, " "))
            continue;
        struct text kind = scan_until(&line, ' ');
        symbol.name = scan_until(&line, '\t');
        bool is_absolute = text_equal(kind, text_of("A")) || text_equal(kind, text_of("a"));
        if (symbol.name.length && !is_absolute && symbol.name.bytes[0] != '$') /* Arm marks code and data so */
            TRY_ALLOC(VECTOR_PUSH(symbols, symbol));
    }
    VECTOR_SORT(symbols, compare_symbols);
    return NULL;
}

static void use_address(symbol_vector *symbols, uint64_t address)
{
    size_t count = VECTOR_COUNT_UP_TO(symbols, address, address);
    if (count)
        symbols->items[count - 1].is_used = true;
}

/* Many are declared as longs, and a stack as an array of them, so any long of such an event may be an address. */
static void use_record(symbol_vector *symbols, const struct trace_type *type, struct text record, size_t long_bytes)
{
    size_t first_array = record.length; /* a stack goes on past its declared end */
    VECTOR_EACH(field, &type->fields) {
        if (field->kind == TRACE_FIELD_ARRAY && field->place == TRACE_FIELD_INLINE)
            first_array = MIN(first_array, field->offset);
        else if (field->size >= long_bytes && trace_field_is_inside(field, record))
            use_address(symbols, trace_field_number(field, record));
    }
    for (size_t at = first_array; at + long_bytes <= record.length; at += long_bytes) {
        uint64_t address = 0;
        memcpy(&address, record.bytes + at, long_bytes);
        use_address(symbols, address);
    }
}

struct error *dat_name_functions(const struct dat_file *file, struct profile *profile)
{
    struct trace *trace = profile->trace;
    bool has_any = false;
    VECTOR_EACH(type, &trace->types)
        has_any |= type->points_to_code;
    if (!has_any)
        return NULL;

    CLEANUP(vector_deinit) symbol_vector symbols = {0};
    TRY(read_symbols(file->kallsyms, &symbols));
    VECTOR_EACH(event, &trace->events) {
        if (trace->types.items[event->type].points_to_code)
            use_record(&symbols, &trace->types.items[event->type], trace_record(trace, event), file->long_bytes);
    }
    VECTOR_EACH(symbol, &symbols) {
        if (!symbol->is_used)
            continue;
        struct trace_symbol kept = {.address = symbol->address};
        if (!text_starts_with(symbol->name, "0x")) /* as dwell writes an address that has no name */
            TRY(profile_intern_string(profile, symbol->name, &kept.name));
        TRY_ALLOC(VECTOR_PUSH(&trace->symbols, kept));
    }
    return NULL;
}
