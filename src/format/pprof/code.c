#include "format/pprof/code.h"

#include "base/map.h"
#include "object/demangle.h"

/* Below these lie the tags and sentinels that some runtimes use as addresses. */
#define KERNEL_CODE_START ((uint64_t)0xffff000000000000)
#define KERNEL_CODE_END ((uint64_t)0xffffffffff600000) /* the page of [vsyscall], which is user code */

enum {
    MAX_PLACEHOLDER_BYTES = 300,
    MAX_ADDRESS_DIGITS = 16,
};

/* What the locations of one mapping show, and what becomes of it. */
struct place {
    struct place *file; /* the first mapping of the same file, which has the next two for all of them */
    bool has_unnamed, has_lines;
    bool has_strays; /* addresses outside the mapping, which therefore does not explain them */
    uint32_t binary;
    uint64_t bias; /* an address less this is the one in `binary` */
};

struct importer {
    const struct code_tables *tables;
    struct profile *profile;
    struct place *places;
    uint32_t *demangled; /* for each string that the profile had at first, another one, or 0 */
    uint32_t kernel;     /* the binary of kernel code that has no mapping, or 0 */
};

struct error *code_tables_init(struct code_tables *tables)
{
    TRY_ALLOC(VECTOR_PUSH(&tables->mappings, (struct code_mapping){0}));
    TRY_ALLOC(VECTOR_PUSH(&tables->functions, (struct code_function){0}));
    TRY_ALLOC(VECTOR_PUSH(&tables->locations, (struct code_location){0}));
    return NULL;
}

void code_tables_deinit(struct code_tables *tables)
{
    vector_deinit(&tables->mappings);
    vector_deinit(&tables->functions);
    vector_deinit(&tables->lines);
    vector_deinit(&tables->locations);
}

/* The function that holds the location, with any others inlined in it. */
static const struct code_function *outermost(const struct code_tables *tables, const struct code_location *location)
{
    size_t last = (size_t)location->first_line + location->line_count - 1;
    return &tables->functions.items[location->line_count ? tables->lines.items[last].function : 0];
}

/* Whether the name is dwell's own for code without one, "[file+0x1230]", which gives the function's start. */
static bool is_placeholder(const struct profile *profile, const struct code_function *function, uint64_t *start_ret)
{
    struct text name = profile->strings.items[function->name];
    if (name.length > MAX_PLACEHOLDER_BYTES || name.bytes[0] != '[' || function->system_name)
        return false;
    const char *plus = strrchr(name.bytes, '+');
    if (!plus || !string_starts_with(plus, "+0x"))
        return false;
    size_t digits = strspn(plus + 3, "0123456789abcdef");
    *start_ret = strtoull(plus + 3, NULL, 16);
    return digits && digits <= MAX_ADDRESS_DIGITS && strcmp(plus + 3 + digits, "]") == 0;
}

static bool is_unnamed(const struct importer *importer, const struct code_location *location)
{
    const struct code_function *function = outermost(importer->tables, location);
    uint64_t start;
    return (!function->name && !function->system_name && !function->file) ||
           (location->mapping && is_placeholder(importer->profile, function, &start));
}

static struct error *survey(struct importer *importer)
{
    const struct code_tables *tables = importer->tables;
    CLEANUP(map_deinit) struct map files = {0};
    for (size_t row = 0; row < tables->mappings.count; row++) {
        struct place *place = &importer->places[row];
        uint64_t key = (uint64_t)tables->mappings.items[row].path << 32 | tables->mappings.items[row].build_id;
        if (!(place->file = map_get(&files, key)))
            TRY_ALLOC(map_put(&files, key, place->file = place));
    }
    VECTOR_EACH(location, &tables->locations) {
        const struct code_mapping *mapping = &tables->mappings.items[location->mapping];
        struct place *place = &importer->places[location->mapping];
        place->has_strays |= location->address < mapping->start || location->address >= mapping->limit;
        place->file->has_unnamed |= is_unnamed(importer, location);
        place->file->has_lines |= location->line_count && tables->lines.items[location->first_line].line;
    }
    return NULL;
}

static bool is_kernel_mapping(const struct profile *profile, const struct code_mapping *mapping)
{
    const char *path = profile_string(profile, mapping->path);
    return mapping->is_kernel || string_starts_with(path, "[kernel") ||
           (mapping->start >= KERNEL_HALF_START && strcmp(path, "[vsyscall]") != 0);
}

