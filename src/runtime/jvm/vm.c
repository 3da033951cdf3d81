#include "runtime/jvm/vm.h"

/* Far more than any real stack needs between two chances to forget. */
#define COPIED_LIMIT_BYTES (64 * MIB)

void *jvm_vm_allocate(struct jvm_vm *vm, size_t size)
{
    if (vm->copied_bytes + size > COPIED_LIMIT_BYTES)
        return NULL;
    AUTO_FREE void *copy = calloc(1, size);
    if (!copy || !VECTOR_PUSH(&vm->copies, copy))
        return NULL;
    vm->copied_bytes += size;
    return TAKE(copy);
}

void jvm_vm_forget(struct jvm_vm *vm)
{
    VECTOR_EACH(copy, &vm->copies)
        free(*copy);
    vector_deinit(&vm->copies);
    vector_deinit(&vm->blobs);
    map_deinit(&vm->methods);
    map_deinit(&vm->sites);
    vm->methods = vm->sites = (struct map){0};
    vm->copied_bytes = 0;
}

void jvm_vm_deinit(struct jvm_vm *vm)
{
    jvm_vm_forget(vm);
    vector_deinit(&vm->stubs.sorted);
    vector_deinit(&vm->entries.sorted);
}
