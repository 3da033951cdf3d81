"""Who may use `dwell serve`, and how much of it."""

import base64
import contextlib
import gzip
import http.client
import json
import select
import shutil
import signal
import socket
import ssl
import subprocess
import time

import pytest

from support.pprof_file import Pprof
from support.server import CPU, push_series

RENDER = f"/pyroscope/render?query={CPU}%7B%7D&from=now-1h"
HEAD = b"POST /ingest?name=a HTTP/1.1\r\nHost: localhost\r\n"
NO_NETWORK = ("unshare", "--user", "--map-root-user", "--net")


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def basic(token: str) -> dict[str, str]:
    return {"Authorization": "basic " + base64.b64encode(f"anyone:{token}".encode()).decode()}


def eventually(condition) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def response_on(connection: socket.socket) -> tuple[int, str]:
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, response.read().decode()


@pytest.fixture
def connect():
    with contextlib.ExitStack() as stack:
        yield lambda server: stack.enter_context(socket.create_connection(server.address, 30))


@pytest.fixture
def isolated(dwell):
    """dwell in a network namespace with no interface that is up, so that nothing can reach it."""
    if subprocess.run([*NO_NETWORK, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace")
    return dwell.under(*NO_NETWORK)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_it_stops_cleanly(serve, connect, number):
    server = serve()
    server.ingest("a", "main 1")
    connect(server).sendall(HEAD)
    server.process.send_signal(number)
    assert server.process.wait(30) == 0
    assert serve().request(RENDER).json()["flamebearer"]["numTicks"] == 10**7


def test_bad_options_are_named(dwell, server):
    (dwell.folder / "empty").write_text("\n")
    (dwell.folder / "junk").write_text("two words")
    for options, cause in (
        (("--listen", "example.org:80"), "--listen: 'example.org:80' is not an IP address"),
        (("--listen", "127.0.0.1:65536"), "is not an IP address with a port"),
        (("--listen", "{}:{}".format(*server.address)), "Address already in use"),
        (("--token-file", "missing"), "missing"),
        (("--token-file", "empty"), "empty: a token is one word"),
        (("--read-token-file", "junk"), "junk: a token is one word"),
        (("--tls-cert", "junk"), "go together"),
        (("--tls-cert", "junk", "--tls-key", "junk"), "must be PEM"),
        (("--max-body", "0"), "--max-body"),
        (("--retention", "long"), "--retention"),
    ):
        assert cause in dwell("serve", "--listen", "127.0.0.1:0", *options, status=2).stderr


def test_ipv6(serve):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs IPv6 on loopback")
    server = serve("--listen", "[::1]:0")
    assert server.url.startswith("http://[::1]:")
    server.ingest("a", "main 1")


def test_beyond_loopback_it_needs_tokens_or_no_auth(isolated, spawn):
    (isolated.folder / "token").write_text("secret")
    for options, advice in (
        (("--listen", ":4040"), "--token-file"),
        (("--listen", "[::]:4040"), "--token-file"),
        (("--listen", "0.0.0.0:4040", "--write-token-file", "token"), "--read-token-file"),
        (("--listen", "0.0.0.0:4040", "--read-token-file", "token"), "--write-token-file"),
    ):
        assert f"give {advice}, or --no-auth" in isolated("serve", *options, status=2).stderr
    assert not (isolated.folder / "dwell-data").exists()
    for number, option in enumerate(("--no-auth", "--token-file=token")):
        command = isolated.command("serve", "--listen", ":4040", "--data", number, option)
        assert spawn(*command, stdout=subprocess.PIPE).stdout.readline() == b"http://0.0.0.0:4040\n"


def test_a_token_allows_one_kind_of_access(dwell, serve):
    (dwell.folder / "read").write_bytes(b"\xef\xbb\xbfre:ader\r\n")
    server = serve("--read-token-file", "read", env={"DWELL_WRITE_TOKEN": "writer", "DWELL_TOKEN": "unused"})
    server.request("/ready")
    for style in (bearer, basic):
        server.ingest("a", "main 1", headers=style("writer") | {"Host": "profiles.example.org"})
        server.ingest("a", "main 1", headers=style("re:ader"), status=403)
        server.request(RENDER, headers=style("writer"), status=401)
        for wrong in ("", "write", "writerwriter", "Writer", "unused"):
            server.ingest("a", "main 1", headers=style(wrong), status=401)
    assert server.request(RENDER, headers=basic("re:ader")).json()["flamebearer"]["numTicks"] == 2 * 10**7
    assert server.request("/metrics", status=401).headers["WWW-Authenticate"].startswith("Basic ")
    assert server.call("ProfileTypes", status=401)["code"] == "unauthenticated"
    assert "writer" not in server.log.read_text()


def test_one_token_for_both(serve):
    server = serve(env={"DWELL_TOKEN": "both"})
    for headers, status in ((None, 401), (bearer("both"), 200)):
        server.ingest("a", "main 1", headers=headers, status=status)
        server.request(RENDER, headers=headers, status=status)


def test_other_sites_can_neither_read_nor_write(serve):
    server = serve()
    for host in ("example.org", "127.0.0.1.example.org", "localhost.example.org:80", ""):
        server.request(RENDER, headers={"Host": host}, status=403)
        server.ingest("a", "main 1", headers={"Host": host}, status=403)
    for headers in ({"Origin": "http://example.org"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert "another site" in server.ingest("a", "main 1", headers=headers, status=403).text
    server.ingest("a", "main 1", headers={"Origin": server.url})
    reply = server.request(RENDER, headers={"Host": "localhost:8080"})
    assert reply.json()["flamebearer"]["numTicks"] == 10**7
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert reply.headers["Cross-Origin-Resource-Policy"] == "same-origin"
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
    serve("--no-auth", "--data", "proxied").request(RENDER, headers={"Host": "example.org"})


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_tls(dwell, serve, connect):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=dwell -keyout key -out cert"
    command = ["openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=dwell.folder, check=True, capture_output=True)
    server = serve("--tls-cert", "cert", "--tls-key", "key", "--client-timeout", "2s")
    silent = connect(server)
    with pytest.raises(ssl.SSLCertVerificationError):
        server.request("/ready")
    server.trusted = dwell.folder / "cert"
    server.ingest("a", "main 1\n" * 50_000)
    assert server.request(RENDER).json()["flamebearer"]["numTicks"] == 50_000 * 10**7
    assert b"HTTP" not in silent.recv(100), "a handshake that never begins is ended, and not in plain text"


def test_bodies_are_limited_as_sent_and_as_expanded(serve, connect):
    server = serve("--max-body", "64K")
    full = b"abcde 1\n" * 8192
    server.ingest("a", full)
    server.ingest("a", gzip.compress(full))
    for body in (full + b"\n", full * 100, iter([full, b"\n"])):
        assert "above the limit of 65536 bytes" in server.ingest("a", body, status=413).text
    for headers in (None, {"Content-Encoding": "gzip"}):
        assert "expands" in server.ingest("a", gzip.compress(full * 500), headers=headers, status=413).text
    profile = Pprof(("cpu", "nanoseconds"))
    profile.add(["f" * 40_000], 1)
    refusal = server.push(push_series(gzip.compress(bytes(profile))) * 2, status=413).json()
    assert refusal["code"] == "invalid_argument", "clients try resource_exhausted again"
    for header in (b"Content-Length: 99999999999", b"Content-Length: 70000\r\nExpect: 100-continue"):
        (connection := connect(server)).sendall(HEAD + header + b"\r\n\r\n")
        assert response_on(connection)[0] == 413
    server.request("/ready", headers={"Cookie": "c" * 70_000}, status=431)


def test_requests_share_a_limit_of_memory(serve, connect):
    server = serve("--max-memory", "1M")
    assert "may need more" in server.ingest("a", "main 1\n" * 10_000, status=413).text
    hog = connect(server)
    hog.sendall(HEAD + b"Content-Length: 1000001\r\n\r\n" + b"\n" * 1_000_000)
    eventually(lambda: server.metric("dwell_server_request_memory_bytes") >= 1_000_000)
    refusal = server.ingest("a", "main 1", status=429)
    assert "in flight" in refusal.text and refusal.headers["Retry-After"] == "1"
    hog.close()
    eventually(lambda: server.metric("dwell_server_request_memory_bytes") == 0)
    server.ingest("a", "main 1")


def test_series_are_limited(serve):
    server = serve("--max-series", 2)
    for name in ("a", "b", "a"):
        server.ingest(name, "main 1")
    assert "series" in server.ingest("c", "main 1", status=429).text
    profile = Pprof(("cpu", "nanoseconds"))
    for number in range(4097):
        profile.add(["main"], 1, request=f"r{number}")
    assert "4096 series" in server.push(push_series(bytes(profile)), status=413).text
    assert "4096 profiles" in server.push(push_series(bytes(Pprof(("a", ""), ("b", "")))) * 2049, status=413).text


def test_ids_cannot_multiply_long_labels_without_end(server):
    profile = Pprof(("cpu", "nanoseconds"))
    for number in range(2500):
        profile.add(["main"], 1, span_id=f"{number:x}")
    labels = {f"key{number}": "v" * 2000 for number in range(60)}
    assert "256 MiB" in server.push(push_series(bytes(profile), **labels), status=413).text


def test_connections_are_limited(serve, connect):
    server = serve("--max-connections", 4)
    held = [connect(server) for _ in range(4)]
    assert "limit of 4 connections" in server.ingest("a", "main 1", status=429).text
    held[0].sendall(HEAD + b"Content-Length: 3\r\n\r\na 1")
    assert response_on(held[0])[0] == 200
    assert held[0].recv(1) == b"", "so near the limit, a connection is not kept alive"
    eventually(lambda: server.ingest("a", "main 1", status=None).status == 200)


def test_one_client_can_be_kept_from_taking_them_all(serve, connect):
    server = serve("--max-per-client", 2)
    held = [connect(server) for _ in range(2)]
    assert connect(server).recv(1) == b""
    held[0].sendall(HEAD + b"Content-Length: 3\r\n\r\na 1")
    assert response_on(held[0])[0] == 200


def test_a_small_push_cannot_make_a_huge_answer(serve):
    server = serve("--max-memory", "256M")

    def answer(service: str, method: str, status: int, **more: object) -> dict:
        span = {"start": 1000, "end": int(time.time() + 60) * 1000}
        selector = f'{{service_name="{service}"}}'
        return server.call(method, status=status, profileTypeID=CPU, labelSelector=selector, **span, **more)

    def push_chain(service: str, names: list[str], depth: int) -> None:
        profile = Pprof(("cpu", "nanoseconds"))
        profile.period("cpu", "nanoseconds", 0)
        profile.add([profile.location(*names)] * depth, 1)
        server.push(push_series(bytes(profile), service_name=service))

    push_chain("long", ["n" * 2**20], 4000)
    assert len(answer("long", "SelectMergeStacktraces", 200)["flamegraph"]["levels"]) == 4001
    assert "128 MiB" in answer("long", "SelectMergeStacktraces", 413, format=2)["message"]
    push_chain("inlined", ["f"] * 1000, 4000)
    assert "memory" in answer("inlined", "SelectMergeStacktraces", 413)["message"]
    push_chain("more", ["f"] * 1000, 20_000)
    assert "different frames" in answer("more", "SelectMergeStacktraces", 413)["message"]

    events = [{"type": kind, "frame": 0, "at": at} for at, kind in enumerate("O" * 17_000 + "C" * 17_000)]
    evented = {"type": "evented", "unit": "nanoseconds", "startValue": 0, "endValue": len(events), "events": events}
    server.ingest(
        "deep", json.dumps({"shared": {"frames": [{"name": "f"}]}, "profiles": [evented]}), format="speedscope"
    )
    assert "128 MiB" in answer("deep", "SelectMergeProfile", 413)["message"]


def test_a_slow_client_is_cut_off_though_it_keeps_sending(serve, connect):
    server = serve("--client-timeout", "500ms")
    idle, slow = connect(server), []
    for start in (HEAD + b"X-Slow: ", HEAD + b"Content-Length: 100000\r\n\r\n"):
        slow.append(connect(server))
        slow[-1].sendall(start)
    for connection in slow:
        for _ in range(1000):
            if select.select([connection], [], [], 0.02)[0]:
                break
            connection.sendall(b"a")
        assert response_on(connection) == (408, "the request did not arrive within the limit of 0.5 s\n")
    assert idle.recv(1) == b""
    eventually(lambda: server.metric("dwell_server_slow_clients_total") >= 2)


def test_a_client_that_takes_no_responses_is_cut_off(serve, connect):
    server = serve("--client-timeout", "500ms")
    server.ingest("a", "".join(f"{number:01000} 1\n" for number in range(1000)))
    connect(server).sendall(f"GET {RENDER} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() * 100)
    eventually(lambda: server.metric("dwell_server_slow_clients_total"))
    eventually(lambda: server.metric("dwell_server_request_memory_bytes") == 0)


def test_queries_are_limited_in_time(serve):
    server = serve("--query-timeout", "1ns")
    server.ingest("a", "main 1")
    assert "time" in server.request(RENDER, status=504).text
    server.request("/metrics")


def test_large_replies_are_compressed_for_those_who_ask(server):
    server.ingest("a", "".join(f"function_{number} 1\n" for number in range(1000)))
    path = f"{RENDER}&until={int(time.time()) + 60}"
    packed = server.request(path, headers={"Accept-Encoding": "gzip, br"})
    assert packed.headers["Content-Encoding"] == "gzip" and b"function_999" in gzip.decompress(packed.body)
    assert "function_999" in server.request(path, headers={"Accept-Encoding": "gzip;q=0"}).text
