/* Base64, as in HTTP's Basic authentication and in protobuf's JSON. */
#pragma once

#include "base/buffer.h"

/* Appends what `text` stands for. Takes both alphabets of RFC 4648, padded or not. False if it is neither. */
bool base64_decode(struct text text, struct buffer *bytes);
