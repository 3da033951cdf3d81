/* Numbers for other programs to read. */
#pragma once

#include "base/buffer.h"

/* Appends a finite value without an exponent, in the fewest digits that read back as the same value. */
void decimal_append(struct buffer *buffer, double value);
