#include "render/viewer_code.h"

#include <errno.h>

#include "analysis/wait_sites.h"
#include "base/escape.h"

#define MIN_EMBEDDED_SHARE 0.002

enum {
    MAX_EMBEDDED_FUNCTIONS = 24,   /* for each metric */
    MAX_EMBEDDED_BYTES = 4 * MIB,  /* before compression, which leaves about a tenth */
    MAX_EMBEDDING_STEPS = 1 << 25, /* an annotation takes one for each sample and stack of the profile */
};

/* With --lines, a frame reads "function (file:line)". */
static struct text function_name(const struct view *view, const struct view_frame *frame)
{
    struct text name = frame->name;
    if (!view->selection.lines || !name.bytes || !text_ends_with(name, ")"))
        return name;
    const char *colon = memrchr(name.bytes, ':', name.length), *open = memrchr(name.bytes, '(', name.length);
    bool has_place = open && open > name.bytes && open[-1] == ' ' && colon > open;
    return has_place ? (struct text){name.bytes, (size_t)(open - 1 - name.bytes)} : name;
}

/* Fails as annotation_create() does. */
static struct error *write_function(struct code_desk *desk, const struct view *view, struct text name,
                                    size_t *source_lines)
{
    AUTO_FREE char *function = strndup(name.bytes, name.length);
    TRY_ALLOC(function);
    const struct code_settings *settings = &desk->settings;
    struct annotation_request request = {function,          &view->selection, settings->search,
                                         settings->sources, settings->syntax, &desk->shelf};
    CLEANUP(annotation_destroy_pointer) struct annotation *annotation = NULL;
    TRY(annotation_create(view, &request, &annotation));
    buffer_clear(&desk->answer);
    return viewer_write_code(&desk->answer, annotation, settings->no_source, source_lines);
}

void code_desk_deinit(struct code_desk *desk)
{
    binary_shelf_deinit(&desk->shelf);
    buffer_deinit(&desk->answer);
}

/* Takes digits and the slash after them. */
static bool take_number(const char **request, uint64_t *ret)
{
    size_t digits = strspn(*request, "0123456789");
    if (!digits || digits > 19 || (*request)[digits] != '/')
        return false;
    *ret = strtoull(*request, NULL, 10);
    *request += digits + 1;
    return true;
}

static bool take_threads(const char **request, bool *rows, size_t count)
{
    static const char digits[] = "0123456789abcdef";
    bool all = string_starts_with(*request, "all");
    size_t length = all ? strlen("all") : strspn(*request, digits);
    if ((!all && length != (count + 3) / 4) || !string_starts_with(*request + length, "/="))
        return false;
    for (size_t row = 0; row < count; row++)
        rows[row] = all || (strchr(digits, (*request)[row / 4]) - digits) >> row % 4 & 1;
    *request += length + strlen("/=");
    return true;
}

static struct error *find_shown(const struct view *view, const char *shown, struct text *ret)
{
    CLEANUP(buffer_deinit) struct buffer escaped = {0};
    VECTOR_EACH(frame, &view->frames) {
        buffer_clear(&escaped);
        escape_terminal(&escaped, frame->name);
        *ret = function_name(view, frame);
        if (frame_is_function(frame) && text_equal(buffer_text(&escaped), text_of(shown)))
            return NULL;
    }
    return error_new("the profile has no function of that name");
}

struct error *code_desk_answer(struct code_desk *desk, const char *request)
{
    const struct profile *profile = desk->view->profile;
    AUTO_FREE bool *threads = calloc(profile->threads.count, sizeof(*threads));
    TRY_ALLOC(threads);
    uint64_t metric, from_ns, until_ns, kernel;
    if (!take_number(&request, &metric) || !take_number(&request, &from_ns) || !take_number(&request, &until_ns) ||
        !take_number(&request, &kernel) || !take_threads(&request, threads, profile->threads.count) ||
        metric >= profile->metrics.count)
        return error_new("the request is malformed");

    struct selection selection = desk->view->selection;
    selection.metric = profile_string(profile, profile->metrics.items[metric].name);
    selection.user = !kernel;
    selection.no_idle = selection.no_inline = false;
    selection.thread_rows = threads;
    if (from_ns < until_ns) {
        selection.by_time = true;
        selection.from_ns = MAX(from_ns, desk->view->range.from_ns);
        selection.until_ns = MAX(MIN(until_ns, desk->view->range.until_ns), selection.from_ns);
    }
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    struct text name = {0};
    size_t source_lines;
    TRY(view_create(profile, &selection, &view));
    TRY(find_shown(view, request, &name));
    return write_function(desk, view, name, &source_lines);
}

struct heat {
    const struct view_frame *frame;
    double weight;
};

