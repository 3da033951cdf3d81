/* The tables, and the way from each version of them to the next. docs/server-storage.md explains the design. */
#pragma once

#include "service/store/database.h"

struct schema {
    const char *const *steps; /* scripts: the one at index N turns version N into N + 1, and an empty file is 0 */
    size_t version;           /* how many there are */
};

struct schema schema_current(void);

/* Takes all the steps that the database lacks, or none. A newer one is refused, and left as it is. */
MUST_CHECK struct error *schema_upgrade(struct database *database, struct schema schema);
