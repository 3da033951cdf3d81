/* The programs that started without the allocation hook, or whose hook could not reach the recorder. */
#pragma once

#include "base/warnings.h"
#include "process/process_table.h"

enum {
    ABSENTEE_NAMES = 5
};

/* Zeroed, there are none. */
struct absentees {
    uint64_t count;
    char names[ABSENTEE_NAMES][TASK_NAME_BYTES]; /* the first that differ */
    size_t name_count;
    bool has_more_names;
};

/* Counts the process, once, if it has started a program and the hook has not been heard from since. */
void absentees_judge(struct absentees *absentees, struct process *process);

/* Likewise for each program that started before that time. */
void absentees_judge_all(struct absentees *absentees, const struct process_table *processes, uint64_t before_ns);

void absentees_warn(const struct absentees *absentees, struct warnings *warnings);
