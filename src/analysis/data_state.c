#include "analysis/data_state.h"

#include "base/search.h"

enum {
    ORIGINS_PER_OPERATION = 2 * DATA_MAX_STEPS + 1, /* the first is for the result of a call, or an aligned stack */
    MAX_ALIAS_DISTANCE = 4096,                      /* more is the address of a global variable, with an index */
};

static uint32_t origin_of(uint32_t index)
{
    return (index + 1) * ORIGINS_PER_OPERATION;
}

void data_state_init(struct data_state *state)
{
    for (size_t i = 0; i < DATA_REGISTER_COUNT; i++)
        state->registers[i] = VALUE_UNKNOWN;
    state->slot_count = 0;
    state->is_pushing = false;
}

static const struct data_slot *find_slot(const struct data_state *state, uint32_t origin, int64_t offset)
{
    for (size_t i = 0; i < state->slot_count; i++) {
        if (state->slots[i].origin == origin && state->slots[i].offset == offset)
            return &state->slots[i];
    }
    return NULL;
}

static void drop_slot(struct data_state *state, size_t index)
{
    memmove(&state->slots[index], &state->slots[index + 1], (--state->slot_count - index) * sizeof(*state->slots));
}

static bool join_value(struct data_value *value, struct data_value other)
{
    struct data_value before = *value;
    *value = data_value_join(before, other);
    return !data_value_equal(before, *value);
}

bool data_state_join(struct data_state *state, const struct data_state *other)
{
    bool has_changed = other->is_pushing && !state->is_pushing;
    state->is_pushing |= other->is_pushing;
    for (size_t i = 0; i < DATA_REGISTER_COUNT; i++)
        has_changed |= join_value(&state->registers[i], other->registers[i]);
    for (size_t i = state->slot_count; i-- > 0;) {
        const struct data_slot *twin = find_slot(other, state->slots[i].origin, state->slots[i].offset);
        has_changed |= !twin || join_value(&state->slots[i].value, twin->value);
        if (!twin)
            drop_slot(state, i);
    }
    return has_changed;
}

void data_state_find_strides(struct data_state *state, const struct data_state *earlier)
{
    for (size_t i = 0; i < DATA_REGISTER_COUNT; i++) {
        struct data_value *value = &state->registers[i], before = earlier->registers[i];
        if (value->kind == VALUE_OBJECT && before.kind == VALUE_OBJECT && data_type_equal(value->type, before.type))
            *value = data_value_join(before, *value);
    }
}

static struct data_value read_register(const struct data_state *state, uint8_t number)
{
    if (number < DATA_REGISTER_COUNT)
        return state->registers[number];
    return (struct data_value){number == DATA_FILE_BASE ? VALUE_FILE : VALUE_NUMBER};
}

static struct data_value moved(struct data_value value, int64_t distance)
{
    return data_value_add(value, (struct data_value){.offset = distance});
}

static struct data_value evaluate(const struct data_state *state, struct data_sum sum)
{
    struct data_value base = read_register(state, sum.base), index = read_register(state, sum.index);
    /* A pointer less an unknown may be a distance, by which a compiler walks two arrays with one register. */
    if (sum.scale == -1 && base.kind != VALUE_NUMBER && index.kind == VALUE_NUMBER &&
        data_value_fold(index).stride == 1)
        return (struct data_value){VALUE_LOST};
    return moved(data_value_add(base, data_value_scale(index, sum.scale)), sum.displacement);
}

/* Of variables that overlap, the largest. */
static bool find_resident(const struct data_state *state, struct data_context *context, uint32_t index,
                          struct data_value address, struct data_reach *ret)
{
    const struct data_code *code = context->code;
    *ret = (struct data_reach){0};
    for (size_t i = VECTOR_COUNT_UP_TO(&code->residents, operation, index);
         i-- > 0 && code->residents.items[i].operation == index && data_binary_spend(context->binary, 1);) {
        const struct data_place *place = code->residents.items[i].place;
        struct data_value base =
            place->base == PLACE_BASE_CFA ? (struct data_value){VALUE_STACK} : state->registers[place->base];
        if (place->base == context->binary->machine->stack_register && state->is_pushing)
            continue;
        uint64_t offset = (uint64_t)(address.offset - base.offset - place->offset);
        if (base.kind == VALUE_STACK && base.origin == address.origin && !base.stride && offset < place->piece_bytes &&
            (!ret->type || place->type->size > ret->type->size))
            *ret = (struct data_reach){place->type, (int64_t)(place->piece_offset + offset), address.stride, place,
                                       address.descends};
    }
    return ret->type != NULL;
}

