/* shares MS: three callers reach one leaf, and spend 50, 35 and 15 percent of MS milliseconds in it. */
#include "burn.h"

FRAME void crunch(long ms)
{
    burn(ms);
}

FRAME void parse(long ms)
{
    crunch(ms * 50 / 100);
}

FRAME void plan(long ms)
{
    char scratch[700];
    USE(scratch);
    crunch(ms * 35 / 100);
}

FRAME void emit(long ms)
{
    crunch(ms * 15 / 100);
}

FRAME int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    long ms = atol(argv[1]);
    parse(ms);
    plan(ms);
    emit(ms);
    return 0;
}
