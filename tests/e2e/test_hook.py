"""The preloaded allocation hook: what it counts, and that programs behave as they do without it."""

import os
import resource
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.compiler import WORKLOADS
from support.processes import NOBODY, wait_for

MIB = 1 << 20
BLOCK = 64 << 10  # of hazards.c
ALLOCATORS = {"glibc": None, "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}
EVERY_CALL, EVERY_LARGE_BLOCK = 0, 1024  # intervals
AWKWARD_SCENES = ["loader", "forks", "handlers", "thread_exit", "small_stacks", "state", "no_descriptors"]
AWKWARD_SCENES += ["coroutine", "threaded_coroutine"]


def record(dwell, *command, interval=EVERY_CALL, **options):
    arguments = ("-e", "alloc", "--alloc-interval", interval)
    return dwell("record", *arguments, "--", *command, **options)


def by_caller(dwell, metric: str, *prefixes: str) -> dict[str, int]:
    totals = {}
    for stack, weight in dwell.folded("--metric", metric, "--no-inline").weights.items():
        if stack[-1].startswith(prefixes):
            totals[stack[-1]] = totals.get(stack[-1], 0) + weight
    return totals


def linking(allocator: str) -> tuple[str, ...]:
    if not (library := ALLOCATORS[allocator]):
        return ()
    if subprocess.check_output(["gcc", f"-print-file-name={library}"], text=True).strip() == library:
        pytest.skip(f"needs {library}")
    return ("-Wl,--no-as-needed", f"-l:{library}")


@pytest.fixture
def hazards(build):
    return build("hazards.c", "-lm")


@pytest.fixture
def library(build):
    return build("hazards.c", "-DLIBRARY", "-shared", "-fPIC", name="libhazards.so")


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("interval", [EVERY_CALL, EVERY_LARGE_BLOCK])
def test_each_function_counts_once(dwell, build, allocator, interval):
    record(dwell, build("family.cc", "-fno-plt", *linking(allocator), compiler="g++"), interval=interval)
    lines = (WORKLOADS / "family.cc").read_text().splitlines()
    ways = [line.removeprefix("WAY(").partition(",")[0] for line in lines if line.startswith("WAY(")]
    assert by_caller(dwell, "alloc", "by_", "keep_") == dict.fromkeys(ways, MIB)
    assert by_caller(dwell, "live", "by_", "keep_", "seed") == {way: MIB for way in ways if way.startswith("keep_")}
    below = dwell.folded("--metric", "alloc", "--no-inline").calling(r"(by|keep)_\w+;(?!seed).*")
    assert below.total < BLOCK, "the allocator's own calls or mappings were counted"


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_small_blocks_count_once(dwell, build, allocator):
    record(dwell, build("family.cc", "-fno-plt", *linking(allocator), compiler="g++"), "small", interval="16K")
    stacks = dwell.folded("--metric", "alloc")
    for way in ("malloc", "calloc", "realloc", "new", "new_array", "new_aligned"):
        assert stacks.calling(f"many_{way}").total == pytest.approx(64 * MIB, rel=0.1), way  # six deviations
    assert not dwell.folded("--metric", "live").calling(r"many_\w+").total


def test_a_program_keeps_its_own_new(dwell, build):
    record(dwell, build("own_new.cc", compiler="g++"))
    assert dwell.folded("--metric", "alloc").calling("use_new;operator new.*").total // MIB == 1


def test_new_in_a_library_that_a_c_program_opens(dwell, build, hazards):
    record(dwell, hazards, "cxx_library", build("own_new.cc", "-DLIBRARY", "-shared", "-fPIC", compiler="g++"))
    assert by_caller(dwell, "alloc", "use_new") == {"use_new": MIB}


@pytest.mark.parametrize("interval", [EVERY_CALL, EVERY_LARGE_BLOCK])
@pytest.mark.parametrize("scene", AWKWARD_SCENES)
def test_awkward_places(dwell, hazards, library, scene, interval):
    assert record(dwell, hazards, scene, library, interval=interval).stdout == "done\n"
    stacks = dwell.folded("--metric", "alloc").calling("allocate")
    assert stacks.total == 100 * BLOCK
    assert not dwell.folded("--metric", "live").calling("allocate").total


def test_a_recorder_that_is_behind_gets_fewer_samples_and_the_same_total(dwell, hazards):
    assert "more sparsely" in record(dwell, hazards, "unattended", interval="32K").stderr
    info = dwell.json("info")
    assert info["thinned_allocations"] > 0 and info["lost_allocations"] == info["lost_frees"] == 0
    assert dwell.folded("--metric", "alloc").calling("allocate").total == pytest.approx(1e6 * BLOCK, rel=0.1)
    assert not dwell.folded("--metric", "live").calling("allocate").total


def test_a_limit_of_address_space_is_all_the_programs(dwell, hazards):
    script = f"ulimit -v 12000; ulimit -Hv; sh -c 'ulimit -v'; {hazards} allocate"
    assert record(dwell, "sh", "-ec", script).stdout == "12000\n12000\ndone\n"
    assert dwell.folded("--metric", "alloc").calling("allocate").total == BLOCK
    greedy = f"ulimit -v 60000; {sys.executable} -S -c 'bytes(70 << 20)' 2>&1 | tail -1"
    assert record(dwell, "sh", "-c", greedy).stdout == "MemoryError\n"


@pytest.mark.parametrize("user", ["dwell", "ordinary"])
def test_mlockall_locks_the_programs_memory_alone(request, hazards, user):
    if resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] in range(8 * MIB):
        pytest.skip("needs `ulimit -l` of 8 MiB")
    dwell = request.getfixturevalue(user)
    subprocess.run([*dwell.wrapper, hazards, "locked"], check=True)
    assert record(dwell, hazards, "locked").stdout == "done\n"
    assert dwell.folded("--metric", "alloc").calling("allocate").total == BLOCK


