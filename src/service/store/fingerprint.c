#include "service/store/fingerprint.h"

#include <sys/mman.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    BUCKETS = 1 << 18,
    BUCKET_SLOTS = 4, /* one line of the CPU's cache */
};

struct profile_location kept_location(const struct profile_location *location)
{
    struct profile_location kept = *location;
    if (location->kind == LOCATION_CODE)
        kept.address = location->symbol_count ? 0 : location->function_start;
    kept.function_start = kept.address;
    return kept;
}

/* Whether a binary is stripped or has lines is judged from the frames of one push, and must not tell stacks apart. */
struct profile_binary kept_binary(const struct profile_binary *binary, bool by_name)
{
    if (by_name)
        return (struct profile_binary){
            .path = binary->path, .flags = BINARY_NAMES_ONLY | (binary->flags & (BINARY_KERNEL | BINARY_INTERPRETED))};
    return (struct profile_binary){.path = binary->path,
                                   .build_id = binary->build_id,
                                   .flags = binary->flags & ~(uint32_t)BINARY_NO_LINES,
                                   .mapped_offset = binary->mapped_offset,
                                   .mapped_bytes = binary->mapped_bytes};
}

static inline fingerprint of_bytes(const void *bytes, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return (fingerprint)hash.high64 << 64 | hash.low64;
}

#define OF_PARTS(...) of_bytes((const fingerprint[]){__VA_ARGS__}, sizeof((const fingerprint[]){__VA_ARGS__}))

static fingerprint pair(uint64_t high, uint64_t low)
{
    return (fingerprint)high << 64 | low;
}

/* `binaries` has two for each: as unnamed frames have it, and as named ones do. */
static fingerprint of_location(const struct profile *profile, struct profile_location location,
                               const fingerprint *strings, const fingerprint *binaries)
{
    fingerprint result =
        OF_PARTS(binaries[2 * location.binary + (location.symbol_count > 0)], pair(location.kind, location.address));
    for (size_t i = 0; i < location.symbol_count; i++) {
        const struct profile_symbol *symbol = &profile->symbols.items[location.first_symbol + i];
        result = OF_PARTS(result, strings[symbol->name], strings[symbol->file], symbol->line);
    }
    return result;
}

struct error *fingerprints_of_stacks(const struct profile *profile, fingerprint **ret)
{
    size_t count = profile->strings.count + 2 * profile->binaries.count + profile->locations.count;
    AUTO_FREE fingerprint *strings = malloc(count * sizeof(fingerprint));
    TRY_ALLOC(strings && (*ret = malloc(profile->stacks.count * sizeof(fingerprint))));
    fingerprint *binaries = strings + profile->strings.count, *locations = binaries + 2 * profile->binaries.count;
    fingerprint *stacks = *ret;

    for (size_t row = 0; row < profile->strings.count; row++)
        strings[row] = of_bytes(profile->strings.items[row].bytes, profile->strings.items[row].length);
    binaries[0] = binaries[1] = stacks[0] = 0;
    for (size_t i = 2; i < 2 * profile->binaries.count; i++) {
        struct profile_binary binary = kept_binary(&profile->binaries.items[i / 2], i % 2);
        binaries[i] = OF_PARTS(strings[binary.path], strings[binary.build_id], binary.flags,
                               pair(binary.mapped_offset, binary.mapped_bytes));
    }
    for (size_t row = 0; row < profile->locations.count; row++)
        locations[row] = of_location(profile, kept_location(&profile->locations.items[row]), strings, binaries);
    for (size_t row = 1; row < profile->stacks.count; row++)
        stacks[row] =
            OF_PARTS(stacks[profile->stacks.items[row].caller], locations[profile->stacks.items[row].location]);
    return NULL;
}

/* A slot has the high 96 bits of a fingerprint, and the id below them. The low ones choose the bucket. */
struct fingerprint_cache {
    fingerprint buckets[BUCKETS][BUCKET_SLOTS];
};

/* Mapped, so that it is aligned and takes memory only as it fills. */
struct fingerprint_cache *fingerprint_cache_create(void)
{
    void *cache =
        mmap(NULL, sizeof(struct fingerprint_cache), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return cache == MAP_FAILED ? NULL : cache;
}

void fingerprint_cache_destroy(struct fingerprint_cache *cache)
{
    munmap(cache, sizeof(*cache));
}

void fingerprint_cache_prefetch(const struct fingerprint_cache *cache, fingerprint key)
{
    __builtin_prefetch(cache->buckets[key % BUCKETS]);
}

uint32_t fingerprint_cache_get(const struct fingerprint_cache *cache, fingerprint key)
{
    const fingerprint *slots = cache->buckets[key % BUCKETS];
    for (size_t i = 0; i < BUCKET_SLOTS; i++) {
        if (slots[i] >> 32 == key >> 32)
            return (uint32_t)slots[i];
    }
    return 0;
}

void fingerprint_cache_put(struct fingerprint_cache *cache, fingerprint key, uint32_t id)
{
    fingerprint *slots = cache->buckets[key % BUCKETS];
    memmove(slots + 1, slots, (BUCKET_SLOTS - 1) * sizeof(*slots));
    slots[0] = key >> 32 << 32 | id;
}
