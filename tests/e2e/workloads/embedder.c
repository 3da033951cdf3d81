/* Usage: embedder LIBPYTHON ARGUMENT...: loads Python late, and runs it on a thread that Python did not make. */
#include <dlfcn.h>
#include <pthread.h>

#include "burn.h"

static int count;
static char **words;

static FRAME void *host_thread(void *library)
{
    int (*run)(int, char **) = (int (*)(int, char **))dlsym(library, "Py_BytesMain");
    REQUIRE(run);
    exit(run(count, words));
}

int main(int argc, char **argv)
{
    count = argc - 1;
    words = argv + 1;
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    pthread_t thread;
    REQUIRE(library && !pthread_create(&thread, NULL, host_thread, library));
    return pthread_join(thread, NULL);
}
