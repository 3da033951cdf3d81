/* A frame as perf prints it, "4005d0 parse+0x1c (/bin/app)", and the line "  parse.c:12" that may follow. */
#pragma once

#include "format/perf_script/words.h"

#define FRAME_ADDRESS_WIDTH 16

struct frame_text {
    uint64_t address;
    struct text code; /* all that follows the address */
};

struct frame_code {
    struct text symbol; /* without its offset; empty if it is unknown or was not printed */
    struct text binary; /* empty if it was not printed */
    bool inlined;
};

struct frame_source {
    struct text file; /* empty if perf found none */
    uint32_t line;
    bool inlined;
};

/* A line of a call chain. */
bool frame_parse(struct text line, struct frame_text *ret);

/* The frame of a sample that has no call chain, among whatever else is in its heading's tail. */
bool frame_find(struct text tail, struct frame_text *ret);

/* What is before and after the symbol's offset. With no offset, that is all of `code` and nothing. */
void frame_split_at_offset(struct text code, struct text *before_ret, struct text *after_ret);

struct frame_code frame_parse_code(struct text code);
bool frame_parse_source(struct text line, struct frame_source *ret);

/* Whether a word is an address or another value that is padded as one. */
bool frame_is_address_field(struct word word);

/* Whether a line has only fields that follow the frames and that dwell has no use for, such as registers. */
bool frame_is_trailer(struct text line);
