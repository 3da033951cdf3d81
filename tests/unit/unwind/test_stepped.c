/*
 * Walks a real program at every instruction. The oracle uses no unwinding: it watches each call and signal as it
 * happens. Each walk is repeated with the small rules, and with a copy that lacks the red zone as perf's do,
 * and with only the two registers that /proc gives.
 * With SHOW_TRUNCATED in the environment, it prints where each truncated walk stopped.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "../unit.h"
#include "base/map.h"
#include "small_walk.h"
#include "target.h"

enum {
    MAX_DEPTH = 64,
    COPY_BYTES = 16384,
    EXIT_SKIP = 77,
};

struct scenario {
    const char *compile;
    bool starts_at_stop; /* the program runs freely until it stops itself */
    bool jumps;          /* it switches stacks or returns twice, so the oracle knows only which frames are possible */
    bool needs_red_zone; /* its CFI points below the stack pointer */
    double min_complete, min_small, min_bare;
};

struct call {
    uint64_t slot, frame; /* where the return address is, and what */
    uint64_t interrupted_sp;
};

struct thread {
    pid_t tid;
    struct registers last;
    bool is_entering_handler;
    struct call calls[MAX_DEPTH];
    size_t depth;
};

struct run {
    const struct scenario *scenario;
    struct target *target;
    struct walker *walker;
    struct thread threads[2];
    struct map return_addresses;
    bool is_stepping;
    size_t steps, complete, small, bare;
};

static struct registers read_registers(pid_t tid)
{
    struct user_regs_struct r;
    assert_int_equal(ptrace(PTRACE_GETREGS, tid, NULL, &r), 0);
    return (struct registers){{r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12,
                               r.r13, r.r14, r.r15, r.rip},
                              (1U << REGISTER_COUNT) - 1};
}

static void push_call(struct run *run, struct thread *thread, struct call call)
{
    assert_true(thread->depth < MAX_DEPTH);
    thread->calls[thread->depth++] = call;
    assert_true(map_put(&run->return_addresses, call.frame, run));
}

static void observe(struct run *run, struct thread *thread, const struct registers *now, uint64_t top_word)
{
    uint64_t sp = now->values[REGISTER_SP], last_sp = thread->last.values[REGISTER_SP];
    uint64_t last_pc = thread->last.values[REGISTER_PC];
    if (thread->is_entering_handler) {
        push_call(run, thread, (struct call){sp + 8, last_pc | FRAME_EXACT, last_sp});
        push_call(run, thread, (struct call){sp, top_word | FRAME_EXACT});
        thread->is_entering_handler = false;
    } else if (sp == last_sp - 8 && top_word - last_pc - 2 < 14 && now->values[REGISTER_PC] != top_word) {
        push_call(run, thread, (struct call){sp, top_word});
    }
    while (thread->depth &&
           (sp > thread->calls[thread->depth - 1].slot ||
            (thread->calls[thread->depth - 1].interrupted_sp && sp != thread->calls[thread->depth - 1].slot)))
        thread->depth--;
    thread->last = *now;
}

static bool is_true_stack(const struct run *run, const struct thread *thread, const uint64_t *frames,
                          struct walk_result result)
{
    size_t called = 1;
    for (size_t depth = thread->depth; called < result.count && depth; depth--, called++)
        if (frames[called] != thread->calls[depth - 1].frame)
            break;
    if (!run->scenario->jumps)
        return called == result.count && (result.truncation || result.count == thread->depth + 1);

    for (size_t i = 1; i < result.count; i++)
        if (!map_get(&run->return_addresses, frames[i]) && !(i + 1 == result.count && frames[i] & FRAME_EXACT))
            return false;
    return true;
}

static struct walk_result check_walk(struct run *run, const struct thread *thread, const struct walk_input *input,
                                     uint64_t *frames)
{
    struct walk_result result = unwind_walk(run->walker, input, frames, MAX_DEPTH);
    if (!is_true_stack(run, thread, frames, result)) {
        target_print_frames(run->target, "walked", frames, result.count);
        for (size_t i = 0; i < thread->depth; i++)
            frames[i] = thread->calls[thread->depth - 1 - i].frame;
        target_print_frames(run->target, "called from", frames, thread->depth);
        fail_msg("a wrong stack after %zu steps", run->steps);
    }
    if (result.truncation && getenv("SHOW_TRUNCATED"))
        target_print_frames(run->target, truncation_name(result.truncation), frames + result.count - 1, 1);
    return result;
}

