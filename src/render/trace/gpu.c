/* `--table gpu` */
#include "analysis/trace/gpu_table.h"
#include "render/cells.h"
#include "render/info_cells.h"
#include "render/trace/gpu_words.h"
#include "render/trace/tables.h"

enum {
    USUAL_ROWS = 12,
    USUAL_WAITS = 6,
    TIME_COLUMNS = 7,
    COUNT_COLUMNS = 7,
    MAX_RING_COLUMNS = 24,
    WIDE_PAGE_COLUMNS = 100,
};

static const struct {
    const char *name, *words;
} lacks[GPU_LACK_COUNT] = {
    [GPU_LACKS_SUBMISSION] = {"no_submission", "without a submission"},
    [GPU_LACKS_HAND_OVER] = {"no_hand_over", "without a hand-over"},
    [GPU_LACKS_END] = {"no_end", "without an end"},
    [GPU_LACKS_CONTINUITY] = {"broken", "at a gap or in doubt"},
};

struct drawer {
    struct page *page;
    const struct gpu_table *table;
    size_t limit, ring_columns;
    bool shows_devices;
};

static size_t rows_shown(size_t count, size_t limit, size_t usual)
{
    return MIN(count, limit ? limit : usual);
}

static void draw_left_out(struct page *page, size_t count)
{
    if (!count)
        return;
    page_wrap(page, STYLE_FAINT, 0, "and %s more; --limit 0 shows all", COUNT(count));
    page_end_line(page);
}

static void measure_rings(struct drawer *drawer)
{
    const struct gpu_activity *activity = &drawer->table->activity;
    const char *device = "";
    VECTOR_EACH(ring, &activity->rings) {
        drawer->shows_devices |= *device && *ring->device && strcmp(ring->device, device) != 0;
        device = *ring->device ? ring->device : device;
    }
    drawer->ring_columns = strlen("ring");
    VECTOR_EACH(ring, &activity->rings) {
        size_t columns = strlen(ring->name) + (drawer->shows_devices ? 1 + strlen(ring->device) : 0);
        drawer->ring_columns = MIN(MAX(drawer->ring_columns, columns), (size_t)MAX_RING_COLUMNS);
    }
}

static void draw_ring_name(const struct drawer *drawer, const struct gpu_ring *ring)
{
    size_t end_column = drawer->page->column + drawer->ring_columns + 2;
    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_printf(&name, "%s", ring ? ring->name : "ring");
    if (ring && drawer->shows_devices)
        buffer_printf(&name, " %s", ring->device);
    page_fit(drawer->page, ring ? STYLE_PLAIN : STYLE_FAINT, buffer_text(&name), drawer->ring_columns);
    page_pad(drawer->page, end_column);
}

/* The total, then the percentiles for which there is room. NULL draws their headings. */
static void draw_spread(struct page *page, const char *title, const struct spread *spread)
{
    static const char *const headings[] = {NULL, "p50", "p99", "longest"};
    const struct spread none = {0}, *values = spread ? spread : &none;
    const uint64_t times_ns[] = {values->total, values->p50, values->p99, values->most};
    size_t count = page_width(page) >= WIDE_PAGE_COLUMNS ? 4 : page_width(page) >= NARROW_PAGE_COLUMNS ? 3 : 1;
    for (size_t i = 0; i < count; i++) {
        if (!spread)
            page_printf(page, STYLE_FAINT, "%*s ", TIME_COLUMNS, i ? headings[i] : title);
        else
            page_printf(page, i ? STYLE_PLAIN : STYLE_STRONG, "%*s ", TIME_COLUMNS,
                        spread->count ? DURATION(times_ns[i]) : "-");
    }
    page_printf(page, STYLE_PLAIN, " ");
}

static void draw_named(struct page *page, const char *name, uint32_t id)
{
    page_printf(page, STYLE_FAINT, "%u ", id);
    page_fit_line(page, STYLE_PLAIN, text_of(name));
    page_end_line(page);
}

static void draw_job_caveats(const struct drawer *drawer)
{
    uint64_t unsplit = 0, unsplit_ns = 0, preempted = 0;
    VECTOR_EACH(row, &drawer->table->rows) {
        unsplit += row->jobs - row->running.count;
        unsplit_ns += row->unsplit_ns;
        preempted += row->preempted_jobs;
    }
    if (unsplit)
        CAVEAT(drawer->page,
               "Left out of these times: %s of %s job%s whose start is not known (%s preempted; the others were "
               "overtaken, or follow a fragment).",
               DURATION(unsplit_ns), COUNT(unsplit), plural(unsplit), COUNT(preempted));
    if (drawer->table->profile->trace->is_partial)
        CAVEAT(drawer->page, "The trace was filtered. The time behind a job that it left out counts as running.");
}

