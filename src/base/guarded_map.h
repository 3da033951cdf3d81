/*
 * A read-only mapping of a file that someone else may cut short. Touching a page past a file's end raises SIGBUS; here
 * a handler puts zeroes in place of the lost pages, and the read goes on. Threads that read must not block SIGBUS.
 */
#pragma once

#include "base/error.h"

struct guarded_map;

/* `size` is above zero. The mapping does not need `fd` afterwards. */
MUST_CHECK struct error *guarded_map_create(int fd, size_t size, struct guarded_map **ret);
void guarded_map_destroy(struct guarded_map *map);

const uint8_t *guarded_map_bytes(const struct guarded_map *map);

/* Whether any page has been replaced by zeroes. */
bool guarded_map_faulted(const struct guarded_map *map);
