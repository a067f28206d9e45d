"""`sigfleet serve` as an operator runs it, and as its clients see it."""

import http.client
import json
import os
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

import psutil
from prometheus_client.parser import text_string_to_metric_families

from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.serving.waiting import TIMEOUT_SECONDS, wait_until

# The options of a filter whose devices send on sigfleet/in/KEY_ID.
FILTER = (
    "--mqtt-valid",
    "sigfleet/valid",
    "--mqtt-rejected",
    "sigfleet/rejected",
    "--mqtt-key-level",
    3,
)


class Response(NamedTuple):
    """An HTTP response, read to its end."""

    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def lines(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.body.splitlines()]

    def verdicts(self) -> bytes:
        """The body. Raises if the request was refused."""
        if self.status != 200:
            raise SigfleetError(f"the service answered {self.status}: {self.body[:200]!r}")
        return self.body

    def column(self, field: str) -> list[Any]:
        return [line.get(field) for line in self.lines]


class Usage(NamedTuple):
    """What a process and its descendants, such as a service's ranks, have used."""

    cpu_seconds: float
    resident_bytes: int


class Served:
    """A running service on a free loopback port. The constructor waits until it is ready."""

    def __init__(
        self, *options: object, launcher: Sequence[object] = (), awaited: str = "ready"
    ) -> None:
        self.headers: dict[str, str] = {}
        self.tls: ssl.SSLContext | None = None
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        program = [sys.executable, "-P", "-m", "sigfleet", "serve", "--http", "127.0.0.1:0"]
        command = list(map(str, [*launcher, *program, *options]))
        self._state = tempfile.TemporaryDirectory()  # In place of the user's own folder for state.
        variables = os.environ | {"XDG_STATE_HOME": self._state.name}
        self.process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stderr=self._log, env=variables
        )
        try:
            self.url: str = self.wait_for("started")["http"]
            self.wait_for(awaited)
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.stop(seconds=10)
        self.kill()
        self._log.close()
        self._state.cleanup()

    def stop(self, seconds: float = TIMEOUT_SECONDS) -> int:
        self.process.terminate()
        return self.process.wait(seconds)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    @property
    def log(self) -> str:
        text = os.pread(self._log.fileno(), 1 << 24, 0).decode(errors="replace")
        return text[: text.rfind("\n") + 1]

    def events(self, name: str) -> list[dict[str, Any]]:
        lines = (json.loads(line) for line in self.log.splitlines() if line.startswith("{"))
        return [line for line in lines if line["event"] == name]

    def wait_for(self, event: str, times: int = 1) -> dict[str, Any]:
        def is_settled() -> bool:
            return self.process.poll() is not None or len(self.events(event)) >= times

        wait_until(is_settled, f"the service logs {event}")
        if len(events := self.events(event)) < times:
            raise SigfleetError(f"the service ended: {self.log[-1000:]}")
        return events[-1]

    def connect(self) -> http.client.HTTPConnection:
        host = urlsplit(self.url).netloc
        if self.tls:
            return http.client.HTTPSConnection(host, timeout=TIMEOUT_SECONDS, context=self.tls)
        return http.client.HTTPConnection(host, timeout=TIMEOUT_SECONDS)

    def post(
        self,
        body: bytes,
        headers: Mapping[str, str] | None = None,
        connection: http.client.HTTPConnection | None = None,
        query: str = "",
    ) -> Response:
        if connection is None:
            with closing(self.connect()) as connection:
                return self.post(body, headers, connection, query)
        connection.request("POST", f"/v1/verify{query}", body, {**self.headers, **(headers or {})})
        return response_on(connection)

    def get(self, path: str) -> Response:
        with closing(self.connect()) as connection:
            connection.request("GET", path, headers=self.headers)
            return response_on(connection)

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series of `sigfleet_NAME` that have these labels."""
        families = text_string_to_metric_families(self.get("/metrics").body.decode())
        samples = (sample for family in families for sample in family.samples)
        named = [sample for sample in samples if sample.name == f"sigfleet_{name}"]
        return sum(each.value for each in named if labels.items() <= each.labels.items())


def response_on(connection: http.client.HTTPConnection) -> Response:
    response = connection.getresponse()
    return Response(response.status, response.headers, response.read())


def usage_of(pid: int) -> Usage:
    cpu_seconds, resident_bytes, root = 0.0, 0, psutil.Process(pid)
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            cpu_seconds += times.user + times.system
            resident_bytes += process.memory_info().rss
    return Usage(cpu_seconds, resident_bytes)


def protection(state: Path) -> list[object]:
    """The options for replay protection of the gateway's readings."""
    return ["--counter-field", "seq", "--state", state]
