#include "unwind/x86_64_patterns.h"

#include "object/cfi_opcodes.h"
#include "unwind/machine_code.h"
#include "unwind/x86_64_decode.h"

#define PATTERN(bytes) ((struct text){bytes, sizeof(bytes) - 1})

/* Moves past `pattern` if it comes next. */
static bool skip(struct cursor *code, struct text pattern)
{
    return cursor_left(code) >= pattern.length && !memcmp(code->at, pattern.bytes, pattern.length) &&
           cursor_bytes(code, pattern.length);
}

static void plan_signal_return(struct plan *plan)
{
    /* The order of struct sigcontext. */
    static const uint8_t order[] = {X86_R8,  X86_R9,  X86_R10, X86_R11, X86_R12, X86_R13, X86_R14, X86_R15, X86_RDI,
                                    X86_RSI, X86_RBP, X86_RBX, X86_RDX, X86_RAX, X86_RCX, X86_RSP, X86_RIP};
    *plan = (struct plan){.kind = PLAN_ROW, .return_column = X86_RIP, .is_signal = true, .is_trampoline = true};
    for (int i = 0; i < (int)ARRAY_SIZE(order); i++)
        cfi_row_set(&plan->row, order[i],
                    (struct cfi_rule){.kind = CFI_AT, .base = X86_RSP, .offset = X86_SIGNAL_CONTEXT_AT + 8 * i});
    plan->row.cfa = plan->row.registers[X86_RSP];
}

/* Every goroutine returns to the second instruction of runtime.goexit: nop; call runtime.goexit1; nop. */
static bool skip_goroutine_exit(const struct elf_file *file, uint64_t elf_vaddr, struct cursor *code)
{
    if (!skip(code, PATTERN("\xe8")) || !cursor_bytes(code, 4) || !skip(code, PATTERN("\x90\xcc")))
        return false;
    struct cursor before = x86_code_at(file, elf_vaddr - 2);
    return skip(&before, PATTERN("\xcc\x90"));
}

size_t x86_trampoline_at(const struct elf_file *file, uint64_t elf_vaddr, struct plan *ret)
{
    struct cursor code = x86_code_at(file, elf_vaddr);
    size_t size = cursor_left(&code);
    skip(&code, PATTERN("\xf3\x0f\x1e\xfa")); /* endbr64 */

    if (skip(&code, PATTERN("\x48\xc7\xc0\x0f\0\0\0\x0f\x05")) || skip(&code, PATTERN("\xb8\x0f\0\0\0\x0f\x05")))
        plan_signal_return(ret); /* mov $SYS_rt_sigreturn, %rax or %eax; syscall */
    else if (skip(&code, PATTERN("\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff")))
        /* glibc's __start_context: mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
        *ret = (struct plan){.kind = PLAN_END, .is_trampoline = true};
    else if (skip_goroutine_exit(file, elf_vaddr, &code))
        *ret = (struct plan){.kind = PLAN_END};
    else
        return 0;
    return size - cursor_left(&code);
}

bool x86_follows_call(const struct elf_file *file, uint64_t elf_vaddr)
{
    struct x86_instruction call;
    return x86_call_before(file, elf_vaddr, &call);
}

bool x86_is_short_return(const struct elf_file *file, uint64_t elf_vaddr)
{
    struct cursor code = x86_code_at(file, elf_vaddr);
    return skip(&code, PATTERN("\xc3"));
}

static bool is_all_zero(struct cursor bytes)
{
    for (size_t i = 0; i < 8 && cursor_left(&bytes); i++)
        if (cursor_u8(&bytes))
            return false;
    return !cursor_left(&bytes);
}

uint64_t x86_described_end(const struct elf_file *file, const struct cfi_fde *fde)
{
    enum {
        PROLOGUE_INSTRUCTIONS = 12,
        SWAPCONTEXT_MAX_BYTES = 1024
    };
    struct cursor initial = fde->initial_instructions; /* as at any function's start: rsp + 8, and rip below it */
    if (!is_all_zero(fde->instructions) || !skip(&initial, PATTERN("\x0c\x07\x08\x90\x01")) || !is_all_zero(initial))
        return fde->end;

    struct cursor rest = x86_code_at(file, fde->start), code = cursor_split(&rest, fde->end - fde->start);
    const struct text stack_switch = PATTERN("\x48\x8b\xa2\xa0\0\0\0"); /* mov 0xa0(%rdx), %rsp */
    const uint8_t *found = code.failed || cursor_left(&code) > SWAPCONTEXT_MAX_BYTES
                               ? NULL
                               : memmem(code.at, cursor_left(&code), stack_switch.bytes, stack_switch.length);
    if (found)
        return fde->start + (uint64_t)(found - code.at) + stack_switch.length;

    struct x86_instruction instruction;
    for (int i = 0; i < PROLOGUE_INSTRUCTIONS && x86_decode(code, 0, &instruction) && instruction.effect < X86_CALL;
         i++) {
        cursor_bytes(&code, instruction.length);
        if (instruction.effect == X86_PUSH)
            return fde->end - cursor_left(&code);
    }
    return fde->end;
}

