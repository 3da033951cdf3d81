#include "cli/destination.h"

struct error *destination_open(struct destination *destination, const char *path, const struct export_request *export)
{
    TRY(output_file_init(&destination->file, path));
    bool is_file = destination->file.temporary.path;
    if (!is_file && export_is_wanted(export, ""))
        return error_new("the %s output needs a file, and %s is not one", export->format, path);
    destination->export = is_file && export_is_wanted(export, path) ? export : NULL;
    return NULL;
}

struct error *destination_begin(struct destination *destination)
{
    return destination->export ? NULL : output_file_put_in_place(&destination->file);
}

bool destination_can_stall(const struct destination *destination)
{
    return lseek(destination->file.fd, 0, SEEK_CUR) < 0;
}

bool destination_finish(struct destination *destination)
{
    return !destination->export || export_recording(&destination->file, destination->export);
}
