#include "service/store/steady_clock.h"

#define MAX_BELIEVED_STOP_NS (24 * 3600 * SECOND_NS)

enum {
    RETENTION_PER_BELIEVED_STOP = 10
};

static uint64_t read_system_clock(__attribute__((unused)) void *context, clockid_t clock)
{
    return clock_now_ns(clock);
}

struct steady_clock steady_clock_resume(const struct store_settings *settings, struct moment last)
{
    struct steady_clock clock = {.read = settings->read_clock ?: read_system_clock, .context = settings->clock_context};
    struct moment now = steady_clock_now(&clock);
    uint64_t stop_ns = now.wall_ns > last.wall_ns ? now.wall_ns - last.wall_ns : 0;
    if (last.steady_ns)
        stop_ns = MIN(stop_ns, MAX_BELIEVED_STOP_NS);
    if (last.steady_ns && settings->retention_ns)
        stop_ns = MIN(stop_ns, settings->retention_ns / RETENTION_PER_BELIEVED_STOP);
    clock.offset_ns = last.steady_ns + stop_ns - now.steady_ns;
    return clock;
}

struct moment steady_clock_now(const struct steady_clock *clock)
{
    return (struct moment){.steady_ns = clock->read(clock->context, CLOCK_BOOTTIME) + clock->offset_ns,
                           .wall_ns = clock->read(clock->context, CLOCK_REALTIME)};
}
