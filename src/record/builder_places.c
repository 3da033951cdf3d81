/* The part of the builder that interns stacks, and names their locations. */
#include <stdio.h>

#include "record/branches.h"
#include "record/builder_state.h"
#include "runtime/runtime.h"

static struct error *intern_binary(struct profile *profile, const char *path, const char *build_id,
                                   struct profile_binary row, uint32_t *ret)
{
    TRY(profile_intern_string(profile, text_of(path), &row.path));
    TRY(profile_intern_string(profile, text_of(build_id), &row.build_id));
    return profile_intern_binary(profile, row, ret);
}

struct error *builder_locate_in_kernel(struct builder *builder, uint64_t address, uint32_t *ret)
{
    uintptr_t known = (uintptr_t)map_get(&builder->kernel_locations, address);
    *ret = (uint32_t)known - 1;
    if (known)
        return NULL;

    struct kernel_symbol found;
    const struct builder_settings *settings = &builder->settings;
    bool named = settings->name_kernel ? settings->name_kernel(settings->context, address, &found)
                                       : kernel_names_find(&builder->kernel_names, address, &found);
    char path[80];
    snprintf(path, sizeof(path), "[%s]", named && *found.module ? found.module : "kernel");
    uint32_t binary;
    TRY(intern_binary(builder->profile, path, "", (struct profile_binary){.flags = BINARY_KERNEL}, &binary));
    TRY(profile_intern_location(builder->profile, LOCATION_CODE, binary, address, ret));
    TRY_ALLOC(map_put(&builder->kernel_locations, address, (void *)((uintptr_t)*ret + 1)));
    if (!named)
        return NULL;
    struct profile_symbol symbol = {0};
    TRY(profile_intern_string(builder->profile, text_of(found.name), &symbol.name));
    return profile_name_location(builder->profile, *ret, MIN(found.start_address, address), &symbol, 1);
}

static uint32_t flags_of(const struct binary *binary)
{
    if (binary->state == BINARY_IS_NAMES)
        return BINARY_NAMES_ONLY | BINARY_INTERPRETED;
    if (!binary->file)
        return BINARY_UNREADABLE;
    return (namer_stripped(binary->namer) ? BINARY_STRIPPED : 0) |
           (binary->runtime && binary->runtime->folds ? BINARY_INTERPRETER : 0);
}

struct error *builder_introduce(struct builder *builder, struct binary *binary)
{
    if (binary->profile_number == builder->profile_number)
        return NULL;
    if (binary->file && !binary->namer)
        TRY(namer_create(binary->file, debug_lookup_finish(&binary->debug, binary->file), binary->module,
                         &binary->namer));
    const char *stated_id = binary->stated_build_id ? binary->stated_build_id : "";
    const char *build_id = binary->file ? elf_file_build_id(binary->file) : stated_id;
    struct profile_binary row = {.flags = flags_of(binary), .fingerprint = *build_id ? 0 : binary->fingerprint};
    if (binary->file)
        TRY(source_pool_introduce(&builder->sources, binary, builder->profile, &row));
    else if (binary->debug.problem)
        TRY(profile_intern_string(builder->profile, text_of(binary->debug.problem), &row.problem));
    TRY(intern_binary(builder->profile, binary->path, build_id, row, &binary->profile_row));
    binary->profile_number = builder->profile_number;
    return NULL;
}

bool builder_can_name(const struct builder *builder, struct binary *binary)
{
    if (binary->namer && !binary->changed && binary->checked_batch != builder->batch_number) {
        const struct elf_file *debug_file = debug_lookup_file(&binary->debug);
        binary->changed = elf_file_changed(binary->file) || (debug_file && elf_file_changed(debug_file));
        binary->checked_batch = builder->batch_number;
    }
    return binary->namer && !binary->changed;
}

