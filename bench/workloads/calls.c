/* calls COUNT: prints the CPU time in nanoseconds of a getppid, and of a read of one byte of this file. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    long count = atol(argv[1]);
    int fd = open(argv[0], O_RDONLY);
    char byte;

    int64_t start_ns = thread_cpu_ns();
    for (long i = 0; i < count; i++)
        syscall(SYS_getppid);
    int64_t middle_ns = thread_cpu_ns();
    for (long i = 0; i < count; i++)
        REQUIRE(pread(fd, &byte, 1, 0) == 1);
    printf("%f %f\n", (double)(middle_ns - start_ns) / count, (double)(thread_cpu_ns() - middle_ns) / count);
    return 0;
}
