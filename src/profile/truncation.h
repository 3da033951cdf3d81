/* Why a walk did not reach its thread's first frame. The numbers are stored in profiles: add, never renumber. */
#pragma once

enum truncation {
    TRUNCATION_NONE = 0,
    TRUNCATION_TOO_DEEP = 1,       /* more frames than the limit */
    TRUNCATION_COPY_LIMIT = 2,     /* the walk needs stack beyond what the sample copied */
    TRUNCATION_PAGE_ABSENT = 3,    /* it needs a page of the stack that was not in memory */
    TRUNCATION_NO_UNWIND_INFO = 4, /* no CFI, and neither the code nor a frame pointer shows the way */
    TRUNCATION_BAD_UNWIND_INFO = 5,
    TRUNCATION_BAD_STACK = 6,     /* a return address that is not code, or a stack pointer that goes the wrong way */
    TRUNCATION_REGISTER_LOST = 7, /* the rule needs a register that is no longer known */
    TRUNCATION_NO_FILE = 8,       /* the mapped file could not be opened, or is not ELF */
    TRUNCATION_NO_MAPPING = 9,    /* the sampled instruction lies in no known mapping */
    TRUNCATION_REMAPPED = 10,     /* the kernel walked with the rules of code that had just been replaced */
    TRUNCATION_OVERLOAD = 11,     /* the buffer was too full to take a copy of the stack */
    TRUNCATION_32_BIT = 12,
    TRUNCATION_KERNEL_TOO_DEEP = 13, /* more kernel frames than kernel.perf_event_max_stack */
    TRUNCATION_EVENTS_LOST = 14,     /* announcements were lost, so what was mapped at the time is not known */
    TRUNCATION_WAIT_UNSEEN = 15,     /* without BPF, a wait's stack could not be read while it lasted */
    TRUNCATION_NOT_RECORDED = 16,    /* a waker or a lock's holder is not one of the targets */
    TRUNCATION_GO_RUNTIME = 17,      /* the sample or the binary lacks the way back across a change of stacks */

    /* Only in what perf has recorded. */
    TRUNCATION_NO_CHAIN = 18,     /* the sample has no callers at all, or none in user space */
    TRUNCATION_CHAIN_ENDED = 19,  /* frame pointers or branch records stop short of the first frame */
    TRUNCATION_SMALL_COPY = 20,   /* as TRUNCATION_COPY_LIMIT */
    TRUNCATION_FILE_GONE = 21,    /* the binary that ran is not to be had where the recording is read */
    TRUNCATION_FOREIGN_CODE = 22, /* a guest's, or another architecture's */

    TRUNCATION_INTERPRETER = 23, /* the native frames are whole, but not those of the language that they interpret */
    TRUNCATION_JIT_FRAME = 24,   /* a runtime's own tables did not lead out of code that it generated */

    TRUNCATION_VIRTUAL_THREAD = 25, /* the JVM has left the callers on its heap */
    TRUNCATION_SKID = 26,           /* a precise sample's function was left before the interrupt took the stack */
    TRUNCATION_CALL_RECORDS = 27,   /* the CPU's records of calls led on from the walk, but not surely to the end */
    TRUNCATION_COUNT
};

/* A stable identifier for JSON, such as "too_deep". A number from a later release gives "unknown". */
const char *truncation_name(enum truncation reason);

/* The reason in words. */
const char *truncation_description(enum truncation reason);

/* What the user can do about it, or NULL. */
const char *truncation_advice(enum truncation reason);
