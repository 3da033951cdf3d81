/* dwell's own file, as a member of the table. The format itself is in profile/. */
#pragma once

#include "format/format.h"

extern const struct format dwell_format;
