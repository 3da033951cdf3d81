"""An agent in a PID namespace of its own, where it can discover nothing but what the test starts there."""

import contextlib
import os
import re
import signal
import subprocess
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from support.dwell import Dwell
from support.processes import WITH_OWN_PROC, only_child, running, wait_for

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def namespace(folder: Path) -> Iterator[tuple[object, ...]]:
    """Gives the words that put a command inside it. All that is there is killed on leaving.

    The working folder is opened outside, so only an absolute path leads into a mount that is made inside.
    """
    with running(*WITH_OWN_PROC, "sh", "-c", "echo; exec sleep infinity", stdout=subprocess.PIPE) as unshare:
        unshare.stdout.readline()
        yield ("nsenter", "--target", only_child(unshare.pid), "--pid", "--mount", f"--wd={folder}")


@dataclass(frozen=True)
class Agent:
    process: subprocess.Popen  # nsenter, which exits as the agent does
    pid: int
    url: str
    log_path: Path

    @property
    def log(self) -> str:
        return self.log_path.read_text()

    def request(self, path: str, method: str = "GET", **headers: str) -> tuple[int, str]:
        try:
            with DIRECT.open(
                urllib.request.Request(self.url + path, None, headers, method=method), timeout=60
            ) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels."""
        lines = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.request("/metrics")[1], re.MULTILINE)
        return sum(float(value) for own, value in lines if all(f'{k}="{v}"' in own for k, v in labels.items()))

    @contextlib.contextmanager
    def suspended(self) -> Iterator[None]:
        """nsenter stops when its child does, and passes SIGCONT on."""
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        yield
        self.process.send_signal(signal.SIGCONT)

    def stop(self, number: int = signal.SIGTERM) -> int:
        os.kill(self.pid, number)
        return self.process.wait(30)


@contextlib.contextmanager
def started_agent(inside: Dwell, *arguments: object) -> Iterator[Agent]:
    """`inside` is dwell under a namespace(). The agent is recording when this returns."""
    log_path = inside.folder / "agent.log"
    command = inside.command("agent", *arguments, "--server.http.listen-addr", "127.0.0.1:0")
    with log_path.open("w") as log, running(*command, stderr=log) as process:
        wait_for(lambda: "/metrics\n" in log_path.read_text() or process.poll() is not None, "the agent to start")
        assert process.poll() is None, log_path.read_text()
        yield Agent(
            process, only_child(process.pid), re.search(r"(http:\S+)/metrics", log_path.read_text())[1], log_path
        )


def configuration(url: str, names: str, profiler: str = "", writer: str = "", rate: int = 997) -> str:
    """Profiles the executables that `names` matches, each as the service of its name. The other two are more lines."""
    return f"""
discovery.process "all" {{ }}

discovery.relabel "some" {{
    targets = discovery.process.all.targets
    rule {{
        source_labels = ["__meta_process_exe"]
        regex = ".*/({names})"
        action = "keep"
    }}
    rule {{
        source_labels = ["__meta_process_exe"]
        regex = ".*/(.*)"
        target_label = "service_name"
    }}
}}

pyroscope.ebpf "main" {{
    targets = discovery.relabel.some.output
    forward_to = [pyroscope.write.out.receiver]
    collect_interval = "250ms"
    sample_rate = {rate}
    {profiler}
}}

pyroscope.write "out" {{
    endpoint {{
        url = "{url}"
        min_backoff_period = "50ms"
        max_backoff_period = "200ms"
    }}
    {writer}
}}
"""
