#include "analysis/diagnosis_binary.h"

#include <inttypes.h>
#include <stdio.h>

#include "analysis/diagnosis_package.h"
#include "object/download.h"
#include "object/elf_isa.h"

/* Below this share, missing unwind tables or names are a finding. Most libraries have some assembly without them. */
#define ENOUGH_PERCENT 90

struct error *diagnosis_add_binary(struct diagnosis *diagnosis, struct text path, struct binary_diagnosis **ret)
{
    TRY_ALLOC(VECTOR_PUSH(&diagnosis->binaries, (struct binary_diagnosis){0}));
    *ret = &diagnosis->binaries.items[diagnosis->binaries.count - 1];
    TRY_ALLOC((*ret)->path = strndup(path.bytes, path.length));
    return NULL;
}

struct error *diagnosis_survey_binary(struct binary_diagnosis *binary, struct elf_file *file, int root_fd,
                                      const struct debug_search *search)
{
    const Elf64_Ehdr *header = elf_file_header(file);
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return error_new("%s: an ELF file, but neither a program nor a shared library", binary->path);
    if (!elf_has_known_isa(file))
        return error_new("%s: not built for x86-64 or arm64 (its ELF machine is %u)", binary->path, header->e_machine);

    CLEANUP(debug_lookup_deinit) struct debug_lookup debug;
    debug_lookup_begin(&debug, search, file, binary->path, root_fd);
    const struct elf_file *debug_file = debug_lookup_finish(&debug, file);
    struct code_survey code;
    TRY(code_survey_take(file, &debug, &code));
    if (elf_file_changed(file))
        return error_new("%s: changed while it was being read", binary->path);
    if (code_survey_bytes(&code) == 0 && !elf_file_incomplete(file))
        return error_new("%s: holds no code; if it is a debug file, name its binary", binary->path);

    if (elf_file_incomplete(file)) {
        checklist_add(&binary->checklist, "file", VERDICT_FINDING, "cut short: its headers point past its end");
        checklist_fix(&binary->checklist, "copy or install it again");
    }
    if (debug_file)
        TRY_ALLOC(binary->debug_path = strdup(elf_file_path(debug_file)));
    TRY_ALLOC(binary->build_id = strdup(elf_file_build_id(file)));
    binary->code = code;
    binary->surveyed = true;
    return NULL;
}

/* Rounded down, so that 100 means all. */
static unsigned percent(uint64_t part, uint64_t whole)
{
    return whole ? (unsigned)((__uint128_t)part * 100 / whole) : 0;
}

static bool lacks_names(const struct code_survey *code)
{
    if (code->functions == 0)
        return code->stripped;
    unsigned named = percent(code->named_functions, code->functions);
    return named < (code->stripped ? 100 : ENOUGH_PERCENT);
}

/* A process in a container, or one that outlived an upgrade, has another file than the one at the same path here. */
static bool is_installed_here(const struct binary_diagnosis *binary)
{
    CLEANUP(elf_file_close_pointer)
    struct elf_file *file = debug_file_find_binary(&(struct debug_search){0}, binary->path, binary->build_id);
    return file != NULL;
}

static struct error *find_packages(struct diagnosis *diagnosis)
{
    CLEANUP(vector_deinit) VECTOR(struct package_query) queries = {0};
    VECTOR_EACH(binary, &diagnosis->binaries)
        if (code_survey_bytes(&binary->code) && lacks_names(&binary->code) && !binary->debug_path &&
            binary->build_id[0] && is_installed_here(binary))
            TRY_ALLOC(VECTOR_PUSH(&queries, (struct package_query){binary->path, &binary->package}));
    return package_find_owners(DPKG_LISTS, queries.items, queries.count);
}

static void check_cfi(struct checklist *list, const struct code_survey *code)
{
    uint64_t bytes = code_survey_bytes(code);
    unsigned covered = percent(code->covered_bytes, bytes);
    if (code->go_problem) {
        checklist_add(list, "cfi", VERDICT_FINDING, "%s", code->go_problem);
    } else if (code->damaged_bytes) {
        checklist_add(list, "cfi", VERDICT_FINDING,
                      "unwind tables are damaged for %" PRIu64 " bytes of the code; stacks through it are truncated",
                      code->damaged_bytes);
        checklist_fix(list, "link or install it again");
    } else if (covered >= ENOUGH_PERCENT) {
        checklist_add(list, "cfi", VERDICT_OK, "unwind tables cover %u%% of the code", covered);
    } else {
        checklist_add(list, "cfi", VERDICT_FINDING,
                      "unwind tables cover %u%% of the code. In the rest dwell goes by the instructions, and "
                      "truncates a stack where they leave doubt",
                      covered);
        checklist_fix(list, "build it with -fasynchronous-unwind-tables");
    }
}

