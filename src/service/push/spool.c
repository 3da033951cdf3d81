#include "service/push/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "service/push/segment.h"
#include "service/push/spool_file.h"
#include "service/push/spool_folder.h"

enum {
    BLOCK_BYTES = 4 * KIB,
    LEAST_FILES = 16, /* in a full spool, which makes room a file at a time */
};

struct spool {
    char *path;
    int fd;
    uint64_t max_bytes, next_sequence;
    VECTOR(struct spool_file) files; /* oldest first */
    struct spool_state state;
};

static void release_slot(struct spool *spool, struct spool_file *file, struct spool_slot *slot)
{
    spool->state.bodies--;
    spool->state.bytes -= slot->size;
    spool_file_set_state(file, slot, SLOT_GONE);
}

static void evict_from(struct spool *spool, struct spool_file *file, uint64_t offset)
{
    VECTOR_EACH(slot, &file->slots) {
        if (slot->state != SLOT_GONE && slot->offset >= offset) {
            release_slot(spool, file, slot);
            spool->state.evicted++;
        }
    }
}

static void remove_file(struct spool *spool, struct spool_file *file)
{
    evict_from(spool, file, 0);
    unlinkat(spool->fd, segment_name_of(file->sequence).text, 0);
    spool_file_deinit(file);
    memmove(file, file + 1, (size_t)(spool->files.items + --spool->files.count - file) * sizeof(*file));
}

/* The file that is being appended to is kept, so that a flush need not sync the folder as well. */
static void remove_if_spent(struct spool *spool, struct spool_file *file)
{
    if (spool_file_is_spent(file) && (file->is_closed || !file->disk_bytes))
        remove_file(spool, file);
}

