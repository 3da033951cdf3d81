#include "service/push/parcel.h"

#include <errno.h>
#include <math.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/gzip.h"
#include "base/protobuf.h"
#include "format/pprof/part.h"

#define OTLP_KEY_SERVICE "service.name"

// clang-format off
enum { PUSH_SERIES = 1 };
enum { SERIES_LABEL = 1, SERIES_SAMPLE };
enum { PAIR_NAME = 1, PAIR_VALUE };
enum { RAW_PROFILE = 1, RAW_ID };
// clang-format on

enum {
    MAX_REPLY_BYTES = 64 * KIB,
    LEAST_DEPTH = 2,
};

struct packer {
    enum endpoint_protocol protocol;
    const struct label_set *labels;
    const struct view *view;
    VECTOR(struct part_stack) stacks;
    struct part_attribute attributes[PARCEL_MAX_LABELS];
    struct part part;
    struct buffer message, body;
};

static void packer_deinit(struct packer *packer)
{
    vector_deinit(&packer->stacks);
    buffer_deinit(&packer->message);
    buffer_deinit(&packer->body);
}

/* Threads and what was waited for are summed away: as labels of samples, each value would make a series. */
static struct error *sum_stacks(struct packer *packer)
{
    const struct profile *profile = packer->view->profile;
    size_t metric = profile_find_metric(profile, packer->view->metric);
    AUTO_FREE uint32_t *places = calloc(profile->stacks.count, sizeof(*places)); /* from 1 */
    TRY_ALLOC(places);
    VECTOR_EACH(sample, &profile->samples) {
        if (sample->metric != metric || !(sample->weight >= 0.5))
            continue;
        if (!places[sample->stack]) {
            TRY_ALLOC(VECTOR_PUSH(&packer->stacks, (struct part_stack){.stack = sample->stack}));
            places[sample->stack] = (uint32_t)packer->stacks.count;
        }
        struct part_stack *sum = &packer->stacks.items[places[sample->stack] - 1];
        sum->samples += profile_sample_count(sample);
        if (sample->weight >= 0x1p63 ||
            __builtin_add_overflow(sum->weight_ns, llround(sample->weight), &sum->weight_ns))
            return error_new("a stack's weight does not fit a 64-bit integer");
    }
    return NULL;
}

/* A UUID of version 4. */
static struct error *make_id(uint8_t id[static PART_ID_BYTES])
{
    if (getrandom(id, PART_ID_BYTES, 0) != PART_ID_BYTES)
        return error_system(errno, "cannot get random bytes");
    id[6] = (id[6] & 0x0f) | 0x40;
    id[8] = (id[8] & 0x3f) | 0x80;
    return NULL;
}

static void put_label(struct buffer *body, const char *name, const char *value)
{
    size_t opened = proto_open(body, SERIES_LABEL);
    proto_put_text(body, PAIR_NAME, text_of(name));
    proto_put_text(body, PAIR_VALUE, text_of(value));
    proto_close(body, opened);
}

/* One series alone: those of a request succeed or fail apart, so that sending several again would count some twice. */
static void put_push_request(struct packer *packer)
{
    struct buffer *body = &packer->body;
    size_t series = proto_open(body, PUSH_SERIES);
    put_label(body, "__delta__", "false");
    put_label(body, LABEL_KIND, packer->part.is_wait ? "offcpu" : "process_cpu");
    VECTOR_EACH(label, &packer->labels->pairs)
        put_label(body, label->name, label->value);
    size_t sample = proto_open(body, SERIES_SAMPLE), profile = proto_open(body, RAW_PROFILE);
    gzip_append(body, buffer_text(&packer->message));
    proto_close(body, profile);
    size_t id = proto_open(body, RAW_ID);
    for (size_t i = 0; i < PART_ID_BYTES; i++)
        buffer_printf(body, "%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", packer->part.id[i]);
    proto_close(body, id);
    proto_close(body, sample);
    proto_close(body, series);
}

