#include "record/binaries.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "object/dwarf.h"

/*
 * A compiler should stay warm between its runs, but while a file is held its file system cannot be unmounted. That
 * matters little for the root.
 */
#define LINGER_NS (5 * SECOND_NS)
#define ROOT_LINGER_NS (60 * SECOND_NS)
#define LINGERING_LIMIT 512

#define COPY_LIMIT_BYTES (2 * MIB)
#define COPY_BUDGET_BYTES (8 * MIB)

void binary_destroy(struct binary *binary)
{
    namer_destroy_pointer(&binary->namer);
    close_descriptor(&binary->root_fd);
    unwind_module_destroy_pointer(&binary->module);
    debug_lookup_deinit(&binary->debug);
    elf_file_close_pointer(&binary->file);
    file_copy_destroy_pointer(&binary->copy);
    named_table_deinit(&binary->named);
    free(binary->stated_build_id);
    free(binary->path);
    free(binary);
}
DEFINE_CLEANUP(struct binary, binary_destroy)

void binary_set_deinit(struct binary_set *set)
{
    VECTOR_EACH(binary, &set->all.binaries)
        binary_destroy(*binary);
    vector_deinit(&set->all.binaries);
    map_deinit(&set->current);
}

struct text binary_path(const struct mapping_report *report)
{
    if (!report->identity.inode)
        return text_of(strcmp(report->path, "[vdso]") == 0 ? "[vdso]" : "[anon]");
    struct text path = text_of(report->path), deleted = text_of(" (deleted)");
    if (path.length > deleted.length && strcmp(path.bytes + path.length - deleted.length, deleted.bytes) == 0)
        path.length -= deleted.length;
    return path;
}

static uint64_t key_of(const struct file_identity *identity, struct text path)
{
    return hash_pair(hash_bytes(identity, sizeof(*identity)), hash_bytes(path.bytes, path.length));
}

/* An open file pins its inode number, but can still be written over. One that was missing gets another chance. */
static bool is_current(const struct binary *binary, const struct file_identity *identity, struct text path)
{
    if (memcmp(&binary->identity, identity, sizeof(*identity)) != 0 || !text_equal(text_of(binary->path), path))
        return false;
    if (binary->copy && file_copy_is_outdated(binary->copy))
        return false;
    return binary->state != BINARY_IS_MISSING && !(binary->file && elf_file_changed(binary->file));
}

struct error *binary_set_add(struct binary_set *set, struct text path, struct file_identity identity,
                             struct binary **ret)
{
    CLEANUP(binary_destroy_pointer) struct binary *binary = calloc(1, sizeof(*binary));
    TRY_ALLOC(binary);
    *binary = (struct binary){.id = ++set->last_id, .path = strndup(path.bytes, path.length), .identity = identity};
    binary->root_fd = -1;
    TRY_ALLOC(binary->path && VECTOR_PUSH(&set->all.binaries, binary));
    *ret = TAKE(binary);
    return NULL;
}

struct error *binary_set_get(struct binary_set *set, const struct mapping_report *report, struct binary **ret)
{
    struct text path = binary_path(report);
    uint64_t key = key_of(&report->identity, path);
    *ret = map_get(&set->current, key);
    if (*ret && is_current(*ret, &report->identity, path))
        return NULL;
    TRY(binary_set_add(set, path, report->identity, ret));
    TRY_ALLOC(map_put(&set->current, key, *ret));
    return NULL;
}

