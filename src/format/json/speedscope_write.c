/*
 * A sampled profile for each thread. speedscope has no place for processes, the metric's name or a sample's own time,
 * so those go under a key that it ignores, and dwell reads them back.
 */
#include <inttypes.h>

#include "analysis/view.h"
#include "base/decimal.h"
#include "base/hash.h"
#include "format/json/json.h"
#include "render/json.h"

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

struct frame {
    uint32_t shown;           /* the view's frame */
    uint32_t file;            /* a string of the profile */
    uint32_t line, last_line; /* the lowest and the highest that its locations have */
};

/* The samples of a thread. */
struct track {
    const struct profile_sample **samples;
    size_t count;
    double total, running;
};

struct writer {
    const struct view *view;
    const struct format_output *output;
    struct buffer buffer;
    struct json json;
    VECTOR(struct frame) frames;
    struct index frame_index;
    uint32_t *numbers; /* beside the view's `location_frames`: the row in `frames` plus one, or 0 until it is used */
    VECTOR(const struct profile_sample *) samples;
    VECTOR(struct track) tracks;
    VECTOR(uint32_t) path;
};

static void writer_deinit(struct writer *writer)
{
    buffer_deinit(&writer->buffer);
    vector_deinit(&writer->frames);
    index_deinit(&writer->frame_index);
    free(writer->numbers);
    vector_deinit(&writer->samples);
    vector_deinit(&writer->tracks);
    vector_deinit(&writer->path);
}

/* Rows that differ only in what the format does not hold are one thread. */
static int compare_threads(const struct profile *profile, const struct profile_sample *first,
                           const struct profile_sample *second)
{
    const struct profile_thread *a = &profile->threads.items[first->thread],
                                *b = &profile->threads.items[second->thread];
    if (a->pid != b->pid || a->tid != b->tid)
        return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->tid, b->tid);
    return a->process_name != b->process_name ? COMPARE(a->process_name, b->process_name)
                                              : COMPARE(a->thread_name, b->thread_name);
}

static int compare_samples(const void *first, const void *second, void *context)
{
    const struct writer *writer = context;
    const struct profile_sample *a = *(const struct profile_sample *const *)first;
    const struct profile_sample *b = *(const struct profile_sample *const *)second;
    int order = compare_threads(writer->view->profile, a, b);
    return order ? order : a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a, b);
}

/* speedscope opens on the first, which should not be a thread that only slept. */
static int compare_tracks(const void *first, const void *second)
{
    const struct track *a = first, *b = second;
    return a->running != b->running ? COMPARE(b->running, a->running) : COMPARE(a->samples, b->samples);
}

static struct error *list_tracks(struct writer *writer)
{
    const struct view *view = writer->view;
    VECTOR_EACH(sample, &view->profile->samples) {
        if (!view->selected[sample - view->profile->samples.items])
            continue;
        if (view_weight(view, sample) < 0)
            return error_new("speedscope cannot show the negative values that this profile has");
        TRY_ALLOC(VECTOR_PUSH(&writer->samples, sample));
    }
    if (writer->samples.count)
        qsort_r(writer->samples.items, writer->samples.count, sizeof(void *), compare_samples, writer);
    VECTOR_EACH(sample, &writer->samples) {
        if (sample == writer->samples.items || compare_threads(view->profile, sample[-1], sample[0]) != 0)
            TRY_ALLOC(VECTOR_PUSH(&writer->tracks, (struct track){.samples = sample}));
        struct track *track = &writer->tracks.items[writer->tracks.count - 1];
        double weight = view_weight(view, *sample);
        track->count++;
        track->total += weight;
        track->running += profile_stack_waits(view->profile, (*sample)->stack, NULL) ? 0 : weight;
    }
    VECTOR_SORT(&writer->tracks, compare_tracks);
    return NULL;
}

/* speedscope draws a box for each frame, so the lines of a function are one frame unless the view has lines. */
static struct error *intern_frame(struct writer *writer, struct frame frame, uint32_t *ret)
{
    uint64_t hash = hash_pair(frame.shown, frame.file);
    for (struct index_probe probe = index_probe(&writer->frame_index, hash);
         index_next(&writer->frame_index, &probe, ret);) {
        struct frame *known = &writer->frames.items[*ret];
        if (known->shown == frame.shown && known->file == frame.file) {
            if (frame.line && (!known->line || frame.line < known->line))
                known->line = frame.line;
            known->last_line = MAX(known->last_line, frame.last_line);
            return NULL;
        }
    }
    *ret = (uint32_t)writer->frames.count;
    TRY_ALLOC(VECTOR_PUSH(&writer->frames, frame) && index_add(&writer->frame_index, hash, *ret));
    return NULL;
}

