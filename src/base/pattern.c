#include "base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct pattern {
    pcre2_code *code;
    pcre2_match_data *match;
};

struct error *pattern_create(const char *expression, struct pattern **ret)
{
    CLEANUP(pattern_destroy_pointer) struct pattern *pattern = calloc(1, sizeof(*pattern));
    TRY_ALLOC(pattern);

    int code;
    PCRE2_SIZE offset;
    pattern->code = pcre2_compile((PCRE2_SPTR)expression, PCRE2_ZERO_TERMINATED, 0, &code, &offset, NULL);
    if (!pattern->code) {
        PCRE2_UCHAR cause[160];
        pcre2_get_error_message(code, cause, sizeof(cause));
        return error_new("'%s' is not a regular expression: %s at offset %zu", expression, (char *)cause, offset);
    }
    pattern->match = pcre2_match_data_create(1, NULL);
    TRY_ALLOC(pattern->match);
    *ret = TAKE(pattern);
    return NULL;
}

void pattern_destroy(struct pattern *pattern)
{
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->code);
    free(pattern);
}

bool pattern_matches(struct pattern *pattern, struct text text)
{
    return pcre2_match(pattern->code, (PCRE2_SPTR)text.bytes, text.length, 0, 0, pattern->match, NULL) >= 0;
}
