#include "analysis/name_gaps.h"

#include "analysis/breakdown.h"
#include "analysis/diagnosis_package.h"
#include "analysis/wait_sites.h"
#include "base/map.h"
#include "object/download.h"
#include "object/dwarf.h"

#define MIN_COST_SHARE 0.05
#define MIN_SAMPLE_SHARE 0.01

#define USE_INSTALLED "add --debug-dir " DEBUG_SYSTEM_DIRECTORY

static void offer(struct name_gaps *list, uint32_t binary, double share, bool lacks_only_source)
{
    size_t place = list->count;
    for (; place > 0 && list->gaps[place - 1].share < share; place--)
        if (place < NAME_GAP_LIMIT)
            list->gaps[place] = list->gaps[place - 1];
    if (place < NAME_GAP_LIMIT)
        list->gaps[place] = (struct name_gap){binary, share, lacks_only_source};
    list->count = MIN(list->count + 1, NAME_GAP_LIMIT);
}

static bool has_debug_file_here(const char *build_id)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = debug_file_find(&(struct debug_search){0}, build_id);
    return file != NULL;
}

/* The profile may come from another machine, or from before an upgrade. */
static bool is_installed_here(const char *path, const char *build_id)
{
    CLEANUP(elf_file_close_pointer)
    struct elf_file *file = debug_file_find_binary(&(struct debug_search){0}, path, build_id);
    return file != NULL;
}

static struct error *find_owners(struct name_gaps *list, const struct profile *profile)
{
    struct package_query queries[NAME_GAP_LIMIT];
    size_t count = 0;
    for (struct name_gap *gap = list->gaps; gap < list->gaps + list->count; gap++) {
        const struct profile_binary *binary = &profile->binaries.items[gap->binary];
        const char *path = profile_string(profile, binary->path), *build_id = profile_string(profile, binary->build_id);
        if (is_installed_here(path, build_id) && !has_debug_file_here(build_id))
            queries[count++] = (struct package_query){path, &gap->owner};
    }
    return package_find_owners(DPKG_LISTS, queries, count);
}

static const char *or_server(void)
{
    return download_has_servers() ? "" : " Or set DEBUGINFOD_URLS to a server that has it.";
}

static void advise_package(struct name_gap *gap)
{
    buffer_printf(&gap->advice, "Install ");
    package_append_debug_name(&gap->advice, gap->owner);
    buffer_printf(&gap->advice, ", then " USE_INSTALLED ".%s", or_server());
}

static void explain_file(struct name_gap *gap, bool stripped, const char *build_id)
{
    buffer_printf(&gap->cause, "%s", stripped ? "is stripped" : "had no symbols for that code");
    if (has_debug_file_here(build_id)) {
        /* Otherwise the names that it has may well have come from that file. */
        if (stripped)
            buffer_printf(&gap->advice, "Its debug file is installed here: " USE_INSTALLED ".");
    } else if (gap->owner) {
        advise_package(gap);
    } else if (strlen(build_id) > 2) {
        buffer_printf(&gap->advice,
                      "Add --debug-dir DIR, with its debug file as DIR/.build-id/%.2s/%.126s.debug, or build it "
                      "without -s or strip.%s",
                      build_id, build_id + 2, or_server());
    } else {
        buffer_printf(&gap->advice,
                      "It has no build id to find names by later: build it without -s or strip, and record again.");
    }
}

static bool has_any_source(const struct profile *profile, uint32_t binary)
{
    VECTOR_EACH(location, &profile->locations) {
        if (location->binary == binary && profile_location_has_source(profile, location))
            return true;
    }
    return false;
}

static bool has_dwarf_here(const char *path, const char *build_id)
{
    CLEANUP(elf_file_close_pointer)
    struct elf_file *file = debug_file_find_binary(&(struct debug_search){0}, path, build_id);
    return dwarf_stated_bytes(file) || has_debug_file_here(build_id);
}

static void explain_source(struct name_gap *gap, const struct profile *profile)
{
    const struct profile_binary *binary = &profile->binaries.items[gap->binary];
    const char *path = profile_string(profile, binary->path), *build_id = profile_string(profile, binary->build_id);
    bool has_some = has_any_source(profile, gap->binary);
    buffer_printf(&gap->cause, "had no debug information%s", has_some ? " for that code" : " in the recording");
    if (has_some) {
        buffer_printf(&gap->advice, "Build all of it with -g.");
    } else if (has_dwarf_here(path, build_id)) {
        buffer_printf(&gap->advice, "This machine has it: " USE_INSTALLED ".");
    } else if (gap->owner) {
        advise_package(gap);
    } else if (path[0] == '/') {
        buffer_printf(&gap->advice, "Build it with -g%s.",
                      *build_id ? ", or give its debug file with --debug-dir" : "");
    }
}

