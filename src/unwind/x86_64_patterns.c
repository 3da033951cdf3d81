/* Code that is known by sight. */
#include "object/cfi_opcodes.h"
#include "unwind/machine_code.h"

#define PATTERN(bytes) ((struct text){bytes, sizeof(bytes) - 1})

static struct cursor code_at(const struct elf_file *file, uint64_t elf_vaddr)
{
    struct elf_section code;
    return elf_file_bytes_at(file, elf_vaddr, &code) ? cursor_of(code.bytes, code.size) : (struct cursor){0};
}

/* Moves past `pattern` if it comes next. */
static bool skip(struct cursor *code, struct text pattern)
{
    return cursor_left(code) >= pattern.length && !memcmp(code->at, pattern.bytes, pattern.length) &&
           cursor_bytes(code, pattern.length);
}

static void plan_signal_return(struct plan *plan)
{
    /* The order of struct sigcontext, which starts 40 bytes into the ucontext at the stack pointer. */
    static const uint8_t order[] = {X86_R8,  X86_R9,  X86_R10, X86_R11, X86_R12, X86_R13, X86_R14, X86_R15, X86_RDI,
                                    X86_RSI, X86_RBP, X86_RBX, X86_RDX, X86_RAX, X86_RCX, X86_RSP, X86_RIP};
    *plan = (struct plan){.kind = PLAN_ROW, .return_column = X86_RIP, .is_signal = true, .is_trampoline = true};
    for (int i = 0; i < (int)ARRAY_SIZE(order); i++)
        cfi_row_set(&plan->row, order[i], (struct cfi_rule){.kind = CFI_AT, .base = X86_RSP, .offset = 40 + 8 * i});
    plan->row.cfa = plan->row.registers[X86_RSP];
}

size_t code_trampoline_at(const struct elf_file *file, uint64_t elf_vaddr, struct plan *ret)
{
    struct cursor code = code_at(file, elf_vaddr);
    size_t size = cursor_left(&code);
    skip(&code, PATTERN("\xf3\x0f\x1e\xfa")); /* endbr64 */

    if (skip(&code, PATTERN("\x48\xc7\xc0\x0f\0\0\0\x0f\x05")) || skip(&code, PATTERN("\xb8\x0f\0\0\0\x0f\x05")))
        plan_signal_return(ret); /* mov $SYS_rt_sigreturn, %rax or %eax; syscall */
    else if (skip(&code, PATTERN("\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff")))
        /* glibc's __start_context: mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
        *ret = (struct plan){.kind = PLAN_END, .is_trampoline = true};
    else
        return 0;
    return size - cursor_left(&code);
}

bool code_follows_call(const struct elf_file *file, uint64_t elf_vaddr)
{
    return elf_file_is_code(file, elf_vaddr - 1);
}

uint64_t code_resolve_linkage_row(struct cfi_row *row, uint64_t elf_vaddr)
{
    enum {
        ENTRY_BYTES = 16
    };
    if (row->cfa.kind != CFI_IS_EXPRESSION)
        return UINT64_MAX;

    /* rsp + 8 + ((rip & 15) >= pushed_at) << 3: an entry pushes one word on its way to the resolver. */
    struct cursor operations = cfi_row_expression(row, row->cfa);
    if (!skip(&operations, PATTERN("\x77\x08\x80\x00\x3f\x1a")))
        return UINT64_MAX;
    uint64_t pushed_at = (uint64_t)cursor_u8(&operations) - OP_LIT0, within = elf_vaddr % ENTRY_BYTES;
    if (pushed_at >= ENTRY_BYTES || !skip(&operations, PATTERN("\x2a\x33\x24\x22")) || cursor_left(&operations))
        return UINT64_MAX;

    row->cfa = (struct cfi_rule){.kind = CFI_IS, .base = X86_RSP, .offset = within < pushed_at ? 8 : 16};
    return elf_vaddr - within + (within < pushed_at ? pushed_at : ENTRY_BYTES);
}
