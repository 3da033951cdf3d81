/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * Reading one of CPython's code objects. The kernel, the allocation hook and the recorder all compile this.
 *
 * Whoever includes it defines struct python_memory and python_read().
 */
#pragma once

#include "abi/python.h"

struct python_memory;

/* False unless every byte could be read. It must not fault, whatever the address. */
ABI_INLINE bool python_read(struct python_memory *memory, void *into, uint64_t size, uint64_t address);

/* Makes the compiler check and use one and the same register, as the verifier requires. */
#define PYTHON_PIN(variable) __asm__ volatile("" : "+r"(variable))

enum {
    PYTHON_PAGE_BYTES = 4096,
    PYTHON_GLANCE_BYTES = 160, /* most names and paths end within this much of their object's start */
    PYTHON_KEPT_FILES = 16,
    PYTHON_DESCRIPTION_LIMIT_WORDS =
        PYTHON_WORDS(sizeof(struct python_description) + 2 * PYTHON_TEXT_LIMIT_BYTES + PYTHON_LINE_TABLE_LIMIT_BYTES),

    /* In a string's `state`. */
    PYTHON_WIDTH_SHIFT = 2,
    PYTHON_WIDTH_MASK = 7,
    PYTHON_COMPACT = 1 << 5,
    PYTHON_ASCII = 1 << 6,
};

struct python_string {
    uint64_t object, characters; /* addresses */
    uint64_t hash, first_word;   /* where the characters are in the reader's `string` */
    struct python_text text;
};

/* The code object that was read last. python_forget_code() begins its use. */
struct python_code_reader {
    struct python_process process;
    uint64_t address, identity;
    struct python_string name;
    struct python_string files[PYTHON_KEPT_FILES]; /* a stack keeps coming back to the same few */
    uint64_t fields[PYTHON_WORDS(PYTHON_CODE_LIMIT_BYTES)];
    uint64_t string[PYTHON_WORDS(PYTHON_HEADER_LIMIT_BYTES + PYTHON_TEXT_LIMIT_BYTES) + 1];
};

/* To be called whenever the process may have run. */
ABI_INLINE void python_forget_code(struct python_code_reader *reader)
{
    reader->address = 0;
    for (int i = 0; i < PYTHON_KEPT_FILES; i++)
        reader->files[i].object = 0;
}

/* The field at `offset` in a copy of `size` bytes, a power of 2. A narrow one is in the low bits. */
ABI_INLINE uint64_t python_field(const uint64_t *copy, uint64_t size, uint64_t offset)
{
    return copy[offset % size / sizeof(uint64_t)] >> offset % sizeof(uint64_t) * 8;
}

ABI_INLINE uint64_t python_code_field(const struct python_code_reader *reader, uint64_t offset)
{
    return python_field(reader->fields, PYTHON_CODE_LIMIT_BYTES, offset);
}

ABI_INLINE uint64_t python_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* The place for the file name of the code that was read last. */
ABI_INLINE struct python_string *python_file_of(struct python_code_reader *reader)
{
    uint64_t object = python_code_field(reader, reader->process.layout.code_file);
    return &reader->files[(python_mix(0, object) >> 32) % PYTHON_KEPT_FILES];
}

ABI_INLINE bool python_read_up_to(struct python_memory *memory, void *into, uint64_t limit, uint64_t size,
                                  uint64_t address)
{
    PYTHON_PIN(size);
    return size <= limit && python_read(memory, into, size, address);
}

/* False unless the characters that have been read end as a string's do. */
ABI_INLINE bool python_hash_string(const struct python_code_reader *reader, struct python_string *string)
{
    __asm__ volatile("" ::: "memory"); /* so that the verifier sees one way in here, however they were read */
    const uint64_t *words = &reader->string[string->first_word % PYTHON_WORDS(PYTHON_HEADER_LIMIT_BYTES)];
    uint64_t size = string->text.size_bytes, count = size % PYTHON_TEXT_LIMIT_BYTES / sizeof(uint64_t);
    uint64_t last = words[count], tail_bits = size % sizeof(uint64_t) * 8;
    if ((uint8_t)(last >> tail_bits) & (string->text.is_cut - 1))
        return false;
    uint64_t hash = python_mix(string->hash, last & ((UINT64_C(1) << tail_bits) - 1));
    PYTHON_PIN(count);
    for (uint64_t i = 0; i < PYTHON_WORDS(PYTHON_TEXT_LIMIT_BYTES) && i != count; i++)
        hash = python_mix(hash, words[i]);
    string->hash = hash;
    return true;
}

/* Finds and hashes the characters of `string->object`, mostly with one read. False if that is no string. */
ABI_INLINE bool python_read_string(struct python_code_reader *reader, struct python_memory *memory,
                                   struct python_string *string)
{
    const struct python_layout *layout = &reader->process.layout;

