/* Loads a JSON file with jansson, and does nothing with it. */
#include <jansson.h>

int main(int argc, char **argv)
{
    return argc != 2 || !json_load_file(argv[1], 0, NULL);
}
