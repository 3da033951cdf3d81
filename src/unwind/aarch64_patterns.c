#include "unwind/aarch64_patterns.h"

#include "object/aarch64_code.h"
#include "unwind/aarch64_derive.h"
#include "unwind/machine_code.h"

enum {
    WORD = AARCH64_INSTRUCTION_BYTES,
    CALL_RT_SIGRETURN = 139,
    CALL_CLONE = 220,
    CALL_CLONE3 = 435,
};

#define MOV_X0_X19 UINT32_C(0xaa1303e0)
#define MOV_X0_SP UINT32_C(0x910003e0)
#define MOV_FP_0 UINT32_C(0xd280001d)
#define CMP_X0_0 UINT32_C(0xf100001f)

static enum aarch64_flow flow_at(const struct elf_file *file, uint64_t elf_vaddr)
{
    return aarch64_branch_of(aarch64_word_at(file, elf_vaddr)).flow;
}

/* mov x8, #number; svc #0 */
static bool is_system_call(const struct elf_file *file, uint64_t elf_vaddr, uint32_t number)
{
    return (aarch64_word_at(file, elf_vaddr) & INT32_MAX) == (0x52800008 | number << 5) &&
           aarch64_word_at(file, elf_vaddr + WORD) == AARCH64_SVC;
}

static void plan_signal_return(struct plan *plan)
{
    *plan = (struct plan){.kind = PLAN_ROW, .return_column = AARCH64_PC, .is_signal = true, .is_trampoline = true};
    for (int number = 0; number < AARCH64_REGISTER_COUNT; number++)
        cfi_row_set(
            &plan->row, number,
            (struct cfi_rule){.kind = CFI_AT, .base = AARCH64_SP, .offset = AARCH64_SIGNAL_REGISTERS_AT + 8 * number});
    plan->row.cfa = plan->row.registers[AARCH64_SP];
}

/* glibc's __startcontext: mov x0, x19; cbnz x0, setcontext; b exit. Nothing before it runs on into it. */
static size_t coroutine_exit_bytes(const struct elf_file *file, uint64_t elf_vaddr)
{
    uint32_t first = aarch64_word_at(file, elf_vaddr);
    uint64_t at = elf_vaddr + (first == AARCH64_NOP || first == AARCH64_BTI_C ? WORD : 0), before = elf_vaddr - WORD;
    if (aarch64_word_at(file, at) != MOV_X0_X19 || (aarch64_word_at(file, at + WORD) & 0xff80001f) != 0xb5800000 ||
        flow_at(file, at + WORD + WORD) != AARCH64_JUMP)
        return 0;
    for (int padding = 0; padding < 16 && aarch64_word_at(file, before) == AARCH64_NOP; padding++)
        before -= WORD;
    return flow_at(file, before) == AARCH64_JUMP ? at - elf_vaddr + 3 * (size_t)WORD : 0;
}

size_t aarch64_trampoline_at(const struct elf_file *file, uint64_t elf_vaddr, struct plan *ret)
{
    if (is_system_call(file, elf_vaddr, CALL_RT_SIGRETURN)) {
        plan_signal_return(ret);
        return 2 * (size_t)WORD;
    }
    size_t size = coroutine_exit_bytes(file, elf_vaddr);
    if (size)
        *ret = (struct plan){.kind = PLAN_END, .is_trampoline = true};
    return size;
}

bool aarch64_follows_call(const struct elf_file *file, uint64_t elf_vaddr)
{
    return flow_at(file, elf_vaddr - WORD) == AARCH64_CALL;
}

/* Whether the system call of clone() ends just before `elf_vaddr`. */
static bool follows_clone(const struct elf_file *file, uint64_t elf_vaddr)
{
    uint64_t start = elf_vaddr - WORD - WORD;
    return is_system_call(file, start, CALL_CLONE) || is_system_call(file, start, CALL_CLONE3);
}

/* If a leaf function parts a new thread from its parent there: the address of the branch that the thread takes. */
static uint64_t find_parting(const struct elf_file *file, uint64_t elf_vaddr)
{
    if (!follows_clone(file, elf_vaddr))
        return 0;
    if ((aarch64_word_at(file, elf_vaddr) & 0xff00001f) == 0xb4000000) /* musl: cbz x0, child; ret */
        return flow_at(file, elf_vaddr + WORD) == AARCH64_RETURN ? elf_vaddr : 0;
    bool is_glibc = aarch64_word_at(file, elf_vaddr) == CMP_X0_0 && /* b.eq child; b.lt error; ret */
                    (aarch64_word_at(file, elf_vaddr + WORD) & 0xff00001f) == 0x54000000 &&
                    flow_at(file, elf_vaddr + 3 * (uint64_t)WORD) == AARCH64_RETURN;
    return is_glibc ? elf_vaddr + WORD : 0;
}

