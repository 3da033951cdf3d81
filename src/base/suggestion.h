/* Finds which of some words a mistyped one was meant to be. */
#pragma once

#include "base/text.h"

struct suggestion {
    struct text typed;
    const char *best; /* NULL while none is near enough */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *word);
