#include "analysis/frames.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/hash.h"
#include "object/demangle.h"

/* Many locations can share one huge name, so a small file could otherwise take any time. */
#define MAX_NAME_BYTES ((uint64_t)4096 * MIB)

struct error *frame_table_intern_frame(struct frame_table *table, struct view_frame wanted, uint32_t *ret)
{
    struct view *view = table->view;
    table->name_bytes += wanted.name.length;
    if (table->name_bytes > MAX_NAME_BYTES)
        return error_new("the names of its frames add up to more than the limit of %" PRIu64 " bytes", MAX_NAME_BYTES);
    uint32_t string;
    TRY(profile_intern_string(view->names, wanted.name, &string));
    wanted.name = view->names->strings.items[string];

    /* A function is one frame whatever its kind, since a source that gives only names does not tell. */
    uint64_t hash = hash_pair(string, frame_is_function(&wanted) ? FRAME_USER : wanted.kind);
    for (struct index_probe probe = index_probe(&table->index, hash); index_next(&table->index, &probe, ret);) {
        struct view_frame *known = &view->frames.items[*ret];
        bool same_role = known->kind == wanted.kind || (frame_is_function(known) && frame_is_function(&wanted));
        if (known->name.bytes != wanted.name.bytes || !same_role)
            continue;
        known->inlined &= wanted.inlined;
        if (*wanted.binary && known->binary != wanted.binary) {
            known->several_binaries |= *known->binary != 0;
            known->binary = known->several_binaries ? "" : wanted.binary;
        }
        return NULL;
    }
    *ret = (uint32_t)view->frames.count;
    TRY_ALLOC(VECTOR_PUSH(&view->frames, wanted) && index_add(&table->index, hash, *ret));
    return NULL;
}

struct error *frame_table_intern(struct frame_table *table, struct text name, enum frame_kind kind, uint32_t *ret)
{
    return frame_table_intern_frame(table, (struct view_frame){name, kind, .binary = ""}, ret);
}

struct error *frame_table_intern_task(struct frame_table *table, const struct profile_thread *thread,
                                      enum frame_kind kind, uint32_t *ret)
{
    bool is_process = kind == FRAME_PROCESS;
    uint32_t name = is_process ? thread->process_name : thread->thread_name,
             id = is_process ? thread->pid : thread->tid;
    if (name)
        return frame_table_intern(table, table->view->profile->strings.items[name], kind, ret);
    char text[32];
    snprintf(text, sizeof(text), "[%s %u]", is_process ? "pid" : "tid", id);
    *ret = NO_FRAME;
    return id ? frame_table_intern(table, text_of(text), kind, ret) : NULL;
}

/* Makes a frame of the name that has been put together, as the next one of `location`. */
static struct error *add_frame(struct frame_table *table, const struct profile_location *location, enum frame_kind kind)
{
    const struct profile *profile = table->view->profile;
    if (kind == FRAME_KERNEL && location->binary)
        buffer_append(&table->name, KERNEL_SUFFIX, strlen(KERNEL_SUFFIX));
    TRY_ALLOC(!table->name.failed);
    bool is_code = kind != FRAME_MARKER && kind != FRAME_WAIT;
    uint32_t path = is_code ? profile->binaries.items[location->binary].path : 0, frame;
    bool inlined = table->frames.count > table->first_frames[location - profile->locations.items];
    struct view_frame wanted = {buffer_text(&table->name),
                                kind,
                                .binary = profile_string(profile, path),
                                .inlined = inlined,
                                .role = fold_role_of(profile, location),
                                .place_bytes = table->place_bytes};
    TRY(frame_table_intern_frame(table, wanted, &frame));
    TRY_ALLOC(VECTOR_PUSH(&table->frames, frame));
    buffer_clear(&table->name);
    table->place_bytes = 0;
    return NULL;
}

static void append_text(struct buffer *buffer, struct text text)
{
    buffer_append(buffer, text.bytes, text.length);
}

static void append_unnamed(struct buffer *name, const struct profile *profile, const struct profile_location *location)
{
    struct text path = profile->strings.items[profile->binaries.items[location->binary].path];
    struct text file = text_of(path_base_name(path.bytes + path.length - MIN(path.length, NAME_MAX)));
    if (file.length > 2 && file.bytes[0] == '[' && file.bytes[file.length - 1] == ']')
        file = (struct text){file.bytes + 1, file.length - 2};
    if (!file.length)
        file = text_of("unknown");
    if (!location->address && profile->info.collector == COLLECTOR_IMPORT)
        buffer_printf(name, "[%.*s]", (int)file.length, file.bytes);
    else
        buffer_printf(name, "[%.*s+0x%" PRIx64 "]", (int)file.length, file.bytes, location->function_start);
}

