/* The binaries whose frames lack names: what each one lacks, and what would supply it on this machine. */
#pragma once

#include "analysis/summary.h"
#include "analysis/view.h"
#include "base/buffer.h"

enum {
    NAME_GAP_LIMIT = 8
};

/* Its text may hold bytes from the profile: escape it for output. */
struct name_gap {
    uint32_t binary; /* a row of the profile */
    double share;
    bool lacks_only_source; /* its functions have names, but not their lines and inlined calls */
    struct buffer cause;    /* follows the binary's name, as in "is stripped" */
    struct buffer advice;   /* a sentence; empty if nothing would help */
    char *owner;            /* the Debian package that installed this very build here, or NULL */
};

/* The largest, in order. Each function fills a zeroed list, which is to be released even after an error. */
struct name_gaps {
    struct name_gap gaps[NAME_GAP_LIMIT];
    size_t count;
};

/*
 * By the share of the view's cost that ends in a function without a name, from 5% up; or, if the view shows
 * lines or the binary has a problem, in code without a line.
 */
MUST_CHECK struct error *name_gaps_of_view(struct name_gaps *list, const struct view *view);

/* Likewise by the share that waited in such a function, as a wait_site has it. */
MUST_CHECK struct error *name_gaps_of_waits(struct name_gaps *list, const struct view *view);

/* By the share of samples that have such a frame anywhere, from 1% up. */
MUST_CHECK struct error *name_gaps_of_summary(struct name_gaps *list, const struct summary *summary);

void name_gaps_deinit(struct name_gaps *list);
