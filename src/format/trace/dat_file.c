/* Version 6 has its parts one after another. Version 7 has them in sections, which a chain of options points to. */
#include "format/trace/dat_file.h"

#include <inttypes.h>

#include "format/trace/lanes.h"

#define MAX_SECTIONS 4096 /* that are followed; a chain of options can be a loop */

struct cursor dat_file_at(const struct dat_file *file, uint64_t offset)
{
    struct cursor cursor = cursor_of(file->contents.bytes, file->contents.length);
    cursor_bytes(&cursor, offset);
    return cursor;
}

static uint64_t offset_of(const struct dat_file *file, const struct cursor *cursor)
{
    return (uint64_t)((const char *)cursor->at - file->contents.bytes);
}

static struct error *cut_before_events(void)
{
    return error_new("this trace.dat is cut short or damaged before its first event");
}

static bool take_label(struct cursor *cursor, const char *label)
{
    size_t size = strlen(label) + 1;
    return cursor_left(cursor) >= size && memcmp(cursor->at, label, size) == 0 && cursor_bytes(cursor, size);
}

/* If the file ends before an instance's table, then any of its CPUs may have had events. */
static struct error *read_cpu_table(struct dat_file *file, struct dat_buffer *buffer)
{
    struct cursor cursor = dat_file_at(file, buffer->offset);
    if (take_label(&cursor, DAT_LABEL_LATENCY))
        return dat_refuse_latency();
    if (!take_label(&cursor, DAT_LABEL_BUFFER))
        cursor_fail(&cursor);
    buffer->first_cpu = file->cpus.count;
    buffer->cpu_count = file->cpu_count;
    if (file->cpus.count + file->cpu_count > LANES_MAX)
        return error_new("more than the limit of %d buffers of CPUs", LANES_MAX);
    for (uint32_t i = 0; i < file->cpu_count; i++) {
        struct dat_cpu cpu = {.cpu = i, .offset = cursor_u64(&cursor)};
        cpu.size = cursor_u64(&cursor);
        TRY_ALLOC(VECTOR_PUSH(&file->cpus, cursor.failed ? (struct dat_cpu){i, UINT64_MAX, 1} : cpu));
    }
    if (cursor.failed && !buffer->name.length)
        return cut_before_events();
    if (file->has_clock)
        buffer->clock = dat_chosen_clock(dat_take_text(&cursor, cursor_u64(&cursor)));
    return NULL;
}

static struct error *read_version_6(struct dat_file *file, struct cursor *cursor)
{
    for (enum dat_option part = DAT_OPTION_HEADERS; part <= DAT_OPTION_TASK_NAMES; part++)
        TRY(dat_take_part(file, part, cursor));
    file->cpu_count = cursor_u32(cursor);
    TRY_ALLOC(VECTOR_PUSH(&file->buffers, (struct dat_buffer){.page_bytes = file->page_bytes}));
    if (take_label(cursor, DAT_LABEL_OPTIONS)) {
        for (enum dat_option option; (option = cursor_u16(cursor)) != DAT_OPTION_DONE;) {
            struct cursor data = cursor_split(cursor, cursor_u32(cursor));
            if (!cursor->failed)
                TRY(dat_take_option(file, option, data));
        }
    }
    if (cursor->failed)
        return cut_before_events();
    file->buffers.items[0].offset = offset_of(file, cursor);
    VECTOR_EACH(buffer, &file->buffers)
        TRY(read_cpu_table(file, buffer));
    return NULL;
}

#define SECTION_HEADER_BYTES 16

struct section {
    enum dat_option id;
    bool is_compressed;
    struct cursor data; /* has failed if it is not all there */
};

static struct section take_section(struct cursor *cursor)
{
    struct section section = {.id = cursor_u16(cursor)};
    section.is_compressed = cursor_u16(cursor) & DAT_SECTION_COMPRESSED;
    cursor_u32(cursor); /* its name */
    section.data = cursor_split(cursor, cursor_u64(cursor));
    return section;
}

static struct error *open_section(struct dat_file *file, uint64_t offset, enum dat_option id, struct cursor *ret)
{
    /* A section that is not compressed takes a place too, so that all are counted. */
    if (file->unpacked.count >= MAX_SECTIONS)
        return error_new("more than the limit of %d sections", MAX_SECTIONS);
    TRY_ALLOC(VECTOR_PUSH(&file->unpacked, (struct buffer){0}));
    struct buffer *unpacked = &file->unpacked.items[file->unpacked.count - 1];

    struct cursor cursor = dat_file_at(file, offset);
    struct section section = take_section(&cursor);
    if (section.is_compressed)
        TRY(dat_unpack(&file->unpacker, &section.data, unpacked));
    if (section.data.failed || section.id != id)
        return error_new("the section at offset %" PRIu64 " is cut off or damaged", offset);
    *ret = section.is_compressed ? cursor_of(unpacked->bytes, unpacked->length) : section.data;
    return NULL;
}

