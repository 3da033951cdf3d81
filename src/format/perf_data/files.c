#include "format/perf_data/files.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/hash.h"
#include "collect/perf_record.h"
#include "object/binary_search.h"
#include "object/elf_isa.h"

#define VDSO "[vdso]"

bool data_mapping_read(const struct data_record *record, struct event *ret, char build_id_ret[DATA_BUILD_ID_TEXT_BYTES])
{
    *build_id_ret = '\0';
    if (!perf_record_decode_change(record->bytes, ret) || ret->kind != EVENT_MAPPING)
        return false;
    if (record->type == PERF_RECORD_MMAP2 && record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        struct cursor body = data_record_body(record);
        cursor_bytes(&body, 4 * sizeof(uint64_t)); /* ids, address, length and offset */
        uint8_t size = (uint8_t)cursor_u32(&body), id[DATA_BUILD_ID_BYTES];
        cursor_copy(&body, id, sizeof(id));
        data_build_id_format(id, size, build_id_ret);
        ret->mapping.identity = (struct file_identity){0};
    }
    return true;
}

void data_mapping_check(const struct data_header *header, const struct mapping_report *report)
{
    const struct file_identity *identity = &report->identity;
    struct stated_build *build = identity->inode ? data_header_build(header, report->path) : NULL;
    if (!build)
        return;
    /* What was mapped before perf began has no generation. The device differs between containers of one image. */
    build->is_ambiguous |= build->inode && build->inode != identity->inode;
    build->is_ambiguous |= build->generation && identity->generation && build->generation != identity->generation;
    build->inode = identity->inode;
    build->generation = identity->generation ? identity->generation : build->generation;
}

static bool is_file(const char *path)
{
    static const char *const memory[] = {"//anon", "/dev/zero", "/anon_hugepage", "/memfd:", "/SYSV"};
    for (size_t i = 0; i < ARRAY_SIZE(memory); i++)
        if (string_starts_with(path, memory[i]))
            return false;
    return path[0] == '/';
}

static struct error *add_binary(struct data_files *files, const struct mapping_report *report, struct text path,
                                const char *build_id, uint64_t time_ns, struct binary **ret)
{
    TRY(binary_set_add(&files->set, path, report->identity, ret));
    (*ret)->wanted_ns = time_ns;
    TRY_ALLOC(!*build_id || ((*ret)->stated_build_id = strdup(build_id)));
    return NULL;
}

struct error *data_files_map(struct data_files *files, const struct mapping_report *report, const char *build_id,
                             uint64_t time_ns, struct mapping *ret)
{
    struct text path =
        binary_path(&(struct mapping_report){.identity.inode = is_file(report->path), .path = report->path});
    bool is_vdso = text_equal(path, text_of(VDSO)), is_generated = !is_vdso && !is_file(report->path);
    bool is_32_bit_vdso = is_vdso && report->start <= UINT32_MAX;
    uint64_t key = hash_bytes(path.bytes, path.length) + is_32_bit_vdso;
    if (!is_generated) {
        key = hash_pair(key, hash_bytes(&report->identity, sizeof(report->identity)));
        key = hash_pair(key, hash_bytes(build_id, strlen(build_id)));
    }
    *ret = (struct mapping){.start = report->start,
                            .end = report->end,
                            .file_offset = is_generated ? report->start : report->file_offset,
                            .mapped_ns = time_ns,
                            .binary = map_get(&files->known, key)};
    if (ret->binary)
        return NULL;
    TRY(add_binary(files, report, path, build_id, time_ns, &ret->binary));
    if (is_generated || is_32_bit_vdso)
        ret->binary->state = BINARY_IS_GENERATED;
    TRY_ALLOC(map_put(&files->known, key, ret->binary));
    return NULL;
}

