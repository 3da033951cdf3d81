#include "runtime/python/build.h"

#include <stdio.h>

#include "object/elf_isa.h"
#include "object/symbol_table.h"
#include "runtime/python/eval_loop.h"

#define LAYOUT_FIELDS (sizeof(struct python_layout) / sizeof(uint16_t))

#define UNKNOWN_VERSION \
    "dwell reads the Python frames of CPython 3.9 to 3.14 only, so these stacks have native frames alone"
#define UNUSUAL_BUILD \
    "this build's structures are not laid out as dwell expects, so its stacks have native frames alone"

enum {
    RELEASE_CANDIDATE = 0xc, /* from this level on, a version's structures no longer change */
    VERSION_SEARCH_BYTES = 16 << 20,
};

struct python_offsets {
    unsigned minor;
    uint16_t runtime_gil, runtime_current_state; /* in _PyRuntime, before 3.12 */
    struct python_layout layout;
    struct python_layout stated_at; /* where in _Py_DebugOffsets a field's offset is, if not 0; */
    struct python_layout bound_at;  /* and the size of the structure that it lies in */
};

static const struct python_offsets known_versions[] = {
#include "runtime/python/offsets.inc"
};

static bool exports(const struct elf_file *file, const char *name)
{
    Elf64_Sym symbol;
    return symbol_find_export(file, name, &symbol);
}

bool python_is_in_file(struct elf_file *file)
{
    Elf64_Sym symbol;
    return symbol_find_export(file, PYTHON_EVAL_LOOP, &symbol) && elf_file_is_code(file, symbol.st_value) &&
           elf_has_known_isa(file) && elf_isa(file) == ISA_HOST;
}

/* The initial value of an exported variable; empty if there is none. */
static struct cursor find_variable(const struct elf_file *file, const char *name)
{
    Elf64_Sym symbol;
    struct elf_section bytes;
    if (!symbol_find_export(file, name, &symbol) || !elf_file_bytes_at(file, symbol.st_value, &bytes))
        return cursor_of("", 0);
    return cursor_of(bytes.bytes, MIN(bytes.size, symbol.st_size));
}

/* As PY_VERSION_HEX. Before 3.11 nothing states it, but each version has added functions. */
static uint32_t find_version(const struct elf_file *file)
{
    struct cursor stated = find_variable(file, "Py_Version");
    if (cursor_left(&stated) || exports(file, "PyType_GetQualName"))
        return cursor_u32(&stated);
    if (exports(file, "PyGC_Enable"))
        return 0x030a00f0;
    return exports(file, "PyCMethod_New") ? 0x030900f0 : 0;
}

/* Such a version's full number is only in a string of its own. */
static void add_patch_level(struct elf_file *file, char *number, size_t size)
{
    struct elf_section strings;
    if (!elf_file_stored_section(file, ".rodata", &strings))
        return;
    size_t length = strlen(number);
    const uint8_t *end = strings.bytes + MIN(strings.size, VERSION_SEARCH_BYTES);
    for (const uint8_t *at = strings.bytes; (at = memmem(at, (size_t)(end - at), number, length)); at += length) {
        struct cursor rest = cursor_of(at + length, MIN((size_t)(end - at) - length, sizeof(".99")));
        struct text patch = cursor_string(&rest);
        if (patch.length > 1 && *patch.bytes == '.' && strspn(patch.bytes + 1, "0123456789") == patch.length - 1) {
            snprintf(number + length, size - length, "%s", patch.bytes);
            return;
        }
    }
}

static void write_title(struct elf_file *file, uint32_t version, char title[RUNTIME_TITLE_BYTES])
{
    char number[16];
    int length = snprintf(number, sizeof(number), "%u.%u", version >> 24, version >> 16 & 0xff);
    if (exports(file, "Py_Version"))
        snprintf(number + length, sizeof(number) - (size_t)length, ".%u", version >> 8 & 0xff);
    else if (version)
        add_patch_level(file, number, sizeof(number));
    snprintf(title, RUNTIME_TITLE_BYTES, "CPython %s", version ? number : "of an unknown version");
}

static uint64_t word_at(struct cursor block, size_t offset)
{
    cursor_bytes(&block, offset);
    return cursor_u64(&block);
}

/* _Py_DebugOffsets is a constant at the start of _PyRuntime, so the file has it before the process has run. */
static bool take_stated_offsets(const struct elf_file *file, uint32_t version, const struct python_offsets *known,
                                struct python_layout *layout)
{
    struct cursor block = find_variable(file, "_PyRuntime"), header = block;
    char cookie[8];
    cursor_copy(&header, cookie, sizeof(cookie));
    uint64_t stated_version = cursor_u64(&header), is_free_threaded = cursor_u64(&header);
    if (memcmp(cookie, "xdebugpy", sizeof(cookie)) != 0 || stated_version != version || is_free_threaded)
        return false;

