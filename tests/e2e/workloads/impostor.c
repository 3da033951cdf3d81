/*
 * Usage: impostor MS SCENARIO...
 * Passes for CPython 3.11 if linked with -rdynamic, and shows frames that the real one would not survive. It needs no
 * Python, so it also runs on musl and in the guest.
 */
#include <pthread.h>

#include "burn.h"

#ifndef VERSION
#define VERSION 0x030b00f0
#endif

/* Only what dwell reads, at the offsets of 3.11. */
struct string {
    uint64_t head[2], length, hash, state, wide;
    char characters[16];
};

struct code {
    uint64_t head[9], first_line, middle[4];
    struct string *file, *name, *qualified_name, *line_table;
};

struct frame {
    uint64_t head[4];
    struct code *code;
    uint64_t object;
    struct frame *previous;
    uint64_t instruction;
    uint32_t top, is_entry;
};

struct cframe {
    uint64_t tracing;
    struct frame *frame;
    struct cframe *previous;
    uint64_t beyond;
};

struct thread_state {
    uint64_t head[7];
    struct cframe *cframe;
    uint64_t middle[11];
    pthread_t id;
};

#define ASCII(text) (&(struct string){.length = sizeof(text) - 1, .state = 0x64, .characters = text})
#define CODE(text) (&(struct code){.file = ASCII("fake.py"), .qualified_name = ASCII(text)})

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
const unsigned long Py_Version = VERSION;
char _PyRuntime[1024];

static struct cframe cframe;

FRAME void _PyEval_EvalFrameDefault(long ms, struct frame *frame)
{
    cframe.frame = frame;
    burn(ms);
    cframe.frame = NULL;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static FRAME void sound(long ms)
{
    struct frame outer = {.code = CODE("outer"), .is_entry = 1}, inner = {.code = CODE("inner"), .previous = &outer};
    _PyEval_EvalFrameDefault(ms, &inner);
}

static FRAME void circle(long ms)
{
    struct frame outer = {.code = CODE("outer")}, inner = {.code = CODE("inner"), .previous = &outer};
    outer.previous = &inner;
    _PyEval_EvalFrameDefault(ms, &inner);
}

static FRAME void wild_pointer(long ms)
{
    _PyEval_EvalFrameDefault(ms, &(struct frame){.code = CODE("inner"), .previous = (void *)0xffff888000001000});
}

static FRAME void endless_name(long ms)
{
    struct frame frame = {.code = CODE("inner"), .is_entry = 1};
    frame.code->qualified_name->length = INT64_MAX;
    _PyEval_EvalFrameDefault(ms, &frame);
}

static FRAME void extra_entry(long ms)
{
    struct frame outer = {.code = CODE("outer"), .is_entry = 1};
    _PyEval_EvalFrameDefault(ms, &(struct frame){.code = CODE("inner"), .previous = &outer, .is_entry = 1});
}

static pthread_key_t key;

static FRAME void no_state(long ms)
{
    void *state = pthread_getspecific(key);
    pthread_setspecific(key, NULL);
    _PyEval_EvalFrameDefault(ms, NULL);
    pthread_setspecific(key, state);
}

int main(int argc, char **argv)
{
    /* Other libraries have taken keys before, more of them than glibc keeps beside the thread. */
    for (int i = 0; i < 40; i++)
        REQUIRE(argc > 1 && !pthread_key_create(&key, NULL) && !pthread_setspecific(key, _PyRuntime));
    struct thread_state state = {.cframe = &cframe, .id = pthread_self()};
    pthread_setspecific(key, &state);
    return run_scenarios((struct scenario[]){SCENARIO(sound),
                                             SCENARIO(circle),
                                             SCENARIO(wild_pointer),
                                             SCENARIO(endless_name),
                                             SCENARIO(extra_entry),
                                             SCENARIO(no_state),
                                             {0}},
                         argv);
}