/* Shrinks the part until its message is small enough: first by stacks, and then, if one is too much, by depth. */
static struct error *encode_what_fits(struct packer *packer)
{
    struct part *part = &packer->part;
    for (part->max_depth = PARCEL_MAX_DEPTH;;) {
        buffer_clear(&packer->message);
        TRY((packer->protocol == PROTOCOL_OTLP ? otlp_encode_part : pprof_encode_part)(part, &packer->message));
        size_t shares = packer->message.length / PARCEL_MAX_PROFILE_BYTES + 1;
        if (shares == 1)
            return NULL;
        if (part->stack_count > 1)
            part->stack_count = (part->stack_count + shares - 1) / shares;
        else if (part->max_depth > LEAST_DEPTH)
            part->max_depth = MAX(part->max_depth / 2, LEAST_DEPTH);
        else
            return error_new("the names at one address are more than the limit of %d bytes", PARCEL_MAX_PROFILE_BYTES);
    }
}

static struct error *make_body(struct packer *packer)
{
    TRY(make_id(packer->part.id));
    TRY(encode_what_fits(packer));
    buffer_clear(&packer->body);
    if (packer->protocol == PROTOCOL_OTLP)
        gzip_append(&packer->body, buffer_text(&packer->message));
    else
        put_push_request(packer);
    TRY_ALLOC(!packer->body.failed);
    return NULL;
}

static struct error *describe_profile(struct packer *packer)
{
    const struct view *view = packer->view;
    packer->part = (struct part){.view = view,
                                 .is_wait = strcmp(view->metric, METRIC_WAIT) == 0,
                                 .start_unix_ns = view->profile->info.start_unix_ns,
                                 .duration_ns = view->profile->info.duration_ns,
                                 .attributes = packer->attributes};
    if (!packer->part.is_wait && strcmp(view->metric, METRIC_CPU) != 0)
        return error_new("only CPU time and waits can be pushed");
    if (packer->labels->pairs.count > PARCEL_MAX_LABELS)
        return error_new("more than the limit of %d labels", PARCEL_MAX_LABELS);
    VECTOR_EACH(label, &packer->labels->pairs) {
        const char *key = strcmp(label->name, LABEL_SERVICE) == 0 ? OTLP_KEY_SERVICE : label->name;
        packer->attributes[packer->part.attribute_count++] = (struct part_attribute){key, label->value};
    }
    return sum_stacks(packer);
}

struct error *parcel_pack(enum endpoint_protocol protocol, const struct label_set *labels, const struct view *view,
                          parcel_taker *take, void *context)
{
    CLEANUP(packer_deinit) struct packer packer = {.protocol = protocol, .labels = labels, .view = view};
    struct part *part = &packer.part;
    TRY(view->profile->samples.count ? describe_profile(&packer) : NULL);
    for (size_t first = 0, stride = PARCEL_MAX_STACKS; first < packer.stacks.count; first += part->stack_count) {
        part->stacks = packer.stacks.items + first;
        part->stack_count = MIN(stride, packer.stacks.count - first);
        TRY(make_body(&packer));
        TRY(take(context, buffer_text(&packer.body)));
        bool has_room = packer.message.length < PARCEL_MAX_PROFILE_BYTES / 2;
        stride = MIN(part->stack_count * (has_room ? 2 : 1), PARCEL_MAX_STACKS);

        /* Pyroscope takes the profiles that a series has in one millisecond for replicas, and counts only one. */
        part->start_unix_ns += MILLISECOND_NS;
        part->duration_ns -= part->duration_ns > MILLISECOND_NS ? MILLISECOND_NS : 0;
    }
    return NULL;
}

struct client_request parcel_request(enum endpoint_protocol protocol, struct text body)
{
    bool is_otlp = protocol == PROTOCOL_OTLP;
    return (struct client_request){
        .route = is_otlp ? "/v1development/profiles" : "/push.v1.PusherService/Push",
        .content_type = is_otlp ? "application/x-protobuf" : "application/proto",
        .content_encoding = is_otlp ? "gzip" : NULL,
        .body = body,
        .reply_limit_bytes = MAX_REPLY_BYTES,
    };
}
