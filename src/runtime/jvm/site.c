#include "runtime/jvm/site.h"

#include "abi/frame.h"
#include "base/hash.h"
#include "runtime/jvm/method.h"

enum {
    PC_DESC_LIMIT_BYTES = 32,
    SCOPE_HEAD_LIMIT_BYTES = 15, /* three packed numbers */
};

/* It describes the instructions that end at `pc_offset`. */
struct pc_desc {
    int32_t pc_offset;
    uint32_t scope_offset; /* 0 for none */
};

/* The first that ends after `offset`, from a sorted table. False if that cannot be read. */
static bool find_pc_desc(struct jvm_vm *vm, const struct jvm_blob *blob, int64_t offset, struct pc_desc *ret)
{
    const struct jvm_layout *layout = &vm->layout;
    uint64_t size = layout->pc_desc.bytes;
    *ret = (struct pc_desc){0};
    if (!size || size > PC_DESC_LIMIT_BYTES || blob->pcs_end < blob->pcs_start)
        return false;
    for (uint64_t low = 0, high = (blob->pcs_end - blob->pcs_start) / size; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        uint8_t bytes[PC_DESC_LIMIT_BYTES];
        struct cursor entry = jvm_read_fixed(&vm->reader, blob->serial, blob->pcs_start + middle * size, bytes, size);
        if (cursor_left(&entry) < size)
            return false;
        int32_t pc_offset = (int32_t)jvm_field(entry, layout->pc_desc.pc_offset, 4);
        if (pc_offset > offset) {
            *ret = (struct pc_desc){pc_offset, (uint32_t)jvm_field(entry, layout->pc_desc.scope_offset, 4)};
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return true;
}

/* Each scope begins with its caller's, its method and its bytecode. Fills `calls` from the end; returns the count. */
static size_t read_scopes(struct jvm_vm *vm, const struct jvm_blob *blob, uint32_t offset,
                          struct named_call calls[NAMED_CALL_LIMIT])
{
    bool avoids_zero = jvm_avoids_zero(&vm->layout);
    for (size_t count = 1; count <= NAMED_CALL_LIMIT; count++) {
        uint8_t bytes[SCOPE_HEAD_LIMIT_BYTES];
        struct cursor head = jvm_read_fixed(&vm->reader, blob->serial, blob->scopes + offset, bytes, sizeof(bytes));
        offset = jvm_unpack(&head, avoids_zero);
        uint64_t number = jvm_unpack(&head, avoids_zero), address = 0;
        uint32_t index_plus_one = jvm_unpack(&head, avoids_zero); /* 0 on entry to the method */
        if (head.failed || !number)
            return 0;
        jvm_read_fixed(&vm->reader, blob->serial, blob->metadata + (number - 1) * 8, &address, sizeof(address));
        const struct jvm_method *method = jvm_find_method(vm, address);
        if (!method)
            return 0;
        uint32_t line = jvm_method_line(vm, method, index_plus_one ? index_plus_one - 1 : 0);
        calls[NAMED_CALL_LIMIT - count] = (struct named_call){method->name, method->file, line};
        if (!offset)
            return address == blob->method ? count : 0;
    }
    return 0;
}

static struct jvm_site *copy_site(struct jvm_vm *vm, const struct jvm_blob *blob, uint64_t frame)
{
    uint64_t address = frame_address(frame);
    int64_t offset = (int64_t)(address - blob->code_start);
    struct pc_desc desc;
    if (!find_pc_desc(vm, blob, offset, &desc))
        return NULL;

    /* Unless all code is described, the next record is that of some later call, perhaps in another inlined method. */
    bool is_described = !(frame & FRAME_EXACT) && desc.pc_offset == offset + 1;
    struct named_call calls[NAMED_CALL_LIMIT];
    size_t count = 1;
    if (desc.scope_offset && (is_described || (vm->describes_all_code && address >= blob->body_start))) {
        count = read_scopes(vm, blob, desc.scope_offset, calls);
    } else {
        const struct jvm_method *method = jvm_find_method(vm, blob->method);
        if (!method)
            return NULL;
        calls[NAMED_CALL_LIMIT - 1] = (struct named_call){method->name, method->file};
    }

    struct jvm_site *site = count ? jvm_vm_allocate(vm, sizeof(*site) + count * sizeof(*calls)) : NULL;
    if (!site)
        return NULL;
    site->is_described = is_described;
    site->count = count;
    memcpy(site->calls, calls + NAMED_CALL_LIMIT - count, count * sizeof(*calls));
    return site;
}

const struct jvm_site *jvm_find_site(struct jvm_vm *vm, const struct jvm_blob *blob, uint64_t frame)
{
    uint64_t key = hash_pair(blob->serial, frame);
    struct jvm_site *site = map_get(&vm->sites, key);
    if (site)
        return site;
    site = copy_site(vm, blob, frame);
    return site && map_put(&vm->sites, key, site) ? site : NULL;
}

bool jvm_is_call_described(struct jvm_vm *vm, const struct jvm_blob *blob, uint64_t return_address)
{
    int64_t offset = (int64_t)(return_address - blob->code_start);
    struct pc_desc desc;
    return find_pc_desc(vm, blob, offset - 1, &desc) && desc.pc_offset == offset;
}
