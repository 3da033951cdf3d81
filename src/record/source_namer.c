#include "record/source_namer.h"

#include <errno.h>
#include <fcntl.h>

#include "object/go_lines.h"
#include "profile/revision.h"

_Static_assert(DWARF_MAX_FRAMES <= PROFILE_MAX_SYMBOLS_PER_LOCATION, "every chain must fit a location");

struct source_namer {
    struct elf_file *file; /* a duplicate, so that what is expanded goes with it */
    char *path;
    struct elf_file *go_file; /* another, of the binary, or NULL */
    struct go_table go;
    struct source_frame go_frames[GO_MAX_FRAMES];
    struct dwarf_places places;
    uint64_t stated_bytes, shared_bytes;
    struct dwarf *dwarf; /* NULL until it is needed */
    bool has_noise;      /* damage to a section of strings shows in no other way */
    struct buffer text;
};

static struct error *open_go_table(struct source_namer *namer, const struct elf_file *file)
{
    TRY(elf_file_duplicate(file, &namer->go_file));
    go_table_init(&namer->go, namer->go_file);
    return NULL;
}

struct error *source_namer_create(const struct elf_file *file, const struct elf_file *debug_file,
                                  const struct debug_search *search, const char *path, int root_fd,
                                  struct source_namer **ret)
{
    *ret = NULL;
    const struct elf_file *chosen = dwarf_stated_bytes(file) || !dwarf_stated_bytes(debug_file) ? file : debug_file;
    uint64_t stated_bytes = dwarf_stated_bytes(chosen);
    bool is_go = file && go_built(file);
    if ((!stated_bytes && !is_go) || (search && search->skips_lines))
        return NULL;
    CLEANUP(source_namer_destroy_pointer) struct source_namer *namer = malloc(sizeof(*namer));
    TRY_ALLOC(namer);
    *namer = (struct source_namer){.path = strdup(path), .stated_bytes = stated_bytes};
    namer->places = (struct dwarf_places){search, namer->path, .root_fd = -1,
                                          .searches_host = root_fd < 0 || elf_file_is_at_its_path(chosen)};
    TRY_ALLOC(namer->path);
    if (root_fd >= 0 && (namer->places.root_fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return error_system(errno, "%s", path);
    TRY(is_go ? open_go_table(namer, file) : NULL);
    TRY(elf_file_duplicate(chosen, &namer->file));
    namer->shared_bytes = stated_bytes ? dwarf_shared_stated_bytes(namer->file, &namer->places) : 0;
    *ret = TAKE(namer);
    return NULL;
}

void source_namer_destroy(struct source_namer *namer)
{
    dwarf_destroy_pointer(&namer->dwarf);
    elf_file_close(namer->file);
    elf_file_close(namer->go_file);
    close_descriptor(&namer->places.root_fd);
    buffer_deinit(&namer->text);
    free(namer->path);
    free(namer);
}

void source_namer_set_spare(struct source_namer *namer, struct elf_file **spare)
{
    namer->places.spare = spare;
}

/* DWARF that is only for lines does not say whose lambda or closure it is. Its file keeps it apart from most others. */
static struct error *intern_name(struct source_namer *namer, struct profile *profile, const struct source_frame *frame,
                                 struct profile_symbol *symbol)
{
    struct text name = dwarf_readable_name(namer->dwarf, frame);
    if (!symbol->file || !(text_starts_with(name, "operator()") || text_starts_with(name, "{closure")))
        return profile_intern_string(profile, name, &symbol->name);
    buffer_clear(&namer->text);
    buffer_printf(&namer->text, "{%s}::%.*s", path_base_name(profile_string(profile, symbol->file)), (int)name.length,
                  name.bytes);
    TRY_ALLOC(!namer->text.failed);
    return profile_intern_string(profile, buffer_text(&namer->text), &symbol->name);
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

static bool is_noise(const struct source_frame *frames, size_t count)
{
    bool has_control = false;
    for (size_t frame = 0; frame < count; frame++)
        for (size_t i = 0; i < frames[frame].name.length; i++)
            has_control |= (uint8_t)frames[frame].name.bytes[i] < ' ';
    return has_control;
}

bool source_namer_needs_dwarf(const struct source_namer *namer, uint64_t elf_vaddr)
{
    struct go_function function;
    return namer->stated_bytes && !go_table_find(&namer->go, elf_vaddr, &function);
}

struct error *source_namer_find(struct source_namer *namer, uint64_t elf_vaddr, const struct source_frame **frames_ret,
                                size_t *count_ret)
{
    *frames_ret = namer->go_frames;
    *count_ret = go_lines_find(&namer->go, elf_vaddr, namer->go_frames);
    if (!source_namer_needs_dwarf(namer, elf_vaddr))
        return NULL;
    if (!namer->dwarf)
        TRY(dwarf_create_at(namer->file, &namer->places, &namer->dwarf));
    *count_ret = dwarf_find(namer->dwarf, elf_vaddr, frames_ret);
    return NULL;
}

struct error *source_namer_name(struct source_namer *namer, struct profile *profile, uint32_t row)
{
    const struct profile_location *location = &profile->locations.items[row];
    const struct source_frame *frames;
    size_t count;
    TRY(source_namer_find(namer, location->address, &frames, &count));
    if (is_noise(frames, count)) {
        namer->has_noise = true;
        return NULL;
    }
    uint32_t symbol = location->symbol_count ? profile->symbols.items[location->first_symbol].name : 0;
    struct profile_symbol symbols[DWARF_MAX_FRAMES];
    size_t depth = 0;
    for (size_t i = 0; i < count; i++) {
        const struct source_frame *frame = &frames[count - 1 - i];
        if (i > 0 && !frame->name.length) /* its cost goes to the line that calls it */
            break;
        bool is_part = i > 0 && source_frame_is_part_of(frame, frame + 1);
        uint32_t callers_name = is_part ? symbols[--depth].name : 0;
        TRY(intern_place(namer, profile, frame, &symbols[depth]));
        if (is_part)
            symbols[depth].name = callers_name;
        else if (i > 0 || !symbol || revision_renames(profile->strings.items[symbol], frame->name))
            TRY(intern_name(namer, profile, frame, &symbols[depth]));
        depth++;
    }
    return profile_revise_location(profile, row, symbols, depth);
}

uint64_t source_namer_bytes(const struct source_namer *namer)
{
    return namer->stated_bytes + MAX(namer->shared_bytes, namer->dwarf ? dwarf_external_bytes(namer->dwarf) : 0);
}

bool source_namer_reads_in_place(const struct source_namer *namer)
{
    return !elf_file_is_compressed(namer->file, ".debug_info") && source_namer_bytes(namer) == namer->stated_bytes;
}

void source_namer_release_pages(const struct source_namer *namer)
{
    elf_file_release_pages(namer->file);
    if (namer->go_file)
        elf_file_release_pages(namer->go_file);
}

const struct elf_file *source_namer_file(const struct source_namer *namer)
{
    return namer->file;
}

const char *source_namer_problem(const struct source_namer *namer)
{
    if (!namer->stated_bytes)
        return namer->go.problem;
    const char *problem = namer->dwarf ? dwarf_problem(namer->dwarf) : NULL;
    return !problem && namer->has_noise ? "some names in its DWARF are not text" : problem;
}

struct error *source_namer_unload(struct source_namer *namer)
{
    struct elf_file *fresh;
    TRY(elf_file_duplicate(namer->file, &fresh));
    dwarf_destroy_pointer(&namer->dwarf);
    namer->dwarf = NULL;
    elf_file_close(namer->file);
    namer->file = fresh;
    return NULL;
}
