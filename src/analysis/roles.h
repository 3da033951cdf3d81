/* Names for kinds of threads, so that a pool of any size takes one line. Private to this folder. */
#pragma once

#include "analysis/sites.h"

/*
 * Gives each thread of the profile a string of the view's names: "worker-*" for "worker-12", or its first function if
 * it has no name of its own, after its process's name if there are several. With `by_thread`, no two ids share one.
 */
MUST_CHECK struct error *roles_assign(const struct sites *sites, bool by_thread, uint32_t *roles);
