#include "format/chrome.h"

#include <inttypes.h>

#include "base/clock.h"
#include "format/chrome_trace.h"
#include "format/tracks.h"
#include "render/quantity.h"

enum {
    /* Perfetto drops slices below the 512th level. A deeper stack keeps this many frames, CUT_NAME and its leaf. */
    MAX_OUTER_FRAMES = 500,
    MAX_SLICES = MAX_OUTER_FRAMES + 2,
    MAX_WAKER_FRAMES = 16,
    MAX_WAKER_STEPS = 128,
};

#define CUT UINT32_MAX /* in place of a stack */
#define CUT_NAME "[deeper frames]"

struct stack_depth {
    uint32_t depth; /* in functions: processes and threads are tracks here */
    uint32_t outer; /* the stack of its first MAX_OUTER_FRAMES functions */
};

struct chrome_writer {
    const struct view *view;
    const struct format_output *output;
    struct tracks tracks;
    struct stack_depth *depths; /* for each of the view's stacks */
    uint32_t open[MAX_SLICES];  /* the stacks whose slices have begun on the current track */
    size_t open_count;
    uint64_t cut_samples, sampled_waits, flows;
    struct buffer buffer;
    struct json json;
};

static void chrome_writer_deinit(struct chrome_writer *writer)
{
    tracks_deinit(&writer->tracks);
    free(writer->depths);
    buffer_deinit(&writer->buffer);
}

static struct error *measure_stacks(struct chrome_writer *writer)
{
    const struct view *view = writer->view;
    TRY_ALLOC(writer->depths = calloc(view->stacks.count, sizeof(*writer->depths)));
    for (uint32_t row = 1; row < view->stacks.count; row++) {
        struct view_stack stack = view->stacks.items[row];
        struct stack_depth caller = writer->depths[stack.caller];
        uint32_t depth = caller.depth + frame_is_function(&view->frames.items[stack.frame]);
        writer->depths[row] =
            (struct stack_depth){.depth = depth, .outer = depth <= MAX_OUTER_FRAMES ? row : caller.outer};
    }
    return NULL;
}

/* The slices of a stack, outermost first. Returns their number. */
static size_t list_slices(struct chrome_writer *writer, uint32_t stack, uint32_t slices[static MAX_SLICES])
{
    size_t count = writer->depths[stack].depth, outer_count = count;
    if (count > MAX_SLICES) {
        writer->cut_samples++;
        slices[MAX_OUTER_FRAMES] = CUT;
        slices[MAX_OUTER_FRAMES + 1] = stack;
        stack = writer->depths[stack].outer;
        outer_count = MAX_OUTER_FRAMES;
        count = MAX_SLICES;
    }
    for (; outer_count; stack = writer->view->stacks.items[stack].caller)
        slices[--outer_count] = stack;
    return count;
}

static void open_event(struct json *json, const char *phase, const struct track *track, uint64_t time_ns)
{
    json_open_object(json, NULL);
    json_string(json, "ph", phase);
    json_integer(json, "pid", track->pid);
    json_integer(json, "tid", track->tid);
    json_number(json, "ts", (double)time_ns / (double)MICROSECOND_NS);
}

static void write_name(struct json *json, const struct track *track, const char *what, struct text name)
{
    open_event(json, "M", track, 0);
    json_string(json, "name", what);
    json_open_object(json, "args");
    json_text(json, "name", name);
    json_close_object(json);
    json_close_object(json);
}

static void end_slices(struct chrome_writer *writer, const struct track *track, size_t kept, uint64_t time_ns)
{
    for (; writer->open_count > kept; writer->open_count--) {
        open_event(&writer->json, "E", track, time_ns);
        json_close_object(&writer->json);
    }
}

static void write_wait(struct chrome_writer *writer, const struct step *step, const struct track_wait *wait)
{
    struct json *json = &writer->json;
    json_open_object(json, "args");
    json_string(json, "cause", wait_cause_name(wait->cause));
    track_wait_write(&writer->tracks, wait, json);
    if (wait->is_sampled)
        json_number(json, "stands_for_ns", step->weight);
    json_close_object(json);
    writer->sampled_waits += wait->is_sampled;
}

/* `wait` is NULL unless this is the slice of a recorded one. */
static void begin_slice(struct chrome_writer *writer, const struct step *step, uint32_t stack,
                        const struct track_wait *wait)
{
    const struct view *view = writer->view;
    struct view_frame frame = stack == CUT ? (struct view_frame){.name = text_of(CUT_NAME), .kind = FRAME_MARKER}
                                           : view->frames.items[view->stacks.items[stack].frame];
    open_event(&writer->json, "B", &writer->tracks.all.items[step->track], step->start_ns);
    json_text(&writer->json, "name", frame.name);
    json_string(&writer->json, "cat",
                frame.kind == FRAME_WAIT     ? "wait"
                : frame.kind == FRAME_KERNEL ? "kernel"
                                             : "user");
    if (wait)
        write_wait(writer, step, wait);
    json_close_object(&writer->json);
    writer->open[writer->open_count++] = stack;
}

/* What two neighbouring samples have in common is one slice, unless there is a gap. Each wait is one of its own. */
static struct error *write_slices(struct chrome_writer *writer, const struct track *track)
{
    uint64_t end_ns = 0;
    for (const struct step *step = track->steps; step < track->steps + track->step_count; step++) {
        uint32_t slices[MAX_SLICES];
        size_t count = list_slices(writer, writer->view->sample_stacks[step->sample], slices), common = 0;
        struct track_wait wait;
        bool waits = step_wait(&writer->tracks, step, &wait);
        if (!tracks_have_gap(&writer->tracks, end_ns, step->start_ns))
            while (common + waits < count && common < writer->open_count && writer->open[common] == slices[common])
                common++;
        end_slices(writer, track, common, end_ns);
        for (size_t i = common; i < count; i++) {
            begin_slice(writer, step, slices[i], waits && i + 1 == count ? &wait : NULL);
            TRY(format_flush_if_full(writer->output, &writer->buffer));
        }
        end_ns = step->end_ns;
    }
    end_slices(writer, track, 0, end_ns);
    return format_flush_if_full(writer->output, &writer->buffer);
}

