/* How the kernel's releases and trace-cmd's plugins print the events that dwell analyses. */
#pragma once

#include "base/text.h"

struct text_layout {
    const char *names;   /* with blanks between them; each may end in '*' */
    const char *pattern; /* see text_pattern.h. The slots have the names of the kernel's fields. */
    const char *print;   /* the description's print format; NULL to make it from the pattern */
};

/* The next layout for an event, after `previous` unless that is NULL. NULL if there is none. */
const struct text_layout *text_layout_next(struct text name, const struct text_layout *previous);

/* The system that an event belongs to, which no text gives; "" if it is not known. */
const char *text_system_of(struct text name);
