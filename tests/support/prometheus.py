"""A real Prometheus that scrapes one address, and its checker of metrics."""

import contextlib
import functools
import http.client
import json
import re
import shutil
import subprocess
import time
import urllib.parse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from support.debian import CACHE, unpacked
from support.processes import running

PATIENCE_SECONDS = 60


@functools.cache
def program(name: str) -> Path:
    """From PATH, or else from Debian's package, which is not installed since that would start a service."""
    if found := shutil.which(name):
        return Path(found)
    if not (CACHE / name).exists():
        with unpacked("prometheus", "bin/prom*") as folder:
            for binary in (folder / "usr/bin").iterdir():
                binary.replace(CACHE / binary.name)
    return CACHE / name


def check_metrics(page: str) -> None:
    done = subprocess.run([program("promtool"), "check", "metrics"], input=page, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@dataclass(frozen=True)
class Prometheus:
    port: int

    def wait_for(self, expression: str) -> list[tuple[dict[str, str], float]]:
        """The labels and values that the PromQL expression gives, once it gives any."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(ConnectionError):
                if found := self._ask(expression):
                    return [(each["metric"], float(each["value"][1])) for each in found]
            time.sleep(0.1)
        raise AssertionError(f"Prometheus found no {expression}")

    def _ask(self, expression: str) -> list[dict]:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("GET", "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
            response = connection.getresponse()
            return json.load(response)["data"]["result"] if response.status == 200 else []


@contextlib.contextmanager
def scraping(folder: Path, address: str, **job: object) -> Iterator[Prometheus]:
    """`address` is HOST:PORT, and `job` has further settings of a scrape_config. The first scrape takes about 5 s."""
    scrape = {"job_name": "dwell", "scrape_interval": "500ms", "static_configs": [{"targets": [address]}], **job}
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [scrape]}))
    options = ("--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", "--web.listen-address=127.0.0.1:0")
    with running(program("prometheus"), *options, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        ports = (re.search(r'msg="Listening on".* address=127.0.0.1:(\d+)', line) for line in process.stderr)
        port = next(filter(None, ports), None)
        assert port, "Prometheus did not start"
        yield Prometheus(int(port[1]))
