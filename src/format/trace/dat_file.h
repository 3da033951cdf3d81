/* What a trace.dat of either version holds, apart from its events. The texts point into the file or into `unpacked`. */
#pragma once

#include "base/cursor.h"
#include "format/trace/dat_layout.h"
#include "format/trace/dat_unpack.h"

#define DAT_MAX_BUFFERS 1024

struct dat_format {
    struct text system, description;
};

/* Where one CPU's pages are. Neither number has been checked against the size of the file. */
struct dat_cpu {
    uint32_t cpu;
    uint64_t offset, size;
};

/* The top-level ring buffer, whose name is empty, or an instance. */
struct dat_buffer {
    struct text name, clock;
    uint64_t offset; /* of its table of CPUs in version 6, of its section in version 7 */
    uint32_t page_bytes;
    bool is_compressed;
    size_t first_cpu, cpu_count; /* in the file's `cpus` */
};

/* The kernel's counts of events for one CPU of a buffer. */
struct dat_statistics {
    struct text buffer;
    uint64_t cpu, read, overwritten, dropped;
};

struct dat_file {
    struct text contents;
    uint64_t stored_bytes; /* as input_stored_bytes() */
    unsigned version;
    uint32_t page_bytes, cpu_count;
    size_t long_bytes; /* the kernel's */
    struct dat_unpacker unpacker;
    VECTOR(struct buffer) unpacked;

    VECTOR(struct dat_format) formats;
    struct text kallsyms, printk_formats, task_names, processes, uname, writer, clock;
    bool has_clock;
    bool is_cut; /* before its last options */
    VECTOR(struct dat_buffer) buffers;
    VECTOR(struct dat_cpu) cpus;
    VECTOR(struct dat_statistics) statistics;
    struct text statistics_buffer; /* that the next ones are for */

    uint32_t tsc_multiplier, tsc_shift; /* from ticks to nanoseconds, unless the first is 0 */
    uint64_t offset_ns;                 /* to add to every time; it may wrap around */
    bool has_date;                      /* times then count from 1970 */
};

/* `file` must be deinitialised even on failure. */
MUST_CHECK struct error *dat_file_init(struct dat_file *file, struct text contents, uint64_t stored_bytes);
void dat_file_deinit(struct dat_file *file);

/* A cursor from an offset to the end of the file. It has failed if the offset is past that. */
struct cursor dat_file_at(const struct dat_file *file, uint64_t offset);

/* The rest is for the files that read the parts. */

/* Takes a part such as DAT_OPTION_KALLSYMS, which both versions lay out alike. */
MUST_CHECK struct error *dat_take_part(struct dat_file *file, enum dat_option part, struct cursor *cursor);

/* Takes the data of an option that does not point to a part. */
MUST_CHECK struct error *dat_take_option(struct dat_file *file, enum dat_option option, struct cursor data);

/* Adds the buffers that only the statistics know of. The first has the section at `offset`. */
MUST_CHECK struct error *dat_recover_buffers(struct dat_file *file, uint64_t offset, uint64_t data_offset,
                                             bool is_compressed);
NEW_ERROR struct error *dat_refuse_lost_table(void);

/* The chosen one of "local [mono] boot". */
struct text dat_chosen_clock(struct text clocks);

NEW_ERROR struct error *dat_refuse_latency(void);

static inline struct text dat_take_text(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    return bytes ? (struct text){(const char *)bytes, size} : text_of("");
}
