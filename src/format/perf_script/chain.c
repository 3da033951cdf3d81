#include "format/perf_script/chain.h"

#include "base/hash.h"
#include "format/import.h"
#include "format/perf_script/names.h"

#define MAX_KNOWN_BYTES (32 * MIB)

struct chain_known {
    uint32_t offset; /* in `known_text`, of what is before and after the symbol's offset */
    uint32_t before_bytes, after_bytes;
    bool at_kernel_address;
    struct chain_code code;
};

static void forget_known(struct chain *chain)
{
    vector_deinit(&chain->known);
    vector_deinit(&chain->names);
    buffer_deinit(&chain->known_text);
    index_deinit(&chain->known_index);
}

void chain_deinit(struct chain *chain)
{
    forget_known(chain);
    vector_deinit(&chain->frames);
    vector_deinit(&chain->symbols);
    buffer_deinit(&chain->name);
}

static struct error *add_symbols(struct chain *chain, const struct chain_frame *frame)
{
    for (uint32_t i = 0; i < frame->code.name_count; i++) {
        struct profile_symbol symbol = {.name = chain->names.items[frame->code.first_name + i]};
        if (i + 1 == frame->code.name_count) {
            symbol.file = frame->file;
            symbol.line = frame->line;
        }
        TRY_ALLOC(VECTOR_PUSH(&chain->symbols, symbol));
    }
    return NULL;
}

/*
 * Releases of perf print either the address in memory or the offset in the file, and a location's is neither. So a
 * function is known by its name alone. Code without one keeps an address that can be told to be an offset.
 */
static struct error *locate(struct chain *chain, const struct chain_frame *frames, size_t count, uint32_t *ret)
{
    const struct chain_frame *outermost = &frames[count - 1];
    chain->symbols.count = 0;
    for (size_t i = count; i-- > 0;)
        TRY(add_symbols(chain, &frames[i]));
    struct profile_location location = {.binary = outermost->code.binary,
                                        .symbol_count = (uint32_t)chain->symbols.count};
    bool is_offset = outermost->code.is_in_file && !chain->has_runtime_addresses && outermost->address <= UINT32_MAX;
    if (!location.symbol_count && (is_offset || outermost->code.in_kernel || !outermost->code.names_binary))
        location.address = location.function_start = outermost->address;
    return profile_intern_named_location(chain->profile, location, chain->symbols.items, ret);
}

static struct error *intern_code(struct chain *chain, struct text text, bool at_kernel_address, struct chain_code *ret)
{
    struct frame_code parsed = frame_parse_code(text);
    *ret = (struct chain_code){.first_name = (uint32_t)chain->names.count,
                               .inlined = parsed.inlined,
                               .in_kernel = at_kernel_address || names_is_kernel(parsed.binary),
                               .names_binary = parsed.binary.length,
                               .is_in_file = text_starts_with(parsed.binary, "/")};
    chain->saw_binary |= ret->names_binary;
    struct profile_binary binary = {.flags = BINARY_NAMES_ONLY | (ret->in_kernel ? BINARY_KERNEL : 0)};
    TRY(profile_intern_string(chain->profile, names_path(parsed.binary, ret->in_kernel), &binary.path));
    TRY(profile_intern_binary(chain->profile, binary, &ret->binary));

    for (struct text rest = parsed.symbol; rest.length; ret->name_count++) {
        uint32_t name;
        if (ret->name_count == PROFILE_MAX_SYMBOLS_PER_LOCATION)
            return error_new("a frame has more than the limit of %d inlined calls", PROFILE_MAX_SYMBOLS_PER_LOCATION);
        names_take_function(&rest, parsed.binary, &chain->name);
        TRY_ALLOC(!chain->name.failed);
        TRY(profile_intern_string(chain->profile, buffer_text(&chain->name), &name));
        TRY_ALLOC(VECTOR_PUSH(&chain->names, name));
    }
    return ret->name_count && !ret->inlined ? locate(chain, &(struct chain_frame){.code = *ret}, 1, &ret->location)
                                            : NULL;
}

