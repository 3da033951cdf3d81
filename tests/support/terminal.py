"""A shell in a private tmux server, to type into and to look at."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import termios
from collections.abc import Iterator
from pathlib import Path

from support.processes import running, wait_for

PROMPT = "ready>"


class Terminal:
    def __init__(self, socket: Path) -> None:
        self.socket = socket

    def tmux(self, *arguments: object) -> str:
        command = ["tmux", "-u", "-S", self.socket, *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, encoding="utf-8", timeout=30).stdout

    def ask(self, template: str) -> str:
        return self.tmux("display-message", "-p", template).strip()

    def screen(self, *options: str) -> str:
        return self.tmux("capture-pane", "-p", *options)

    def press(self, *keys: str) -> None:
        """Keys by tmux's names. A word that is no such name is typed."""
        self.tmux("send-keys", "--", *keys)

    def run(self, *command: object, before: str = "") -> None:
        """Types a command, and after it one that prints its status."""
        self.tmux("send-keys", "-l", f'{before} {shlex.join(map(str, command))}; echo "status=$?"\n')

    def mouse(self, button: int, x: int, y: int) -> None:
        self.tmux("send-keys", "-l", f"\x1b[<{button};{x + 1};{y + 1}M\x1b[<{button};{x + 1};{y + 1}m")

    def click(self, text: str) -> None:
        y, line = next((y, line) for y, line in enumerate(self.see(re.escape(text)).splitlines()) if text in line)
        self.mouse(0, line.index(text), y)

    def resize(self, width: int, height: int) -> None:
        self.tmux("resize-window", "-x", width, "-y", height)

    def see(self, *patterns: str, without: str | None = None) -> str:
        """Waits for a screen that has all the patterns and not the other, and returns it."""
        screen = ""

        def shows() -> bool:
            nonlocal screen
            screen = self.screen()
            found = all(re.search(pattern, screen, re.MULTILINE) for pattern in patterns)
            return found and not (without and re.search(without, screen, re.MULTILINE))

        try:
            wait_for(shows, "the screen")
        except TimeoutError:
            raise AssertionError(f"expected {patterns} without {without!r} in:\n{screen}") from None
        return screen

    def job(self) -> int:
        """The first process of the job in the foreground."""
        return int(Path(f"/proc/{self.ask('#{pane_pid}')}/stat").read_text().rsplit(")")[-1].split()[5])

    def state(self) -> tuple:
        """All that a full-screen program changes and must give back."""
        descriptor = os.open(self.ask("#{pane_tty}"), os.O_RDONLY | os.O_NOCTTY)
        try:
            modes = termios.tcgetattr(descriptor)
        finally:
            os.close(descriptor)
        return modes, self.ask("#{alternate_on} #{cursor_flag} #{wrap_flag} #{mouse_any_flag} #{mouse_sgr_flag}")


@contextlib.contextmanager
def terminal_in(folder: Path, socket: Path) -> Iterator[Terminal]:
    """80 by 24. The shell is dash, which unlike bash does not mend the modes that a program leaves behind."""
    environment = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "SHELL": "/bin/sh"}
    shell = ["env", f"PS1={PROMPT}", "TERM=xterm-256color", "dash", "-i"]
    with running("tmux", "-u", "-f", "/dev/null", "-S", socket, "-D", env=environment, stdout=subprocess.DEVNULL):
        wait_for(socket.exists, "tmux to listen")
        terminal = Terminal(socket)
        terminal.tmux("new-session", "-d", "-x", 80, "-y", 24, "-c", folder, *shell)
        terminal.see(PROMPT)
        try:
            yield terminal
        finally:
            with contextlib.suppress(OSError):
                os.killpg(terminal.job(), signal.SIGKILL)
