/* Where HotSpot keeps things, from the tables that it exports for debuggers (vmStructs). */
#pragma once

#include "object/elf_file.h"
#include "runtime/jvm/reader.h"

#define JVM_ABSENT UINT64_MAX

enum {
    JVM_OLDEST_VERSION = 17,
    JVM_NEWEST_VERSION = 25,
};

/* Addresses in the process. */
struct jvm_exports {
    uint64_t fields, types; /* pointers to the tables */
    uint64_t field_stride, field_type_name, field_name, field_is_static, field_offset, field_address;
    uint64_t type_stride, type_name, type_size;

    /* From the full symbol table, and 0 if that was stripped. */
    uint64_t stub_list, return_barrier;
};

/* Offsets, sizes and the addresses of variables. What this version does not have is JVM_ABSENT. */
struct jvm_layout {
    struct {
        uint64_t major, minor, security, heaps, interpreter, call_stub_return, flags, flag_count, counters;
    } address;
    struct {
        uint64_t length, data;
    } array;
    struct {
        uint64_t memory, segment_map, log2_segment, low, high_boundary, block_bytes, block_used;
    } heap;
    struct {
        uint64_t name, size, frame_size, frame_complete;
        uint64_t code_begin, code_end;          /* up to 22 */
        uint64_t code_offset, data_offset;      /* later */
        uint64_t mutable_data, relocation_size; /* from 25 */
    } blob;
    struct {
        uint64_t bytes, method, compile_id, stub_offset, original_pc_offset, pcs_offset, metadata_offset;
        uint64_t scopes_begin, dependencies_offset, deopt_begin, deopt_mh_begin;               /* up to 22 */
        uint64_t immutable_data, immutable_size, scopes_offset, deopt_offset, deopt_mh_offset; /* later */
    } nmethod;
    struct {
        uint64_t bytes, pc_offset, scope_offset;
    } pc_desc;
    struct {
        uint64_t constant_part, bytes, pool, size_words, flags, code_size, name_index;
    } method;
    struct {
        uint64_t bytes, holder, length, source_index, class_name;
    } pool;
    struct {
        uint64_t length, body;
    } symbol;
    struct {
        uint64_t buffer, end, size, description;
    } codelet;
    struct {
        uint64_t bytes, name, address;
    } flag;

    unsigned version, minor_version, security_version;
    const char *lacking; /* the first thing that is needed and not there, or NULL */
};

bool jvm_is_hotspot(struct elf_file *file);

struct jvm_exports jvm_find_exports(struct elf_file *file, uint64_t bias);

/* False if the JVM cannot be read, or has not started far enough to know its version. */
bool jvm_layout_read(struct jvm_reader *reader, const struct jvm_exports *exports, struct jvm_layout *ret);

/* Whether a boolean -XX option is on. */
bool jvm_flag_is_set(struct jvm_reader *reader, const struct jvm_layout *layout, const char *name);

static inline bool jvm_avoids_zero(const struct jvm_layout *layout)
{
    return layout->version >= 20;
}
