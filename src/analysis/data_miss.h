/* Why a sample has no field. */
#pragma once

enum data_miss {
    MISS_NONE,
    MISS_KERNEL,
    MISS_NO_BINARY,
    MISS_NO_DWARF,
    MISS_UNDECODED, /* or the function is past a limit */
    MISS_NO_OPERAND,
    MISS_CODE_FETCH,
    MISS_STACK,
    MISS_THREAD_LOCAL,
    MISS_SCATTERED,
    MISS_GLOBAL,
    MISS_UNTYPED,
    MISS_CONFLICT,
    MISS_INDEXED,
    MISS_OUTSIDE,
    MISS_NO_FIELD,
    MISS_ADDRESS,
    MISS_COUNT,
};
