"""The same true profile, whichever compiler, C library and linker made the program."""

import shutil
import struct

import pytest

from support.expect import expect_complete, expect_cpu_ms, expect_share, expect_shares

NO_EH_FRAME = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
BUILDS = {
    "gcc-O0": ("gcc", "-O0"),
    "gcc-O2": ("gcc",),
    "gcc-O3": ("gcc", "-O3", "-fcf-protection", "-fstack-protector-all"),
    "gcc-Os": ("gcc", "-Os"),
    "clang-O1": ("clang", "-O1"),
    "clang-O2": ("clang",),
    "static": ("gcc", "-static"),
    "static-pie": ("gcc", "-static-pie"),
    "non-pie": ("gcc", "-fno-pie", "-no-pie"),
    "lld": ("clang", "-fuse-ld=lld"),
    "mold": ("gcc", "-fuse-ld=mold"),
    "huge-pages": ("gcc", "-Wl,-z,max-page-size=0x200000"),
    "no-eh-frame-hdr": ("gcc", "-Wl,--no-eh-frame-hdr"),
    "debug-frame": ("gcc", "-g", *NO_EH_FRAME),
    "frame-pointers-only": ("gcc", "-fno-omit-frame-pointer", *NO_EH_FRAME),
    "musl": ("musl-gcc",),
    "musl-static": ("musl-gcc", "-static"),
}


@pytest.mark.parametrize("variant", BUILDS)
def test_callers_get_their_true_shares(recorder, build, variant):
    compiler, *flags = BUILDS[variant]
    stacks = recorder.profile(build("shares.c", *flags, compiler=compiler), 400)
    expect_shares(stacks, 400)
    work = stacks.calling("crunch")
    expect_share(work.select(lambda stack: "[truncated]" not in stack), work, 0.99)


def test_the_profile_says_how_it_was_made(recorder, build):
    stacks = recorder.profile(build("shares.c"), 500)
    info = recorder.json("info")
    assert (info["collector"], info["complete"], info["lost_samples"]) == (recorder.collector, True, 0)
    assert info["metrics"]["cpu"]["unit"] == "nanoseconds"
    assert info["metrics"]["cpu"]["total"] == stacks.total
    assert info["samples"] == pytest.approx(500, rel=0.2)
    assert info["duration_ns"] > 500e6
    assert (info["kernel_walked_samples"] > 0) == (recorder.collector == "bpf")
    expect_complete(stacks)
    expect_cpu_ms(stacks, "_start;__libc_start_main;__libc_start_call_main;main", 500)


@pytest.mark.parametrize("frequency", [199, 2999])
def test_the_frequency_changes_the_samples_and_not_the_time(recorder, build, frequency):
    stacks = recorder.profile(build("shares.c"), 800, options=("-F", frequency))
    assert recorder.json("info")["samples"] == pytest.approx(0.8 * frequency, rel=0.25)
    assert stacks.total == pytest.approx(800e6, rel=0.25)


def test_without_section_headers_stacks_are_whole_and_each_function_is_one_frame(recorder, build, tmp_path):
    program = tmp_path / "bare"
    shutil.copy(build("shares.c"), program)
    image = bytearray(program.read_bytes())
    struct.pack_into("<Q", image, 0x28, 0)  # e_shoff
    struct.pack_into("<HH", image, 0x3C, 0, 0)  # e_shnum, e_shstrndx
    program.write_bytes(image)

    unnamed = r"\[bare\+0x[0-9a-f]+\]"
    path = f"{unnamed};__libc_start_main;__libc_start_call_main;{unnamed};{unnamed};{unnamed}"
    stacks = recorder.profile(program, 400)
    expect_cpu_ms(stacks, path, 400)
    work = stacks.calling(path)
    assert [len({stack[depth] for stack in work.weights}) for depth in (4, 5, 6)] == [1, 3, 1]
    assert not work.truncated().total


def test_with_neither_cfi_nor_frame_pointers_a_stack_is_right_or_marked(recorder, build):
    stacks = recorder.profile(build("shares.c", *NO_EH_FRAME), 300)
    expect_cpu_ms(stacks, "crunch", 300)
    unmarked = stacks.calling("crunch").select(lambda stack: "[truncated]" not in stack)
    assert unmarked.calling("_start;...;main;parse|plan|emit;crunch") == unmarked