/* Before Linux 5.8, the vDSO describes a signal's frame as a plain one. glibc's clone() describes only the parent. */
uint64_t aarch64_described_end(const struct elf_file *file, const struct cfi_fde *fde)
{
    enum {
        CLONE_MAX_BYTES = 128
    };
    if (is_system_call(file, fde->end - WORD - WORD, CALL_RT_SIGRETURN))
        return fde->start;
    if (fde->end - fde->start > CLONE_MAX_BYTES)
        return fde->end;
    for (uint64_t offset = 0; offset < fde->end - fde->start; offset += WORD)
        if (aarch64_word_at(file, fde->start + offset) == AARCH64_SVC && find_parting(file, fde->start + offset + WORD))
            return fde->start + offset + WORD;
    return fde->end;
}

/* The entry point of a mere library may be an ordinary function. A real one has no frame pointer to keep. */
uint64_t aarch64_entry_end(const struct elf_file *file)
{
    enum {
        MAX_INSTRUCTIONS = 48
    };
    uint64_t at = elf_file_header(file)->e_entry, first_call_end = 0;
    bool is_entry = code_is_program(file);
    for (int i = 0; at && i < MAX_INSTRUCTIONS; i++) {
        uint32_t word = aarch64_word_at(file, at);
        struct aarch64_branch branch = aarch64_branch_of(word);
        at += WORD;
        is_entry |= word == MOV_FP_0 || (i == 0 && word == MOV_X0_SP);
        if (branch.flow != AARCH64_GOES_ON && !is_entry)
            return 0;
        if (branch.flow == AARCH64_CALL && !first_call_end)
            first_call_end = at;
        if (branch.flow == AARCH64_JUMP && (!first_call_end || !branch.is_direct))
            return at;
        if (branch.flow == AARCH64_JUMP || branch.flow == AARCH64_RETURN || branch.flow == AARCH64_TRAP)
            break;
    }
    return first_call_end;
}

/* `start` may be just past the system call in clone(). musl's new thread follows the parent's return. */
static bool plan_after_clone(const struct elf_file *file, uint64_t start, uint64_t elf_vaddr, struct plan *ret)
{
    enum {
        MUSL_CHILD_BYTES = 24
    };
    uint64_t parting = find_parting(file, start);
    if (parting && elf_vaddr < parting + WORD) {
        *ret = (struct plan){.kind = PLAN_ROW, .return_column = AARCH64_LR, .is_after_clone = true};
        ret->row.cfa = (struct cfi_rule){.kind = CFI_IS, .base = AARCH64_SP};
        return true;
    }
    if (parting != start)
        return false;
    uint64_t child = parting + (uint64_t)aarch64_branch_of(aarch64_word_at(file, parting)).distance;
    *ret = (struct plan){.kind = PLAN_END};
    return child == parting + WORD + WORD && elf_vaddr - child < MUSL_CHILD_BYTES;
}

static bool may_start_function(const struct elf_file *file, uint64_t elf_vaddr)
{
    struct plan plan;
    aarch64_derive_file_plan(file, elf_vaddr, true, &plan);
    return plan.kind == PLAN_ROW && !plan.row.cfa.offset && aarch64_word_at(file, elf_vaddr) != AARCH64_NOP;
}

bool aarch64_known_plan(const struct elf_file *file, uint64_t elf_vaddr, bool is_exact, struct plan *ret)
{
    enum {
        REACH_BYTES = 32
    };
    uint64_t here = elf_vaddr - elf_vaddr % WORD;
    for (uint64_t back = 0; back < REACH_BYTES && back < here; back += WORD) {
        /* A thread inside rt_sigreturn is just past the trampoline's end. */
        if (is_exact && back <= WORD + WORD && is_system_call(file, here - back, CALL_RT_SIGRETURN) &&
            (back <= WORD || !may_start_function(file, here))) {
            plan_signal_return(ret);
            return true;
        }
        if (plan_after_clone(file, here - back, here, ret))
            return true;
    }
    return false;
}

void aarch64_mend_row(struct cfi_row *row)
{
    /* glibc's lazy resolver leaves out the 16 bytes that the PLT has pushed, though the link register is among them. */
    struct cfi_rule link = row->registers[AARCH64_LR];
    int32_t omitted = link.kind == CFI_AT && link.base == CFI_BASE_CFA && link.offset == 8 ? 16 : 0;
    if (row->cfa.kind != CFI_IS || (row->cfa.base != AARCH64_SP && row->cfa.base != AARCH64_FP) ||
        row->cfa.offset > INT32_MAX - omitted)
        return;
    row->cfa.offset += omitted;
    for (uint64_t left = row->changed; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctzll(left);
        struct cfi_rule *rule = &row->registers[number];
        if (rule->kind != CFI_AT || rule->base != CFI_BASE_CFA || rule->offset < INT32_MIN + omitted)
            continue;
        rule->offset -= omitted;
        /* A slot below the stack pointer has been popped, and a signal may have overwritten it since. */
        if (row->cfa.base == AARCH64_SP && (int64_t)rule->offset + row->cfa.offset < 0)
            cfi_row_set(row, number, (struct cfi_rule){.kind = CFI_UNCHANGED});
    }
}
