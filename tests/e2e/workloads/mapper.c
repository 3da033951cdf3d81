/* mapper MS FILE...: maps each file as code, cuts it to nothing while it is mapped, and spends MS milliseconds. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

FRAME void crunch(long ms)
{
    burn(ms);
}

FRAME int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        int file = open(argv[i], O_RDWR);
        REQUIRE(mmap(NULL, 65536, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) != MAP_FAILED);
        crunch(atol(argv[1]) / 2);
        REQUIRE(ftruncate(file, 0) == 0);
        crunch(atol(argv[1]) / 2);
    }
    return 0;
}
