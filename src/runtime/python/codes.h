/* What is known of the code objects of one family of processes, by their identity. Its memory is bounded. */
#pragma once

#include "abi/python.h"
#include "base/cursor.h"
#include "runtime/named_code.h"

struct python_code;

/* Zeroed but for the first two members, it is empty. */
struct python_codes {
    struct python_process process;
    unsigned minor;
    struct map recent, older; /* when the first is full, it takes the place of the second */
    size_t recent_bytes;
};

void python_codes_deinit(struct python_codes *codes);

/* Lets go of what has not been used lately, if there is too much. Until it is called, every code stays valid. */
void python_codes_trim(struct python_codes *codes);

/* Each of these gives NULL if it cannot tell. Only lack of memory is an error. */
MUST_CHECK struct error *python_codes_find(struct python_codes *codes, uint64_t identity, struct python_code **ret);

/* Reads a struct python_description and its texts, which are untrusted. It fails the cursor if they are damaged. */
MUST_CHECK struct error *python_codes_learn(struct python_codes *codes, uint64_t identity, struct cursor *description,
                                            struct python_code **ret);

/* Reads the code from the process, if it is still what the frame ran. */
MUST_CHECK struct error *python_codes_fetch(struct python_codes *codes, uint32_t tid, const struct python_frame *frame,
                                            struct python_code **ret);

/* Its texts are in UTF-8, and belong to the code. */
struct named_call python_code_call(struct python_code *code, int32_t instruction);
