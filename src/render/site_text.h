/* A site (analysis/sites.h) as text and as JSON. */
#pragma once

#include "analysis/sites.h"
#include "render/json.h"
#include "render/page.h"

/* The next frame outwards that says something new: not the runtime's, a recursion, or one more without a name. */
uint32_t site_next_shown(const struct sites *sites, uint32_t site, bool whole);

/*
 * The program's frames of a site, innermost first, from where the page is to the end of that line or of further ones.
 * The library call comes first, unless `without_call` is set and it is one such as pthread_mutex_lock(). After the
 * innermost own frame it goes straight on to `telling`, which is a caller of the site or else 0.
 */
void site_draw(struct page *page, const struct sites *sites, uint32_t site, size_t lines, bool without_call,
               uint32_t telling);

/* "stack": the names of a site's frames, outermost first; and "file" and "line" of the innermost that has them. */
void site_write(struct json *json, const struct sites *sites, uint32_t site);
