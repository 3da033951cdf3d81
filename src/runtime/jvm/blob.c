#include "runtime/jvm/blob.h"

#include "base/hash.h"
#include "base/search.h"

enum {
    HEADER_LIMIT_BYTES = 512,
    SEGMENT_WINDOW_BYTES = 1024,
    SEGMENT_WINDOW_LIMIT = 64, /* 4 MiB of code in the smallest segments */
    SEGMENT_FREE = 0xff,
    FRAME_LIMIT_WORDS = 1 << 20,
};

bool jvm_find_heaps(struct jvm_vm *vm)
{
    const struct jvm_layout *layout = &vm->layout;
    struct jvm_reader *reader = &vm->reader;
    uint64_t array = jvm_read_word(reader, layout->address.heaps);
    uint64_t count = jvm_read_number(reader, array + layout->array.length, 4);
    uint64_t items = jvm_read_word(reader, array + layout->array.data);
    vm->call_stub_return = jvm_read_word(reader, layout->address.call_stub_return);
    if (!vm->call_stub_return || count > JVM_HEAP_LIMIT)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint64_t heap = jvm_read_word(reader, items + i * 8);
        vm->heaps[i] = (struct jvm_heap){
            .start = jvm_read_word(reader, heap + layout->heap.memory + layout->heap.low),
            .end = jvm_read_word(reader, heap + layout->heap.memory + layout->heap.high_boundary),
            .segment_map = jvm_read_word(reader, heap + layout->heap.segment_map + layout->heap.low),
            .log2_segment = jvm_read_number(reader, heap + layout->heap.log2_segment, 4) % 32,
        };
    }
    vm->heap_count = count;
    return count > 0;
}

const struct jvm_heap *jvm_heap_of(const struct jvm_vm *vm, uint64_t address)
{
    for (const struct jvm_heap *heap = vm->heaps; heap < vm->heaps + vm->heap_count; heap++) {
        if (address >= heap->start && address < heap->end)
            return heap;
    }
    return NULL;
}

/* The map has a byte for each segment: how far to go back towards the first of its block. Returns 0 if it is free. */
static uint64_t find_block(struct jvm_vm *vm, const struct jvm_heap *heap, uint64_t address)
{
    uint64_t segment = (address - heap->start) >> heap->log2_segment;
    for (size_t i = 0; i < SEGMENT_WINDOW_LIMIT; i++) {
        uint8_t window[SEGMENT_WINDOW_BYTES];
        uint64_t first = segment - MIN(segment, sizeof(window) - 1);
        if (!jvm_read(&vm->reader, heap->segment_map + first, window, segment - first + 1))
            return 0;
        while (segment >= first) {
            uint8_t hop = window[segment - first];
            if (hop == SEGMENT_FREE || hop > segment)
                return 0;
            if (!hop)
                return heap->start + (segment << heap->log2_segment);
            segment -= hop;
        }
    }
    return 0;
}

/* The cursor is empty unless a blob that is in use starts there. */
static struct cursor read_header(struct jvm_vm *vm, uint64_t start, uint8_t into[HEADER_LIMIT_BYTES])
{
    const struct jvm_layout *layout = &vm->layout;
    uint64_t before = layout->heap.block_bytes, size = before + layout->nmethod.bytes;
    if (size > HEADER_LIMIT_BYTES)
        return (struct cursor){0};
    /* The last blob of a heap can be smaller than the header of a method. */
    struct cursor block = cursor_of(into, jvm_read_some(&vm->reader, start - before, into, size));
    bool is_used = jvm_field(block, layout->heap.block_used, 1);
    return is_used && cursor_bytes(&block, before) ? block : (struct cursor){0};
}

/* No two compilations have the same number. */
static uint64_t fingerprint_of(const struct jvm_layout *layout, enum jvm_blob_kind kind, struct cursor header)
{
    uint64_t hash = hash_pair(jvm_field(header, layout->blob.name, 8), jvm_field(header, layout->blob.size, 4));
    if (kind != JVM_BLOB_METHOD)
        return hash;
    hash = hash_pair(hash, jvm_field(header, layout->nmethod.compile_id, 4));
    return hash_pair(hash, jvm_field(header, layout->nmethod.method, 8));
}

static enum jvm_blob_kind kind_of(const char *name)
{
    if (strcmp(name, "nmethod") == 0 || strcmp(name, "native nmethod") == 0)
        return JVM_BLOB_METHOD;
    if (strcmp(name, "Interpreter") == 0)
        return JVM_BLOB_INTERPRETER;
    return string_starts_with(name, "I2C/C2I") ? JVM_BLOB_ADAPTERS : JVM_BLOB_STUBS;
}

/* Up to JDK 22, all of a method's tables follow its code. */
static void parse_attached_tables(const struct jvm_layout *layout, struct cursor header, struct jvm_blob *blob)
{
    blob->pcs_start = blob->start + jvm_field(header, layout->nmethod.pcs_offset, 4);
    blob->pcs_end = blob->start + jvm_field(header, layout->nmethod.dependencies_offset, 4);
    blob->scopes = jvm_field(header, layout->nmethod.scopes_begin, 8);
    blob->metadata = blob->start + jvm_field(header, layout->nmethod.metadata_offset, 4);
    blob->deopt_handlers[0] = jvm_field(header, layout->nmethod.deopt_begin, 8);
    blob->deopt_handlers[1] = jvm_field(header, layout->nmethod.deopt_mh_begin, 8);
}

