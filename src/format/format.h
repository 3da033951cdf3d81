/* The formats that dwell reads and writes. One table drives detection, -f, the choice by file name and the help. */
#pragma once

#include "base/buffer.h"
#include "base/warnings.h"
#include "profile/profile.h"

struct input;
struct code_settings;
struct debug_search;
struct view;

/* What a profile is read from. */
struct format_input {
    struct input *input;
    const struct debug_search *search; /* for a format whose stacks have yet to be unwound: where its binaries are */
};

/* Where and how a profile is written. */
struct format_output {
    int fd;             /* stays the caller's */
    const char *path;   /* for messages */
    const char *title;  /* for the formats that show one; NULL for the default */
    const char *source; /* the file that was read, for a profile that does not say what was recorded; or NULL */

    /* For a format that can hold the code of functions: where to find it, or NULL to leave it out. */
    const struct code_settings *code;
    size_t *source_lines; /* with `code`: set to how many lines of source files it holds */

    const char *binary;     /* for a format that describes one binary: its path or file name; NULL to choose one */
    struct warnings *notes; /* what the user should know about the file, such as what it leaves out; or NULL */
    bool as_async_profiler; /* the file takes the place of one of that profiler's */
};

struct format {
    const char *name;          /* as -f takes it */
    const char *summary;       /* a few words for the help */
    const char *extensions[4]; /* with their dots; NULL ends them */
    const char *keeps, *loses; /* for the table in docs/formats.md, which a test compares with these */

    /* Both NULL if the format is only written. `start` is the beginning of the file, decompressed. */
    bool (*detect)(struct text start);
    struct error *(*read)(const struct format_input *from, struct profile *profile);

    /* NULL if the format is only read. */
    struct error *(*write)(const struct view *view, const struct format_output *output);
    bool is_binary; /* and so not for a terminal */

    /*
     * Whether a file holds several metrics. The view's profile is then the selected part and nothing else, and all of
     * it is to be written; the view gives its names and its default metric.
     */
    bool holds_metrics;
    bool holds_trace; /* a profile's tracepoints */
};

/* NULL ends the table. */
extern const struct format *const formats[];

/* Reads a file in any format, or standard input for "-". Errors and warnings name the file. `search` may be NULL. */
MUST_CHECK struct error *format_read(const char *path, const struct debug_search *search, struct warnings *warnings,
                                     struct profile **ret);

/* The format to write that has this name. The error lists those that there are. */
MUST_CHECK struct error *format_writer_named(const char *name, const struct format **ret);

/* Appends the names of the formats that are written, or of those that are read, to an empty buffer. */
void format_list_names(struct buffer *list, bool writers);

/* The format to write that has the longest extension which `path` ends in, or NULL. */
const struct format *format_writer_for_path(const char *path);

/* For writers: writes the buffer's contents and empties it. A buffer that has failed is an error. */
MUST_CHECK struct error *format_flush(const struct format_output *output, struct buffer *buffer);

/* Likewise, but only once the buffer holds enough for a write to be worth it. */
MUST_CHECK struct error *format_flush_if_full(const struct format_output *output, struct buffer *buffer);

/* For writers: adds to the output's notes, if it has any. */
#define FORMAT_NOTE(output, ...) ((output)->notes ? warnings_add((output)->notes, __VA_ARGS__) : (void)0)
