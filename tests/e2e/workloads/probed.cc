/* Exceptions pass through operator new 100 times, and after each a block of 2000 bytes is kept. */
#include <cstddef>
#include <new>

static char *volatile kept;
static volatile std::size_t sizes[] = {std::size_t{1} << 60, 2000};

extern "C" __attribute__((noipa)) int survive()
{
    int caught = 0;
    for (int i = 0; i < 200; i++) {
        try {
            kept = new char[sizes[i % 2]];
        } catch (const std::bad_alloc &) {
            caught++;
        }
        char *volatile brief = new char[50];
        delete[] brief;
    }
    return caught;
}

int main()
{
    return survive() != 100;
}
