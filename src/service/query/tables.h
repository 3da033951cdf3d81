/* What a server has, as tables or as JSON. Each is appended to the page's text. Finding nothing is an error. */
#pragma once

#include "render/page.h"
#include "service/query/fetch.h"

enum listing {
    LISTING_SERVICES, /* with their metrics */
    LISTING_TYPES,    /* with their metric */
    LISTING_LABELS,   /* with their values */
    LISTING_VALUES,   /* of one label, with their metrics */
};

/* `label` is for LISTING_VALUES. */
MUST_CHECK struct error *tables_list(struct page *page, struct remote *remote, const struct scope *scope,
                                     enum listing listing, const char *label, bool as_json);

struct totals_options {
    uint64_t step_ns;  /* or 0 for a round one that suits the range */
    const char *label; /* to split by; or NULL */
    bool as_json;
};

MUST_CHECK struct error *tables_total(struct page *page, struct remote *remote, const struct scope *scope,
                                      const struct choice *choice, const struct totals_options *options);
