/* For the targets that read a request to the server. */
#pragma once

#include "base/clock.h"
#include "fuzz.h"
#include "service/server/failure.h"
#include "service/server/ingest.h"

static inline struct delivery new_delivery(void)
{
    return (struct delivery){.allowance.limit_bytes = MIB, .now_unix_ns = 1800000000 * SECOND_NS};
}

/* A refusal must blame the request, and whatever is accepted must be fit for the store. Frees the error. */
static inline void check_delivery(const struct delivery *delivery, struct error *error)
{
    REQUIRE(!error || failure_status(error, DIALECT_PLAIN) / 100 == 4);
    if (!succeeds(error))
        return;
    VECTOR_EACH(series, &delivery->series) {
        struct profile_type type;
        REQUIRE(succeeds(profile_type_parse(text_of(label_set_get(&series->labels, LABEL_PROFILE_TYPE)), &type)));
        REQUIRE(text_equal(type.kind, text_of(label_set_get(&series->labels, LABEL_KIND))));
        REQUIRE(*label_set_get(&series->labels, LABEL_SERVICE) && series->factor > 0);
        VECTOR_EACH(row, &series->samples)
            REQUIRE(*row < series->profile->samples.count && series->profile->samples.items[*row].weight > 0);
    }
}