static void draw_jobs(const struct drawer *drawer)
{
    struct page *page = drawer->page;
    const struct gpu_table *table = drawer->table;
    bool are_threads = true;
    VECTOR_EACH(row, &table->rows)
        are_threads &= row->owner.is_thread;
    page_printf(page, STYLE_FAINT, "%*s  ", COUNT_COLUMNS, "jobs");
    draw_spread(page, "running", NULL);
    draw_spread(page, "queued", NULL);
    draw_ring_name(drawer, NULL);
    page_printf(page, STYLE_FAINT, "%s", are_threads ? "thread" : "process");
    page_end_line(page);
    size_t shown = rows_shown(table->rows.count, drawer->limit, USUAL_ROWS);
    for (const struct gpu_row *row = table->rows.items; row < table->rows.items + shown; row++) {
        page_printf(page, STYLE_PLAIN, "%*s  ", COUNT_COLUMNS, COUNT(row->jobs));
        draw_spread(page, NULL, &row->running);
        draw_spread(page, NULL, &row->queued);
        draw_ring_name(drawer, &table->activity.rings.items[row->ring]);
        draw_named(page, row->owner.name, row->owner.id);
    }
    draw_left_out(page, table->rows.count - shown);
    draw_job_caveats(drawer);
}

static void draw_ring(const struct drawer *drawer, size_t row)
{
    struct page *page = drawer->page;
    const struct gpu_ring_row *ring = &drawer->table->rings[row];
    bool is_timed = ring->jobs || ring->ownerless_jobs;
    page_printf(page, STYLE_PLAIN, "%*s  ", COUNT_COLUMNS, COUNT(ring->jobs));
    page_printf(page, STYLE_STRONG, "%*s%s ", SHARE_COLUMNS,
                is_timed ? SHARE(ring->busy_ns, drawer->table->seen_ns) : "-", is_timed && ring->is_busier ? "+" : " ");
    draw_ring_name(drawer, &drawer->table->activity.rings.items[row]);
    size_t indent = page->column;
    const char *separator = "";
    for (size_t lack = 0; lack < GPU_LACK_COUNT; lack++) {
        if (ring->fragments[lack]) {
            page_wrap(page, STYLE_PLAIN, indent, "%s%s %s", separator, COUNT(ring->fragments[lack]), lacks[lack].words);
            separator = ", ";
        }
    }
    page_printf(page, STYLE_PLAIN, "%s", ring->all_fragments ? "" : "none");
    page_end_line(page);
}

static void draw_rings(const struct drawer *drawer)
{
    struct page *page = drawer->page;
    const struct gpu_table *table = drawer->table;
    page_end_line(page);
    page_wrap(page, STYLE_STRONG, 0, "Rings, for all processes and the %s without gaps", DURATION(table->seen_ns));
    page_end_line(page);
    page_printf(page, STYLE_FAINT, "%*s  %*s  ", COUNT_COLUMNS, "jobs", SHARE_COLUMNS, "busy");
    draw_ring_name(drawer, NULL);
    page_printf(page, STYLE_FAINT, "fragments, which have no duration");
    page_end_line(page);
    size_t shown = rows_shown(table->activity.rings.count, drawer->limit, USUAL_ROWS);
    for (size_t row = 0; row < shown; row++)
        draw_ring(drawer, row);
    draw_left_out(page, table->activity.rings.count - shown);
}

static void draw_waits(const struct drawer *drawer)
{
    struct page *page = drawer->page;
    const struct gpu_table *table = drawer->table;
    page_end_line(page);
    page_printf(page, STYLE_STRONG, "Waits for fences");
    page_end_line(page);
    page_printf(page, STYLE_FAINT, "%*s  ", COUNT_COLUMNS, "waits");
    draw_spread(page, "total", NULL);
    page_printf(page, STYLE_FAINT, "thread");
    page_end_line(page);
    size_t shown = rows_shown(table->waits.count, drawer->limit, USUAL_WAITS);
    for (const struct gpu_wait_row *row = table->waits.items; row < table->waits.items + shown; row++) {
        page_printf(page, STYLE_PLAIN, "%*s  ", COUNT_COLUMNS, COUNT(row->waits.count));
        draw_spread(page, NULL, &row->waits);
        draw_named(page, gpu_thread_name(table->profile, row->tid), row->tid);
    }
    draw_left_out(page, table->waits.count - shown);
}

static void draw_frequencies(struct page *page, const struct gpu_table *table)
{
    const struct gpu_frequency_row *lowest = table->frequencies.items, *highest = lowest + table->frequencies.count - 1;
    double known_ns = 0, weighted = 0;
    VECTOR_EACH(row, &table->frequencies) {
        known_ns += (double)row->time_ns;
        weighted += (double)row->time_ns * (double)row->mhz;
    }
    page_end_line(page);
    page_wrap(page, STYLE_STRONG, 0, "Frequency: ");
    page_wrap(
        page, STYLE_PLAIN, 0,
        "%.0f MHz on average over %s, with %s change%s; %s at the lowest (%s MHz) and %s at the highest (%s MHz).",
        weighted / known_ns, DURATION(known_ns), COUNT(table->frequency_changes), plural(table->frequency_changes),
        SHARE(lowest->time_ns, known_ns), COUNT(lowest->mhz), SHARE(highest->time_ns, known_ns), COUNT(highest->mhz));
    page_end_line(page);
}