/* Adds the numbers of a location's frames to the path, innermost first. */
static struct error *add_to_path(struct writer *writer, uint32_t row)
{
    const struct view *view = writer->view;
    const struct profile_location *location = &view->profile->locations.items[row];
    size_t count;
    const uint32_t *shown = view_location_frames(view, row, &count);
    uint32_t *numbers = writer->numbers + (shown - view->location_frames);
    for (size_t i = count; i-- > 0;) {
        if (view->hides_kernel && view->frames.items[shown[i]].kind == FRAME_KERNEL)
            continue;
        if (!numbers[i]) {
            struct profile_symbol symbol = {0};
            if (i < location->symbol_count)
                symbol = view->profile->symbols.items[location->first_symbol + i];
            TRY(intern_frame(
                writer,
                (struct frame){.shown = shown[i], .file = symbol.file, .line = symbol.line, .last_line = symbol.line},
                &numbers[i]));
            numbers[i]++;
        }
        TRY_ALLOC(VECTOR_PUSH(&writer->path, numbers[i] - 1));
    }
    return NULL;
}

/* The frames of a sample, innermost first, without those of its process and thread. */
static struct error *find_path(struct writer *writer, const struct profile_sample *sample)
{
    const struct view *view = writer->view;
    writer->path.count = 0;
    for (uint32_t stack = sample->stack; stack; stack = view->profile->stacks.items[stack].caller)
        TRY(add_to_path(writer, view->profile->stacks.items[stack].location));

    /* The view has a marker in place of a stack that it hides whole, as the innermost frame or the caller of a wait. */
    if (!view->hides_kernel || writer->path.count > 1)
        return NULL;
    uint32_t shown = view->sample_stacks[sample - view->profile->samples.items], number;
    shown = writer->path.count ? view->stacks.items[shown].caller : shown;
    if (shown && view->frames.items[view->stacks.items[shown].frame].kind == FRAME_MARKER) {
        TRY(intern_frame(writer, (struct frame){.shown = view->stacks.items[shown].frame}, &number));
        TRY_ALLOC(VECTOR_PUSH(&writer->path, number));
    }
    return NULL;
}

static struct error *write_stacks(struct writer *writer, const struct track *track)
{
    json_open_array(&writer->json, "samples");
    for (size_t i = 0; i < track->count; i++) {
        TRY(find_path(writer, track->samples[i]));
        json_open_array(&writer->json, NULL);
        /* Without the blanks that json.h puts between elements, since these are most of the file. */
        while (writer->path.count) {
            decimal_append(&writer->buffer, writer->path.items[--writer->path.count]);
            buffer_append(&writer->buffer, ",", writer->path.count > 0);
        }
        json_close_array(&writer->json);
        TRY(format_flush_if_full(writer->output, &writer->buffer));
    }
    json_close_array(&writer->json);
    return NULL;
}

static struct error *write_weights(struct writer *writer, const struct track *track)
{
    json_open_array(&writer->json, "weights");
    for (size_t i = 0; i < track->count; i++) {
        json_number(&writer->json, NULL, view_weight(writer->view, track->samples[i]));
        TRY(format_flush_if_full(writer->output, &writer->buffer));
    }
    json_close_array(&writer->json);
    return NULL;
}

/* A wait may have begun before the part that is selected. */
static uint64_t time_of(const struct view *view, const struct profile_sample *sample)
{
    return MAX(sample->time_ns, view->range.from_ns);
}

static struct error *write_extras(struct writer *writer, const struct track *track, const struct profile_thread *thread)
{
    const struct profile *profile = writer->view->profile;
    struct json *json = &writer->json;
    json_open_object(json, SPEEDSCOPE_EXTRAS);
    json_string(json, "metric", writer->view->metric);
    json_integer(json, "pid", thread->pid);
    json_integer(json, "tid", thread->tid);
    json_text(json, "process", profile->strings.items[thread->process_name]);
    json_text(json, "thread", profile->strings.items[thread->thread_name]);
    json_open_array(json, "times");
    for (size_t i = 0; profile->info.has_times && i < track->count; i++) {
        json_integer(json, NULL, time_of(writer->view, track->samples[i]));
        TRY(format_flush_if_full(writer->output, &writer->buffer));
    }
    json_close_array(json);
    json_close_object(json);
    return NULL;
}

