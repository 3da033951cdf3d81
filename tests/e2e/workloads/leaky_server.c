/* leaky_server MILLISECONDS: serves requests for that long. Only remember_session() and log_request() leak. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

enum {
    CACHE_SLOTS = 2048,
    CONNECTIONS = 256,
    REPORT_PAGES = 96,
};

static void *volatile sink;

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *touch(void *block, size_t bytes)
{
    if (!block)
        abort();
    return sink = memset(block, 1, bytes);
}

#define ALLOCATE(bytes) touch(malloc(bytes), bytes)

static FRAME void load_dictionary(void)
{
    for (int i = 0; i < 6000; i++)
        ALLOCATE(4096);
}

static FRAME void cache_page(long tick)
{
    static void *cache[CACHE_SLOTS];
    for (long slot = 8 * tick; slot < 8 * tick + 8 && slot < CACHE_SLOTS; slot++)
        cache[slot] = ALLOCATE(16384);
}

static FRAME void accept_connection(long tick)
{
    static void *connections[CONNECTIONS];
    free(connections[tick % CONNECTIONS]);
    connections[tick % CONNECTIONS] = ALLOCATE(32768);
}

static FRAME void parse_headers(void)
{
    for (int i = 0; i < 2000; i++)
        free(sink = malloc(96));
}

static FRAME void remember_session(void)
{
    ALLOCATE(24000);
}

static FRAME void log_request(void)
{
    ALLOCATE(6000);
}

static FRAME void build_report(long tick)
{
    static void *pages[REPORT_PAGES];
    if (tick < REPORT_PAGES)
        pages[tick] = ALLOCATE(1 << 20);
    else if (tick < 2L * REPORT_PAGES)
        free(pages[tick - REPORT_PAGES]);
}

static FRAME void handle_request(long tick)
{
    parse_headers();
    cache_page(tick);
    remember_session();
    log_request();
    sink = NULL;
}

int main(int argc, char **argv)
{
    long duration_ms = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    load_dictionary();
    /* A tick a millisecond. It catches up after a delay, so that its rates hold on a busy machine. */
    for (long tick = 0, start_ms = now_ms(); tick < duration_ms; tick++) {
        while (now_ms() - start_ms < tick)
            usleep(500);
        accept_connection(tick);
        handle_request(tick);
        if (tick >= duration_ms * 3 / 5)
            build_report(tick - duration_ms * 3 / 5);
    }
}
