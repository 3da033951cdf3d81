/* The input is a JFR file. Whatever is read from it can be written as one, which opens again. */
#include "format/jfr/jfr.h"
#include "profiles.h"

static void write_again(const struct profile *profile)
{
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    CLEANUP(profile_destroy_pointer) struct profile *saved = NULL;
    AUTO_CLOSE int fd = memfd_create("saved", MFD_CLOEXEC);
    if (succeeds(view_create(profile, &(struct selection){0}, &view)) &&
        succeeds(jfr_write(view, &(struct format_output){.fd = fd, .path = "saved"})))
        REQUIRE(succeeds(read_descriptor(fd, &saved)) && saved->samples.count == profile->samples.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(file_write_all(fd, bytes, size) == 0);
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    if (succeeds(read_descriptor(fd, &profile))) {
        use_profile(profile);
        write_again(profile);
    }
    return 0;
}
