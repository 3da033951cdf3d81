#include "format/firefox/firefox.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/firefox/meta.h"
#include "format/firefox/tables.h"

/*
 * The reader counts a sample as inside a selected range or outside it, whole. So a long wait is cut into pieces, of
 * which there are about so many at most: in the longest track, and in all the tracks together.
 */
enum {
    MAX_TRACK_PIECES = 1000,
    MAX_PIECES = 200000,
};

enum marker_phase {
    PHASE_INSTANT = 0,
    PHASE_INTERVAL = 1
};

struct firefox_sample {
    uint64_t time_ns;
    double weight;
    uint64_t cpu_ns; /* since the sample before */
    uint32_t stack;
};

struct firefox_marker {
    const struct step *step; /* a wait */
    uint64_t start_ns, end_ns;
    uint32_t track, stack, name;
    enum wait_cause cause;
    enum marker_phase phase; /* an instant is its end, on the track of its waker */
};

struct firefox_writer {
    const struct format_output *output;
    struct tracks tracks;
    struct firefox_tables tables;
    uint64_t piece_ns;
    VECTOR(struct firefox_sample) samples; /* of one track */
    VECTOR(struct firefox_marker) markers; /* by track, then by time */
    size_t written_markers;
    struct buffer buffer;
    struct json json;
};

static void firefox_writer_deinit(struct firefox_writer *writer)
{
    tracks_deinit(&writer->tracks);
    firefox_tables_deinit(&writer->tables);
    vector_deinit(&writer->samples);
    vector_deinit(&writer->markers);
    buffer_deinit(&writer->buffer);
}

/* Writes an array, doing `write_item` for each `item` from `first` on. Returns from the caller on an error. */
#define WRITE_COLUMN(writer, name, item, first, count, write_item)                      \
    do {                                                                                \
        json_open_array(&(writer)->json, name);                                         \
        for (size_t row_ = 0; row_ < (count); row_++) {                                 \
            __auto_type item = &(first)[row_]; /* NOLINT(bugprone-macro-parentheses) */ \
            (write_item);                                                               \
            TRY(format_flush_if_full((writer)->output, &(writer)->buffer));             \
        }                                                                               \
        json_close_array(&(writer)->json);                                              \
    } while (0)

static void write_time(struct json *json, const char *key, uint64_t time_ns)
{
    json_number(json, key, firefox_ms((double)time_ns));
}

static void write_row(struct json *json, const char *key, uint32_t row)
{
    if (row == FIREFOX_NULL)
        json_string(json, key, NULL);
    else
        json_number(json, key, row);
}

/* `cpu_ns` is what the piece before used, and becomes what this step's last one does. */
static struct error *add_pieces(struct firefox_writer *writer, const struct step *step, uint64_t *cpu_ns)
{
    const struct profile *profile = writer->tracks.view->profile;
    uint32_t profile_stack = profile->samples.items[step->sample].stack, stack;
    TRY(firefox_tables_stack(&writer->tables, profile_stack, &stack));
    bool waits = profile_stack_waits(profile, profile_stack, NULL);
    uint64_t length_ns = step->end_ns - step->start_ns;
    bool is_time = writer->tracks.view->unit == UNIT_NANOSECONDS;
    uint64_t pieces = is_time ? MAX(length_ns / writer->piece_ns, 1) : 1;
    double weight = is_time ? firefox_ms(step->weight / (double)pieces) : step->weight;
    for (uint64_t i = 0; i < pieces; i++) {
        struct firefox_sample piece = {
            .time_ns = step->start_ns + i * (length_ns / pieces), .weight = weight, .cpu_ns = *cpu_ns, .stack = stack};
        TRY_ALLOC(VECTOR_PUSH(&writer->samples, piece));
        *cpu_ns = waits ? 0 : length_ns / pieces;
    }
    return NULL;
}

/* The reader draws a sample until the next one. One without a stack or a weight ends it before a gap. */
static struct error *list_samples(struct firefox_writer *writer, const struct track *track)
{
    uint64_t cpu_ns = 0;
    writer->samples.count = 0;
    for (size_t i = 0; i < track->step_count; i++) {
        const struct step *step = &track->steps[i];
        TRY(add_pieces(writer, step, &cpu_ns));
        if (i + 1 == track->step_count || tracks_have_gap(&writer->tracks, step->end_ns, step[1].start_ns)) {
            TRY_ALLOC(VECTOR_PUSH(&writer->samples,
                                  (struct firefox_sample){
                                      .time_ns = step->end_ns, .weight = 0, .cpu_ns = cpu_ns, .stack = FIREFOX_NULL}));
            cpu_ns = 0;
        }
    }
    return NULL;
}

