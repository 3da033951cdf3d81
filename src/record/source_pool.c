#include "record/source_pool.h"

#include "record/source_namer.h"

/* Of expanded DWARF. It has room for the C library's and a small program's; indexes can take twice as much again. */
#define DEFAULT_BUDGET_BYTES (16 * MIB)

/* DWARF that is not compressed is read in place, and only the indexes of the units that run take memory for long. */
#define IN_PLACE_DISCOUNT 16

/* A binary that has gone is not kept open for the end if it can be named in a fraction of a second. */
#define BRIEF_BYTES (64 * MIB)

/* One build, however many files and containers it runs from. */
struct source {
    char *path, *build_id;
    uint32_t flags, fingerprint;
    size_t user_count; /* binaries that have not retired */

    struct source_namer *namer; /* NULL once its file has changed */
    uint64_t loaded_bytes;      /* its part of the pool's */
    bool is_postponed, was_unloaded, is_used_in_batch, has_problem;
    struct map addresses; /* that wait for their chains; the values mean nothing */
};

static void source_destroy(struct source *source)
{
    source_namer_destroy_pointer(&source->namer);
    map_deinit(&source->addresses);
    free(source->path);
    free(source->build_id);
    free(source);
}
DEFINE_CLEANUP(struct source, source_destroy)

void source_pool_deinit(struct source_pool *pool)
{
    VECTOR_EACH(source, &pool->sources)
        source_destroy(*source);
    vector_deinit(&pool->sources);
    elf_file_close(pool->spare);
}

static void warn(struct source_pool *pool, const char *path, const char *problem)
{
    for (size_t i = 0; pool->warnings && i < pool->warnings->count; i++) {
        const char *earlier = pool->warnings->messages[i];
        if (string_starts_with(earlier, path) && earlier[strlen(path)] == ':')
            return;
    }
    if (pool->warnings)
        warnings_add(pool->warnings, NAMING_WARNING_FORMAT, path, problem);
}

static struct error *intern_row(const struct source *source, struct profile *profile, const char *problem,
                                uint32_t *ret)
{
    struct profile_binary row = {.flags = source->flags, .fingerprint = source->fingerprint};
    TRY(profile_intern_string(profile, text_of(source->path), &row.path));
    TRY(profile_intern_string(profile, text_of(source->build_id), &row.build_id));
    TRY(profile_intern_string(profile, text_of(problem), &row.problem));
    return profile_intern_binary(profile, row, ret);
}

static struct error *note_problem(struct source_pool *pool, struct source *source, struct profile *profile,
                                  const char *problem)
{
    if (!problem || source->has_problem)
        return NULL;
    source->has_problem = true;
    warn(pool, source->path, problem);
    uint32_t row;
    return intern_row(source, profile, problem, &row);
}

static void set_loaded_bytes(struct source_pool *pool, struct source *source, uint64_t bytes)
{
    pool->loaded_bytes += bytes - source->loaded_bytes;
    source->loaded_bytes = bytes;
}

/* A file that has been written over since it ran would give another program's lines. */
static struct error *drop_if_changed(struct source_pool *pool, struct source *source, struct profile *profile)
{
    if (!source->namer || !elf_file_changed(source_namer_file(source->namer)))
        return NULL;
    source_namer_destroy(TAKE(source->namer));
    set_loaded_bytes(pool, source, 0);
    return note_problem(pool, source, profile, "the file with its DWARF was written over during the recording");
}

static struct source *find_source(const struct source_pool *pool, const struct binary *binary,
                                  const struct profile_binary *row)
{
    VECTOR_EACH(item, &pool->sources) {
        struct source *source = *item;
        if (source->namer && source->flags == row->flags && source->fingerprint == row->fingerprint &&
            strcmp(source->build_id, elf_file_build_id(binary->file)) == 0 && strcmp(source->path, binary->path) == 0 &&
            !elf_file_changed(source_namer_file(source->namer)))
            return source;
    }
    return NULL;
}

