/* The input is a request to /ingest, in parts: name, from, format, sampleRate, Content-Type and the body. */
#include "deliveries.h"

static char *next_string(struct cursor *input)
{
    struct cursor part = next_part(input);
    char *string = strndup(cursor_left(&part) ? (const char *)part.at : "", cursor_left(&part));
    REQUIRE(string);
    return string;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_of(bytes, size);
    AUTO_FREE char *name = next_string(&input), *from = next_string(&input), *format = next_string(&input),
                   *rate = next_string(&input), *content_type = next_string(&input);
    struct ingest_request request = {
        .name = name, .from = from, .until = from, .format = format, .sample_rate = rate, .content_type = content_type};
    CLEANUP(delivery_deinit) struct delivery delivery = new_delivery();
    check_delivery(&delivery,
                   ingest_form(&delivery, &request, (struct text){(const char *)input.at, cursor_left(&input)}));
    return 0;
}
