#include "record/source_namer.h"

#include "object/dwarf.h"

_Static_assert(DWARF_MAX_FRAMES <= PROFILE_MAX_SYMBOLS_PER_LOCATION, "every chain must fit a location");

struct source_namer {
    struct dwarf *dwarf;
    struct buffer text;
};

static bool has_dwarf(struct elf_file *file)
{
    struct elf_section section;
    return file && elf_file_section(file, ".debug_info", &section);
}

struct error *source_namer_create(struct elf_file *file, struct elf_file *debug_file, const struct debug_search *search,
                                  struct source_namer **ret)
{
    *ret = NULL;
    if (!has_dwarf(file) && !has_dwarf(debug_file))
        return NULL;
    CLEANUP(source_namer_destroy_pointer) struct source_namer *namer = calloc(1, sizeof(*namer));
    TRY_ALLOC(namer);
    TRY(dwarf_create(file, debug_file, search, &namer->dwarf));
    *ret = TAKE(namer);
    return NULL;
}

void source_namer_destroy(struct source_namer *namer)
{
    dwarf_destroy_pointer(&namer->dwarf);
    buffer_deinit(&namer->text);
    free(namer);
}

static struct error *intern_place(struct source_namer *namer, struct profile *profile, const struct source_frame *frame,
                                  struct profile_symbol *ret)
{
    *ret = (struct profile_symbol){.line = frame->line, .column = frame->column, .discriminator = frame->discriminator};
    buffer_clear(&namer->text);
    source_frame_append_path(frame, &namer->text);
    TRY_ALLOC(!namer->text.failed);
    return profile_intern_string(profile, buffer_text(&namer->text), &ret->file);
}

struct error *source_namer_name(struct source_namer *namer, struct profile *profile, uint32_t row)
{
    const struct profile_location *location = &profile->locations.items[row];
    const struct source_frame *frames;
    size_t count = dwarf_find(namer->dwarf, location->address, &frames);
    struct profile_symbol symbols[DWARF_MAX_FRAMES];
    for (size_t i = 0; i < count; i++) {
        const struct source_frame *frame = &frames[count - 1 - i];
        TRY(intern_place(namer, profile, frame, &symbols[i]));
        if (i == 0 && location->symbol_count)
            symbols[i].name = profile->symbols.items[location->first_symbol].name;
        else if (frame->name.length)
            TRY(profile_intern_string(profile, frame->name, &symbols[i].name));
        else
            count = i;
    }
    return count ? profile_name_location(profile, row, location->function_start, symbols, count) : NULL;
}
