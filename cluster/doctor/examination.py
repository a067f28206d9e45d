"""What a host tells of itself. The doctor runs this module on each other host, by ssh."""

import json
import os
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass

from sigfleet import _kernel
from sigfleet.cluster.network import addresses_on, name_the_choices

_SECONDS_TO_CONNECT = 3


@dataclass(frozen=True)
class Questions:
    # Programs and libraries that must be at the same path as on the first host.
    paths: list[str]
    interface: str | None
    # The first host says the `word` to whoever reaches this port on one of its `addresses`.
    addresses: list[str]
    port: int
    word: str


@dataclass(frozen=True)
class Answers:
    version: str
    backend: str
    missing_paths: list[str]
    free_shared_bytes: int
    addresses: list[str]
    choices: str
    unreached: list[str]


def explain(questions: Questions) -> Answers:
    def reaches(address: str) -> bool:
        # An address of docker0 is often this host's own too, so a connection alone proves nothing.
        with (
            suppress(OSError),
            socket.create_connection((address, questions.port), _SECONDS_TO_CONNECT) as connection,
        ):
            return connection.recv(64) == questions.word.encode()
        return False

    with ThreadPoolExecutor(16) as pool:
        reached = dict(
            zip(questions.addresses, pool.map(reaches, questions.addresses), strict=True)
        )
    return Answers(
        version=_kernel.VERSION,
        backend=_kernel.BACKENDS[0],
        missing_paths=[path for path in questions.paths if not os.path.exists(path)],
        free_shared_bytes=shutil.disk_usage("/dev/shm").free
        if os.access("/dev/shm", os.W_OK)
        else 0,
        addresses=addresses_on(questions.interface),
        choices=name_the_choices(),
        unreached=[address for address, is_reached in reached.items() if not is_reached],
    )


if __name__ == "__main__":
    print(json.dumps(asdict(explain(Questions(**json.loads(sys.argv[1]))))))
