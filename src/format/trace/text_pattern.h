/* How an event's fields are printed: literal text, with slots for their values. */
#pragma once

#include "base/buffer.h"

enum {
    PATTERN_MAX_SLOTS = 32
};

/* The letters are those of "pid={pid:d}", in which patterns are written. */
enum slot_kind {
    SLOT_STRING = 's',
    SLOT_TASK_NAME = 'c',
    SLOT_MESSAGE = 'm', /* the rest of the record */
    SLOT_SKIPPED = '_',
    SLOT_INT = 'd',
    SLOT_UNSIGNED = 'u',
    SLOT_SHORT = 'h',
    SLOT_SIGNED_64 = 'D',
    SLOT_UNSIGNED_64 = 'U',
    SLOT_HEXADECIMAL = 'x', /* with "0x" */
    SLOT_BARE_HEXADECIMAL = 'X',
    SLOT_POINTER = 'p',
    SLOT_BOOLEAN = 'b',
    SLOT_TASK_STATE = 't',
    SLOT_FUNCTION = 'f', /* a name, or an address */
    SLOT_CONSTANT = 'e', /* a name that stands for a number */
};

struct slot {
    struct text before, name;
    enum slot_kind kind;
};

/* Its texts point into what it was made from. */
struct field_pattern {
    struct slot slots[PATTERN_MAX_SLOTS];
    size_t count;
    struct text after;
};

struct slot_value {
    struct text text;
    uint64_t number; /* for the kinds that are printed as one, and for a task's state */
};

void field_pattern_compile(const char *source, struct field_pattern *ret);

/* A pattern of strings for text like "a=1, b=two words". False if it is not like that. */
bool field_pattern_infer(struct text example, struct field_pattern *ret);

/* Gives a value for each slot. */
bool field_pattern_match(const struct field_pattern *pattern, struct text text, struct slot_value *values);

/* Whether all of `text` is a value of a kind. */
bool slot_parse(enum slot_kind kind, struct text text, uint64_t *number_ret);
