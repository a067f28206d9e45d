"""Collects facts about the host that it runs on. `doctor` runs it on the other hosts by ssh."""

import json
import os
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass

from sigfleet import _kernel
from sigfleet.cluster.network import addresses_on, describe_interfaces

_SECONDS_TO_CONNECT = 3


@dataclass(frozen=True)
class Questions:
    """What to check on a host."""

    # Programs and libraries that must be at the same path as on the first host.
    paths: list[str]
    interface: str | None
    # The first host sends `word`, a random token, to whoever connects to its `addresses` at `port`.
    addresses: list[str]
    port: int
    word: str


@dataclass(frozen=True)
class Answers:
    """What a host found. `version` must stay first, since any release must be able to find it."""

    version: str
    backend: str
    missing_paths: list[str]
    free_shared_bytes: int
    addresses: list[str]
    choices: str
    unreached: list[str]


def inspect_host(questions: Questions) -> Answers:
    def reaches(address: str) -> bool:
        # An address of docker0 is often this host's own too, so a connection alone proves nothing.
        with (
            suppress(OSError),
            socket.create_connection((address, questions.port), _SECONDS_TO_CONNECT) as connection,
        ):
            return connection.recv(64) == questions.word.encode()
        return False

    with ThreadPoolExecutor(16) as pool:
        reached = list(pool.map(reaches, questions.addresses))
    has_shared_memory = os.access("/dev/shm", os.W_OK)
    return Answers(
        version=_kernel.VERSION,
        backend=_kernel.BACKENDS[0],
        missing_paths=[path for path in questions.paths if not os.path.exists(path)],
        free_shared_bytes=shutil.disk_usage("/dev/shm").free if has_shared_memory else 0,
        addresses=addresses_on(questions.interface),
        choices=describe_interfaces(),
        unreached=[each for each, ok in zip(questions.addresses, reached, strict=True) if not ok],
    )


if __name__ == "__main__":
    print(json.dumps(asdict(inspect_host(Questions(**json.loads(sys.argv[1]))))))
