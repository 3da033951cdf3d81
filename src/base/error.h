/*
 * Errors that a person will read. A fallible function returns NULL, or an error that its caller owns and must return,
 * print or free. A failure that can happen once a sample is an enum value with a counter instead.
 */
#pragma once

#include "base/cleanup.h"

struct error {
    int code; /* the errno value behind it, or 0 */
    char *message;
};

#define NEW_ERROR MUST_CHECK __attribute__((returns_nonnull))

NEW_ERROR PRINTF_LIKE(1, 2) struct error *error_new(const char *format, ...);

/* The message, then ": " and the text of the errno value `code`. */
NEW_ERROR PRINTF_LIKE(2, 3) struct error *error_system(int code, const char *format, ...);

/* Allocates nothing. */
NEW_ERROR struct error *error_no_memory(void);

/* Puts the context and ": " before the message. Takes over `error`; NULL stays NULL. */
MUST_CHECK PRINTF_LIKE(2, 3) struct error *error_wrap(struct error *error, const char *format, ...);

/* Accepts NULL. */
void error_free(struct error *error);
DEFINE_CLEANUP(struct error, error_free)

/* Returns the error of `call`, if there is one. */
#define TRY(call)                      \
    do {                               \
        struct error *error_ = (call); \
        if (error_)                    \
            return error_;             \
    } while (0)

/* Returns the out-of-memory error if `result` is NULL or false. */
#define TRY_ALLOC(result)             \
    do {                              \
        if (!(result))                \
            return error_no_memory(); \
    } while (0)
