#include "unwind/x86_64_trace.h"

#include "base/hash.h"

static const struct cfi_rule unknown = {.kind = CFI_UNDEFINED};

struct cfi_rule x86_trace_add(struct cfi_rule value, int32_t offset)
{
    if (value.kind == CFI_IS && !__builtin_add_overflow(value.offset, offset, &value.offset))
        return value;
    if (value.kind == CFI_AT && !__builtin_add_overflow(value.addend, offset, &value.addend))
        return value;
    return unknown;
}

/* The slots that it uncovers are forgotten: a tail call will fill them again. */
static void move_stack_pointer(struct trace_path *path, struct cfi_rule sp)
{
    struct cfi_rule old = path->registers[X86_RSP];
    path->registers[X86_RSP] = sp;
    path->has_released_stack = sp.kind == CFI_IS && (!x86_trace_is_from(old, sp.base) || sp.offset > old.offset);
    for (size_t i = path->store_count; path->has_released_stack && i-- > 0;)
        if (path->stores[i].address.base == sp.base && path->stores[i].address.offset < sp.offset)
            path->stores[i] = path->stores[--path->store_count];
}

static void set_register(struct trace_path *path, unsigned number, struct cfi_rule value)
{
    if (number == X86_RSP)
        move_stack_pointer(path, value);
    else if (number != X86_NO_REGISTER && !(X86_IMPLICIT_REGISTERS >> number & 1))
        path->registers[number] = value;
}

static void clobber(struct trace_path *path, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        set_register(path, (unsigned)__builtin_ctz(registers), unknown);
}

/* A slot that no store of the path is known to have touched is taken to hold what it held at the start. */
static struct cfi_rule load(const struct trace_path *path, struct cfi_rule address)
{
    if (address.kind != CFI_IS)
        return unknown;
    for (size_t i = 0; i < path->store_count; i++)
        if (x86_trace_equal(path->stores[i].address, address))
            return path->stores[i].value;
    address.kind = CFI_AT;
    return address;
}

/* The value is remembered only if fewer than `room` are. */
static void store(struct trace_path *path, struct cfi_rule address, struct cfi_rule value, size_t room)
{
    if (address.kind != CFI_IS)
        return;
    for (size_t i = 0; i < path->store_count; i++) {
        if (x86_trace_equal(path->stores[i].address, address)) {
            path->stores[i].value = value;
            return;
        }
    }
    if (path->store_count < room)
        path->stores[path->store_count++] = (struct trace_store){address, value};
}

static void pop(struct trace_path *path, unsigned number)
{
    struct cfi_rule sp = path->registers[X86_RSP], value = load(path, sp);
    set_register(path, X86_RSP, x86_trace_add(sp, 8));
    set_register(path, number, value);
}

static void apply(struct trace_path *path, const struct x86_instruction *instruction)
{
    struct cfi_rule address = x86_trace_add(path->registers[instruction->base], instruction->offset);
    struct cfi_rule source = path->registers[instruction->source];
    switch (instruction->effect) {
    case X86_PUSH:
        path->pushed |= (uint32_t)x86_trace_equal(source, x86_trace_initial(instruction->source, 0))
                        << instruction->source;
        set_register(path, X86_RSP, x86_trace_add(path->registers[X86_RSP], -8));
        store(path, path->registers[X86_RSP], source, TRACE_MAX_STORES);
        break;
    case X86_POP:
        pop(path, instruction->target);
        break;
    case X86_LEAVE:
        set_register(path, X86_RSP, path->registers[X86_RBP]);
        pop(path, X86_RBP);
        break;
    case X86_ADDRESS:
        set_register(path, instruction->target, address);
        break;
    case X86_LOAD:
        set_register(path, instruction->target, load(path, address));
        break;
    case X86_STORE:
        /* Registers are mostly saved by pushes, which spills and stores to the heap must not crowd out. */
        store(path, address, source,
              source.kind != CFI_UNDEFINED && x86_trace_is_from(address, path->registers[X86_RSP].base)
                  ? TRACE_MAX_STORES / 2
                  : 0);
        break;
    case X86_CALL:
        clobber(path, 1U << X86_R8 | 1U << X86_R9 | 1U << X86_R10);
        path->has_released_stack = false;
        break;
    case X86_CONSTANT:
        path->table = instruction->destination;
        path->table_register = instruction->target;
        clobber(path, instruction->clobbered);
        break;
    case X86_BRANCH:
        path->has_released_stack = false;
        break;
    default:
        clobber(path, instruction->clobbered);
    }
    path->has_added_table = instruction->effect == X86_ADD && instruction->source == path->table_register;
    path->at += instruction->length;
}

