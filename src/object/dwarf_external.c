#include "object/dwarf_external.h"

#include "object/dwarf_codes.h"

#define MAX_PACKAGE_COLUMNS 16

struct split {
    struct dwarf_file file;
    struct buffer copy; /* of a .dwo file's sections: a program may have more such files than we have descriptors */
};

static void split_destroy(struct split *split)
{
    dwarf_file_deinit(&split->file);
    buffer_deinit(&split->copy);
    free(split);
}
DEFINE_CLEANUP(struct split, split_destroy)

void dwarf_external_deinit(struct dwarf_external *external)
{
    MAP_EACH(entry, &external->splits)
        split_destroy(entry->value);
    map_deinit(&external->splits);
    dwarf_file_deinit(&external->shared);
    struct elf_file **spare = external->places.spare;
    if (spare && dwarf_stated_bytes(external->shared_elf) > dwarf_stated_bytes(*spare)) {
        elf_file_close(*spare);
        *spare = TAKE(external->shared_elf);
    }
    elf_file_close(external->shared_elf);
    elf_file_close(external->package_elf);
}

/* The next candidate for `name`, which is within `directory` unless it is absolute. `*next` starts at 0. */
static struct elf_file *open_next(const struct dwarf_external *external, struct text directory, struct text name,
                                  size_t *next)
{
    CLEANUP(buffer_deinit) struct buffer path = {0};
    if (directory.length && !text_starts_with(name, "/"))
        buffer_printf(&path, "%.*s/", (int)directory.length, directory.bytes);
    buffer_append(&path, name.bytes, name.length);
    return path.failed ? NULL : dwarf_places_open(&external->places, buffer_string(&path), next);
}

static void account_for(struct dwarf_external *external, const struct elf_file *elf, uint64_t size)
{
    external->bytes += size;
    dwarf_allow(external->context, elf, size);
}

static struct text directory_of(const char *path)
{
    return (struct text){path, (size_t)(path_base_name(path) - path)};
}

static struct elf_file *open_matching(const struct dwarf_external *external, struct text directory, struct text name,
                                      const char *build_id)
{
    size_t next = 0;
    for (struct elf_file *file; (file = open_next(external, directory, name, &next)); elf_file_close(file)) {
        if (strcmp(elf_file_build_id(file), build_id) == 0)
            return file;
    }
    return NULL;
}

static struct elf_file *find_shared(const struct dwarf_external *external, const struct elf_file *elf, struct text name,
                                    const char *build_id)
{
    /* A relative name counts from the file itself, not from a link to it in .build-id. */
    AUTO_FREE char *real_path = elf_file_is_at_its_path(elf) ? realpath(elf_file_path(elf), NULL) : NULL;
    struct text directory = directory_of(real_path ? real_path : elf_file_path(elf));
    struct elf_file *file = open_matching(external, directory, name, build_id);
    if (!file)
        file = debug_file_obtain(external->places.search, build_id, "shared DWARF");
    if (file || external->places.root_fd < 0)
        return file;
    CLEANUP(buffer_deinit) struct buffer by_id = {0};
    buffer_printf(&by_id, ".build-id/%.2s/%s.debug", build_id, build_id + 2);
    return open_matching(external, text_of(DEBUG_SYSTEM_DIRECTORY), buffer_text(&by_id), build_id);
}

uint64_t dwarf_shared_stated_bytes(struct elf_file *file, const struct dwarf_places *places)
{
    struct shared_link link;
    if (!debug_file_shared_link(file, &link))
        return 0;
    struct debug_search offline = *places->search;
    offline.downloader = NULL;
    struct dwarf_external external = {.places = *places};
    external.places.search = &offline;
    CLEANUP(elf_file_close_pointer) struct elf_file *shared = find_shared(&external, file, link.name, link.build_id);
    return dwarf_stated_bytes(shared);
}

struct dwarf_file *dwarf_external_shared(struct dwarf_external *external, struct elf_file *elf)
{
    struct shared_link link;
    if (!debug_file_shared_link(elf, &link))
        return NULL;
    struct text name = link.name;

