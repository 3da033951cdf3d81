/* Debian's packages, as dpkg's lists of installed files show them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define DPKG_LISTS "/var/lib/dpkg/info"

struct package_query {
    const char *path;
    char **package_ret; /* points at NULL, which stays unless a package has the file; for the caller to free */
};

/* Answers all the queries in one pass over the lists in `folder`. A machine without dpkg is no error. */
MUST_CHECK struct error *package_find_owners(const char *folder, const struct package_query *queries, size_t count);

/* Appends the name of the package that has the debug files of `package`. */
void package_append_debug_name(struct buffer *name, const char *package);
