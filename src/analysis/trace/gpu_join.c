#include "analysis/trace/gpu_join.h"

#include "base/hash.h"

enum {
    MAX_RINGS = 1 << 16, /* xe has one for each of a program's queues */
    MAX_NAME_BYTES = 64,
};

void gpu_join_deinit(struct gpu_join *join)
{
    vector_deinit(&join->trails);
    vector_deinit(&join->releases);
    vector_deinit(&join->aliases);
    vector_deinit(&join->last_handed);
    index_deinit(&join->alias_index);
    index_deinit(&join->ring_index);
    vector_deinit(&join->waits.rows);
    index_deinit(&join->waits.index);
    vector_deinit(&join->flips.rows);
    index_deinit(&join->flips.index);
}

static struct text bounded_name(struct text name)
{
    return name.length ? (struct text){name.bytes, strnlen(name.bytes, MIN(name.length, MAX_NAME_BYTES))} : text_of("");
}

static struct error *add_ring(struct gpu_join *join, struct text name, struct text device, uint32_t *ret)
{
    struct gpu_activity *activity = join->activity;
    if (activity->rings.count == MAX_RINGS)
        return error_new("the trace names more than %d GPU rings", MAX_RINGS);
    *ret = (uint32_t)activity->rings.count;
    TRY_ALLOC(VECTOR_PUSH(&join->last_handed, NO_ROW) && VECTOR_RESERVE(&activity->rings, 1));
    struct gpu_ring *ring = &activity->rings.items[activity->rings.count++];
    *ring = (struct gpu_ring){strndup(name.bytes, name.length), strndup(device.bytes, device.length)};
    TRY_ALLOC(ring->name && ring->device && index_add(&join->ring_index, hash_bytes(name.bytes, name.length), *ret));
    return NULL;
}

struct error *gpu_join_ring(struct gpu_join *join, struct text name, struct text device, uint32_t *ret)
{
    name = bounded_name(name);
    device = bounded_name(device);
    struct index_probe probe = index_probe(&join->ring_index, hash_bytes(name.bytes, name.length));
    while (index_next(&join->ring_index, &probe, ret)) {
        struct gpu_ring *ring = &join->activity->rings.items[*ret];
        if (!text_equal(text_of(ring->name), name))
            continue;
        if (!device.length || text_equal(text_of(ring->device), device))
            return NULL;
        if (!ring->device[0]) {
            char *learned = strndup(device.bytes, device.length);
            TRY_ALLOC(learned);
            free(ring->device);
            ring->device = learned;
            return NULL;
        }
    }
    return add_ring(join, name, device, ret);
}

static uint64_t hash_key(enum gpu_key_space space, struct gpu_key key)
{
    return hash_pair(key.value, (uint64_t)key.ring * GPU_KEY_SPACES + space);
}

static struct gpu_alias *find_alias(const struct gpu_join *join, enum gpu_key_space space, struct gpu_key key)
{
    struct index_probe probe = index_probe(&join->alias_index, hash_key(space, key));
    for (uint32_t row; index_next(&join->alias_index, &probe, &row);) {
        struct gpu_alias *alias = &join->aliases.items[row];
        if (alias->space == space && gpu_key_equal(alias->key, key))
            return alias;
    }
    return NULL;
}

uint32_t gpu_join_find(const struct gpu_join *join, enum gpu_key_space space, struct gpu_key key)
{
    const struct gpu_alias *alias = key.is_set ? find_alias(join, space, key) : NULL;
    return alias ? alias->trail : NO_ROW;
}

static struct error *set_alias(struct gpu_join *join, enum gpu_key_space space, struct gpu_key key, uint32_t trail)
{
    struct gpu_alias *alias = find_alias(join, space, key);
    if (alias) {
        alias->trail = trail;
        return NULL;
    }
    TRY_ALLOC(VECTOR_PUSH(&join->aliases, (struct gpu_alias){key, space, trail}) &&
              index_add(&join->alias_index, hash_key(space, key), join->aliases.count - 1));
    return NULL;
}

