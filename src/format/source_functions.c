#include "format/source_functions.h"

#include "base/hash.h"

static struct profile_symbol symbol_at(const struct profile *profile, const struct profile_location *location,
                                       size_t depth)
{
    return depth < location->symbol_count ? profile->symbols.items[location->first_symbol + depth]
                                          : (struct profile_symbol){0};
}

static uint64_t function_key(const struct profile *profile, const struct profile_location *location)
{
    return hash_pair(location->function_start, (uint64_t)location->binary << 32 | symbol_at(profile, location, 0).name);
}

struct error *source_functions_init(struct source_functions *functions, const struct view *view, bool by_binary)
{
    const struct profile *profile = view->profile;
    *functions = (struct source_functions){.view = view, .by_binary = by_binary};
    VECTOR_EACH(location, &profile->locations) {
        if (!location->function_start || !symbol_at(profile, location, 0).file)
            continue;
        uint64_t key = function_key(profile, location);
        const struct profile_location *first = map_get(&functions->first_locations, key);
        if (!first || location->address < first->address)
            TRY_ALLOC(map_put(&functions->first_locations, key, location));
    }
    return NULL;
}

void source_functions_deinit(struct source_functions *functions)
{
    vector_deinit(&functions->all);
    index_deinit(&functions->index);
    map_deinit(&functions->first_locations);
}

static struct error *intern_function(struct source_functions *functions, struct source_function wanted, uint32_t *ret)
{
    uint64_t hash = hash_pair((uint64_t)wanted.frame << 32 | wanted.file, functions->by_binary ? wanted.binary : 0);
    for (struct index_probe probe = index_probe(&functions->index, hash); index_next(&functions->index, &probe, ret);) {
        struct source_function *known = &functions->all.items[*ret];
        bool same_binary = known->binary == wanted.binary;
        if (known->frame == wanted.frame && known->file == wanted.file && (same_binary || !functions->by_binary)) {
            known->several_binaries |= !same_binary;
            return NULL;
        }
    }
    *ret = (uint32_t)functions->all.count;
    TRY_ALLOC(VECTOR_PUSH(&functions->all, wanted) && index_add(&functions->index, hash, *ret));
    return NULL;
}

struct error *source_functions_find(struct source_functions *functions, uint32_t row, size_t depth,
                                    struct source_place *ret)
{
    const struct profile *profile = functions->view->profile;
    const struct profile_location *location = &profile->locations.items[row];
    const struct profile_location *first =
        depth ? NULL : map_get(&functions->first_locations, function_key(profile, location));
    size_t count;
    struct source_function function = {
        .frame = view_location_frames(functions->view, row, &count)[depth],
        .file = symbol_at(profile, first ? first : location, depth).file,
        .binary = location->kind == LOCATION_CODE ? location->binary : 0,
    };
    struct profile_symbol symbol = symbol_at(profile, location, depth);
    *ret = (struct source_place){.file = symbol.file, .line = symbol.line, .column = symbol.column};
    return intern_function(functions, function, &ret->function);
}