/* A path that finds the queue full is dropped. */
static void enqueue(struct x86_trace *trace, uint64_t at)
{
    if (trace->waiting_count == TRACE_MAX_WAITING)
        return;
    struct trace_path *path = &trace->waiting[(trace->first_waiting + trace->waiting_count++) % TRACE_MAX_WAITING];
    *path = trace->path;
    path->at = at;
}

void x86_trace_begin(struct x86_trace *trace, const struct elf_file *file, uint64_t elf_vaddr)
{
    memset(trace, 0, offsetof(struct x86_trace, waiting));
    memset(trace->visit_slots, 0, sizeof(trace->visit_slots));
    trace->file = file;
    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++) {
        trace->path.registers[number] = unknown;
        set_register(&trace->path, number, x86_trace_initial(number, 0));
    }
    trace->path.has_released_stack = false;
    enqueue(trace, elf_vaddr);
}

/* Marks the path's instruction as seen. False if it already was. */
static bool visit(struct x86_trace *trace)
{
    struct cfi_rule sp = trace->path.registers[X86_RSP];
    size_t slot = hash_pair(trace->path.at, 0) % ARRAY_SIZE(trace->visit_slots);
    for (; trace->visit_slots[slot]; slot = (slot + 1) % ARRAY_SIZE(trace->visit_slots)) {
        size_t position = trace->visit_slots[slot] - 1U;
        if (trace->visits[position].at == trace->path.at) {
            trace->sp_varies |= !x86_trace_equal(trace->visits[position].sp, sp);
            return false;
        }
    }
    trace->visits[trace->steps].at = trace->path.at;
    trace->visits[trace->steps].sp = sp;
    trace->visit_slots[slot] = (uint16_t)++trace->steps;
    return true;
}

static bool fetch(struct x86_trace *trace)
{
    uint64_t at = trace->path.at;
    if (at - trace->code.elf_vaddr >= trace->code.size &&
        (!elf_file_is_code(trace->file, at) || !elf_file_bytes_at(trace->file, at, &trace->code)))
        return false;
    struct cursor code = cursor_of(trace->code.bytes, trace->code.size);
    cursor_bytes(&code, at - trace->code.elf_vaddr);
    return x86_decode(code, at, &trace->instruction);
}

/* A switch jumps through a table of addresses, or of offsets from the table. Its size is unknown, but not tiny. */
static void enqueue_cases(struct x86_trace *trace)
{
    enum {
        FEWEST_CASES = 4
    };
    bool is_relative = trace->path.has_added_table;
    uint64_t table = is_relative ? trace->path.table : trace->instruction.destination;
    struct cursor entries = x86_code_at(trace->file, table);
    for (int i = 0; table && i < FEWEST_CASES && cursor_left(&entries); i++) {
        uint64_t at = is_relative ? table + (uint64_t)(int32_t)cursor_u32(&entries) : cursor_u64(&entries);
        /* A case that cannot happen may point just past the function: at padding, or at the next prologue. */
        struct x86_instruction first;
        if (x86_decode(x86_code_at(trace->file, at), at, &first) && first.effect != X86_PADDING &&
            first.effect != X86_PUSH)
            enqueue(trace, at);
    }
}

static void advance(struct x86_trace *trace)
{
    const struct x86_instruction *instruction = &trace->instruction;
    if (instruction->effect == X86_JUMP && instruction->route == X86_COMPUTED)
        enqueue_cases(trace);
    apply(&trace->path, instruction);
    if (instruction->effect == X86_JUMP && instruction->route == X86_DIRECT) {
        trace->path.at = instruction->destination;
    } else if (instruction->effect == X86_BRANCH) {
        enqueue(trace, instruction->destination);
    } else if (instruction->effect == X86_CALL) {
        /* Paths with fewer calls are surer, so they go first. */
        enqueue(trace, trace->path.at);
        x86_trace_end_path(trace);
    } else if (instruction->effect == X86_JUMP || instruction->effect == X86_RETURN ||
               instruction->effect == X86_TRAP) {
        x86_trace_end_path(trace);
    }
}

bool x86_trace_next(struct x86_trace *trace)
{
    if (trace->is_on_path)
        advance(trace);
    while (trace->steps < TRACE_MAX_STEPS && (trace->is_on_path || trace->waiting_count)) {
        if (!trace->is_on_path) {
            trace->path = trace->waiting[trace->first_waiting++ % TRACE_MAX_WAITING];
            trace->waiting_count--;
        }
        trace->is_on_path = visit(trace) && fetch(trace);
        if (trace->is_on_path)
            return true;
    }
    return false;
}
