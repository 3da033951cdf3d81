"""`dwell agent` at work: what it finds, what it sends, and what it keeps through reloads and restarts."""

import itertools
import os
import resource
import shutil
import signal
import socket
import subprocess
import tempfile
import time

import pytest

from support import MILLISECOND, SECOND
from support.agent import configuration, namespace, started_agent
from support.expect import expect_complete, expect_cpu_ms, expect_shares
from support.folded import Folded
from support.processes import NOBODY, wait_for
from support.prometheus import check_metrics, scraping
from support.receiver import receiver
from support.server import serving

pytestmark = pytest.mark.root

WAITS = "off_cpu_threshold = 0.01"
COUNT = "i=0; while [ $i -lt 60000 ]; do i=$((i + 1)); done"


@pytest.fixture
def inside(dwell):
    with namespace(dwell.folder) as enter:
        yield dwell.under(*enter)


@pytest.fixture
def mock():
    with receiver() as server:
        yield server


def install(inside, **programs):
    for name, program in programs.items():
        shutil.copy(program, inside.folder / name)


def configure(inside, *arguments, **options):
    (inside.folder / "config").write_text(configuration(*arguments, **options))


def shell(inside, script):
    return subprocess.check_output([*map(str, inside.wrapper), "sh", "-c", script], text=True)


def sent(mock, service, kind="process_cpu", **labels):
    stacks = mock.stacks(kind, service_name=service, **labels)
    return Folded({(service, *stack): weight for stack, weight in stacks.items()})


def sleeps(mock, service, **labels):
    """The start and length of each period, as far as a process that only sleeps shows them."""
    wanted = {"__name__": "offcpu", "service_name": service, **labels}.items()
    found = (each for each in list(mock.profiles) if wanted <= each.labels.items())
    return sorted((each.start_ns, each.stacks.total()) for each in found)


def expect_adjoining(periods):
    """The first is left out, since the sleep may have begun in it."""
    assert len(periods) > 2
    for (start, length), (following, _) in itertools.pairwise(periods[1:]):
        assert start + length == pytest.approx(following, abs=1000, rel=0), periods


def test_programs_are_profiled_from_their_exec_under_their_own_labels(inside, mock, build):
    shares = build("shares.c", "-g")
    install(inside, back=shares, brief=shares, dropped=shares, front=shutil.which("sh"), forker=shutil.which("sh"))
    configure(inside, mock.url, "back|brief|front|forker", writer='external_labels = {region = "eu"}')
    with started_agent(inside, "config") as agent:
        shell(inside, f"""./front -c '{COUNT}; exec ./back 400' & ./dropped 200; wait""")
        shell(inside, f"""./forker -c '({COUNT}); :' & for n in $(seq 20); do ./brief 20; done; wait""")
        assert agent.stop() == 0

    assert {each.labels["service_name"] for each in mock.profiles} == {"back", "brief", "front", "forker"}
    assert all(each.labels["region"] == "eu" and each.labels["__name__"] == "process_cpu" for each in mock.profiles)
    expect_shares(sent(mock, "back"), 400)
    expect_cpu_ms(sent(mock, "back"), "main;...;crunch;burn", 400)  # the last is inlined
    expect_cpu_ms(sent(mock, "brief"), "crunch", 400)
    expect_complete(sent(mock, "brief").calling("crunch"), 1)
    assert sent(mock, "front").calling("crunch").total == 0
    assert sent(mock, "front").total > 10 * MILLISECOND
    assert sent(mock, "forker").total > 10 * MILLISECOND
    starts = [each.start_ns for each in mock.profiles if each.labels["service_name"] == "brief"]
    assert len(starts) == len(set(starts)), "processes with equal labels share a profile"
    assert agent.log.count("\n") == 1, agent.log


