"""The guards of docs/security.md that no other suite tries. Another user's files are made with chown."""

import os
import shutil
import stat
import struct
import subprocess

import pytest

from support.profile_file import Binary, Location, Recording, uleb

OTHER = 4321
SECRET = "kept-from-others"
RECORD = ("record", "--collector", "perf", "-e", "cpu", "-o", "{}", "--", "true")
EXPORT = ("export", "-f", "folded", "-o", "{}")
WRITERS = pytest.mark.parametrize("writer", [RECORD, EXPORT], ids=lambda words: words[0])


def write_profile(folder, source="a.c"):
    location = Location(Binary("/nowhere/app", "ab12"), (("main", str(source), 1),), 0x104, 4)
    (folder / "profile.dwell").write_bytes(bytes(Recording().add(location)))


def write(dwell, writer, path, **options):
    return dwell(*(word.format(path) for word in writer), timeout=20, **options)


def refusal(dwell, writer, path):
    return write(dwell, writer, path, status=125 if writer is RECORD else 2).stderr


def plant(link, target):
    link.symlink_to(target)
    os.lchown(link, OTHER, OTHER)


@pytest.fixture(autouse=True)
def _without_sudo(monkeypatch):
    monkeypatch.delenv("SUDO_UID", raising=False)


@pytest.fixture
def shared(tmp_path):
    """A folder like /tmp, beside a profile and root's private/file."""
    write_profile(tmp_path)
    (tmp_path / "private").mkdir(0o700)
    (tmp_path / "private/file").touch(0o600)
    (tmp_path / "private/file").write_text(SECRET)
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared").chmod(0o1777)
    return tmp_path / "shared"


def expect_untouched(tmp_path):
    assert {file.name: file.read_text() for file in (tmp_path / "private").iterdir()} == {"file": SECRET}


@pytest.mark.root
@WRITERS
@pytest.mark.parametrize(
    ("target", "path"),
    [
        ("../private/file", "out"),
        ("../private/new", "out"),
        ("/proc/self/cwd/private/file", "out"),
        ("../private", "out/file"),
        ("../private/file", "own"),
    ],
)
def test_another_users_link_is_not_written_through(dwell, shared, tmp_path, writer, target, path):
    plant(shared / "out", target)
    (shared / "own").symlink_to("out")
    assert "shared/out is another user's link" in refusal(dwell, writer, f"shared/{path}")
    expect_untouched(tmp_path)


@pytest.mark.root
@WRITERS
def test_another_users_fifo_gets_nothing(dwell, shared, writer):
    os.mkfifo(shared / "out")
    os.chown(shared / "out", OTHER, OTHER)
    assert "is another user's FIFO" in refusal(dwell, writer, "shared/out")


@pytest.mark.root
@pytest.mark.parametrize(("writer", "mode"), [(RECORD, 0o600), (EXPORT, 0o644)], ids=["record", "export"])
def test_another_users_file_and_old_name_are_replaced(dwell, shared, tmp_path, writer, mode):
    (shared / "out").touch()
    (shared / "out").chmod(0o666)
    os.chown(shared / "out", OTHER, OTHER)
    plant(shared / "out.old", "../private/file")
    with (shared / "out").open() as held:
        write(dwell, writer, "shared/out", umask=0o022)
        assert held.read() == ""
    assert ((shared / "out").stat().st_uid, (shared / "out").stat().st_mode) == (0, stat.S_IFREG | mode)
    expect_untouched(tmp_path)


@pytest.mark.root
def test_links_that_are_followed(dwell, shared, tmp_path):
    (shared / "release").mkdir()
    os.chown(shared / "release", OTHER, OTHER)
    plant(shared / "current", "release")
    write(dwell, EXPORT, "shared/current/out")
    plant(shared / "out", tmp_path / "by-sudo")
    write(dwell, EXPORT, "shared/out", env={**os.environ, "SUDO_UID": str(OTHER)})
    assert (shared / "release/out").read_text() == (tmp_path / "by-sudo").read_text() == "app;main 1\n"


@pytest.mark.root
def test_an_ordinary_user_distrusts_links_only_in_shared_folders(ordinary):
    write_profile(ordinary.folder)
    (ordinary.folder / "team").mkdir(0o755)
    plant(ordinary.folder / "team/out", "../result")
    plant(ordinary.folder / "out", "result")
    assert "another user's link" in refusal(ordinary, EXPORT, "out")
    write(ordinary, EXPORT, "team/out")
    assert (ordinary.folder / "result").read_text() == "app;main 1\n"


@WRITERS
def test_a_link_to_a_closed_descriptor_is_not_replaced(dwell, shared, writer):
    (shared / "out").symlink_to("/proc/self/fd/999")
    assert "No such file" in refusal(dwell, writer, "shared/out")
    assert (shared / "out").is_symlink()


