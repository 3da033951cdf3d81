/* libcurl, loaded on first use. It stays loaded: a thread of its resolver may outlive any request. */
#pragma once

#define CURL_DISABLE_TYPECHECK /* its macros would take the members below for calls */
#include <curl/curl.h>

#include "base/error.h"

#define LIBCURL_FUNCTIONS(EACH) \
    EACH(global_init)           \
    EACH(easy_init)             \
    EACH(easy_reset)            \
    EACH(easy_setopt)           \
    EACH(easy_getinfo)          \
    EACH(easy_strerror)         \
    EACH(easy_cleanup)          \
    EACH(multi_init)            \
    EACH(multi_add_handle)      \
    EACH(multi_perform)         \
    EACH(multi_poll)            \
    EACH(multi_wakeup)          \
    EACH(multi_info_read)       \
    EACH(multi_remove_handle)   \
    EACH(multi_strerror)        \
    EACH(multi_cleanup)         \
    EACH(slist_append)          \
    EACH(slist_free_all)

struct libcurl {
#define DECLARE(name) __typeof__(curl_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    LIBCURL_FUNCTIONS(DECLARE)
#undef DECLARE
};

MUST_CHECK struct error *libcurl_load(struct libcurl *curl);

/*
 * Takes the code of libcurl, and of the thirty or so libraries that it brings, out of resident memory. Most of it is
 * needed only to link and initialise them, or for a handshake.
 */
void libcurl_release_pages(void);
