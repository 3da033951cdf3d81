#include "service/agent/bare_name.h"

#include "base/text.h"

/* What follows the > that closes the < at `at`, or NULL. */
static const char *skip_arguments(const char *at)
{
    for (int angles = 0, parentheses = 0; *at; at++) {
        parentheses += (*at == '(') - (*at == ')');
        if (!parentheses)
            angles += (*at == '<') - (*at == '>' && at[-1] != '-');
        if (!angles)
            return at + 1;
    }
    return NULL;
}

/* Not so in "operator<", nor in Rust's "<T as Trait>::f". */
static bool begins_arguments(const char *name, const char *at)
{
    struct text before = {name, (size_t)(at - name)};
    if (*at != '<' || at == name || text_ends_with(before, "operator") || text_ends_with(before, "operator<"))
        return false;
    return text_ends_with(before, "< ") || !strchr(" :", at[-1]);
}

void append_bare_name(struct buffer *bare, const char *name)
{
    for (const char *at = name; *at;) {
        const char *after = begins_arguments(name, at) ? skip_arguments(at) : at;
        if (!after) {
            buffer_printf(bare, "%s", at);
            return;
        }
        if (after == at && !(*at == ' ' && begins_arguments(name, at + 1)))
            buffer_append(bare, at, 1);
        at = MAX(after, at + 1);
    }
}