static struct error *write_samples(struct firefox_writer *writer, const struct track *track)
{
    struct json *json = &writer->json;
    enum metric_unit unit = writer->tracks.view->unit;
    TRY(list_samples(writer, track));
    const struct firefox_sample *first = writer->samples.items;
    size_t count = writer->samples.count;
    json_open_object(json, "samples");
    json_string(json, "weightType", unit == UNIT_NANOSECONDS ? "tracing-ms" : unit == UNIT_BYTES ? "bytes" : "samples");
    WRITE_COLUMN(writer, "stack", sample, first, count, write_row(json, NULL, sample->stack));
    WRITE_COLUMN(writer, "time", sample, first, count, write_time(json, NULL, sample->time_ns));
    WRITE_COLUMN(writer, "weight", sample, first, count, json_number(json, NULL, sample->weight));
    if (firefox_has_cpu_time(&writer->tracks))
        WRITE_COLUMN(writer, "threadCPUDelta", sample, first, count, json_integer(json, NULL, sample->cpu_ns));
    json_integer(json, "length", count);
    json_close_object(json);
    return NULL;
}

static int compare_markers(const void *left, const void *right)
{
    const struct firefox_marker *a = left, *b = right;
    if (a->track != b->track)
        return COMPARE(a->track, b->track);
    if (a->start_ns != b->start_ns)
        return COMPARE(a->start_ns, b->start_ns);
    return a->step != b->step ? COMPARE(a->step, b->step) : COMPARE(a->phase, b->phase);
}

static struct error *add_markers(struct firefox_writer *writer, const struct step *step, const struct track_wait *wait)
{
    struct firefox_tables *tables = &writer->tables;
    struct firefox_marker marker = {.step = step,
                                    .start_ns = wait->start_ns,
                                    .end_ns = wait->end_ns,
                                    .track = step->track,
                                    .phase = PHASE_INTERVAL};
    marker.cause = wait->cause < CAUSE_COUNT ? wait->cause : CAUSE_OTHER;
    TRY(firefox_tables_stack(tables, tables->view->profile->samples.items[step->sample].stack, &marker.stack));
    TRY(profile_intern_string(tables->strings, text_of(wait_cause_frame(marker.cause)), &marker.name));
    TRY_ALLOC(VECTOR_PUSH(&writer->markers, marker));
    if (!wait->waker)
        return NULL;
    marker.phase = PHASE_INSTANT;
    marker.start_ns = marker.end_ns;
    marker.track = (uint32_t)(wait->waker - writer->tracks.all.items);
    TRY(firefox_tables_stack(tables, wait->details.waker_stack, &marker.stack));
    TRY(profile_intern_string(tables->strings, text_of("[wakes]"), &marker.name));
    TRY_ALLOC(VECTOR_PUSH(&writer->markers, marker));
    return NULL;
}

static struct error *list_markers(struct firefox_writer *writer)
{
    VECTOR_EACH(step, &writer->tracks.steps) {
        struct track_wait wait;
        if (step_wait(&writer->tracks, step, &wait))
            TRY(add_markers(writer, step, &wait));
    }
    VECTOR_SORT(&writer->markers, compare_markers);
    return NULL;
}

static void write_marker_data(struct firefox_writer *writer, const struct firefox_marker *marker)
{
    struct json *json = &writer->json;
    const struct tracks *tracks = &writer->tracks;
    struct track_wait wait;
    json_open_object(json, NULL);
    json_string(json, "type", marker->phase == PHASE_INSTANT ? MARKER_WAKEUP : MARKER_WAIT);
    json_string(json, "reason", wait_cause_name(marker->cause));
    if (marker->phase == PHASE_INSTANT) {
        json_text(json, "woke", track_name(tracks, &tracks->all.items[marker->step->track]));
        json_integer(json, "tid", tracks->all.items[marker->step->track].tid);
    } else if (step_wait(tracks, marker->step, &wait)) {
        track_wait_write(tracks, &wait, json);
        if (wait.is_sampled)
            json_number(json, "standsFor", firefox_ms(marker->step->weight));
    }
    json_open_object(json, "cause");
    json_integer(json, "tid", tracks->all.items[marker->track].tid);
    write_time(json, "time", marker->start_ns);
    write_row(json, "stack", marker->stack);
    json_close_object(json);
    json_close_object(json);
}

