/* MD5 (RFC 1321), which the hashmod action must use to shard as Prometheus does. It protects nothing. */
#pragma once

#include "base/text.h"

#define MD5_BYTES 16

void md5(struct text text, uint8_t digest[static MD5_BYTES]);
