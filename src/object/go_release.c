#include "object/go_release.h"

#include "object/go_table.h"

#define BUILD_MAGIC "\xff Go buildinf:"

enum {
    BUILD_HEADER_BYTES = 32,
    BUILD_HAS_TEXTS = 1 << 1, /* from Go 1.18 on they follow the header, which before had pointers to them */
};

static struct cursor bytes_at(const struct elf_file *file, uint64_t elf_vaddr)
{
    struct elf_section bytes;
    return elf_file_bytes_at(file, elf_vaddr, &bytes) ? cursor_of(bytes.bytes, bytes.size) : cursor_of(NULL, 0);
}

/* Such as "go1.22.3 X:boringcrypto". */
static struct cursor find_version(struct elf_file *file)
{
    struct elf_section section;
    if (!elf_file_stored_section(file, ".go.buildinfo", &section))
        return cursor_of(NULL, 0);
    struct cursor rest = cursor_of(section.bytes, section.size), header = cursor_split(&rest, BUILD_HEADER_BYTES);
    const uint8_t *magic = cursor_bytes(&header, strlen(BUILD_MAGIC));
    if (!magic || memcmp(magic, BUILD_MAGIC, strlen(BUILD_MAGIC)) != 0)
        return cursor_of(NULL, 0);
    cursor_u8(&header); /* the size of a pointer */
    if (cursor_u8(&header) & BUILD_HAS_TEXTS)
        return cursor_split(&rest, cursor_uleb(&rest));
    struct cursor string = bytes_at(file, cursor_u64(&header)), bytes = bytes_at(file, cursor_u64(&string));
    return cursor_split(&bytes, cursor_u64(&string));
}

static bool is_of_version(uint8_t byte)
{
    return byte == '.' || (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'z');
}

bool go_release_of(struct elf_file *file, struct go_release *ret)
{
    if (!go_built(file))
        return false;
    struct go_table table;
    go_table_init(&table, file);
    *ret = (struct go_release){.missing = table.problem};

    struct cursor version = find_version(file);
    const uint8_t *prefix = cursor_bytes(&version, strlen("go"));
    for (size_t i = 0; prefix && !memcmp(prefix, "go", strlen("go")) && i + 1 < sizeof(ret->version); i++) {
        uint8_t byte = cursor_u8(&version);
        if (!is_of_version(byte))
            break;
        ret->version[i] = (char)byte;
    }
    return true;
}
