/* The input is a .dwell file or, since few mutations would get past its checksums, the payloads of its chunks. */
#include "profile/decoder.h"
#include "profile/reader.h"
#include "profiles.h"

static void use_payloads(struct cursor input)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    CLEANUP(decoder_deinit) struct decoder decoder = {0};
    REQUIRE(succeeds(profile_create(&profile)) && succeeds(decoder_init(&decoder, profile)));
    while (cursor_left(&input) && !decoder.ended)
        if (!succeeds(decoder_add_payload(&decoder, next_part(&input))))
            return;
    if (decoder.has_info && succeeds(decoder_finish(&decoder)))
        use_profile(profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (profile_detect((struct text){(const char *)bytes, size}))
        use_file(bytes, size);
    else
        use_payloads(cursor_of(bytes, size));
    return 0;
}
