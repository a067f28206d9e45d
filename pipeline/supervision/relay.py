"""The program that the supervisor starts on each rank. Rank 0 relays between it and a master."""

import sys
from concurrent.futures import Future
from contextlib import closing
from functools import partial

from sigfleet.cluster.link import Link
from sigfleet.cluster.rank import live_supervised
from sigfleet.cluster.world import World
from sigfleet.common import messages
from sigfleet.common.batches import Reply
from sigfleet.common.messages import Finished, Reload, Result, Start, Task
from sigfleet.common.pulses import ABANDONED_SECONDS
from sigfleet.master.master import Master
from sigfleet.pipeline.supervision.channel import Channel
from sigfleet.worker.loop import serve


def _relay(link: Link, world: World) -> None:
    """Pass the supervisor's batches to a master, and its replies and news back."""
    # The master must keep its pulse while the supervisor does not read, as after Ctrl-Z.
    with closing(Channel(link)) as channel:
        try:
            start = channel.receive()
            assert isinstance(start, Start)
            with closing(Master(world, start, channel.send)) as master:
                _take_orders(channel, master)
                channel.send(Finished(master.finish()))
        except ConnectionError:
            raise
        except Exception as error:
            channel.send(messages.ending_in(error))
            raise


def _take_orders(channel: Channel, master: Master) -> None:
    def answer(number: int, done: Future[Reply]) -> None:
        if not done.exception():  # The master tells of its own failure.
            channel.send(Result(number, done.result()))

    while True:
        match channel.receive():
            case Task(number, batch):
                master.submit(batch).add_done_callback(partial(answer, number))
            case Reload(keyring):
                master.reload(keyring)
            case _:
                return


if __name__ == "__main__":
    # This master has nothing to read before it starts its workers.
    work = partial(serve, seconds_to_start=ABANDONED_SECONDS)
    sys.exit(live_supervised(sys.argv[1], _relay, work))
