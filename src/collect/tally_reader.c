#include "collect/tally_reader.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "collect/file_name.h"
#include "collect/syscall_name.h"

#define TURN_NS (200 * MILLISECOND_NS)
#define CHECK_INTERVAL_NS (20 * MILLISECOND_NS)

enum {
    FILLING_DIVISOR = 8,
    LAST_WRITER_MILLISECONDS = 1000, /* a writer needs a microsecond, unless its CPU is taken from it */
};

void tally_reader_enable(struct tally_reader *reader, bool enabled, uint32_t launched_pid)
{
    if (!reader->memory.control)
        return;
    reader->memory.control->launched_pid = launched_pid;
    __atomic_store_n(&reader->memory.control->counting, enabled, __ATOMIC_SEQ_CST);
}

uint64_t tally_reader_patience_ns(const struct tally_reader *reader)
{
    return reader->has_syscalls ? CHECK_INTERVAL_NS : UINT64_MAX;
}

static bool is_due(const struct tally_reader *reader, uint64_t now_ns)
{
    const struct tally_use *used = &reader->memory.control->used[reader->memory.control->side];
    return now_ns >= reader->turned_ns + TURN_NS ||
           __atomic_load_n(&used->slots, __ATOMIC_RELAXED) > reader->memory.side_slots / FILLING_DIVISOR ||
           __atomic_load_n(&used->file_bytes, __ATOMIC_RELAXED) > TALLY_FILE_BYTES / FILLING_DIVISOR;
}

static void turn(struct tally_reader *reader, uint64_t now_ns)
{
    __atomic_store_n(&reader->memory.control->side, !reader->memory.control->side, __ATOMIC_SEQ_CST);
    reader->turned_ns = now_ns;
    reader->has_left_side = true;
    reader->quiet_stripes = 0;
}

/* Whoever comes to a stripe after it has been seen empty takes the new side. */
static bool writers_have_left(struct tally_reader *reader)
{
    while (reader->quiet_stripes < TALLY_STRIPES &&
           !__atomic_load_n(&reader->memory.control->stripes[reader->quiet_stripes].writers, __ATOMIC_SEQ_CST))
        reader->quiet_stripes++;
    return reader->quiet_stripes == TALLY_STRIPES;
}

static void name_file(const struct tally_files *files, uint32_t offset, char name[static FILE_NAME_BYTES])
{
    struct file_description description;
    memcpy(&description, files->bytes + MIN(offset, TALLY_FILE_BYTES), sizeof(description));
    file_name_format(&description, name);
    if (!*name)
        snprintf(name, FILE_NAME_BYTES, "(closed during the call)");
}

static struct raw_tally decode(const struct tally_reader *reader, size_t side, const struct tally_slot *slot,
                               char name[static FILE_NAME_BYTES])
{
    struct raw_tally tally = {.name = name, .count = slot->count, .total = slot->total, .largest = slot->largest};
    memcpy(tally.process_name, slot->process_name, TASK_NAME_BYTES - 1);
    enum slot_kind kind = (uint32_t)slot->owner;
    name[0] = '\0';
    if (kind == SLOT_FILE_READ || kind == SLOT_FILE_WRITE) {
        tally.kind = kind == SLOT_FILE_READ ? TALLY_FILE_READ : TALLY_FILE_WRITE;
        name_file(&reader->memory.files[side], slot->file_offset, name);
        return tally;
    }
    tally.kind = kind == SLOT_MIGRATION ? TALLY_MIGRATION : TALLY_SYSCALL;
    tally.detail = (uint32_t)slot->key;
    if (kind != SLOT_MIGRATION)
        syscall_name_format((uint32_t)(slot->key >> 32), kind == SLOT_SYSCALL_32_BIT, name);
    return tally;
}

static struct error *empty_left_side(struct tally_reader *reader, uint64_t now_ns, event_handler *handle, void *context)
{
    size_t side = !reader->memory.control->side;
    struct tally_use *used = &reader->memory.control->used[side];
    struct tally_slot *slots = reader->memory.slots + side * reader->memory.side_slots;
    for (size_t word = 0; word < reader->memory.side_slots / 64; word++) {
        for (uint64_t *bits = &used->claimed[word]; *bits; *bits &= *bits - 1) {
            struct tally_slot *slot = &slots[word * 64 + (size_t)__builtin_ctzll(*bits)];
            char name[FILE_NAME_BYTES];
            struct event event = {EVENT_TALLY, now_ns, slot->pid, (uint32_t)(slot->owner >> 32),
                                  .tally = decode(reader, side, slot, name)};
            TRY(slot->count ? handle(context, &event) : NULL);
            *slot = (struct tally_slot){0};
        }
    }
    used->slots = used->file_bytes = 0;
    reader->has_left_side = false;
    return NULL;
}

static struct error *finish_turn(struct tally_reader *reader, uint64_t now_ns, event_handler *handle, void *context)
{
    if (!reader->has_left_side)
        return NULL;
    for (int waited = 0; !writers_have_left(reader); waited++) {
        if (reader->memory.control->counting)
            return NULL;
        if (waited == LAST_WRITER_MILLISECONDS)
            break;
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND_NS}, NULL);
    }
    return empty_left_side(reader, now_ns, handle, context);
}

struct error *tally_reader_drain(struct tally_reader *reader, uint64_t now_ns, event_handler *handle, void *context)
{
    if (!reader->memory.control)
        return NULL;
    TRY(finish_turn(reader, now_ns, handle, context));
    if (reader->has_left_side || (reader->memory.control->counting && !is_due(reader, now_ns)))
        return NULL;
    turn(reader, now_ns);
    return finish_turn(reader, now_ns, handle, context);
}