static void explain(struct name_gap *gap, const struct profile *profile)
{
    const struct profile_binary *binary = &profile->binaries.items[gap->binary];
    const char *path = profile_string(profile, binary->path);
    if (binary->problem) {
        buffer_printf(&gap->cause, "could not be named in full: %.1024s", profile_string(profile, binary->problem));
        buffer_printf(&gap->advice, "If there is a sound copy, give it with --debug-dir or --sysroot.");
    } else if (binary->flags & BINARY_NAMES_ONLY) {
        buffer_printf(&gap->cause, "has code that the imported text does not name");
        buffer_printf(&gap->advice, "Open the perf.data instead, which has the build ids to find names by.");
    } else if (gap->lacks_only_source) {
        explain_source(gap, profile);
    } else if (binary->flags & BINARY_UNPLACED) {
        buffer_printf(&gap->cause, "has only addresses in the imported file");
        buffer_printf(&gap->advice, "%s",
                      binary->build_id
                          ? "Give its debug file with --debug-dir, or the binary with --sysroot."
                          : "There is no build id to find names by; 'pprof -proto BINARY FILE' adds them.");
    } else if (binary->flags & BINARY_KERNEL) {
        buffer_printf(&gap->cause, "had no symbols for that code in /proc/kallsyms");
        buffer_printf(&gap->advice, "'dwell doctor' says whether they are hidden.");
    } else if (strcmp(path, "[vdso]") == 0) {
        buffer_printf(&gap->cause, "names only its entry points");
    } else if (strcmp(path, "[anon]") == 0) {
        buffer_printf(&gap->cause, "is generated code, as from a JIT compiler, and has no symbols");
    } else if (binary->flags & BINARY_UNREADABLE) {
        buffer_printf(&gap->cause, "could not be read as an ELF file while recording");
        buffer_printf(&gap->advice, "If it was deleted or out of reach, record as root.");
    } else {
        explain_file(gap, binary->flags & BINARY_STRIPPED, profile_string(profile, binary->build_id));
    }
}

static struct error *explain_all(struct name_gaps *list, const struct profile *profile)
{
    TRY(find_owners(list, profile));
    for (struct name_gap *gap = list->gaps; gap < list->gaps + list->count; gap++) {
        explain(gap, profile);
        TRY_ALLOC(!gap->cause.failed && !gap->advice.failed);
    }
    return NULL;
}

static bool wants_source(const struct view *view, const struct profile_binary *binary)
{
    return binary->problem || (view->shows_lines && !(binary->flags & (BINARY_KERNEL | BINARY_INTERPRETED)));
}

/* There are far fewer locations than stacks, so this is worth asking before the cost of each binary is summed up. */
static bool may_have_gaps(const struct view *view)
{
    VECTOR_EACH(location, &view->profile->locations) {
        if (location->binary &&
            (!location->symbol_count || wants_source(view, &view->profile->binaries.items[location->binary])))
            return true;
    }
    return false;
}

struct error *name_gaps_of_view(struct name_gaps *list, const struct view *view)
{
    if (!may_have_gaps(view))
        return NULL;
    CLEANUP(binary_table_deinit) struct binary_table table = {0};
    TRY(binary_table_init(&table, view, SORT_BY_SELF));
    VECTOR_EACH(cost, &table.binaries) {
        const struct profile_binary *binary = &view->profile->binaries.items[cost->binary];
        if (!cost->binary || view->total <= 0)
            continue;
        if (cost->unnamed / view->total >= MIN_COST_SHARE)
            offer(list, cost->binary, cost->unnamed / view->total, false);
        else if (wants_source(view, binary) && cost->sourceless / view->total >= MIN_COST_SHARE)
            offer(list, cost->binary, cost->sourceless / view->total, true);
    }
    return explain_all(list, view->profile);
}

struct error *name_gaps_of_waits(struct name_gaps *list, const struct view *view)
{
    const struct profile *profile = view->profile;
    CLEANUP(wait_site_table_deinit) struct wait_site_table table = {0};
    TRY(wait_site_table_init(&table, view));
    /* A frame knows its binary by the interned path alone. Of several with one path, the first stands for all. */
    CLEANUP(map_deinit) struct map by_path = {0};
    AUTO_FREE double *unnamed = calloc(profile->binaries.count, sizeof(*unnamed));
    TRY_ALLOC(unnamed);
    for (size_t row = profile->binaries.count; row-- > 1;)
        TRY_ALLOC(
            map_put(&by_path, (uintptr_t)profile_string(profile, profile->binaries.items[row].path), &unnamed[row]));
    VECTOR_EACH(site, &table.sites) {
        bool is_unnamed = site->function && site->function->kind == FRAME_UNNAMED;
        double *sum = is_unnamed ? map_get(&by_path, (uintptr_t)site->function->binary) : NULL;
        if (sum)
            *sum += site->total;
    }
    for (uint32_t row = 1; view->total > 0 && row < profile->binaries.count; row++) {
        if (unnamed[row] / view->total >= MIN_COST_SHARE)
            offer(list, row, unnamed[row] / view->total, false);
    }
    return explain_all(list, profile);
}

struct error *name_gaps_of_summary(struct name_gaps *list, const struct summary *summary)
{
    VECTOR_EACH(counts, &summary->binaries) {
        double share = (double)counts->unnamed_samples / (double)summary->samples;
        if (share >= MIN_SAMPLE_SHARE)
            offer(list, counts->binary, share, false);
    }
    return explain_all(list, summary->profile);
}

void name_gaps_deinit(struct name_gaps *list)
{
    for (struct name_gap *gap = list->gaps; gap < list->gaps + list->count; gap++) {
        buffer_deinit(&gap->cause);
        buffer_deinit(&gap->advice);
        free(gap->owner);
    }
}
