/* JSON as a value, for encoding.from_json. */
#pragma once

#include "service/config/value.h"

MUST_CHECK struct error *value_of_json(struct pool *pool, struct text text, struct value *ret);
