/* LLVM's text sample profile, for clang -fprofile-sample-use. */
#pragma once

#include "format/format.h"

extern const struct format llvm_sample_format;
