#include "base/hash.h"
#include "format/json/json.h"
#include "format/json/speedscope_read.h"

#define MAX_PROFILES (1 << 20)
#define MAX_SPELLINGS (1 << 21) /* that are remembered; later ones are parsed each time */

/* How far out a closing event looks for its frame. Without a limit, stray ones would take quadratic time. */
#define MAX_UNCLOSED_FRAMES 256

static struct error *add_sample(struct speedscope_file *file, struct speedscope_part *part, uint32_t stack,
                                double weight)
{
    struct profile_sample sample = {.weight = weight, .stack = stack, .thread = (uint32_t)file->parts.count};
    part->samples++;
    return sample_sums_add(&file->sums, sample);
}

static inline struct error *open_frame(struct speedscope_file *file, uint32_t frame, uint32_t *stack)
{
    TRY(profile_intern_stack(file->numbered, (struct profile_stack){.caller = *stack, .location = frame}, stack));
    return import_check_tree((size_t)*stack + 1);
}

static uint32_t read_u32(struct json_reader *json)
{
    return (uint32_t)json_read_integer(json, 0, UINT32_MAX);
}

/*
 * Most stacks have come before, and looking one up by its spelling is several times faster than parsing it. 96 bits of
 * a hash stand for the spelling, since fetching its bytes to compare them would double the time.
 */
static struct error *read_stack(struct speedscope_file *file, uint32_t *ret)
{
    struct json_reader *json = &file->source->json;
    struct text array = json_peek_flat_array(json);
    __uint128_t hash = hash_bytes_wide(array.bytes, array.length);
    struct speedscope_spelling spelling = {.check = (uint64_t)(hash >> 64)};
    struct index_probe probe = index_probe(&file->spelling_index, (uint64_t)hash);
    for (uint32_t row; index_next(&file->spelling_index, &probe, &row);) {
        if (file->spellings.items[row].check == spelling.check) {
            json_skip_known(json, array);
            *ret = file->spellings.items[row].stack;
            return NULL;
        }
    }
    for (json_enter_array(json); json_next_element(json);)
        TRY(open_frame(file, read_u32(json), &spelling.stack));
    *ret = spelling.stack;
    if (array.length && file->spellings.count < MAX_SPELLINGS)
        TRY_ALLOC(VECTOR_PUSH(&file->spellings, spelling) &&
                  index_add(&file->spelling_index, (uint64_t)hash, file->spellings.count - 1));
    return NULL;
}

static struct error *read_stacks(struct speedscope_file *file, struct speedscope_part *part)
{
    struct json_reader *json = &file->source->json;
    for (json_enter_array(json); json_next_element(json); part->stacks++) {
        uint32_t stack;
        TRY(read_stack(file, &stack));
        if (json->error)
            break;
        if (part->stacks < file->held_weights.count)
            TRY(add_sample(file, part, stack, file->held_weights.items[part->stacks]));
        else if (!part->weights)
            TRY_ALLOC(VECTOR_PUSH(&file->held_stacks, stack));
    }
    return NULL;
}

static struct error *read_weights(struct speedscope_file *file, struct speedscope_part *part)
{
    struct json_reader *json = &file->source->json;
    for (json_enter_array(json); json_next_element(json); part->weights++) {
        double weight = json_source_amount(file->source);
        if (json->error)
            break;
        if (part->weights < file->held_stacks.count)
            TRY(add_sample(file, part, file->held_stacks.items[part->weights], weight));
        else if (!part->stacks)
            TRY_ALLOC(VECTOR_PUSH(&file->held_weights, weight));
    }
    return NULL;
}

static struct error *read_times(struct speedscope_file *file)
{
    struct json_reader *json = &file->source->json;
    for (json_enter_array(json); json_next_element(json);) {
        uint64_t time_ns = (uint64_t)json_read_integer(json, 0, (int64_t)JSON_MAX_TIME_NS);
        if (!json->error && file->held_times.count < SAMPLE_SUMS_MAX_SINGLE)
            TRY_ALLOC(VECTOR_PUSH(&file->held_times, time_ns));
    }
    return NULL;
}

/* Makes a sample of the frames that have been open since the last event. */
static struct error *move_clock(struct speedscope_file *file, struct speedscope_part *part, double at)
{
    if (!part->is_evented)
        part->first_event = part->last_event = at;
    part->is_evented = true;
    file->early_events += at < part->last_event;
    if (at <= part->last_event)
        return NULL;
    TRY(add_sample(file, part, part->stack ? part->stack : SPEEDSCOPE_GAP, at - part->last_event));
    part->last_event = at;
    return NULL;
}

/* Closes the frames inside it too, as an exception would. */
static void close_frame(struct speedscope_file *file, struct speedscope_part *part, uint32_t frame)
{
    const struct profile_stack *stacks = file->numbered->stacks.items;
    uint32_t stack = part->stack;
    for (size_t inner = 0; stack && inner <= MAX_UNCLOSED_FRAMES; inner++, stack = stacks[stack].caller) {
        if (stacks[stack].location == frame) {
            file->unclosed_frames += inner;
            part->stack = stacks[stack].caller;
            return;
        }
    }
    file->stray_closes++;
}