def test_a_loop_of_links_is_an_error(dwell, shared):
    (shared / "out").symlink_to("out")
    assert "Too many levels" in refusal(dwell, EXPORT, "shared/out")


@pytest.mark.root
def test_the_server_keeps_no_data_behind_another_users_link(dwell, shared, tmp_path):
    plant(shared / "data", "../private")
    done = dwell("serve", "--listen", "127.0.0.1:0", "--data", "shared/data", status=2, timeout=20)
    assert "another user's link" in done.stderr
    expect_untouched(tmp_path)


@pytest.mark.root
def test_root_shows_a_private_source_only_from_a_folder_that_it_names(dwell, shared, tmp_path):
    plant(shared / "a.c", "../private/file")
    for source, options in [
        (tmp_path / "private/file", ()),
        (shared / "a.c", ()),
        ("/build/../private/file", ("--source-map", "/build=shared")),
        ("/private/file", ("--sysroot", ".")),
    ]:
        write_profile(tmp_path, source)
        assert SECRET not in dwell("annotate", *options).stdout + dwell("annotate", "--json", *options).stdout
    assert SECRET in dwell("annotate", "--source-map", "/private=private").stdout

    write_profile(tmp_path, "private/file")
    assert "not everyone may read it" in " ".join(dwell("annotate").stdout.split())
    os.chown(tmp_path / "private/file", OTHER, OTHER)
    assert SECRET not in dwell("annotate").stdout
    assert SECRET in dwell("annotate", env={**os.environ, "SUDO_UID": str(OTHER)}).stdout


@pytest.mark.root
@pytest.mark.parametrize(
    ("name", "mode", "is_shown"), [("b.c", 0o644, True), ("b.c", 0o640, False), ("b.conf", 0o644, False)]
)
def test_in_a_closed_folder_the_files_own_name_and_mode_decide(dwell, shared, tmp_path, name, mode, is_shown):
    (tmp_path / "private/file").rename(tmp_path / "private" / name).chmod(mode)
    plant(shared / "a.c", f"../private/{name}")
    write_profile(tmp_path, "shared/a.c")
    assert (SECRET in dwell("annotate").stdout) == is_shown


def payload_of(path):
    """All the chunks of a .dwell file, decompressed."""
    data, at, frames = path.read_bytes(), 16, b""
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at)
        frames += data[at + 12 : at + 12 + size]
        at += 12 + size
    return subprocess.run(["zstd", "-dc"], input=frames, stdout=subprocess.PIPE, check=True).stdout


def make_device(path):
    try:
        os.mknod(path, stat.S_IFCHR | 0o666, os.stat("/dev/zero").st_rdev)
    except PermissionError:
        pytest.skip("may not make a device node")


@pytest.mark.root
def test_what_a_debug_link_leads_to_must_be_that_builds_debug_file(dwell, build, tmp_path):
    app, debug_file = tmp_path / "app", tmp_path / "app.debug"
    debug_file.write_text("none")
    subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={debug_file}", build("marked.c"), app], check=True)
    debug_file.unlink()
    private = shutil.copy(build("marked.c", "-g", "-Dwork=kept_from_others"), tmp_path / "private")
    private.chmod(0o600)
    plant(debug_file, private)
    (tmp_path / ".debug").mkdir()
    make_device(tmp_path / ".debug/app.debug")
    done = dwell("record", "-e", "cpu", "--", app, input=SECRET)
    assert "app.debug, is damaged or from another build" in done.stderr
    assert b"kept_from_others" not in payload_of(tmp_path / "profile.dwell")


@pytest.mark.root
def test_a_device_is_no_binary(dwell, tmp_path):
    make_device(tmp_path / "app")
    location = Location(Binary("app", "ab12"), (("main", "app", 1),), 0x104, 4)
    (tmp_path / "profile.dwell").write_bytes(bytes(Recording().add(location)))
    assert dwell("annotate", timeout=20).stdout.count("app: not a regular file") == 2


@pytest.mark.parametrize("event", ["wall", "alloc"])
def test_a_profile_has_no_memory_arguments_or_environment(recorder, build, tmp_path, event):
    memory, argument, variable = "Zq7#memory#Xw3Kv", "Jy5#argument", "Vb9#variable"
    command = ("--", build("marked.c"), argument)
    recorder("record", "-e", event, *command, input=memory, env={**os.environ, "MARKED": variable})
    payload = payload_of(tmp_path / "profile.dwell")
    assert b"work" in payload

    for marker in (memory * 2, argument, variable):
        assert not [at for at in range(len(marker) - 5) if marker[at : at + 6].encode() in payload]
    # A column would hold a word of the stack as a number.
    words = (int.from_bytes((memory * 2)[at : at + 8].encode(), "little") for at in range(16))
    assert not [word for word in words if uleb(word) in payload]
