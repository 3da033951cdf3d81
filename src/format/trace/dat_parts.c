/* The parts and options that versions 6 and 7 have in common. */
#include "base/clock.h"
#include "format/trace/dat_file.h"
#include "format/trace/lanes.h"
#include "format/trace/scan.h"

#define MAX_FORMATS 65536

static struct error *take_headers(struct dat_file *file, struct cursor *cursor)
{
    bool is_named = text_equal(cursor_string(cursor), text_of("header_page"));
    struct text page = dat_take_text(cursor, cursor_u64(cursor));
    is_named &= text_equal(cursor_string(cursor), text_of("header_event"));
    cursor_bytes(cursor, cursor_u64(cursor));
    if (cursor->failed)
        return NULL;

    /* The size at the start of the file is that of trace-cmd's own long, which need not be the kernel's. */
    uint64_t size;
    if (!is_named || !scan_past(&page, " commit;") || !scan_past(&page, "size:") || !scan_number(&page, 10, &size) ||
        (size != sizeof(uint32_t) && size != sizeof(uint64_t)))
        return error_new("its description of the ring buffer's pages is damaged, or from before Linux 2.6.31");
    file->long_bytes = size;
    return NULL;
}

static struct error *take_formats(struct dat_file *file, struct text system, struct cursor *cursor)
{
    for (uint32_t count = cursor_u32(cursor); count && !cursor->failed; count--) {
        if (file->formats.count >= MAX_FORMATS)
            return error_new("more than the limit of %d kinds of event", MAX_FORMATS);
        struct text description = dat_take_text(cursor, cursor_u64(cursor));
        TRY_ALLOC(VECTOR_PUSH(&file->formats, (struct dat_format){system, description}));
    }
    return NULL;
}

struct error *dat_take_part(struct dat_file *file, enum dat_option part, struct cursor *cursor)
{
    switch (part) {
    case DAT_OPTION_HEADERS:
        return take_headers(file, cursor);
    case DAT_OPTION_FTRACE_FORMATS:
        return take_formats(file, text_of("ftrace"), cursor);
    case DAT_OPTION_EVENT_FORMATS:
        for (uint32_t count = cursor_u32(cursor); count && !cursor->failed; count--)
            TRY(take_formats(file, cursor_string(cursor), cursor));
        return NULL;
    case DAT_OPTION_KALLSYMS:
        file->kallsyms = dat_take_text(cursor, cursor_u32(cursor));
        return NULL;
    case DAT_OPTION_PRINTK:
        file->printk_formats = dat_take_text(cursor, cursor_u32(cursor));
        return NULL;
    default:
        file->task_names = dat_take_text(cursor, cursor_u64(cursor));
        return NULL;
    }
}

static bool find_count(struct text text, const char *label, uint64_t *ret)
{
    *ret = 0;
    return scan_past(&text, label) && scan_number(&text, 10, ret);
}

static struct error *take_statistics(struct dat_file *file, struct text text)
{
    if (scan_prefix(&text, "\nBuffer: "))
        file->statistics_buffer = scan_until(&text, '\n');
    struct dat_statistics statistics = {.buffer = file->statistics_buffer};
    if (!find_count(text, "CPU: ", &statistics.cpu) || file->statistics.count >= LANES_MAX)
        return NULL;
    uint64_t nested;
    find_count(text, "\nread events: ", &statistics.read);
    find_count(text, "\noverrun: ", &statistics.overwritten);
    find_count(text, "\ndropped events: ", &statistics.dropped);
    find_count(text, "\ncommit overrun: ", &nested); /* dropped in interrupts that filled the whole buffer */
    statistics.dropped = add_counts(statistics.dropped, nested);
    TRY_ALLOC(VECTOR_PUSH(&file->statistics, statistics));
    return NULL;
}

static struct error *take_buffer(struct dat_file *file, struct cursor *data)
{
    struct dat_buffer buffer = {.offset = cursor_u64(data), .page_bytes = file->page_bytes};
    buffer.name = cursor_string(data);
    if (file->version >= 7) {
        buffer.clock = cursor_string(data);
        buffer.page_bytes = cursor_u32(data);
        buffer.first_cpu = file->cpus.count;
        buffer.cpu_count = cursor_u32(data);
    }
    for (size_t i = 0; i < buffer.cpu_count && !data->failed; i++) {
        struct dat_cpu cpu = {.cpu = cursor_u32(data)};
        cpu.offset = cursor_u64(data);
        cpu.size = cursor_u64(data);
        TRY_ALLOC(VECTOR_PUSH(&file->cpus, cpu));
    }
    if (data->failed)
        return error_new("the description of one of its buffers is damaged");
    TRY_ALLOC(VECTOR_PUSH(&file->buffers, buffer));
    return NULL;
}

struct text dat_chosen_clock(struct text clocks)
{
    return scan_past(&clocks, "[") ? scan_until(&clocks, ']') : text_of("");
}

struct error *dat_refuse_latency(void)
{
    return error_new("this trace.dat is in the latency format, which holds text in place of events; dwell reads what "
                     "'trace-cmd report' prints of it");
}

struct error *dat_take_option(struct dat_file *file, enum dat_option option, struct cursor data)
{
    struct text rest = {(const char *)data.at, cursor_left(&data)}, text = scan_until(&rest, '\0');
    uint64_t number;
    switch (option) {
    case DAT_OPTION_DATE:
    case DAT_OPTION_OFFSET:
        if (scan_integer(&text, &number))
            file->offset_ns += option == DAT_OPTION_DATE ? number * MICROSECOND_NS : number;
        file->has_date |= option == DAT_OPTION_DATE;
        break;
    case DAT_OPTION_CPU_STATISTICS:
        return take_statistics(file, text);
    case DAT_OPTION_BUFFER:
        return take_buffer(file, &data);
    case DAT_OPTION_CLOCK:
        file->has_clock = true;
        file->clock = dat_chosen_clock(text);
        break;
    case DAT_OPTION_UNAME:
        file->uname = text;
        break;
    case DAT_OPTION_VERSION:
        file->writer = text;
        break;
    case DAT_OPTION_CPU_COUNT:
        if (cursor_left(&data) > sizeof(uint64_t))
            file->processes = text;
        else if (file->version >= 7) /* the tables of version 6 go by the count before the options */
            file->cpu_count = cursor_u32(&data);
        break;
    case DAT_OPTION_PROCESSES:
        file->processes = text;
        break;
    case DAT_OPTION_TSC_TO_NS:
        file->tsc_multiplier = cursor_u32(&data);
        file->tsc_shift = cursor_u32(&data) % 64;
        break;
    case DAT_OPTION_LATENCY:
        return dat_refuse_latency();
    default:
        break;
    }
    return NULL;
}
