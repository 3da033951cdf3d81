#include "format/html.h"

#include "render/viewer.h"
#include "render/viewer_code.h"

static struct error *html_write(const struct view *view, const struct format_output *output)
{
    CLEANUP(buffer_deinit) struct buffer html = {0};
    CLEANUP(pack_deinit) struct pack pack;
    pack_begin(&pack);
    TRY(viewer_pack(&pack, view, output->title, output->source ? path_base_name(output->source) : "Profile"));
    if (output->code)
        TRY(viewer_pack_code(&pack, view, output->code, output->source_lines));
    TRY(pack_finish(&pack));
    TRY(viewer_write_file(&html, &pack));
    return format_flush(output, &html);
}

const struct format html_format = {
    .name = "html",
    .summary = "the page of 'dwell view', as one file",
    .extensions = {".html", ".htm"},
    .keeps = "every metric, times, threads, locks, and the hottest functions' code",
    .loses = "it cannot be read back",
    .write = html_write,
    .holds_trace = true,
};