static void parse_separate_tables(const struct jvm_layout *layout, struct cursor header, struct jvm_blob *blob)
{
    uint64_t data = jvm_field(header, layout->nmethod.immutable_data, 8);
    blob->pcs_start = data + jvm_field(header, layout->nmethod.pcs_offset, 4);
    blob->scopes = data + jvm_field(header, layout->nmethod.scopes_offset, 4);
    blob->pcs_end =
        blob->scopes >= blob->pcs_start ? blob->scopes : data + jvm_field(header, layout->nmethod.immutable_size, 4);
    if (layout->version >= 25)
        blob->metadata =
            jvm_field(header, layout->blob.mutable_data, 8) + jvm_field(header, layout->blob.relocation_size, 4);
    else
        blob->metadata = blob->code_end + jvm_field(header, layout->nmethod.metadata_offset, 2);
    blob->deopt_handlers[0] = blob->start + jvm_field(header, layout->nmethod.deopt_offset, 4);
    blob->deopt_handlers[1] = blob->start + jvm_field(header, layout->nmethod.deopt_mh_offset, 4);
}

static bool parse_blob(struct jvm_vm *vm, struct cursor header, struct jvm_blob *blob)
{
    const struct jvm_layout *layout = &vm->layout;
    bool has_offsets = layout->version >= 23;
    blob->end = blob->start + jvm_field(header, layout->blob.size, 4);
    blob->code_start = has_offsets ? blob->start + jvm_field(header, layout->blob.code_offset, 4)
                                   : jvm_field(header, layout->blob.code_begin, 8);
    blob->code_end = has_offsets ? blob->start + jvm_field(header, layout->blob.data_offset, 4)
                                 : jvm_field(header, layout->blob.code_end, 8);
    uint64_t frame_words = jvm_field(header, layout->blob.frame_size, 4);
    blob->frame_bytes = frame_words < FRAME_LIMIT_WORDS ? frame_words * 8 : 0;
    int16_t body_offset = (int16_t)jvm_field(header, layout->blob.frame_complete, 2);
    blob->body_start = body_offset > 0 ? blob->code_start + (uint64_t)body_offset : 0;

    jvm_read_string(&vm->reader, jvm_field(header, layout->blob.name, 8), blob->name, sizeof(blob->name));
    blob->kind = kind_of(blob->name);
    blob->fingerprint = fingerprint_of(layout, blob->kind, header);
    if (blob->kind == JVM_BLOB_METHOD) {
        blob->method = jvm_field(header, layout->nmethod.method, 8);
        blob->stubs_start = blob->start + jvm_field(header, layout->nmethod.stub_offset, 4);
        blob->original_pc_offset = jvm_field(header, layout->nmethod.original_pc_offset, 4);
        (has_offsets ? parse_separate_tables : parse_attached_tables)(layout, header, blob);
    }
    return *blob->name && blob->start < blob->code_start && blob->code_start < blob->code_end &&
           blob->code_end <= blob->end;
}

/* Takes the place of the blobs that it overlaps. */
static bool insert_blob(struct jvm_vm *vm, struct jvm_blob *blob)
{
    if (!VECTOR_RESERVE(&vm->blobs, 1))
        return false;
    struct jvm_blob_place *places = vm->blobs.items;
    size_t after = VECTOR_COUNT_UP_TO(&vm->blobs, start, blob->end - 1), first = after;
    while (first && places[first - 1].blob->end > blob->start)
        first--;
    blob->doubtful_until_ns = first < after ? blob->checked_ns : vm->unloading.noticed_ns;
    memmove(places + first + 1, places + after, (vm->blobs.count - after) * sizeof(*places));
    places[first] = (struct jvm_blob_place){blob->start, blob};
    vm->blobs.count = vm->blobs.count + 1 - (after - first);
    return true;
}

static struct jvm_blob *copy_blob(struct jvm_vm *vm, uint64_t address)
{
    const struct jvm_heap *heap = jvm_heap_of(vm, address);
    struct jvm_blob parsed = {.checked_ns = jvm_now_ns(&vm->reader), .serial = ++vm->last_serial};
    uint64_t block = heap ? find_block(vm, heap, address) : 0;
    uint8_t bytes[HEADER_LIMIT_BYTES];
    parsed.start = block + vm->layout.heap.block_bytes;
    if (!block || !parse_blob(vm, read_header(vm, parsed.start, bytes), &parsed) || parsed.end <= address)
        return NULL;
    struct jvm_blob *blob = jvm_vm_allocate(vm, sizeof(*blob));
    if (!blob)
        return NULL;
    *blob = parsed;
    return insert_blob(vm, blob) ? blob : NULL;
}

static bool is_current(struct jvm_vm *vm, struct jvm_blob *blob)
{
    if (blob->checked_ns >= vm->reader.sample_ns)
        return true;
    uint64_t now_ns = jvm_now_ns(&vm->reader);
    uint8_t bytes[HEADER_LIMIT_BYTES];
    struct cursor header = read_header(vm, blob->start, bytes);
    if (!vm->reader.is_gone && fingerprint_of(&vm->layout, blob->kind, header) != blob->fingerprint)
        return false;
    blob->checked_ns = now_ns;
    return true;
}

const struct jvm_blob *jvm_find_blob(struct jvm_vm *vm, uint64_t address)
{
    size_t count = VECTOR_COUNT_UP_TO(&vm->blobs, start, address);
    struct jvm_blob *blob = count ? vm->blobs.items[count - 1].blob : NULL;
    if (!blob || address >= blob->end || !is_current(vm, blob))
        blob = copy_blob(vm, address);
    return blob && address >= blob->code_start && address < blob->code_end ? blob : NULL;
}
