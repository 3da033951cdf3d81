#include "format/perf_data/features.h"

#include <stdio.h>

#include "base/hash.h"
#include "format/perf_data/perf_data.h"

enum {
    EVENT_NAME_LIMIT_BYTES = 1024,
    COMMAND_LINE_LIMIT_BYTES = 200,
};

static struct text text_in(struct cursor bytes)
{
    size_t size = cursor_left(&bytes);
    return size ? (struct text){(const char *)bytes.at, strnlen((const char *)bytes.at, size)} : text_of("");
}

static struct cursor read_string(struct cursor *section)
{
    return cursor_split(section, cursor_u32(section));
}

static void read_name(struct cursor section, char ret[DATA_NAME_BYTES])
{
    struct text name = text_in(read_string(&section));
    snprintf(ret, DATA_NAME_BYTES, "%.*s", (int)MIN(name.length, DATA_NAME_BYTES - 1), name.bytes);
}

struct error *data_event_rename(struct data_event *event, struct cursor name)
{
    struct text text = text_in(name);
    if (!text.length)
        return NULL;
    free(event->name);
    TRY_ALLOC(event->name = strndup(text.bytes, MIN(text.length, EVENT_NAME_LIMIT_BYTES)));
    return NULL;
}

static struct error *read_event_names(struct data_header *header, struct cursor section)
{
    uint32_t count = cursor_u32(&section), attribute_bytes = cursor_u32(&section);
    for (size_t row = 0; row < MIN(count, header->events.count) && !section.failed; row++) {
        cursor_bytes(&section, attribute_bytes);
        uint64_t id_count = cursor_u32(&section);
        struct cursor name = read_string(&section), ids = cursor_split(&section, id_count * sizeof(uint64_t));
        struct data_event *event = id_count ? data_header_event(header, cursor_u64(&ids)) : &header->events.items[row];
        if (event && !section.failed)
            TRY(data_event_rename(event, name));
    }
    return NULL;
}

static void read_command_line(struct buffer *line, struct cursor section)
{
    buffer_clear(line);
    for (uint32_t left = cursor_u32(&section); left && line->length < COMMAND_LINE_LIMIT_BYTES; left--) {
        struct text word = text_in(read_string(&section));
        if (section.failed || line->failed)
            return;
        buffer_printf(line, "%s%.*s", line->length ? " " : "", (int)MIN(word.length, COMMAND_LINE_LIMIT_BYTES),
                      word.bytes);
        if (!line->length)
            return;
    }
}

/* Before perf 5.10, a shorter id was filled up with zeroes. Linkers also write ids of 8 and of 16 bytes. */
static size_t guess_id_size(const uint8_t *id)
{
    size_t size = DATA_BUILD_ID_BYTES;
    while (size && !id[size - 1])
        size--;
    return !size ? 0 : size <= 8 ? 8 : size <= 16 ? 16 : DATA_BUILD_ID_BYTES;
}

static struct error *add_build(struct data_header *header, uint16_t misc, struct cursor entry)
{
    cursor_u32(&entry); /* the machine */
    const uint8_t *id = cursor_bytes(&entry, DATA_BUILD_ID_BYTES + sizeof(uint32_t));
    struct text path = text_in(entry);
    if (!id || (misc & PERF_RECORD_MISC_CPUMODE_MASK) >= PERF_RECORD_MISC_GUEST_KERNEL)
        return NULL;
    struct stated_build stated = {0};
    data_build_id_format(id, misc & DATA_MISC_BUILD_ID_SIZE ? id[DATA_BUILD_ID_BYTES] : guess_id_size(id), stated.id);
    if (!*stated.id)
        return NULL;
    /* Where perf has found the kernel's ELF file, it lists that. */
    bool in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    if (in_kernel && memmem(path.bytes, path.length, "vmlinux", strlen("vmlinux")))
        path = text_of(DATA_KERNEL_PATH);

    uint64_t key = hash_bytes(path.bytes, path.length);
    struct stated_build *known = map_get(&header->builds, key);
    if (known) {
        known->is_ambiguous |= strcmp(known->id, stated.id) != 0;
        return NULL;
    }
    AUTO_FREE struct stated_build *build = malloc(sizeof(*build));
    TRY_ALLOC(build && map_put(&header->builds, key, build));
    *TAKE(build) = stated;
    return NULL;
}

static struct error *read_build_ids(struct data_header *header, struct cursor section)
{
    while (cursor_left(&section)) {
        struct perf_event_header entry;
        cursor_copy(&section, &entry, sizeof(entry));
        TRY(add_build(header, entry.misc, cursor_split(&section, entry.size - sizeof(entry))));
    }
    return NULL;
}

/* Moves past the next `marker`. */
static void skip_past(struct cursor *text, const char *marker)
{
    const uint8_t *found = cursor_left(text) ? memmem(text->at, cursor_left(text), marker, strlen(marker)) : NULL;
    cursor_bytes(text, found ? (size_t)(found - text->at) + strlen(marker) : SIZE_MAX);
}

/* 0 if there is none. */
static uint64_t number_after(struct cursor text, const char *marker)
{
    skip_past(&text, marker);
    uint64_t number = 0;
    for (uint8_t digit; (digit = (uint8_t)(cursor_u8(&text) - '0')) <= 9;)
        number = number * 10 + digit;
    return number;
}

/* The tracing data holds the text of each tracepoint's `format` file, and that is all that is needed of it. */
static void read_scheduler_formats(struct scheduler_formats *scheduler, struct cursor section)
{
    static const char *const wakings[] = {"name: sched_waking\n", "name: sched_wakeup\n"};
    struct cursor format = section;
    skip_past(&format, "name: sched_switch\n");
    scheduler->switch_id = number_after(format, "ID: ");
    scheduler->prev_pid_at = number_after(format, " prev_pid;\toffset:");
    scheduler->prev_state_at = number_after(format, " prev_state;\toffset:");
    scheduler->next_pid_at = number_after(format, " next_pid;\toffset:");
    for (size_t i = 0; i < ARRAY_SIZE(wakings); i++) {
        format = section;
        skip_past(&format, wakings[i]);
        scheduler->wakings[i].id = number_after(format, "ID: ");
        scheduler->wakings[i].pid_at = number_after(format, " pid;\toffset:");
    }
}

static void read_clock(struct data_header *header, struct cursor section)
{
    cursor_u64(&section); /* the version, and which clock */
    uint64_t unix_ns = cursor_u64(&section), clock_ns = cursor_u64(&section);
    header->unix_offset_ns = section.failed ? 0 : unix_ns - clock_ns;
}

struct error *data_feature_read(struct data_header *header, uint64_t feature, struct cursor section)
{
    if (feature == FEATURE_DIRECTORY)
        return error_new(PERF_DATA_FOLDER_REFUSAL);
    if (feature == FEATURE_BUILD_IDS)
        return read_build_ids(header, section);
    if (feature == FEATURE_EVENT_NAMES)
        return read_event_names(header, section);
    if (feature == FEATURE_TRACING_DATA)
        read_scheduler_formats(&header->scheduler, section);
    else if (feature == FEATURE_HOST_NAME)
        read_name(section, header->host_name);
    else if (feature == FEATURE_KERNEL_RELEASE)
        read_name(section, header->kernel_release);
    else if (feature == FEATURE_ARCHITECTURE)
        read_name(section, header->architecture);
    else if (feature == FEATURE_COMMAND_LINE)
        read_command_line(&header->command_line, section);
    else if (feature == FEATURE_CLOCK)
        read_clock(header, section);
    return NULL;
}
