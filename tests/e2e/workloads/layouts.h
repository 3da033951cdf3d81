/*
 * Objects that fault when they are touched, and a description of them on standard output, from which the true field
 * of any address follows.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define APART __attribute__((noinline))

/* `count` is for a field of the elements of an array, which are `stride` bytes apart. */
#define FIELDS(type, name, path, stride, count)                                                           \
    printf("field;%s;%s;%zu;%zu;%zu;%zu\n", #type, name, offsetof(type, path), sizeof(((type *)0)->path), \
           (size_t)(stride), (size_t)(count))
#define FIELD(type, path) FIELDS(type, #path, path, 0, 1)
#define OBJECTS(type, count) objects(#type, sizeof(type), __alignof__(type), count)

enum {
    WINDOW = 64 << 10, /* a read fault maps this much */
    ARENA = 1 << 30,
    COUNT = 64,
};

static char *arena, *arena_next;
static volatile size_t count = COUNT;
static volatile long sink;

static void describe(const char *type, const void *start, size_t size, size_t count)
{
    printf("objects;%s;%zu;%zu;%zu\n", type, (size_t)start, size, count);
}

/* The first object lies across two windows, each time at another offset, so that different fields fault. */
APART static void *objects(const char *type, size_t size, size_t alignment, size_t count)
{
    static size_t turn;
    if (!arena) {
        arena = (char *)mmap(NULL, ARENA, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (arena == MAP_FAILED)
            exit(1);
        arena_next = arena + (-(uintptr_t)arena & (WINDOW - 1));
    }
    char *start = arena_next + WINDOW - turn++ * alignment % size;
    arena_next += (size * count / WINDOW + 2) * WINDOW;
    describe(type, start, size, count);
    return start;
}

/* Shared pages keep their contents. */
APART static void forget_pages(void)
{
    madvise(arena, ARENA, MADV_DONTNEED);
}
