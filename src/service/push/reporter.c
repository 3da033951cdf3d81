#include "service/push/reporter.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/escape.h"
#include "service/push/parcel.h"

#define MINUTE_NS (60 * SECOND_NS)

static const uint64_t quiet_ns[REPORT_TOPIC_COUNT] = {
    [REPORT_FAILING] = MINUTE_NS,      [REPORT_REFUSED] = MINUTE_NS, [REPORT_DISK] = 10 * MINUTE_NS,
    [REPORT_EVICTED] = 10 * MINUTE_NS, [REPORT_DAMAGED] = MINUTE_NS, [REPORT_LABELS] = 60 * MINUTE_NS,
};

static bool may_tell(struct reporter *reporter, enum report_topic topic)
{
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (now_ns < reporter->quiet_until_ns[topic])
        return false;
    reporter->quiet_until_ns[topic] = now_ns + quiet_ns[topic];
    return true;
}

PRINTF_LIKE(2, 3) static void tell(const struct reporter *reporter, const char *format, ...)
{
    char words[2 * KIB];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words, sizeof(words), format, arguments);
    va_end(arguments);
    CLEANUP(buffer_deinit) struct buffer line = {0};
    endpoint_describe(&line, reporter->endpoint);
    if (reporter->endpoint->name) {
        buffer_printf(&line, " (");
        escape_terminal(&line, text_of(reporter->endpoint->name));
        buffer_printf(&line, ")");
    }
    buffer_printf(&line, ": ");
    escape_terminal(&line, text_of(words));
    if (reporter->note && !line.failed)
        reporter->note(reporter->context, line.bytes);
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void reporter_accepted(struct reporter *reporter)
{
    if (reporter->failure != VERDICT_ACCEPTED)
        tell(reporter, "takes profiles again");
    reporter->failure = VERDICT_ACCEPTED;
}

/* A failure of another kind is news, as when a server comes up and then refuses the token. */
void reporter_failing(struct reporter *reporter, enum verdict verdict, const char *cause)
{
    bool is_worse = reporter->failure != VERDICT_ACCEPTED && verdict > reporter->failure;
    if (verdict == reporter->failure || !(may_tell(reporter, REPORT_FAILING) || is_worse))
        return;
    reporter->failure = verdict;
    tell(reporter, "%s; %sprofiles wait in the spool", cause,
         verdict == VERDICT_MISCONFIGURED ? "check the URL and the credentials; " : "");
}

void reporter_refused(struct reporter *reporter, const char *cause)
{
    uint64_t count = ++reporter->untold_refusals;
    if (!may_tell(reporter, REPORT_REFUSED))
        return;
    reporter->untold_refusals = 0;
    tell(reporter, "refused %" PRIu64 " profile%s for good: %s", count, plural(count), cause);
}

void reporter_spool(struct reporter *reporter, struct spool_state state, const struct error *flush_error)
{
    if (flush_error && may_tell(reporter, REPORT_DISK))
        tell(reporter, "%s; up to %zu MiB of profiles wait in memory", flush_error->message,
             SPOOL_MAX_MEMORY_BYTES / MIB);
    uint64_t evicted = state.evicted - reporter->told.evicted, damaged = state.damaged - reporter->told.damaged;
    if (evicted && may_tell(reporter, REPORT_EVICTED)) {
        tell(reporter, "the spool is full: dropped %" PRIu64 " old profile%s", evicted, plural(evicted));
        reporter->told.evicted = state.evicted;
    }
    if (damaged && may_tell(reporter, REPORT_DAMAGED)) {
        tell(reporter, "dropped %" PRIu64 " damaged profile%s from the spool", damaged, plural(damaged));
        reporter->told.damaged = state.damaged;
    }
}

void reporter_surplus_labels(struct reporter *reporter, const char *service, size_t surplus)
{
    if (may_tell(reporter, REPORT_LABELS))
        tell(reporter, "a series may have %d labels, so '%.200s' is sent without its last %zu in order of name",
             PARCEL_MAX_LABELS, service, surplus);
}

void reporter_swept(struct reporter *reporter, size_t files)
{
    if (files && reporter->note)
        reporter->note(reporter->context, "removed the spool of an endpoint that has not been in use for a day");
}