static bool repeats_stage(const struct gpu_join *join, const struct gpu_trail *trail, enum gpu_stage stage,
                          uint32_t event)
{
    const struct trace_event *events = join->trace->events.items;
    return trail->events[stage] != NO_EVENT && events[trail->events[stage]].type == events[event].type;
}

static bool continues(const struct gpu_join *join, const struct gpu_trail *trail, uint32_t event,
                      const struct gpu_step *step)
{
    for (size_t space = 0; space < GPU_KEY_SPACES; space++)
        if (step->keys[space].is_set && trail->keys[space].is_set &&
            !gpu_key_equal(step->keys[space], trail->keys[space]))
            return false;
    return step->stage != GPU_SUBMITTED || !repeats_stage(join, trail, GPU_SUBMITTED, event);
}

static struct error *find_trail(struct gpu_join *join, uint32_t event, const struct gpu_step *step, uint32_t *ret)
{
    for (enum gpu_key_space space = 0; space < GPU_KEY_SPACES; space++) {
        *ret = gpu_join_find(join, space, step->keys[space]);
        if (*ret != NO_ROW && continues(join, &join->trails.items[*ret], event, step))
            return NULL;
    }
    *ret = (uint32_t)join->trails.count;
    struct gpu_trail trail = {
        .events = {NO_EVENT, NO_EVENT, NO_EVENT}, .ring = NO_ROW, .previous = NO_ROW, .job = NO_EVENT};
    TRY_ALLOC(VECTOR_PUSH(&join->trails, trail));
    return NULL;
}

struct error *gpu_join_step(struct gpu_join *join, uint32_t event, const struct gpu_step *step)
{
    uint32_t row;
    TRY(find_trail(join, event, step, &row));
    struct gpu_trail *trail = &join->trails.items[row];
    for (enum gpu_key_space space = 0; space < GPU_KEY_SPACES; space++) {
        bool is_freed = space == GPU_KEY_POINTER && step->stage == GPU_ENDED;
        if (step->keys[space].is_set && (is_freed || !trail->keys[space].is_set)) {
            trail->keys[space] = step->keys[space];
            TRY(set_alias(join, space, step->keys[space], is_freed ? NO_ROW : row));
        }
    }
    if (step->ring != NO_ROW && (step->moves || trail->ring == NO_ROW))
        trail->ring = step->ring;

    /* A job is handed over again after it was preempted, or after its GPU was reset. */
    if (step->stage == GPU_HANDED && trail->events[GPU_ENDED] == NO_EVENT)
        trail->was_preempted |= repeats_stage(join, trail, GPU_HANDED, event);
    if (trail->events[step->stage] != NO_EVENT)
        return NULL;
    trail->events[step->stage] = event;
    if (step->stage == GPU_HANDED && trail->ring != NO_ROW) {
        trail->previous = join->last_handed.items[trail->ring];
        join->last_handed.items[trail->ring] = row;
    } else if (step->stage == GPU_ENDED) {
        trail->end_is_loose = step->is_loose;
        TRY_ALLOC(VECTOR_PUSH(&join->releases, (struct gpu_release){event, row, trail->ring}));
    }
    return NULL;
}

struct error *gpu_open_span(struct gpu_open_spans *spans, uint32_t owner, struct gpu_open_span **ret)
{
    uint64_t hash = hash_pair(owner, 0);
    struct index_probe probe = index_probe(&spans->index, hash);
    for (uint32_t row; index_next(&spans->index, &probe, &row);) {
        *ret = &spans->rows.items[row];
        if ((*ret)->owner == owner)
            return NULL;
    }
    TRY_ALLOC(VECTOR_PUSH(&spans->rows, (struct gpu_open_span){.event = NO_EVENT, .owner = owner}) &&
              index_add(&spans->index, hash, spans->rows.count - 1));
    *ret = &spans->rows.items[spans->rows.count - 1];
    return NULL;
}
