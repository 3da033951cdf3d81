/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * The Python frames of a sample. They are a run of words: a struct python_stack, and then a struct python_frame for
 * each frame, innermost first. A code object may be gone by the time that is read, so the first frame to run one is
 * followed by a struct python_description and its three texts, each padded to whole words.
 */
#pragma once

#include "abi/types.h"

enum {
    PYTHON_BUFFER_WORDS = 8192,
    PYTHON_FRAME_LIMIT = 1280, /* Python's own limit is 1,000, unless the program raises it */
    PYTHON_TEXT_LIMIT_BYTES = 512,
    PYTHON_LINE_TABLE_LIMIT_BYTES = 8192,
    PYTHON_FRAME_LIMIT_BYTES = 128, /* the fields that are read lie within this much of a frame, */
    PYTHON_CODE_LIMIT_BYTES = 256,  /* of a code object, and of the GIL */
    PYTHON_GIL_LIMIT_BYTES = 32,
    PYTHON_CFRAME_LIMIT_BYTES = 32,
    PYTHON_HEADER_LIMIT_BYTES = 128, /* before a string's characters */

    PYTHON_PROCESS_LIMIT = 4096,
    PYTHON_DESCRIBED_SLOTS = 1 << 15,
};

/* How a version marks the outermost of the frames that one call of the interpreter's loop runs. */
enum python_entry_style {
    PYTHON_EVERY_FRAME_ENTERS, /* to 3.10 */
    PYTHON_ENTRY_IS_FLAGGED,   /* 3.11 */
    PYTHON_ENTRY_IS_SHIM,      /* from 3.12, a frame without code stands before it */
};

/* Where one build keeps what a walk reads: offsets within the structure that each name begins with. */
struct python_layout {
    uint16_t entry_style;
    uint16_t thread_id, thread_frame;
    uint16_t thread_interpreter, interpreter_gil; /* the second is 0 before 3.12, when a process had one GIL */
    uint16_t gil_holder, gil_locked;
    uint16_t has_cframe; /* in 3.11 and 3.12, `thread_frame` leads to the frame through a _PyCFrame */
    uint16_t cframe_frame, cframe_previous;
    uint16_t frame_previous, frame_code, frame_instruction;
    uint16_t frame_entry;                  /* `is_entry`, or `owner` */
    uint16_t frame_activity, running_mark; /* before 3.12: a byte, and its value while the loop is at the frame */
    uint16_t code_name, code_file, code_line_table, code_first_line;
    uint16_t code_instructions; /* 0 if a frame has an index in place of a pointer */
    uint16_t string_length, string_state;
    uint16_t ascii_data, compact_data;
    uint16_t bytes_size, bytes_data;
    uint16_t frame_bytes, code_bytes; /* how much of each holds the fields above */
};

/* All that a walk needs to know of a process. A fork inherits it. */
struct python_process {
    uint64_t family;             /* never 0; the same only in processes that come from one exec */
    uint64_t gil, current_state; /* before 3.12, the addresses of the GIL and of the pointer to its holder's state */
    struct python_layout layout;
};

enum python_outcome {
    PYTHON_COMPLETE,  /* also of a thread that has no state, and so no frames */
    PYTHON_ENTERING,  /* whole, but without the innermost call of the loop, whose frames were not linked */
    PYTHON_ELSEWHERE, /* whole, but without the frames of a second interpreter that the thread has entered */
    PYTHON_TOO_DEEP,
    PYTHON_BROKEN, /* a pointer led to nothing, to nonsense or in a circle */
};

struct __attribute__((may_alias)) python_stack {
    uint64_t family;
    uint64_t thread_state; /* the address of the PyThreadState, or 0 */
    uint64_t gil;          /* that of its struct _gil_runtime_state, or 0 */
    uint32_t words;        /* of the whole run */
    uint16_t outcome, holds_gil;
};

struct __attribute__((may_alias)) python_frame {
    uint64_t code;       /* its address, or 0 in a shim */
    uint64_t identity;   /* tells it from other code that has had that address */
    int32_t instruction; /* an offset in bytes, or `f_lasti`; negative before the first */
    uint8_t is_entry;
    uint8_t is_paused; /* before 3.12: no loop is at it, as after a yield, and in 3.11 during a call within one loop */
    uint16_t is_described;
};

struct __attribute__((may_alias)) python_text {
    uint16_t size_bytes;
    uint8_t width_bytes; /* of a character: Latin-1, UCS-2 or UCS-4 */
    uint8_t is_cut;
};

struct __attribute__((may_alias)) python_description {
    int32_t first_line;
    struct python_text name, file, line_table;
};

#define PYTHON_WORDS(size_bytes) (((size_bytes) + sizeof(uint64_t) - 1) / sizeof(uint64_t))

/* A table of PYTHON_DESCRIBED_SLOTS remembers what has been described. Its reader clears a slot to be told again. */
ABI_INLINE uint32_t *python_described_slot(uint32_t *slots, uint64_t identity)
{
    return &slots[identity % PYTHON_DESCRIBED_SLOTS];
}

/* Whether the table lacked this code, which it now has. */
ABI_INLINE bool python_note_described(uint32_t *slots, uint64_t identity)
{
    uint32_t *slot = python_described_slot(slots, identity), tag = (uint32_t)(identity >> 32) | 1;
    if (*slot == tag)
        return false;
    *slot = tag;
    return true;
}
