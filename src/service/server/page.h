/* The server's page (web/server), and the routes that only it calls. docs/server-page.md lists them. */
#pragma once

#include "render/pack.h"
#include "service/server/querier/question.h"

/* These two are embedded by web/meson.build. The policy allows the page's own script and style, and its own server. */
extern const char server_page[];
extern const char server_policy[];

/* From the parameter "type", and three with these names. Times are as service/moment.h has them. */
MUST_CHECK struct error *page_read_question(const struct route_call *call, const char *selector, const char *from,
                                            const char *until, struct question *question);

/* Finishes a pack, and moves it into the reply. */
MUST_CHECK struct error *page_reply_with_pack(struct route_reply *reply, struct pack *pack);

MUST_CHECK struct error *page_answer_comparison(const struct route_call *call, struct route_reply *reply);
