#include "format/trace/dat_write.h"

#include <inttypes.h>

#include "analysis/view.h"
#include "format/trace/dat_layout.h"
#include "format/trace/dat_pages.h"
#include "format/trace/lanes.h"
#include "format/trace/scan.h"

/* trace-cmd takes a "bprint" of the system "ftrace" to hold a format's address and arguments, not their text. */
#define PRINTK_SYSTEM "trace_printk"
#define UNKNOWN_SYSTEM "unknown"

/* It also names no address past the last symbol, so one more follows. */
#define END_SYMBOL_DISTANCE_BYTES (64 * KIB)

struct dat_writer {
    const struct profile *profile;
    const struct trace *trace;
    struct dat_packer packer;
    struct buffer out;
};

static void dat_writer_deinit(struct dat_writer *writer)
{
    buffer_deinit(&writer->out);
    dat_packer_deinit(&writer->packer);
}

static void put_number(struct buffer *out, uint64_t value, size_t size)
{
    buffer_append(out, &value, size);
}

static void put_string(struct buffer *out, const char *string)
{
    buffer_append(out, string, strlen(string) + 1);
}

/* A number that is filled in once what follows it has been put. */
struct blank {
    size_t offset, size;
};

static struct blank put_blank(struct buffer *out, size_t size)
{
    put_number(out, 0, size);
    return (struct blank){out->length - size, size};
}

static void fill_in(struct buffer *out, struct blank blank, uint64_t value)
{
    if (!out->failed)
        memcpy(out->bytes + blank.offset, &value, blank.size);
}

static void fill_in_size(struct buffer *out, struct blank blank)
{
    fill_in(out, blank, out->length - blank.offset - blank.size);
}

static void put_headers(struct dat_writer *writer)
{
    struct buffer *out = &writer->out;
    put_string(out, DAT_MAGIC "6");
    put_number(out, 0, sizeof(uint8_t)); /* little-endian */
    put_number(out, writer->packer.long_bytes, sizeof(uint8_t));
    put_number(out, writer->packer.page_bytes, sizeof(uint32_t));

    size_t data_offset = sizeof(uint64_t) + writer->packer.long_bytes;
    put_string(out, "header_page");
    struct blank size = put_blank(out, sizeof(uint64_t));
    buffer_printf(out,
                  "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                  "\tfield: local_t commit;\toffset:8;\tsize:%zu;\tsigned:1;\n"
                  "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
                  "\tfield: char data;\toffset:%zu;\tsize:%zu;\tsigned:1;\n",
                  writer->packer.long_bytes, data_offset, writer->packer.page_bytes - data_offset);
    fill_in_size(out, size);
    put_string(out, "header_event");
    size = put_blank(out, sizeof(uint64_t));
    buffer_printf(out, "\ttype_len : 5 bits\n\ttime_delta : 27 bits\n\tarray : 32 bits\n");
    fill_in_size(out, size);
}

static const char *system_of(const struct trace_type *type)
{
    bool is_printk = strcmp(type->name, "bprint") == 0 || strcmp(type->name, "bputs") == 0;
    if (is_printk && strcmp(type->system, "ftrace") == 0)
        return PRINTK_SYSTEM;
    return *type->system ? type->system : UNKNOWN_SYSTEM;
}

static void put_description(struct dat_writer *writer, size_t type)
{
    struct text whole = text_of(writer->trace->types.items[type].description), rest = whole;
    struct blank size = put_blank(&writer->out, sizeof(uint64_t));
    if (scan_past(&rest, "\nID:")) {
        buffer_append(&writer->out, whole.bytes, whole.length - rest.length);
        buffer_printf(&writer->out, " %u\n", dat_type_id(type));
        scan_until(&rest, '\n');
    }
    buffer_append(&writer->out, rest.bytes, rest.length);
    fill_in_size(&writer->out, size);
}

