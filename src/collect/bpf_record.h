/* Decoding the BPF sampler's records ("abi/sample.h"). */
#pragma once

#include "base/cursor.h"
#include "collect/event.h"

uint64_t bpf_record_time_ns(struct cursor record);

/* The sample's frames and stack point into the record, which is 8-byte aligned. */
bool bpf_record_decode(struct cursor record, struct event *ret);