static int compare_heat(const void *first, const void *second)
{
    const struct heat *a = first, *b = second;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->frame, b->frame);
}

/*
 * A stack's weight goes to its innermost user function, and to those that this is inlined into. If they are the C
 * library's, it also goes to the program's own that called them. A wait goes to the program's own alone.
 */
static void rank_frames(const struct view *view, struct heat *heat)
{
    const struct view_stack *stacks = view->stacks.items;
    for (size_t row = 0; row < view->frames.count; row++)
        heat[row].frame = &view->frames.items[row];
    for (uint32_t leaf = 1; leaf < view->stacks.count; leaf++) {
        bool seeks_own = view->frames.items[stacks[leaf].frame].kind == FRAME_WAIT;
        for (uint32_t row = leaf; row && stacks[leaf].samples; row = stacks[row].caller) {
            const struct view_frame *frame = &view->frames.items[stacks[row].frame];
            if ((frame->kind != FRAME_USER && frame->kind != FRAME_UNNAMED) || (seeks_own && frame_is_runtime(frame)))
                continue;
            heat[stacks[row].frame].weight += stacks[leaf].weight;
            if (!frame->inlined && !frame_is_runtime(frame))
                break;
            seeks_own |= !frame->inlined;
        }
    }
    qsort(heat, view->frames.count, sizeof(*heat), compare_heat);
}

struct embedder {
    struct code_desk desk;
    struct json *index;
    struct buffer listings;
    size_t max_functions, source_lines;
};

static void embedder_deinit(struct embedder *embedder)
{
    code_desk_deinit(&embedder->desk);
    buffer_deinit(&embedder->listings);
}

static struct error *embed_function(struct embedder *embedder, const struct view *view, const struct view_frame *frame)
{
    size_t source_lines = 0;
    struct error *error = write_function(&embedder->desk, view, function_name(view, frame), &source_lines);
    if (error && error->code != ENOENT)
        return error;
    struct text listing = buffer_text(&embedder->desk.answer);
    if (!error && embedder->listings.length + listing.length <= MAX_EMBEDDED_BYTES) {
        json_open_object(embedder->index, NULL);
        json_shown(embedder->index, "name", frame->name);
        json_string(embedder->index, "metric", view->metric);
        json_integer(embedder->index, "start", embedder->listings.length);
        json_integer(embedder->index, "end", embedder->listings.length + listing.length);
        json_close_object(embedder->index);
        buffer_append(&embedder->listings, listing.bytes, listing.length);
        embedder->source_lines += source_lines;
    }
    error_free_pointer(&error);
    return NULL;
}

static struct error *embed_metric(struct embedder *embedder, const char *metric)
{
    struct selection selection = embedder->desk.view->selection;
    selection.metric = metric;
    selection.no_inline = false;
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    TRY(view_create(embedder->desk.view->profile, &selection, &view));
    AUTO_FREE struct heat *heat = calloc(view->frames.count + 1, sizeof(*heat));
    TRY_ALLOC(heat);
    rank_frames(view, heat);
    for (size_t i = 0; i < MIN(view->frames.count, embedder->max_functions); i++) {
        if (heat[i].weight > MIN_EMBEDDED_SHARE * view->total && heat[i].weight > 0)
            TRY(embed_function(embedder, view, heat[i].frame));
    }
    return NULL;
}

static bool has_code(const struct profile *profile)
{
    VECTOR_EACH(binary, &profile->binaries) {
        if (binary->path)
            return true;
    }
    return false;
}

struct error *viewer_pack_code(struct pack *pack, const struct view *view, const struct code_settings *settings,
                               size_t *source_lines)
{
    const struct profile *profile = view->profile;
    *source_lines = 0;
    if (!has_code(profile))
        return NULL;
    CLEANUP(embedder_deinit) struct embedder embedder = {{view, *settings}, &pack->about};
    size_t affordable = MAX_EMBEDDING_STEPS / (profile->samples.count + profile->stacks.count);
    embedder.max_functions = MIN(MAX(affordable, 1), MAX_EMBEDDED_FUNCTIONS);
    json_open_object(&pack->about, "code");
    json_open_array(&pack->about, "listings");
    if (strcmp(view->metric, METRIC_CPU) != 0 && profile_find_metric(profile, METRIC_CPU) < profile->metrics.count)
        TRY(embed_metric(&embedder, METRIC_CPU));
    TRY(embed_metric(&embedder, view->metric));
    json_close_array(&pack->about);
    json_integer(&pack->about, "sourceLines", embedder.source_lines);
    json_boolean(&pack->about, "noSource", settings->no_source);
    json_close_object(&pack->about);
    pack_bytes(pack, "code", &embedder.listings);
    *source_lines = embedder.source_lines;
    return NULL;
}
