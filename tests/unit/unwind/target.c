#include "target.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/uio.h>

#include "../unit.h"

struct object {
    uint64_t start, end, elf_vaddr;
    struct elf_file *file;
    struct unwind_module *module;
};

struct target {
    pid_t pid;
    struct object objects[32];
    size_t count;
};

struct target *target_create(pid_t pid)
{
    struct target *target = calloc(1, sizeof(*target));
    assert_non_null(target);
    target->pid = pid;
    return target;
}

void target_destroy(struct target *target)
{
    for (size_t i = 0; i < target->count; i++) {
        unwind_module_destroy(target->objects[i].module);
        elf_file_close(target->objects[i].file);
    }
    free(target);
}

static struct object *add_object(struct target *target, struct object object, uint64_t file_offset, const char *path)
{
    assert_ok(*path == '/' ? elf_file_open(path, &object.file) : elf_file_open_vdso(&object.file));
    assert_ok(unwind_module_create(object.file, NULL, &object.module));
    assert_true(elf_file_mapping_vaddr(object.file, file_offset, object.end - object.start, &object.elf_vaddr));
    assert_true(target->count < ARRAY_SIZE(target->objects));
    target->objects[target->count] = object;
    return &target->objects[target->count++];
}

static const struct object *find_object(struct target *target, uint64_t address)
{
    for (size_t i = 0; i < target->count; i++)
        if (address >= target->objects[i].start && address < target->objects[i].end)
            return &target->objects[i];

    char line[4096];
    snprintf(line, sizeof(line), "/proc/%d/maps", target->pid);
    FILE *maps = fopen(line, "re");
    const struct object *found = NULL;
    while (maps && !found && fgets(line, sizeof(line), maps)) {
        char *rest;
        struct object object = {.start = strtoull(line, &rest, 16)};
        object.end = strtoull(rest + 1, &rest, 16);
        line[strcspn(line, "\n")] = 0;
        const char *path = strpbrk(rest, "/[");
        if (address >= object.start && address < object.end && rest[3] == 'x' && path)
            found = add_object(target, object, strtoull(rest + 5, NULL, 16), path);
    }
    if (maps)
        fclose(maps);
    return found;
}

struct code target_find_code(void *target, uint64_t address)
{
    const struct object *object = find_object(target, address);
    return object ? (struct code){CODE_ELF, object->module, address - object->start + object->elf_vaddr}
                  : (struct code){CODE_NONE};
}

struct stack_copy target_copy(const struct target *target, uint64_t address, void *bytes, size_t capacity)
{
    struct iovec local = {bytes, capacity}, remote = {(void *)address, capacity};
    ssize_t size = process_vm_readv(target->pid, &local, 1, &remote, 1, 0);
    return (struct stack_copy){.address = address, .bytes = bytes, .size = size < 0 ? 0 : (size_t)size};
}

void target_print_frames(struct target *target, const char *title, const uint64_t *frames, size_t count)
{
    print_message("%s:\n", title);
    for (size_t i = 0; i < count; i++) {
        uint64_t address = frames[i] & ~FRAME_EXACT;
        const struct object *object = find_object(target, address);
        print_message("    %s 0x%" PRIx64 "%s\n", object ? elf_file_path(object->file) : "?",
                      object ? address - object->start + object->elf_vaddr : address,
                      frames[i] & FRAME_EXACT ? " exact" : "");
    }
}
