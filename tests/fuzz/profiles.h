/* For the targets that read profiles. */
#pragma once

#include <sys/mman.h>

#include "analysis/branches.h"
#include "base/file.h"
#include "format/dwell.h"
#include "fuzz.h"
#include "profile/trace.h"

static inline struct error *read_descriptor(int fd, struct profile **ret)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    return format_read(path, NULL, &warnings, ret);
}

/* Whatever a reader accepts can be looked at, and can be saved as a file that opens again. */
static inline void use_profile(const struct profile *profile)
{
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    if (!succeeds(view_create(profile, &(struct selection){0}, &view)))
        return;
    CLEANUP(branch_table_deinit) struct branch_table branches = {0};
    if (succeeds(branch_table_init(&branches, view)))
        REQUIRE(branches.all_blocks.runs + branches.broken_pairs <= branches.all_branches.taken);
    AUTO_CLOSE int fd = memfd_create("saved", MFD_CLOEXEC);
    CLEANUP(profile_destroy_pointer) struct profile *saved = NULL;
    if (!succeeds(dwell_format.write(view, &(struct format_output){.fd = fd, .path = "saved"})))
        return;
    REQUIRE(succeeds(read_descriptor(fd, &saved)) && saved->samples.count == profile->samples.count);
    REQUIRE(!profile->trace || saved->trace->events.count == profile->trace->events.count);
}

static inline void use_file(const void *bytes, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(file_write_all(fd, bytes, size) == 0);
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    if (succeeds(read_descriptor(fd, &profile)))
        use_profile(profile);
}
