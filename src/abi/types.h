/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Integer types for code that is compiled both for the host and for BPF, where there is no C library. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ABI_INLINE static inline __attribute__((always_inline))