/* No reader minds a system that comes more than once, so each event has one of its own. */
static void put_descriptions(struct dat_writer *writer, bool of_ftrace)
{
    struct blank blank = put_blank(&writer->out, sizeof(uint32_t));
    size_t count = 0;
    for (size_t i = 0; i < writer->trace->types.count; i++) {
        const char *system = system_of(&writer->trace->types.items[i]);
        if ((strcmp(system, "ftrace") == 0) != of_ftrace)
            continue;
        if (!of_ftrace) {
            put_string(&writer->out, system);
            put_number(&writer->out, 1, sizeof(uint32_t));
        }
        put_description(writer, i);
        count++;
    }
    fill_in(&writer->out, blank, count);
}

/* A name is the rest of its line. */
static void put_name(struct dat_writer *writer, uint32_t name)
{
    for (const char *at = profile_string(writer->profile, name); *at; at++)
        buffer_append(&writer->out, *at == '\n' ? " " : at, 1);
    buffer_append(&writer->out, "\n", 1);
}

static void put_names(struct dat_writer *writer)
{
    const struct trace *trace = writer->trace;
    struct buffer *out = &writer->out;
    struct blank size = put_blank(out, sizeof(uint32_t));
    uint64_t last = 0;
    VECTOR_EACH(symbol, &trace->symbols) {
        buffer_printf(out, "%016" PRIx64 " t ", last = symbol->address);
        if (!symbol->name) /* without a line, readers would take it for part of the function before it */
            buffer_printf(out, "0x%" PRIx64, symbol->address);
        put_name(writer, symbol->name);
    }
    if (last)
        buffer_printf(out, "%016" PRIx64 " t _end\n", add_counts(last, END_SYMBOL_DISTANCE_BYTES));
    fill_in_size(out, size);

    put_number(out, 0, sizeof(uint32_t)); /* trace_printk()'s formats */

    /* Readers give up at a line without a name. */
    size = put_blank(out, sizeof(uint64_t));
    VECTOR_EACH(task, &trace->tasks) {
        const char *name = profile_string(writer->profile, task->name);
        if (task->tid && name[strspn(name, " \t\n\v\f\r")]) {
            buffer_printf(out, "%" PRIu32 " ", task->tid);
            put_name(writer, task->name);
        }
    }
    fill_in_size(out, size);
}

static struct blank begin_option(struct buffer *out, enum dat_option option)
{
    put_number(out, option, sizeof(uint16_t));
    return put_blank(out, sizeof(uint32_t));
}

static void end_option(struct buffer *out, struct blank size)
{
    put_string(out, "");
    fill_in_size(out, size);
}

/* gpuvis hides all that comes before the first event of a CPU with an overrun, so only a gap there counts as one. */
static void put_statistics(struct dat_writer *writer, uint32_t cpu)
{
    const struct dat_pages *pages = &writer->packer.cpus[cpu];
    bool begins_late = pages->gap_count && pages->event_count &&
                       pages->gaps->range.until_ns <= writer->trace->events.items[*pages->events].time_ns;
    struct blank size = begin_option(&writer->out, DAT_OPTION_CPU_STATISTICS);
    buffer_printf(&writer->out,
                  "CPU: %" PRIu32 "\nentries: 0\noverrun: %" PRIu64 "\ncommit overrun: 0\ndropped events: 0\n"
                  "read events: %zu\n",
                  cpu, begins_late ? pages->gaps->lost_events : 0, pages->event_count);
    end_option(&writer->out, size);
}

/* The times are in nanoseconds by now, which readers would not expect of these two clocks. */
static const char *clock_of(const struct dat_writer *writer)
{
    const char *clock = profile_string(writer->profile, writer->trace->clock);
    return strcmp(clock, "uptime") == 0 || strcmp(clock, "tsc2nsec") == 0 ? "local" : clock;
}

static void put_version(struct dat_writer *writer)
{
    const struct trace *trace = writer->trace;
    struct blank size = begin_option(&writer->out, DAT_OPTION_VERSION);
    buffer_printf(&writer->out, DAT_WRITER DWELL_VERSION "%s%s%s", trace->is_partial ? DAT_WRITER_PARTIAL : "",
                  trace->scheduler ? DAT_WRITER_SCHEDULER : "", profile_string(writer->profile, trace->scheduler));
    end_option(&writer->out, size);
}