/* The oracle has not seen the calls that led to the stop, so it takes them from one walk. All later ones must agree. */
static void adopt_stack(struct run *run, struct thread *thread, const struct walk_input *input)
{
    uint64_t frames[MAX_DEPTH];
    struct walk_result result = unwind_walk(run->walker, input, frames, MAX_DEPTH);
    assert_int_equal(result.truncation, TRUNCATION_NONE);

    struct walk_input part = *input;
    struct stack_copy copy = input->copies[0];
    part.copies = &copy;
    for (size_t count = result.count; count > 1; copy.size -= 8) {
        uint64_t ignored[MAX_DEPTH];
        /* The word without which a frame is lost is its return address. */
        for (size_t found = unwind_walk(run->walker, &part, ignored, MAX_DEPTH).count; count > found; count--)
            push_call(run, thread, (struct call){copy.address + copy.size, frames[count - 1]});
    }
}

static void check_step(struct run *run, struct thread *thread)
{
    static uint8_t bytes[2][COPY_BYTES];
    struct stack_copy copies[2];
    struct walk_input input = {read_registers(thread->tid), .copies = copies, .copy_count = 1,
                               .find_code = target_find_code, .context = run->target};
    uint64_t top_word, frames[MAX_DEPTH];
    copies[0] = target_copy(run->target, input.registers.values[REGISTER_SP] - RED_ZONE_BYTES, bytes[0], COPY_BYTES);
    memcpy(&top_word, bytes[0] + RED_ZONE_BYTES, sizeof(top_word));
    if (!run->steps++ && run->scenario->starts_at_stop)
        adopt_stack(run, thread, &input);
    observe(run, thread, &input.registers, top_word);
    for (size_t i = 0; i < thread->depth; i++) {
        if (thread->calls[i].interrupted_sp) {
            copies[1] = target_copy(run->target, thread->calls[i].interrupted_sp, bytes[1], COPY_BYTES);
            input.copy_count = 2;
        }
    }

    struct walk_result result = check_walk(run, thread, &input, frames);
    run->small += assert_small_walk_agrees(run->walker, &input, frames, result);
    copies[0] = (struct stack_copy){copies[0].address + RED_ZONE_BYTES, bytes[0] + RED_ZONE_BYTES,
                                    copies[0].size - RED_ZONE_BYTES};
    bool needs_red_zone = check_walk(run, thread, &input, frames).truncation != result.truncation;
    run->complete += !result.truncation && (!needs_red_zone || run->scenario->needs_red_zone);
    input.registers.known = 1U << REGISTER_SP | 1U << REGISTER_PC;
    run->bare += !check_walk(run, thread, &input, frames).truncation;
}

static void resume(struct run *run, pid_t tid, int status)
{
    struct thread *thread = &run->threads[tid != run->threads[0].tid];
    int number = WSTOPSIG(status);
    bool is_for_program = number == SIGUSR1 || number == SIGUSR2;
    thread->tid = tid;
    if (number == SIGSTOP && run->scenario->starts_at_stop)
        run->is_stepping = true;
    if (run->is_stepping)
        check_step(run, thread);
    thread->is_entering_handler = is_for_program;
    assert_int_equal(
        ptrace(run->is_stepping ? PTRACE_SINGLESTEP : PTRACE_CONT, tid, NULL, (long)(is_for_program ? number : 0)), 0);
}

/* Returns the program's exit status. */
static int step_through(struct run *run, const char *path, const char *argument)
{
    pid_t pid = run->threads[0].tid = fork();
    if (!pid) {
        if (!ptrace(PTRACE_TRACEME, 0, NULL, NULL))
            execle(path, path, argument, NULL, (char *[]){NULL});
        _exit(EXIT_SKIP);
    }
    run->target = target_create(pid);
    for (bool is_first = true;; is_first = false) {
        int status;
        pid_t tid = waitpid(-1, &status, __WALL);
        assert_true(tid > 0);
        if (is_first)
            ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
        if (WIFSTOPPED(status))
            resume(run, tid, status);
        else if (tid == pid)
            return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    }
}

