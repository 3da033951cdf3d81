#include "record/heap_sight.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "collect/allocator.h"
#include "object/go_table.h"
#include "object/symbol_table.h"
#include "process/mapped_file.h"

#define ENVIRONMENT_LIMIT_BYTES (4 * MIB)

/* A runtime's library defines these, and a program that only starts the runtime imports them. */
static void note_runtimes(struct heap_sight *sight, struct elf_file *file)
{
    struct symbol_table table = symbol_table_dynamic(file);
    for (uint32_t index = 0; index < table.count; index++) {
        struct text name = symbol_table_name(&table, index).text;
        sight->pools_objects |= text_starts_with(name, "Py_Initialize") || text_equal(name, text_of("Py_BytesMain"));
        sight->is_jvm |= text_equal(name, text_of("JNI_CreateJavaVM")) || text_equal(name, text_of("JLI_Launch"));
        sight->is_v8 |= text_starts_with(name, "_ZN2v87Isolate3New") || text_starts_with(name, "_ZN4node5Start");
    }
    sight->is_go |= go_built(file);
    sight->is_known = true;
}

static bool gains_privileges(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    return (status.st_mode & S_ISUID && status.st_uid != getuid()) ||
           (status.st_mode & S_ISGID && status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

/* Empty if it has none. */
static struct text loader_of(const struct elf_file *file)
{
    const Elf64_Phdr *segment = elf_file_segment(file, PT_INTERP);
    struct elf_section bytes;
    if (!segment || !elf_file_bytes_at(file, segment->p_vaddr, &bytes))
        return text_of("");
    return (struct text){(const char *)bytes.bytes, strnlen((const char *)bytes.bytes, MIN(bytes.size, PATH_MAX - 1))};
}

void heap_sight_of_program(struct heap_sight *sight, struct elf_file *file, const struct debug_search *search)
{
    const char *python_allocator = getenv("PYTHONMALLOC");
    note_runtimes(sight, file);
    sight->pools_objects &= !python_allocator || !string_starts_with(python_allocator, "malloc");

    struct text loader = loader_of(file);
    sight->is_static = !elf_file_segment(file, PT_INTERP) && !elf_file_is_library(file);
    sight->is_setuid = gains_privileges(elf_file_path(file));
    sight->uses_musl =
        text_ends_with(loader, "/ld-musl-x86_64.so.1") || text_ends_with(loader, "/ld-musl-aarch64.so.1");
    bool has_own = allocator_is_in(file, search, -1) && !elf_file_is_library(file);
    sight->has_allocator = has_own || !sight->is_static;
    struct text probed = has_own ? text_of(elf_file_path(file)) : sight->uses_musl ? loader : text_of("");
    snprintf(sight->probed_path, sizeof(sight->probed_path), "%.*s", (int)probed.length, probed.bytes);
}

struct look {
    struct heap_sight *sight;
    const struct debug_search *search;
    uint32_t pid;
    int root_fd;
};

static struct error *look_at_mapping(void *context, const struct mapping_report *mapping)
{
    const struct look *look = context;
    int fd = mapping->identity.inode ? mapped_file_open(&(struct mapped_file_clues){mapping, look->pid}) : -1;
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    error_free(fd < 0 ? NULL : elf_file_adopt(fd, mapping->path, &file)); /* generated code is not ELF */
    if (file) {
        note_runtimes(look->sight, file);
        look->sight->has_allocator = look->sight->has_allocator || allocator_is_in(file, look->search, look->root_fd);
    }
    return NULL;
}

static bool has_python_malloc(uint32_t pid)
{
    char folder[PROC_PATH_BYTES], path[2 * PROC_PATH_BYTES];
    if (!proc_live_folder(pid, folder))
        return false;
    snprintf(path, sizeof(path), "%s/environ", folder);
    CLEANUP(buffer_deinit) struct buffer variables = {0};
    CLEANUP(error_free_pointer) struct error *error = file_read(path, ENVIRONMENT_LIMIT_BYTES, &variables);
    for (size_t at = 0; !error && at < variables.length; at += strlen(buffer_string(&variables) + at) + 1)
        if (string_starts_with(buffer_string(&variables) + at, "PYTHONMALLOC=malloc"))
            return true;
    return false;
}

struct error *heap_sight_of_process(struct heap_sight *sight, uint32_t pid, const struct debug_search *search)
{
    AUTO_CLOSE int root_fd = mapped_file_open_root(&(struct mapped_file_clues){.pid = pid});
    TRY(proc_read_maps(pid, look_at_mapping, &(struct look){sight, search, pid, root_fd}));
    sight->pools_objects = sight->pools_objects && !has_python_malloc(pid);
    return NULL;
}

const char *heap_sight_hook_obstacle(const struct heap_sight *sight)
{
    if (sight->is_static)
        return "it is linked statically";
    if (sight->is_setuid)
        return "it gains privileges, and so ignores LD_PRELOAD";
    if (sight->uses_musl)
        return "it runs on musl";
    return *sight->probed_path ? "its allocator is linked into the program itself" : NULL;
}

size_t heap_sight_remarks(const struct heap_sight *sight, struct heap_remark remarks[HEAP_REMARK_LIMIT])
{
    size_t count = 0;
    if (sight->is_go)
        remarks[count++] =
            (struct heap_remark){"Go's own heap is seen at most as whole arenas, beside what C allocates",
                                 "take a heap profile with Go's runtime/pprof, which dwell reads"};
    if (sight->pools_objects)
        remarks[count++] =
            (struct heap_remark){"Python's objects of up to 512 bytes are seen only as the arenas that hold them",
                                 "start it with PYTHONMALLOC=malloc"};
    if (sight->is_jvm)
        remarks[count++] = (struct heap_remark){"Java's objects cannot be seen, only the JVM's native memory",
                                                "record them with java -XX:StartFlightRecording"};
    if (sight->is_v8)
        remarks[count++] = (struct heap_remark){"JavaScript's objects cannot be seen, only V8's native memory",
                                                "record them with node --heap-prof"};
    if (sight->is_known && !sight->has_allocator && !sight->is_go)
        remarks[count++] = (struct heap_remark){"no allocations can be seen, since no symbols name its malloc and free",
                                                "use an unstripped build, or give its debug file with --debug-dir"};
    return count;
}
