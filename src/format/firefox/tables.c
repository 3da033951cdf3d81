#include "format/firefox/tables.h"

#include "analysis/frames.h"
#include "base/hash.h"

#define EMPTY_STACK "[no stack]"

struct error *firefox_tables_init(struct firefox_tables *tables, const struct view *view)
{
    const struct profile *profile = view->profile;
    *tables = (struct firefox_tables){
        .view = view,
        .stack_rows = calloc(profile->stacks.count, sizeof(uint32_t)),
        .location_frames = calloc(profile->locations.count + 1, sizeof(uint32_t)),
        .binary_rows = calloc(profile->binaries.count, sizeof(uint32_t)),
        .file_rows = calloc(profile->strings.count, sizeof(uint32_t)),
    };
    TRY_ALLOC(tables->stack_rows && tables->location_frames && tables->binary_rows && tables->file_rows);
    TRY(profile_create(&tables->strings));
    return source_functions_init(&tables->source_functions, view, true);
}

void firefox_tables_deinit(struct firefox_tables *tables)
{
    profile_destroy_pointer(&tables->strings);
    vector_deinit(&tables->stacks);
    vector_deinit(&tables->frames);
    vector_deinit(&tables->functions);
    vector_deinit(&tables->symbols);
    vector_deinit(&tables->libraries);
    vector_deinit(&tables->sources);
    free(tables->stack_rows);
    free(tables->location_frames);
    free(tables->binary_rows);
    free(tables->file_rows);
    source_functions_deinit(&tables->source_functions);
    vector_deinit(&tables->function_rows);
    index_deinit(&tables->symbol_index);
    vector_deinit(&tables->path);
}

/* Here and below, a row plus 1 that is 0 gives FIREFOX_NULL. */
static struct error *find_library(struct firefox_tables *tables, uint32_t binary, uint32_t *ret)
{
    const struct profile *profile = tables->view->profile;
    if (binary && !tables->binary_rows[binary]) {
        struct firefox_library library = {.binary = binary};
        const char *name = path_base_name(profile_string(profile, profile->binaries.items[binary].path));
        TRY(profile_intern_string(tables->strings, text_of(name), &library.name));
        TRY_ALLOC(VECTOR_PUSH(&tables->libraries, library));
        tables->binary_rows[binary] = (uint32_t)tables->libraries.count;
    }
    *ret = tables->binary_rows[binary] - 1;
    return NULL;
}

static struct error *find_source(struct firefox_tables *tables, uint32_t file, uint32_t *ret)
{
    if (file && !tables->file_rows[file]) {
        uint32_t name;
        TRY(profile_intern_string(tables->strings, tables->view->profile->strings.items[file], &name));
        TRY_ALLOC(VECTOR_PUSH(&tables->sources, name));
        tables->file_rows[file] = (uint32_t)tables->sources.count;
    }
    *ret = tables->file_rows[file] - 1;
    return NULL;
}

static struct error *find_function(struct firefox_tables *tables, uint32_t source_function, uint32_t *ret)
{
    if (source_function == tables->function_rows.count) {
        struct source_function from = tables->source_functions.all.items[source_function];
        struct firefox_function function;
        TRY(profile_intern_string(tables->strings, frame_bare_name(&tables->view->frames.items[from.frame]),
                                  &function.name));
        TRY(find_library(tables, from.binary, &function.library));
        TRY(find_source(tables, from.file, &function.source));
        TRY_ALLOC(VECTOR_PUSH(&tables->function_rows, (uint32_t)tables->functions.count));
        TRY_ALLOC(VECTOR_PUSH(&tables->functions, function));
    }
    *ret = tables->function_rows.items[source_function];
    return NULL;
}

static struct error *intern_symbol(struct firefox_tables *tables, struct firefox_symbol wanted, uint32_t *ret)
{
    struct index *index = &tables->symbol_index;
    uint64_t hash = hash_pair((uint64_t)wanted.library << 32 | wanted.address, wanted.name);
    for (struct index_probe probe = index_probe(index, hash); index_next(index, &probe, ret);)
        if (memcmp(&tables->symbols.items[*ret], &wanted, sizeof(wanted)) == 0)
            return NULL;
    *ret = (uint32_t)tables->symbols.count;
    TRY_ALLOC(VECTOR_PUSH(&tables->symbols, wanted) && index_add(index, hash, *ret));
    return NULL;
}

static enum firefox_category category_of(const struct view_frame *frame)
{
    switch (frame->kind) {
    case FRAME_KERNEL:
        return CATEGORY_KERNEL;
    case FRAME_WAIT:
        return CATEGORY_FIRST_WAIT + (frame->cause < CAUSE_COUNT ? frame->cause : CAUSE_OTHER);
    case FRAME_MARKER:
        return CATEGORY_OTHER;
    default:
        return CATEGORY_USER;
    }
}