/* The binaries under which dwell itself writes the functions of language runtimes. */
static bool is_runtime_mapping(const char *path)
{
    static const char *const names[] = {"[python]", "[java]", "[node]", "[jit]"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (strcmp(path, names[i]) == 0)
            return true;
    return false;
}

static struct error *import_mapping(struct importer *importer, const struct code_mapping *mapping, struct place *place)
{
    struct profile *profile = importer->profile;
    if (!mapping->path && !mapping->build_id)
        return NULL;
    struct profile_binary binary = {.path = mapping->path, .build_id = mapping->build_id};
    const char *path = profile_string(profile, mapping->path);
    bool is_adjusted = !mapping->start && !mapping->offset && (!mapping->limit || mapping->limit == UINT64_MAX);
    if (is_kernel_mapping(profile, mapping)) {
        binary.flags = BINARY_KERNEL;
    } else if (strcmp(path, "[anon]") == 0 || strcmp(path, "//anon") == 0) {
        binary.flags = BINARY_UNREADABLE;
    } else if (is_runtime_mapping(path) && is_adjusted && !place->file->has_unnamed) {
        binary.flags = BINARY_NAMES_ONLY | BINARY_INTERPRETED;
    } else {
        binary.flags = (place->file->has_unnamed ? BINARY_STRIPPED : 0) |
                       (place->file->has_lines ? 0 : BINARY_NO_LINES) | (is_adjusted ? 0 : BINARY_UNPLACED);
    }
    if (binary.flags & BINARY_UNPLACED && !place->has_strays) {
        binary.mapped_offset = mapping->offset;
        binary.mapped_bytes = mapping->limit - mapping->start;
        place->bias = mapping->start - mapping->offset;
    }
    if (!binary.path)
        TRY(profile_intern_string(profile, text_of("[unknown]"), &binary.path));
    return profile_intern_binary(profile, binary, &place->binary);
}

/* Whether the name says what the frame is, as in folded stacks. pprof puts even those in a mapping. */
static bool is_marked(const struct profile *profile, const struct code_function *function)
{
    struct text name = profile->strings.items[function->name];
    return text_ends_with(name, KERNEL_SUFFIX) || text_starts_with(name, "[wait:") ||
           text_equal(name, text_of(location_kind_marker(LOCATION_TRUNCATED))) ||
           text_equal(name, text_of(location_kind_marker(LOCATION_EXEC))) ||
           text_equal(name, text_of(location_kind_marker(LOCATION_EXIT)));
}

static struct error *find_binary(struct importer *importer, const struct code_location *location, uint32_t *ret)
{
    struct profile *profile = importer->profile;
    bool marked = is_marked(profile, outermost(importer->tables, location));
    bool in_kernel =
        location->is_kernel || (location->address >= KERNEL_CODE_START && location->address < KERNEL_CODE_END);
    *ret = marked ? 0 : importer->places[location->mapping].binary;
    if (*ret || marked || !in_kernel)
        return NULL;
    if (!importer->kernel) {
        struct profile_binary kernel = {.flags = BINARY_KERNEL};
        TRY(profile_intern_string(profile, text_of("[kernel]"), &kernel.path));
        TRY(profile_intern_binary(profile, kernel, &importer->kernel));
    }
    *ret = importer->kernel;
    return NULL;
}

/* Names in a binary are demangled when they are shown, so those stay mangled. Others are shown as they are stored. */
static struct error *choose_name(struct importer *importer, const struct code_function *function, bool in_binary,
                                 uint32_t *ret)
{
    struct profile *profile = importer->profile;
    uint32_t symbol = function->system_name;
    bool mangled = symbol_is_mangled(profile->strings.items[symbol]);
    *ret = function->name && !(mangled && in_binary) ? function->name : symbol ? symbol : function->file;
    if (!*ret)
        return profile_intern_string(profile, text_of("[unknown]"), ret);
    if (in_binary || !mangled || *ret != symbol)
        return NULL;
    if (!importer->demangled[symbol]) {
        CLEANUP(buffer_deinit) struct buffer name = {0};
        demangle(profile_string(profile, symbol), &name);
        TRY_ALLOC(!name.failed);
        TRY(profile_intern_string(profile, buffer_text(&name), &importer->demangled[symbol]));
    }
    *ret = importer->demangled[symbol];
    return NULL;
}

static struct error *import_location(struct importer *importer, const struct code_location *from, uint32_t *ret)
{
    const struct code_tables *tables = importer->tables;
    struct profile_location location = {.symbol_count = is_unnamed(importer, from) ? 0 : from->line_count};
    TRY(find_binary(importer, from, &location.binary));
    location.function_start = location.address = from->address - importer->places[from->mapping].bias;
    uint64_t start;
    if (!location.symbol_count && is_placeholder(importer->profile, outermost(tables, from), &start))
        location.function_start = start;

    struct profile_symbol symbols[PROFILE_MAX_SYMBOLS_PER_LOCATION];
    for (size_t i = 0; i < location.symbol_count; i++) {
        const struct code_line *line = &tables->lines.items[from->first_line + from->line_count - 1 - i];
        const struct code_function *function = &tables->functions.items[line->function];
        symbols[i] = (struct profile_symbol){.file = function->file, .line = line->line, .column = line->column};
        TRY(choose_name(importer, function, location.binary, &symbols[i].name));
    }
    return profile_intern_named_location(importer->profile, location, symbols, ret);
}

struct error *code_tables_import(const struct code_tables *tables, struct profile *profile, uint32_t *rows)
{
    AUTO_FREE struct place *places = calloc(tables->mappings.count, sizeof(*places));
    AUTO_FREE uint32_t *demangled = calloc(profile->strings.count, sizeof(*demangled));
    TRY_ALLOC(places && demangled);
    struct importer importer = {.tables = tables, .profile = profile, .places = places, .demangled = demangled};
    TRY(survey(&importer));
    for (size_t row = 1; row < tables->mappings.count; row++)
        TRY(import_mapping(&importer, &tables->mappings.items[row], &places[row]));
    for (size_t row = 0; row < tables->locations.count; row++)
        TRY(import_location(&importer, &tables->locations.items[row], &rows[row]));
    return NULL;
}
