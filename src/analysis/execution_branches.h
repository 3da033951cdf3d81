/* The part of an execution that counts from branch records. `binary` is the execution's. */
#pragma once

#include "analysis/branches.h"
#include "analysis/execution.h"

/* Whether most samples have records, and those have blocks in the binary. */
bool execution_branches_suffice(const struct branch_table *table, uint32_t binary);

/* Marks where the table's blocks begin and end, so that each basic block lies in one wholly or not at all. */
void execution_branches_divide(struct execution *execution, const struct branch_table *table, uint32_t binary);

/* Gives the basic blocks their counts, the bodies their entries, and the execution its calls. */
MUST_CHECK struct error *execution_branches_count(struct execution *execution, const struct branch_table *table,
                                                  uint32_t binary);
