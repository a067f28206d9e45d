"""The program of the doctor's trial launch: every worker greets rank 0, and gets an answer."""

import json
import socket
import sys

from sigfleet.cluster.handshake import collect_greetings, greeting
from sigfleet.cluster.link import Link
from sigfleet.cluster.world import MASTER, World
from sigfleet.common.errors import describe


def _take_part(address: str) -> None:
    world = World()
    if world.rank != MASTER:
        world.post(MASTER, greeting())
        while not world.wait():
            pass
        world.leave()
        return
    hosts = [socket.gethostname(), *collect_greetings(world).values()]
    for worker in world.workers:
        world.post(worker, greeting())
    world.leave()
    Link.connect(address).send(json.dumps(hosts).encode())


if __name__ == "__main__":
    try:
        _take_part(sys.argv[1])
    except Exception as error:
        sys.exit(describe(error))