static void run_scenario(struct scenario scenario)
{
    char path[] = "/tmp/dwell-stepped-XXXXXX", command[4096];
    close(mkstemp(path));
    snprintf(command, sizeof(command), "%s -w '%s' -o %s", scenario.compile, PROGRAM_SOURCE, path);
    struct run run = {.scenario = &scenario, .is_stepping = !scenario.starts_at_stop};
    assert_ok(walker_create(&run.walker));

    int status = system(command); /* NOLINT(cert-env33-c) */
    bool has_compiler = WEXITSTATUS(status) != 127;
    if (!status)
        status = step_through(&run, path, scenario.starts_at_stop ? "stop" : NULL);
    unlink(path);
    if (run.target)
        target_destroy(run.target);
    walker_destroy(run.walker);
    map_deinit(&run.return_addresses);
    if (!has_compiler || status == EXIT_SKIP) {
        print_message("skipped: needs %s\n",
                      has_compiler ? "ptrace, and the libraries that it loads" : scenario.compile);
        skip();
    }

    assert_int_equal(status, 0);
    double complete = (double)run.complete / (double)run.steps, small = (double)run.small / (double)run.steps;
    double bare = (double)run.bare / (double)run.steps;
    print_message("%zu steps: %.2f%% complete, %.2f%% by small rules alone, %.2f%% from two registers\n", run.steps,
                  100 * complete, 100 * small, 100 * bare);
    assert_true(bare >= scenario.min_bare);
    assert_true(run.steps > 1000 && complete >= scenario.min_complete && small >= scenario.min_small);
}

#define NO_CFI " -fno-asynchronous-unwind-tables"

TEST(glibc_from_the_loader_on)
{
    run_scenario((struct scenario){"gcc -O2 -Wl,-z,lazy", .min_complete = 1, .min_small = 0.99});
}

TEST(unoptimised_code_from_two_registers)
{
    run_scenario((struct scenario){"gcc -O0", .starts_at_stop = true, .min_complete = 1, .min_bare = 0.8});
}

TEST(glibc_static)
{
    run_scenario((struct scenario){"gcc -O2 -static", .min_complete = 1, .min_small = 0.99});
}

TEST(jumps_coroutines_and_vfork)
{
    run_scenario((struct scenario){"gcc -O2 -DJUMPS", .starts_at_stop = true, .jumps = true, .min_complete = 0.99,
                                   .min_small = 0.99});
}

TEST(gmp_and_openssl)
{
    run_scenario((struct scenario){"gcc -O2 -DASSEMBLY", .starts_at_stop = true, .needs_red_zone = true,
                                   .min_complete = 0.99, .min_small = 0.9});
}

TEST(no_cfi_and_lld)
{
    run_scenario((struct scenario){"command -v ld.lld >/dev/null || exit 127; clang -O2 -fuse-ld=lld" NO_CFI,
                                   .starts_at_stop = true, .min_complete = 0.99, .min_small = 0.99});
}

TEST(frame_pointers_and_mold)
{
    run_scenario((struct scenario){
        "command -v mold >/dev/null || exit 127; gcc -O2 -fuse-ld=mold -fno-omit-frame-pointer" NO_CFI,
        .starts_at_stop = true, .min_complete = 0.99, .min_small = 0.98});
}

TEST(compressed_debug_frame)
{
    run_scenario(
        (struct scenario){"gcc -O2 -g -gz" NO_CFI, .starts_at_stop = true, .min_complete = 1, .min_small = 0.99});
}

TEST(musl_static)
{
    run_scenario((struct scenario){"musl-gcc -O2 -static -s", .min_complete = 0.99, .min_small = 0.98});
}

TEST(musl_unpadded)
{
    run_scenario((struct scenario){"musl-gcc -Os -static -fstack-protector-all" NO_CFI, .min_complete = 0.99,
                                   .min_small = 0.98});
}

TEST(musl_dynamic)
{
    run_scenario((struct scenario){"musl-gcc -O2 -s" NO_CFI, .min_complete = 0.99, .min_small = 0.98});
}

RUN_TESTS(cmocka_unit_test(glibc_from_the_loader_on), cmocka_unit_test(unoptimised_code_from_two_registers),
          cmocka_unit_test(glibc_static), cmocka_unit_test(jumps_coroutines_and_vfork),
          cmocka_unit_test(gmp_and_openssl), cmocka_unit_test(no_cfi_and_lld),
          cmocka_unit_test(frame_pointers_and_mold), cmocka_unit_test(compressed_debug_frame),
          cmocka_unit_test(musl_static), cmocka_unit_test(musl_unpadded), cmocka_unit_test(musl_dynamic))