static enum data_miss find_reach(const struct data_state *state, struct data_context *context, uint32_t index,
                                 struct data_value address, struct data_reach *ret)
{
    if (address.kind == VALUE_OBJECT) {
        *ret = data_value_reach(address);
        return MISS_NONE;
    }
    if (address.kind == VALUE_LOST)
        return MISS_CONFLICT;
    if (address.kind == VALUE_STACK)
        return find_resident(state, context, index, address, ret) ? MISS_NONE : MISS_STACK;
    /* Where a program cannot be moved, addresses are plain numbers. */
    const struct elf_file *file = context->binary->file;
    uint64_t elf_vaddr = (uint64_t)address.offset;
    if (address.kind == VALUE_NUMBER && (elf_file_header(file)->e_type != ET_EXEC || elf_vaddr < MAX_ALIAS_DISTANCE))
        return MISS_UNTYPED;
    const struct data_place *global = dwarf_data_global(context->binary->data, elf_vaddr);
    if (!global)
        return address.kind == VALUE_FILE ? MISS_GLOBAL : MISS_UNTYPED;
    address = data_value_fold(address);
    *ret = (struct data_reach){global->type, (int64_t)global->piece_offset + address.offset - global->offset,
                               address.stride, global, address.descends};
    return MISS_NONE;
}

enum data_miss data_state_operand(const struct data_state *state, struct data_context *context, uint32_t index,
                                  struct data_reach *ret)
{
    return find_reach(state, context, index, evaluate(state, context->code->operations.items[index].address), ret);
}

static void learn(struct data_context *context, uint32_t origin, struct data_value object)
{
    uint32_t index = origin / ORIGINS_PER_OPERATION - 1;
    if (origin % ORIGINS_PER_OPERATION || context->uses_lessons)
        return;
    struct data_lesson *lesson = &context->lessons[index];
    struct data_value known = lesson->value;
    context->has_lessons = true;
    if (known.type && data_reach_starts((struct data_reach){known.type, known.offset - object.offset}, object.type))
        return;
    if (known.type && !data_reach_starts((struct data_reach){object.type, object.offset - known.offset}, known.type))
        lesson->is_contradicted = true;
    lesson->value = object;
}

/* `number` has turned out to be `object`, so all that was derived from the same unknown has a type too. */
static void type_aliases(struct data_state *state, struct data_context *context, struct data_value number,
                         struct data_value object)
{
    if (number.kind != VALUE_NUMBER || number.scale != 1 || number.stride % object.type->size ||
        llabs(number.offset) >= MAX_ALIAS_DISTANCE || data_type_is_byte(object.type))
        return;
    object.offset -= number.offset;
    object.stride = number.stride;
    learn(context, number.origin, object);
    for (size_t i = 0; i < DATA_REGISTER_COUNT + state->slot_count; i++) {
        struct data_value *alias =
            i < DATA_REGISTER_COUNT ? &state->registers[i] : &state->slots[i - DATA_REGISTER_COUNT].value;
        if (alias->kind == VALUE_NUMBER && alias->origin == number.origin && alias->scale == 1)
            *alias = data_value_add(object, (struct data_value){.offset = alias->offset, .stride = alias->stride});
    }
}

/* Whether the register already says as much as the hint, or more: a structure around it, or a variable. */
static bool outranks_hint(const struct data_state *state, struct data_context *context, const struct data_hint *hint)
{
    struct data_value value = state->registers[hint->base];
    struct data_reach reach;
    if (value.kind == VALUE_STACK && (hint->addend || data_type_is_byte(hint->type)))
        return true;
    if (find_reach(state, context, hint->operation, moved(value, hint->addend), &reach) != MISS_NONE)
        return false;
    if (data_type_is_byte(hint->type) ? data_reach_is_definite(reach) : data_reach_starts(reach, hint->type))
        return true;
    /* What is worked out from a register takes its place only if it is a structure around it. */
    return hint->addend && value.kind == VALUE_OBJECT && data_reach_is_definite(data_value_reach(value)) &&
           !data_reach_starts((struct data_reach){hint->type, -hint->addend - value.offset}, value.type);
}