static void draw(const struct trace_report *report, const struct gpu_table *table)
{
    struct drawer drawer = {report->page, table, report->limit};
    const struct gpu_activity *activity = &table->activity;
    measure_rings(&drawer);
    page_end_line(drawer.page);
    if (table->rows.count)
        draw_jobs(&drawer);
    else
        CAVEAT(drawer.page, "%s",
               activity->jobs.count ? "The selection leaves no jobs."
                                    : gpu_no_jobs_words(activity, report->scope->trace));
    if (activity->rings.count)
        draw_rings(&drawer);
    if (table->waits.count)
        draw_waits(&drawer);
    if (activity->broken_waits)
        CAVEAT(drawer.page, "Left out, with an end unseen or a gap inside: %s wait%s for a fence.",
               COUNT(activity->broken_waits), plural(activity->broken_waits));
    if (table->frequencies.count)
        draw_frequencies(drawer.page, table);
}

static void write_ring_name(struct json *json, const struct gpu_ring *ring)
{
    json_string(json, "ring", ring->name);
    json_string(json, "device", *ring->device ? ring->device : NULL);
}

static void write_row(struct json *json, const struct gpu_table *table, const struct gpu_row *row)
{
    json_open_object(json, NULL);
    write_ring_name(json, &table->activity.rings.items[row->ring]);
    gpu_owner_write(json, row->owner);
    json_integer(json, "jobs", row->jobs);
    json_integer(json, "queued_ns", row->queued.total);
    json_integer(json, "running_ns", row->running.total);
    spread_write(json, "queued", &row->queued);
    spread_write(json, "running", &row->running);
    json_integer(json, "unsplit_jobs", row->jobs - row->running.count);
    json_integer(json, "unsplit_ns", row->unsplit_ns);
    json_integer(json, "preempted_jobs", row->preempted_jobs);
    json_close_object(json);
}

static void write_rings(struct json *json, const struct gpu_table *table)
{
    json_open_array(json, "rings");
    for (size_t row = 0; row < table->activity.rings.count; row++) {
        const struct gpu_ring_row *ring = &table->rings[row];
        json_open_object(json, NULL);
        write_ring_name(json, &table->activity.rings.items[row]);
        json_integer(json, "jobs", ring->jobs);
        json_integer(json, "busy_ns", ring->busy_ns);
        json_open_object(json, "fragments");
        for (size_t lack = 0; lack < GPU_LACK_COUNT; lack++)
            json_integer(json, lacks[lack].name, ring->fragments[lack]);
        json_close_object(json);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_table(struct json *json, const struct gpu_table *table, size_t limit)
{
    json_open_array(json, "rows");
    for (size_t i = 0; i < rows_shown(table->rows.count, limit, SIZE_MAX); i++)
        write_row(json, table, &table->rows.items[i]);
    json_close_array(json);
    json_integer(json, "seen_ns", table->seen_ns);
    write_rings(json, table);
    json_open_array(json, "fence_waits");
    for (size_t i = 0; i < rows_shown(table->waits.count, limit, SIZE_MAX); i++) {
        const struct gpu_wait_row *row = &table->waits.items[i];
        json_open_object(json, NULL);
        json_integer(json, "tid", row->tid);
        json_string(json, "thread", gpu_thread_name(table->profile, row->tid));
        json_integer(json, "waits", row->waits.count);
        json_integer(json, "total_ns", row->waits.total);
        spread_write(json, "each", &row->waits);
        json_close_object(json);
    }
    json_close_array(json);
    json_integer(json, "broken_fence_waits", table->activity.broken_waits);
    json_open_array(json, "frequencies");
    VECTOR_EACH(row, &table->frequencies) {
        json_open_object(json, NULL);
        json_integer(json, "mhz", row->mhz);
        json_integer(json, "time_ns", row->time_ns);
        json_close_object(json);
    }
    json_close_array(json);
}

static struct error *report_gpu(const struct trace_report *report)
{
    CLEANUP(gpu_table_deinit) struct gpu_table table = {0};
    TRY(gpu_table_init(&table, report->scope));
    if (report->page)
        draw(report, &table);
    else
        write_table(report->json, &table, report->limit);
    return NULL;
}

const struct trace_table trace_gpu_table = {
    .summary = "GPU jobs by ring and process: how long they were queued and ran",
    .needs = gpu_table_needs,
    .preset = "gpu",
    .report = report_gpu,
};
