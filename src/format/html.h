/* The interactive page as one file. */
#pragma once

#include "format/format.h"

extern const struct format html_format;
