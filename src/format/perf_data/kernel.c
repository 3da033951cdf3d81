#include "format/perf_data/kernel.h"

#include <stdio.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "object/binary_search.h"

#define NOTES_LIMIT_BYTES (64 * KIB)
#define PADDING_LIMIT_BYTES 64

struct kernel_region {
    char *name;
    uint64_t start;
    bool is_module; /* otherwise it is one function */
    bool is_bpf;
    bool is_disputed; /* another has had some of its addresses, and a location has only one name */
};

void data_kernel_deinit(struct data_kernel *kernel)
{
    VECTOR_EACH(region, &kernel->regions)
        free(region->name);
    vector_deinit(&kernel->regions);
    address_space_deinit(&kernel->space);
    kallsyms_destroy_pointer(&kernel->symbols);
}

static struct kernel_region *find_region(const struct data_kernel *kernel, uint64_t address)
{
    const struct mapping *mapping = address_space_find(&kernel->space, address);
    return mapping ? &kernel->regions.items[mapping->bias] : NULL;
}

static struct error *add_region(struct data_kernel *kernel, struct kernel_region region, struct text name, uint64_t end)
{
    const struct mapping *there = address_space_find(&kernel->space, region.start);
    if (there && there->start == region.start && text_equal(text_of(kernel->regions.items[there->bias].name), name))
        return NULL;
    AUTO_FREE char *copy = region.name = strndup(name.bytes, name.length);
    size_t row = kernel->regions.count;
    TRY_ALLOC(copy && VECTOR_PUSH(&kernel->regions, region));
    copy = NULL; /* the region has it */
    /* With this offset, no two regions pass for parts of one. */
    struct mapping mapping = {.start = region.start, .end = end, .file_offset = region.start + row, .bias = row};
    return address_space_map(&kernel->space, mapping, &kernel->regions.items[row].is_disputed);
}

struct error *data_kernel_map(struct data_kernel *kernel, const struct mapping_report *report, const char *build_id)
{
    if (string_starts_with(report->path, DATA_KERNEL_PATH)) {
        snprintf(kernel->landmark, sizeof(kernel->landmark), "%s", report->path + strlen(DATA_KERNEL_PATH));
        snprintf(kernel->build_id, sizeof(kernel->build_id), "%s", build_id);
        kernel->landmark_address = report->file_offset;
        kernel->end_address = report->end;
        return NULL;
    }
    /* "/lib/modules/…/snd-pcm.ko.xz" or "[snd_pcm]" */
    const char *file = path_base_name(report->path) + (report->path[0] == '[');
    char name[64];
    snprintf(name, sizeof(name), "%.*s", (int)strcspn(file, ".]"), file);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return add_region(kernel, (struct kernel_region){.start = report->start, .is_module = true}, text_of(name),
                      report->end);
}

struct error *data_kernel_add_symbol(struct data_kernel *kernel, struct cursor body)
{
    struct kernel_region region = {.start = cursor_u64(&body)};
    uint32_t size = cursor_u32(&body);
    region.is_bpf = cursor_u16(&body) == PERF_RECORD_KSYMBOL_TYPE_BPF;
    bool is_removed = cursor_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    struct text name = cursor_string(&body);
    return is_removed || !name.length ? NULL : add_region(kernel, region, name, region.start + size);
}

static const char *recorded_id(const struct data_kernel *kernel)
{
    const struct stated_build *stated = data_header_build(kernel->header, DATA_KERNEL_PATH);
    return *kernel->build_id || !stated || stated->is_ambiguous ? kernel->build_id : stated->id;
}

static bool is_running_id(const char *build_id)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    error_free(file_read("/sys/kernel/notes", NOTES_LIMIT_BYTES, &contents));
    char running[DATA_BUILD_ID_TEXT_BYTES] = "";
    for (struct cursor notes = cursor_of(contents.bytes, contents.length); cursor_left(&notes) && !*running;) {
        Elf64_Nhdr note;
        cursor_copy(&notes, &note, sizeof(note));
        struct cursor name = cursor_split(&notes, (note.n_namesz + 3ULL) & ~3ULL);
        const uint8_t *id = cursor_bytes(&notes, (note.n_descsz + 3ULL) & ~3ULL);
        if (id && note.n_type == NT_GNU_BUILD_ID && text_equal(cursor_string(&name), text_of(ELF_NOTE_GNU)))
            data_build_id_format(id, note.n_descsz, running);
    }
    return strcmp(running, build_id) == 0;
}

