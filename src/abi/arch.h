/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The architecture being profiled. */
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#include "abi/x86_64.h"
#else
#error "dwell supports x86-64 only"
#endif