/* `packages` is a list of names, each after a space. */
static void advise_packages(struct checklist *list, const struct buffer *packages)
{
    list->failed |= packages->failed;
    checklist_fix(list, "sudo apt install%s", buffer_string(packages));
}

static void add_debug_package(struct buffer *packages, const char *package)
{
    CLEANUP(buffer_deinit) struct buffer word = {0};
    buffer_printf(&word, " ");
    package_append_debug_name(&word, package);
    packages->failed |= word.failed;
    if (!strstr(buffer_string(packages), buffer_string(&word)))
        buffer_append(packages, word.bytes, word.length);
}

static void check_symbols(struct binary_diagnosis *binary)
{
    const struct code_survey *code = &binary->code;
    struct checklist *list = &binary->checklist;
    char count[96] = "no function has a name";
    if (code->functions)
        snprintf(count, sizeof(count), "%" PRIu64 " of %" PRIu64 " functions have a name", code->named_functions,
                 code->functions);
    if (!lacks_names(code)) {
        checklist_add(list, "symbols", VERDICT_OK, "%s", count);
        return;
    }

    checklist_add(list, "symbols", VERDICT_FINDING, "%s: %s; the rest are shown as [file+0xoffset]",
                  code->stripped ? "stripped" : "partly stripped", count);
    if (binary->package) {
        CLEANUP(buffer_deinit) struct buffer packages = {0};
        add_debug_package(&packages, binary->package);
        advise_packages(list, &packages);
    } else if (code->is_go) {
        checklist_fix(list, "build it without -ldflags=-s or strip");
    } else {
        checklist_fix(list, "build it without -s or strip%s",
                      binary->build_id[0] ? ", or give its debug file with --debug-dir" : "");
    }
}

static void check_debug_file(struct binary_diagnosis *binary)
{
    struct checklist *list = &binary->checklist;
    if (binary->debug_path) {
        checklist_add(list, "debug_file", VERDICT_OK, "%s", binary->debug_path);
    } else if (!lacks_names(&binary->code)) {
        checklist_add(list, "debug_file", VERDICT_OK, "none is needed");
    } else if (binary->build_id[0]) {
        checklist_add(list, "debug_file", VERDICT_NOTE, "none found as .build-id/%.2s/%s.debug, or by a debug link",
                      binary->build_id, binary->build_id + 2);
        checklist_fix(list, "%s",
                      download_has_servers() ? "'dwell record' will ask the servers in DEBUGINFOD_URLS for it"
                                             : "set DEBUGINFOD_URLS to a debuginfod server that has it");
    } else {
        checklist_add(list, "debug_file", VERDICT_NOTE, "it has no build id, and no debug link leads to one");
        checklist_fix(list, "link it with -Wl,--build-id");
    }
}

static void check_frame_pointers(struct checklist *list, const struct code_survey *code)
{
    unsigned share = percent(code->frame_pointer_functions, code->functions);
    if (code->functions)
        checklist_add(list, "frame_pointers", share >= 50 ? VERDICT_OK : VERDICT_NOTE,
                      "%u%% of the functions set one up; with unwind tables, dwell needs none", share);
    else
        checklist_add(list, "frame_pointers", VERDICT_NOTE, "unknown, since nothing shows where its functions start");
}

static void gather_packages(struct diagnosis *diagnosis)
{
    CLEANUP(buffer_deinit) struct buffer packages = {0};
    size_t count = 0;
    VECTOR_EACH(binary, &diagnosis->binaries) {
        if (binary->package) {
            add_debug_package(&packages, binary->package);
            checklist_find(&binary->checklist, "symbols")->gathered = true;
            count++;
        }
    }
    if (count == 0)
        return;
    checklist_add(&diagnosis->checklist, "symbols", VERDICT_FINDING,
                  "%zu packaged %s stripped; functions without a name are shown as [file+0xoffset]", count,
                  count == 1 ? "binary is" : "binaries are");
    advise_packages(&diagnosis->checklist, &packages);
}

struct error *diagnosis_judge_binaries(struct diagnosis *diagnosis)
{
    TRY(find_packages(diagnosis));
    VECTOR_EACH(binary, &diagnosis->binaries) {
        if (code_survey_bytes(&binary->code)) {
            check_cfi(&binary->checklist, &binary->code);
            check_symbols(binary);
            check_debug_file(binary);
            check_frame_pointers(&binary->checklist, &binary->code);
        }
        TRY_ALLOC(!binary->checklist.failed);
    }
    if (diagnosis->subject == SUBJECT_PROCESS)
        gather_packages(diagnosis);
    TRY_ALLOC(!diagnosis->checklist.failed);
    return NULL;
}
