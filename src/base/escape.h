/*
 * Appends bytes from outside so that they stay text. What comes out is valid UTF-8 without a character that a display
 * would obey: controls (C0, DEL and C1), line separators and changes of writing direction are spelt out, as \x1b or
 * \u202e, and so is each byte that is not UTF-8. A backslash stays as it is, so escaping twice changes nothing more.
 */
#pragma once

#include "base/buffer.h"

/* For a terminal, or one line of a text file. Tabs and newlines are spelt out too. */
void escape_terminal(struct buffer *buffer, struct text text);

/* The same text, for the content of an XML element or a quoted attribute. */
void escape_xml(struct buffer *buffer, struct text text);

/* The inside of a JSON string, without the quotes. A parser gets back every valid character, controls included. */
void escape_json(struct buffer *buffer, struct text text);
