/* A program with an operator new of its own, which the other forms must reach. With -shared, a library that uses new.
 */
#include <new>

#include "burn.h"

static volatile size_t too_much = SIZE_MAX / 2;

extern "C" FRAME int use_new()
{
    char *block = new char[1 << 20];
    USE(block);
    delete[] block;
    try {
        USE(new char[too_much]);
    } catch (const std::bad_alloc &) {
        return 0;
    }
    return 1;
}

#ifndef LIBRARY
enum {
    HEADER_BYTES = 4096
};
static int made, freed;

FRAME void *operator new(size_t size)
{
    char *block = (char *)malloc(size + HEADER_BYTES);
    if (!block)
        throw std::bad_alloc();
    made++;
    return block + HEADER_BYTES;
}

FRAME void operator delete(void *block) noexcept
{
    freed++;
    free((char *)block - HEADER_BYTES);
}

int main()
{
    return use_new() || made != 1 || freed != 1;
}
#endif
