/* A file that an untrusted process keeps adding to, and may cut short, write again or replace. */
#pragma once

#include "runtime/jit/code_table.h"
#include "runtime/jit/writer.h"

enum {
    GROWING_TAIL_BYTES = 64
};

/* Zeroed but for the first two. */
struct growing_file {
    char *path;                    /* as the writer sees it */
    int fd;                        /* -1 until it has been found */
    const char *problem;           /* why it is not read, such as "is a symbolic link"; or NULL */
    bool is_abandoned;             /* what was read before may be out of date, and nothing more will be */
    struct stat status;            /* at the last look */
    uint64_t offset;               /* of what has not been read */
    char tail[GROWING_TAIL_BYTES]; /* the bytes before that */
    uint64_t looked_ns;            /* all that was written before this has been read */
    uint64_t grown_ns;             /* the latest growth came after this */
};

struct growth {
    bool is_new;            /* the file begins afresh */
    uint64_t bytes;         /* how many there are to read */
    struct time_span when;  /* they were written */
    uint64_t previous_ns;   /* the growth before came after this */
    uint64_t last_write_ns; /* the last of them came after this */
};

void growing_file_deinit(struct growing_file *file);

/* Sees what has been written since the last look, all of which must have been read. */
struct growth growing_file_look(struct growing_file *file, struct jit_writer *writer);

/* The next bytes of the growth; none at its end. */
struct text growing_file_read(struct growing_file *file, char *into, size_t size);

/* Removes the file that is being read, if its path still leads to it. */
void growing_file_remove(const struct growing_file *file, const struct jit_writer *writer);
