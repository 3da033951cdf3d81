#include "format/pprof/pruning.h"

#include "base/buffer.h"
#include "base/pattern.h"

enum verdict {
    VERDICT_NONE_YET,
    VERDICT_KEEP,
    VERDICT_DROP,
};

/* The expression comes from the file, so it gets few steps. A list of names, which is what profiles have, needs few. */
static struct error *compile(const struct profile *profile, uint32_t expression, struct pattern **ret)
{
    CLEANUP(buffer_deinit) struct buffer whole = {0};
    buffer_printf(&whole, "(*LIMIT_MATCH=5000)^(%s)$", profile_string(profile, expression));
    TRY_ALLOC(!whole.failed);
    return pattern_create(buffer_string(&whole), ret);
}

/* The name that pprof matches: without a parameter list. */
static struct text simplify(struct text name)
{
    static const char *const reserved[] = {"(anonymous namespace)", "operator()"};
    name = text_after(name, text_starts_with(name, "."));
    for (size_t at = 0; at < name.length;) {
        size_t step = 1;
        for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
            step = text_starts_with(text_after(name, at), reserved[i]) ? strlen(reserved[i]) : step;
        if (step == 1 && name.bytes[at] == '(')
            return (struct text){name.bytes, at};
        at += step;
    }
    return name;
}

static enum verdict judge(struct text name, struct pattern *drop, struct pattern *keep)
{
    struct text simple = simplify(name);
    bool dropped = name.length && pattern_matches(drop, simple) && !(keep && pattern_matches(keep, simple));
    return dropped ? VERDICT_DROP : VERDICT_KEEP;
}

struct error *pruning_mark(struct code_tables *tables, const struct profile *profile, uint32_t drop, uint32_t keep,
                           uint8_t *marks)
{
    CLEANUP(pattern_destroy_pointer) struct pattern *dropped = NULL;
    CLEANUP(pattern_destroy_pointer) struct pattern *kept = NULL;
    TRY(compile(profile, drop, &dropped));
    TRY(keep ? compile(profile, keep, &kept) : NULL);
    AUTO_FREE uint8_t *verdicts = calloc(profile->strings.count, 1);
    TRY_ALLOC(verdicts);

    VECTOR_EACH(location, &tables->locations) {
        uint32_t inner = location->line_count; /* the lines from the innermost to the outermost that matches */
        for (; inner; inner--) {
            uint32_t name =
                tables->functions.items[tables->lines.items[location->first_line + inner - 1].function].name;
            if (verdicts[name] == VERDICT_NONE_YET)
                verdicts[name] = judge(profile->strings.items[name], dropped, kept);
            if (verdicts[name] == VERDICT_DROP)
                break;
        }
        enum pruning mark = !inner ? PRUNE_NOTHING : inner < location->line_count ? PRUNE_CALLEES : PRUNE_WHOLE;
        marks[location - tables->locations.items] = mark;
        if (mark == PRUNE_CALLEES) {
            location->first_line += inner;
            location->line_count -= inner;
        }
    }
    return NULL;
}

size_t pruning_count(const uint8_t *marks, const uint64_t *locations, size_t count)
{
    while (count && marks[locations[count - 1]] != PRUNE_NOTHING)
        count--;
    while (count && marks[locations[count - 1]] == PRUNE_NOTHING)
        count--;
    return count && marks[locations[count - 1]] == PRUNE_CALLEES ? count - 1 : count;
}
