#include "runtime/jvm/routine.h"

#include "base/search.h"
#include "runtime/jvm/x86_64_ahead.h"

enum {
    ROUTINE_LIMIT = 2048,  /* there are some 300 of each kind */
    PROLOGUE_BYTES = 1024, /* of an entry */
};

/* HotSpot's StubCodeDesc, which its tables do not describe. */
struct stub_desc {
    uint64_t next, group, name, start, end;
};

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct jvm_routine *)left)->start, ((const struct jvm_routine *)right)->start);
}

static const struct jvm_routine *find_routine(const struct jvm_routines *routines, uint64_t address)
{
    size_t count = VECTOR_COUNT_UP_TO(&routines->sorted, start, address);
    return count && address < routines->sorted.items[count - 1].end ? &routines->sorted.items[count - 1] : NULL;
}

static void read_stubs(struct jvm_vm *vm, uint64_t newest)
{
    vm->stubs.sorted.count = 0;
    vm->stubs.source = newest;
    struct stub_desc desc = {.next = newest};
    for (size_t i = 0; i < ROUTINE_LIMIT && desc.next && jvm_read(&vm->reader, desc.next, &desc, sizeof(desc)); i++) {
        struct jvm_routine stub = {desc.start, desc.end};
        jvm_read_string(&vm->reader, desc.name, stub.name, sizeof(stub.name));
        if (*stub.name && stub.start < stub.end && !VECTOR_PUSH(&vm->stubs.sorted, stub))
            break;
    }
    VECTOR_SORT(&vm->stubs.sorted, compare_starts);
}

const struct jvm_routine *jvm_find_stub(struct jvm_vm *vm, uint64_t address)
{
    const struct jvm_routine *stub = find_routine(&vm->stubs, address);
    if (stub || !vm->exports.stub_list)
        return stub;
    /* The stubs that compilers use are made later than the others. */
    uint64_t newest = jvm_read_word(&vm->reader, vm->exports.stub_list);
    if (newest && newest != vm->stubs.source)
        read_stubs(vm, newest);
    return find_routine(&vm->stubs, address);
}

static uint64_t find_link(struct jvm_vm *vm, const struct jvm_routine *entry)
{
    uint8_t code[PROLOGUE_BYTES];
    size_t size = jvm_read_some(&vm->reader, entry->start, code, MIN(entry->end - entry->start, sizeof(code)));
    const uint8_t *link = memmem(code, size, JVM_LINK_CODE, JVM_LINK_BYTES);
    return link ? entry->start + (uint64_t)(link - code) : 0;
}

/* The interpreter is a row of codelets, each with its size and a description. It is whole before it first runs. */
static void read_entries(struct jvm_vm *vm)
{
    const struct jvm_layout *layout = &vm->layout;
    struct jvm_reader *reader = &vm->reader;
    uint64_t queue = vm->entries.source = jvm_read_word(reader, layout->address.interpreter);
    uint64_t start = jvm_read_word(reader, queue + layout->codelet.buffer);
    uint64_t end = start + jvm_read_number(reader, queue + layout->codelet.end, 4);
    for (size_t i = 0; i < ROUTINE_LIMIT && start < end; i++) {
        struct jvm_routine entry = {start, start + jvm_read_number(reader, start + layout->codelet.size, 4)};
        if (entry.end <= start)
            return;
        uint64_t description = jvm_read_word(reader, start + layout->codelet.description);
        jvm_read_string(reader, description, entry.name, sizeof(entry.name));
        if (strstr(entry.name, "method entry point")) {
            entry.link_address = find_link(vm, &entry);
            if (!VECTOR_PUSH(&vm->entries.sorted, entry))
                return;
        }
        start = entry.end;
    }
}

const struct jvm_routine *jvm_find_entry(struct jvm_vm *vm, uint64_t address)
{
    if (!vm->entries.source)
        read_entries(vm);
    return find_routine(&vm->entries, address);
}