    /* The next page may be another thread's to unmap at any moment, and the hook could not survive that. */
    uint64_t seen = PYTHON_PAGE_BYTES - string->object % PYTHON_PAGE_BYTES;
    seen = seen < layout->ascii_data ? layout->ascii_data : seen > PYTHON_GLANCE_BYTES ? PYTHON_GLANCE_BYTES : seen;
    if (!python_read_up_to(memory, reader->string, PYTHON_GLANCE_BYTES, seen, string->object))
        return false;
    uint64_t length = python_field(reader->string, PYTHON_HEADER_LIMIT_BYTES, layout->string_length);
    uint64_t state = python_field(reader->string, PYTHON_HEADER_LIMIT_BYTES, layout->string_state);
    uint64_t width = state >> PYTHON_WIDTH_SHIFT & PYTHON_WIDTH_MASK, size = length * width;
    if (length > INT32_MAX || !width || width & (width - 1))
        return false;

    uint64_t start = state & PYTHON_ASCII ? layout->ascii_data : layout->compact_data;
    string->characters = string->object + start;
    if (!(state & PYTHON_COMPACT)) { /* an instance of a subclass */
        if (!python_read(memory, &string->characters, sizeof(uint64_t), string->object + layout->compact_data))
            return false;
        seen = 0;
    }
    bool is_cut = size >= PYTHON_TEXT_LIMIT_BYTES;
    size = is_cut ? PYTHON_TEXT_LIMIT_BYTES - sizeof(uint64_t) : size;
    string->text = (struct python_text){(uint16_t)size, (uint8_t)width, is_cut};

    string->hash = length;
    string->first_word = start / sizeof(uint64_t);
    uint64_t *words = &reader->string[string->first_word % PYTHON_WORDS(PYTHON_HEADER_LIMIT_BYTES)];
    return (start + size < seen ||
            python_read_up_to(memory, words, PYTHON_TEXT_LIMIT_BYTES, size + 1, string->characters)) &&
           python_hash_string(reader, string);
}

/*
 * Works out the identity of the code object at `address`. False if there is none. Code that is compiled in a loop
 * comes to lie where the last did, and so do its strings: only their characters tell the two apart.
 */
ABI_INLINE bool python_identify(struct python_code_reader *reader, struct python_memory *memory, uint64_t address)
{
    const struct python_layout *layout = &reader->process.layout;
    if (address == reader->address)
        return address;
    reader->address = 0;
    if (!python_read_up_to(memory, reader->fields, PYTHON_CODE_LIMIT_BYTES, layout->code_bytes, address))
        return false;
    struct python_string *file = python_file_of(reader);
    uint64_t kept_file = file->object;
    reader->name.object = python_code_field(reader, layout->code_name);
    file->object = python_code_field(reader, layout->code_file);
    if (!file->object || !python_read_string(reader, memory, &reader->name) ||
        (file->object != kept_file && !python_read_string(reader, memory, file))) {
        file->object = 0;
        return false;
    }
    uint64_t hash = python_mix(python_mix(reader->process.family, address), reader->name.hash);
    hash = python_mix(python_mix(hash, file->hash), python_code_field(reader, layout->code_line_table));
    hash = python_mix(hash, (uint32_t)python_code_field(reader, layout->code_first_line));
    reader->identity = python_mix(hash, python_code_field(reader, layout->bytes_size)); /* from 3.11, its length */
    reader->address = address;
    return true;
}

/*
 * Describes the code that was just identified, in at most PYTHON_DESCRIPTION_LIMIT_WORDS. Returns how many, or 0 on
 * failure.
 */
ABI_INLINE uint64_t python_describe(struct python_code_reader *reader, struct python_memory *memory, uint64_t *into)
{
    const struct python_layout *layout = &reader->process.layout;
    const struct python_string *path = python_file_of(reader);
    struct python_description *description = (struct python_description *)into;
    uint64_t name_size = reader->name.text.size_bytes % PYTHON_TEXT_LIMIT_BYTES;
    uint64_t file_size = path->text.size_bytes % PYTHON_TEXT_LIMIT_BYTES;
    uint64_t *name = into + PYTHON_WORDS(sizeof(*description)), *file = name + PYTHON_WORDS(name_size);
    uint64_t *lines = file + PYTHON_WORDS(file_size);
    if (!python_read(memory, name, name_size, reader->name.characters) ||
        !python_read(memory, file, file_size, path->characters))
        return 0;

    uint64_t table = python_code_field(reader, layout->code_line_table), size = 0;
    if (python_read(memory, lines, sizeof(uint64_t), table + layout->bytes_size))
        size = *lines < PYTHON_LINE_TABLE_LIMIT_BYTES ? *lines : PYTHON_LINE_TABLE_LIMIT_BYTES;
    bool is_cut = size != *lines;
    if (!python_read_up_to(memory, lines, PYTHON_LINE_TABLE_LIMIT_BYTES, size, table + layout->bytes_data)) {
        size = 0;
        is_cut = true;
    }
    *description = (struct python_description){
        .first_line = (int32_t)python_code_field(reader, layout->code_first_line),
        .name = reader->name.text,
        .file = path->text,
        .line_table = {(uint16_t)size, 1, is_cut},
    };
    return PYTHON_WORDS(sizeof(*description)) + PYTHON_WORDS(name_size) + PYTHON_WORDS(file_size) + PYTHON_WORDS(size);
}
