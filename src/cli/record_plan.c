#include "cli/record_plan.h"

#include "cli/options.h"
#include "hook/starter.h"

#define DEFAULT_LOOP_OUTPUT "profile-%t-%n.dwell"
#define SHORTEST_LOOP_NS (100 * MILLISECOND_NS)
#define ASPROF_INTERVAL_NS (10 * MILLISECOND_NS)

static struct error *read_words(struct asprof_command *command, const struct record_options *options)
{
    const char *source = options->beside ? STARTER_COMMAND_VARIABLE : "--asprof";
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    TRY(error_wrap(asprof_parse(command, options->asprof, clock_now_ns(CLOCK_REALTIME), &warnings), "%s", source));
    for (size_t i = 0; i < warnings.count; i++)
        command_note("%s: %s", source, warnings.messages[i]);
    if (warnings.omitted)
        command_note("%s: more words are left out", source);
    return options->beside && !command->starts ? error_new("%s lacks the word start", source) : NULL;
}

static void adopt_events(const struct asprof_command *command, const struct record_options *options,
                         struct recorder_settings *settings)
{
    bool names_events = options->events.strings.count;
    settings->waits = command->wall || (names_events && settings->waits);
    if (command->nativemem)
        settings->heap = HEAP_BY_HOOK;
    bool wants_time = command->cpu || command->wall || (names_events && !settings->without_cpu);
    settings->without_cpu = (settings->heap || settings->hits.events.count) && !wants_time;
    if (command->has_nativemem_bytes && !options->alloc_interval)
        settings->alloc_interval_bytes = MIN(command->nativemem_bytes, MAX_ALLOC_INTERVAL_BYTES);
    if (options->frequency)
        return;
    uint64_t interval_ns = command->interval_ns ? command->interval_ns : ASPROF_INTERVAL_NS;
    uint64_t hz = MAX((SECOND_NS + interval_ns / 2) / interval_ns, 1);
    hz -= rate_keeps_step(hz);
    settings->frequency_hz = (uint32_t)MIN(hz, record_options_highest_frequency());
    if (settings->frequency_hz < hz && command->interval_ns)
        command_note("the interval is too short for this kernel; sampling at %u Hz", settings->frequency_hz);
}

static struct error *plan_loop(struct record_plan *plan, const struct record_options *options,
                               struct recorder_settings *settings)
{
    settings->schedule = (struct schedule){
        .first_ns = options->loop_ns ? options->loop_ns : plan->asprof.first_loop_ns,
        .length_ns = options->loop_ns ? options->loop_ns : plan->asprof.loop_ns,
        .duration_ns = settings->duration_ns,
    };
    if (options->loop_ns && options->loop_ns < SHORTEST_LOOP_NS)
        return error_new("--loop takes at least 100ms");
    if (!options->keep)
        return NULL;
    TRY(error_wrap(parse_number(options->keep, &plan->keep), "--keep"));
    if (!settings->schedule.length_ns)
        return error_new("--keep needs --loop");
    return plan->keep ? NULL : error_new("--keep takes at least 1");
}

struct error *record_plan_init(struct record_plan *plan, const struct record_options *options,
                               struct recorder_settings *settings)
{
    const struct asprof_command *command = &plan->asprof;
    if (options->asprof) {
        TRY(read_words(&plan->asprof, options));
        adopt_events(command, options, settings);
        settings->duration_ns = options->duration_ns ? options->duration_ns : command->timeout_ns;
    }
    TRY(plan_loop(plan, options, settings));
    plan->export = (struct export_request){.omit = options->omit,
                                           .format = command->format,
                                           .title = command->title,
                                           .threads = command->threads,
                                           .user = command->user,
                                           .as_async_profiler = options->asprof};
    plan->output = options->output ? options->output : command->file;
    plan->is_pattern = settings->schedule.length_ns || (!options->output && command->file);
    if (!plan->output && export_is_wanted(&plan->export, ""))
        return error_new("say where to write the %s output, with file=NAME", command->format);
    if (!plan->output)
        plan->output = settings->schedule.length_ns ? DEFAULT_LOOP_OUTPUT : DEFAULT_OUTPUT;
    return NULL;
}

void record_plan_deinit(struct record_plan *plan)
{
    asprof_deinit(&plan->asprof);
}
