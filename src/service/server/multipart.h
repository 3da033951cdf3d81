/* Media types, and the parts of multipart/form-data (RFC 7578), which are read in place. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#define MULTIPART_TYPE "multipart/form-data"

/* Whether a Content-Type, which may be NULL, is this one, whatever its parameters. */
bool media_type_is(const char *header, const char *type);

struct form_part {
    const char *name;
    struct text contents; /* its `bytes` stay NULL if the form has no such part */
};

/* Finds these parts, and passes over any others. Errors are REFUSAL_UNREADABLE. */
MUST_CHECK struct error *multipart_read(const char *content_type, struct text body, struct form_part *parts,
                                        size_t count);