    uint16_t fields[LAYOUT_FIELDS], stated_at[LAYOUT_FIELDS], bound_at[LAYOUT_FIELDS];
    memcpy(fields, layout, sizeof(fields));
    memcpy(stated_at, &known->stated_at, sizeof(stated_at));
    memcpy(bound_at, &known->bound_at, sizeof(bound_at));
    for (size_t i = 0; i < LAYOUT_FIELDS; i++) {
        if (!stated_at[i])
            continue;
        uint64_t offset = word_at(block, stated_at[i]);
        if (offset >= word_at(block, bound_at[i]) || offset > UINT16_MAX)
            return false;
        fields[i] = (uint16_t)offset;
    }
    memcpy(layout, fields, sizeof(fields));
    return true;
}

/* Adds what follows from the offsets. False if a walk could not read them. */
static bool complete_layout(struct python_layout *layout, unsigned minor)
{
    layout->entry_style = minor <= 10   ? PYTHON_EVERY_FRAME_ENTERS
                          : minor == 11 ? PYTHON_ENTRY_IS_FLAGGED
                                        : PYTHON_ENTRY_IS_SHIM;
    layout->has_cframe = minor == 11 || minor == 12;
    layout->running_mark = minor == 9 ? true : UINT8_MAX; /* later it is the depth of the stack, -1 when in use */
    size_t last_of_frame = MAX(MAX(layout->frame_previous, layout->frame_code), layout->frame_instruction);
    size_t frame_bytes =
        MAX(last_of_frame + sizeof(uint64_t), MAX(layout->frame_entry, layout->frame_activity) + (size_t)1);
    size_t last_of_code = MAX(MAX(layout->code_name, layout->code_file), layout->code_line_table);
    size_t code_bytes = MAX(last_of_code, layout->code_first_line) + sizeof(uint64_t);
    layout->frame_bytes = (uint16_t)frame_bytes;
    layout->code_bytes = (uint16_t)code_bytes;

    unsigned pointers = layout->frame_previous | layout->frame_code | layout->code_name | layout->code_file |
                        layout->code_line_table | layout->string_length;
    return frame_bytes <= PYTHON_FRAME_LIMIT_BYTES && code_bytes <= PYTHON_CODE_LIMIT_BYTES &&
           pointers % sizeof(uint64_t) == 0 && MAX(layout->string_length, layout->string_state) < layout->ascii_data &&
           layout->bytes_size < code_bytes;
}

static bool uses_glibc(struct elf_file *file)
{
    struct elf_section names;
    return elf_file_stored_section(file, ".dynstr", &names) && memmem(names.bytes, names.size, "GLIBC_2", 7);
}

static const char *find_layout(struct elf_file *file, uint32_t version, struct python_build *build)
{
    if (HOST_IS_AARCH64 && !uses_glibc(file))
        return "on arm64 dwell reads Python frames only with glibc, so its stacks have native frames alone";
    const struct python_offsets *known = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(known_versions); i++) {
        if (version >> 16 == (3U << 8 | known_versions[i].minor))
            known = &known_versions[i];
    }
    if (!known)
        return UNKNOWN_VERSION;
    if ((version >> 4 & 0xf) < RELEASE_CANDIDATE)
        return "dwell does not read the Python frames of an alpha or a beta, so its stacks have native frames alone";
    if (exports(file, "_Py_DecRefShared"))
        return "dwell does not read the Python frames of a free-threaded build, so its stacks have native frames alone";

    /* Py_TRACE_REFS made every object longer. From 3.13 it does not, and the offsets are stated. */
    build->minor = known->minor;
    build->layout = known->layout;
    bool is_as_known = known->stated_at.thread_id ? take_stated_offsets(file, version, known, &build->layout)
                                                  : !exports(file, "_Py_ForgetReference");
    Elf64_Sym runtime;
    if (!is_as_known || !complete_layout(&build->layout, known->minor) ||
        !symbol_find_export(file, "_PyRuntime", &runtime))
        return UNUSUAL_BUILD;
    if (known->runtime_gil) {
        build->gil_elf_vaddr = runtime.st_value + known->runtime_gil;
        build->current_state_elf_vaddr = runtime.st_value + known->runtime_current_state + PYTHON_GIL_GROWTH_BYTES;
    }
    return NULL;
}

struct python_build python_build_of(struct elf_file *file)
{
    struct python_build build = {0};
    uint32_t version = find_version(file);
    write_title(file, version, build.title);
    build.problem = find_layout(file, version, &build);
    return build;
}
