/* Compressing bytes in memory with gzip. base/decompress.h does the reverse. */
#pragma once

#include "base/buffer.h"

/* Appends one gzip member, which depends on the bytes alone. Lack of memory fails the buffer. */
void gzip_append(struct buffer *buffer, struct text bytes);
