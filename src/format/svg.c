#include "format/svg.h"

#include "render/flame.h"

static struct error *svg_write(const struct view *view, const struct format_output *output)
{
    CLEANUP(buffer_deinit) struct buffer svg = {0};
    TRY(flame_render(&svg, view, output->title));
    return format_flush(output, &svg);
}

const struct format svg_format = {
    .name = "svg",
    .summary = "a flame graph with zoom and search",
    .extensions = {".svg"},
    .keeps = "the stacks and totals of one metric",
    .loses = "times, addresses; it cannot be read back",
    .write = svg_write,
};
