#include "runtime/jvm/layout.h"

#include "object/symbol_table.h"

enum {
    TABLE_ENTRY_LIMIT = 4096, /* HotSpot has fewer than 1,000 fields and 1,500 flags */
    ENTRY_LIMIT_BYTES = 128,
    NAME_BYTES = 48,
};

/* A row without a field is the size of the type. Rows with one place are other names for the same thing. */
struct wanted {
    size_t place;
    const char *type, *field;
    unsigned first_version, last_version; /* in which it is needed; 0 for no bound */
};

#define AT(member) offsetof(struct jvm_layout, member)

static const struct wanted wanted[] = {
    {AT(address.major), "Abstract_VM_Version", "_vm_major_version"},
    {AT(address.minor), "Abstract_VM_Version", "_vm_minor_version"},
    {AT(address.security), "Abstract_VM_Version", "_vm_security_version"},
    {AT(address.heaps), "CodeCache", "_heaps"},
    {AT(address.interpreter), "AbstractInterpreter", "_code"},
    {AT(address.call_stub_return), "StubRoutines", "_call_stub_return_address"},
    {AT(address.flags), "JVMFlag", "flags"},
    {AT(address.flag_count), "JVMFlag", "numFlags"},
    {AT(address.counters), "PerfMemory", "_start"},
    {AT(array.length), "GrowableArrayBase", "_len"},
    {AT(array.data), "GrowableArray<int>", "_data"},
    {AT(heap.memory), "CodeHeap", "_memory"},
    {AT(heap.segment_map), "CodeHeap", "_segmap"},
    {AT(heap.log2_segment), "CodeHeap", "_log2_segment_size"},
    {AT(heap.low), "VirtualSpace", "_low"},
    {AT(heap.high_boundary), "VirtualSpace", "_high_boundary"},
    {AT(heap.block_bytes), "HeapBlock"},
    {AT(heap.block_used), "HeapBlock::Header", "_used"},
    {AT(blob.name), "CodeBlob", "_name"},
    {AT(blob.size), "CodeBlob", "_size"},
    {AT(blob.frame_size), "CodeBlob", "_frame_size"},
    {AT(blob.frame_complete), "CodeBlob", "_frame_complete_offset"},
    {AT(blob.code_begin), "CodeBlob", "_code_begin", 0, 22},
    {AT(blob.code_end), "CodeBlob", "_code_end", 0, 22},
    {AT(blob.code_offset), "CodeBlob", "_code_offset", 23},
    {AT(blob.data_offset), "CodeBlob", "_data_offset"},
    {AT(blob.mutable_data), "CodeBlob", "_mutable_data", 25},
    {AT(blob.relocation_size), "CodeBlob", "_relocation_size", 25},
    {AT(nmethod.bytes), "nmethod"},
    {AT(nmethod.method), "nmethod", "_method"},
    {AT(nmethod.method), "CompiledMethod", "_method"},
    {AT(nmethod.compile_id), "nmethod", "_compile_id"},
    {AT(nmethod.stub_offset), "nmethod", "_stub_offset"},
    {AT(nmethod.original_pc_offset), "nmethod", "_orig_pc_offset"},
    {AT(nmethod.pcs_offset), "nmethod", "_scopes_pcs_offset"},
    {AT(nmethod.metadata_offset), "nmethod", "_metadata_offset", 0, 24},
    {AT(nmethod.scopes_begin), "CompiledMethod", "_scopes_data_begin", 0, 22},
    {AT(nmethod.dependencies_offset), "nmethod", "_dependencies_offset", 0, 22},
    {AT(nmethod.deopt_begin), "CompiledMethod", "_deopt_handler_begin", 0, 22},
    {AT(nmethod.deopt_mh_begin), "CompiledMethod", "_deopt_mh_handler_begin", 0, 22},
    {AT(nmethod.immutable_data), "nmethod", "_immutable_data", 23},
    {AT(nmethod.immutable_size), "nmethod", "_immutable_data_size", 23},
    {AT(nmethod.scopes_offset), "nmethod", "_scopes_data_offset", 23},
    {AT(nmethod.deopt_offset), "nmethod", "_deopt_handler_offset", 23},
    {AT(nmethod.deopt_mh_offset), "nmethod", "_deopt_mh_handler_offset", 23},
    {AT(pc_desc.bytes), "PcDesc"},
    {AT(pc_desc.pc_offset), "PcDesc", "_pc_offset"},
    {AT(pc_desc.scope_offset), "PcDesc", "_scope_decode_offset"},
    {AT(method.constant_part), "Method", "_constMethod"},
    {AT(method.bytes), "ConstMethod"},
    {AT(method.pool), "ConstMethod", "_constants"},
    {AT(method.size_words), "ConstMethod", "_constMethod_size"},
    {AT(method.flags), "ConstMethod", "_flags._flags"},
    {AT(method.flags), "ConstMethod", "_flags"},
    {AT(method.code_size), "ConstMethod", "_code_size"},
    {AT(method.name_index), "ConstMethod", "_name_index"},
    {AT(pool.bytes), "ConstantPool"},
    {AT(pool.holder), "ConstantPool", "_pool_holder"},
    {AT(pool.length), "ConstantPool", "_length"},
    {AT(pool.source_index), "ConstantPool", "_source_file_name_index"},
    {AT(pool.class_name), "Klass", "_name"},
    {AT(symbol.length), "Symbol", "_length"},
    {AT(symbol.body), "Symbol", "_body"},
    {AT(codelet.buffer), "StubQueue", "_stub_buffer"},
    {AT(codelet.end), "StubQueue", "_queue_end"},
    {AT(codelet.size), "InterpreterCodelet", "_size"},
    {AT(codelet.description), "InterpreterCodelet", "_description"},
    {AT(flag.bytes), "JVMFlag"},
    {AT(flag.name), "JVMFlag", "_name"},
    {AT(flag.address), "JVMFlag", "_addr"},
};