static struct error *intern_named(struct builder *builder, const struct binary *binary, const struct named_code *code,
                                  enum location_kind kind, uint32_t *ret)
{
    struct profile_symbol symbols[NAMED_CALL_LIMIT];
    for (size_t i = 0; i < code->count; i++) {
        symbols[i] = (struct profile_symbol){.line = code->calls[i].line};
        TRY(profile_intern_string(builder->profile, code->calls[i].function, &symbols[i].name));
        TRY(profile_intern_string(builder->profile, code->calls[i].file, &symbols[i].file));
    }
    struct profile_location location = {.kind = kind,
                                        .binary = binary->profile_row,
                                        .address = code->ticket,
                                        .function_start = code->ticket,
                                        .symbol_count = (uint32_t)code->count};
    return profile_intern_named_location(builder->profile, location, symbols, ret);
}

struct error *builder_settle(struct builder *builder, struct batch_frame frame)
{
    uint32_t row;
    TRY(builder_introduce(builder, frame.binary));
    return intern_named(builder, frame.binary, (struct named_code *)(uintptr_t)frame.address, LOCATION_REVISION, &row);
}

static struct error *locate_named(struct builder *builder, const struct binary *binary, struct named_code *code,
                                  uint32_t *ret)
{
    if (code->profile_number != builder->profile_number) {
        TRY(intern_named(builder, binary, code, LOCATION_CODE, &code->profile_row));
        code->profile_number = builder->profile_number;
    }
    *ret = code->profile_row;
    return NULL;
}

struct error *builder_locate(struct builder *builder, struct batch_frame frame, uint32_t *ret)
{
    if (!frame.binary)
        return builder_locate_in_kernel(builder, frame.address, ret);
    TRY(builder_introduce(builder, frame.binary));
    if (frame.binary->state == BINARY_IS_NAMES)
        return locate_named(builder, frame.binary, (struct named_code *)(uintptr_t)frame.address, ret);
    size_t known = builder->profile->locations.count;
    TRY(profile_intern_location(builder->profile, LOCATION_CODE, frame.binary->profile_row, frame.address, ret));
    if (*ret != known || !builder_can_name(builder, frame.binary))
        return NULL;
    TRY(namer_name(frame.binary->namer, builder->profile, *ret));
    return source_pool_name(&builder->sources, frame.binary, builder->profile, *ret);
}

static struct error *locate_branch_end(struct builder *builder, struct batch_frame end, uint32_t *ret)
{
    if (!end.binary && !branches_is_kernel_address(end.address))
        return profile_intern_location(builder->profile, LOCATION_CODE, 0, end.address, ret);
    return builder_locate(builder, end, ret);
}

struct error *builder_place_branches(struct builder *builder, const struct batch_branch *branches, size_t count,
                                     uint32_t *ret)
{
    struct profile_branch placed[PROFILE_MAX_BRANCHES_PER_SAMPLE];
    count = MIN(count, ARRAY_SIZE(placed));
    for (size_t i = 0; i < count; i++) {
        const struct batch_branch *branch = &branches[i];
        placed[i] = (struct profile_branch){.cycles = branch->cycles, .flags = branch->flags, .kind = branch->kind};
        TRY(locate_branch_end(builder, branch->from, &placed[i].from));
        TRY(locate_branch_end(builder, branch->to, &placed[i].to));
    }
    return profile_add_branch_run(builder->profile, (struct branch_list){placed, count}, ret);
}

const char *builder_name_of(const struct profile *profile, uint32_t row)
{
    const struct profile_location *location = &profile->locations.items[row];
    return location->symbol_count ? profile_string(profile, profile->symbols.items[location->first_symbol].name) : "";
}

/* A perf sample does not say that its thread was in exec or exit, but its kernel frames do. */
static struct error *recognise_exec_or_exit(struct builder *builder, struct batch_sample *sample,
                                            const struct batch_frame **frames)
{
    size_t user_count = 0;
    while (user_count < sample->frame_count && (*frames)[user_count].binary)
        user_count++;
    for (size_t i = user_count; i < sample->frame_count; i++) {
        uint32_t row;
        TRY(builder_locate_in_kernel(builder, (*frames)[i].address, &row));
        const char *name = builder_name_of(builder->profile, row);
        bool exits = strcmp(name, "do_exit") == 0;
        if (exits || string_starts_with(name, "bprm_execve")) {
            sample->root = exits ? LOCATION_EXIT : LOCATION_EXEC;
            sample->frame_count -= (uint32_t)user_count;
            *frames += user_count;
            break;
        }
    }
    return NULL;
}

