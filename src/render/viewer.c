#include "render/viewer.h"

#include <libdeflate.h>

#include "base/escape.h"

#define DATA_MARK "<!--data-->"

enum {
    COMPRESSION_LEVEL = 3,
    MAX_EMBEDDED_BYTES = 360 * MIB, /* in base64, close to the longest string that a browser makes */
};

static void write_metrics(struct json *json, const struct profile *profile)
{
    json_open_array(json, "metrics");
    VECTOR_EACH(metric, &profile->metrics) {
        json_open_object(json, NULL);
        json_string(json, "name", profile_string(profile, metric->name));
        json_string(json, "unit", metric_unit_name(metric->unit));
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_recording(struct json *json, const struct view *view)
{
    const struct profile_info *info = &view->profile->info;
    json_string(json, "collector", collector_kind_name(info->collector));
    json_integer(json, "frequencyHz", view_frequency_hz(view));
    json_integer(json, "startUnixNs", info->start_unix_ns);
    json_integer(json, "durationNs", info->duration_ns);
    json_boolean(json, "hasTimes", info->has_times);
    json_boolean(json, "knowsCompleteness", profile_knows_completeness(info));
    json_boolean(json, "hasGaps", info->has_gaps);
    json_boolean(json, "hasWaits", info->has_waits);
    json_integer(json, "fromNs", view->range.from_ns);
    json_integer(json, "untilNs", MIN(view->range.until_ns, info->duration_ns));
}

/* What the page opens on, and what was left out before it got the samples. */
static void write_selection(struct json *json, const struct view *view)
{
    const struct selection *selection = &view->selection;
    json_open_object(json, "opening");
    json_string(json, "metric", view->metric);
    json_boolean(json, "kernel", !selection->user);
    json_boolean(json, "inlined", !selection->no_inline);
    json_boolean(json, "native", selection->native);
    json_boolean(json, "byThread", selection->threads);
    json_boolean(json, "idle", !selection->no_idle);
    json_close_object(json);
    json_open_object(json, "selection");
    json_string(json, "focus", selection->focus);
    json_string(json, "ignore", selection->ignore);
    json_string(json, "process", selection->process);
    json_string(json, "thread", selection->thread);
    CLEANUP(buffer_deinit) struct buffer labels = {0};
    for (size_t i = 0; i < selection->label_count; i++)
        buffer_printf(&labels, "%s%s", i ? " and " : "", selection->labels[i]);
    json_string(json, "label", labels.bytes);
    json_close_object(json);
}

static struct error *pack_profile(struct pack *pack, const struct view *view, const char *title, bool is_remote)
{
    const struct profile *profile = view->profile;
    CLEANUP(buffer_deinit) struct buffer shown = {0};
    escape_terminal(&shown, text_of(title));
    TRY_ALLOC(!shown.failed);
    json_text(&pack->about, "title", buffer_text(&shown));
    write_metrics(&pack->about, profile);
    write_recording(&pack->about, view);
    write_selection(&pack->about, view);
    TRY(viewer_pack_trust(pack, view, is_remote));
    TRY(viewer_pack_locks(pack, view));
    TRY(profile->trace ? viewer_pack_trace(pack, view) : NULL);
    if (profile->info.has_blocks)
        return viewer_pack_with_memory(pack, view);

    CLEANUP(atlas_deinit) struct atlas atlas = {0};
    TRY(atlas_init(&atlas, view->unfolded, &view->selection));
    return viewer_pack_tables(pack, &atlas);
}

struct error *viewer_pack(struct pack *pack, const struct view *view, const char *title, const char *source)
{
    const struct profile *profile = view->profile;
    if (!title)
        title = profile->info.target ? profile_string(profile, profile->info.target) : source;
    return pack_profile(pack, view, title, false);
}

struct error *viewer_pack_remote(struct pack *pack, const struct view *view)
{
    return pack_profile(pack, view, "", true);
}

static void append_base64(struct buffer *text, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *out = buffer_extend(text, (size + 2) / 3 * 4);
    for (size_t start = 0; out && start < size; start += 3) {
        size_t count = MIN(size - start, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes[start + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            *out++ = (char)(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
}

DEFINE_CLEANUP(struct libdeflate_compressor, libdeflate_free_compressor)

struct error *viewer_write_file(struct buffer *html, const struct pack *pack)
{
    CLEANUP(libdeflate_free_compressor_pointer)
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    TRY_ALLOC(compressor);
    size_t room = MIN(libdeflate_zlib_compress_bound(compressor, pack->bytes.length), MAX_EMBEDDED_BYTES);
    AUTO_FREE uint8_t *compressed = malloc(room);
    TRY_ALLOC(compressed);
    size_t size = libdeflate_zlib_compress(compressor, pack->bytes.bytes, pack->bytes.length, compressed, room);
    if (!size)
        return error_new("the profile is too large for one HTML file: select a part, or use 'dwell view'");

    const char *mark = strstr(viewer_page, DATA_MARK);
    buffer_append(html, viewer_page, (size_t)(mark - viewer_page));
    buffer_printf(html, "<script id=\"data\" type=\"application/octet-stream\">");
    append_base64(html, compressed, size);
    buffer_printf(html, "</script>%s", mark + strlen(DATA_MARK));
    TRY_ALLOC(!html->failed);
    return NULL;
}