static struct error *add_source(struct source_pool *pool, struct binary *binary, const struct profile_binary *row)
{
    CLEANUP(source_destroy_pointer) struct source *source = calloc(1, sizeof(*source));
    TRY_ALLOC(source);
    /* Running out of descriptors costs the binary its lines, and must not end the recording. */
    CLEANUP(error_free_pointer)
    struct error *error = source_namer_create(binary->file, debug_lookup_file(&binary->debug), binary->search,
                                              binary->path, binary->root_fd, &source->namer);
    if (error)
        debug_lookup_complain(&binary->debug, "its DWARF could not be opened: %s", error->message);
    if (!source->namer)
        return NULL;
    source->path = strdup(binary->path);
    source->build_id = strdup(elf_file_build_id(binary->file));
    source->flags = row->flags;
    source->fingerprint = row->fingerprint;
    TRY_ALLOC(source->path && source->build_id && VECTOR_PUSH(&pool->sources, source));
    binary->source = TAKE(source);
    return NULL;
}

struct error *source_pool_introduce(struct source_pool *pool, struct binary *binary, struct profile *profile,
                                    struct profile_binary *row)
{
    if (!binary->profile_number) {
        binary->source = find_source(pool, binary, row);
        if (!binary->source)
            TRY(add_source(pool, binary, row));
        if (binary->source)
            binary->source->user_count++;
        close_descriptor(&binary->root_fd);
    }
    if (binary->source)
        return NULL;
    row->flags |= BINARY_NO_LINES;
    if (!binary->debug.problem)
        return NULL;
    warn(pool, binary->path, binary->debug.problem);
    return profile_intern_string(profile, text_of(binary->debug.problem), &row->problem);
}

static struct error *postpone(struct source_pool *pool, struct source *source, struct profile *profile)
{
    source->is_postponed = true;
    if (!source->loaded_bytes)
        return NULL;
    source->was_unloaded = true;
    set_loaded_bytes(pool, source, 0);
    TRY(note_problem(pool, source, profile, source_namer_problem(source->namer)));
    error_free(source_namer_unload(source->namer)); /* failing that, it only takes more memory */
    return NULL;
}

static bool is_library(const struct source *source)
{
    const char *name = path_base_name(source->path);
    return text_ends_with(text_of(name), ".so") || strstr(name, ".so.");
}

/* Where what does not fit is never named, the C library must not keep out a program for having come first. */
static struct error *displace_libraries(struct source_pool *pool, uint64_t most_bytes, struct profile *profile)
{
    uint64_t staying_bytes = 0;
    VECTOR_EACH(other, &pool->sources)
        staying_bytes += is_library(*other) ? 0 : (*other)->loaded_bytes;
    VECTOR_EACH(other, &pool->sources) {
        if (staying_bytes <= most_bytes && pool->loaded_bytes > most_bytes && (*other)->loaded_bytes &&
            is_library(*other))
            TRY(postpone(pool, *other, profile));
    }
    return NULL;
}

/* The DWARF may have outgrown the budget by the files that it has led to. */
static struct error *keep_to_budget(struct source_pool *pool, struct source *source, struct profile *profile)
{
    uint64_t bytes = source_namer_bytes(source->namer), budget_bytes = pool->budget_bytes ?: DEFAULT_BUDGET_BYTES;
    if (pool->without_revisions && source_namer_reads_in_place(source->namer))
        bytes /= IN_PLACE_DISCOUNT;
    if (bytes > budget_bytes)
        return postpone(pool, source, profile);
    uint64_t most_bytes = budget_bytes - bytes + source->loaded_bytes;
    if (pool->loaded_bytes > most_bytes && pool->without_revisions && !is_library(source))
        TRY(displace_libraries(pool, most_bytes, profile));
    if (pool->loaded_bytes > most_bytes)
        return postpone(pool, source, profile);
    set_loaded_bytes(pool, source, bytes);
    return NULL;
}

