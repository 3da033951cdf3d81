/* Making text fit for a format that allows only UTF-8, such as protocol buffers. */
#pragma once

#include "base/buffer.h"

/*
 * Appends the text with each byte that is not UTF-8 spelt out, as \xff. If that is more than `limit_bytes`, which is at
 * least 3, it is cut between two characters and ends in "...".
 */
void valid_text_append(struct buffer *buffer, struct text text, size_t limit_bytes);
