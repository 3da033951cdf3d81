#include "format/dwell.h"

#include "analysis/view.h"
#include "base/input.h"
#include "profile/reader.h"
#include "profile/writer.h"

static struct error *dwell_read(const struct format_input *from, struct profile *profile)
{
    struct input *input = from->input;
    struct text contents;
    TRY(input_contents(input, &contents));
    return profile_read(contents, input_file_name(input), input_warnings(input), profile);
}

static struct error *dwell_write(const struct view *view, const struct format_output *output)
{
    return profile_write(output->fd, output->path, view->profile);
}

const struct format dwell_format = {
    .name = "dwell",
    .summary = "dwell's own file",
    .extensions = {".dwell"},
    .keeps = "everything",
    .loses = "nothing",
    .detect = profile_detect,
    .read = dwell_read,
    .write = dwell_write,
    .is_binary = true,
    .holds_metrics = true,
    .holds_trace = true,
};
