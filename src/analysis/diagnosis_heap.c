#include "analysis/diagnosis_heap.h"

#include "record/heap_sight.h"

static void add_remarks(struct checklist *list, const struct heap_sight *sight)
{
    struct heap_remark remarks[HEAP_REMARK_LIMIT];
    for (size_t i = 0, count = heap_sight_remarks(sight, remarks); i < count; i++) {
        checklist_add(list, "unseen_heap", VERDICT_NOTE, "with -e alloc, %s", remarks[i].text);
        checklist_fix(list, "%s", remarks[i].fix);
    }
}

void diagnosis_check_program_heap(struct checklist *list, struct elf_file *file, const struct debug_search *search)
{
    if (elf_file_is_library(file))
        return;
    struct heap_sight sight = {0};
    heap_sight_of_program(&sight, file, search);
    const char *no_hook = heap_sight_hook_obstacle(&sight);
    if (!no_hook)
        checklist_add(list, "allocations", VERDICT_OK, "-e alloc can preload its hook");
    else if (sight.has_allocator)
        checklist_add(list, "allocations", VERDICT_NOTE,
                      "-e alloc takes uprobes, which need root and cost more, because %s", no_hook);
    add_remarks(list, &sight);
}

struct error *diagnosis_check_process_heap(struct checklist *list, uint32_t pid, const struct debug_search *search)
{
    struct heap_sight sight = {0};
    TRY(heap_sight_of_process(&sight, pid, search));
    if (sight.has_allocator)
        checklist_add(list, "allocations", VERDICT_OK, "-e alloc can attach uprobes to its allocator, as root");
    add_remarks(list, &sight);
    return NULL;
}
