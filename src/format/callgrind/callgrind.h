/* Callgrind's format, which KCachegrind and callgrind_annotate read. */
#pragma once

#include "format/format.h"

extern const struct format callgrind_format;
