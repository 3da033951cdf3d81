/* recursion MS DEPTH: spends MS milliseconds below DEPTH frames of `recurse`. */
#include "burn.h"

FRAME void crunch(long ms)
{
    burn(ms);
}

FRAME void recurse(long ms, long depth)
{
#ifdef FRAME_BYTES
    char bytes[FRAME_BYTES];
    USE(bytes);
#endif
    if (depth > 1)
        recurse(ms, depth - 1);
    else
        crunch(ms);
}

FRAME int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    recurse(atol(argv[1]), atol(argv[2]));
    return 0;
}