/* As in "redis-server / io_thd_1 (1234)". */
static void name_track(const struct view *view, const struct profile_thread *thread, struct buffer *name)
{
    buffer_printf(name, "%s", profile_string(view->profile, thread->process_name));
    if (thread->thread_name && thread->thread_name != thread->process_name)
        buffer_printf(name, "%s%s", name->length ? " / " : "", profile_string(view->profile, thread->thread_name));
    if (!name->length)
        buffer_printf(name, "%s", view->metric);
    if (thread->pid)
        buffer_printf(name, " (%" PRIu32 ")", thread->tid ? thread->tid : thread->pid);
}

static struct error *write_track(struct writer *writer, const struct track *track)
{
    const struct view *view = writer->view;
    const struct profile_thread *thread = &view->profile->threads.items[track->count ? track->samples[0]->thread : 0];
    struct json *json = &writer->json;
    CLEANUP(buffer_deinit) struct buffer name = {0};
    name_track(view, thread, &name);
    TRY_ALLOC(!name.failed);
    double start = track->count && view->unit == UNIT_NANOSECONDS ? (double)time_of(view, track->samples[0]) : 0;

    json_open_object(json, NULL);
    json_string(json, "type", "sampled");
    json_text(json, "name", buffer_text(&name));
    json_string(json, "unit",
                view->unit == UNIT_NANOSECONDS ? "nanoseconds"
                : view->unit == UNIT_BYTES     ? "bytes"
                                               : "none");
    json_number(json, "startValue", start);
    json_number(json, "endValue", start + track->total);
    TRY(write_extras(writer, track, thread));
    TRY(write_weights(writer, track));
    TRY(write_stacks(writer, track));
    json_close_object(json);
    return NULL;
}

/* The frames come first, as do the weights in a profile, so that a file that is cut short is of use. */
static struct error *write_frames(struct writer *writer)
{
    const struct view *view = writer->view;
    struct json *json = &writer->json;
    VECTOR_EACH(sample, &writer->samples)
        TRY(find_path(writer, *sample));
    json_open_object(json, "shared");
    json_open_array(json, "frames");
    VECTOR_EACH(frame, &writer->frames) {
        json_open_object(json, NULL);
        json_text(json, "name", frame_bare_name(&view->frames.items[frame->shown]));
        if (frame->file)
            json_text(json, "file", view->profile->strings.items[frame->file]);
        if (frame->line)
            json_integer(json, "line", frame->line);
        if (frame->last_line > frame->line)
            json_integer(json, SPEEDSCOPE_LAST_LINE, frame->last_line);
        json_close_object(json);
        TRY(format_flush_if_full(writer->output, &writer->buffer));
    }
    json_close_array(json);
    json_close_object(json);
    return NULL;
}

struct error *speedscope_write(const struct view *view, const struct format_output *output)
{
    const struct profile *profile = view->profile;
    CLEANUP(writer_deinit) struct writer writer = {.view = view, .output = output, .json.buffer = &writer.buffer};
    TRY_ALLOC(writer.numbers = calloc(view->first_frames[profile->locations.count] + 1, sizeof(*writer.numbers)));
    TRY(list_tracks(&writer));
    if (!writer.tracks.count) /* speedscope needs one */
        TRY_ALLOC(VECTOR_PUSH(&writer.tracks, (struct track){0}));

    const char *name = profile->info.target ? profile_string(profile, profile->info.target) : output->source;
    json_open_object(&writer.json, NULL);
    json_string(&writer.json, "$schema", SCHEMA);
    json_string(&writer.json, "exporter", "dwell@" DWELL_VERSION);
    if (output->title || name)
        json_string(&writer.json, "name", output->title ? output->title : name);
    TRY(write_frames(&writer));
    json_open_array(&writer.json, "profiles");
    VECTOR_EACH(track, &writer.tracks)
        TRY(write_track(&writer, track));
    json_close_array(&writer.json);
    json_close_object(&writer.json);
    return format_flush(output, &writer.buffer);
}