    external->shared_elf = find_shared(external, elf, name, link.build_id);
    if (!external->shared_elf) {
        dwarf_fail(external->context, "its shared DWARF, %.*s, is missing or from another build",
                   (int)MIN(name.length, KIB), name.bytes);
        return NULL;
    }
    struct elf_file **spare = external->places.spare;
    if (spare && *spare && elf_file_is_same(*spare, external->shared_elf)) {
        elf_file_close(external->shared_elf);
        external->shared_elf = TAKE(*spare);
    }
    external->shared.context = external->context;
    account_for(external, external->shared_elf,
                dwarf_file_find_sections(&external->shared, external->shared_elf, false));
    dwarf_file_list_units(&external->shared);
    return &external->shared;
}

static uint32_t word_at(struct cursor table, uint64_t index)
{
    cursor_bytes(&table, index * sizeof(uint32_t));
    return cursor_u32(&table);
}

/* The row of `id` in a package's hash table, from 1; or 0. DWARF 5, section 7.3.5.3. */
static uint32_t package_row(struct dwarf_context *context, struct cursor *index, uint64_t slot_count, uint64_t id)
{
    struct cursor ids = cursor_split(index, slot_count * sizeof(uint64_t));
    struct cursor rows = cursor_split(index, slot_count * sizeof(uint32_t));
    for (uint64_t i = 0; i < slot_count && dwarf_spend(context, 1); i++) {
        uint64_t slot = (id + i * (id >> 32 | 1)) & (slot_count - 1);
        uint32_t row = word_at(rows, slot);
        if (!row || (word_at(ids, 2 * slot) | (uint64_t)word_at(ids, 2 * slot + 1) << 32) == id)
            return row;
    }
    return 0;
}

static void open_package(struct dwarf_external *external)
{
    external->package_was_sought = true;
    CLEANUP(buffer_deinit) struct buffer path = {0};
    buffer_printf(&path, "%s.dwp", external->places.binary_path);
    external->package_elf = open_next(external, text_of(""), buffer_text(&path), &(size_t){0});
    external->package.context = external->context;
    if (external->package_elf)
        account_for(external, external->package_elf,
                    dwarf_file_find_sections(&external->package, external->package_elf, true));
}

/* Gives `file` the parts of the package's sections that belong to the unit. */
static bool take_from_package(struct dwarf_external *external, uint64_t id, struct dwarf_file *file)
{
    if (!external->package_was_sought)
        open_package(external);
    struct elf_section section;
    if (!external->package_elf || !elf_file_section(external->package_elf, ".debug_cu_index", &section))
        return false;
    struct cursor index = cursor_of(section.bytes, section.size);
    uint32_t version = cursor_u32(&index);
    uint64_t column_count = cursor_u32(&index);
    uint64_t row_count = cursor_u32(&index);
    uint64_t row = package_row(external->context, &index, cursor_u32(&index), id);
    if (!row || row > row_count || column_count > MAX_PACKAGE_COLUMNS)
        return false;

    static const struct {
        uint32_t column, since_version;
        enum dwarf_section section;
    } parts[] = {{PACKAGE_INFO, 2, DEBUG_INFO},
                 {PACKAGE_ABBREV, 2, DEBUG_ABBREV},
                 {PACKAGE_LOCATIONS, 2, DEBUG_LOC},
                 {PACKAGE_LOCATIONS, 5, DEBUG_LOCLISTS},
                 {PACKAGE_STR_OFFSETS, 2, DEBUG_STR_OFFSETS},
                 {PACKAGE_RNGLISTS, 5, DEBUG_RNGLISTS}};
    file->sections[DEBUG_STR] = external->package.sections[DEBUG_STR];
    /* What is left of the index is a row of headings, then the rows of offsets, then those of sizes. */
    for (uint64_t column = 0; column < column_count; column++) {
        for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
            if (parts[i].column != word_at(index, column) || version < parts[i].since_version)
                continue;
            uint32_t offset = word_at(index, row * column_count + column);
            struct cursor rest = dwarf_section_at(&external->package, parts[i].section, offset);
            file->sections[parts[i].section] =
                cursor_split(&rest, word_at(index, (row_count + row) * column_count + column));
        }
    }
    return true;
}

