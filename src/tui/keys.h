/* What a terminal sends for keys and the mouse. */
#pragma once

#include "base/text.h"

/* Any other key is its character. */
enum key_code {
    KEY_NONE = 0, /* a sequence that means nothing here */
    KEY_TAB = '\t',
    KEY_ENTER = '\r',
    KEY_ESCAPE = 0x1b,
    KEY_BACKSPACE = 0x7f,
    KEY_UP = 0x110000, /* past Unicode */
    KEY_DOWN,
    KEY_RIGHT,
    KEY_LEFT,
    KEY_HOME,
    KEY_END,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    KEY_BACK_TAB,
    KEY_CLICK,
    KEY_WHEEL_UP,
    KEY_WHEEL_DOWN,
};

#define KEY_CONTROL(letter) ((letter) - 'a' + 1)

struct key {
    uint32_t code;
    int x, y; /* of the mouse, from 0 */
};

/*
 * Decodes the first key of `input`, which is not empty, and returns its size. That is 0 if the rest of it is still to
 * come, unless `is_all`: only time tells the Escape key from the start of a sequence.
 */
size_t key_decode(struct text input, bool is_all, struct key *ret);
