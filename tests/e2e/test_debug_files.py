"""The ways to a stripped binary's debug file: a debug link, MiniDebugInfo, and the target's own root."""

import json
import lzma
import os
import shutil
import subprocess

import pytest

from support.binaries import split_debug_file
from support.processes import wait_for

WITH_ID, WITHOUT_ID, OTHER_ID = "-Wl,--build-id", "-Wl,--build-id=none", "-Wl,--build-id=0x0123456789"


def objcopy(*arguments):
    subprocess.run(["objcopy", *arguments], check=True)


def link(program, app, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    objcopy("--only-keep-debug", program, debug_file)
    objcopy("--strip-all", f"--add-gnu-debuglink={debug_file}", program, app)
    return app


def is_named(stacks):
    return stacks.calling("main;parse;crunch").total > 0.3 * stacks.total


def found_by_doctor(dwell, *arguments):
    (binary,) = json.loads(dwell("doctor", "--json", *arguments, status=None).stdout)["binaries"]
    return binary["debug_file"]


@pytest.mark.parametrize("build_id", [WITH_ID, WITHOUT_ID])
@pytest.mark.parametrize(
    ("place", "options"),
    [
        ("app.debug", ()),
        (".debug/app", ()),
        ("store/app.debug", ("--debug-dir", "store")),
        ("store/{folder}/app.debug", ("--debug-dir", "store")),
        ("root/usr/lib/debug/{folder}/app.debug", ("--sysroot", "root")),
    ],
)
def test_a_debug_link_is_followed(dwell, build, tmp_path, build_id, place, options):
    debug_file = tmp_path / place.format(folder=tmp_path)
    app = link(build("shares.c", build_id), tmp_path / "app", debug_file)
    assert is_named(dwell.profile(app, 100, options=options))
    assert tmp_path / found_by_doctor(dwell, app, *options) == debug_file


def test_a_debug_link_is_followed_when_reading(dwell, build, tmp_path):
    app = link(build("shares.c", WITH_ID), tmp_path / "app", tmp_path / "store/app.debug")
    assert not is_named(dwell.profile(app, 100))
    assert is_named(dwell.folded("--debug-dir", "store"))


def test_a_wrong_checksum_passes_the_turn_to_the_next_file(dwell, build, tmp_path):
    app = link(build("shares.c", WITHOUT_ID), tmp_path / "app", tmp_path / "app.debug")
    right = (tmp_path / "app.debug").read_bytes()
    (tmp_path / "app.debug").write_bytes(right + b"x")
    assert not is_named(dwell.profile(app, 100))
    (tmp_path / ".debug").mkdir()
    (tmp_path / ".debug/app.debug").write_bytes(right)
    assert is_named(dwell.profile(app, 100))


def test_a_right_checksum_does_not_excuse_another_build_id(dwell, build, tmp_path):
    objcopy("--only-keep-debug", build("shares.c", OTHER_ID), tmp_path / "app.debug")
    objcopy("--strip-all", f"--add-gnu-debuglink={tmp_path}/app.debug", build("shares.c", WITH_ID), tmp_path / "app")
    assert found_by_doctor(dwell, tmp_path / "app") is None


def test_a_fifo_or_a_huge_file_is_not_read(dwell, build, tmp_path):
    app = link(build("shares.c", WITHOUT_ID), tmp_path / "app", tmp_path / ".debug/app.debug")
    os.mkfifo(tmp_path / "app.debug")
    os.truncate(tmp_path / ".debug/app.debug", 1 << 40)
    assert found_by_doctor(dwell, app) is None


def embed(program, folder, pack=lzma.compress, symbols_of=None):
    objcopy("--only-keep-debug", symbols_of or program, folder / "mini")
    (folder / "mini").write_bytes(pack((folder / "mini").read_bytes()))
    objcopy("--strip-all", f"--add-section=.gnu_debugdata={folder}/mini", program, folder / "app")
    return folder / "app"


def test_minidebuginfo_gives_the_names(dwell, build, tmp_path):
    app = embed(build("shares.c", WITH_ID), tmp_path, lambda image: lzma.compress(image + bytes(300_000)))
    assert is_named(dwell.profile(app, 100))
    assert found_by_doctor(dwell, app) == f"{app}(.gnu_debugdata)"


BAD_PACKS = {
    "cut": lambda image: lzma.compress(image)[:-40],
    "not xz": lambda image: image,
    "not ELF": lambda image: lzma.compress(image[1:]),
    "empty": lambda _: lzma.compress(b""),
    "bomb": lambda image: lzma.compress(image + bytes(16 << 20), preset=0),
}


@pytest.mark.parametrize("damage", BAD_PACKS)
def test_bad_minidebuginfo_is_ignored(dwell, build, tmp_path, damage):
    assert found_by_doctor(dwell, embed(build("shares.c", WITH_ID), tmp_path, BAD_PACKS[damage])) is None


def test_minidebuginfo_of_another_build_is_ignored(dwell, build, tmp_path):
    app = embed(build("shares.c", WITH_ID), tmp_path, symbols_of=build("shares.c", OTHER_ID))
    assert found_by_doctor(dwell, app) is None


@pytest.mark.root
def test_the_targets_root_is_searched_and_never_left(dwell, build, tmp_path):
    root, store = tmp_path / "root", tmp_path / "store"
    (root / "usr/lib").mkdir(parents=True)
    split_debug_file(build("shares.c", "-static"), root / "app", store)
    (root / "usr/lib/debug").symlink_to(store)
    assert not is_named(dwell.profile("chroot", root, "/app", 300))
    shutil.move(store, root / store.relative_to("/"))
    assert is_named(dwell.profile("chroot", root, "/app", 300))


@pytest.mark.root
def test_doctor_searches_the_root_of_a_process(dwell, build, spawn, tmp_path):
    root = tmp_path / "root"
    split_debug_file(build("shares.c", "-static"), root / "app", root / "usr/lib/debug")
    target = spawn("chroot", root, "/app", 60_000)
    wait_for(lambda: os.readlink(f"/proc/{target.pid}/exe") == str(root / "app"), "the program to start")
    assert found_by_doctor(dwell, target.pid).startswith("/usr/lib/debug/.build-id/")


def test_a_debug_file_that_is_written_over_gives_no_names(dwell, build, tmp_path):
    link(build("shares.c", OTHER_ID), tmp_path / "app", tmp_path / "app.debug")
    rebuilt = (tmp_path / "app.debug").read_bytes().replace(b"emit", b"oops")
    (tmp_path / "rebuilt").write_bytes(rebuilt.replace(bytes.fromhex("0123456789"), b"other"))
    # The first run has dwell open both files, and is too short to spend time in emit().
    stacks = dwell.profile("sh", "-c", "./app 6; sleep 0.5; cat rebuilt >app.debug; ./app 200")
    assert stacks.total > 0
    assert stacks.calling("oops").total == 0
