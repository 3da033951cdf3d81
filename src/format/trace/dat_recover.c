/*
 * Version 7 says where each CPU's data is only after that data, so a file that is cut has lost its table. But the
 * kernel's statistics come first and tell which CPUs had events, and how many. Compressed data tells where it ends.
 */
#include "collect/ring_page.h"
#include "format/trace/dat_file.h"

static bool is_listed(const struct dat_file *file, struct text name)
{
    VECTOR_EACH(buffer, &file->buffers) {
        if (text_equal(buffer->name, name))
            return true;
    }
    return false;
}

/* The size of the chunks at an offset, or 0 if they are not all there. */
static uint64_t measure_chunks(const struct dat_file *file, uint64_t offset)
{
    struct cursor cursor = dat_file_at(file, offset);
    size_t left = cursor_left(&cursor);
    for (uint32_t count = cursor_u32(&cursor); count && !cursor.failed; count--)
        cursor_bytes(&cursor, (uint64_t)cursor_u32(&cursor) + sizeof(uint32_t));
    return cursor.failed ? 0 : left - cursor_left(&cursor);
}

/* Likewise for the pages that hold so many events. If time runs back before that, the count was not of these pages. */
static uint64_t measure_pages(const struct dat_file *file, uint64_t offset, uint64_t events, bool *is_sure)
{
    struct cursor cursor = dat_file_at(file, offset);
    uint64_t size = 0;
    for (uint64_t time = 0; events; size += file->page_bytes) {
        struct ring_page page = ring_page_open(dat_take_text(&cursor, file->page_bytes), file->long_bytes);
        if (cursor.failed)
            return 0;
        *is_sure = !page.is_damaged && page.time >= time;
        for (struct text record; *is_sure && ring_page_next(&page, &record); events--)
            *is_sure = events > 0;
        if (!*is_sure)
            return 0;
        time = page.time;
    }
    return size;
}

struct error *dat_recover_buffers(struct dat_file *file, uint64_t offset, uint64_t data_offset, bool is_compressed)
{
    struct dat_buffer *buffer = NULL;
    VECTOR_EACH(statistics, &file->statistics) {
        if (!buffer || !text_equal(buffer->name, statistics->buffer)) {
            if (file->buffers.count >= DAT_MAX_BUFFERS || is_listed(file, statistics->buffer))
                continue;
            if (buffer)
                data_offset = UINT64_MAX; /* the buffers that come later are gone altogether */
            TRY_ALLOC(VECTOR_PUSH(&file->buffers, (struct dat_buffer){.name = statistics->buffer,
                                                                      .offset = offset,
                                                                      .page_bytes = file->page_bytes,
                                                                      .first_cpu = file->cpus.count}));
            buffer = &file->buffers.items[file->buffers.count - 1];
        }
        if (!statistics->read)
            continue;
        if (data_offset < file->contents.length && file->page_bytes)
            data_offset += (file->page_bytes - data_offset % file->page_bytes) % file->page_bytes;
        bool is_sure = true;
        uint64_t size = is_compressed ? measure_chunks(file, data_offset)
                                      : measure_pages(file, data_offset, statistics->read, &is_sure);
        if (!is_sure)
            return dat_refuse_lost_table();
        struct dat_cpu cpu = {(uint32_t)MIN(statistics->cpu, UINT32_MAX), data_offset, size ? size : UINT64_MAX};
        TRY_ALLOC(VECTOR_PUSH(&file->cpus, cpu));
        buffer->cpu_count++;
        data_offset = size ? data_offset + size : UINT64_MAX;
    }
    return NULL;
}

struct error *dat_refuse_lost_table(void)
{
    return error_new(
        "this trace.dat is cut short, and has lost the table at its end that says which data is of which CPU");
}
