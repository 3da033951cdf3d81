#include "unwind/module.h"

#include <stdatomic.h>

#include "base/vector.h"
#include "object/elf_isa.h"
#include "unwind/aarch64_derive.h"
#include "unwind/aarch64_patterns.h"
#include "unwind/go_frames.h"
#include "unwind/machine_code.h"
#include "unwind/v8_builtins.h"
#include "unwind/x86_64_patterns.h"

/* When a module has learned this many rules it forgets them all, and learns again those that are still in use. */
enum {
    MAX_LEARNED_RULES = 1 << 15
};

struct unwind_module {
    uint64_t id;
    enum isa isa;
    struct elf_file *file;
    struct cfi *cfi;
    struct v8_builtins v8;
    bool is_go;
    struct go_table go;
    VECTOR(struct rule_row) learned; /* for single addresses without CFI, in order */
};

static uint64_t new_id(void)
{
    static atomic_uint_fast64_t last_id;
    return atomic_fetch_add(&last_id, 1) + 1;
}

struct error *unwind_module_create(struct elf_file *file, struct elf_file *debug_file, struct unwind_module **ret)
{
    AUTO_FREE struct unwind_module *module = calloc(1, sizeof(*module));
    TRY_ALLOC(module);
    TRY(cfi_create(file, debug_file, &module->cfi));
    module->id = new_id();
    module->isa = elf_isa(file);
    module->file = file;
    module->is_go = go_built(file);
    go_table_init(&module->go, file);
    if (module->isa == ISA_X86_64)
        module->v8 = v8_builtins_find(file, module->cfi);
    *ret = TAKE(module);
    return NULL;
}

void unwind_module_destroy(struct unwind_module *module)
{
    if (!module)
        return;
    cfi_destroy(module->cfi);
    vector_deinit(&module->learned);
    free(module);
}

uint64_t unwind_module_id(const struct unwind_module *module)
{
    return module->id;
}

enum isa unwind_module_isa(const struct unwind_module *module)
{
    return module->isa;
}

bool unwind_module_function_start(struct unwind_module *module, uint64_t elf_vaddr, uint64_t *ret)
{
    struct go_function function;
    if (go_table_find(&module->go, elf_vaddr, &function)) {
        *ret = function.start;
        return true;
    }
    struct cfi_fde fde;
    if (cfi_find(module->cfi, elf_vaddr, &fde) != CFI_FOUND)
        return false;
    *ret = fde.start;
    return true;
}

bool unwind_module_is_return_address(const struct unwind_module *module, uint64_t elf_vaddr)
{
    struct plan plan;
    return code_follows_call(module->file, elf_vaddr) || code_trampoline_at(module->file, elf_vaddr, &plan);
}

