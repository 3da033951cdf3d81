"""A debuginfod server on loopback, which can be made to misbehave."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    server: "Server"

    def do_GET(self) -> None:
        name = self.path.removeprefix("/buildid/")
        self.server.requests.append(name)
        answer = self.server.answers.get(name)
        with contextlib.suppress(ConnectionError):
            if answer is None:
                self.send_error(404)
            elif callable(answer):
                answer(self)
            else:
                self.begin({"Content-Length": len(answer)})
                self.wfile.write(answer)

    def begin(self, headers: dict[str, object]) -> None:
        self.send_response(200)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    """`answers` maps a name such as BUILD_ID/debuginfo to its bytes, or to a function of the handler."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers: dict[str, bytes | Callable[[Handler], None]] = {}
        self.requests: list[str] = []
        self.closing = threading.Event()


@contextlib.contextmanager
def serving() -> Iterator[Server]:
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