/*
 * A loader's entry point relocates it, runs the constructors, puts the stack pointer back and jumps to the
 * program. Any other ends at its first call. That of a mere library may be an ordinary function: a real one takes the
 * address of the arguments before it has pushed anything.
 */
uint64_t x86_entry_end(const struct elf_file *file)
{
    enum {
        MAX_INSTRUCTIONS = 48
    };
    uint64_t at = elf_file_header(file)->e_entry, first_call_end = 0;
    bool is_entry = code_is_program(file), has_restored_sp = false;
    struct x86_instruction instruction;
    for (int i = 0; i < MAX_INSTRUCTIONS && at && x86_decode(x86_code_at(file, at), at, &instruction); i++) {
        enum x86_effect effect = instruction.effect;
        bool sets_sp = effect == X86_ADDRESS && instruction.target == X86_RSP;
        at += instruction.length;
        if (!is_entry && (effect == X86_PUSH || effect == X86_CALL || sets_sp))
            return 0;
        is_entry |= effect == X86_ADDRESS && instruction.base == X86_RSP && !instruction.offset;
        has_restored_sp |= sets_sp && instruction.base != X86_RSP;

        if (effect == X86_CALL && !first_call_end)
            first_call_end = at;
        if (effect == X86_JUMP && is_entry && (!first_call_end || has_restored_sp))
            return at;
        if (effect == X86_JUMP || effect == X86_RETURN || effect == X86_TRAP ||
            (effect == X86_PADDING && first_call_end))
            break;
    }
    return first_call_end;
}

/* `back` bytes into a signal's trampoline. A thread inside rt_sigreturn is just past its end. */
static bool plan_in_signal_return(const struct elf_file *file, uint64_t elf_vaddr, size_t back, struct plan *ret)
{
    size_t size = x86_trampoline_at(file, elf_vaddr - back, ret);
    struct x86_instruction next;
    if (!size || !ret->is_signal || back > size)
        return false;
    struct cursor code = x86_code_at(file, elf_vaddr);
    return back < size || skip(&code, PATTERN("\xcd\x03")) || /* Go's int $3 */
           (x86_decode(code, elf_vaddr, &next) && (next.effect == X86_PADDING || next.effect == X86_TRAP));
}

/* `back` bytes from the system call in clone(), where parent and child part ways. */
static bool plan_after_clone(struct cursor code, size_t back, struct plan *ret)
{
    size_t shared_bytes, child_bytes = 0;
    if (skip(&code, PATTERN("\x0f\x05\x85\xc0\x75"))) { /* musl: syscall; test %eax, %eax; jnz parent */
        shared_bytes = 6;
        child_bytes = cursor_u8(&code);
    } else if (skip(&code, PATTERN("\x0f\x05\x48\x85\xc0\x7c")) && cursor_bytes(&code, 1) &&
               skip(&code, PATTERN("\x74\x01\xc3"))) { /* glibc: syscall; test %rax, %rax; jl error; jz child; ret */
        shared_bytes = 10;
    } else {
        return false;
    }
    if (!skip(&code, PATTERN("\x31\xed")) || back >= shared_bytes + child_bytes) /* xor %ebp, %ebp */
        return false;

    *ret = (struct plan){
        .kind = back < shared_bytes ? PLAN_ROW : PLAN_END, .return_column = X86_RIP, .is_after_clone = back > 0};
    ret->row.cfa = (struct cfi_rule){.kind = CFI_IS, .base = X86_RSP, .offset = 8};
    cfi_row_set(&ret->row, X86_RIP,
                (struct cfi_rule){.kind = CFI_AT, .base = CFI_BASE_CFA, .offset = X86_RETURN_ADDRESS_AT});
    return true;
}

bool x86_known_plan(const struct elf_file *file, uint64_t elf_vaddr, bool is_exact, struct plan *ret)
{
    enum {
        REACH_BYTES = 24
    };
    for (size_t back = 0; back < REACH_BYTES; back++)
        if ((is_exact && plan_in_signal_return(file, elf_vaddr, back, ret)) ||
            plan_after_clone(x86_code_at(file, elf_vaddr - back), back, ret))
            return true;
    return false;
}

uint64_t x86_resolve_linkage_row(struct cfi_row *row, uint64_t elf_vaddr)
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
