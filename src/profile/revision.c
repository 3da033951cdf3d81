#include "profile/revision.h"

#include "base/hash.h"

/* A file could otherwise give each of its locations the longest chain, for a byte each. */
#define MAX_REVISED_SYMBOLS (1 << 20)
#define MAX_GROWTH 64

/* Many locations can share one huge name. */
#define MAX_COMPARED_BYTES (4 * KIB)

static bool is_mangled(struct text name)
{
    return text_starts_with(name, "_Z") || text_starts_with(name, "_R");
}

static bool holds(struct text whole, struct text part)
{
    return whole.bytes && part.bytes && memmem(whole.bytes, whole.length, part.bytes, part.length);
}

bool revision_renames(struct text symbol, struct text described)
{
    /* A name within the other is a clone's, or one with its scopes. An underscore marks a library's private alias. */
    if (!described.length || MAX(symbol.length, described.length) > MAX_COMPARED_BYTES || holds(symbol, described) ||
        holds(described, symbol))
        return false;
    return is_mangled(symbol) ? is_mangled(described) : !text_starts_with(symbol, "_") && *described.bytes != '_';
}

struct error *profile_revise_location(struct profile *profile, uint32_t row, const struct profile_symbol *symbols,
                                      size_t count)
{
    const struct profile_location *location = &profile->locations.items[row];
    if (!count || count < location->symbol_count)
        return NULL;
    uint32_t name = location->symbol_count ? profile->symbols.items[location->first_symbol].name : 0;
    bool is_stand_in = profile->binaries.items[location->binary].flags & BINARY_NAMES_ONLY;
    if (!name || is_stand_in || revision_renames(profile->strings.items[name], profile->strings.items[symbols[0].name]))
        name = symbols[0].name;
    if (!name && location->kind == LOCATION_CODE)
        return NULL;
    TRY(profile_name_location(profile, row, location->function_start, symbols, count));
    profile->symbols.items[location->first_symbol].name = name;
    return NULL;
}

static uint64_t hash_place(const struct profile_location *location)
{
    return hash_pair(location->address, location->binary);
}

static const struct profile_location *find_revision(const struct profile *profile, const struct index *revisions,
                                                    const struct profile_location *location)
{
    uint32_t row;
    for (struct index_probe probe = index_probe(revisions, hash_place(location));
         index_next(revisions, &probe, &row);) {
        const struct profile_location *revision = &profile->locations.items[row];
        if (revision->address == location->address && revision->binary == location->binary)
            return revision;
    }
    return NULL;
}

struct error *profile_apply_revisions(struct profile *profile)
{
    CLEANUP(index_deinit) struct index revisions = {0};
    bool has_revisions = false;
    for (uint32_t row = 0; row < profile->locations.count; row++) {
        const struct profile_location *location = &profile->locations.items[row];
        if (location->kind != LOCATION_REVISION || find_revision(profile, &revisions, location))
            continue;
        TRY_ALLOC(index_add(&revisions, hash_place(location), row));
        has_revisions = true;
    }

    size_t limit = MAX_REVISED_SYMBOLS + MAX_GROWTH * profile->symbols.count;
    for (uint32_t row = 0; has_revisions && row < profile->locations.count; row++) {
        const struct profile_location *location = &profile->locations.items[row];
        const struct profile_location *revision =
            location->kind == LOCATION_CODE ? find_revision(profile, &revisions, location) : NULL;
        if (!revision || !revision->symbol_count)
            continue;
        if (profile->symbols.count > limit)
            return error_new("its revisions add more than the limit of %zu symbols", limit);
        struct profile_symbol symbols[PROFILE_MAX_SYMBOLS_PER_LOCATION]; /* the table may move */
        memcpy(symbols, &profile->symbols.items[revision->first_symbol], revision->symbol_count * sizeof(*symbols));
        TRY(profile_revise_location(profile, row, symbols, revision->symbol_count));
    }
    return NULL;
}