static bool begins_as_elf(int fd)
{
    char magic[SELFMAG];
    return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* A file that cannot be had is no error: the stacks that need it say so. */
static enum binary_state open_file(struct binary_set *set, struct binary *binary, const struct mapped_file_clues *clues)
{
    if (strcmp(binary->path, "[vdso]") == 0) {
        error_free(elf_file_open_vdso(&binary->file));
        return binary->file ? BINARY_IS_ELF : BINARY_IS_MISSING;
    }
    if (!binary->identity.inode || strcmp(binary->path, "/dev/zero") == 0) /* the name of shared anonymous memory */
        return BINARY_IS_GENERATED;

    AUTO_CLOSE int fd = mapped_file_open(clues);
    if (fd < 0)
        return BINARY_IS_MISSING;
    if (!begins_as_elf(fd))
        return BINARY_IS_GENERATED;
    binary->fingerprint = file_fingerprint(fd);
    binary->copy = file_copy_if_fresh(&fd, MIN(COPY_LIMIT_BYTES, COPY_BUDGET_BYTES - set->copied_bytes));
    set->copied_bytes += binary->copy ? binary->copy->size : 0;
    error_free(binary->copy ? elf_file_from_memory(binary->copy->bytes, binary->copy->size, binary->path, &binary->file)
                            : elf_file_adopt(take_descriptor(&fd), binary->path, &binary->file));
    return binary->file ? BINARY_IS_ELF : BINARY_IS_MISSING;
}

struct error *binary_set_prepare(struct binary_set *set, const struct process *process, struct mapping *mapping)
{
    struct binary *binary = mapping->binary;
    if (binary->state == BINARY_IS_UNOPENED && set->open)
        TRY(set->open(set->context, binary));
    if (binary->state == BINARY_IS_UNOPENED) {
        struct mapping_report report = {mapping->start, mapping->end, mapping->file_offset, binary->identity,
                                        binary->path};
        uint64_t mapped_unix_ns = mapping->mapped_ns ? mapping->mapped_ns + (uint64_t)set->unix_offset_ns : 0;
        struct mapped_file_clues clues = {&report, process->pid, process->parent_pid, mapped_unix_ns};
        binary->state = open_file(set, binary, &clues);
        if (binary->file) {
            AUTO_CLOSE int root_fd = mapped_file_open_root(&clues);
            binary->search = set->search;
            debug_lookup_begin(&binary->debug, set->search, binary->file, binary->path, root_fd);
            if (binary->debug.proven || binary->debug.candidate_count || dwarf_stated_bytes(binary->file))
                binary->root_fd = take_descriptor(&root_fd);
            TRY(unwind_module_create(binary->file, binary->debug.proven, &binary->module));
            binary->runtime = runtime_recognise(binary->file);
        }
    }

    uint64_t start_vaddr = mapping->file_offset;
    mapping->usable = binary->state == BINARY_IS_GENERATED ||
                      (binary->file && elf_file_mapping_vaddr(binary->file, mapping->file_offset,
                                                              mapping->end - mapping->start, &start_vaddr));
    mapping->bias = mapping->start - start_vaddr;
    mapping->prepared = true;
    return NULL;
}

struct error *binary_set_sweep(struct binary_set *set, const struct process_table *processes, uint64_t now_ns,
                               struct binary_list *retired)
{
    MAP_EACH(entry, &processes->processes) {
        const struct process *process = entry->value;
        VECTOR_EACH(mapping, &process->space.mappings)
            mapping->binary->wanted_ns = now_ns;
    }

    TRY_ALLOC(VECTOR_RESERVE(&retired->binaries, set->all.binaries.count));
    struct stat root;
    bool may_linger = set->all.binaries.count <= LINGERING_LIMIT && stat("/", &root) == 0;
    size_t kept = 0;
    VECTOR_EACH(item, &set->all.binaries) {
        struct binary *binary = *item;
        if (!binary->wanted_ns)
            binary->wanted_ns = now_ns;
        bool lingers = may_linger && binary->identity.device == root.st_dev && !binary->copy;
        if (now_ns - binary->wanted_ns < (lingers ? ROOT_LINGER_NS : LINGER_NS)) {
            set->all.binaries.items[kept++] = binary;
            continue;
        }
        uint64_t key = key_of(&binary->identity, text_of(binary->path));
        if (map_get(&set->current, key) == binary)
            map_remove(&set->current, key);
        set->copied_bytes -= binary->copy ? binary->copy->size : 0;
        retired->binaries.items[retired->binaries.count++] = binary;
    }
    set->all.binaries.count = kept;
    return NULL;
}

void binary_set_release_pages(const struct binary_set *set)
{
    VECTOR_EACH(item, &set->all.binaries) {
        if ((*item)->file)
            elf_file_release_pages((*item)->file);
        if ((*item)->debug.proven)
            elf_file_release_pages((*item)->debug.proven);
    }
}
