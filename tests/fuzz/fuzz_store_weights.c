/* The input is a blob of the store's weights. Each section that is accepted must be sound, and survive being written.
 */
#include "fuzz.h"
#include "service/store/sums.h"

static void check_section(const struct weights *weights)
{
    VECTOR_EACH(weight, &weights->stacks) {
        REQUIRE(weight->stack <= UINT32_MAX && (weight == weights->stacks.items || weight[-1].stack < weight->stack));
        REQUIRE(weight->value && weight->value <= WEIGHT_MAX && weight->samples && weight->samples <= WEIGHT_MAX);
    }
    CLEANUP(buffer_deinit) struct buffer blob = {0};
    weights_encode(weights, &blob);
    CLEANUP(weights_deinit) struct weights again = {0};
    struct cursor rest = cursor_of(blob.bytes, blob.length);
    REQUIRE(succeeds(weights_decode(&rest, &again)) && !cursor_left(&rest));
    REQUIRE(again.generation == weights->generation && again.stacks.count == weights->stacks.count);
    REQUIRE(memcmp(again.stacks.items, weights->stacks.items, again.stacks.count * sizeof(struct weight)) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(weights_deinit) struct weights weights = {0};
    bool is_sound = true;
    for (struct cursor rest = cursor_of(bytes, size); is_sound && cursor_left(&rest);) {
        if ((is_sound = succeeds(weights_decode(&rest, &weights))))
            check_section(&weights);
    }
    CLEANUP(sums_deinit) struct sums sums = {0};
    REQUIRE(succeeds(sums_add_blob(&sums, (struct text){(const char *)bytes, size}, 0, 1)) == is_sound);
    return 0;
}