static void assume_hint(struct data_state *state, struct data_context *context, const struct data_hint *hint)
{
    struct data_value *value = &state->registers[hint->base];
    struct data_value object = {VALUE_OBJECT, .type = hint->type, .offset = -hint->addend};
    if (!hint->type) {
        *value = (struct data_value){VALUE_LOST};
    } else if (value->kind == VALUE_OBJECT && data_type_equal(value->type, hint->type) &&
               (value->offset + hint->addend) % (int64_t)hint->type->size == 0) {
        /* Having moved by whole objects, it is in an array. */
        bool keeps_step = value->stride % hint->type->size == 0;
        object.stride = keeps_step ? value->stride : 0;
        if (hint->addend && keeps_step)
            object.offset = value->offset;
        if (!object.stride && value->offset != -hint->addend)
            object.stride = hint->type->size;
        *value = object;
    } else if (!outranks_hint(state, context, hint)) {
        struct data_value before = *value;
        *value = object;
        type_aliases(state, context, before, object);
    }
}

void data_state_assume(struct data_state *state, struct data_context *context, uint32_t index)
{
    for (uint32_t i = context->code->first_hints[index]; i < context->code->first_hints[index + 1]; i++) {
        const struct data_hint *hint = &context->code->hints.items[i];
        const struct data_type *known = state->registers[hint->base].type;
        if (data_binary_spend(context->binary, 1 + (known ? known->nesting : 0)))
            assume_hint(state, context, hint);
    }
}

static const struct data_type *target_at(const struct data_state *state, struct data_context *context, uint32_t index,
                                         struct data_value address)
{
    struct data_reach reach;
    return find_reach(state, context, index, address, &reach) == MISS_NONE ? data_reach_target(reach) : NULL;
}

static struct data_value load(const struct data_state *state, struct data_context *context, uint32_t index,
                              struct data_value address)
{
    const struct data_type *target = target_at(state, context, index, address);
    if (target)
        return (struct data_value){VALUE_OBJECT, .type = target};
    const struct data_slot *slot =
        address.kind == VALUE_STACK && !address.stride ? find_slot(state, address.origin, address.offset) : NULL;
    return slot ? slot->value : VALUE_UNKNOWN;
}

static void overwrite_slots(struct data_state *state, struct data_value address, int64_t bytes)
{
    for (size_t i = address.kind == VALUE_STACK ? state->slot_count : 0; i-- > 0;) {
        int64_t distance = state->slots[i].offset - address.offset;
        if (state->slots[i].origin == address.origin && distance > -(int64_t)sizeof(uint64_t) && distance < bytes)
            drop_slot(state, i);
    }
}

static void store(struct data_state *state, struct data_context *context, uint32_t index, const struct data_step *step)
{
    struct data_value address = evaluate(state, step->sum), value = state->registers[step->target];
    if (value.kind == VALUE_NUMBER && value.origin && !value.offset && !value.stride) {
        const struct data_type *target = target_at(state, context, index, address);
        if (target)
            type_aliases(state, context, value, (struct data_value){VALUE_OBJECT, .type = target});
    }
    if (address.kind != VALUE_STACK || address.stride)
        return;
    overwrite_slots(state, address, sizeof(uint64_t));
    if (state->slot_count == DATA_MAX_SLOTS)
        drop_slot(state, 0);
    state->slots[state->slot_count++] =
        (struct data_slot){address.origin, address.offset, state->registers[step->target]};
}

static void give_origin(struct data_state *state, uint8_t number, uint32_t origin)
{
    struct data_value *value = number < DATA_REGISTER_COUNT ? &state->registers[number] : NULL;
    if (value && value->kind == VALUE_NUMBER && !value->origin && value->stride)
        *value = (struct data_value){VALUE_NUMBER, value->descends, origin, .scale = (int64_t)value->stride,
                                     .offset = value->offset};
}