/* The innermost frames of the program. The kernel's are much the same for every wake-up. */
static void write_waker_stack(struct chrome_writer *writer, uint32_t stack)
{
    const struct view *view = writer->view;
    size_t written = 0;
    json_open_object(&writer->json, "args");
    json_open_array(&writer->json, "stack");
    for (size_t steps = 0; stack && steps < MAX_WAKER_STEPS; steps++) {
        size_t count;
        const uint32_t *frames = view_location_frames(view, view->profile->stacks.items[stack].location, &count);
        while (count-- && written < MAX_WAKER_FRAMES && view->frames.items[frames[count]].kind != FRAME_KERNEL) {
            json_text(&writer->json, NULL, view->frames.items[frames[count]].name);
            written++;
        }
        stack = view->profile->stacks.items[stack].caller;
    }
    json_close_array(&writer->json);
    json_close_object(&writer->json);
}

/* An arrow joins the starts of two slices, so each end gets one that has no length. */
static void write_flow_end(struct chrome_writer *writer, const struct track *track, uint64_t time_ns,
                           const struct track_wait *ended)
{
    struct json *json = &writer->json;
    open_event(json, "X", track, time_ns);
    json_integer(json, "dur", 0);
    json_string(json, "name", ended ? "[wakes]" : "[woken]");
    json_string(json, "cat", "wakeup");
    if (ended)
        write_waker_stack(writer, ended->details.waker_stack);
    json_close_object(json);

    open_event(json, ended ? "s" : "f", track, time_ns);
    json_string(json, "name", "wakeup");
    json_string(json, "cat", "wakeup");
    json_integer(json, "id", writer->flows);
    if (!ended)
        json_string(json, "bp", "e"); /* to the slice that encloses it, and not the next */
    json_close_object(json);
}

static struct error *write_wakeups(struct chrome_writer *writer)
{
    VECTOR_EACH(step, &writer->tracks.steps) {
        struct track_wait wait;
        if (!step_wait(&writer->tracks, step, &wait) || !wait.waker)
            continue;
        writer->flows++;
        write_flow_end(writer, wait.waker, wait.end_ns, &wait);
        write_flow_end(writer, &writer->tracks.all.items[step->track], wait.end_ns, NULL);
        TRY(format_flush_if_full(writer->output, &writer->buffer));
    }
    return NULL;
}

static struct error *write_tracks(struct chrome_writer *writer)
{
    const struct profile *profile = writer->view->profile;
    uint32_t named_pid = 0;
    VECTOR_EACH(track, &writer->tracks.all) {
        if (!track->step_count)
            continue;
        if (track->process_name && track->pid != named_pid)
            write_name(&writer->json, track, "process_name", profile->strings.items[track->process_name]);
        named_pid = track->pid;
        write_name(&writer->json, track, "thread_name", track_name(&writer->tracks, track));
        TRY(write_slices(writer, track));
    }
    return NULL;
}

static void add_notes(const struct chrome_writer *writer)
{
    const struct view *view = writer->view;
    if (!writer->tracks.has_clock && view->samples)
        FORMAT_NOTE(writer->output, "'%s' has no timeline, so its stacks are laid end to end; 1 ms stands for %s",
                    view->metric, quantity_of((double)MILLISECOND_NS / writer->tracks.unit_ns, view->unit).text);
    if (writer->sampled_waits)
        FORMAT_NOTE(writer->output, "short waits were sampled, so the timeline lacks some of them");
    if (writer->cut_samples)
        FORMAT_NOTE(writer->output, "Perfetto shows no more than 512 levels, so %s sample%s got %s after frame %d",
                    quantity_count((double)writer->cut_samples).text, plural(writer->cut_samples), CUT_NAME,
                    MAX_OUTER_FRAMES);
}

static struct error *chrome_write(const struct view *view, const struct format_output *output)
{
    CLEANUP(chrome_writer_deinit) struct chrome_writer writer = {.view = view, .output = output};
    struct json *json = &writer.json;
    json->buffer = &writer.buffer;
    TRY(tracks_init(&writer.tracks, view));
    VECTOR_EACH(step, &writer.tracks.steps) {
        if (step->weight < 0)
            return error_new("'%s' has negative values, which no slice of time can show; -f pprof keeps them",
                             view->metric);
    }
    TRY(measure_stacks(&writer));

    json_open_object(json, NULL);
    json_open_array(json, "traceEvents");
    TRY(write_tracks(&writer));
    TRY(write_wakeups(&writer));
    TRY(view->profile->trace ? chrome_write_trace(view, output, json) : NULL);
    json_close_array(json);
    json_open_object(json, "otherData");
    json_string(json, "version", "dwell " DWELL_VERSION);
    json_string(json, "metric", view->metric);
    json_close_object(json);
    json_close_object(json);
    add_notes(&writer);
    return format_flush(output, &writer.buffer);
}

const struct format chrome_format = {
    .name = "chrome",
    .summary = "Trace Event JSON, a timeline for Perfetto",
    .extensions = {".trace.json", ".chrome.json"},
    .keeps = "one metric's stacks over time, threads, waits with their causes, wake-ups; a trace's rows",
    .loses = "exact weights, binaries, frames past the 500th",
    .write = chrome_write,
    .holds_trace = true,
};
