#include "record/absentees.h"

#include <inttypes.h>

#include "base/buffer.h"

void absentees_judge(struct absentees *absentees, struct process *process)
{
    if (!process->unhooked_since_ns)
        return;
    process->unhooked_since_ns = 0;
    absentees->count++;
    for (size_t i = 0; i < absentees->name_count; i++)
        if (strcmp(absentees->names[i], process->name) == 0)
            return;
    if (absentees->name_count < ABSENTEE_NAMES)
        memcpy(absentees->names[absentees->name_count++], process->name, TASK_NAME_BYTES);
    else
        absentees->has_more_names = true;
}

void absentees_judge_all(struct absentees *absentees, const struct process_table *processes, uint64_t before_ns)
{
    MAP_EACH(entry, &processes->processes) {
        struct process *process = entry->value;
        if (process->unhooked_since_ns < before_ns)
            absentees_judge(absentees, process);
    }
}

void absentees_warn(const struct absentees *absentees, struct warnings *warnings)
{
    if (!absentees->count)
        return;
    CLEANUP(buffer_deinit) struct buffer names = {0};
    for (size_t i = 0; i < absentees->name_count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", absentees->names[i]);
    warnings_add(
        warnings,
        "the allocations of %" PRIu64 " program%s were not seen: %s%s. The hook misses those that are static, "
        "setuid, 32-bit, on musl or with their own malloc, and those that start without LD_PRELOAD, as another "
        "user, in a container or under a tight `ulimit -v`. Record such a program by itself, or with -p",
        absentees->count, absentees->count == 1 ? "" : "s", buffer_string(&names),
        absentees->has_more_names ? " and others" : "");
}