static struct data_value mask(struct data_value value, int64_t bits, bool is_stack_pointer, uint32_t index)
{
    if (is_stack_pointer)
        return (struct data_value){VALUE_STACK, .origin = origin_of(index)};
    uint64_t lowest = (uint64_t)bits & -(uint64_t)bits;
    return data_value_scale(VALUE_UNKNOWN, value.kind == VALUE_NUMBER ? (int64_t)lowest : 1);
}

static struct data_value compute(const struct data_state *state, struct data_context *context, uint32_t index,
                                 const struct data_step *step)
{
    struct data_value base = read_register(state, step->sum.base), other = read_register(state, step->sum.index);
    switch (step->kind) {
    case DATA_LOAD:
        return load(state, context, index, evaluate(state, step->sum));
    case DATA_SELECT:
        return data_value_join(base, other);
    case DATA_MULTIPLY:
        return data_value_multiply(base, other);
    case DATA_MASK:
        return mask(base, step->sum.displacement, step->target == context->binary->machine->stack_register, index);
    default:
        return evaluate(state, step->sum);
    }
}

static struct data_value result_of(struct data_context *context, uint32_t index)
{
    uint64_t callee = context->code->operations.items[index].target_elf_vaddr;
    const struct data_lesson *lesson = &context->lessons[index];
    if (context->uses_lessons && lesson->value.type && !lesson->is_contradicted)
        return lesson->value;
    const struct data_type *type = callee ? dwarf_data_result(context->binary->data, callee) : NULL;
    const struct data_type *target =
        type && type->kind == DATA_POINTER ? data_reach_target((struct data_reach){type}) : NULL;
    if (target && !data_type_is_byte(target))
        return (struct data_value){VALUE_OBJECT, .type = target};
    return (struct data_value){VALUE_NUMBER, .origin = origin_of(index), .scale = 1};
}

static void clobber(struct data_state *state, uint64_t registers)
{
    for (size_t i = 0; i < DATA_REGISTER_COUNT; i++) {
        if (registers >> i & 1)
            state->registers[i] = VALUE_UNKNOWN;
    }
}

static void call(struct data_state *state, struct data_context *context, uint32_t index)
{
    const struct data_machine *machine = context->binary->machine;
    clobber(state, machine->call_clobbered);
    state->is_pushing = false;
    state->registers[machine->result_register] = result_of(context, index);
    /* The callee may have been given a slot's address. It can change a value, though hardly a type. */
    for (size_t i = state->slot_count; i-- > 0;) {
        struct data_value value = state->slots[i].value;
        if (data_value_is_constant(value) || value.kind == VALUE_FILE || value.kind == VALUE_STACK)
            drop_slot(state, i);
    }
}

void data_state_step(struct data_state *state, struct data_context *context, uint32_t index)
{
    const struct data_operation *operation = &context->code->operations.items[index];
    if (operation->operand == OPERAND_PLAIN && operation->writes)
        overwrite_slots(state, evaluate(state, operation->address), operation->bytes);
    for (uint32_t i = 0; i < operation->step_count; i++) {
        const struct data_step *step = &operation->steps[i];
        if (step->kind == DATA_STORE) {
            give_origin(state, step->target, origin_of(index) + 2 * i + 1);
            store(state, context, index, step);
            continue;
        }
        if (step->kind == DATA_SET) {
            give_origin(state, step->sum.base, origin_of(index) + 2 * i + 1);
            give_origin(state, step->sum.index, origin_of(index) + 2 * i + 2);
        }
        struct data_value value = compute(state, context, index, step);
        if (step->target == context->binary->machine->stack_register)
            state->is_pushing = context->binary->machine->pushes_arguments && operation->operand != OPERAND_NONE;
        state->registers[step->target] = step->is_narrow && value.kind != VALUE_NUMBER ? VALUE_UNKNOWN : value;
    }
    clobber(state, operation->clobbered | (uint64_t)1 << DATA_SCRATCH);
    if (operation->control == CONTROL_CALL)
        call(state, context, index);
}
