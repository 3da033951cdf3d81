#include "format/perf_script/names.h"

#include "format/perf_script/words.h"
#include "object/demangle.h"

#define KERNEL_SYMBOLS "[kernel.kallsyms]"
#define UNKNOWN_BINARY "[unknown]"
#define FIRST_KERNEL_ADDRESS 0xff00000000000000 /* with five levels of page tables */
#define VSYSCALL_ADDRESS 0xffffffffff600000     /* from here on there is only user code */

/* The offset of `wanted`, or the length. */
static size_t find(struct text text, const char *wanted)
{
    const char *found = text.length ? memmem(text.bytes, text.length, wanted, strlen(wanted)) : NULL;
    return found ? (size_t)(found - text.bytes) : text.length;
}

static struct text base_name(struct text path)
{
    const char *slash = path.length ? memrchr(path.bytes, '/', path.length) : NULL;
    return slash ? text_after(path, (size_t)(slash + 1 - path.bytes)) : path;
}

bool names_is_kernel(struct text binary)
{
    struct text file = base_name(binary);
    return text_starts_with(file, KERNEL_SYMBOLS) || text_starts_with(file, "[guest.kernel") ||
           text_starts_with(file, "vmlinux") || text_starts_with(file, "bpf_prog_") || text_ends_with(file, ".ko") ||
           find(file, ".ko.") < file.length;
}

bool names_is_kernel_address(uint64_t address)
{
    return address >= FIRST_KERNEL_ADDRESS && address < VSYSCALL_ADDRESS;
}

struct text names_path(struct text binary, bool in_kernel)
{
    if (!binary.length || text_equal(binary, text_of(UNKNOWN_BINARY)) || text_equal(binary, text_of(KERNEL_SYMBOLS)))
        return text_of(in_kernel ? "[kernel]" : UNKNOWN_BINARY);
    return binary;
}

/* "f(int) const" is "f". "operator()" and "f<void (int)>" are whole, and "f (file.js:1)" is not C++. */
static struct text cut_parameters(struct text name)
{
    struct text rest = name;
    if (text_ends_with(rest, " const"))
        rest.length -= strlen(" const");
    if (!text_ends_with(rest, ")"))
        return name;
    struct text before = {name.bytes, find_opening_parenthesis(rest)};
    bool is_list = before.length && before.length < rest.length && !text_ends_with(before, " ") &&
                   !text_ends_with(before, "operator") && !text_ends_with(before, ".");
    return is_list ? before : name;
}

/* "write@@GLIBC_2.2.5" is "write", and "write@GLIBC_2.2.5@plt" is "write@plt". */
static void append_native(struct buffer *name, struct text symbol)
{
    bool is_stub = text_ends_with(symbol, PLT_SUFFIX);
    size_t version = find(symbol, "@");
    struct text function = cut_parameters((struct text){symbol.bytes, version ? version : symbol.length});
    buffer_append(name, function.bytes, function.length);
    if (is_stub && version)
        buffer_append(name, PLT_SUFFIX, strlen(PLT_SUFFIX));
}

/* "Ljava/io/File;::open" is "java/io/File::open". */
static void append_java(struct buffer *name, struct text method)
{
    size_t class_end = find(method, ";::");
    if (class_end < method.length && method.bytes[0] == 'L') {
        buffer_append(name, method.bytes + 1, class_end - 1);
        method = text_after(method, class_end + 1);
    }
    buffer_append(name, method.bytes, method.length);
}

void names_take_function(struct text *symbol, struct text binary, struct buffer *name)
{
    struct text file = base_name(binary), function = *symbol;
    bool is_jit =
        text_starts_with(file, "jitted-") || (text_starts_with(file, "perf-") && text_ends_with(file, ".map"));
    bool is_java = text_starts_with(function, "L") && find(function, ";::") < function.length;
    if (is_java)
        function.length = find(function, "->L");
    *symbol = text_after(*symbol, MIN(function.length + strlen("->"), symbol->length));

    buffer_clear(name);
    if (is_java)
        append_java(name, function);
    else if (is_jit)
        buffer_append(name, function.bytes, function.length);
    else
        append_native(name, function);
}