/* The frames of one location are consecutive rows, and share its address and the symbol of its outermost function. */
static struct error *add_frames(struct firefox_tables *tables, uint32_t row)
{
    const struct profile_location *location = &tables->view->profile->locations.items[row];
    size_t count;
    const uint32_t *shown = view_location_frames(tables->view, row, &count);
    uint32_t flags = tables->view->profile->binaries.items[location->binary].flags;
    bool is_placed = location->binary && !(flags & (BINARY_UNREADABLE | BINARY_UNPLACED | BINARY_NAMES_ONLY));
    /* The reader keeps addresses in 32 signed bits, so the kernel's do not fit. */
    bool has_address = is_placed && location->kind == LOCATION_CODE && location->address &&
                       location->address <= INT32_MAX && location->function_start <= location->address;
    struct firefox_frame frame = {.address = has_address ? (uint32_t)location->address : FIREFOX_NULL,
                                  .native_symbol = FIREFOX_NULL};
    tables->location_frames[row] = (uint32_t)tables->frames.count + 1;
    for (; frame.inline_depth < count; frame.inline_depth++) {
        struct source_place place;
        TRY(source_functions_find(&tables->source_functions, row, frame.inline_depth, &place));
        TRY(find_function(tables, place.function, &frame.function));
        struct firefox_function function = tables->functions.items[frame.function];
        struct firefox_symbol symbol = {
            .library = function.library, .address = (uint32_t)location->function_start, .name = function.name};
        if (has_address && !frame.inline_depth)
            TRY(intern_symbol(tables, symbol, &frame.native_symbol));
        bool has_line = place.line && place.file == tables->source_functions.all.items[place.function].file;
        frame.line = has_line ? place.line : FIREFOX_NULL;
        frame.column = has_line && place.column ? place.column : FIREFOX_NULL;
        frame.category = category_of(&tables->view->frames.items[shown[frame.inline_depth]]);
        TRY_ALLOC(VECTOR_PUSH(&tables->frames, frame));
    }
    return NULL;
}

static struct error *descend(struct firefox_tables *tables, uint32_t frame, uint32_t *stack)
{
    if (tables->stacks.count >= VIEW_MAX_STEPS)
        return error_new("more than the limit of %d stacks", VIEW_MAX_STEPS);
    TRY_ALLOC(VECTOR_PUSH(&tables->stacks, (struct firefox_stack){.prefix = *stack, .frame = frame}));
    *stack = (uint32_t)tables->stacks.count - 1;
    return NULL;
}

static struct error *find_stand_in(struct firefox_tables *tables, bool for_kernel, uint32_t *ret)
{
    if (!tables->stand_ins[for_kernel]) {
        struct firefox_function function = {.library = FIREFOX_NULL, .source = FIREFOX_NULL};
        struct firefox_frame frame = {
            .address = FIREFOX_NULL,
            .category = for_kernel ? CATEGORY_KERNEL : CATEGORY_OTHER,
            .function = (uint32_t)tables->functions.count,
            .native_symbol = FIREFOX_NULL,
            .line = FIREFOX_NULL,
            .column = FIREFOX_NULL,
        };
        uint32_t stack = FIREFOX_NULL;
        TRY(profile_intern_string(tables->strings, text_of(for_kernel ? HIDDEN_KERNEL : EMPTY_STACK), &function.name));
        TRY_ALLOC(VECTOR_PUSH(&tables->functions, function) && VECTOR_PUSH(&tables->frames, frame));
        TRY(descend(tables, (uint32_t)tables->frames.count - 1, &stack));
        tables->stand_ins[for_kernel] = stack + 1;
    }
    *ret = tables->stand_ins[for_kernel] - 1;
    return NULL;
}

/* Adds a stack whose caller is there. One that is hidden whole gets the stand-in, which only a wait may follow. */
static struct error *add_call(struct firefox_tables *tables, uint32_t row)
{
    const struct view *view = tables->view;
    struct profile_stack call = view->profile->stacks.items[row];
    uint32_t stack = tables->stack_rows[call.caller] - 1;
    size_t count;
    const uint32_t *shown = view_location_frames(view, call.location, &count);
    enum frame_kind kind = view->frames.items[shown[0]].kind;
    if (kind == FRAME_KERNEL && view->hides_kernel) {
        count = 0;
        if (stack == FIREFOX_NULL)
            TRY(find_stand_in(tables, true, &stack));
    } else if (kind != FRAME_WAIT && stack + 1 == tables->stand_ins[true]) {
        stack = FIREFOX_NULL;
    }
    if (count && !tables->location_frames[call.location])
        TRY(add_frames(tables, call.location));
    for (uint32_t depth = 0; depth < count; depth++)
        TRY(descend(tables, tables->location_frames[call.location] - 1 + depth, &stack));
    tables->stack_rows[row] = stack + 1;
    return NULL;
}

struct error *firefox_tables_stack(struct firefox_tables *tables, uint32_t stack, uint32_t *ret)
{
    if (!stack)
        return find_stand_in(tables, false, ret);
    const struct profile *profile = tables->view->profile;
    for (uint32_t row = stack; row && !tables->stack_rows[row]; row = profile->stacks.items[row].caller)
        TRY_ALLOC(VECTOR_PUSH(&tables->path, row));
    while (tables->path.count)
        TRY(add_call(tables, tables->path.items[--tables->path.count]));
    *ret = tables->stack_rows[stack] - 1;
    return NULL;
}
