/* push.v1.PushRequest, in protobuf and in JSON. */
#include "base/json_reader.h"
#include "base/protobuf.h"
#include "service/refusal.h"
#include "service/server/base64.h"
#include "service/server/ingest.h"
#include "service/server/series_labels.h"

// clang-format off
enum { PUSH_SERIES = 1 };
enum { SERIES_LABEL = 1, SERIES_SAMPLE };
enum { PAIR_NAME = 1, PAIR_VALUE };
enum { SAMPLE_PROFILE = 1, SAMPLE_ID };
// clang-format on

/* A LabelPair or a RawSample: both are two strings. */
struct two_texts {
    struct text first, second;
};

typedef struct error *texts_reader(struct delivery *delivery, struct label_set *labels, struct two_texts texts);

static struct error *malformed(void)
{
    return REFUSE(REFUSAL_INVALID, "the body is no PushRequest in protobuf");
}

static struct error *each_of(struct delivery *delivery, struct cursor series, uint32_t number, texts_reader *read,
                             struct label_set *labels)
{
    for (struct proto_field field, inner; proto_next(&series, &field);) {
        if (field.number != number)
            continue;
        struct two_texts texts = {text_of(""), text_of("")};
        while (proto_next(&field.bytes, &inner)) {
            if (inner.number <= PAIR_VALUE && inner.wire != WIRE_BYTES)
                return malformed();
            if (inner.number <= PAIR_VALUE)
                *(inner.number == PAIR_NAME ? &texts.first : &texts.second) = proto_text(&inner);
        }
        TRY(field.wire != WIRE_BYTES || field.bytes.failed ? malformed() : read(delivery, labels, texts));
    }
    return series.failed ? malformed() : NULL;
}

static struct error *read_label(struct delivery *delivery, struct label_set *labels, struct two_texts pair)
{
    delivery_identify(delivery, pair.first); /* private ones too, which may be all that tells two senders apart */
    delivery_identify(delivery, pair.second);
    VECTOR_EACH(earlier, &labels->pairs) {
        if (text_equal(text_of(earlier->name), pair.first))
            return REFUSE(REFUSAL_INVALID, "the label '%.100s' comes twice", earlier->name);
    }
    return series_put_label(labels, pair.first, pair.second);
}

static struct error *read_sample(struct delivery *delivery, struct label_set *labels, struct two_texts sample)
{
    struct pprof_hints hints = {.kind = text_of(label_set_get(labels, LABEL_KIND)),
                                .has_running_totals = strcmp(label_set_get(labels, "__delta__"), "false") != 0};
    if (!hints.kind.length)
        return REFUSE(REFUSAL_INVALID, "a series needs the label " LABEL_KIND ", such as process_cpu");
    if (!sample.first.length)
        return REFUSE(REFUSAL_INVALID, "a sample has no raw_profile");
    CLEANUP(label_set_deinit) struct label_set stored = {0};
    VECTOR_EACH(pair, &labels->pairs) {
        if (!label_is_private(text_of(pair->name)))
            TRY(label_set_put(&stored, text_of(pair->name), text_of(pair->value)));
    }
    delivery_identify(delivery, sample.second);
    return ingest_pprof(delivery, &(struct upload){sample.first, &stored, .has_id = sample.second.length}, &hints);
}

static struct error *read_request(struct delivery *delivery, struct text body)
{
    struct cursor request = cursor_of(body.bytes, body.length);
    for (struct proto_field field; proto_next(&request, &field);) {
        if (field.number != PUSH_SERIES)
            continue;
        CLEANUP(label_set_deinit) struct label_set labels = {0};
        TRY(field.wire == WIRE_BYTES ? NULL : malformed());
        TRY(each_of(delivery, field.bytes, SERIES_LABEL, read_label, &labels));
        TRY(each_of(delivery, field.bytes, SERIES_SAMPLE, read_sample, &labels));
    }
    return request.failed ? malformed() : NULL;
}

static void translate_bytes(struct json_reader *json, struct buffer *message, uint32_t number)
{
    size_t opened = proto_open(message, number);
    if (!base64_decode(json_read_string(json), message))
        json_fail(json, "this is not base64");
    proto_close(message, opened);
}

/* An array of labels or of samples. */
static void translate_list(struct json_reader *json, struct buffer *message, uint32_t number)
{
    json_enter_array(json);
    while (json_next_element(json)) {
        size_t opened = proto_open(message, number);
        json_enter_object(json);
        for (struct text key; json_next_field(json, &key);) {
            if (number == SERIES_LABEL && json_key_is(key, "name"))
                proto_put_text(message, PAIR_NAME, json_read_string(json));
            else if (number == SERIES_LABEL && json_key_is(key, "value"))
                proto_put_text(message, PAIR_VALUE, json_read_string(json));
            else if (number == SERIES_SAMPLE && (json_key_is(key, "rawProfile") || json_key_is(key, "raw_profile")))
                translate_bytes(json, message, SAMPLE_PROFILE);
            else if (number == SERIES_SAMPLE && json_key_is(key, "ID"))
                proto_put_text(message, SAMPLE_ID, json_read_string(json));
            else
                json_skip(json);
        }
        proto_close(message, opened);
    }
}

static void translate_series(struct json_reader *json, struct buffer *message)
{
    json_enter_array(json);
    while (json_next_element(json)) {
        size_t opened = proto_open(message, PUSH_SERIES);
        json_enter_object(json);
        for (struct text key; json_next_field(json, &key);) {
            if (json_key_is(key, "labels"))
                translate_list(json, message, SERIES_LABEL);
            else if (json_key_is(key, "samples"))
                translate_list(json, message, SERIES_SAMPLE);
            else
                json_skip(json);
        }
        proto_close(message, opened);
    }
}

/* JSON's members come in any order, and its strings do not last, so it is made protobuf first. That is no longer. */
static struct error *translate(struct text body, struct buffer *message)
{
    CLEANUP(json_reader_deinit) struct json_reader json = json_reader_of_text(body);
    json_enter_object(&json);
    for (struct text key; json_next_field(&json, &key);) {
        if (json_key_is(key, "series"))
            translate_series(&json, message);
        else
            json_skip(&json);
    }
    TRY(refusal_from(REFUSAL_INVALID, json_finish(&json)));
    TRY_ALLOC(!message->failed);
    return NULL;
}

struct error *ingest_push(struct delivery *delivery, struct text body, bool is_json)
{
    if (!is_json)
        return read_request(delivery, body);
    CLEANUP(buffer_deinit) struct buffer message = {0};
    TRY(allowance_reserve(&delivery->allowance, body.length));
    TRY(translate(body, &message));
    return read_request(delivery, buffer_text(&message));
}