static uint64_t *place_of(struct jvm_layout *layout, const struct wanted *row)
{
    return (uint64_t *)(void *)((char *)layout + row->place);
}

bool jvm_is_hotspot(struct elf_file *file)
{
    Elf64_Sym symbol;
    return symbol_find_export(file, "gHotSpotVMStructs", &symbol);
}

static uint64_t find_export(struct elf_file *file, uint64_t bias, const char *name)
{
    Elf64_Sym symbol;
    return symbol_find_export(file, name, &symbol) ? symbol.st_value + bias : 0;
}

static uint64_t find_private(struct elf_file *file, uint64_t bias, const char *name)
{
    Elf64_Sym symbol;
    struct symbol_table table = symbol_table_full(file);
    return symbol_table_find(&table, name, &symbol) ? symbol.st_value + bias : 0;
}

struct jvm_exports jvm_find_exports(struct elf_file *file, uint64_t bias)
{
    return (struct jvm_exports){
        .fields = find_export(file, bias, "gHotSpotVMStructs"),
        .types = find_export(file, bias, "gHotSpotVMTypes"),
        .field_stride = find_export(file, bias, "gHotSpotVMStructEntryArrayStride"),
        .field_type_name = find_export(file, bias, "gHotSpotVMStructEntryTypeNameOffset"),
        .field_name = find_export(file, bias, "gHotSpotVMStructEntryFieldNameOffset"),
        .field_is_static = find_export(file, bias, "gHotSpotVMStructEntryIsStaticOffset"),
        .field_offset = find_export(file, bias, "gHotSpotVMStructEntryOffsetOffset"),
        .field_address = find_export(file, bias, "gHotSpotVMStructEntryAddressOffset"),
        .type_stride = find_export(file, bias, "gHotSpotVMTypeEntryArrayStride"),
        .type_name = find_export(file, bias, "gHotSpotVMTypeEntryTypeNameOffset"),
        .type_size = find_export(file, bias, "gHotSpotVMTypeEntrySizeOffset"),
        .stub_list = find_private(file, bias, "_ZN12StubCodeDesc5_listE"),
        .return_barrier = find_private(file, bias, "_ZN12StubRoutines19_cont_returnBarrierE"),
    };
}

/* The places within an entry. Those of fields are JVM_ABSENT in the table of types. */
struct table {
    uint64_t address, stride, type_name, field_name, is_static, value, static_value;
};

/* The tables and their strings do not change once the JVM has started. */
static const uint64_t table_owner = UINT64_MAX;

