"""The life of a rank, and the program that the supervisor starts on each."""

import os
import shutil
import signal
import socket
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial

from sigfleet.cluster.environment import keep_memory_beside
from sigfleet.cluster.link import Link
from sigfleet.cluster.roll_call import greeting
from sigfleet.cluster.world import MASTER, World
from sigfleet.common import messages
from sigfleet.common.batches import Reply
from sigfleet.common.errors import COULD_NOT_FINISH, SigfleetError, describe
from sigfleet.common.messages import Dismiss, Finished, Message, Reload, Result, Start, Task
from sigfleet.common.pulses import ABANDONED_SECONDS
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
            # With ULFM, an abort with status 0 ends only the rank that calls it.
            dismissal = Dismiss() if world.is_whole else Dismiss(abort_status=status)
            signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Without, a worker's abort sends it.
            for worker in world.workers:
                world.post(worker, messages.encode(dismissal))
            if not world.is_whole:
                world.flush()
                world.abort(status)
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
        if os.getsid(0) == (mpiexec := os.getppid()):
            os.kill(mpiexec, signal.SIGTERM)  # Under ULFM, an abort leaves a frozen worker.
        return COULD_NOT_FINISH
    return 0


def _relay(link: Link, world: World) -> None:
    """Pass the supervisor's batches to a master, and its replies and news back."""
    link.send(greeting())
    start = messages.decode(link.receive())
    assert isinstance(start, Start)
    # The master must keep its pulse while the supervisor does not read, as after Ctrl-Z.
    with ThreadPoolExecutor(1, thread_name_prefix="sender") as sender:

        def tell(message: Message) -> None:
            # If the supervisor is gone, `receive` meets that too.
            sender.submit(lambda: link.send(*messages.parts_of(message)))

        try:
            with closing(Master(world, start, tell)) as master:
                _take_orders(link, master, tell)
                tell(Finished(master.finish()))
        except ConnectionError:
            raise
        except Exception as error:
            tell(messages.ending_in(error))
            raise


def _take_orders(link: Link, master: Master, tell: Callable[[Message], None]) -> None:
    def answer(number: int, done: Future[Reply]) -> None:
        if not done.exception():  # The master tells of its own failure.
            tell(Result(number, done.result()))

    while True:
        match messages.decode(link.receive()):
            case Task(number, batch):
                master.submit(batch).add_done_callback(partial(answer, number))
            case Reload(keyring):
                master.reload(keyring)
            case _:
                return


if __name__ == "__main__":
    keep_memory_beside(sys.argv[1])
    # This master has nothing to read before it starts its workers.
    work = partial(serve, seconds_to_start=ABANDONED_SECONDS)
    sys.exit(live(partial(lead_for_supervisor, sys.argv[1], _relay), work))
