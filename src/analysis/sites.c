#include "analysis/sites.h"

#include "analysis/wait_sites.h"
#include "base/hash.h"

enum {
    MAX_SEARCHED_FRAMES = 64
};

static bool is_own(const struct view_frame *frame, const char *file)
{
    static const char *const starts[] = {"_start", "clone3", "start_thread", "execute_native_thread_routine"};
    if (frame->kind != FRAME_USER && frame->kind != FRAME_UNNAMED)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        if (strcmp(frame->name.bytes, starts[i]) == 0)
            return false;
    }
    return !frame_is_runtime(frame) && !string_starts_with(file, "/usr/include/");
}

/* Go's scheduler has no frame of the program's to point at, and all its waits and releases end in the same few. */
static bool is_go_primitive(const struct view_frame *frame)
{
    static const char *const prefixes[] = {"runtime.futex", "runtime.note", "runtime.semasleep", "runtime.semawakeup",
                                           "runtime.mPark", "runtime.lock", "runtime.unlock"};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        if (string_starts_with(frame->name.bytes, prefixes[i]))
            return true;
    }
    return false;
}

static struct error *intern_frame(struct sites *sites, struct site_frame wanted, uint32_t *ret)
{
    uint64_t hash = hash_pair((uint64_t)wanted.frame << 1 | wanted.own, (uint64_t)wanted.file << 32 | wanted.line);
    for (struct index_probe probe = index_probe(&sites->index, hash); index_next(&sites->index, &probe, ret);) {
        const struct site_frame *known = &sites->frames.items[*ret];
        if (known->frame == wanted.frame && known->file == wanted.file && known->line == wanted.line &&
            known->own == wanted.own)
            return NULL;
    }
    *ret = (uint32_t)sites->frames.count;
    wanted.bare = wanted.line ? wanted.bare : *ret;
    TRY_ALLOC(VECTOR_PUSH(&sites->frames, wanted) && index_add(&sites->index, hash, *ret));
    return NULL;
}

/* Fills in the part of `rows` that runs beside the location's part of the table's frames. */
static struct error *intern_location(struct sites *sites, const struct frame_table *table, size_t row, uint32_t *rows)
{
    const struct profile *profile = sites->view->profile;
    const struct profile_location *location = &profile->locations.items[row];
    for (size_t first = table->first_frames[row], i = first; i < table->first_frames[row + 1]; i++) {
        struct profile_symbol symbol = {0};
        if (i - first < location->symbol_count)
            symbol = profile->symbols.items[location->first_symbol + i - first];
        struct site_frame frame = {.frame = table->frames.items[i]};
        frame.own = is_own(&sites->view->frames.items[frame.frame], profile_string(profile, symbol.file));
        if (frame.own && symbol.file && symbol.line && !table->selection->lines) {
            TRY(intern_frame(sites, frame, &frame.bare));
            frame.file = symbol.file;
            frame.line = symbol.line;
        }
        TRY(intern_frame(sites, frame, &rows[i]));
    }
    return NULL;
}

static struct error *enter_frame(struct sites *sites, uint32_t row, struct site_place *place)
{
    const struct site_frame *frame = &sites->frames.items[row];
    enum frame_kind kind = sites->view->frames.items[frame->frame].kind;
    if (kind == FRAME_KERNEL && !sites->view->hides_kernel)
        place->kernel = row;
    bool is_primitive = !place->has_own && place->site && is_go_primitive(&sites->view->frames.items[frame->frame]);
    /* The library call at the end of an interpreter's frames says more than the first of them. */
    bool is_plumbing = place->has_own && sites->view->frames.items[frame->frame].role == FOLD_INTERPRETER;
    if (kind == FRAME_KERNEL || kind == FRAME_WAIT || is_primitive || is_plumbing)
        return stack_table_count_step(&sites->tree);
    TRY(stack_table_descend(&sites->tree, row, &place->path));
    if (frame->own)
        place->site = place->bare_path;
    if (frame->own || place->in_own || !place->has_own) {
        place->exact = place->path;
        TRY(stack_table_descend(&sites->tree, row, &place->site));
    }
    TRY(stack_table_descend(&sites->tree, frame->bare, &place->bare_path));
    place->truncated |= kind == FRAME_MARKER;
    if (frame->own && !place->has_own && !place->truncated)
        place->entry = row;
    place->in_own = frame->own;
    place->has_own |= frame->own;
    return NULL;
}

struct error *sites_init(struct sites *sites, const struct frame_table *table)
{
    const struct profile *profile = table->view->profile;
    *sites = (struct sites){.view = table->view};
    AUTO_FREE uint32_t *rows = calloc(table->frames.count + 1, sizeof(*rows));
    sites->places = calloc(profile->stacks.count, sizeof(*sites->places));
    TRY_ALLOC(rows && sites->places && VECTOR_PUSH(&sites->frames, (struct site_frame){0}));
    TRY(stack_table_init(&sites->tree));
    for (size_t row = 0; row < profile->locations.count; row++)
        TRY(intern_location(sites, table, row, rows));
    for (size_t row = 1; row < profile->stacks.count; row++) {
        struct profile_stack call = profile->stacks.items[row];
        sites->places[row] = sites->places[call.caller];
        for (size_t i = table->first_frames[call.location]; i < table->first_frames[call.location + 1]; i++)
            TRY(enter_frame(sites, rows[i], &sites->places[row]));
    }
    return NULL;
}

void sites_deinit(struct sites *sites)
{
    vector_deinit(&sites->frames);
    index_deinit(&sites->index);
    stack_table_deinit(&sites->tree);
    free(sites->places);
}

struct error *site_with_kernel(struct sites *sites, uint32_t stack, uint32_t *ret)
{
    struct site_place place = sites->places[stack];
    *ret = place.site;
    return place.kernel ? stack_table_descend(&sites->tree, place.kernel, ret) : NULL;
}

struct error *site_alone(struct sites *sites, uint32_t site, bool with_line, uint32_t *ret)
{
    *ret = 0;
    if (!site)
        return NULL;
    uint32_t best = site;
    for (int depth = 0; site && depth < MAX_SEARCHED_FRAMES; site = site_caller(sites, site), depth++) {
        if (!site_frame(sites, site)->own)
            continue;
        bool named = site_function(sites, site)->kind == FRAME_USER;
        if (named || !site_frame(sites, best)->own)
            best = site;
        if (named)
            break;
    }
    uint32_t row = with_line ? sites->tree.stacks.items[best].frame : site_frame(sites, best)->bare;
    return stack_table_descend(&sites->tree, row, ret);
}
