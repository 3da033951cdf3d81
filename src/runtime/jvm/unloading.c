#include "runtime/jvm/unloading.h"

/* The format of the counters that jstat reads. */
enum {
    FIRST_ENTRY_AT = 24,
    ENTRY_LIMIT = 1024,
    NAME_BYTES = 32,
};

struct counter_entry {
    uint32_t length, name_offset, vector_length, attributes, data_offset;
};

void jvm_watch_unloading(struct jvm_vm *vm)
{
    struct jvm_reader *reader = &vm->reader;
    uint64_t start = jvm_read_word(reader, vm->layout.address.counters);
    uint64_t address = start + jvm_read_number(reader, start + FIRST_ENTRY_AT, 4);
    struct counter_entry entry;
    for (size_t i = 0; i < ENTRY_LIMIT && jvm_read(reader, address, &entry, sizeof(entry)) && entry.length; i++) {
        char name[NAME_BYTES];
        jvm_read_string(reader, address + entry.name_offset, name, sizeof(name));
        if (strcmp(name, "java.cls.unloadedClasses") == 0) {
            vm->unloading.counter = address + entry.data_offset;
            vm->unloading.count = jvm_read_word(reader, vm->unloading.counter);
            return;
        }
        address += entry.length;
    }
}

uint64_t jvm_poll_unloading(struct jvm_vm *vm)
{
    uint64_t count = vm->unloading.count;
    if (vm->unloading.counter)
        jvm_read(&vm->reader, vm->unloading.counter, &count, sizeof(count));
    vm->unloading.polled_ns = jvm_now_ns(&vm->reader);
    if (count != vm->unloading.count)
        vm->unloading.noticed_ns = vm->unloading.polled_ns;
    vm->unloading.count = count;
    return vm->unloading.noticed_ns;
}
