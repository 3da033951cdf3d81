#include "record/stack_clues.h"

#include "record/wait_purpose.h"

enum {
    /* Beyond these, frames are the program's own, and may have been called by anything. */
    NAMED_FRAMES = 6,
    SIGNED_FRAMES = 5,
    ONCE_FRAMES = 2,
    SIGNED_FUNCTION_BYTES = 4096, /* a longer function does more than wait */
};

struct location_clues {
    uint16_t signs;
    uint8_t name, purpose;
    bool has_signs : 1, has_name : 1;
};

void clue_cache_deinit(struct clue_cache *cache)
{
    vector_deinit(&cache->locations);
}

static enum name_clue read_names(const struct profile *profile, const struct profile_location *location)
{
    bool in_kernel = profile->binaries.items[location->binary].flags & BINARY_KERNEL;
    enum name_clue clue = CLUE_NONE;
    for (size_t i = location->symbol_count; i-- > 0 && !clue;) {
        const char *name = profile_string(profile, profile->symbols.items[location->first_symbol + i].name);
        clue = in_kernel ? name_clue_in_kernel(name) : name_clue_in_user_space(name);
    }
    return clue;
}

struct error *clue_cache_name(struct clue_cache *cache, const struct profile *profile, uint32_t location,
                              enum name_clue *ret)
{
    while (cache->locations.count <= location)
        TRY_ALLOC(VECTOR_PUSH(&cache->locations, (struct location_clues){0}));
    struct location_clues *clues = &cache->locations.items[location];
    if (!clues->has_name) {
        clues->name = read_names(profile, &profile->locations.items[location]);
        clues->purpose = wait_purpose_of(profile, &profile->locations.items[location]);
    }
    clues->has_name = true;
    *ret = clues->name;
    return NULL;
}

static bool is_in_function(struct unwind_module *module, uint64_t start, uint64_t elf_vaddr)
{
    uint64_t found;
    return unwind_module_function_start(module, elf_vaddr, &found) && found == start;
}

static unsigned read_signs(struct batch_frame frame)
{
    struct unwind_module *module = frame.binary->module;
    uint64_t start;
    struct elf_section code;
    if (!module || frame.binary->changed || !unwind_module_function_start(module, frame.address, &start) ||
        !elf_file_bytes_at(frame.binary->file, start, &code))
        return 0;
    if (is_in_function(module, start, start + SIGNED_FUNCTION_BYTES))
        return SIGN_ATOMIC; /* which ends the search, with nothing shown */
    size_t last = 0;
    for (size_t step = SIGNED_FUNCTION_BYTES / 2; step; step /= 2)
        last += is_in_function(module, start, start + last + step) ? step : 0;
    return code_signs_read(cursor_of(code.bytes, MIN(code.size, last + 1)), frame.binary->file, start);
}

static unsigned signs_at(struct clue_cache *cache, uint32_t location, struct batch_frame frame)
{
    struct location_clues *clues = &cache->locations.items[location];
    if (!clues->has_signs)
        clues->signs = (uint16_t)read_signs(frame);
    clues->has_signs = true;
    return clues->signs;
}

static void note_kernel_frame(struct stack_clues *clues, enum name_clue clue)
{
    clues->has_kernel_frames = true;
    if (clue == CLUE_STOPPED || clue == CLUE_FAULT || (!clues->kernel && clue < CLUE_TRACING))
        clues->kernel = clue;
}

static void note_user_frame(struct stack_clues *clues, enum name_clue clue, size_t depth)
{
    if (clue == CLUE_ONCE && depth >= ONCE_FRAMES)
        return;
    /* glibc's mutex is built on the lock that it uses for itself. */
    if (!clues->user || (clues->user == CLUE_LOCK && clue == CLUE_PTHREAD_MUTEX && depth == 1))
        clues->user = clue;
}

struct error *clue_cache_names(struct clue_cache *cache, const struct profile *profile, uint32_t stack,
                               struct stack_clues *ret)
{
    *ret = (struct stack_clues){0};
    for (size_t depth = 0; stack && depth < NAMED_FRAMES; stack = profile->stacks.items[stack].caller) {
        uint32_t location = profile->stacks.items[stack].location;
        enum name_clue clue;
        TRY(clue_cache_name(cache, profile, location, &clue));
        if (profile_location_is_kernel(profile, &profile->locations.items[location]))
            note_kernel_frame(ret, clue);
        else
            note_user_frame(ret, clue, depth++);
    }
    return NULL;
}

struct error *clue_cache_stack(struct clue_cache *cache, const struct profile *profile, uint32_t stack,
                               const struct batch_frame *frames, size_t frame_count, bool with_signs,
                               struct stack_clues *ret)
{
    *ret = (struct stack_clues){0};
    size_t depth = 0, signs_depth = 0;
    for (size_t i = frame_count; i-- > 0 && depth < PURPOSE_FRAMES; stack = profile->stacks.items[stack].caller) {
        uint32_t location = profile->stacks.items[stack].location;
        enum name_clue clue;
        TRY(clue_cache_name(cache, profile, location, &clue));
        if (!frames[i].binary) {
            note_kernel_frame(ret, clue);
            continue;
        }
        ret->purpose = wait_purpose_join(ret->purpose, cache->locations.items[location].purpose);
        if (depth < NAMED_FRAMES)
            note_user_frame(ret, clue, depth);
        if (with_signs && depth == 0)
            ret->in_openmp = string_starts_with(path_base_name(frames[i].binary->path), "libgomp");
        if (with_signs && !ret->signs && depth < SIGNED_FRAMES) {
            unsigned signs = signs_at(cache, location, frames[i]);
            ret->signs = signs & (SIGN_ATOMIC | SIGN_EDEADLK) ? signs : 0;
            signs_depth = depth;
        } else if (ret->signs && depth == signs_depth + 1) {
            ret->caller_signs = signs_at(cache, location, frames[i]);
        }
        depth++;
    }
    return NULL;
}
