/* loader MS LIBRARY...: loads each library in turn, spends MS milliseconds in it, prints its address and unloads it. */
#include <dlfcn.h>

#include "burn.h"

FRAME int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        REQUIRE(library);
        void (*run)(long) = dlsym(library, "library_run");
        printf("%p\n", (void *)run);
        run(atol(argv[1]));
        dlclose(library);
    }
    return 0;
}
