#include "analysis/trace/sched_events.h"

enum {
    STATE_BITS = 16
};

struct sched_layout {
    enum sched_kind kind;
    const struct trace_field *tid, *other_tid, *state, *success, *from_cpu, *to_cpu;
    char letters[STATE_BITS]; /* of each bit of the state; 0 for one that has none, such as the mark of preemption */
};

static const struct {
    const char *name, *tid, *other_tid;
} spellings[SCHED_EVENT_KINDS] = {
    [SCHED_EVENT_SWITCH] = {"sched_switch", "next_pid", "prev_pid"},
    [SCHED_EVENT_WAKING] = {"sched_waking", "pid", "pid"},
    [SCHED_EVENT_WAKEUP] = {"sched_wakeup", "pid", "pid"},
    [SCHED_EVENT_WAKEUP_NEW] = {"sched_wakeup_new", "pid", "pid"},
    [SCHED_EVENT_FORK] = {"sched_process_fork", "child_pid", "parent_pid"},
    [SCHED_EVENT_EXEC] = {"sched_process_exec", "pid", "old_pid"},
    [SCHED_EVENT_EXIT] = {"sched_process_exit", "pid", "pid"},
    [SCHED_EVENT_MIGRATE] = {"sched_migrate_task", "pid", "pid"},
};

/* The bits have moved from release to release, but a description lists them, as in { 0x02, "D" }. */
static void learn_letters(char *letters, const char *description)
{
    bool found = false;
    for (const char *brace = description; (brace = strchr(brace, '{')); brace++) {
        char *rest;
        unsigned long long bit = strtoull(brace + 1, &rest, 0);
        rest += strspn(rest, ", ");
        if (__builtin_popcountll(bit) == 1 && bit >> STATE_BITS == 0 && rest[0] == '"' && rest[1] && rest[2] == '"') {
            letters[__builtin_ctzll(bit)] = rest[1];
            found = true;
        }
    }
    static const char since_4_14[] = "SDTtXZPI";
    if (!found)
        memcpy(letters, since_4_14, sizeof(since_4_14));
}

static struct sched_layout layout_of(const struct trace_type *type)
{
    enum sched_kind kind = SCHED_EVENT_SWITCH;
    while (kind < SCHED_EVENT_KINDS && strcmp(type->name, spellings[kind].name) != 0)
        kind++;
    if (kind == SCHED_EVENT_KINDS)
        return (struct sched_layout){0};
    struct sched_layout layout = {
        .kind = kind,
        .tid = trace_type_field(type, spellings[kind].tid),
        .other_tid = trace_type_field(type, spellings[kind].other_tid),
        .state = trace_type_field(type, "prev_state"),
        .success = trace_type_field(type, "success"),
        .from_cpu = trace_type_field(type, "orig_cpu"),
        .to_cpu = trace_type_field(type, "dest_cpu"),
    };
    if (!layout.tid || !layout.other_tid || (kind == SCHED_EVENT_SWITCH && !layout.state) ||
        (kind == SCHED_EVENT_MIGRATE && !(layout.from_cpu && layout.to_cpu)))
        return (struct sched_layout){0};
    if (kind == SCHED_EVENT_SWITCH)
        learn_letters(layout.letters, type->description);
    return layout;
}

struct error *sched_decoder_init(struct sched_decoder *decoder, const struct trace *trace)
{
    *decoder = (struct sched_decoder){.trace = trace};
    TRY_ALLOC(decoder->layouts = calloc(trace->types.count + 1, sizeof(*decoder->layouts)));
    for (size_t i = 0; i < trace->types.count; i++) {
        decoder->layouts[i] = layout_of(&trace->types.items[i]);
        decoder->has[decoder->layouts[i].kind] = true;
    }
    return NULL;
}

void sched_decoder_deinit(struct sched_decoder *decoder)
{
    free(decoder->layouts);
}

static enum sched_leave leave_of_letters(struct text letters)
{
    enum sched_leave leave = LEAVES_RUNNABLE;
    for (size_t i = 0; i < letters.length; i++) {
        char letter = letters.bytes[i];
        if (letter == 'X' || letter == 'Z' || letter == 'x')
            return LEAVES_DEAD;
        if (letter == 'T' || letter == 't')
            return LEAVES_STOPPED;
        if (letter == 'N') /* before Linux 4.14, an idle kernel thread is "D|N" */
            return LEAVES_SLEEPING;
        if (letter == 'D')
            leave = LEAVES_UNINTERRUPTIBLE;
        else if (leave == LEAVES_RUNNABLE && letter && letter != 'R' && letter != '+')
            leave = LEAVES_SLEEPING;
    }
    return leave;
}

static enum sched_leave leave_of(const struct sched_layout *layout, struct text record)
{
    if (layout->state->kind == TRACE_FIELD_STRING)
        return leave_of_letters(trace_field_text(layout->state, record));
    char letters[STATE_BITS];
    size_t count = 0;
    for (uint64_t bits = trace_field_number(layout->state, record) % (1 << STATE_BITS); bits; bits &= bits - 1)
        letters[count++] = layout->letters[__builtin_ctzll(bits)];
    return count ? leave_of_letters((struct text){letters, count}) : LEAVES_RUNNABLE;
}

struct sched_event sched_decode(const struct sched_decoder *decoder, const struct trace_event *event)
{
    const struct sched_layout *layout = &decoder->layouts[event->type];
    struct text record = trace_record(decoder->trace, event);
    if (!layout->kind || (layout->success && !trace_field_number(layout->success, record)))
        return (struct sched_event){0};
    struct sched_event decoded = {
        .kind = layout->kind,
        .tid = (uint32_t)trace_field_number(layout->tid, record),
        .other_tid = (uint32_t)trace_field_number(layout->other_tid, record),
    };
    if (layout->kind == SCHED_EVENT_SWITCH)
        decoded.leave = leave_of(layout, record);
    if (layout->kind == SCHED_EVENT_MIGRATE) {
        decoded.from_cpu = (uint32_t)trace_field_number(layout->from_cpu, record);
        decoded.to_cpu = (uint32_t)trace_field_number(layout->to_cpu, record);
    }
    return decoded;
}
