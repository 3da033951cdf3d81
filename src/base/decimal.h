/* Numbers for other programs to read. */
#pragma once

#include "base/buffer.h"

void decimal_append_integer(struct buffer *buffer, uint64_t value);

/* Appends a finite value without an exponent, in the fewest digits that read back as the same value. */
void decimal_append(struct buffer *buffer, double value);
