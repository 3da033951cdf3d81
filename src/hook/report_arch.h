/* Taking the registers and the stack that a walk starts from. */
#pragma once

#ifdef __aarch64__
#include "hook/report_aarch64.h"
#else
#include "hook/report_x86_64.h"
#endif
