/*
 * Stacks as a person would point at them. A site is a stack down to the program's innermost frame, and the one call
 * that it made into a library from there. So all the ways of blocking inside one pthread_mutex_lock() are one site.
 */
#pragma once

#include "analysis/frames.h"
#include "analysis/stack_table.h"

struct site_frame {
    uint32_t frame;      /* of the view */
    uint32_t file, line; /* a string of the profile; 0 unless the frame is `own` and its name does not say it */
    uint32_t bare;       /* the row of the same frame without a line */
    bool own;            /* the program's, as against the C library's, a language's runtime's or the kernel's */
};

struct site_place {
    uint32_t path, bare_path; /* all the user frames, with and without lines */
    uint32_t exact, site;     /* with the lines of all own frames, and with that of the innermost only */
    uint32_t kernel;          /* the innermost kernel frame, or 0 */
    uint32_t entry;           /* the outermost own frame, or 0 */
    bool in_own, has_own, truncated;
};

/* Site 0 is the empty stack. A zeroed table may be given to sites_deinit(). */
struct sites {
    const struct view *view;
    VECTOR(struct site_frame) frames; /* row 0 is none */
    struct index index;
    struct stack_table tree;   /* over `frames` */
    struct site_place *places; /* for each stack of the profile */
};

MUST_CHECK struct error *sites_init(struct sites *sites, const struct frame_table *table);
void sites_deinit(struct sites *sites);

static inline uint32_t site_of(const struct sites *sites, uint32_t stack)
{
    return sites->places[stack].site;
}

/* For showing one thread: callers have their lines too, which would split a sum into rows that look alike. */
static inline uint32_t exact_site_of(const struct sites *sites, uint32_t stack)
{
    return sites->places[stack].exact;
}

/* The site with the stack's innermost kernel frame added, for a wait whose user frames do not tell enough. */
MUST_CHECK struct error *site_with_kernel(struct sites *sites, uint32_t stack, uint32_t *ret);

static inline uint32_t site_caller(const struct sites *sites, uint32_t site)
{
    return sites->tree.stacks.items[site].caller;
}

/* The innermost frame of a site other than 0. */
static inline const struct site_frame *site_frame(const struct sites *sites, uint32_t site)
{
    return &sites->frames.items[sites->tree.stacks.items[site].frame];
}

static inline const struct view_frame *site_function(const struct sites *sites, uint32_t site)
{
    return &sites->view->frames.items[site_frame(sites, site)->frame];
}

/* A site of one frame: the innermost own one that has a name, or else the best that there is. */
MUST_CHECK struct error *site_alone(struct sites *sites, uint32_t site, bool with_line, uint32_t *ret);