static struct error *write_markers(struct firefox_writer *writer, const struct track *track)
{
    struct json *json = &writer->json;
    size_t count = 0, left = writer->markers.count - writer->written_markers;
    const struct firefox_marker *first = left ? &writer->markers.items[writer->written_markers] : NULL;
    while (count < left && &writer->tracks.all.items[first[count].track] == track)
        count++;
    writer->written_markers += count;
    json_open_object(json, "markers");
    WRITE_COLUMN(writer, "name", marker, first, count, write_row(json, NULL, marker->name));
    WRITE_COLUMN(writer, "startTime", marker, first, count, write_time(json, NULL, marker->start_ns));
    WRITE_COLUMN(writer, "endTime", marker, first, count, write_time(json, NULL, marker->end_ns));
    WRITE_COLUMN(writer, "phase", marker, first, count, write_row(json, NULL, marker->phase));
    WRITE_COLUMN(writer, "category", marker, first, count, write_row(json, NULL, CATEGORY_FIRST_WAIT + marker->cause));
    WRITE_COLUMN(writer, "data", marker, first, count, write_marker_data(writer, marker));
    json_integer(json, "length", count);
    json_close_object(json);
    return NULL;
}

static struct error *write_thread(struct firefox_writer *writer, const struct track *track)
{
    struct json *json = &writer->json;
    char pid[16];
    snprintf(pid, sizeof(pid), "%" PRIu32, track->pid);
    json_open_object(json, NULL);
    json_text(json, "name", track_name(&writer->tracks, track));
    if (track->process_name)
        json_text(json, "processName", writer->tracks.view->profile->strings.items[track->process_name]);
    json_string(json, "pid", pid);
    json_integer(json, "tid", track->tid);
    json_boolean(json, "isMainThread", track->tid == track->pid);
    json_string(json, "processType", "default");
    json_integer(json, "processStartupTime", 0);
    json_string(json, "processShutdownTime", NULL);
    json_integer(json, "registerTime", 0);
    json_string(json, "unregisterTime", NULL);
    json_boolean(json, "showMarkersInTimeline", writer->markers.count > 0);
    json_open_array(json, "pausedRanges");
    json_close_array(json);
    TRY(write_samples(writer, track));
    TRY(write_markers(writer, track));
    json_close_object(json);
    return NULL;
}

static uint64_t choose_piece_ns(const struct tracks *tracks)
{
    double total_ns = 0, longest_ns = 0;
    VECTOR_EACH(track, &tracks->all) {
        if (!track->step_count)
            continue;
        double length_ns = (double)(track->steps[track->step_count - 1].end_ns - track->steps[0].start_ns);
        total_ns += length_ns;
        longest_ns = MAX(longest_ns, length_ns);
    }
    double piece_ns = MIN(MAX(longest_ns / MAX_TRACK_PIECES, total_ns / MAX_PIECES), longest_ns);
    return MAX((uint64_t)piece_ns, tracks->interval_ns);
}

static struct error *firefox_write(const struct view *view, const struct format_output *output)
{
    CLEANUP(firefox_writer_deinit) struct firefox_writer writer = {.output = output};
    struct json *json = &writer.json;
    json->buffer = &writer.buffer;
    TRY(tracks_init(&writer.tracks, view));
    TRY(firefox_tables_init(&writer.tables, view));
    TRY(list_markers(&writer));
    writer.piece_ns = choose_piece_ns(&writer.tracks);

    json_open_object(json, NULL);
    firefox_write_meta(json, &writer.tracks, output);
    json_open_array(json, "threads");
    VECTOR_EACH(track, &writer.tracks.all) {
        /* The reader refuses a profile without a thread. */
        if (track->step_count || (!view->samples && track == writer.tracks.all.items))
            TRY(write_thread(&writer, track));
    }
    json_close_array(json);
    TRY(firefox_tables_write(&writer.tables, json, output));
    json_close_object(json);
    if (!writer.tracks.has_clock && view->samples)
        FORMAT_NOTE(output, "'%s' has no timeline, so its stacks are laid end to end", view->metric);
    return format_flush(output, &writer.buffer);
}

const struct format firefox_format = {
    .name = "firefox",
    .summary = "the Firefox Profiler's processed profile",
    .extensions = {".firefox.json"},
    .keeps = "one metric, times, threads, binaries, lines, inlining, waits and wake-ups as markers",
    .loses = "the other metrics, the kernel's addresses",
    .write = firefox_write,
};
