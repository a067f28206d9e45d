"""The cluster of deploy/, under a name and a port of its own."""

import json
import os
import subprocess
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tests.support.commands import Ended, run
from tests.support.system import free_port

CHECKOUT = Path(__file__).parents[2]
PROJECT = "sigfleet-test"
HOSTS = ["master", *(f"worker{number}" for number in range(1, 7))]
_PATIENCE_SECONDS = 240


def output_of(*command: object, **options: object) -> str:
    ended = run(*command, **options)
    assert ended.status == 0, ended.stdout.decode() + ended.stderr
    return ended.stdout.decode().strip()


def docker(*arguments: object) -> str:
    return output_of("docker", *arguments)


def eventually(condition: Callable[[], object], what: str) -> None:
    """Slower than `wait_until`: each look starts a process, and a container is slow to come."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        with suppress(OSError):
            if condition():
                return
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.5)


class Containers:
    """The seven containers, driven through the Makefile."""

    def __init__(self, **variables: str) -> None:
        self.port = free_port()
        own = {"COMPOSE_PROJECT_NAME": PROJECT, "SIGFLEET_PORT": str(self.port)}
        self._options = {"cwd": CHECKOUT, "env": os.environ | own | variables}

    def make(self, *arguments: object) -> str:
        return output_of("make", *arguments, **self._options)

    def compose(self, *arguments: object) -> str:
        return output_of("deploy/cluster", *arguments, **self._options)

    def id(self, service: str) -> str:
        labels = [f"com.docker.compose.project={PROJECT}", f"com.docker.compose.service={service}"]
        return docker("ps", "--all", "--quiet", *(f"--filter=label={each}" for each in labels))

    def inspect(self, service: str) -> dict:
        return json.loads(docker("inspect", self.id(service)))[0]

    def run(self, script: str, on: str = "master", user: str = "sigfleet") -> Ended:
        return run("docker", "exec", "--user", user, self.id(on), "bash", "-c", script)

    def shell(self, script: str, on: str = "master", user: str = "sigfleet") -> str:
        ended = self.run(script, on, user)
        assert ended.status == 0, ended.stdout.decode() + ended.stderr
        return ended.stdout.decode()

    def start(self, script: str) -> subprocess.Popen:
        return subprocess.Popen(["docker", "exec", self.id("master"), "bash", "-c", script])

    def http(self, path: str, body: bytes | None = None, token: str | None = None) -> bytes:
        headers = {"Authorization": f"Bearer {token or self.shell('cat token').strip()}"}
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}{path}", body, headers)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=_PATIENCE_SECONDS) as response:
            return response.read()

    def serving_hosts(self) -> list[str]:
        return [node["host"] for node in json.loads(self.http("/v1/nodes"))["nodes"] if node["up"]]
