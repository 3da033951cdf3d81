#include "service/server/querier/question.h"

#include <math.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/valid_text.h"
#include "format/pprof/code.h"
#include "format/pprof/pprof.h"
#include "format/pprof/pprof_schema.h"
#include "profile/merge.h"
#include "profile/writer.h"
#include "service/message.h"
#include "service/querier_schema.h"
#include "service/refusal.h"
#include "service/server/querier/bars.h"
#include "service/server/querier/methods.h"

#define LATEST_MS (INT64_MAX / (int64_t)MILLISECOND_NS)
#define MAX_TOTAL 0x1p61 /* so that the two sides of a comparison add up within 63 bits */
#define OFF_THE_PATH UINT32_MAX

enum {
    BYTES_PER_FRAME = 160 /* in a profile, its view and its bars together */
};

struct error *question_range(int64_t start_ms, int64_t end_ms, struct time_range *ret)
{
    if (start_ms < 0 || end_ms < 0 || (end_ms && end_ms < start_ms))
        return REFUSE(REFUSAL_INVALID, "start and end must be Unix times in milliseconds, in that order");
    ret->from_ns = (uint64_t)MIN(start_ms, LATEST_MS) * MILLISECOND_NS;
    ret->until_ns = (uint64_t)(end_ms ? MIN(end_ms, LATEST_MS) : LATEST_MS) * MILLISECOND_NS;
    return NULL;
}

static void aim(struct question *question, const struct route_call *call, struct time_range range)
{
    question->query = (struct store_query){.choose = selector_choose,
                                           .context = question->selector,
                                           .unix_range = range,
                                           .deadline_ns = call->deadline_ns};
}

struct error *question_init(struct question *question, const struct route_call *call, struct cursor request)
{
    struct text type = message_text(request, SELECT_TYPE);
    struct time_range range;
    TRY(error_wrap(profile_type_parse(type, &question->type), "profile_typeID"));
    if (!message_integer(request, SELECT_END))
        return REFUSE(REFUSAL_INVALID, "the query has no range: give start and end, in Unix milliseconds");
    TRY(question_range(message_integer(request, SELECT_START), message_integer(request, SELECT_END), &range));
    TRY(selector_parse(message_text(request, SELECT_SELECTOR), &question->selector));
    aim(question, call, range);
    return selector_require_type(question->selector, type);
}

struct error *question_init_text(struct question *question, const struct route_call *call, struct text text,
                                 struct time_range range)
{
    TRY(selector_parse(text, &question->selector));
    aim(question, call, range);
    if (!selector_type(question->selector).length)
        return REFUSE(REFUSAL_INVALID, "expected a profile type and a selector, as in " PROFILE_TYPE_CPU "{}");
    return profile_type_parse(selector_type(question->selector), &question->type);
}

void question_deinit(struct question *question)
{
    selector_destroy_pointer(&question->selector);
}

static struct error *merge(const struct store_query *query, const struct route_call *call, struct store_merging merging,
                           struct profile **ret)
{
    struct store_size size;
    merging.size_ret = &size;
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(store_merge(call->store, query, &merging, &profile));
    TRY(http_request_reserve(call->request, size.frames * BYTES_PER_FRAME + size.name_bytes));
    *ret = TAKE(profile);
    return NULL;
}

/* A level's averages have fractions. What rounding takes from one stack goes to the next, so the total holds. */
static struct error *make_whole(struct profile *profile)
{
    double owed = 0, total = 0;
    VECTOR_EACH(sample, &profile->samples) {
        double exact = sample->weight + owed;
        sample->weight = MAX(round(exact), 0);
        owed = exact - sample->weight;
        total += sample->weight;
    }
    return total < MAX_TOTAL ? NULL : REFUSE(REFUSAL_TOO_LARGE, "the total does not fit 64 bits; select less");
}

/* For each of the view's stacks, how many of the call site's names it begins with; or OFF_THE_PATH. */
static struct error *follow_call_site(const struct view *view, const struct text *names, size_t count, uint32_t *depths)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    for (size_t row = 1; row < view->stacks.count; row++) {
        const struct view_stack *stack = &view->stacks.items[row];
        uint32_t depth = depths[row] = depths[stack->caller];
        if (depth >= count)
            continue;
        struct text raw = bars_name_of(&view->frames.items[stack->frame]);
        depths[row] = OFF_THE_PATH;
        if (raw.length > names[depth].length)
            continue;
        buffer_clear(&name);
        valid_text_append(&name, raw, SIZE_MAX);
        if (text_equal(buffer_text(&name), names[depth]))
            depths[row] = depth + 1;
    }
    TRY_ALLOC(!name.failed);
    return NULL;
}