@pytest.mark.alone
def test_waits_have_true_totals_in_periods_that_adjoin_to_the_end(inside, mock, build, spawn):
    install(inside, pauses=build("pauses.c"), sleeper=shutil.which("sleep"))
    configure(inside, mock.url, "pauses|sleeper", f'{WAITS}\nkernel_frames = false\ncomm = "both"\npid_label = true')
    spawn(*inside.wrapper, "./sleeper", 600)
    with started_agent(inside, "config") as agent:
        _, true_ns, _ = shell(inside, "./pauses 30 long_naps").split()
        wait_for(lambda: len(sleeps(mock, "sleeper")) > 2, "three periods")
        before_ns = time.time_ns()
        assert agent.stop(signal.SIGINT) == 0

    naps = sent(mock, "pauses", "offcpu", comm="pauses")
    assert naps.calling("pauses;_start;...;nap_long").total == pytest.approx(int(true_ns), rel=0.05)
    assert naps.calling(r"nap_long;...;\[wait:sleep\]").total >= 590 * MILLISECOND
    assert naps.calling(r".*_\[k\]").total == 0
    assert all(each.labels["pid"].isdigit() for each in mock.profiles)
    periods = sleeps(mock, "sleeper")
    expect_adjoining(periods)
    assert before_ns - MILLISECOND < sum(periods[-1]) < time.time_ns()


def test_a_reload_takes_effect_for_running_processes_unless_it_fails(inside, mock, spawn):
    install(inside, stays=shutil.which("sleep"), leaves=shutil.which("sleep"), joins=shutil.which("sleep"))
    for name in ("stays", "leaves", "joins"):
        spawn(*inside.wrapper, f"./{name}", 600)
    configure(inside, mock.url, "stays|leaves", WAITS)
    with started_agent(inside, "config") as agent:
        (inside.folder / "config").write_text("\nnonsense {")
        status, reply = agent.request("/-/reload", "POST")
        assert status == 400 and "config:2:" in reply and reply in agent.log
        assert agent.metric("dwell_agent_last_reload_successful") == 0
        wait_for(lambda: len(sleeps(mock, "leaves")) > 1, "the old configuration to go on")
        assert not sleeps(mock, "joins")

        configure(inside, mock.url, "stays|joins", WAITS, 'external_labels = {turn = "second"}')
        os.kill(agent.pid, signal.SIGHUP)
        wait_for(lambda: len(sleeps(mock, "joins", turn="second")) > 1, "the new configuration")
        expect_adjoining(sleeps(mock, "stays"))
        assert sum(sleeps(mock, "leaves")[-1]) <= sleeps(mock, "joins")[1][0]
        assert agent.metric("dwell_agent_processes") == 2

        configure(inside, mock.url, "stays", WAITS, 'external_labels = {turn = "third"}', rate=19)
        assert agent.request("/-/reload", "POST")[0] == 200
        assert agent.metric("dwell_agent_sample_rate_hertz") == 19
        assert agent.metric("dwell_agent_reloads_total", result="success") == 2
        wait_for(lambda: sleeps(mock, "stays", turn="third"), "a period of the new recording")
        assert agent.stop() == 0
    gap_ns = sleeps(mock, "stays", turn="third")[0][0] - sum(sleeps(mock, "stays", turn="second")[-1])
    assert -MILLISECOND < gap_ns < 5 * SECOND


def test_a_profiler_that_a_reload_renames_keeps_its_last_seconds(inside, mock, build):
    install(inside, shares=build("shares.c"))
    text = configuration(mock.url, "shares", WAITS).replace("250ms", "15s")
    (inside.folder / "config").write_text(text)
    with started_agent(inside, "config") as agent:
        shell(inside, "./shares 200")
        (inside.folder / "config").write_text(text.replace('"main"', '"renamed"'))
        assert agent.request("/-/reload", "POST")[0] == 200
        assert agent.stop() == 0
    expect_cpu_ms(sent(mock, "shares"), "crunch", 200)


def test_what_runs_while_events_are_lost_goes_under_no_other_name(inside, mock, build):
    install(inside, front=shutil.which("sh"), back=build("shares.c"))
    configure(inside, mock.url, "front|back", rate=97)
    (inside.folder / "flood").write_text("for n in $(seq 8000); do echo name >/proc/self/comm; done")
    with started_agent(inside, "config") as agent:
        with agent.suspended():
            shell(inside, f"taskset -c {min(os.sched_getaffinity(0))} ./front -c 'sh flood; exec ./back 300'")
        wait_for(lambda: "the agent fell behind, and lost" in agent.log, "word of the loss")
        assert agent.stop() == 0
    assert sent(mock, "front").total < 100 * MILLISECOND