static struct error *read_event(struct speedscope_file *file, struct speedscope_part *part)
{
    struct json_reader *json = &file->source->json;
    bool has_at = false, has_frame = false, opens = false, closes = false;
    double at = 0;
    uint32_t frame = 0;
    json_enter_object(json);
    for (struct text key; json_next_field(json, &key);) {
        if (json_key_is(key, "at")) {
            at = json_source_amount(file->source);
            has_at = true;
        } else if (json_key_is(key, "frame")) {
            frame = read_u32(json);
            has_frame = true;
        } else if (json_key_is(key, "type")) {
            struct text type = json_read_string(json);
            opens = text_equal(type, text_of("O"));
            closes = text_equal(type, text_of("C"));
        } else {
            json_skip(json);
        }
    }
    if (!has_at || !has_frame || !(opens || closes))
        json_fail(json, "an event needs 'at', 'frame', and a 'type' of O or C");
    if (json->error)
        return NULL;
    TRY(move_clock(file, part, at));
    if (opens)
        return open_frame(file, frame, &part->stack);
    close_frame(file, part, frame);
    return NULL;
}

static struct error *read_events(struct speedscope_file *file, struct speedscope_part *part)
{
    struct json_reader *json = &file->source->json;
    for (json_enter_array(json); json_next_element(json);)
        TRY(read_event(file, part));
    return NULL;
}

static struct error *read_extras(struct speedscope_file *file, struct speedscope_part *part)
{
    struct json_source *source = file->source;
    part->has_extras = true;
    json_enter_object(&source->json);
    for (struct text key; json_next_field(&source->json, &key);) {
        if (json_key_is(key, "metric"))
            TRY(json_source_string(source, &part->metric));
        else if (json_key_is(key, "process"))
            TRY(json_source_string(source, &part->thread.process_name));
        else if (json_key_is(key, "thread"))
            TRY(json_source_string(source, &part->thread.thread_name));
        else if (json_key_is(key, "pid"))
            part->thread.pid = read_u32(&source->json);
        else if (json_key_is(key, "tid"))
            part->thread.tid = read_u32(&source->json);
        else if (json_key_is(key, "times"))
            TRY(read_times(file));
        else
            json_skip(&source->json);
    }
    return NULL;
}

/* Its `type` says no more than whether it has samples or events. */
static struct error *read_part_field(struct speedscope_file *file, struct speedscope_part *part, struct text key)
{
    struct json_source *source = file->source;
    if (json_key_is(key, "samples") || json_key_is(key, "events")) {
        file->recognised = true;
        return json_key_is(key, "samples") ? read_stacks(file, part) : read_events(file, part);
    }
    if (json_key_is(key, "weights"))
        return read_weights(file, part);
    if (json_key_is(key, "name"))
        return json_source_string(source, &part->name);
    if (json_key_is(key, "unit"))
        return json_source_string(source, &part->unit);
    if (json_key_is(key, SPEEDSCOPE_EXTRAS))
        return read_extras(file, part);
    if (json_key_is(key, "startValue")) {
        part->start = json_source_amount(source);
        part->has_start = !source->json.error;
    } else if (json_key_is(key, "endValue")) {
        part->end = json_source_amount(source);
        part->has_end = !source->json.error;
    } else {
        json_skip(&source->json);
    }
    return NULL;
}

/* What is open lasts to the end, unless the events that would have closed it have been lost. */
static struct error *close_all(struct speedscope_file *file, struct speedscope_part *part)
{
    if (!part->stack || file->source->json.error)
        return NULL;
    for (uint32_t stack = part->stack; stack; stack = file->numbered->stacks.items[stack].caller)
        file->unclosed_frames++;
    return part->has_end && part->end > part->last_event ? move_clock(file, part, part->end) : NULL;
}

static struct error *release_held(struct speedscope_file *file, struct speedscope_part *part)
{
    struct profile *profile = file->source->profile;
    for (size_t i = 0; !part->weights && i < file->held_stacks.count; i++)
        TRY(add_sample(file, part, file->held_stacks.items[i], 1));
    part->has_times = !file->sums.summing && file->held_times.count >= part->samples;
    for (size_t i = 0; part->has_times && i < part->samples; i++)
        profile->samples.items[profile->samples.count - part->samples + i].time_ns = file->held_times.items[i];
    file->held_stacks.count = file->held_weights.count = file->held_times.count = 0;
    return NULL;
}

struct error *speedscope_read_part(struct speedscope_file *file)
{
    struct json_reader *json = &file->source->json;
    struct speedscope_part part = {0};
    if (file->parts.count >= MAX_PROFILES)
        return error_new("more than the limit of %d profiles", MAX_PROFILES);
    json_enter_object(json);
    for (struct text key; json_next_field(json, &key);)
        TRY(read_part_field(file, &part, key));
    TRY(close_all(file, &part));
    TRY(release_held(file, &part));
    TRY_ALLOC(VECTOR_PUSH(&file->parts, part));
    return NULL;
}
