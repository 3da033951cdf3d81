"""Frames that are hard to walk, stacks that cannot be walked, and real programs."""

import shutil
import sys

import pytest

from support.expect import expect_complete, expect_cpu_ms, expect_share
from support.processes import loaded_redis

MS = 150
PATHS = {
    "in_handler": "...;raise;...;on_signal;crunch",
    "in_nested_handler": "...;raise;...;on_outer_signal;raise;...;on_signal;crunch",
    "on_alternate_stack": "...;raise;...;on_signal;crunch",
    "after_fault": "trap_at_once;.*;on_signal;crunch",
    "variable_frame": "crunch",
    "realigned_frame": "crunch",
    "untouched_frame": "crunch",
    "in_callback": "...;qsort.*;...;compare;crunch",
    "in_vdso": "clock_gettime",
    "in_vfork_child": "crunch",
    "never_returning": "crunch_and_exit;crunch",
}
# A perf event copies one unbroken stretch of one stack, so these can only be marked.
BEYOND_PERF = {"on_alternate_stack": "on_signal;crunch", "untouched_frame": "untouched_frame;crunch"}
GARBAGE = ["random_words", "zeros", "pointer_cycle", "endless_returns", "unmapped", "kernel_address"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_awkward_frames(recorder, build, compiler):
    stacks = recorder.profile(build("frames.c", compiler=compiler), MS, *PATHS)
    for scenario, path in PATHS.items():
        if recorder.collector == "bpf" or scenario not in BEYOND_PERF:
            expect_cpu_ms(stacks, f"_start;...;main;{scenario};{path}", MS)
    assert not stacks.calling("neighbour").total


@pytest.mark.parametrize("scenario", BEYOND_PERF)
def test_a_stack_in_two_pieces_is_right_or_marked(recorder, build, scenario):
    stacks = recorder.profile(build("frames.c"), MS, scenario)
    expect_cpu_ms(stacks, BEYOND_PERF[scenario], MS)
    unmarked = stacks.calling("crunch").select(lambda stack: stack[1] != "[truncated]")
    assert unmarked.calling(f"_start;...;main;{scenario};{PATHS[scenario]}") == unmarked


def test_signal_handlers_under_musl(recorder, build):
    program = build("frames.c", "-static", compiler="musl-gcc")
    stacks = recorder.profile(program, MS, "after_fault")
    expect_cpu_ms(stacks, f"main;after_fault;{PATHS['after_fault']}", MS)


def test_the_vdso_has_frames_of_its_own(recorder, build):
    stacks = recorder.profile(build("frames.c"), 200, "in_vdso")
    expect_complete(stacks)
    expect_share(stacks.calling(r"main;in_vdso;clock_gettime;.*(vdso|clock_gettime).*"), stacks, 0.5)


def test_the_lazy_binding_resolver(recorder, build):
    stacks = recorder.profile("env", "LD_BIND_NOT=1", build("frames.c", "-Wl,-z,lazy"), 400, "in_resolver")
    expect_share(stacks.calling(r"main;in_resolver;_dl_runtime_resolve\w+"), stacks, 0.5)
    resolving = stacks.calling("_dl_fixup")
    expect_cpu_ms(stacks, "_start;...;main;in_resolver", 400)
    expect_share(resolving.calling(r"_start;...;_dl_runtime_resolve\w+;_dl_fixup"), resolving, 0.98)


@pytest.mark.root
def test_inside_vfork(recorder, build):
    inside = recorder.profile(build("frames.c"), 150, "in_vfork").calling("_*vfork")
    expect_share(inside.calling("_start;...;main;in_vfork;_*vfork"), inside, 0.99)


def test_a_coroutine_is_complete_at_its_own_entry(recorder, build):
    stacks = recorder.profile(build("frames.c"), 200, "in_coroutine")
    expect_cpu_ms(stacks, "coroutine;crunch", 200)
    assert not stacks.calling("coroutine").truncated().total
    assert not stacks.calling("main;...;coroutine").total


def test_generated_code_with_frame_pointers(recorder, build):
    stacks = recorder.profile(build("generated.c"), 200, "through_generated", "inside_generated")
    expect_cpu_ms(stacks, r"_start;...;main;through_generated;\[.*\];crunch", 200)
    expect_cpu_ms(stacks, r"_start;...;main;inside_generated;\[.*\]", 200)


def test_a_stack_of_over_a_thousand_frames_is_whole(recorder, build):
    work = recorder.profile(build("recursion.c"), 600, 1100).calling("crunch")
    expect_cpu_ms(work, "crunch", 600)
    expect_share(work.complete().select(lambda stack: stack.count("recurse") == 1100), work, 0.98)


@pytest.mark.root
def test_the_kernel_walks_a_stack_too_large_to_copy(dwell, build):
    work = dwell.profile(build("recursion.c", "-DFRAME_BYTES=500"), 1500, 1024).calling("crunch")
    whole = work.complete().select(lambda stack: stack.count("recurse") == 1024)
    expect_share(whole, work, 0.9)
    assert whole.total + work.truncated().total == work.total


def test_a_stack_beyond_the_limit_is_marked_and_keeps_its_weight(recorder, build):
    work = recorder.profile(build("recursion.c"), 300, 20_000).calling("crunch")
    expect_cpu_ms(work, r"\[truncated\];recurse;recurse", 300)
    assert work.truncated() == work
    assert recorder.json("info")["truncated_samples"] > 200
    assert "recursion" in recorder("info").stdout


@pytest.mark.parametrize("scenario", GARBAGE)
def test_a_garbage_stack_is_marked_and_keeps_its_weight(recorder, build, scenario):
    stacks = recorder.profile(build("garbage.c"), MS, scenario)
    expect_cpu_ms(stacks, "spin_on", MS)
    spinning = stacks.calling("spin_on")
    expect_share(spinning.truncated(), spinning, 0.98)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
@pytest.mark.parametrize("algorithm", ["rsa2048", "sha512"])
def test_openssl_assembly(recorder, algorithm):
    recorder.profile("openssl", "speed", "-elapsed", "-seconds", 1, "-bytes", 4096, algorithm)
    stacks = recorder.folded().with_user_stack()
    if (recorder.collector, algorithm) == ("perf", "sha512"):
        # Its AVX2 code keeps the way back below the stack pointer, which is where a perf event's copy begins.
        stacks = stacks.select(lambda stack: stack[1] != "[truncated]" or "libcrypto" not in stack[2])
    expect_share(stacks.calling("__libc_start_main|_start|_dl_start_user"), stacks, 0.99)


def test_python(recorder):
    stacks = recorder.profile(sys.executable, "-c", "import json\nfor _ in range(30): json.dumps([{'a': 1.5}] * 20000)")
    expect_complete(stacks)
    expect_share(stacks.calling("Py_BytesMain;...;_PyEval_EvalFrameDefault"), stacks, 0.5)


@pytest.mark.skipif(not shutil.which("redis-benchmark"), reason="needs redis-tools")
def test_redis_under_load(recorder, tmp_path):
    with loaded_redis(tmp_path) as server:
        recorder("record", "-e", "cpu", "-p", server.pid, "-d", "2s")
        assert server.poll() is None
    stacks = recorder.folded()
    expect_complete(stacks, 0.995)
    expect_share(stacks.calling("main;aeMain"), stacks, 0.95)


@pytest.mark.root
@pytest.mark.parametrize(
    "command",
    [
        ("frames.c", 60, "in_coroutine", "in_vfork", *PATHS),
        ("recursion.c", 400, 300),
        ("generated.c", 200, "through_generated", "inside_generated"),
        ("tasks.c", 150, "named_threads", "forked_by_thread", "in_kernel"),
        (None, sys.executable, "-c", "import re\nfor n in range(6000): re.compile(f'(a|b{n})+[c-f]*')"),
    ],
    ids=lambda command: command[0] or "python",
)
def test_the_kernel_and_user_space_walk_alike(dwell, build, command):
    source, *words = command
    dwell("record", "--collector", "bpf", "--check-walks", "--", *([build(source)] if source else []), *words)
    info = dwell.json("info")
    assert info["walks_compared"] > 100
    assert info["walks_differed"] == 0
