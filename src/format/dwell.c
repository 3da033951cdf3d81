#include "format/dwell.h"

#include "analysis/view.h"
#include "base/input.h"
#include "profile/reader.h"
#include "profile/writer.h"

struct error *dwell_read(struct input *input, struct profile *profile)
{
    struct text contents;
    TRY(input_contents(input, &contents));
    return profile_read(contents, input_file_name(input), input_warnings(input), profile);
}

struct error *dwell_write(const struct view *view, const struct format_output *output)
{
    return profile_write(output->fd, output->path, view->profile);
}