static struct error *find_code(struct chain *chain, struct text text, bool at_kernel_address, struct chain_code *ret)
{
    struct text before, after;
    frame_split_at_offset(text, &before, &after);
    uint64_t hash = hash_pair(hash_bytes(before.bytes, before.length), hash_bytes(after.bytes, after.length));
    struct index_probe probe = index_probe(&chain->known_index, hash);
    for (uint32_t row; index_next(&chain->known_index, &probe, &row);) {
        const struct chain_known *known = &chain->known.items[row];
        const char *bytes = buffer_string(&chain->known_text) + known->offset;
        if (known->at_kernel_address == at_kernel_address &&
            text_equal(before, (struct text){bytes, known->before_bytes}) &&
            text_equal(after, (struct text){bytes + before.length, known->after_bytes})) {
            *ret = known->code;
            return NULL;
        }
    }
    TRY(intern_code(chain, text, at_kernel_address, ret));
    if (chain->known_text.length > MAX_KNOWN_BYTES)
        return NULL;
    struct chain_known known = {.offset = (uint32_t)chain->known_text.length,
                                .before_bytes = (uint32_t)before.length,
                                .after_bytes = (uint32_t)after.length,
                                .at_kernel_address = at_kernel_address,
                                .code = *ret};
    buffer_append(&chain->known_text, before.bytes, before.length);
    buffer_append(&chain->known_text, after.bytes, after.length);
    TRY_ALLOC(!chain->known_text.failed && index_add(&chain->known_index, hash, chain->known.count) &&
              VECTOR_PUSH(&chain->known, known));
    return NULL;
}

struct error *chain_add_frame(struct chain *chain, struct frame_text text)
{
    TRY(import_check_depth(chain->frames.count + 1));
    /* A walk that has gone astray gives any address, but user code is not called from the kernel. */
    bool may_be_kernel = !chain->frames.count || chain->frames.items[chain->frames.count - 1].code.in_kernel;
    TRY_ALLOC(VECTOR_PUSH(&chain->frames, (struct chain_frame){.address = text.address}));
    return find_code(chain, text.code, may_be_kernel && names_is_kernel_address(text.address),
                     &chain->frames.items[chain->frames.count - 1].code);
}

struct error *chain_add_source(struct chain *chain, struct frame_source source)
{
    struct chain_frame *frame = &chain->frames.items[chain->frames.count - 1];
    frame->code.inlined |= source.inlined;
    frame->line = source.line;
    return profile_intern_string(chain->profile, source.file, &frame->file);
}

static uint32_t name_of(const struct chain *chain, const struct chain_frame *frame)
{
    return frame->code.name_count ? chain->names.items[frame->code.first_name] : 0;
}

/*
 * The first of the frames that share the location of the one before `end`. perf marks even the outermost as inlined if
 * DWARF and the symbol table name it differently, so a recursion shows only in that its name comes again.
 */
static size_t find_innermost(const struct chain *chain, size_t end)
{
    const struct chain_frame *frames = chain->frames.items, *outermost = &frames[end - 1];
    size_t start = end - 1;
    while (start && frames[start - 1].code.inlined && frames[start - 1].address == outermost->address &&
           end - start < PROFILE_MAX_SYMBOLS_PER_LOCATION &&
           !(outermost->code.inlined && name_of(chain, &frames[start - 1]) == name_of(chain, outermost)))
        start--;
    return start;
}

struct error *chain_finish(struct chain *chain, uint32_t *stack)
{
    for (size_t end = chain->frames.count, start; end; end = start) {
        start = find_innermost(chain, end);
        const struct chain_frame *frame = &chain->frames.items[start];
        uint32_t location = frame->code.location;
        if (start + 1 < end || !frame->code.name_count || frame->code.inlined || frame->line)
            TRY(locate(chain, frame, end - start, &location));
        TRY(import_descend(chain->profile, location, stack));
    }
    chain->frames.count = 0;
    chain->has_runtime_addresses = false;
    if (chain->known_text.length > MAX_KNOWN_BYTES)
        forget_known(chain);
    return import_check_tree(chain->profile->stacks.count);
}
