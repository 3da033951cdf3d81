/* UTF-16 text, which is what PowerShell's redirection writes, as a stream of UTF-8. */
#pragma once

#include "base/stream.h"

/*
 * If `*top` begins with UTF-16 in either byte order, with a byte order mark or mostly in ASCII, pushes the stream that
 * converts it. Half of a surrogate pair becomes U+FFFD.
 */
MUST_CHECK struct error *utf16_convert_if_needed(struct stream **top);
