/*
 * A JIT compiler in miniature: jit FORMAT [SECONDS]. Generated code named `outer` keeps a frame pointer and calls a
 * loop that has no frame. That is `first` under run_first(), and is then replaced by `second` under run_second(). With
 * a jitdump, it then moves and goes on under run_moved(). Prints its pid once it has announced `first`.
 *
 * FORMAT is none, map or dump, to which may be added -buffered, -ticks (a dump), or -at-exit and -once (a map).
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static const uint8_t outer_code[] = {0x55, 0x48, 0x89, 0xe5,
                                     0xff, 0xd6, 0xc9, 0xc3}; /* enter; call *%rsi; leave; ret */
static const uint8_t loop_code[] = {0x53, 0x48, 0xff, 0xcf,
                                    0x75, 0xfb, 0x5b, 0xc3}; /* push; count %rdi down; pop; ret */

enum {
    LOOP_AT = 64,
    MOVED_AT = 128
};

static const char *format;
static double seconds = 0.4;
static uint8_t *code;
static FILE *out;

static bool is(const char *word)
{
    return strstr(format, word);
}

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void put32(uint32_t value)
{
    fwrite(&value, sizeof(value), 1, out);
}

static void put64(uint64_t value)
{
    fwrite(&value, sizeof(value), 1, out);
}

static void begin_record(uint32_t kind, size_t size)
{
    put32(kind);
    put32(16 + size);
    put64(is("ticks") ? __builtin_ia32_rdtsc() : now_ns());
}

static void open_output(void)
{
    char path[64];
    sprintf(path, is("map") ? "/tmp/perf-%d.map" : "jit-%d.dump", getpid());
    if (!(out = fopen(path, "w+")))
        exit(1);
    if (is("map"))
        return;
    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0);
    const uint32_t header[] = {0x4a695444, 1, 40, 62, 0, getpid()};
    fwrite(header, sizeof(header), 1, out);
    put64(0);
    put64(is("ticks"));
}

static void announce(const char *name, const uint8_t *start)
{
    if (out && is("map")) {
        fprintf(out, "%lx %zx %s\n", (uintptr_t)start, sizeof(loop_code), name);
    } else if (out) {
        begin_record(2, 32 + sizeof("toy.src"));
        put64((uintptr_t)start);
        put64(1);
        put64((uintptr_t)start);
        put64(strlen(name) * 10); /* its line */
        fwrite("toy.src", sizeof("toy.src"), 1, out);
        begin_record(0, 40 + strlen(name) + 1 + sizeof(loop_code));
        const uint64_t load[] = {0, (uintptr_t)start, (uintptr_t)start, sizeof(loop_code), strlen(name)};
        fwrite(load, sizeof(load), 1, out);
        fwrite(name, strlen(name) + 1, 1, out);
        fwrite(start, sizeof(loop_code), 1, out);
    }
    if (out && !is("buffered"))
        fflush(out);
}

static void move(void)
{
    memcpy(code + MOVED_AT, loop_code, sizeof(loop_code));
    uintptr_t from = (uintptr_t)code + LOOP_AT, to = (uintptr_t)code + MOVED_AT;
    const uint64_t record[] = {0, to, from, to, sizeof(loop_code), strlen("second")};
    begin_record(1, sizeof(record));
    fwrite(record, sizeof(record), 1, out);
    if (!is("buffered"))
        fflush(out);
}

#define DEFINE_RUN(name, at)                                            \
    __attribute__((noipa)) static void name(void)                       \
    {                                                                   \
        for (uint64_t end = now_ns() + seconds * 1e9; now_ns() < end;)  \
            ((void (*)(long, void *))(void *)code)(1000000, code + at); \
    }
DEFINE_RUN(run_first, LOOP_AT)
DEFINE_RUN(run_second, LOOP_AT)
DEFINE_RUN(run_moved, MOVED_AT)

int main(int argc, char **argv)
{
    format = argv[1];
    seconds = argc > 2 ? atof(argv[2]) : seconds;
    code = mmap((void *)0x70000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, outer_code, sizeof(outer_code));
    memcpy(code + LOOP_AT, loop_code, sizeof(loop_code));
    if (!is("none") && !is("at-exit"))
        open_output();
    announce("outer", code);
    announce("first", code + LOOP_AT);
    printf("%d\n", getpid());
    fflush(stdout);
    run_first();
    if (is("at-exit")) {
        open_output();
        announce("outer", code);
        announce("first", code + LOOP_AT);
    }
    if (is("none") || is("once"))
        return 0;
    announce("second", code + LOOP_AT);
    run_second();
    if (is("dump")) {
        move();
        run_moved();
    }
    return 0;
}