struct error *source_pool_name(struct source_pool *pool, const struct binary *binary, struct profile *profile,
                               uint32_t location)
{
    struct source *source = binary->source;
    if (source && !source->is_used_in_batch) {
        source->is_used_in_batch = true;
        /* Room may have come free, as when a program's older version has ended. */
        source->is_postponed &= !pool->without_revisions || source->was_unloaded;
        TRY(drop_if_changed(pool, source, profile));
    }
    if (!source || !source->namer)
        return NULL;
    if (!source_namer_needs_dwarf(source->namer, profile->locations.items[location].address))
        return source_namer_name(source->namer, profile, location);
    if (!source->is_postponed)
        TRY(keep_to_budget(pool, source, profile));
    if (!source->is_postponed)
        return source_namer_name(source->namer, profile, location);
    if (pool->without_revisions)
        return note_problem(pool, source, profile, SOURCE_PAST_BUDGET);
    TRY_ALLOC(map_put(&source->addresses, profile->locations.items[location].address, source));
    return NULL;
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* In order of address, which reads each unit once and makes the smallest file. */
static struct error *add_revisions(struct source_pool *pool, struct source *source, struct profile *profile)
{
    TRY(source->addresses.count ? drop_if_changed(pool, source, profile) : NULL);
    if (!source->namer || !source->addresses.count)
        return NULL;
    CLEANUP(vector_deinit) VECTOR(uint64_t) addresses = {0};
    MAP_EACH(entry, &source->addresses)
        TRY_ALLOC(VECTOR_PUSH(&addresses, entry->key));
    VECTOR_SORT(&addresses, compare_addresses);

    source_namer_set_spare(source->namer, &pool->spare);
    uint32_t binary, location;
    TRY(intern_row(source, profile, "", &binary));
    VECTOR_EACH(address, &addresses) {
        TRY(profile_intern_location(profile, LOCATION_REVISION, binary, *address, &location));
        TRY(source_namer_name(source->namer, profile, location));
    }
    return note_problem(pool, source, profile, source_namer_problem(source->namer));
}

static struct error *finish_source(struct source_pool *pool, size_t index, struct profile *profile)
{
    CLEANUP(source_destroy_pointer) struct source *source = pool->sources.items[index];
    pool->sources.items[index] = pool->sources.items[--pool->sources.count];
    set_loaded_bytes(pool, source, 0);
    return add_revisions(pool, source, profile);
}

struct error *source_pool_tidy(struct source_pool *pool, const struct binary_list *retired, struct profile *profile)
{
    VECTOR_EACH(binary, &retired->binaries) {
        if ((*binary)->source)
            TAKE((*binary)->source)->user_count--;
    }
    uint64_t allowance_bytes = BRIEF_BYTES;
    for (size_t i = pool->sources.count; i-- > 0;) {
        struct source *source = pool->sources.items[i];
        if (source->is_used_in_batch && source->namer) {
            TRY(note_problem(pool, source, profile, source_namer_problem(source->namer)));
            source_namer_release_pages(source->namer);
        }
        source->is_used_in_batch = false;
        uint64_t bytes = source->namer && source->addresses.count ? source_namer_bytes(source->namer) : 0;
        if (source->user_count || bytes > allowance_bytes)
            continue;
        allowance_bytes -= bytes;
        TRY(finish_source(pool, i, profile));
    }
    elf_file_close(TAKE(pool->spare));
    return NULL;
}

struct error *source_pool_finish_next(struct source_pool *pool, struct profile *profile, bool *done_ret)
{
    /* Those with nothing to do go first, and leave their memory to the others. */
    for (size_t i = pool->sources.count; i-- > 0;) {
        if (!pool->sources.items[i]->addresses.count)
            TRY(finish_source(pool, i, profile));
    }
    *done_ret = !pool->sources.count;
    if (*done_ret)
        elf_file_close(TAKE(pool->spare));
    return *done_ret ? NULL : finish_source(pool, 0, profile);
}

struct error *source_pool_catch_up(struct source_pool *pool, struct profile *profile)
{
    VECTOR_EACH(item, &pool->sources) {
        struct source *source = *item;
        if (!source->addresses.count)
            continue;
        TRY(add_revisions(pool, source, profile));
        map_deinit(&source->addresses);
        if (source->namer)
            error_free(source_namer_unload(source->namer)); /* failing that, it only takes more memory */
    }
    elf_file_close(TAKE(pool->spare));
    return NULL;
}
