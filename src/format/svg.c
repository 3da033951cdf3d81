#include "format/svg.h"

#include "render/flame.h"

struct error *svg_write(const struct view *view, const struct format_output *output)
{
    CLEANUP(buffer_deinit) struct buffer svg = {0};
    TRY(flame_render(&svg, view, output->title));
    return format_flush(output, &svg);
}
