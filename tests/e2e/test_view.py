"""The server of `dwell view`. What its page shows is tested in tests/web."""

import contextlib
import http.client
import signal
import subprocess
import time
from urllib.parse import urlsplit

import pytest

from support.processes import running

STACKS = "main;kept 3\nmain;secret_function 2\n"


@contextlib.contextmanager
def viewing(dwell, *options, environment=None):
    command = dwell.command("view", "-", *options)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with running(*command, cwd=dwell.folder, text=True, env=environment, **pipes) as process:
        process.stdin.write(STACKS)
        process.stdin.close()
        yield process, process.stdout.readline().strip()


def request(address, method="GET", **headers):
    parts = urlsplit(address)
    assert parts.hostname == "127.0.0.1"
    with contextlib.closing(http.client.HTTPConnection(parts.netloc, timeout=10)) as connection:
        connection.request(method, parts.path, headers=headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()


def test_only_the_whole_address_under_a_loopback_name_is_answered(dwell):
    with viewing(dwell, "--no-browser") as (_, address):
        status, headers, _ = request(address)
        assert status == 200 and headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert b"kept" in request(address + "data", Host="localhost:9000")[2]
        assert request(address[:-33])[0] == request(address[:-2] + "x/data")[0] == request(address + "../")[0] == 404
        for host in ("other.test", "localhost.test", "127.0.0.1.test:80", "localhost:80@other.test"):
            assert request(address + "data", Host=host)[0] == 403
        assert request(address, "POST")[0] == 405
        with contextlib.suppress(ConnectionError):
            assert request(address, Cookie="x" * 100_000)[0] == 431
        assert request(address)[0] == 200


def test_what_a_selection_drops_is_not_served(dwell):
    with viewing(dwell, "--no-browser", "--ignore", "^secret") as (_, address):
        data = request(address + "data")[2]
        assert b"kept" in data and b"secret_function" not in data


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_it_ends_cleanly_and_hints_at_ssh_without_a_display(dwell, number):
    with viewing(dwell, environment={}) as (process, address):
        process.send_signal(number)
        port = urlsplit(address).port
        assert process.wait(10) == 0 and f"ssh -N -L {port}:127.0.0.1:{port}" in process.stderr.read()


def test_a_port_that_cannot_be_had_is_named(dwell):
    with viewing(dwell, "--no-browser") as (_, address):
        port = urlsplit(address).port
        message = dwell("view", "-", "--port", port, input=STACKS, status=2).stderr
        assert f"127.0.0.1:{port}: Address already in use" in message
    assert "above 65535" in dwell("view", "-", "--port", 65536, input=STACKS, status=2).stderr


@pytest.fixture
def browser(tmp_path):
    path = tmp_path / "browser"
    path.write_text('#!/bin/sh\necho "$1" >"$0.tmp" && /bin/mv "$0.tmp" "$0.opened"\n')
    path.chmod(0o755)
    return path


def test_the_browser_gets_an_address_that_works_once(dwell, browser):
    as_user = dwell.under("/usr/bin/unshare", "--map-user=1000")
    if as_user("--version", status=None).returncode:
        pytest.skip("user namespaces are not allowed")
    with viewing(as_user, environment={"BROWSER": str(browser)}) as (_, address):
        opened, deadline = browser.with_suffix(".opened"), time.monotonic() + 10
        while not opened.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        ticket = opened.read_text().strip()
        status, headers, _ = request(ticket)
        assert ticket != address and (status, headers["Location"]) == (303, urlsplit(address).path)
        assert request(ticket)[0] == request(ticket + "data")[0] == 403


@pytest.mark.root
def test_root_starts_no_browser(dwell, browser):
    with viewing(dwell, environment={"BROWSER": str(browser), "DISPLAY": ":99"}) as (process, _):
        assert "no browser as root" in process.stderr.readline()
