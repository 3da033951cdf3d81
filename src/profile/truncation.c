#include "profile/truncation.h"

#include "base/compiler.h"

struct explanation {
    const char *name, *description, *advice;
};

static const struct explanation explanations[TRUNCATION_COUNT] = {
    [TRUNCATION_NONE] = {"unstated", "the source gives no reason"},
    [TRUNCATION_TOO_DEEP] = {"too_deep", "more frames than the limit",
                             "The innermost frames are kept; look there for a runaway recursion."},
    [TRUNCATION_COPY_LIMIT] = {"copy_limit", "the walk needs more of the stack than the sample copied",
                               "Record as root, and for longer: the walk in the kernel needs no copy once it has "
                               "learnt the functions on the stack."},
    [TRUNCATION_PAGE_ABSENT] = {"page_absent", "a page of the stack was not in memory",
                                "A sample cannot wait for a page. If there are many, see whether the machine swaps."},
    [TRUNCATION_NO_UNWIND_INFO] = {"no_unwind_info", "code without unwind tables or frame pointers",
                                   "Build it with -fasynchronous-unwind-tables, or install its debug file; "
                                   "'dwell doctor BINARY' says what it has."},
    [TRUNCATION_BAD_UNWIND_INFO] = {"bad_unwind_info", "unwind tables that cannot be followed",
                                    "Check the .cfi directives of any assembly in the innermost frames."},
    [TRUNCATION_BAD_STACK] = {"bad_stack", "the stack does not hold a valid caller",
                              "Expect this in code that switches stacks, and in assembly with wrong .cfi directives."},
    [TRUNCATION_REGISTER_LOST] = {"register_lost", "the unwind rule needs a register that is no longer known"},
    [TRUNCATION_NO_FILE] = {"no_file", "the mapped file could not be opened, or is not ELF",
                            "Record as root, which can open files that are deleted or inside a container; or "
                            "raise ulimit -n."},
    [TRUNCATION_NO_MAPPING] = {"no_mapping", "the instruction lies in no known mapping"},
    [TRUNCATION_REMAPPED] = {"remapped", "the code had just been replaced by another mapping"},
    [TRUNCATION_OVERLOAD] = {"overload", "the buffer was too full for a copy of the stack",
                             "Record at a lower rate (-F)."},
    [TRUNCATION_EVENTS_LOST] =
        {"events_lost", "announcements of mappings were lost at the time",
         "Code was mapped faster than dwell could follow; record as root, which has larger buffers."},
    [TRUNCATION_WAIT_UNSEEN] = {"wait_unseen", "without BPF, the wait's stack could not be read",
                                "It was short, or for a CPU, or its process forbids it; record as root, with BPF."},
    [TRUNCATION_NOT_RECORDED] = {"not_recorded", "a waker or a lock's holder was not among the targets",
                                 "Add its process to -p, or record with -a."},
    [TRUNCATION_GO_RUNTIME] = {"go_runtime", "Go changed stacks, and the walk could not follow it back",
                               "That takes BPF, which alone reads both of a Go thread's stacks, and a function table "
                               "that is not obfuscated. Record as root."},
    [TRUNCATION_32_BIT] = {"32_bit", "32-bit code, which dwell does not unwind"},
    [TRUNCATION_KERNEL_TOO_DEEP] = {"kernel_too_deep", "more kernel frames than the kernel's limit",
                                    "Raise it with 'sysctl kernel.perf_event_max_stack=256'."},
    [TRUNCATION_NO_CHAIN] = {"no_chain", "perf recorded no callers", "Record with 'perf record --call-graph dwarf'."},
    [TRUNCATION_CHAIN_ENDED] = {"chain_ended", "perf's call chain is not known to reach the thread's first frame",
                                "Frame pointers end at code that is built without them, and branch records after 32 "
                                "calls or fewer; 'perf record --call-graph dwarf' goes further."},
    [TRUNCATION_SMALL_COPY] = {"small_copy", "the walk needs more of the stack than perf copied",
                               "Record with 'perf record --call-graph dwarf,65528', or with 'dwell record'."},
    [TRUNCATION_FILE_GONE] = {"file_gone", "the binary that ran is not here",
                              "Give it with --sysroot or --debug-dir, or unpack the output of 'perf archive' in "
                              "~/.debug."},
    [TRUNCATION_FOREIGN_CODE] = {"foreign_code", "code of a guest or of another architecture, which is not unwound"},
    [TRUNCATION_INTERPRETER] = {"interpreter", "the interpreter's own frames could not all be read"},
    [TRUNCATION_JIT_FRAME] = {"jit_frame",
                              "generated code whose frame was half built, or that has since been replaced"},
    [TRUNCATION_VIRTUAL_THREAD] = {"virtual_thread",
                                   "a resumed virtual thread, whose outer frames are on the Java heap"},
    [TRUNCATION_SKID] = {"skid", "the function of a precise sample was left before its stack could be taken"},
    [TRUNCATION_CALL_RECORDS] = {"call_records",
                                 "the outer frames are from the CPU's records of calls, and may be stale or not all",
                                 "The CPU keeps the last 32 calls or fewer; build with -fasynchronous-unwind-tables."},
};

static struct explanation explain(enum truncation reason)
{
    if ((size_t)reason < ARRAY_SIZE(explanations) && explanations[reason].name)
        return explanations[reason];
    return (struct explanation){"unknown", "a reason that this release of dwell does not know"};
}

const char *truncation_name(enum truncation reason)
{
    return explain(reason).name;
}

const char *truncation_description(enum truncation reason)
{
    return explain(reason).description;
}

const char *truncation_advice(enum truncation reason)
{
    return explain(reason).advice;
}
