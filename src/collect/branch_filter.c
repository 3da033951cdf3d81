#include "collect/branch_filter.h"

#include <linux/perf_event.h>
#include <strings.h>

#include "base/buffer.h"

#define QUALIFIERS                                                                             \
    (PERF_SAMPLE_BRANCH_PLM_ALL | PERF_SAMPLE_BRANCH_TYPE_SAVE | PERF_SAMPLE_BRANCH_NO_FLAGS | \
     PERF_SAMPLE_BRANCH_NO_CYCLES)

static const struct {
    const char *word;
    uint64_t bit;
} filters[] = {
    {"any", PERF_SAMPLE_BRANCH_ANY},
    {"any_call", PERF_SAMPLE_BRANCH_ANY_CALL},
    {"any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN},
    {"call", PERF_SAMPLE_BRANCH_CALL},
    {"ind_call", PERF_SAMPLE_BRANCH_IND_CALL},
    {"ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP},
    {"cond", PERF_SAMPLE_BRANCH_COND},
    {"stack", PERF_SAMPLE_BRANCH_CALL_STACK},
    {"u", PERF_SAMPLE_BRANCH_USER},
    {"k", PERF_SAMPLE_BRANCH_KERNEL},
    {"hv", PERF_SAMPLE_BRANCH_HV},
    {"in_tx", PERF_SAMPLE_BRANCH_IN_TX},
    {"no_tx", PERF_SAMPLE_BRANCH_NO_TX},
    {"abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX},
    {"save_type", PERF_SAMPLE_BRANCH_TYPE_SAVE},
    {"no_flags", PERF_SAMPLE_BRANCH_NO_FLAGS},
    {"no_cycles", PERF_SAMPLE_BRANCH_NO_CYCLES},
};

static struct error *add_word(struct text word, uint64_t *bits)
{
    CLEANUP(buffer_deinit) struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
        if (strlen(filters[i].word) == word.length && strncasecmp(filters[i].word, word.bytes, word.length) == 0) {
            *bits |= filters[i].bit;
            return NULL;
        }
        buffer_printf(&known, "%s%s", i ? ", " : "", filters[i].word);
    }
    return error_new("'%.*s' is not one of %s", (int)word.length, word.bytes, buffer_string(&known));
}

struct error *branch_filter_parse(const char *words, uint64_t *ret)
{
    *ret = 0;
    for (const char *at = words;; at++) {
        struct text word = {at, strcspn(at, ",")};
        TRY(add_word(word, ret));
        at += word.length;
        if (!*at)
            break;
    }
    if (!(*ret & ~(uint64_t)QUALIFIERS))
        *ret |= PERF_SAMPLE_BRANCH_ANY;
    if (!(*ret & PERF_SAMPLE_BRANCH_CALL_STACK))
        return NULL;
    if (*ret & ~(uint64_t)(QUALIFIERS | PERF_SAMPLE_BRANCH_CALL_STACK) || *ret & PERF_SAMPLE_BRANCH_KERNEL)
        return error_new("'stack' keeps the calls of user space that have not returned, and goes with no other kind");
    *ret |= PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES;
    return NULL;
}