static struct error *append_demangled(struct frame_table *table, uint32_t symbol)
{
    struct view *view = table->view;
    if (table->demangled[symbol]) {
        append_text(&table->name, view->names->strings.items[table->demangled[symbol]]);
        return NULL;
    }
    demangle_as(table->selection->demangle, profile_string(view->profile, symbol), &table->name);
    return profile_intern_string(view->names, buffer_text(&table->name), &table->demangled[symbol]);
}

static struct error *append_symbol(struct frame_table *table, const struct profile_location *location,
                                   const struct profile_symbol *symbol)
{
    const struct profile *profile = table->view->profile;
    bool is_interpreted = fold_role_of(profile, location) == FOLD_INTERPRETED;
    if (location->binary && !is_interpreted)
        TRY(append_demangled(table, symbol->name));
    else
        append_text(&table->name, profile->strings.items[symbol->name]);
    if (table->selection->lines && symbol->file && symbol->line) {
        buffer_printf(&table->name, " (%s:%" PRIu32 ")", profile_string(profile, symbol->file), symbol->line);
    } else if (is_interpreted && symbol->file) {
        size_t bare_bytes = table->name.length;
        buffer_printf(&table->name, " (%s)", profile_string(profile, symbol->file));
        table->place_bytes = (uint32_t)(table->name.length - bare_bytes);
    }
    return NULL;
}

static struct error *add_wait(struct frame_table *table, const struct profile_location *location)
{
    enum wait_cause cause = profile_location_cause(table->view->profile, location);
    append_text(&table->name, text_of(wait_cause_frame(cause)));
    TRY(add_frame(table, location, FRAME_WAIT));
    table->view->frames.items[table->frames.items[table->frames.count - 1]].cause = cause;
    return NULL;
}

static struct error *add_location(struct frame_table *table, const struct profile_location *location)
{
    const struct profile *profile = table->view->profile;
    enum location_kind kind = profile_location_kind(profile, location);
    bool kernel = profile_location_is_kernel(profile, location);
    if (kind == LOCATION_WAIT)
        return add_wait(table, location);
    if (kind != LOCATION_CODE) {
        append_text(&table->name, text_of(location_kind_marker(kind)));
        return add_frame(table, location, FRAME_MARKER);
    }
    if (!location->symbol_count) {
        append_unnamed(&table->name, profile, location);
        return add_frame(table, location, kernel ? FRAME_KERNEL : FRAME_UNNAMED);
    }
    size_t count = table->selection->no_inline ? 1 : location->symbol_count;
    for (size_t i = 0; i < count; i++) {
        TRY(append_symbol(table, location, &profile->symbols.items[location->first_symbol + i]));
        TRY(add_frame(table, location, kernel ? FRAME_KERNEL : FRAME_USER));
    }
    return NULL;
}

/* A clone starts elsewhere but is the same function, and the kernel's addresses change with each boot. */
static struct error *note_definition(struct frame_table *table, size_t row)
{
    const struct profile *profile = table->view->profile;
    struct profile_location *location = &profile->locations.items[row];
    if (!location->binary || !location->symbol_count)
        return NULL;
    if (profile->info.collector == COLLECTOR_IMPORT && location->function_start == location->address)
        return NULL; /* few formats say where a function starts */
    uint32_t frame = table->frames.items[table->first_frames[row]];
    if (table->view->frames.items[frame].kind != FRAME_USER ||
        symbol_is_clone(profile_string(profile, profile->symbols.items[location->first_symbol].name)))
        return NULL;
    uint64_t key = (uint64_t)frame << 32 | location->binary;
    const struct profile_location *known = map_get(&table->definitions, key);
    if (known)
        table->view->frames.items[frame].several_functions |= known->function_start != location->function_start;
    else
        TRY_ALLOC(map_put(&table->definitions, key, location));
    return NULL;
}

struct error *frame_table_init(struct frame_table *table, struct view *view, const struct selection *selection)
{
    const struct profile *profile = view->profile;
    *table = (struct frame_table){.view = view, .selection = selection};
    TRY_ALLOC(table->first_frames = calloc(profile->locations.count + 1, sizeof(*table->first_frames)));
    TRY_ALLOC(table->demangled = calloc(profile->strings.count, sizeof(*table->demangled)));
    for (size_t location = 0; location < profile->locations.count; location++) {
        TRY(add_location(table, &profile->locations.items[location]));
        table->first_frames[location + 1] = table->frames.count;
        TRY(note_definition(table, location));
    }
    return NULL;
}

void frame_table_deinit(struct frame_table *table)
{
    index_deinit(&table->index);
    vector_deinit(&table->frames);
    free(table->first_frames);
    free(table->demangled);
    map_deinit(&table->definitions);
    buffer_deinit(&table->name);
}