/* Where the walk stopped. An interpreter knows its own frames beyond that, and they stand first. */
static struct binary *find_last_walked(const struct batch_sample *sample, const struct batch_frame *frames)
{
    for (size_t i = 0; i < sample->frame_count; i++) {
        struct binary *binary = frames[i].binary;
        if (!binary || binary->state != BINARY_IS_NAMES || !binary->runtime->folds)
            return binary;
    }
    return NULL;
}

static struct error *intern_root(struct builder *builder, const struct batch_sample *sample,
                                 const struct batch_frame *frames, uint32_t *ret)
{
    *ret = 0;
    if (sample->root == LOCATION_CODE)
        return NULL;
    bool truncated = sample->root == LOCATION_TRUNCATED;
    struct binary *last = truncated ? find_last_walked(sample, frames) : NULL;
    if (last)
        TRY(builder_introduce(builder, last));
    struct profile_stack root = {0};
    TRY(profile_intern_location(builder->profile, sample->root, last ? last->profile_row : 0,
                                truncated ? sample->truncation : 0, &root.location));
    return profile_intern_stack(builder->profile, root, ret);
}

static struct error *intern_stack(struct builder *builder, const struct batch_sample *sample,
                                  const struct batch_frame *frames, uint32_t *ret)
{
    TRY(intern_root(builder, sample, frames, ret));
    struct trail *trail = &builder->trails[sample->tid % TRAIL_COUNT];
    if (trail->root != *ret)
        trail->steps.count = 0;
    trail->root = *ret;

    for (size_t i = 0; i < sample->frame_count; i++) {
        struct trail_step step = {.binary_id = frames[i].binary ? frames[i].binary->id : 0,
                                  .address = frames[i].address};
        const struct trail_step *before = i < trail->steps.count ? &trail->steps.items[i] : NULL;
        if (!before || before->binary_id != step.binary_id || before->address != step.address) {
            struct profile_stack stack = {.caller = *ret};
            TRY(builder_locate(builder, frames[i], &stack.location));
            TRY(profile_intern_stack(builder->profile, stack, &step.stack));
            trail->steps.count = i;
            TRY_ALLOC(VECTOR_PUSH(&trail->steps, step));
        }
        *ret = trail->steps.items[i].stack;
    }
    return NULL;
}

struct error *builder_place_whole(struct builder *builder, const struct batch_sample *sample,
                                  const struct batch_frame *frames, struct placed_sample *ret)
{
    *ret = (struct placed_sample){
        .source = sample,
        .frames = frames,
        .sample = {.time_ns = sample->time_ns - MIN(sample->time_ns, builder->settings.start_ns),
                   .flags = sample->flags},
    };
    struct profile_thread thread = {.pid = sample->pid, .tid = sample->tid};
    TRY(profile_intern_string(builder->profile, text_of(sample->process_name), &thread.process_name));
    TRY(profile_intern_string(builder->profile, text_of(sample->thread_name), &thread.thread_name));
    TRY(profile_intern_thread(builder->profile, thread, &ret->sample.thread));
    return intern_stack(builder, sample, frames, &ret->sample.stack);
}

struct error *builder_place(struct builder *builder, struct batch_sample *sample, const struct batch_frame *frames,
                            struct profile_sample *ret)
{
    TRY(sample->has_precise_leaf ? builder_undo_skid(builder, sample, &frames) : NULL);
    bool lacks_user_stack = sample->root == LOCATION_CODE && sample->frame_count && !frames[0].binary;
    if (!builder->settings.sampler && (sample->root == LOCATION_TRUNCATED || lacks_user_stack))
        TRY(recognise_exec_or_exit(builder, sample, &frames));
    struct placed_sample placed;
    TRY(builder_place_whole(builder, sample, frames, &placed));
    *ret = placed.sample;
    return NULL;
}