def test_a_librarys_dwarf_makes_way_for_a_programs(inside, mock, build):
    """Types that nothing uses make the DWARF of each about 3.3 MB, which leaves room for the dynamic loader's."""
    header = inside.folder / "types.h"
    header.write_text("".join(f"struct padding{n}_{'x' * 1000} {{ int a; }};\n" for n in range(3200)))
    flags = ("-g", "-gz", "-fno-eliminate-unused-debug-types", "-include", header)
    library = build("library.c", "-shared", "-fPIC", "-DWORK=work", "-DFRAME_BYTES=8", *flags, name="libfirst.so")
    install(inside, loader=build("loader.c"), shares=build("shares.c", *flags))
    configure(inside, mock.url, "loader|shares")
    with started_agent(inside, "config", "--debug-memory", "5M") as agent:
        shell(inside, f"./loader 50 {library}; ./shares 100")
        assert agent.stop() == 0
    assert sent(mock, "loader").calling("work;burn").total and sent(mock, "shares").calling("crunch;burn").total


def test_the_spool_outlasts_an_outage_a_stop_and_a_kill(inside, build):
    install(inside, stopped=build("shares.c"), killed=build("shares.c"))
    with receiver(started=False) as late:
        configure(inside, late.url, "stopped|killed")
        with started_agent(inside, "config", "--storage.path", "kept") as agent:
            shell(inside, "./stopped 200")
            assert agent.stop() == 0
        with started_agent(inside, "config", "--storage.path", "kept") as agent:
            shell(inside, "./killed 200")
            seconds = "dwell_service_cpu_seconds_total"
            wait_for(lambda: agent.metric(seconds, service_name="killed") > 0.17, "the periods to be cut")
            spooled_ns = agent.metric(seconds, service_name="killed") * SECOND
            assert agent.metric("dwell_agent_spool_bytes") > 0
            agent.stop(signal.SIGKILL)
        assert agent.log.count("cannot connect") == 1, agent.log

        late.start()
        with started_agent(inside, "config", "--storage.path", "kept") as agent:
            wait_for(lambda: agent.metric("dwell_agent_spool_profiles") == 0, "the spool to be emptied")
        expect_cpu_ms(sent(late, "stopped"), "crunch", 200)
        assert sent(late, "killed").total >= spooled_ns - 1
        assert sent(late, "killed").total < 300 * MILLISECOND


def test_it_outlives_a_lack_of_memory(inside, mock, build):
    if b"__asan_init" in inside.binary.read_bytes():
        pytest.skip("AddressSanitizer needs memory of its own")
    install(inside, during=shutil.which("python3", path=os.defpath), after=build("shares.c"))
    configure(inside, mock.url, "during|after")
    with started_agent(inside, "config") as agent:
        usual = resource.prlimit(agent.pid, resource.RLIMIT_DATA)
        resource.prlimit(agent.pid, resource.RLIMIT_DATA, (4096, usual[1]))
        work = "./during -c 'import asyncio, unittest'"
        wait_for(lambda: shell(inside, work) or "memory" in agent.log, "a failure")
        resource.prlimit(agent.pid, resource.RLIMIT_DATA, usual)
        wait_for(lambda: shell(inside, "./after 50") or sent(mock, "after").calling("crunch").total, "the recovery")
        assert agent.metric("dwell_agent_errors_total") > 0
        assert agent.stop() == 0
    assert agent.log.count("\n") < 10, agent.log


def test_profilers_share_a_recording_and_keep_their_own_options(inside, mock, build):
    install(inside, shares=build("shares.c"))
    second = """
pyroscope.ebpf "slow" {
    targets = discovery.relabel.some.output
    forward_to = [pyroscope.write.other.receiver]
    collect_interval = "10m"
    comm = "stackframe"
}
pyroscope.write "other" {
    external_labels = {service_name = "overridden"}
    endpoint {
        url = "%s"
        bearer_token = "other"
    }
}
"""
    (inside.folder / "config").write_text(configuration(mock.url, "shares") + second % mock.url)
    with started_agent(inside, "config") as agent:
        shell(inside, "./shares 300")
        wait_for(lambda: mock.profiles, "the faster profiler")
        assert sent(mock, "overridden").total == 0
        check_metrics(agent.request("/metrics")[1])
        assert agent.stop() == 0
    expect_cpu_ms(sent(mock, "overridden"), "shares;_start;...;crunch", 300)
    assert sent(mock, "overridden").total == pytest.approx(sent(mock, "shares").total)
    assert [request.headers["Authorization"] for request in mock.requests].count("Bearer other") == 1


