/* The input is a file of a spool. It is also a receiver's reply to a push, and the URL that one redirects to. */
#include "fuzz.h"
#include "service/push/segment.h"
#include "service/push/url.h"
#include "service/push/verdict.h"

static void read_records(struct cursor file)
{
    uint64_t damaged = 0;
    segment_read_header(&file);
    for (struct segment_record record; segment_next_record(&file, &record, &damaged);) {
        CLEANUP(buffer_deinit) struct buffer again = {0};
        segment_put_record(&again, record.body);
        again.bytes[RECORD_STATE_OFFSET] = record.whole.bytes[RECORD_STATE_OFFSET];
        REQUIRE(text_equal(buffer_text(&again), record.whole));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    read_records(cursor_of(bytes, size));

    CLEANUP(buffer_deinit) struct buffer body = {0};
    CLEANUP(buffer_deinit) struct buffer cause = {0};
    buffer_append(&body, bytes, size);
    struct endpoint endpoint = {.protocol = PROTOCOL_OTLP};
    verdict_of(&endpoint, NULL, &(struct client_reply){.status = 200, .body = body}, &cause);
    verdict_of(&endpoint, NULL, &(struct client_reply){.status = 400, .body = body}, &cause);
    struct url url;
    if (url_parse(buffer_string(&body), &url))
        url_describe(&cause, &url);
    REQUIRE(!strpbrk(buffer_string(&cause), "\n\x1b"));
    return 0;
}