/* The position of the first learned rule at or after `elf_vaddr`. */
static size_t find_learned(const struct unwind_module *module, uint64_t elf_vaddr)
{
    size_t low = 0, high = module->learned.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (module->learned.items[middle].elf_vaddr < elf_vaddr)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Without memory the rule stays a miss, which is slower but as right. */
static void learn(struct unwind_module *module, uint64_t elf_vaddr, struct rule rule)
{
    if (module->learned.count == MAX_LEARNED_RULES) {
        module->learned.count = 0;
        module->id = new_id();
    }
    size_t position = find_learned(module, elf_vaddr), after = module->learned.count - position;
    if (!after || module->learned.items[position].elf_vaddr != elf_vaddr) {
        if (!VECTOR_RESERVE(&module->learned, 1))
            return;
        struct rule_row *place = &module->learned.items[position];
        memmove(place + 1, place, after * sizeof(*place));
        module->learned.count++;
    }
    module->learned.items[position] = (struct rule_row){elf_vaddr, rule};
}

bool unwind_module_lacks_go_table(const struct unwind_module *module)
{
    return module->go.problem;
}

void unwind_module_distrust(struct unwind_module *module, uint64_t elf_vaddr)
{
    learn(module, elf_vaddr, (struct rule){.kind = RULE_MISS});
}

void unwind_module_note_first(struct unwind_module *module, uint64_t elf_vaddr)
{
    learn(module, elf_vaddr, (struct rule){.kind = RULE_END});
}

/* arm64's loader says that it has no caller only after its first instruction, where every new program waits. */
static bool soon_has_no_caller(const struct unwind_module *module, const struct cfi_fde *fde)
{
    struct cfi_rows rows;
    return module->isa == ISA_AARCH64 &&
           cfi_rows_seek(module->cfi, fde, fde->start + AARCH64_INSTRUCTION_BYTES, &rows) &&
           rows.row.registers[AARCH64_LR].kind == CFI_UNDEFINED;
}

/* The CFI of a coroutine's trampoline, or of an entry point written in C, claims a caller that is not there. */
static bool is_first_function(const struct unwind_module *module, const struct cfi_fde *fde)
{
    struct plan plan;
    if (fde->start == elf_file_header(module->file)->e_entry &&
        (code_is_program(module->file) || soon_has_no_caller(module, fde)))
        return true;
    return code_trampoline_at(module->file, fde->start, &plan) && plan.kind == PLAN_END;
}

/* As cfi_find(), but code that its FDE is known to be wrong about counts as having none. */
static enum cfi_status find_true_fde(const struct unwind_module *module, uint64_t elf_vaddr, struct cfi_fde *ret)
{
    enum cfi_status status = cfi_find(module->cfi, elf_vaddr, ret);
    if (status != CFI_FOUND || is_first_function(module, ret))
        return status;
    /* Go's CFI leaves out the frame pointer, and the places where its runtime changes stacks. */
    if (module->is_go && ret->is_from_debug_frame)
        return CFI_ABSENT;
    uint64_t end = code_described_end(module->file, ret);
    if (elf_vaddr >= end)
        return CFI_ABSENT;
    ret->end = end;
    return CFI_FOUND;
}

/* arm64's lazy resolver tells of the link register that the PLT has pushed only after its first instruction. */
static void look_past_landing_pad(const struct cfi_rows *rows, struct cfi_row *row)
{
    if (rows->end != rows->fde.start + AARCH64_INSTRUCTION_BYTES || rows->end >= rows->fde.end)
        return;
    struct cfi_rows next = *rows;
    if (!cfi_rows_next(&next))
        return;
    struct cfi_rule link = next.row.registers[AARCH64_LR];
    if (link.kind == CFI_AT && link.base == CFI_BASE_CFA && link.offset > 0 && next.row.cfa.offset == row->cfa.offset)
        *row = next.row;
}

/* Returns the address at which the plan stops holding. */
static uint64_t plan_from_row(const struct cfi_rows *rows, uint64_t elf_vaddr, struct plan *ret)
{
    *ret = (struct plan){
        .kind = rows->row.registers[rows->fde.return_column].kind == CFI_UNDEFINED ? PLAN_END : PLAN_ROW,
        .return_column = rows->fde.return_column,
        .is_signal = rows->fde.is_signal_frame,
        .is_trampoline = rows->fde.is_signal_frame,
        .row = rows->row,
    };
    if (rows->fde.isa == ISA_AARCH64) {
        look_past_landing_pad(rows, &ret->row);
        aarch64_mend_row(&ret->row);
    }
    uint64_t end = rows->fde.isa == ISA_X86_64 ? x86_resolve_linkage_row(&ret->row, elf_vaddr) : UINT64_MAX;
    return MIN(end, rows->end);
}

/* As aarch64_check_row(). Where a row lags, the code counts as having no CFI. */
static uint64_t check_row(const struct unwind_module *module, const struct cfi_rows *rows, const struct plan *plan,
                          uint64_t elf_vaddr, uint64_t limit, bool *lags_ret)
{
    *lags_ret = false;
    bool may_lag = module->isa == ISA_AARCH64 && plan->kind == PLAN_ROW;
    return may_lag ? aarch64_check_row(module->file, rows, elf_vaddr, limit, lags_ret) : limit;
}

/* False if the row lags. */
static bool plan_from_fde(struct unwind_module *module, const struct cfi_fde *fde, uint64_t elf_vaddr, struct plan *ret)
{
    struct cfi_rows rows;
    bool lags = false;
    if (is_first_function(module, fde)) {
        *ret = (struct plan){.kind = PLAN_END};
    } else if (cfi_rows_seek(module->cfi, fde, elf_vaddr, &rows)) {
        plan_from_row(&rows, elf_vaddr, ret);
        check_row(module, &rows, ret, elf_vaddr, elf_vaddr + 1, &lags);
    } else {
        *ret = (struct plan){.kind = PLAN_DAMAGED};
    }
    return !lags;
}

static void plan_from_code(struct unwind_module *module, struct code_reader *reader, uint64_t elf_vaddr, bool is_exact,
                           struct plan *ret)
{
    if (elf_vaddr >= elf_file_header(module->file)->e_entry && elf_vaddr < code_entry_end(module->file)) {
        *ret = (struct plan){.kind = PLAN_END};
        return;
    }
    if (v8_builtins_plan(module->v8, module->file, elf_vaddr, is_exact, ret))
        return;
    if (code_known_plan(module->file, elf_vaddr, is_exact, ret))
        return;
    if (module->isa == ISA_AARCH64) {
        aarch64_derive_file_plan(module->file, elf_vaddr, is_exact, ret);
        return;
    }
    code_reader_open(reader, module->file, module->id);
    code_reader_plan(reader, elf_vaddr, is_exact, ret);
}

/*
 * The kernel has one rule for an address, where the walker has one plan for an instruction there and another for a
 * return address just after it. Whether only the plan that was asked for can ever be wanted.
 */
static bool is_unambiguous(const struct unwind_module *module, uint64_t elf_vaddr, bool is_exact,
                           const struct plan *plan)
{
    if (module->isa == ISA_AARCH64)
        return true; /* no instruction starts at the byte before another */
    struct plan trampoline;
    if (code_trampoline_at(module->file, elf_vaddr + 1, &trampoline))
        return !is_exact && !x86_is_short_return(module->file, elf_vaddr);
    return is_exact || plan->kind == PLAN_END || code_follows_call(module->file, elf_vaddr + 1);
}

void unwind_module_plan(struct unwind_module *module, struct code_reader *reader, uint64_t elf_vaddr, bool is_exact,
                        struct plan *ret)
{
    uint64_t go_end;
    if (go_frames_plan(&module->go, elf_vaddr, ret, &go_end))
        return;
    struct cfi_fde fde;
    enum cfi_status status = find_true_fde(module, elf_vaddr, &fde);

    /* The byte before a trampoline may belong to anything. */
    bool is_at_edge = status != CFI_FOUND || fde.end == elf_vaddr + 1;
    if (is_exact || !is_at_edge || !code_trampoline_at(module->file, elf_vaddr + 1, ret)) {
        if (status == CFI_FOUND && !plan_from_fde(module, &fde, elf_vaddr, ret))
            status = CFI_ABSENT;
        if (status == CFI_ABSENT)
            plan_from_code(module, reader, elf_vaddr, is_exact, ret);
        else if (status == CFI_DAMAGED)
            *ret = (struct plan){.kind = PLAN_DAMAGED};
    }
    if (status == CFI_ABSENT && is_unambiguous(module, elf_vaddr, is_exact, ret))
        learn(module, elf_vaddr, plan_compile(module->isa, ret));
}

bool unwind_module_base_distance(struct unwind_module *module, struct code_reader *reader, uint64_t elf_vaddr,
                                 bool is_exact, struct cfi_rule cfa, int32_t *ret)
{
    struct cfi_fde fde;
    if (module->isa != ISA_X86_64 || find_true_fde(module, elf_vaddr, &fde) != CFI_FOUND)
        return false;
    code_reader_open(reader, module->file, module->id);
    return code_reader_base_distance(reader, &fde, elf_vaddr, is_exact, cfa, ret);
}

struct compiler {
    struct unwind_module *module;
    struct rule_row *rows;
    size_t count;
    uint64_t at; /* the first address without a rule */
};

/* Gives `rule` to the addresses from `compiler->at` until `end`. */
static void emit(struct compiler *compiler, struct rule rule, uint64_t end)
{
    if (end <= compiler->at)
        return;
    if (!compiler->count || memcmp(&compiler->rows[compiler->count - 1].rule, &rule, sizeof(rule)) != 0)
        compiler->rows[compiler->count++] = (struct rule_row){compiler->at, rule};
    compiler->at = end;
}

static void compile_learned(struct compiler *compiler, uint64_t end)
{
    const struct unwind_module *module = compiler->module;
    for (size_t i = find_learned(module, compiler->at); i < module->learned.count; i++) {
        struct rule_row row = module->learned.items[i];
        if (row.elf_vaddr >= end)
            break;
        emit(compiler, (struct rule){.kind = RULE_MISS}, row.elf_vaddr);
        emit(compiler, row.rule, row.elf_vaddr + 1);
    }
}

static void compile_fde(struct compiler *compiler, const struct cfi_fde *fde, uint64_t end)
{
    /* Just before a trampoline, the walker knows a return address from an instruction, and the kernel does not. */
    struct plan plan;
    if (end == fde->end && code_trampoline_at(compiler->module->file, end, &plan))
        end--;
    if (is_first_function(compiler->module, fde)) {
        emit(compiler, (struct rule){.kind = RULE_END}, end);
        return;
    }

    struct cfi_rows rows;
    bool is_sound = cfi_rows_seek(compiler->module->cfi, fde, compiler->at, &rows);
    while (is_sound && compiler->at < end) {
        uint64_t plan_end = plan_from_row(&rows, compiler->at, &plan);
        bool lags;
        plan_end = check_row(compiler->module, &rows, &plan, compiler->at, MIN(plan_end, end), &lags);
        if (lags)
            compile_learned(compiler, plan_end);
        emit(compiler, lags ? (struct rule){.kind = RULE_MISS} : plan_compile(compiler->module->isa, &plan), plan_end);
        if (compiler->at == rows.end && rows.end < end)
            is_sound = cfi_rows_next(&rows);
    }
}

size_t unwind_module_compile(struct unwind_module *module, uint64_t elf_vaddr, size_t size, struct rule_row *rows)
{
    struct compiler compiler = {.module = module, .rows = rows, .at = elf_vaddr};
    uint64_t limit = elf_vaddr + MIN(size, UINT64_MAX - elf_vaddr);
    while (compiler.at < limit) {
        struct plan plan;
        uint64_t go_end;
        if (go_frames_plan(&module->go, compiler.at, &plan, &go_end)) {
            emit(&compiler, plan_compile(module->isa, &plan), MIN(go_end, limit));
            continue;
        }
        struct cfi_fde fde;
        enum cfi_status status = find_true_fde(module, compiler.at, &fde);
        uint64_t end = MIN(MIN(fde.end, go_end), limit);
        if (status == CFI_FOUND)
            compile_fde(&compiler, &fde, end);
        else if (status == CFI_ABSENT)
            compile_learned(&compiler, end);
        emit(&compiler, (struct rule){.kind = RULE_MISS}, end);
    }
    return compiler.count;
}
