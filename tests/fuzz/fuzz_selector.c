/* The input is a selector. It is also the value of a label, which a selector that spells it out must select. */
#include "fuzz.h"
#include "service/selector.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct text text = {(const char *)bytes, size};
    CLEANUP(label_set_deinit) struct label_set labels = {0};
    REQUIRE(succeeds(label_set_put(&labels, text_of("a"), text)));
    bool matches;
    CLEANUP(selector_destroy_pointer) struct selector *selector = NULL;
    if (succeeds(selector_parse(text, &selector)))
        succeeds(selector_matches(selector, &labels, &matches));

    CLEANUP(buffer_deinit) struct buffer exact = {0};
    buffer_printf(&exact, "{a='");
    for (size_t i = 0; i < size && bytes[i]; i++)
        buffer_printf(&exact, "\\x%02x", bytes[i]);
    buffer_printf(&exact, "'}");
    CLEANUP(selector_destroy_pointer) struct selector *same = NULL;
    if (exact.length <= SELECTOR_MAX_BYTES) {
        REQUIRE(succeeds(selector_parse(buffer_text(&exact), &same)));
        REQUIRE(succeeds(selector_matches(same, &labels, &matches)) && matches);
    }
    return 0;
}