@pytest.mark.parametrize("protocol", [(), ("--otlp",)], ids=["connect", "otlp"])
def test_without_a_file_everything_reaches_dwells_own_server(dwell, inside, build, protocol):
    install(inside, shares=build("shares.c", "-g"))
    (dwell.folder / "token").write_text("0123456789abcdef0123\n")
    with serving(dwell, "--write-token-file", "token") as server:
        options = ("--url", server.url, "-F", 997, "--waits", "--label", "region=eu", "--token-file", "token")
        with started_agent(inside, *options, *protocol) as agent:
            shell(inside, "./shares 300 & sleep 0.3; wait")
            assert agent.stop() == 0
        stacks = server.folded('{service_name="shares", region="eu"}', "--metric", "cpu")
        expect_cpu_ms(stacks, "main;...;crunch;burn", 300)
        waits = server.folded('{service_name="sleep"}', "--metric", "wait")
        assert waits.calling(r"\[wait:sleep\]").total >= 290 * MILLISECOND


def test_prometheus_scrapes_it(inside, mock, build):
    install(inside, **{'sh"a\\res': build("shares.c")})
    with (
        started_agent(inside, "--url", mock.url, "-F", 997, "--waits", "--interval", "1s") as agent,
        scraping(inside.folder, agent.url.removeprefix("http://")) as prometheus,
    ):
        shell(inside, "./sh*res 300 & sleep 0.3; wait")
        ((labels, seconds),) = prometheus.wait_for('dwell_service_cpu_seconds_total{service_name=~"sh.*res"} > 0.25')
        assert labels["service_name"] == 'sh"a\\res' and seconds < 0.4
        assert prometheus.wait_for('dwell_service_wait_seconds_total{service_name="sleep", cause="sleep"} > 0.29')
        assert prometheus.wait_for("dwell_agent_kernel_memory_bytes > 1e6 and process_resident_memory_bytes > 1e6")
        check_metrics(agent.request("/metrics")[1])

        assert agent.request("/-/ready") == (200, "ready\n")
        assert agent.request("/-/reload")[0] == 405
        assert agent.request("/-/reload", "POST", Origin="http://127.0.0.1")[0] == 403
        assert agent.request("/")[0] == 404
        assert agent.metric("dwell_agent_reloads_total") == 0


@pytest.mark.parametrize("more", ["", ",+sys_ptrace,+dac_read_search,+syslog"], ids=["too few", "enough"])
def test_capabilities_do_in_place_of_root(inside, mock, session_folder, more):
    """The namespace's first process is a `sleep` of root's."""
    storage = tempfile.mkdtemp(dir=session_folder)
    os.chown(storage, 65534, 65534)
    capable = inside.under(
        *inside.wrapper, *NOBODY, *(f"--{kind}-caps=+bpf,+perfmon{more}" for kind in ("inh", "ambient"))
    )
    with started_agent(capable, "--url", mock.url, "--waits", "--storage.path", storage) as agent:
        wait_for(lambda: not more or agent.metric("dwell_agent_processes") >= 1, "discovery")
        assert agent.stop() == 0
    assert ("CAP_SYS_PTRACE" in agent.log) == (not more)
    assert not more or sent(mock, "sleep", "offcpu").calling(r"__libc_start_main;...;\[wait:sleep\]").total


def test_what_was_asked_for_must_work_at_the_start(inside, mock):
    (inside.folder / "file").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        start = ("agent", "--url", mock.url, "--server.http.listen-addr", "{}:{}".format(*taken.getsockname()))
        assert "in use" in inside(*start, status=2).stderr
        assert "file/spool" in inside(*start, "--storage.path", "file/spool", status=2).stderr


def test_it_goes_on_if_the_default_address_is_taken(inside, spawn):
    """In a network of their own, one agent takes the address from the next."""
    agent = f"{inside.binary} agent --url http://127.0.0.1:1 --storage.path"
    script = f"{agent} a 2>first & until [ -s first ]; do sleep 0.02; done; {agent} b 2>second"
    process = spawn(*inside.wrapper, "unshare", "--net", "sh", "-c", script)
    second = inside.folder / "second"
    wait_for(lambda: second.exists() and second.read_text().endswith("\n"), "the second agent")
    assert "profiling, but without /metrics" in second.read_text() and "in use" in second.read_text()
    assert process.poll() is None
