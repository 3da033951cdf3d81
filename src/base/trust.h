/* Which users dwell trusts, and paths to write to on which the others may have left something. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "base/error.h"

/* For root: whether `user` is another one, who ran sudo. */
bool trust_is_sudo_user(uid_t user);

/* The user whom dwell runs as or for, and root. */
bool trust_is_in_user(uid_t user);

struct trusted_path {
    char path[PATH_MAX]; /* with no links but those of /proc, as far as it exists */
    bool exists;
    bool is_descriptor; /* it ends in a link of /proc, as /dev/stdout does */
    struct stat status; /* if it exists */
};

/*
 * Follows the links in `path`. Another user's link or FIFO is an error in a shared folder such as /tmp, and for root
 * anywhere, whatever fs.protected_symlinks says. A link on the way that leads to its owner's folder is not.
 */
MUST_CHECK struct error *trusted_path_find(const char *path, struct trusted_path *ret);

/* As open() with mode 0600, but it follows no link that has appeared since. */
int trusted_path_open(const struct trusted_path *found, int flags);