/* Takes the table in place of any other, if it has the landmark. */
static void load(struct data_kernel *kernel, const char *path)
{
    CLEANUP(kallsyms_destroy_pointer) struct kallsyms *symbols = NULL;
    error_free(kallsyms_create(path, &symbols));
    uint64_t address = symbols ? kallsyms_landmark(symbols, kernel->landmark) : 0;
    if (!address)
        return;
    kallsyms_destroy_pointer(&kernel->symbols);
    kernel->symbols = TAKE(symbols);
    kernel->shift = kernel->landmark_address - address;
}

static const char *seek_by_id(struct data_kernel *kernel, const char *build_id)
{
    char path[PATH_MAX];
    if (perf_cache_path(build_id, "kallsyms", path))
        load(kernel, path);
    /* The cache is from the first boot that perf saw, and so has that one's modules. */
    bool runs_here = is_running_id(build_id);
    if (runs_here && (!kernel->symbols || kernel->shift))
        load(kernel, "/proc/kallsyms");
    if (kernel->symbols)
        return NULL;
    return runs_here ? "/proc/kallsyms hides its addresses from this user"
                     : "another kernel was recorded, and perf's cache lacks its symbols ('perf archive' packs them)";
}

/* A kernel that begins and ends at the very same addresses is the same build. */
static const char *seek_by_extent(struct data_kernel *kernel)
{
    struct utsname here;
    const char *release = kernel->header->kernel_release;
    if (uname(&here) == 0 && (!*release || strcmp(release, here.release) == 0))
        load(kernel, "/proc/kallsyms");
    if (kernel->symbols && !kernel->shift &&
        (kernel->end_address == kallsyms_landmark(kernel->symbols, "_etext") ||
         kernel->end_address == kallsyms_landmark(kernel->symbols, "_edata")))
        return NULL;
    kallsyms_destroy_pointer(&kernel->symbols);
    kernel->symbols = NULL;
    return "the recording has no build id for its kernel, and /proc/kallsyms does not show the same one";
}

static void seek_symbols(struct data_kernel *kernel)
{
    if (kernel->was_sought)
        return;
    kernel->was_sought = true;
    if (!kernel->landmark_address || !kernel->end_address)
        kernel->problem = "perf was not allowed to see where the kernel lay";
    else
        kernel->problem = *recorded_id(kernel) ? seek_by_id(kernel, recorded_id(kernel)) : seek_by_extent(kernel);
}

bool data_kernel_runs_here(struct data_kernel *kernel)
{
    if (*recorded_id(kernel))
        return is_running_id(recorded_id(kernel));
    struct utsname here;
    if (uname(&here) == 0 && strcmp(kernel->header->kernel_release, here.release) == 0 &&
        strcmp(kernel->header->host_name, here.nodename) == 0)
        return true;
    seek_symbols(kernel);
    return kernel->symbols != NULL;
}

static bool find_in(const struct data_kernel *kernel, const char *module, uint64_t address, struct kernel_symbol *ret)
{
    return kernel->symbols && kallsyms_find(kernel->symbols, address, ret) && strcmp(ret->module, module) == 0;
}

/* Modules do not move with the kernel, nor keep their places from one loading to the next. */
static bool has_stayed(const struct data_kernel *kernel, const struct kernel_region *module)
{
    struct kernel_symbol symbol;
    return !kernel->shift && !find_in(kernel, module->name, module->start - 1, &symbol) &&
           find_in(kernel, module->name, module->start, &symbol) &&
           symbol.start_address - module->start <= PADDING_LIMIT_BYTES;
}

bool data_kernel_name(void *context, uint64_t address, struct kernel_symbol *ret)
{
    struct data_kernel *kernel = context;
    const struct kernel_region *region = find_region(kernel, address);
    if (region && !region->is_module) {
        *ret = (struct kernel_symbol){
            .name = region->name, .module = region->is_bpf ? "bpf" : "", .start_address = region->start};
        return !region->is_disputed;
    }
    seek_symbols(kernel);
    if (region && has_stayed(kernel, region) && find_in(kernel, region->name, address, ret))
        return true;
    /* Old releases of perf stretch a module up to the next, and the last one over the kernel. */
    if (!find_in(kernel, "", address - kernel->shift, ret))
        return false;
    ret->start_address += kernel->shift;
    return true;
}
