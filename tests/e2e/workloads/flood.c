/* flood [PROGRAM]: stops its parent, announces more mappings than any ring holds, and becomes PROGRAM, which works. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

FRAME void crunch(long ms)
{
    burn(ms);
}

FRAME int main(int argc, char **argv)
{
    if (argc == 1) {
        crunch(20);
        kill(getppid(), SIGCONT);
        crunch(500);
        return 0;
    }
    kill(getppid(), SIGSTOP);
    for (int i = 0; i < 20000; i++)
        munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    return execv(argv[1], argv + 1);
}
