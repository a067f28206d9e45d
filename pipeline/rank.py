"""The life of a rank, and the program that the supervisor starts on each."""

import os
import shutil
import socket
import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial

from sigfleet.cluster.link import Link
from sigfleet.cluster.world import MASTER, World
from sigfleet.common import messages
from sigfleet.common.batches import Reply
from sigfleet.common.errors import COULD_NOT_FINISH, SigfleetError, describe
from sigfleet.common.messages import Dismiss, Failure, Finished, Pulse, Reload, Result, Start, Task
from sigfleet.master.master import Master
from sigfleet.worker.loop import serve


def live(lead: Callable[[World], int], work: Callable[[World], None] = serve) -> int:
    """Run `lead` on the master and `work` on the other ranks. Give this rank's exit status."""
    world = World()
    try:
        if world.rank != MASTER:
            work(world)
            status = 0
        elif (status := lead(world)) == COULD_NOT_FINISH:
            # Workers may be busy or dead, and an orderly end would wait for them.
            world.abort(status)
        else:
            for worker in world.workers:
                world.post(worker, messages.encode(Dismiss()))
        world.leave()
    except BaseException as error:
        print(f"sigfleet: rank {world.rank}: {describe(error)}", file=sys.stderr, flush=True)
        world.abort(COULD_NOT_FINISH)
    return status


def lead_for_supervisor(address: str, relay: Callable[[Link, World], None], world: World) -> int:
    if not os.path.exists(address):
        raise SigfleetError(
            f"no supervisor on {socket.gethostname()}; a hostfile must list first the machine "
            "that the command runs on"
        )
    try:
        relay(Link.connect(address), world)
    except (ConnectionError, FileNotFoundError):
        # The supervisor is gone, and if it was killed it could not clean up.
        shutil.rmtree(os.path.dirname(address), ignore_errors=True)
        return COULD_NOT_FINISH
    return 0


def _relay(link: Link, world: World) -> None:
    """Pass the supervisor's batches to a master, and its replies back."""

    def answer(ticket: int, done: Future[Reply]) -> None:
        error = done.exception()
        message = Failure(describe(error)) if error else Result(ticket, done.result())
        with suppress(ConnectionError):  # The loop below meets it too.
            link.send(messages.encode(message))

    start = messages.decode(link.receive())
    assert isinstance(start, Start)
    with closing(Master(world, start, lambda _: None)) as master:
        try:
            while True:
                match messages.decode(link.receive()):
                    case Task(number, batch):
                        master.submit(batch).add_done_callback(partial(answer, number))
                    case Reload(keyring):
                        master.reload(keyring)
                    case Pulse():
                        link.send(messages.encode(Pulse(master.nodes())))
                    case _:
                        break
            link.send(messages.encode(Finished(master.finish())))
        except Exception as error:
            link.send(messages.encode(Failure(describe(error))))
            raise


if __name__ == "__main__":
    sys.exit(live(partial(lead_for_supervisor, sys.argv[1], _relay)))