static void put_processes(struct dat_writer *writer)
{
    struct buffer *out = &writer->out;
    bool has_processes = false;
    struct blank size = {0};
    VECTOR_EACH(task, &writer->trace->tasks) {
        if (!task->tid || !task->pid)
            continue;
        if (!has_processes)
            size = begin_option(out, DAT_OPTION_PROCESSES);
        has_processes = true;
        buffer_printf(out, "%" PRIu32 " %" PRIu32 "\n", task->tid, task->pid);
    }
    if (has_processes)
        end_option(out, size);
}

static void put_options(struct dat_writer *writer)
{
    const struct profile *profile = writer->profile;
    struct buffer *out = &writer->out;
    put_string(out, DAT_LABEL_OPTIONS);
    for (uint32_t cpu = 0; cpu < writer->trace->cpu_count; cpu++)
        put_statistics(writer, cpu);
    if (writer->trace->clock) {
        struct blank size = begin_option(out, DAT_OPTION_CLOCK);
        buffer_printf(out, "[%s]\n", clock_of(writer));
        end_option(out, size);
    }
    if (profile->info.kernel_release) {
        struct blank size = begin_option(out, DAT_OPTION_UNAME);
        buffer_printf(out, "Linux (none) %s %s", profile_string(profile, profile->info.kernel_release),
                      profile_string(profile, profile->info.architecture));
        end_option(out, size);
    }
    put_version(writer);
    put_processes(writer);
    put_number(out, DAT_OPTION_DONE, sizeof(uint16_t));
}

/* The output may be a pipe, so the pages are packed once to be counted, and again to be written. */
static void put_cpu_table(struct dat_writer *writer, char *page)
{
    struct buffer *out = &writer->out;
    put_string(out, DAT_LABEL_BUFFER);
    size_t table = out->length;
    for (size_t i = 0; i < 2 * (size_t)writer->trace->cpu_count; i++)
        put_blank(out, sizeof(uint64_t));
    if (writer->trace->clock) {
        struct blank size = put_blank(out, sizeof(uint64_t));
        buffer_printf(out, "[%s]\n", clock_of(writer));
        fill_in_size(out, size);
    }
    buffer_append(out, page, -out->length % writer->packer.page_bytes);

    uint64_t offset = out->length;
    for (uint32_t cpu = 0; cpu < writer->trace->cpu_count; cpu++, table += 2 * sizeof(uint64_t)) {
        uint64_t size = 0;
        for (struct dat_pages pages = writer->packer.cpus[cpu]; dat_pages_next(&pages, page);)
            size += writer->packer.page_bytes;
        fill_in(out, (struct blank){table, sizeof(uint64_t)}, offset);
        fill_in(out, (struct blank){table + sizeof(uint64_t), sizeof(uint64_t)}, size);
        offset += size;
    }
}

struct error *dat_write(const struct view *view, const struct format_output *output)
{
    const struct trace *trace = view->profile->trace;
    if (!trace || !trace->cpu_count)
        return error_new("trace.dat holds tracepoints, and this profile has none ('dwell trace' records them)");
    CLEANUP(dat_writer_deinit) struct dat_writer writer = {.profile = view->profile, .trace = trace};
    TRY(dat_packer_init(&writer.packer, trace));
    AUTO_FREE char *page = calloc(1, writer.packer.page_bytes);
    TRY_ALLOC(page);
    put_headers(&writer);
    put_descriptions(&writer, true);
    put_descriptions(&writer, false);
    put_names(&writer);
    put_number(&writer.out, trace->cpu_count, sizeof(uint32_t));
    put_options(&writer);
    put_cpu_table(&writer, page);
    for (uint32_t cpu = 0; cpu < trace->cpu_count; cpu++) {
        while (dat_pages_next(&writer.packer.cpus[cpu], page)) {
            buffer_append(&writer.out, page, writer.packer.page_bytes);
            TRY(format_flush_if_full(output, &writer.out));
        }
    }
    if (view->profile->samples.count)
        FORMAT_NOTE(output, "trace.dat holds only the tracepoints: samples and waits are left out");
    return format_flush(output, &writer.out);
}