def test_programs_without_the_hook_are_counted_and_named(dwell, build, hazards):
    static = build("hazards.c", "-lm", "-static", name="static")
    result = record(dwell, "sh", "-c", f"env -i {hazards} allocate; {static} allocate; {static} allocate; /bin/true")
    assert f"the allocations of 3 programs were not seen: {Path(hazards).name[:15]}, static." in result.stderr
    assert dwell.json("info")["unhooked_programs"] == 3
    assert "allocations of 3 programs were not seen" in dwell("report").stdout


def test_programs_that_start_before_the_recording_are_not_missed(dwell):
    assert "not seen" not in dwell("record", "-e", "alloc", "--delay", "100ms", "--", "env", "sleep", 0.4).stderr


def test_an_inherited_preload_stays_and_is_seen_before_main(dwell, hazards, library):
    record(dwell.under("env", f"LD_PRELOAD={library}"), hazards, "allocate")
    assert dwell.folded("--metric", "alloc").calling("construct;allocate").total == BLOCK


def test_the_program_outlives_dwell(dwell, hazards, spawn):
    command = dwell.command("record", "-e", "alloc", "--alloc-interval", 0, "--", hazards, "orphan")
    recorder = spawn(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert recorder.stdout.readline() == "ready\n"
    recorder.kill()
    output, errors = recorder.communicate(timeout=60)
    assert output == "done\n" and "ld.so" not in errors


@pytest.mark.parametrize("flags", ["-fsanitize=address", "-fsanitize=thread", "-fsanitize=thread -static-libtsan"])
def test_beside_a_sanitizer(dwell, build, flags):
    program = build("hazards.c", "-lm", *flags.split())
    if subprocess.run([program, "allocate"], capture_output=True).returncode:
        pytest.skip("the sanitizer does not run here")
    assert record(dwell, program, "allocate").stdout == "done\n"


def test_other_loaders_say_nothing(dwell, build, tmp_path):
    (tmp_path / "empty.c").write_text("int main(void) { return 0; }")
    programs = [build(tmp_path / "empty.c", compiler="musl-gcc")]
    if Path("/lib/ld-linux.so.2").exists():
        (tmp_path / "exit.s").write_text(".globl _start\n_start: mov $1, %eax; xor %ebx, %ebx; int $0x80\n")
        programs.append(build(tmp_path / "exit.s", "-m32", "-nostdlib", "-pie"))
    for program in programs:
        assert record(dwell, "sh", "-c", f"{program} 2>&1").stdout == ""


def test_real_programs_give_the_same_output(dwell, tmp_path):
    if not (shutil.which("g++") and shutil.which("git")):
        pytest.skip("needs g++ and git")
    words = "import json, re; print(json.dumps(sorted(re.findall('[a-z]+', open(re.__file__).read()))))"
    script = f"""
        g++ -O1 -S -o - {WORKLOADS}/own_new.cc
        git diff --no-index --word-diff {WORKLOADS}/hazards.c {WORKLOADS}/family.cc
        PYTHONMALLOC=malloc {sys.executable} -c {shlex.quote(words)}
    """
    command = ("sh", "-c", f"exec 2>&1; {script}")
    expected = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert record(dwell, *command, interval="4K").stdout == expected
    assert {"cc1plus", "git"} <= dwell.folded("--metric", "alloc").processes


def test_redis_gives_the_same_answers(dwell, spawn, tmp_path):
    if not shutil.which("redis-cli"):
        pytest.skip("needs redis")
    (tmp_path / "redis-server").symlink_to(shutil.which("redis-check-rdb"))
    server = ("./redis-server", "--port", 0, "--unixsocket", "socket", "--save", "", "--enable-debug-command", "yes")
    requests = "DEBUG POPULATE 20000\nAPPEND key:1 more\nDEBUG RELOAD\nDEBUG DIGEST\nBGSAVE\nSHUTDOWN NOSAVE\n"

    def answers(*prefix):
        process = spawn(*prefix, *server, stdout=subprocess.DEVNULL)
        wait_for((tmp_path / "socket").exists, "redis to listen")
        text = subprocess.check_output(["redis-cli", "-s", tmp_path / "socket"], input=requests, text=True)
        assert process.wait(60) == 0
        (tmp_path / "dump.rdb").unlink()
        return text

    assert answers(*dwell.command("record", "-e", "alloc", "--alloc-interval", "4K", "--")) == answers()
    assert dwell.folded("--metric", "alloc").calling("debugCommand").total > MIB


def preloaded(dwell, *environment: str) -> Path:
    output = record(dwell.under(*dwell.wrapper, "env", *environment), "printenv", "LD_PRELOAD").stdout
    return Path(output.strip().replace("${PLATFORM}", "x86_64"))


def test_a_second_copy_counts_nothing(dwell, hazards, tmp_path):
    copy = shutil.copy(preloaded(dwell), tmp_path / "copy.so")
    record(dwell.under("env", f"LD_PRELOAD={copy}"), hazards, "allocate")
    assert dwell.folded("--metric", "alloc").calling("allocate").total == BLOCK


def test_the_file_is_repaired_and_kept_from_other_users(ordinary):
    def run(script):
        subprocess.run([*ordinary.wrapper, "sh", "-ec", script], cwd=ordinary.folder, check=True)

    ordinary.folder.chmod(0o1777)
    run("mkdir -m 755 cache")
    cache = f"XDG_CACHE_HOME={ordinary.folder}/cache"
    path = preloaded(ordinary, cache)
    assert path.parent == ordinary.folder / "cache/dwell"
    contents = path.read_bytes()
    run(f"chmod u+w {path}; echo damage >{path}; chmod u-w {path}")
    assert preloaded(ordinary, cache).read_bytes() == contents
    run("cd cache/dwell; touch -d '1 year ago' libdwell-hook-old libdwell-hook-read other; touch -a libdwell-hook-read")
    preloaded(ordinary, cache)
    assert {file.name for file in path.parent.iterdir() if not file.suffix} == {"libdwell-hook-read", "other"}
    run("chmod 777 cache")
    assert ordinary.folder not in preloaded(ordinary, cache).parents


@pytest.mark.root
def test_root_passes_over_noexec_mounts_and_the_folders_of_others(dwell):
    script = """
        mount -t tmpfs -o noexec none /var/cache
        mount -t tmpfs none /var/tmp
        install -d -o 65534 /var/tmp/dwell-0
        exec "$@"
    """
    assert preloaded(dwell.under("unshare", "--mount", "sh", "-ec", script, "sh")).parent == Path("/tmp/dwell-0")


@pytest.mark.root
def test_a_command_that_changes_user(dwell):
    script = f"{shlex.join(NOBODY)} grep -c libdwell-hook /proc/self/maps 2>&1"
    assert int(record(dwell, "sh", "-c", script, preexec_fn=lambda: os.umask(0o077)).stdout) > 0
