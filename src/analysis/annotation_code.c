/* A body's instructions: decoded, named, placed in the source and given their costs. */
#include <inttypes.h>
#include <limits.h>

#include "analysis/annotation.h"
#include "analysis/recorded_binary.h"
#include "object/elf_isa.h"

enum {
    MAX_BODY_BYTES = 2 * MIB,
    MAX_INSTRUCTIONS = 1 << 20, /* of all bodies */
    MAX_PLACES = 1 << 22,       /* of one */
    MAX_BINARIES = 64,
    SHOWN_STRING_BYTES = 40,
};

struct listing {
    struct annotation *annotation;
    struct annotated_body *body;
    const struct recorded_binary *binary;
    struct disassembler *disassembler; /* the annotation's, for the binary's architecture */
    struct cursor code;                /* all of the body's */
    uint8_t *begins;                   /* for each byte, an enum boundary */
    struct profile *named; /* receives the instructions' locations, so that they are named as a recording's are */
    struct map functions;  /* from a string of `named` to the name that is shown */
    struct buffer name;
};

/* What is known of an instruction's beginning at some byte. */
enum boundary {
    BOUNDARY_UNKNOWN,
    BOUNDARY_JUMPED_TO, /* a jump may also skip a prefix, so this only ends what cannot be decoded */
    BOUNDARY_SAMPLED,
};

static void listing_deinit(struct listing *listing)
{
    free(listing->begins);
    profile_destroy_pointer(&listing->named);
    map_deinit(&listing->functions);
    buffer_deinit(&listing->name);
}

static uint64_t offset_of(const struct listing *listing, uint64_t elf_vaddr)
{
    return elf_vaddr - listing->body->start_elf_vaddr;
}

static void append_quoted(struct buffer *name, struct text string)
{
    buffer_printf(name, "\"");
    for (size_t i = 0; i < MIN(string.length, SHOWN_STRING_BYTES); i++) {
        static const char special[] = "\n\r\t\"\\", letters[] = "nrt\"\\";
        const char *found = strchr(special, string.bytes[i]);
        buffer_printf(name, found ? "\\%c" : "%c", found ? letters[found - special] : string.bytes[i]);
    }
    buffer_printf(name, string.length > SHOWN_STRING_BYTES ? "\"..." : "\"");
}

static struct error *name_target(struct listing *listing, const struct instruction *decoded, const char **ret)
{
    uint64_t target = decoded->target_elf_vaddr;
    struct text string;
    buffer_clear(&listing->name);
    bool is_local = decoded->kind == INSTRUCTION_JUMP && offset_of(listing, target) < cursor_left(&listing->code);
    enum demangle_style style = listing->annotation->request.selection->demangle;
    if (target && !is_local && !recorded_binary_name(listing->binary, target, style, &listing->name)) {
        const char *path = profile_string(listing->annotation->view->profile, listing->body->binary->path);
        if (decoded->is_direct)
            buffer_printf(&listing->name, "[%.*s+0x%" PRIx64 "]", NAME_MAX, path_base_name(path), target);
        else if (decoded->takes_address && recorded_binary_string(listing->binary, target, &string))
            append_quoted(&listing->name, string);
    }
    TRY_ALLOC(!listing->name.failed);
    return annotation_intern(listing->annotation, buffer_text(&listing->name), ret);
}

static struct error *name_function(struct listing *listing, uint32_t symbol, const char **ret)
{
    if ((*ret = map_get(&listing->functions, symbol)))
        return NULL;
    buffer_clear(&listing->name);
    demangle_as(listing->annotation->request.selection->demangle, profile_string(listing->named, symbol),
                &listing->name);
    TRY_ALLOC(!listing->name.failed);
    TRY(annotation_intern(listing->annotation, buffer_text(&listing->name), ret));
    TRY_ALLOC(map_put(&listing->functions, symbol, (void *)*ret));
    return NULL;
}

static struct error *add_places(struct listing *listing, struct annotated_instruction *instruction)
{
    struct annotation *annotation = listing->annotation;
    struct annotated_body *body = listing->body;
    if (!listing->binary->source || body->places.count > MAX_PLACES)
        return NULL;
    uint32_t row;
    TRY(profile_intern_location(listing->named, LOCATION_CODE, 0, instruction->elf_vaddr, &row));
    struct profile_symbol holder = {0};
    TRY(profile_intern_string(listing->named, body->holder->name, &holder.name));
    TRY(profile_name_location(listing->named, row, body->start_elf_vaddr, &holder, 1));
    TRY(source_namer_name(listing->binary->source, listing->named, row));
    const struct profile_location *location = &listing->named->locations.items[row];
    if (!profile_location_has_source(listing->named, location))
        return NULL;
    instruction->first_place = (uint32_t)body->places.count;
    instruction->place_count = MIN(location->symbol_count, annotation->request.selection->no_inline ? 1 : UINT32_MAX);
    for (uint32_t depth = 0; depth < instruction->place_count; depth++) {
        const struct profile_symbol *symbol = &listing->named->symbols.items[location->first_symbol + depth];
        const char *function = body->holder->name.bytes;
        if (depth)
            TRY(name_function(listing, symbol->name, &function));
        struct source_place place;
        TRY(annotation_place(annotation, text_of(function), profile_string(listing->named, symbol->file), symbol->line,
                             &place));
        if (place.file)
            source_file_expect(place.file, 0, listing->binary->modified_unix_ns);
        TRY_ALLOC(VECTOR_PUSH(&body->places, place));
        instruction->belongs |= place.function == annotation->name;
    }
    return NULL;
}

