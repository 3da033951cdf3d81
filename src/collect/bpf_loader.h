/*
 * Loads a BPF object's programs side by side. libbpf has the kernel verify one after the other, and for the programs
 * that record waits, that is most of the time that a recording takes to start.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"

/* Call this before opening an object. */
void bpf_loader_register(void);

/*
 * Does what bpf_object__load_skeleton() does, with the same result: 0, or a negative errno value. With `in_turn`, it
 * leaves all to libbpf, which then prints the verifier's log of a program that is refused.
 */
MUST_CHECK int bpf_loader_load(struct bpf_object_skeleton *skeleton, bool in_turn);
