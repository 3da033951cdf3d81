// `local MS`: inlined calls of things that no other unit can see, to which GCC gives no linkage names.
#include "burn.h"

#define ALWAYS __attribute__((always_inline))

namespace store
{
namespace
{
template <typename T> struct Cache {
    ALWAYS void fill(T ms)
    {
        burn(ms);
    }
};
} // namespace

template <typename F> ALWAYS inline void apply(F function)
{
    function();
}

FRAME void run(long ms)
{
    apply([ms]() ALWAYS { Cache<unsigned long>().fill(ms); });
}
} // namespace store

FRAME int main(int, char **argv)
{
    store::run(atol(argv[1]));
}
