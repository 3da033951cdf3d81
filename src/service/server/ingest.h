/* The ways in which profiles arrive. Each reads a request into a delivery, and its errors are refusals. */
#pragma once

#include "service/server/delivery.h"

/* The parameters of /ingest, and its header. Any may be NULL. */
struct ingest_request {
    const char *name, *from, *until, *format, *sample_rate, *spy_name, *units;
    const char *content_type;
};

MUST_CHECK struct error *ingest_form(struct delivery *delivery, const struct ingest_request *request, struct text body);

/* push.v1.PushRequest. */
MUST_CHECK struct error *ingest_push(struct delivery *delivery, struct text body, bool is_json);

/* OTLP's ExportProfilesServiceRequest. */
MUST_CHECK struct error *ingest_otlp(struct delivery *delivery, struct text body);

/* The rest are what those are made of. */

/* What a request says of a profile in it. */
struct upload {
    struct text bytes;        /* may be gzip */
    struct label_set *labels; /* without private ones */
    uint64_t from_unix_ns;    /* 0 for now. The time in a pprof profile goes before it. */
    uint64_t duration_ns;     /* for a profile that does not have its own; or 0 */
    bool has_id;
};

struct pprof_hints {
    struct text kind;        /* empty to go by the sample types */
    struct text type_config; /* sample_type_config, in JSON; or empty */
    bool has_running_totals; /* if its kind is "memory", its allocations count from the program's start */
};

MUST_CHECK struct error *ingest_pprof(struct delivery *delivery, const struct upload *upload,
                                      const struct pprof_hints *hints);
MUST_CHECK struct error *ingest_jfr(struct delivery *delivery, const struct upload *upload);

enum stacks_format {
    STACKS_FOLDED,
    STACKS_LINES,
    STACKS_SPEEDSCOPE,
};

/* Stacks with one number each, whose meaning the end of the application's name gives, as in "shop.alloc_space". */
struct stacks_hints {
    enum stacks_format format;
    const struct stacks_kind *kind;
    uint64_t period_ns;
};

/* Takes a suffix that it knows off `*app`. `units` may be NULL. */
MUST_CHECK struct error *ingest_find_kind(struct text *app, const char *units, const struct stacks_kind **ret);
MUST_CHECK struct error *ingest_stacks(struct delivery *delivery, const struct upload *upload,
                                       const struct stacks_hints *hints);