/*
 * The processor has shown where some instructions begin, so a decoding that runs across one of those is wrong. But a
 * stack that is taken from within a callee, or a system call, may end at the last byte of the call.
 */
static bool fits_samples(const struct listing *listing, size_t offset, const struct instruction *decoded)
{
    bool is_call = decoded->kind == INSTRUCTION_CALL || strcmp(decoded->mnemonic, "syscall") == 0 ||
                   strcmp(decoded->mnemonic, "svc") == 0;
    return !memchr(listing->begins + offset + 1, BOUNDARY_SAMPLED, decoded->size - 1 - is_call);
}

static struct instruction decode_at(const struct listing *listing, size_t offset)
{
    struct cursor code = listing->code;
    size_t size = cursor_left(&code);
    cursor_bytes(&code, offset);
    struct instruction decoded;
    uint64_t elf_vaddr = listing->body->start_elf_vaddr + offset;
    if (disassembler_decode(listing->disassembler, code, elf_vaddr, &decoded) &&
        fits_samples(listing, offset, &decoded))
        return decoded;
    decoded = (struct instruction){1, INSTRUCTION_INVALID};
    while (offset + decoded.size < size && listing->begins[offset + decoded.size] == BOUNDARY_UNKNOWN)
        decoded.size++;
    return decoded;
}

static struct error *add_instruction(struct listing *listing, size_t offset, const struct instruction *decoded)
{
    struct annotated_instruction instruction = {
        .elf_vaddr = listing->body->start_elf_vaddr + offset,
        .size = decoded->size,
        .kind = decoded->kind,
        .target_elf_vaddr = decoded->target_elf_vaddr,
        .jumps_to = NO_INSTRUCTION,
        .is_direct = decoded->is_direct,
        .belongs = !listing->body->inlined,
    };
    memcpy(instruction.bytes, listing->code.at + offset, MIN(decoded->size, sizeof(instruction.bytes)));
    TRY(annotation_intern(listing->annotation, text_of(decoded->mnemonic), &instruction.mnemonic));
    TRY(annotation_intern(listing->annotation, text_of(decoded->operands), &instruction.operands));
    TRY(name_target(listing, decoded, &instruction.target_name));
    TRY(add_places(listing, &instruction));
    TRY_ALLOC(VECTOR_PUSH(&listing->body->instructions, instruction));
    return NULL;
}

static struct error *decode_all(struct listing *listing)
{
    size_t size = cursor_left(&listing->code);
    TRY_ALLOC(listing->begins = calloc(size, 1));
    VECTOR_EACH(address, &listing->body->addresses) {
        if (address->cost.self_samples)
            listing->begins[offset_of(listing, address->elf_vaddr)] = BOUNDARY_SAMPLED;
    }
    for (size_t offset = 0; offset < size;) {
        struct instruction decoded = decode_at(listing, offset);
        instruction_find_target(elf_isa(listing->binary->file), listing->code, offset,
                                listing->body->start_elf_vaddr + offset, &decoded);
        uint64_t target = offset_of(listing, decoded.target_elf_vaddr);
        if (decoded.is_direct && target < size && listing->begins[target] == BOUNDARY_UNKNOWN)
            listing->begins[target] = BOUNDARY_JUMPED_TO;
        TRY(add_instruction(listing, offset, &decoded));
        offset += decoded.size;
    }
    return NULL;
}

static int compare_with_instruction(const void *elf_vaddr, const void *item)
{
    const struct annotated_instruction *instruction = item;
    uint64_t address = *(const uint64_t *)elf_vaddr;
    return address < instruction->elf_vaddr ? -1 : address - instruction->elf_vaddr >= instruction->size;
}

static struct annotated_instruction *instruction_at(const struct annotated_body *body, uint64_t elf_vaddr)
{
    return bsearch(&elf_vaddr, body->instructions.items, body->instructions.count, sizeof(*body->instructions.items),
                   compare_with_instruction);
}

