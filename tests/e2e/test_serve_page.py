"""The routes behind the server's page. tests/web drives the page itself."""

import ctypes
import json
import os
import select
import shutil
import struct
import urllib.parse

import pytest

from support.pprof_file import Pprof
from support.server import push_series

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
NOON = 1709294400
IN_OPEN = 0x20


@pytest.fixture
def server(serve):
    return serve("--retention", 0)


def get(server, route, status=200, **parameters):
    query = urllib.parse.urlencode({"type": CPU, "from": NOON, "until": NOON + 3600, **parameters})
    return server.request(f"/page/{route}?{query}", status=status)


def about(reply):
    (length,) = struct.unpack("<I", reply.body[-4:])
    return json.loads(reply.body[-4 - length : -4])["about"]


def test_the_time_that_has_data_is_found_however_it_is_sent(server):
    # Each has the start and the length of its profiles, by sender; then the seconds, and the senders at a time.
    cases = {
        "staggered": ([(f"h={h}", 15 * n + 5 * h, 15) for h in range(3) for n in range(12)], 180, 3),
        "unlabelled": ([("h=0", 15 * n + h, 15) for h in range(3) for n in range(12)], 180, 3),
        "brief": ([("h=0", h, 10) for h in range(8)], 17, 80 / 17),
        "uneven": ([("h=0", 45 * n, 45) for n in range(8)], 360, 1),
        "slow": ([(f"h={h}", 300 * n + 100 * h, 300) for h in range(2) for n in range(4)], 1200, 2),
        "in_turn": ([(f"h={n}", 30 * n, 30) for n in range(2, 8)] + [("h=0", 0, 60), ("h=8", 240, 60)], 300, 1),
    }
    for service, (profiles, seconds, breadth) in cases.items():
        for labels, start, length in profiles:
            server.ingest(f"{service}{{{labels}}}", "main;work 100", NOON + start, until=NOON + start + length)
        for until in (NOON + 3600, NOON + 30 * 86400):
            reply = get(server, "profile", selector=f'{{service_name="{service}"}}', until=until)
            (coverage,) = about(reply)["coverages"]
            assert (service, coverage["seconds"], coverage["breadth"]) == (service, seconds, pytest.approx(breadth))


def test_no_file_that_a_profile_names_is_opened(server, tmp_path):
    program = shutil.copy("/bin/sh", tmp_path / "program")
    profile = Pprof(("cpu", "nanoseconds"))
    profile.period("cpu", "nanoseconds", 10**7)
    profile.set(9, NOON * 10**9)
    mapping = profile.mapping(0x1000, 0x9000, 0, str(program), "ab" * 20)
    profile.add([profile.location(mapping=mapping, address=0x2000)], 10**9)
    libc = ctypes.CDLL(None)
    with os.fdopen(libc.inotify_init()) as watch:
        assert libc.inotify_add_watch(watch.fileno(), bytes(program), IN_OPEN) >= 0
        server.push(push_series(bytes(profile), service_name="shop"))
        caveats = about(get(server, "profile"))["caveats"]
        assert not select.select([watch], [], [], 0)[0]
    assert "100.0% is in functions without a name" in caveats


def test_bad_parameters_get_a_cause(server):
    server.ingest("shop", "main 1", NOON, until=NOON + 10)
    base = {"baseFrom": NOON, "baseUntil": NOON + 60}
    assert "no profile type" in get(server, "profile", 400, type="cpu").text
    assert "from must be before until" in get(server, "profile.dwell", 400, until=NOON).text
    assert "the base: column" in get(server, "comparison", 400, baseSelector="{a=}", **base).text
    assert "scale must be" in get(server, "comparison", 400, scale="hosts", **base).text
    widest = get(server, "comparison", until=9 * 10**18, baseFrom=0, baseUntil=NOON + 60)
    assert [side["seconds"] for side in about(widest)["coverages"]] == [10, 10]


def test_the_page_has_a_strict_policy(server):
    reply = server.request("/")
    policy = reply.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'; script-src 'sha256-") and "unsafe" not in policy
    assert f'content="{policy}"' in reply.text
