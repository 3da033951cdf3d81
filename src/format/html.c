#include "format/html.h"

#include "render/viewer.h"

struct error *html_write(const struct view *view, const struct format_output *output)
{
    CLEANUP(buffer_deinit) struct buffer html = {0};
    CLEANUP(pack_deinit) struct pack pack;
    pack_begin(&pack);
    TRY(viewer_pack(&pack, view, output->title, output->source ? path_base_name(output->source) : "Profile"));
    TRY(pack_finish(&pack));
    TRY(viewer_write_file(&html, &pack));
    return format_flush(output, &html);
}
