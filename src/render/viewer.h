/* The interactive page (web/page), and the data that it shows. */
#pragma once

#include "analysis/atlas.h"
#include "analysis/diff.h"
#include "render/pack.h"

/* The page without data, which fetches its pack from "data" beside it. Embedded by web/meson.build. */
extern const char viewer_page[];

/* The Content-Security-Policy that the page states: its own script and style, and requests to its own server. */
extern const char viewer_policy[];

/*
 * Adds a profile to a pack that has been begun: all the metrics of the view's selection, with the view as the one to
 * open on. `title` may be NULL; `source` stands in for it if the profile does not say what was recorded.
 */
MUST_CHECK struct error *viewer_pack(struct pack *pack, const struct view *view, const char *title, const char *source);

/* The same for a profile that others have sent. No file that it names is opened here, for advice on missing names. */
MUST_CHECK struct error *viewer_pack_remote(struct pack *pack, const struct view *view);

/* Likewise a comparison, for which the page has views of its own. */
MUST_CHECK struct error *viewer_pack_diff(struct pack *pack, const struct diff *diff, const char *title);

/* The page with a finished pack inside it: one file that needs no network. */
MUST_CHECK struct error *viewer_write_file(struct buffer *html, const struct pack *pack);

/* The parts of viewer_pack(). */
MUST_CHECK struct error *viewer_pack_tables(struct pack *pack, const struct atlas *atlas);
MUST_CHECK struct error *viewer_pack_with_memory(struct pack *pack, const struct view *view); /* the tables, and more */
MUST_CHECK struct error *viewer_pack_locks(struct pack *pack, const struct view *view);
MUST_CHECK struct error *viewer_pack_trace(struct pack *pack, const struct view *view);
MUST_CHECK struct error *viewer_pack_trust(struct pack *pack, const struct view *view, bool is_remote);
void viewer_write_trace_types(struct json *json, const struct profile *profile);

/* Escaping leaves no line ends in a name, so the page can split a list of them at once. */
void viewer_append_line(struct buffer *lines, struct text text);