static uint64_t whole_blocks(uint64_t bytes)
{
    return (bytes + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static void make_room(struct spool *spool)
{
    uint64_t bytes = 0;
    VECTOR_EACH(file, &spool->files)
        bytes += whole_blocks(spool_file_bytes(file));
    while (bytes > spool->max_bytes) {
        bytes -= whole_blocks(spool_file_bytes(spool->files.items));
        remove_file(spool, spool->files.items);
    }
}

static struct error *load_file(struct spool *spool, uint64_t sequence)
{
    TRY_ALLOC(VECTOR_PUSH(&spool->files, (struct spool_file){.sequence = sequence}));
    struct spool_file *file = &spool->files.items[spool->files.count - 1];
    TRY(error_wrap(spool_file_load(file, spool->fd, &spool->state.damaged), "%s", segment_name_of(sequence).text));
    spool->next_sequence = sequence + 1;
    spool->state.bodies += file->slots.count;
    VECTOR_EACH(slot, &file->slots)
        spool->state.bytes += slot->size;
    remove_if_spent(spool, file);
    return NULL;
}

struct error *spool_open(const char *path, uint64_t max_bytes, struct spool **ret)
{
    CLEANUP(spool_close_pointer) struct spool *spool = malloc(sizeof(*spool));
    TRY_ALLOC(spool);
    *spool = (struct spool){.path = strdup(path), .fd = -1, .max_bytes = max_bytes};
    TRY_ALLOC(spool->path);
    TRY(spool_folder_open(path, &spool->fd));
    CLEANUP(vector_deinit) struct segment_sequences sequences = {0};
    TRY(error_wrap(spool_folder_list(spool->fd, &sequences), "%s", path));
    VECTOR_EACH(sequence, &sequences.list)
        TRY(error_wrap(load_file(spool, *sequence), "%s", path));
    make_room(spool);
    *ret = TAKE(spool);
    return NULL;
}

void spool_close(struct spool *spool)
{
    VECTOR_EACH(file, &spool->files) {
        if (file->slots.count && spool_file_is_spent(file))
            unlinkat(spool->fd, segment_name_of(file->sequence).text, 0);
        spool_file_deinit(file);
    }
    if (spool->fd >= 0)
        futimens(spool->fd, NULL); /* from now on, spool_folder_sweep() counts its age */
    close_descriptor(&spool->fd);
    vector_deinit(&spool->files);
    free(spool->path);
    free(spool);
}

static uint64_t memory_bytes(const struct spool *spool)
{
    uint64_t bytes = 0;
    VECTOR_EACH(file, &spool->files)
        bytes += file->tail.length;
    return bytes;
}

/* What is on the disk is never given up for this: another program would take the room. */
static void bound_memory(struct spool *spool)
{
    while (memory_bytes(spool) > SPOOL_MAX_MEMORY_BYTES) {
        struct spool_file *file = spool->files.items;
        while (!file->tail.length)
            file++;
        evict_from(spool, file, file->disk_bytes);
        buffer_deinit(&file->tail);
        file->tail = (struct buffer){0};
        file->is_closed = true;
        remove_if_spent(spool, file);
    }
}

static struct error *write_file(struct spool *spool, struct spool_file *file)
{
    int code = spool_file_write(file, spool->fd);
    if (code == ENOENT) { /* someone has removed the folder */
        int fd = -1;
        TRY(spool_folder_open(spool->path, &fd));
        close(spool->fd);
        spool->fd = fd;
        code = spool_file_write(file, spool->fd);
    }
    return code ? error_system(code, "cannot write to %s", spool->path) : NULL;
}

struct error *spool_flush(struct spool *spool)
{
    struct error *error = NULL;
    VECTOR_EACH(file, &spool->files) {
        if (file->tail.length && !error)
            error = write_file(spool, file);
    }
    bound_memory(spool);
    return error;
}

/* Closes the last file if it has no room. */
static bool needs_new_file(struct spool *spool, size_t record_bytes)
{
    if (!spool->files.count)
        return true;
    struct spool_file *last = &spool->files.items[spool->files.count - 1];
    uint64_t full_bytes = MIN(MAX(spool->max_bytes / LEAST_FILES, BLOCK_BYTES), SPOOL_FILE_FULL_BYTES);
    if (!last->is_closed && spool_file_bytes(last) + record_bytes <= full_bytes)
        return false;
    last->is_closed = true;
    remove_if_spent(spool, last);
    return true;
}

struct error *spool_add(struct spool *spool, struct text body)
{
    if (body.length > RECORD_MAX_BODY_BYTES)
        return error_new("a request is larger than the limit of %d bytes", RECORD_MAX_BODY_BYTES);
    if (whole_blocks(SEGMENT_HEADER_BYTES + RECORD_HEADER_BYTES + body.length) > spool->max_bytes) {
        spool->state.evicted++;
        return NULL;
    }
    if (needs_new_file(spool, RECORD_HEADER_BYTES + body.length))
        TRY_ALLOC(VECTOR_PUSH(&spool->files, (struct spool_file){.sequence = spool->next_sequence++}));
    TRY(spool_file_append(&spool->files.items[spool->files.count - 1], body));
    spool->state.bodies++;
    spool->state.bytes += RECORD_HEADER_BYTES + body.length;
    make_room(spool);
    if (memory_bytes(spool) > SPOOL_MAX_MEMORY_BYTES)
        error_free(spool_flush(spool)); /* the caller's own flush will meet it again */
    return NULL;
}

bool spool_take(struct spool *spool, bool newest, struct spool_ticket *ret)
{
    for (size_t i = 0; i < spool->files.count; i++) {
        struct spool_file *file = &spool->files.items[newest ? spool->files.count - 1 - i : i];
        for (size_t j = 0; file->counts[SLOT_WAITING] && j < file->slots.count; j++) {
            size_t row = newest ? file->slots.count - 1 - j : j;
            if (file->slots.items[row].state == SLOT_WAITING) {
                spool_file_set_state(file, &file->slots.items[row], SLOT_TAKEN);
                *ret = (struct spool_ticket){file->sequence, (uint32_t)row};
                return true;
            }
        }
    }
    return false;
}

/* NULL if it has gone. */
static struct spool_slot *find_slot(struct spool *spool, struct spool_ticket ticket, struct spool_file **file_ret)
{
    VECTOR_EACH(file, &spool->files) {
        *file_ret = file;
        if (file->sequence == ticket.sequence && file->slots.items[ticket.row].state != SLOT_GONE)
            return &file->slots.items[ticket.row];
    }
    return NULL;
}

void spool_give_back(struct spool *spool, struct spool_ticket ticket)
{
    struct spool_file *file;
    struct spool_slot *slot = find_slot(spool, ticket, &file);
    if (slot)
        spool_file_set_state(file, slot, SLOT_WAITING);
}

struct error *spool_read(struct spool *spool, struct spool_ticket ticket, struct buffer *body)
{
    struct spool_file *file;
    struct spool_slot *slot = find_slot(spool, ticket, &file);
    int code = slot ? spool_file_read(file, spool->fd, slot, body) : ESTALE;
    if (code == ESTALE)
        spool->state.damaged += spool_remove(spool, ticket);
    return code ? error_system(code, "cannot read from %s", spool->path) : NULL;
}

bool spool_remove(struct spool *spool, struct spool_ticket ticket)
{
    struct spool_file *file;
    struct spool_slot *slot = find_slot(spool, ticket, &file);
    if (!slot)
        return false;
    spool_file_mark_done(file, spool->fd, slot);
    release_slot(spool, file, slot);
    remove_if_spent(spool, file);
    return true;
}

struct spool_state spool_state(const struct spool *spool)
{
    return spool->state;
}
