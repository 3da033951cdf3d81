#include "object/go_lines.h"

struct inlined_call {
    struct text name;
    uint32_t call_offset; /* in the function, of an instruction whose line is that of the call */
};

/* -1 if there is none. */
static int32_t value_at(const struct go_table *table, const struct go_function *function, uint32_t which,
                        uint64_t elf_vaddr)
{
    struct go_values values = go_values_of(table, function, which);
    return go_values_seek(&values, elf_vaddr) ? values.value : -1;
}

static void find_place(const struct go_table *table, const struct go_function *function, uint64_t elf_vaddr,
                       struct source_frame *frame)
{
    int32_t file = value_at(table, function, function->file_values, elf_vaddr);
    int32_t line = value_at(table, function, function->line_values, elf_vaddr);
    if (file < 0 || line < 0)
        return;
    struct cursor unit = table->units;
    cursor_bytes(&unit, ((uint64_t)function->first_file + (uint64_t)file) * sizeof(uint32_t));
    struct text path = go_table_text(table->files, cursor_u32(&unit));
    if (unit.failed || !path.length)
        return;
    frame->path[ARRAY_SIZE(frame->path) - 1] = path;
    frame->line = (uint32_t)line;
}

/* Reads the runtime's inlinedCall. */
static bool read_call(const struct go_table *table, const struct go_function *function, int32_t index,
                      struct inlined_call *ret)
{
    size_t entry_bytes = table->format == GO_FORMAT_1_20 ? 16 : 20, name_at = table->format == GO_FORMAT_1_20 ? 4 : 12;
    struct elf_section tree;
    if (!function->inline_tree_elf_vaddr || !elf_file_bytes_at(table->file, function->inline_tree_elf_vaddr, &tree))
        return false;
    struct cursor entry = cursor_of(tree.bytes, tree.size);
    cursor_bytes(&entry, (uint64_t)index * entry_bytes + name_at);
    uint32_t name = cursor_u32(&entry);
    *ret = (struct inlined_call){go_table_text(table->names, name), cursor_u32(&entry)};
    return !entry.failed && ret->name.length && ret->call_offset < function->end - function->start;
}

size_t go_lines_find(const struct go_table *table, uint64_t elf_vaddr, struct source_frame frames[GO_MAX_FRAMES])
{
    struct go_function function;
    if (!go_table_find(table, elf_vaddr, &function))
        return 0;
    int32_t callee_index = INT32_MAX;
    for (size_t count = 0; count < GO_MAX_FRAMES; count++) {
        frames[count] = (struct source_frame){.name = function.name};
        find_place(table, &function, elf_vaddr, &frames[count]);
        int32_t index = value_at(table, &function, function.inline_values, elf_vaddr);
        if (index < 0)
            return count + 1;

        struct inlined_call call;
        if (index >= callee_index || !read_call(table, &function, index, &call)) /* callers come first in the tree */
            return 0;
        frames[count].name = call.name;
        elf_vaddr = function.start + call.call_offset;
        callee_index = index;
    }
    return 0;
}