static struct error *keep_call_site(struct merged *merged, struct cursor filter)
{
    CLEANUP(vector_deinit) VECTOR(struct text) names = {0};
    for (struct proto_field field; message_next(&filter, FILTER_CALL_SITE, &field);)
        TRY_ALLOC(VECTOR_PUSH(&names, message_text(field.bytes, CALL_SITE_NAME)));
    if (!names.count)
        return NULL;
    const struct view *view = merged->view;
    AUTO_FREE uint32_t *depths = calloc(view->stacks.count, sizeof(*depths));
    AUTO_FREE bool *kept = calloc(merged->profile->samples.count + 1, sizeof(*kept));
    TRY_ALLOC(depths && kept);
    TRY(follow_call_site(view, names.items, names.count, depths));
    for (size_t row = 0; row < merged->profile->samples.count; row++)
        kept[row] = view->selected[row] && depths[view->sample_stacks[row]] == names.count;

    struct profile *part = NULL;
    TRY(profile_copy(merged->profile, &(struct profile_part){.samples = kept}, &part));
    merged_deinit(merged);
    merged->profile = part;
    return view_create(part, &(struct selection){0}, &merged->view);
}

struct error *merged_init(struct merged *merged, const struct route_call *call, const struct question *question,
                          struct cursor filter)
{
    struct store_merging merging = {.metric = "value", .unit = UNIT_COUNT};
    TRY(merge(&question->query, call, merging, &merged->profile));
    TRY(make_whole(merged->profile));
    merged->profile->info.frequency_hz = 0; /* or pprof would get a second value */
    TRY(view_create(merged->profile, &(struct selection){0}, &merged->view));
    return keep_call_site(merged, filter);
}

void merged_deinit(struct merged *merged)
{
    view_destroy_pointer(&merged->view);
    profile_destroy_pointer(&merged->profile);
    *merged = (struct merged){0};
}

static void put_value_type(struct buffer *message, uint32_t field, struct text name, struct text unit, size_t *strings)
{
    message_put_string(message, PPROF_STRING, name);
    message_put_string(message, PPROF_STRING, unit);
    size_t opened = proto_open(message, field);
    proto_put_number(message, VALUE_TYPE_NAME, (*strings)++);
    proto_put_number(message, VALUE_TYPE_UNIT, (*strings)++);
    proto_close(message, opened);
}

/* pprof spells out each stack, with a byte or more for a frame. */
static struct error *check_pprof_size(const struct profile *profile)
{
    AUTO_FREE uint32_t *depths = calloc(profile->stacks.count, sizeof(*depths));
    TRY_ALLOC(depths);
    for (size_t row = 1; row < profile->stacks.count; row++)
        depths[row] = depths[profile->stacks.items[row].caller] + 1;
    uint64_t frames = 0;
    VECTOR_EACH(sample, &profile->samples)
        frames += depths[sample->stack];
    return reply_check_size(frames);
}

struct error *merged_put_pprof(const struct merged *merged, const struct question *question, struct buffer *message)
{
    CLEANUP(buffer_deinit) struct buffer plain = {0};
    TRY(check_pprof_size(merged->profile));
    TRY(pprof_encode(merged->view, &plain));

    /* That has dwell's name and unit for the values, where clients expect those that were pushed. */
    size_t strings = 0;
    struct cursor rest = message_of(&plain);
    struct proto_field field;
    for (const uint8_t *start = rest.at; proto_next(&rest, &field); start = rest.at) {
        strings += field.number == PPROF_STRING;
        if (field.number != PPROF_SAMPLE_TYPE && field.number != PPROF_DEFAULT_SAMPLE_TYPE)
            buffer_append(message, start, (size_t)(rest.at - start));
    }
    const struct profile_type *type = &question->type;
    proto_put_number(message, PPROF_DEFAULT_SAMPLE_TYPE, strings);
    put_value_type(message, PPROF_SAMPLE_TYPE, type->sample_type, type->sample_unit, &strings);
    put_value_type(message, PPROF_PERIOD_TYPE, type->period_type, type->period_unit, &strings);
    return NULL;
}

static struct error *append_file(const struct profile *profile, struct buffer *file)
{
    AUTO_CLOSE int fd = memfd_create("reply", MFD_CLOEXEC);
    if (fd < 0)
        return error_system(errno, "cannot make a file in memory");
    TRY(profile_write(fd, "the reply", profile));
    size_t size = (size_t)lseek(fd, 0, SEEK_CUR);
    void *bytes = buffer_extend(file, size);
    TRY_ALLOC(bytes);
    return pread(fd, bytes, size, 0) == (ssize_t)size ? NULL : error_new("cannot read a file in memory");
}

struct error *question_merge(const struct question *question, const struct route_call *call,
                             struct time_range unix_range, struct profile **ret)
{
    struct text name = profile_type_metric(&question->type);
    AUTO_FREE char *metric = strndup(name.bytes, name.length);
    TRY_ALLOC(metric);
    double factor;
    struct store_merging merging = {.metric = metric,
                                    .unit = profile_type_unit(&question->type, &factor),
                                    .in_metric_unit = true,
                                    .by_service = true};
    struct store_query query = question->query;
    query.unix_range = unix_range;
    return merge(&query, call, merging, ret);
}

struct error *question_put_dwell(const struct question *question, const struct route_call *call, struct buffer *file)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(question_merge(question, call, question->query.unix_range, &profile));
    return append_file(profile, file);
}
