"""Threads, children, and address spaces that change while they are recorded."""

import os
import random
import shutil

import pytest

from support.expect import expect_complete, expect_cpu_ms, expect_share, expect_shares


def library(build, work, frame_bytes):
    return build("library.c", "-shared", "-fPIC", f"-DWORK={work}", f"-DFRAME_BYTES={frame_bytes}", name=f"{work}.so")


def test_threads_keep_their_names(recorder, build):
    stacks = recorder.profile(build("tasks.c"), 200, "named_threads")
    assert stacks.calling("crunch").processes == {"tasks"}
    expect_cpu_ms(stacks, "clone3?;start_thread;thread_main;crunch", 400)
    threads = recorder.folded("--threads")
    expect_cpu_ms(threads, "io:pool 1.*;...;crunch", 200)
    expect_cpu_ms(threads, "compactor.*;...;crunch", 200)


def test_brief_threads(recorder, build):
    stacks = recorder.profile(build("tasks.c"), 400, "brief_threads")
    expect_cpu_ms(stacks, "clone3?;start_thread;thread_main;crunch", 400)


def test_threads_under_musl(recorder, build):
    stacks = recorder.profile(build("tasks.c", compiler="musl-gcc"), 150, "named_threads")
    expect_cpu_ms(stacks, "thread_main;crunch", 300)
    assert not stacks.calling("thread_main;crunch").truncated().total


def test_a_forked_child_has_its_parents_mappings(recorder, build):
    stacks = recorder.profile(build("tasks.c"), 200, "forked", "forked_by_thread")
    expect_cpu_ms(stacks, "_start;...;main;forked;crunch", 200)
    expect_cpu_ms(stacks, "clone3?;start_thread;forking_thread;forked;crunch", 200)


def test_exec_puts_another_program_at_the_same_addresses(recorder, build):
    before, after = (build(source, "-fno-pie", "-no-pie") for source in ("tasks.c", "shares.c"))
    stacks = recorder.profile("env", f"THEN=exec {after} 300", before, 200, "exec_by_thread")
    expect_cpu_ms(stacks.of("tasks"), "_start;...;main;exec_by_thread;crunch", 200)
    expect_shares(stacks.of("shares"), 300)


def test_many_brief_processes(recorder, build):
    stacks = recorder.profile("sh", "-c", f"for n in $(seq 50); do {build('recursion.c')} 10 3; done")
    expect_cpu_ms(stacks.of("recursion"), "_start;...;main;recurse;recurse;recurse;crunch", 500)
    expect_complete(stacks.of("recursion"), 0.97)


def test_the_main_thread_exits_first(recorder, build):
    stacks = recorder.profile(build("tasks.c"), 300, "leader_exits")
    expect_cpu_ms(stacks, "clone3?;start_thread;survivor;crunch", 300)


def test_a_library_loaded_late(recorder, build):
    stacks = recorder.profile(build("loader.c"), 200, library(build, "apple", 400))
    expect_cpu_ms(stacks, "_start;...;main;library_run;apple", 200)


def test_libraries_that_take_turns_at_one_address(recorder, build):
    apple, grape = library(build, "apple", 400), library(build, "grape", 2000)
    done = recorder("record", "-e", "cpu", build("loader.c"), 100, apple, grape, apple, grape, apple)
    assert len(set(done.stdout.split())) == 1, "the loader did not reuse the address, so this tests nothing"
    stacks = recorder.folded()
    expect_cpu_ms(stacks, "_start;...;main;library_run;apple", 300)
    expect_cpu_ms(stacks, "_start;...;main;library_run;grape", 200)
    unmarked = stacks.calling("apple|grape").select(lambda stack: stack[1] != "[truncated]")
    assert unmarked.calling("_start;...;main;library_run;apple|grape") == unmarked


def test_a_program_replaced_between_two_runs(recorder, build):
    script = f"cp {build('shares.c')} app; ./app 300; rm app; cp {build('recursion.c')} app; ./app 200 1; rm app"
    stacks = recorder.profile("sh", "-c", script)
    expect_shares(stacks.select(lambda stack: "recurse" not in stack), 300)
    expect_cpu_ms(stacks, "_start;...;main;recurse;crunch", 200)


def test_a_program_overwritten_in_place_between_two_runs(recorder, build):
    script = f"cp {build('shares.c')} app; ./app 300; cat {build('recursion.c')} > app; ./app 200 1"
    stacks = recorder.profile("sh", "-c", script)
    expect_shares(stacks.select(lambda stack: "recurse" not in stack), 300)
    expect_cpu_ms(stacks, "_start;...;main;recurse;crunch", 200)


def test_two_programs_with_one_path_and_no_build_id_keep_their_names(recorder, build):
    first, second = (build("recursion.c", "-Wl,--build-id=none", f"-Dcrunch={name}") for name in ("first", "other"))
    stacks = recorder.profile("sh", "-c", f"cp {first} app; ./app 200 1; rm app; cp {second} app; ./app 200 1")
    expect_cpu_ms(stacks, "main;recurse;first", 200)
    expect_cpu_ms(stacks, "main;recurse;other", 200)


def test_an_exec_during_a_flood_of_mappings_never_gets_the_old_names(recorder, build):
    old, new = (build("flood.c", "-static", f"-Dcrunch={name}", name=name) for name in ("old_work", "new_work"))
    stacks = recorder.profile("taskset", "-c", min(os.sched_getaffinity(0)), old, new)
    assert recorder.json("info")["lost_events"] > 0
    assert not stacks.calling("old_work").total
    expect_share(stacks.calling("_start;...;main;new_work"), stacks, 0.3)


@pytest.mark.root
def test_a_program_that_lives_in_memory_only(recorder, build):
    image = os.memfd_create("image")
    os.write(image, build("shares.c").read_bytes())
    recorder("record", "-e", "cpu", "--", f"/proc/self/fd/{image}", 300, pass_fds=[image])
    os.close(image)
    expect_shares(recorder.folded(), 300)


def test_mapped_files_that_are_hostile_or_shrink(recorder, build, tmp_path):
    elf = library(build, "apple", 400).read_bytes()
    noise = random.Random(1).randbytes(4096)
    files = {"whole": elf, "cut": elf[:200], "noise": noise, "bad-header": elf[:24] + noise}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    stacks = recorder.profile(build("mapper.c"), 100, *files)
    expect_cpu_ms(stacks, "_start;...;main;crunch", 400)


def test_a_library_truncated_after_it_ran(recorder, build, tmp_path):
    shutil.copy(library(build, "apple", 400), tmp_path)
    script = f"{build('loader.c')} 300 ./apple.so; truncate -s 0 apple.so; {build('shares.c')} 300"
    stacks = recorder.profile("sh", "-c", script)
    expect_cpu_ms(stacks.of("loader"), "...", 300)
    expect_share(stacks.calling("main;library_run;apple"), stacks.of("loader"), 0.5)
    expect_shares(stacks.of("shares"), 300)


@pytest.mark.root
def test_kernel_frames_lie_under_the_call_that_entered_the_kernel(recorder, build):
    stacks = recorder.profile(build("tasks.c"), 300, "in_kernel")
    expect_cpu_ms(stacks, r"_start;...;main;in_kernel;read;entry_SYSCALL_64\w*_\[k\];...;vfs_read_\[k\]", 300)
    user = recorder.folded("--user")
    assert user.total == stacks.total
    assert not user.calling(r".*_\[k\]").total
