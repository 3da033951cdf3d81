/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The arch_ functions, for the architecture that the programs are built for. */
#pragma once

#include "abi/arch.h"

#if HOST_IS_AARCH64
#include "bpf/aarch64.h"
#include "bpf/aarch64_uprobes.h"
#else
#include "bpf/x86_64.h"
#include "bpf/x86_64_uprobes.h"
#endif
