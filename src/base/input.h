/*
 * A file that the user names, or standard input. Whatever its name, gzip, zstd or xz around it is taken off, UTF-16
 * becomes UTF-8 and a byte order mark is dropped. A reader then takes its lines, its stream or all of its contents.
 *
 * Compressed data that is cut short or damaged simply ends there, so a reader treats it like any file that is cut
 * short. Whoever created the input then learns of it from input_damage.
 *
 * Errors leave naming the file to the caller (input_name); warnings name it themselves.
 */
#pragma once

#include "base/stream.h"
#include "base/warnings.h"

#define INPUT_PEEK_BYTES (4 * KIB)
#define INPUT_MAX_LINE_BYTES (16 * MIB)
#define INPUT_MAX_CONTENTS_BYTES (2048 * MIB)

struct input;

/* `path` may be "-". It and `warnings` must outlive the input. */
MUST_CHECK struct error *input_create(const char *path, struct warnings *warnings, struct input **ret);

/* The same over bytes in memory, which must outlive it too. It takes no compression off. */
MUST_CHECK struct error *input_create_in_memory(struct text bytes, const char *name, struct warnings *warnings,
                                                struct input **ret);
void input_destroy(struct input *input);
DEFINE_CLEANUP(struct input, input_destroy)

/* What messages call the file at `path`. */
const char *input_name(const char *path);

/* The first INPUT_PEEK_BYTES, or all of a shorter file. Only before anything has been read. */
struct text input_peek(const struct input *input);

/*
 * Everything that has not been consumed, valid until the input is destroyed, with no NUL after it. A regular file that
 * needs no decoding is mapped, whatever its size; others may change it meanwhile, so a value that was checked must not
 * be fetched again. Anything else is read into memory, up to INPUT_MAX_CONTENTS_BYTES.
 */
MUST_CHECK struct error *input_contents(struct input *input, struct text *ret);

/* After input_contents(): the size of the file itself, against which any further expansion is to be limited. */
uint64_t input_stored_bytes(const struct input *input);

/* Gives the pages of mapped contents back to the page cache. The contents stay valid. */
void input_release_pages(const struct input *input);

/* When a regular file was last written to. Otherwise 0. */
uint64_t input_modified_unix_ns(const struct input *input);

/* The bytes a piece at a time, without any limit: stream_fill, stream_pending, stream_consume. The input owns it. */
struct stream *input_stream(struct input *input);

/*
 * The next line, without its LF, CRLF or CR, valid until the next call. False at the end and after an error, which
 * input_take_error then gives. A line that damage has cut off is not given.
 */
bool input_next_line(struct input *input, struct text *line_ret);
MUST_CHECK struct error *input_take_error(struct input *input);

/* Whether the line just read has no line end, and so is the last, and may be only a part. */
bool input_line_is_open(const struct input *input);

/*
 * Whether the line has a run of zero bytes, as a crash leaves in place of a block, and so is parts of two lines. If so,
 * warns that it is skipped.
 */
bool input_skips_hole(struct input *input, struct text line);

/* After reading: decodes what the reader left, since checksums come last, and fails if a mapped file has shrunk. */
MUST_CHECK struct error *input_finish(struct input *input);

/* Why the data ends early, as in "the gzip data is cut short at offset 12", once that has been found; or NULL. */
const char *input_damage(const struct input *input);

/* For a parser that words its own warnings: the file's name, and where they go. */
const char *input_file_name(const struct input *input);
struct warnings *input_warnings(struct input *input);

/* Adds a warning about the line just read, or about the whole file if none is being read. */
PRINTF_LIKE(2, 3) void input_warn(struct input *input, const char *format, ...);

/* Likewise: "skipped REASON: ", and the end of `line`. */
void input_warn_skipped(struct input *input, const char *reason, struct text line);

/* Puts the number of the line just read before the message. Takes over `error`; NULL stays NULL. */
MUST_CHECK struct error *input_wrap_error(const struct input *input, struct error *error);
