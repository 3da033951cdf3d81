/* The input is the body of a Push, and is tried as protobuf, as JSON and as OTLP. */
#include "deliveries.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct text body = {(const char *)bytes, size};
    CLEANUP(delivery_deinit) struct delivery proto = new_delivery(), json = new_delivery(), otlp = new_delivery();
    check_delivery(&proto, ingest_push(&proto, body, false));
    check_delivery(&json, ingest_push(&json, body, true));
    check_delivery(&otlp, ingest_otlp(&otlp, body));
    return 0;
}