static void link_jumps(struct annotated_body *body)
{
    VECTOR_EACH(jump, &body->instructions) {
        struct annotated_instruction *target =
            jump->kind == INSTRUCTION_JUMP && jump->is_direct ? instruction_at(body, jump->target_elf_vaddr) : NULL;
        if (target && target->elf_vaddr == jump->target_elf_vaddr) {
            jump->jumps_to = (uint32_t)(target - body->instructions.items);
            target->is_jumped_to = true;
        }
    }
}

static int compare_callees(const void *left, const void *right)
{
    const struct callee_cost *a = left, *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total) : text_compare(a->function->name, b->function->name);
}

static void add_costs(struct annotated_body *body)
{
    VECTOR_EACH(address, &body->addresses) {
        struct annotated_instruction *instruction = instruction_at(body, address->elf_vaddr);
        instruction->self += address->cost.self;
        instruction->calls += address->cost.total - address->cost.self;
        instruction->self_samples += address->cost.self_samples;
        instruction->belongs = true;
    }
    VECTOR_EACH(callee, &body->callees) {
        struct annotated_instruction *instruction = instruction_at(body, callee->elf_vaddr);
        if (!instruction->callee_count++)
            instruction->first_callee = (uint32_t)(callee - body->callees.items);
    }
    VECTOR_EACH(instruction, &body->instructions) {
        if (instruction->callee_count > 1)
            qsort(body->callees.items + instruction->first_callee, instruction->callee_count,
                  sizeof(*body->callees.items), compare_callees);
    }
}

/* Code whose end is unknown is taken as far as it was sampled. Returns why there is none, or NULL. */
static const char *find_code(struct listing *listing)
{
    const struct annotated_body *body = listing->body;
    uint64_t start = body->start_elf_vaddr, last = body->addresses.items[body->addresses.count - 1].elf_vaddr, end;
    struct elf_section bytes;
    if (!elf_file_is_code(listing->binary->file, start) || !elf_file_bytes_at(listing->binary->file, start, &bytes) ||
        body->addresses.items[0].elf_vaddr < start || last - start >= bytes.size)
        return "the binary has no code at the profile's addresses";
    if (!recorded_binary_function_end(listing->binary, start, &end)) {
        if (!body->start_is_known)
            return "neither a symbol nor unwind information says where the function starts";
        end = start;
    }
    if (end <= last) {
        struct instruction decoded = {1};
        if (body->addresses.items[body->addresses.count - 1].cost.self_samples)
            disassembler_decode(listing->disassembler,
                                cursor_of(bytes.bytes + (last - start), bytes.size - (last - start)), last, &decoded);
        end = last + decoded.size;
    }
    listing->code = cursor_of(bytes.bytes, MIN(end - start, bytes.size));
    return end - start > MAX_BODY_BYTES ? "the function is larger than the limit of 2 MiB" : NULL;
}

static struct error *find_binary(struct annotation *annotation, const struct profile_binary *row,
                                 const struct recorded_binary **ret)
{
    struct map *binaries = &annotation->request.shelf->binaries;
    if ((*ret = map_get(binaries, (uintptr_t)row)) || binaries->count == MAX_BINARIES)
        return NULL;
    CLEANUP(recorded_binary_destroy_pointer) struct recorded_binary *binary = NULL;
    TRY(recorded_binary_create(annotation->view->profile, row, annotation->request.search, &binary));
    TRY_ALLOC(map_put(binaries, (uintptr_t)row, binary));
    *ret = TAKE(binary);
    return NULL;
}

static struct error *give_up(struct annotated_body *body, const char *problem)
{
    buffer_printf(&body->problem, "%s", problem);
    TRY_ALLOC(!body->problem.failed);
    return NULL;
}

struct error *annotation_disassemble(struct annotation *annotation, struct annotated_body *body)
{
    if (body->examined)
        return NULL;
    body->examined = true;
    CLEANUP(listing_deinit) struct listing listing = {annotation, body};
    TRY(find_binary(annotation, body->binary, &listing.binary));
    if (!listing.binary || annotation->instruction_count > MAX_INSTRUCTIONS)
        return give_up(body, "past the limit of 64 binaries or a million instructions; select a part");
    if (!listing.binary->file)
        return give_up(body, buffer_string(&listing.binary->problem));
    enum isa isa = elf_isa(listing.binary->file);
    struct disassembler **kept = &annotation->disassemblers[isa];
    CLEANUP(error_free_pointer)
    struct error *error = *kept ? NULL : disassembler_create(isa, annotation->request.syntax, kept);
    listing.disassembler = *kept;
    const char *problem = error ? error->message : find_code(&listing);
    if (problem)
        return give_up(body, problem);

    annotation->request.sources.build_id = elf_file_build_id(listing.binary->file);
    TRY(profile_create(&listing.named));
    TRY(decode_all(&listing));
    if (elf_file_changed(listing.binary->file))
        return error_new("%s: changed while it was being read", elf_file_path(listing.binary->file));
    annotation->instruction_count += body->instructions.count;
    link_jumps(body);
    add_costs(body);
    return NULL;
}
