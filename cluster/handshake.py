"""The first message of each rank. Its format must never change: every version has to read it."""

import json
import socket

from sigfleet import _kernel
from sigfleet.cluster.world import World
from sigfleet.common.batches import Bytes
from sigfleet.common.errors import ClusterLostError, SigfleetError
from sigfleet.common.heartbeats import TICK_SECONDS, AwakeClock

_SECONDS_TO_ANSWER = 15


def greeting() -> bytes:
    return json.dumps({"version": _kernel.VERSION, "host": socket.gethostname()}).encode()


def host_of(rank: int, message: Bytes) -> str:
    """The host that a greeting names. Refuses another version, whose verdicts might differ."""
    fields = json.loads(bytes(message))
    if fields["version"] != _kernel.VERSION:
        raise SigfleetError(
            f"rank {rank} on {fields['host']} has sigfleet {fields['version']}, but this is "
            f"{_kernel.VERSION}: install the same version on every host"
        )
    return str(fields["host"])


def collect_greetings(world: World) -> dict[int, str]:
    """On the master: each worker's host, once all have sent their `greeting`."""
    hosts: dict[int, str] = {}
    clock = AwakeClock()
    while absent := [rank for rank in world.workers if rank not in hosts]:
        if clock.now() > _SECONDS_TO_ANSWER:
            raise ClusterLostError(
                f"rank {absent[0]} started, but did not reach the master within "
                f"{_SECONDS_TO_ANSWER} s: is MPI on the right network?"
            )
        hosts |= {rank: host_of(rank, data) for rank, data in world.wait(TICK_SECONDS)}
    return dict(sorted(hosts.items()))
