"""What every rank does around its work: the handshake, and an exit that no dead rank can block."""

import math
import os
import shutil
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NoReturn, TypeAlias

from sigfleet.cluster import messages
from sigfleet.cluster.environment import use_launch_folder_for_shared_memory
from sigfleet.cluster.handshake import greeting
from sigfleet.cluster.link import Link
from sigfleet.cluster.messages import Dismiss, Message
from sigfleet.cluster.world import MASTER, World
from sigfleet.common.errors import COULD_NOT_FINISH, SigfleetError, describe

# A worker's main loop. It ends when the master sends a `Dismiss`.
WorkerLoop: TypeAlias = Callable[[World], NoReturn]
# Rank 0's main loop, which serves the supervisor's requests.
Relay: TypeAlias = Callable[[Link, World], None]


class _Dismissed(BaseException):
    """Ends a worker's loop normally."""


def run_rank(lead: Callable[[World], int], work: WorkerLoop) -> int:
    """Runs `lead` on the master and `work` on the other ranks. Returns this rank's exit status."""
    world = World()
    try:
        status = _run_master(world, lead) if world.rank == MASTER else _run_worker(world, work)
        world.leave()
    except BaseException as error:
        print(f"sigfleet: rank {world.rank}: {describe(error)}", file=sys.stderr, flush=True)
        world.abort(COULD_NOT_FINISH)
    return status


def run_supervised_rank(address: str, relay: Relay, work: WorkerLoop) -> int:
    """The main function of a rank that a `Launch` started. `address` is the link's socket."""
    use_launch_folder_for_shared_memory(address)
    return run_rank(partial(_run_supervised_master, address, relay), work)


def messages_from_master(
    world: World, seconds: float = math.inf, slack: float = 0
) -> Iterator[Message]:
    """On a worker: the master's messages. The arguments are those of `World.wait`."""
    for _, data in world.wait(seconds, slack=slack):
        match messages.decode(data):
            case Dismiss(int(status)):
                world.abort(status)
            case Dismiss():
                raise _Dismissed
            case message:
                yield message


def _run_master(world: World, lead: Callable[[World], int]) -> int:
    if (status := lead(world)) == COULD_NOT_FINISH:
        # Workers may be busy or dead, and an orderly end would wait for them.
        world.abort(status)
    # With ULFM, an abort with status 0 ends only the rank that calls it.
    dismissal = Dismiss() if world.all_ranks_up else Dismiss(abort_status=status)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Without ULFM, a worker's abort sends it.
    for worker in world.workers:
        world.post(worker, messages.encode(dismissal))
    if not world.all_ranks_up:
        world.flush()
        world.abort(status)
    return status


def _run_worker(world: World, work: WorkerLoop) -> int:
    world.on_death = _fail_if_master_died
    world.post(MASTER, greeting())
    with suppress(_Dismissed):
        work(world)
    return 0


def _fail_if_master_died(rank: int) -> None:
    if rank == MASTER:
        raise SigfleetError("the master died")


def _run_supervised_master(address: str, relay: Relay, world: World) -> int:
    if not os.path.exists(address):
        raise SigfleetError(
            f"no supervisor on {socket.gethostname()}; a hostfile must list first the machine "
            "that the command runs on"
        )
    try:
        link = Link.connect(address)
        link.send(greeting())
        relay(link, world)
    except (ConnectionError, FileNotFoundError):
        # The supervisor is gone, and if it was killed it could not clean up.
        shutil.rmtree(os.path.dirname(address), ignore_errors=True)
        if os.getsid(0) == (mpiexec := os.getppid()):
            os.kill(mpiexec, signal.SIGTERM)  # Under ULFM, an abort leaves a frozen worker.
        return COULD_NOT_FINISH
    return 0
