/*
 * Version 7 says where each CPU's data is only after that data, so a file that is cut has lost its table. But the
 * kernel's statistics come first and tell which CPUs had events, and compressed data tells where it ends.
 */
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

struct error *dat_recover_buffers(struct dat_file *file, uint64_t offset, uint64_t data_offset)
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
        struct dat_cpu cpu = {.cpu = (uint32_t)MIN(statistics->cpu, UINT32_MAX), .offset = data_offset, .size = 1};
        TRY_ALLOC(VECTOR_PUSH(&file->cpus, cpu));
        buffer->cpu_count++;
        uint64_t size = measure_chunks(file, data_offset);
        data_offset = size ? data_offset + size : UINT64_MAX;
    }
    return NULL;
}
