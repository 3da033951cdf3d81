/* The mappings, functions and locations that the records use. */
#include "base/hash.h"
#include "format/pprof/outlet.h"

/* Where a file is said to be mapped whose addresses are offsets: pprof takes a start of 0 for something else. */
#define OFFSETS_BASE ((uint64_t)1 << 32)

static struct code_mapping mapping_of(const struct profile_binary *binary)
{
    if (binary->flags & BINARY_KERNEL)
        return (struct code_mapping){
            .start = KERNEL_HALF_START, .limit = UINT64_MAX, .offset = KERNEL_HALF_START, .is_kernel = true};
    if (binary->flags & BINARY_UNPLACED)
        return (struct code_mapping){
            .start = OFFSETS_BASE, .limit = OFFSETS_BASE + binary->mapped_bytes, .offset = binary->mapped_offset};
    if (binary->flags & BINARY_UNREADABLE && binary->build_id)
        return (struct code_mapping){.start = OFFSETS_BASE, .limit = UINT64_MAX};
    return (struct code_mapping){.limit = UINT64_MAX};
}

static struct error *add_mapping(struct outlet *outlet, uint32_t row)
{
    if (!row || outlet->mappings[row])
        return NULL;
    const struct profile_binary *binary = &outlet->view->profile->binaries.items[row];
    struct code_mapping mapping = mapping_of(binary);
    mapping.path = outlet_profile_string(outlet, binary->path);
    mapping.build_id = outlet_profile_string(outlet, binary->build_id);
    outlet->mappings[row] = (uint32_t)outlet->code.mappings.count;
    TRY_ALLOC(VECTOR_PUSH(&outlet->code.mappings, mapping));
    return NULL;
}

static struct error *add_line(struct outlet *outlet, struct code_function function, const struct profile_symbol *symbol)
{
    struct code_tables *code = &outlet->code;
    struct code_line line = {.line = symbol->line, .column = symbol->column};
    uint64_t hash = hash_bytes(&function, sizeof(function));
    struct index_probe probe = index_probe(&outlet->functions, hash);
    for (uint32_t row; !line.function && index_next(&outlet->functions, &probe, &row);)
        line.function = memcmp(&code->functions.items[row], &function, sizeof(function)) == 0 ? row : 0;
    if (!line.function) {
        line.function = (uint32_t)code->functions.count;
        TRY_ALLOC(VECTOR_PUSH(&code->functions, function) && index_add(&outlet->functions, hash, line.function));
    }
    TRY_ALLOC(VECTOR_PUSH(&code->lines, line));
    return NULL;
}

/*
 * Code without a name gets dwell's for it, if that knows more than the address: where the function starts. In a part it
 * always does, since Pyroscope would leave out the frame, or the whole sample.
 */
static struct error *add_lines(struct outlet *outlet, uint32_t row, struct code_mapping *mapping)
{
    const struct view *view = outlet->view;
    const struct profile_location *location = &view->profile->locations.items[row];
    bool is_code = location->kind == LOCATION_CODE, is_named = is_code && location->symbol_count;
    if (is_code && !is_named && !outlet->part && (location->function_start == location->address || !location->binary))
        return NULL;
    size_t count;
    const uint32_t *frames = view_location_frames(view, row, &count);
    while (count--) {
        const struct view_frame *frame = &view->frames.items[frames[count]];
        struct profile_symbol symbol =
            is_named ? view->profile->symbols.items[location->first_symbol + count] : (struct profile_symbol){0};
        struct text name = frame_bare_name(frame);
        name.length -= mapping->is_kernel && text_ends_with(name, KERNEL_SUFFIX) ? strlen(KERNEL_SUFFIX) : 0;
        struct code_function function = {.name = outlet_string(outlet, name)};
        function.system_name = location->binary ? outlet_profile_string(outlet, symbol.name) : 0;
        function.file = outlet_profile_string(outlet, symbol.file);
        TRY(add_line(outlet, function, &symbol));
        mapping->has_functions |= is_named || outlet->part;
        mapping->has_lines |= symbol.line != 0;
    }
    return NULL;
}

