/*
 * family [small]: each by_ function allocates 1 MiB in one call and frees it. Each keep_ function leaves that much.
 * With `small`, each many_ function instead allocates and frees 64 MiB, in blocks of 64 bytes.
 */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <new>
#include <sys/mman.h>

#include "burn.h"

static const size_t SIZE = 1 << 20;
static const std::align_val_t ALIGNED{256};
static volatile size_t too_much = SIZE_MAX / 2;
static int handled;

template <typename T> INLINE T *got(T *block, size_t alignment = 8)
{
    USE(block);
    REQUIRE(block && block != MAP_FAILED && (uintptr_t)block % alignment == 0);
    return block;
}

INLINE char *map(size_t size, int protection = PROT_READ | PROT_WRITE)
{
    return (char *)got(mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

#define WAY(name, ...)           \
    extern "C" FRAME void name() \
    {                            \
        __VA_ARGS__;             \
    }                            \
    static Way name##_way(name);

struct Way {
    static inline void (*all[64])();
    static inline int count;
    Way(void (*function)())
    {
        all[count++] = function;
    }
};

static void *volatile nothing;

WAY(by_malloc, free(got(malloc(SIZE))))
WAY(by_calloc, free(got(calloc(SIZE / 8, 8))))
WAY(by_realloc, free(got(realloc(nothing, SIZE))))
WAY(by_realloc_to_nothing, free(realloc(got(malloc(SIZE)), 0)))
WAY(by_reallocarray, free(got(reallocarray(nothing, SIZE / 8, 8))))
WAY(by_posix_memalign, void *block; REQUIRE(!posix_memalign(&block, 256, SIZE)); free(got(block, 256)))
WAY(by_aligned_alloc, free(got(aligned_alloc(256, SIZE), 256)))
WAY(by_memalign, free(got(memalign(256, SIZE), 256)))
WAY(by_valloc, free(got(valloc(SIZE), 4096)))
WAY(by_free_sized, ((void (*)(void *, size_t))dlsym(RTLD_DEFAULT, "free_sized"))(got(malloc(SIZE)), SIZE))
WAY(by_mallocx, ((void (*)(void *, size_t, int))dlsym(RTLD_DEFAULT, "sdallocx"))(
                    got(((void *(*)(size_t, int))dlsym(RTLD_DEFAULT, "mallocx"))(SIZE, 8), 256), SIZE, 8))
WAY(by_new, operator delete(got(operator new(SIZE))))
WAY(by_new_sized, operator delete(got(operator new(SIZE)), SIZE))
WAY(by_new_array, operator delete[](got(operator new[](SIZE))))
WAY(by_new_array_sized, operator delete[](got(operator new[](SIZE)), SIZE))
WAY(by_new_nothrow, operator delete(got(operator new(SIZE, std::nothrow)), std::nothrow))
WAY(by_new_array_nothrow, operator delete[](got(operator new[](SIZE, std::nothrow)), std::nothrow))
WAY(by_new_aligned, operator delete(got(operator new(SIZE, ALIGNED), 256), ALIGNED))
WAY(by_new_aligned_sized, operator delete(got(operator new(SIZE, ALIGNED), 256), SIZE, ALIGNED))
WAY(by_new_array_aligned, operator delete[](got(operator new[](SIZE, ALIGNED), 256), ALIGNED))
WAY(by_new_array_aligned_sized, operator delete[](got(operator new[](SIZE, ALIGNED), 256), SIZE, ALIGNED))
WAY(by_new_aligned_nothrow, operator delete(got(operator new(SIZE, ALIGNED, std::nothrow), 256), ALIGNED, std::nothrow))
WAY(by_new_array_aligned_nothrow, operator delete[](got(operator new[](SIZE, ALIGNED, std::nothrow), 256), ALIGNED,
                                                    std::nothrow))
WAY(by_mmap, munmap(map(SIZE, PROT_NONE), SIZE); munmap(map(SIZE), SIZE))
WAY(by_mmap_in_halves, char *low = map(SIZE); munmap(low + SIZE / 2, SIZE / 2); munmap(low, SIZE / 2))
WAY(by_mmap_replaced, got(mmap(map(SIZE), SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0)))

extern "C" FRAME char *seed(bool mapped)
{
    return mapped ? map(4096) : (char *)got(malloc(SIZE / 2));
}

WAY(keep_realloc, got(realloc(seed(false), SIZE)))
WAY(keep_mremap, got(mremap(seed(true), 4096, SIZE, MREMAP_MAYMOVE)))
WAY(keep_after_failed_realloc, REQUIRE(!realloc(got(malloc(SIZE)), too_much) && errno == ENOMEM))
WAY(keep_after_failed_munmap, REQUIRE(munmap(map(SIZE) + 1, SIZE) != 0))
WAY(by_free_after_failed_realloc, void *block = got(malloc(SIZE)); REQUIRE(!realloc(block, too_much)); free(block))

static void give_up_the_second_time()
{
    if (++handled % 2 == 0)
        std::set_new_handler(nullptr);
}

static bool throws(void *(*allocate)())
{
    std::set_new_handler(give_up_the_second_time);
    try {
        USE(allocate());
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

/* Before the rest, which must still be seen. */
static void fail()
{
    REQUIRE(throws([] { return operator new(too_much); }) && handled == 2);
    REQUIRE(throws([] { return operator new[](too_much, ALIGNED); }) && handled == 4);
    REQUIRE(!throws([] { return operator new(too_much, std::nothrow); }) && handled == 6);
    REQUIRE(!reallocarray(NULL, too_much, 4) && errno == ENOMEM);
    REQUIRE(!calloc(too_much, 4));
}

#define MANY(name, ...)                   \
    extern "C" FRAME void name()          \
    {                                     \
        for (int i = 0; i < 1 << 20; i++) \
            __VA_ARGS__;                  \
    }

MANY(many_malloc, free(got(malloc(64))))
MANY(many_calloc, free(got(calloc(8, 8))))
MANY(many_realloc, free(got(realloc(nothing, 64))))
MANY(many_new, operator delete(got(operator new(64)), 64))
MANY(many_new_array, operator delete[](got(operator new[](64, std::nothrow))))
MANY(many_new_aligned, operator delete(got(operator new(64, ALIGNED)), ALIGNED))

FRAME int main(int argc, char **)
{
    fail();
    if (argc == 1) {
        for (int i = 0; i < Way::count; i++)
            Way::all[i]();
        return 0;
    }
    many_malloc();
    many_calloc();
    many_realloc();
    many_new();
    many_new_array();
    many_new_aligned();
}
