#include "record/trace_choice.h"

#include "profile/trace_type.h"
#include "record/trace_presets.h"
#include "record/trace_tasks.h"

/* What has been settled of one tracepoint. */
struct verdict {
    bool is_wanted, is_excluded;
    bool is_named; /* by a pattern that matches no other */
};

struct chooser {
    struct trace_choice *choice;
    const struct trace_request *request;
    const struct tracefs_instance *instance;
    struct warnings *notes;
    struct verdict *verdicts; /* beside the list of all */
};

void trace_request_deinit(struct trace_request *request)
{
    VECTOR_EACH(wish, &request->wishes)
        buffer_deinit(&wish->filter);
    vector_deinit(&request->wishes);
    vector_deinit(&request->presets);
}

struct error *trace_request_preset(struct trace_request *request, struct text name)
{
    const struct trace_preset *preset = trace_preset_find(name);
    if (!preset)
        return error_new("there is no preset '%.*s'; there are " TRACE_PRESET_NAMES, (int)name.length, name.bytes);
    TRY_ALLOC(VECTOR_PUSH(&request->presets, preset));
    return NULL;
}

static struct verdict *verdict_of(const struct chooser *chooser, const struct tracepoint *point)
{
    return &chooser->verdicts[point - chooser->choice->all.points.items];
}

/* Returns how many tracepoints the pattern matches. */
static size_t mark(const struct chooser *chooser, const char *pattern, bool excludes)
{
    size_t count = 0;
    struct verdict *last = NULL;
    VECTOR_EACH(point, &chooser->choice->all.points) {
        if (!tracepoint_matches(point, pattern))
            continue;
        last = verdict_of(chooser, point);
        last->is_excluded |= excludes;
        last->is_wanted = !last->is_excluded;
        count++;
    }
    if (count == 1)
        last->is_named = true;
    return count;
}

static size_t mark_each(const struct chooser *chooser, const char *const *patterns)
{
    size_t count = 0;
    for (; patterns && *patterns; patterns++)
        count += mark(chooser, *patterns, false);
    return count;
}

static struct error *mark_all(const struct chooser *chooser)
{
    VECTOR_EACH(preset, &chooser->request->presets) {
        mark_each(chooser, (*preset)->context);
        if (!mark_each(chooser, (*preset)->subjects))
            warnings_add(chooser->notes, "--preset %s: this kernel has no tracepoint %s", (*preset)->name,
                         (*preset)->subject_words);
    }
    CLEANUP(buffer_deinit) struct buffer missing = {0};
    size_t missing_count = 0;
    VECTOR_EACH(wish, &chooser->request->wishes) {
        if (mark(chooser, wish->pattern, wish->excludes))
            continue;
        if (!chooser->request->ignores_missing)
            return error_new("this kernel has no tracepoint that matches '%s'; its module may not be loaded, and -i "
                             "goes on without it",
                             wish->pattern);
        if (!missing_count++)
            buffer_printf(&missing, "%s", wish->pattern);
    }
    if (missing_count > 1)
        buffer_printf(&missing, " and %zu more", missing_count - 1);
    if (missing_count)
        warnings_add(chooser->notes, "left out, as this kernel has no such tracepoint: %s", buffer_string(&missing));
    return NULL;
}

static struct error *refuse_filter(const struct chooser *chooser, const struct tracepoint *point, const char *filter,
                                   const char *complaint)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    CLEANUP(trace_type_deinit) struct trace_type type = {0};
    TRY(tracepoint_read_format(point, chooser->instance->root_fd, &text));
    TRY(trace_type_init(&type, text_of(point->system), buffer_text(&text)));
    buffer_clear(&text);
    VECTOR_EACH(field, &type.fields)
        buffer_printf(&text, ", %s", field->name);
    return error_new("the kernel refuses the filter %s for %s:%s: %s. Its fields are common_pid%s", filter,
                     point->system, point->name, complaint, buffer_string(&text));
}

/* As with the kernel's filter for a whole system, it need only suit some of the tracepoints. */
static struct error *apply_filter(const struct chooser *chooser, const struct trace_wish *wish)
{
    const char *filter = buffer_string(&wish->filter);
    CLEANUP(error_free_pointer) struct error *complaint = NULL;
    const struct tracepoint *refuser = NULL;
    size_t taken = 0, refused = 0;
    VECTOR_EACH(point, &chooser->choice->all.points) {
        if (!verdict_of(chooser, point)->is_wanted || !tracepoint_matches(point, wish->pattern))
            continue;
        CLEANUP(error_free_pointer) struct error *error = tracefs_instance_filter(chooser->instance, point, filter);
        taken += !error;
        chooser->choice->filters_tasks |= !error && trace_tasks_learn_from(point);
        if (error && !refused++) {
            complaint = TAKE(error);
            refuser = point;
        }
    }
    chooser->choice->is_filtered |= taken;
    if (refuser && !taken)
        return refuse_filter(chooser, refuser, filter, complaint->message);
    if (refuser)
        warnings_add(chooser->notes,
                     "the filter %s suits %zu of the %zu tracepoints of '%s'; the rest have none (%s: %s)", filter,
                     taken, taken + refused, wish->pattern, refuser->name, complaint->message);
    return NULL;
}

static struct error *enable(const struct chooser *chooser, const struct tracepoint *point)
{
    const struct verdict *verdict = verdict_of(chooser, point);
    CLEANUP(error_free_pointer) struct error *error = tracefs_instance_enable(chooser->instance, point, true);
    if (error && verdict->is_wanted && verdict->is_named && !chooser->request->ignores_missing)
        return TAKE(error);
    if (error && verdict->is_wanted)
        warnings_add(chooser->notes, "%s:%s is left out: %s", point->system, point->name, error->message);
    if (error)
        return NULL;
    __auto_type points = &chooser->choice->points;
    TRY_ALLOC(VECTOR_PUSH(points, (struct chosen_point){.point = *point, .is_wanted = verdict->is_wanted}));
    return tracepoint_read_format(point, chooser->instance->root_fd, &points->items[points->count - 1].format);
}

struct error *trace_choice_make(struct trace_choice *choice, const struct trace_request *request,
                                const struct tracefs_instance *instance, struct warnings *notes)
{
    TRY(tracepoint_list_read(&choice->all, instance->root_fd));
    AUTO_FREE struct verdict *verdicts = calloc(choice->all.points.count + 1, sizeof(*verdicts));
    TRY_ALLOC(verdicts);
    struct chooser chooser = {choice, request, instance, notes, verdicts};
    TRY(mark_all(&chooser));
    VECTOR_EACH(wish, &request->wishes)
        TRY(wish->filter.length ? apply_filter(&chooser, wish) : NULL);
    if (choice->filters_tasks)
        warnings_add(notes, "with a filter on task_newtask or task_rename, only the scheduler's events name threads");
    VECTOR_EACH(point, &choice->all.points) {
        if (verdict_of(&chooser, point)->is_wanted || trace_tasks_learn_from(point))
            TRY(enable(&chooser, point));
    }
    VECTOR_EACH(chosen, &choice->points) {
        if (chosen->is_wanted)
            return NULL;
    }
    return error_new("no tracepoint is left to record");
}

void trace_choice_deinit(struct trace_choice *choice)
{
    VECTOR_EACH(chosen, &choice->points)
        buffer_deinit(&chosen->format);
    vector_deinit(&choice->points);
    tracepoint_list_deinit(&choice->all);
}