static struct error *add_location(struct outlet *outlet, uint32_t row)
{
    struct code_tables *code = &outlet->code;
    const struct profile_location *from = &outlet->view->profile->locations.items[row];
    bool is_code = from->kind == LOCATION_CODE;
    TRY(is_code ? add_mapping(outlet, from->binary) : NULL);
    struct code_location location = {.mapping = is_code ? outlet->mappings[from->binary] : 0,
                                     .first_line = (uint32_t)code->lines.count};
    struct code_mapping *mapping = &code->mappings.items[location.mapping];
    uint64_t bias = mapping->start == mapping->limit ? 0 : mapping->start - mapping->offset;
    location.address = is_code ? from->address + bias : 0;
    location.is_kernel = mapping->is_kernel;
    TRY(add_lines(outlet, row, mapping));
    location.line_count = (uint32_t)code->lines.count - location.first_line;
    outlet->locations[row] = (uint32_t)code->locations.count;
    TRY_ALLOC(VECTOR_PUSH(&code->locations, location));
    return NULL;
}

static bool looks_like_program(const struct profile *profile, uint32_t row)
{
    const struct profile_binary *binary = &profile->binaries.items[row];
    const char *path = profile_string(profile, binary->path);
    return row && !(binary->flags & BINARY_KERNEL) && path[0] != '[' && !strstr(path_base_name(path), ".so");
}

/* pprof takes the first mapping for the program's, and names the profile after it. */
static struct error *add_main_mapping(struct outlet *outlet, const uint64_t *uses)
{
    const struct profile *profile = outlet->view->profile;
    AUTO_FREE uint64_t *binaries = calloc(profile->binaries.count, sizeof(*binaries));
    TRY_ALLOC(binaries);
    for (size_t row = 1; row < profile->stacks.count; row++) {
        const struct profile_location *location = &profile->locations.items[profile->stacks.items[row].location];
        binaries[location->binary] += location->kind == LOCATION_CODE ? uses[row] : 0;
    }
    uint32_t best = binaries[0] = 0;
    for (uint32_t row = 1; row < profile->binaries.count; row++)
        best = binaries[row] > binaries[best] && looks_like_program(profile, row) ? row : best;
    return add_mapping(outlet, best);
}

struct error *outlet_list_code(struct outlet *outlet)
{
    const struct profile *profile = outlet->view->profile;
    AUTO_FREE uint64_t *uses = calloc(profile->stacks.count, sizeof(*uses)); /* by how many records */
    TRY_ALLOC(uses);
    VECTOR_EACH(record, &outlet->records)
        uses[record->stack]++;
    uint64_t frames = 0;
    for (size_t row = profile->stacks.count - 1; row > 0; row--) {
        uses[profile->stacks.items[row].caller] += uses[row];
        frames += uses[row];
    }
    if (frames > VIEW_MAX_STEPS)
        return error_new("its stacks add up to more than the limit of %d frames; select a part of it", VIEW_MAX_STEPS);
    TRY(add_main_mapping(outlet, uses));
    for (size_t row = 1; row < profile->stacks.count; row++) {
        uint32_t location = profile->stacks.items[row].location;
        if (uses[row] && !outlet->locations[location])
            TRY(add_location(outlet, location));
    }
    return NULL;
}

static struct error *add_cut_location(struct outlet *outlet)
{
    struct code_tables *code = &outlet->code;
    struct code_location location = {.first_line = (uint32_t)code->lines.count, .line_count = 1};
    struct code_function function = {.name = outlet_string(outlet, text_of(location_kind_marker(LOCATION_TRUNCATED)))};
    TRY(add_line(outlet, function, &(struct profile_symbol){0}));
    outlet->cut_location = (uint32_t)code->locations.count;
    TRY_ALLOC(VECTOR_PUSH(&code->locations, location));
    return NULL;
}

struct error *outlet_list_part_code(struct outlet *outlet)
{
    const struct profile_stack *stacks = outlet->view->profile->stacks.items;
    for (size_t i = 0; i < outlet->part->stack_count; i++) {
        uint32_t stack = outlet->part->stacks[i].stack;
        for (size_t depth = 1; stack && !outlet_cuts_at(outlet, stack, depth); depth++, stack = stacks[stack].caller) {
            if (!outlet->locations[stacks[stack].location])
                TRY(add_location(outlet, stacks[stack].location));
        }
        if (stack && !outlet->cut_location)
            TRY(add_cut_location(outlet));
    }
    return NULL;
}