static void read_name(struct jvm_reader *reader, uint64_t address, char into[NAME_BYTES])
{
    struct cursor name = jvm_read_fixed(reader, table_owner, address, into, address ? NAME_BYTES - 1 : 0);
    into[cursor_left(&name)] = '\0';
}

static void read_table(struct jvm_reader *reader, struct table table, struct jvm_layout *layout)
{
    for (size_t i = 0; i < TABLE_ENTRY_LIMIT && table.stride <= ENTRY_LIMIT_BYTES; i++) {
        uint8_t bytes[ENTRY_LIMIT_BYTES];
        char type[NAME_BYTES], field[NAME_BYTES];
        struct cursor entry =
            jvm_read_fixed(reader, table_owner, table.address + i * table.stride, bytes, table.stride);
        read_name(reader, jvm_field(entry, table.type_name, 8), type);
        if (!*type)
            return;
        read_name(reader, jvm_field(entry, table.field_name, 8), field);
        uint64_t value = jvm_field(entry, jvm_field(entry, table.is_static, 4) ? table.static_value : table.value, 8);
        for (const struct wanted *row = wanted; row < wanted + ARRAY_SIZE(wanted); row++) {
            if (strcmp(row->type, type) == 0 && strcmp(row->field ? row->field : "", field) == 0)
                *place_of(layout, row) = value;
        }
    }
}

static void read_tables(struct jvm_reader *reader, const struct jvm_exports *exports, struct jvm_layout *layout)
{
    struct table fields = {
        .address = jvm_read_word(reader, exports->fields),
        .stride = jvm_read_word(reader, exports->field_stride),
        .type_name = jvm_read_word(reader, exports->field_type_name),
        .field_name = jvm_read_word(reader, exports->field_name),
        .is_static = jvm_read_word(reader, exports->field_is_static),
        .value = jvm_read_word(reader, exports->field_offset),
        .static_value = jvm_read_word(reader, exports->field_address),
    };
    struct table types = {
        .address = jvm_read_word(reader, exports->types),
        .stride = jvm_read_word(reader, exports->type_stride),
        .type_name = jvm_read_word(reader, exports->type_name),
        .field_name = JVM_ABSENT,
        .is_static = JVM_ABSENT,
        .value = jvm_read_word(reader, exports->type_size),
    };
    memset(reader->lines, 0, sizeof(reader->lines)); /* an earlier try may have seen them half made */
    read_table(reader, fields, layout);
    read_table(reader, types, layout);
}

bool jvm_layout_read(struct jvm_reader *reader, const struct jvm_exports *exports, struct jvm_layout *ret)
{
    *ret = (struct jvm_layout){0};
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
        *place_of(ret, &wanted[i]) = JVM_ABSENT;
    read_tables(reader, exports, ret);
    ret->version = (unsigned)jvm_read_number(reader, ret->address.major, 4);
    ret->minor_version = (unsigned)jvm_read_number(reader, ret->address.minor, 4);
    ret->security_version = (unsigned)jvm_read_number(reader, ret->address.security, 4);

    for (const struct wanted *row = wanted; row < wanted + ARRAY_SIZE(wanted) && !ret->lacking; row++) {
        bool is_needed =
            ret->version >= row->first_version && (!row->last_version || ret->version <= row->last_version);
        if (is_needed && *place_of(ret, row) == JVM_ABSENT)
            ret->lacking = row->field ? row->field : row->type;
    }
    return ret->version != 0;
}

bool jvm_flag_is_set(struct jvm_reader *reader, const struct jvm_layout *layout, const char *name)
{
    uint64_t flags = jvm_read_word(reader, layout->address.flags);
    uint64_t count = jvm_read_word(reader, layout->address.flag_count);
    for (size_t i = 0; i < MIN(count, TABLE_ENTRY_LIMIT); i++) {
        uint8_t bytes[ENTRY_LIMIT_BYTES];
        char found[NAME_BYTES];
        struct cursor flag = jvm_read_fixed(reader, table_owner, flags + i * layout->flag.bytes, bytes, sizeof(bytes));
        read_name(reader, jvm_field(flag, layout->flag.name, 8), found);
        if (strcmp(found, name) == 0)
            return jvm_read_number(reader, jvm_field(flag, layout->flag.address, 8), 1);
    }
    return false;
}