static struct error *read_part(struct dat_file *file, enum dat_option part, uint64_t offset)
{
    struct cursor data = {0};
    TRY(open_section(file, offset, part, &data));
    TRY(dat_take_part(file, part, &data));
    return data.failed ? error_new("the section at offset %" PRIu64 " is damaged", offset) : NULL;
}

/* Replaces `*offset` by that of the next section of options, or by 0. */
static struct error *read_options(struct dat_file *file, uint64_t *offset)
{
    struct cursor options = {0};
    TRY(open_section(file, *offset, DAT_OPTION_DONE, &options));
    for (;;) {
        enum dat_option option = cursor_u16(&options);
        struct cursor data = cursor_split(&options, cursor_u32(&options));
        if (options.failed)
            return error_new("the options at offset %" PRIu64 " are damaged", *offset);
        if (option == DAT_OPTION_DONE) {
            *offset = cursor_u64(&data);
            return NULL;
        }
        if (option >= DAT_OPTION_HEADERS && option <= DAT_OPTION_TASK_NAMES)
            TRY(read_part(file, option, cursor_u64(&data)));
        else
            TRY(dat_take_option(file, option, data));
    }
}

/* Looks for the data of a buffer among the sections that follow the last options that could be read. */
static struct error *recover(struct dat_file *file, uint64_t last_options)
{
    file->is_cut = true;
    for (struct cursor cursor = dat_file_at(file, last_options); cursor_left(&cursor) >= SECTION_HEADER_BYTES;) {
        uint64_t offset = offset_of(file, &cursor);
        struct section section = take_section(&cursor);
        if (section.id == DAT_OPTION_BUFFER && file->statistics.count && file->long_bytes)
            return dat_recover_buffers(file, offset, offset + SECTION_HEADER_BYTES, section.is_compressed);
        if (section.id == DAT_OPTION_BUFFER && !file->cpus.count)
            return dat_refuse_lost_table();
    }
    return file->cpus.count ? dat_recover_buffers(file, UINT64_MAX, UINT64_MAX, true) : cut_before_events();
}

static struct error *read_version_7(struct dat_file *file, struct cursor *cursor)
{
    struct text algorithm = cursor_string(cursor);
    cursor_string(cursor); /* its version */
    uint64_t offset = cursor_u64(cursor);
    if (cursor->failed)
        return cut_before_events();
    TRY(dat_unpacker_init(&file->unpacker, algorithm, file->stored_bytes));
    for (uint64_t last = UINT64_MAX; offset && !file->is_cut;) {
        struct cursor at = dat_file_at(file, offset);
        if (take_section(&at).data.failed) {
            TRY(recover(file, last));
        } else {
            last = offset;
            TRY(read_options(file, &offset));
        }
    }
    if (!file->long_bytes)
        return cut_before_events();
    VECTOR_EACH(buffer, &file->buffers) {
        struct cursor at = dat_file_at(file, buffer->offset);
        buffer->is_compressed = take_section(&at).is_compressed;
    }
    return NULL;
}

struct error *dat_file_init(struct dat_file *file, struct text contents, uint64_t stored_bytes)
{
    *file = (struct dat_file){.contents = contents, .stored_bytes = stored_bytes};
    struct cursor cursor = dat_file_at(file, strlen(DAT_MAGIC));
    struct text version = cursor_string(&cursor);
    bool is_big_endian = cursor_u8(&cursor);
    cursor_u8(&cursor); /* the size of trace-cmd's long */
    file->page_bytes = cursor_u32(&cursor);
    if (cursor.failed)
        return cut_before_events();
    file->version = text_equal(version, text_of("6")) ? 6 : text_equal(version, text_of("7")) ? 7 : 0;
    if (!file->version)
        return error_new("this trace.dat is of version %.*s, and dwell reads 6 and 7", (int)MIN(version.length, 8),
                         version.bytes);
    if (is_big_endian)
        return error_new("this trace.dat is from a big-endian machine; dwell reads what 'trace-cmd report -t' prints "
                         "of it");
    TRY(file->version == 6 ? read_version_6(file, &cursor) : read_version_7(file, &cursor));
    if (file->buffers.count > DAT_MAX_BUFFERS)
        return error_new("more than the limit of %d instances", DAT_MAX_BUFFERS);
    if (file->cpu_count > LANES_MAX_CPUS)
        return error_new("more than the limit of %d CPUs", LANES_MAX_CPUS);
    return NULL;
}

void dat_file_deinit(struct dat_file *file)
{
    dat_unpacker_deinit(&file->unpacker);
    VECTOR_EACH(unpacked, &file->unpacked)
        buffer_deinit(unpacked);
    vector_deinit(&file->unpacked);
    vector_deinit(&file->formats);
    vector_deinit(&file->buffers);
    vector_deinit(&file->cpus);
    vector_deinit(&file->statistics);
}