static bool copy_from_object(struct split *split, struct elf_file *elf)
{
    uint64_t size = dwarf_file_find_sections(&split->file, elf, true);
    uint8_t *copy = size ? buffer_extend(&split->copy, size) : NULL;
    for (size_t i = 0; copy && i < DEBUG_SPLIT_SECTION_COUNT; i++) {
        struct cursor *section = &split->file.sections[i];
        size_t section_bytes = cursor_left(section);
        if (section_bytes)
            cursor_copy(section, copy, section_bytes);
        *section = cursor_of(copy, section_bytes);
        copy += section_bytes;
    }
    return copy != NULL;
}

/* For work that is already done: otherwise many skeletons could have us read one large file again and again. */
static void charge(struct dwarf_context *context, uint64_t work)
{
    context->work_left -= MIN(context->work_left, work);
}

/* Looks in the package if `object` is NULL. */
static struct dwarf_unit *load_split(struct dwarf_external *external, const struct dwarf_unit *skeleton,
                                     struct elf_file *object)
{
    struct dwarf_context *context = external->context;
    CLEANUP(split_destroy_pointer) struct split *split = calloc(1, sizeof(*split));
    if (!split || !dwarf_spend(context, sizeof(*split)))
        return NULL;
    struct dwarf_file *file = &split->file;
    *file = (struct dwarf_file){.context = context, .skeleton = skeleton};
    if (object ? !copy_from_object(split, object) : !take_from_package(external, skeleton->split_id, file)) {
        charge(context, object ? elf_file_contents(object).size : 0);
        return NULL;
    }
    file->sections[DEBUG_ADDR] = skeleton->file->sections[DEBUG_ADDR];
    file->sections[DEBUG_RANGES] = skeleton->file->sections[DEBUG_RANGES];

    dwarf_file_list_units(file);
    VECTOR_EACH(unit, &file->units) {
        if (!dwarf_unit_open(unit) || unit->split_id != skeleton->split_id)
            continue;
        if (!dwarf_allocated(context, map_put(&external->splits, unit->split_id, split)))
            return NULL;
        /* Each unit of a file makes a copy of all of it, so each earns only its share. */
        external->bytes += split->copy.length;
        if (object)
            dwarf_allow(context, object, split->copy.length / file->units.count);
        charge(context, split->copy.length);
        split = NULL;
        return unit;
    }
    charge(context, split->copy.length + cursor_left(&file->sections[DEBUG_INFO]));
    return NULL;
}

static struct dwarf_unit *load_object(struct dwarf_external *external, const struct dwarf_unit *skeleton,
                                      struct text directory, struct text name)
{
    struct dwarf_unit *unit = NULL;
    size_t next = 0;
    for (struct elf_file *file;
         !unit && external->context->work_left && (file = open_next(external, directory, name, &next));
         elf_file_close(file))
        unit = load_split(external, skeleton, file);
    return unit;
}

struct dwarf_unit *dwarf_external_split(struct dwarf_external *external, const struct dwarf_unit *skeleton,
                                        struct text directory, struct text name)
{
    if (map_get(&external->splits, skeleton->split_id)) {
        dwarf_unit_damaged(skeleton, "fields: another unit has the same id");
        return NULL;
    }
    const char *slash = memrchr(name.bytes, '/', name.length);
    struct text base_name = slash ? text_after(name, (size_t)(slash + 1 - name.bytes)) : name;
    struct dwarf_unit *unit = load_split(external, skeleton, NULL);
    if (!unit)
        unit = load_object(external, skeleton, directory, name);
    if (!unit)
        unit = load_object(external, skeleton, directory_of(external->places.binary_path), base_name);
    if (!unit)
        dwarf_fail(external->context, "its split DWARF, %.*s, is missing or from another build", (int)name.length,
                   name.bytes);
    return unit;
}
