/* For tests of readers: what a text comes to, as folded stacks. */
#pragma once

#include "../memory_file.h"
#include "analysis/view.h"
#include "format/folded.h"

static inline struct error *read_text(struct text contents, struct warnings *warnings, struct profile **ret)
{
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(contents);
    return format_read(file.path, NULL, warnings, ret);
}

static inline void write_folded(const struct profile *profile, struct buffer *text)
{
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(text_of(""));
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    assert_ok(view_create(profile, &(struct selection){0}, &view));
    assert_ok(folded_write(view, &(struct format_output){.fd = file.fd, .path = file.path}));
    assert_ok(file_read(file.path, 64 * MIB, text));
}

/* Reads and writes again. `warning` is part of the first one, or NULL if there must be none. */
static inline void assert_becomes(struct text input, const char *expected, const char *warning)
{
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    CLEANUP(buffer_deinit) struct buffer output = {0};
    assert_ok(read_text(input, &warnings, &profile));
    write_folded(profile, &output);
    assert_string_equal(buffer_string(&output), expected);
    if (warning ? !warnings.count || !strstr(warnings.messages[0], warning) : warnings.count > 0)
        fail_msg("unexpected warning: %s", warnings.count ? warnings.messages[0] : "none");
}

static inline void assert_unchanged(const char *text)
{
    assert_becomes(text_of(text), text, NULL);
}

static inline void assert_refused(struct text input, const char *cause)
{
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    struct profile *profile = NULL;
    assert_error(read_text(input, &warnings, &profile), cause);
    assert_int_equal(warnings.count, 0);
}
