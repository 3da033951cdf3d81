/* For the targets that read traces. */
#pragma once

#include "format/trace/trace.h"
#include "profile/trace.h"
#include "profiles.h"
#include "render/trace/tables.h"

static inline void use_trace_table(const struct profile *profile, const struct trace_table *table)
{
    struct trace_scope scope = trace_scope_of_all(profile);
    CLEANUP(page_deinit) struct page page = {0};
    error_free(trace_table_report(table, &(struct trace_report){.scope = &scope, .source = "input", .page = &page}));
}

/* Whatever a reader accepts can be written as a trace.dat that holds as many events. */
static inline void use_trace_file(const void *bytes, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(file_write_all(fd, bytes, size) == 0);
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    if (!succeeds(read_descriptor(fd, &profile)) || !profile->trace)
        return;
    use_profile(profile);
    use_trace_table(profile, &trace_gpu_table);
    use_trace_table(profile, &trace_frames_table);
    use_trace_table(profile, &trace_wakeups_table);
    use_trace_table(profile, &trace_migrations_table);
    use_trace_table(profile, &trace_drops_table);
    use_trace_table(profile, &trace_netdev_table);
    use_trace_table(profile, &trace_workqueues_table);
    AUTO_CLOSE int written = memfd_create("written", MFD_CLOEXEC);
    CLEANUP(profile_destroy_pointer) struct profile *again = NULL;
    REQUIRE(succeeds(trace_dat_format.write(&(struct view){.profile = profile},
                                            &(struct format_output){.fd = written, .path = "written"})));
    REQUIRE(succeeds(read_descriptor(written, &again)));
    REQUIRE(again->trace->events.count + again->trace->unknown_events == profile->trace->events.count);
}
