/*
 * The allocation hook, which is built into dwell, as a file that programs can preload.
 *
 * The file stays, since the command's children may outlive dwell, and the loader complains of a library that is gone.
 * Its name has a hash of its contents. Any user can read it, and only this one and root can change what its path means.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Writes the file unless it is there, and appends "LD_PRELOAD=..." with it before whatever dwell inherited. */
MUST_CHECK struct error *hook_file_provide(struct buffer *assignment);
