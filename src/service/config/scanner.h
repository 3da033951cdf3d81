/* The tokens of Alloy's syntax. */
#pragma once

#include "service/config/pool.h"

struct position {
    const char *file;
    uint32_t line, column; /* from 1; columns count bytes */
};

/* These two put "FILE:LINE:COLUMN: " first. The second takes over `error`, and NULL stays NULL. */
NEW_ERROR PRINTF_LIKE(2, 3) struct error *error_at(struct position position, const char *format, ...);
MUST_CHECK struct error *error_place(struct error *error, struct position position);

enum token_kind {
    TOKEN_END,
    TOKEN_NEWLINE, /* only where it ends a statement */
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_SYMBOL,
};

struct token {
    enum token_kind kind;
    struct position position;
    const char *text; /* the pool's; of a string, its value */
};

struct scanner {
    struct pool *pool;
    struct text rest;
    struct position position;
    bool may_end_statement;
};

struct scanner scanner_of(struct pool *pool, const char *file, struct text text);
MUST_CHECK struct error *scanner_next(struct scanner *scanner, struct token *ret);