/* The same inode, of the same generation, which has not been written to since. */
static struct error *open_by_identity(const struct data_files *files, struct binary *binary)
{
    uint64_t unix_offset_ns = files->kernel->header->unix_offset_ns;
    struct mapping_report report = {.identity = binary->identity, .path = binary->path};
    struct mapped_file_clues clues = {.mapping = &report};
    clues.mapped_unix_ns =
        unix_offset_ns && binary->wanted_ns ? binary->wanted_ns + unix_offset_ns : files->written_unix_ns;
    AUTO_CLOSE int fd = binary->identity.inode ? mapped_file_open(&clues) : -1;
    if (fd < 0)
        return error_new("the recording has no build id for it, and nothing here is provably that file; record with "
                         "--buildid-mmap, or vouch for a copy with --sysroot");
    binary->fingerprint = file_fingerprint(fd);
    return elf_file_adopt(take_descriptor(&fd), binary->path, &binary->file);
}

static void open_without_id(struct data_files *files, struct binary *binary, struct buffer *problem)
{
    if (strcmp(binary->path, VDSO) == 0) {
        if (data_kernel_runs_here(files->kernel))
            error_free(elf_file_open_vdso(&binary->file));
        buffer_printf(problem, "the recording has no build id for it, and may be of another kernel");
        return;
    }
    CLEANUP(error_free_pointer) struct error *error = open_by_identity(files, binary);
    if (!error)
        return;
    buffer_printf(problem, "%s", error->message);
    char path[PATH_MAX];
    const char *sysroot = files->set.search->sysroot;
    if (sysroot && snprintf(path, sizeof(path), "%s%s", sysroot, binary->path) < (int)sizeof(path))
        error_free(elf_file_open(path, &binary->file));
    files->trusted_count += binary->file != NULL;
}

static struct error *prepare_file(const struct data_files *files, struct binary *binary)
{
    char path[PATH_MAX];
    const char *build_id = elf_file_build_id(binary->file);
    binary->state = BINARY_IS_ELF;
    binary->search = files->set.search;
    debug_lookup_begin(&binary->debug, binary->search, binary->file, binary->path, -1);
    if (!binary->debug.proven && perf_cache_path(build_id, "debug", path))
        binary->debug.proven = debug_file_open_matching(path, build_id);
    bool can_unwind = elf_has_known_isa(binary->file);
    return can_unwind ? unwind_module_create(binary->file, binary->debug.proven, &binary->module) : NULL;
}

/*
 * perf reads each path's build id as it ends, so the id is of the last file that the path had. If this one is still
 * there and has that id, all is well. Otherwise it must be the only one.
 */
static struct error *take_listed_id(struct data_files *files, struct binary *binary)
{
    const struct stated_build *build = data_header_build(files->kernel->header, binary->path);
    if (!build)
        return NULL;
    error_free(open_by_identity(files, binary));
    if (binary->file && strcmp(elf_file_build_id(binary->file), build->id) == 0)
        return NULL;
    elf_file_close(TAKE(binary->file));
    if (files->survey && binary->identity.inode)
        TRY(TAKE(files->survey)(files->survey_context));
    TRY_ALLOC(build->is_ambiguous || (binary->stated_build_id = strdup(build->id)));
    return NULL;
}

static struct error *open_binary(void *context, struct binary *binary)
{
    struct data_files *files = context;
    TRY(binary->stated_build_id ? NULL : take_listed_id(files, binary));
    CLEANUP(buffer_deinit) struct buffer problem = {0};
    struct wanted_binary wanted = {.path = binary->path, .build_id = binary->stated_build_id, .any_machine = true};
    if (wanted.build_id)
        binary->file = binary_search(files->set.search, &wanted, &problem, NULL);
    else if (!binary->file)
        open_without_id(files, binary, &problem);
    if (binary->file)
        return prepare_file(files, binary);

    binary->state = BINARY_IS_MISSING;
    TRY_ALLOC(binary->debug.problem = strdup(buffer_string(&problem)));
    if (!files->missing_count++)
        files->missing = binary;
    return NULL;
}

void data_files_init(struct data_files *files, struct data_kernel *kernel, const struct debug_search *search)
{
    *files = (struct data_files){.kernel = kernel, .set = {.search = search, .open = open_binary, .context = files}};
}

void data_files_deinit(struct data_files *files)
{
    binary_set_deinit(&files->set);
    map_deinit(&files->known);
}
