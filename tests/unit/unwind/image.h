/* ELF files made up in memory, with chosen code and call frame information. */
#pragma once

#include "base/buffer.h"
#include "unwind/module.h"

#define BYTES(...) ((struct text){(const char[]){__VA_ARGS__}, sizeof((const char[]){__VA_ARGS__})})
#define STRING(literal) ((struct text){literal, sizeof(literal) - 1})

enum {
    IMAGE_CODE_AT = 0x1000,
    IMAGE_FUNCTION_BYTES = 0x100,
};

enum image_header {
    HEADER_WITH_TABLE,
    HEADER_WITHOUT_TABLE,
    HEADER_ABSENT
};

/* A zeroed one gives what a compiler and linker usually do. */
struct image_options {
    enum image_header header;
    bool has_no_sections, is_debug_frame, is_wide;
    uint8_t version;
    const char *augmentation;
    uint8_t pointer_encoding; /* DW_EH_PE_* ^ IMAGE_USUAL_ENCODING */
    struct text code;         /* at IMAGE_CODE_AT, followed by int3 */
    size_t code_bytes, function_bytes;
    uint64_t entry;
};

enum {
    IMAGE_USUAL_ENCODING = 0x1b
};

struct image {
    struct buffer bytes;
    size_t frames_at; /* the call frame information, and after it the section headers */
    struct elf_file *file;
    struct unwind_module *module;
};

/* The nth FDE has the nth `programs` as its instructions, and covers the nth function. */
struct image image_make(struct image_options options, const struct text *programs, size_t count);

/* Opens the bytes again after a change. False if they are no longer an ELF file. */
bool image_reopen(struct image *image);

void image_deinit(struct image *image);

static inline uint64_t image_function(size_t number)
{
    return IMAGE_CODE_AT + number * IMAGE_FUNCTION_BYTES;
}
