"""`dwell serve` on a port of loopback, and requests to it."""

import contextlib
import http.client
import json
import os
import re
import signal
import ssl
import subprocess
import tempfile
import urllib.parse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from support.dwell import Dwell
from support.folded import Folded
from support.pprof_file import field, message
from support.processes import running

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
PUSH = "/push.v1.PusherService/Push"
OTLP = "/v1development/profiles"


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> dict:
        return json.loads(self.body)


@dataclass
class Server:
    dwell: Dwell
    process: subprocess.Popen
    url: str
    log: Path  # its standard error
    trusted: Path | None = None  # with TLS, the certificate to accept

    @property
    def address(self) -> tuple[str, int]:
        parts = urllib.parse.urlsplit(self.url)
        return parts.hostname, parts.port

    def connect(self) -> http.client.HTTPConnection:
        if self.url.startswith("https:"):
            context = ssl.create_default_context(cafile=self.trusted)
            return http.client.HTTPSConnection(*self.address, timeout=60, context=context)
        return http.client.HTTPConnection(*self.address, timeout=60)

    def request(
        self,
        path: str,
        body: object = None,
        headers: dict[str, str] | None = None,
        *,
        status: int | None = 200,
        method: str | None = None,
    ) -> Reply:
        """A POST if there is a body, otherwise a GET. Checks the status, unless that is None."""
        with contextlib.closing(self.connect()) as connection:
            connection.request(method or ("GET" if body is None else "POST"), path, body, headers or {})
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        assert status in (None, reply.status), f"{path[:200]} gave {reply.status}, not {status}: {reply.text}"
        return reply

    def ingest(
        self,
        name: str,
        body: bytes | str,
        at: int | str | None = None,
        *,
        headers: dict[str, str] | None = None,
        status: int | None = 200,
        **parameters: object,
    ) -> Reply:
        """`at` is the parameter `from`. By default the body is folded stacks, and each count is 10 ms of CPU time."""
        query = urllib.parse.urlencode({"name": name, **({} if at is None else {"from": at}), **parameters})
        return self.request(
            f"/ingest?{query}", body.encode() if isinstance(body, str) else body, headers, status=status
        )

    def push(self, *series: bytes, status: int | None = 200) -> Reply:
        """Each is from push_series()."""
        return self.request(PUSH, b"".join(series), {"Content-Type": "application/proto"}, status=status)

    def call(self, method: str, *, status: int | None = 200, **request: object) -> dict:
        """A method of the querier, in JSON."""
        path, headers = f"/querier.v1.QuerierService/{method}", {"Content-Type": "application/json"}
        return self.request(path, json.dumps(request).encode(), headers, status=status).json()

    def folded(self, selector: str = "{}", *options: object) -> Folded:
        """What `dwell query` finds."""
        self.dwell("query", "--url", self.url, selector, *options, "-o", "found.dwell")
        return self.dwell.folded("found.dwell")

    def metric(self, name: str, **labels: object) -> float:
        """The sum of the values on /metrics that have these labels."""
        lines = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.request("/metrics").text, re.MULTILINE)
        return sum(float(value) for has, value in lines if all(f'{k}="{v}"' in has for k, v in labels.items()))


def push_series(profile: bytes, sample_id: str | None = None, **labels: str) -> bytes:
    """One series of a PushRequest, which is also a whole request. An empty value leaves a label out."""
    pairs = {"__name__": "process_cpu", "__delta__": "false", **labels}
    fields = b"".join(field(1, message(name, value)) for name, value in pairs.items() if value)
    return field(1, fields + field(2, message(profile, sample_id)))


@contextlib.contextmanager
def serving(dwell: Dwell, *options: object, env: dict[str, str] | None = None) -> Iterator[Server]:
    """With its data in "data" and on any free port, unless the options say otherwise. It must stop cleanly."""
    command = dwell.command("serve", "--listen", "127.0.0.1:0", "--data", "data", *options)
    inherited = {name: value for name, value in os.environ.items() if not re.fullmatch(r"DWELL_\w*TOKEN", name)}
    with (
        tempfile.NamedTemporaryFile(prefix="dwell-serve-") as log,
        running(*command, cwd=dwell.folder, stdout=subprocess.PIPE, stderr=log, env=inherited | (env or {})) as process,
    ):
        url = process.stdout.readline().decode().strip()
        assert url, f"the server did not start: {Path(log.name).read_text()}"
        yield Server(dwell, process, url, Path(log.name))
        process.terminate()
        assert process.wait(60) in (0, -signal.SIGKILL), f"it ended badly: {Path(log.name).read_text()}"
