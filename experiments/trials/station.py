"""A rank's side of a trial: judges its share in the form asked for, and times itself."""

import hashlib
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from sigfleet import _kernel
from sigfleet.cluster import messages
from sigfleet.cluster.messages import Failure, Message, Noted, Result, Start, Task
from sigfleet.cluster.rank import orders
from sigfleet.cluster.world import MASTER, World
from sigfleet.common.batches import Batch, Reply
from sigfleet.common.nodes import usable_cores
from sigfleet.experiments.machine import cpu_name
from sigfleet.experiments.trials.forms import LANES, Form
from sigfleet.experiments.trials.trial import Seat, Share
from sigfleet.worker.verifier import BatchVerifier

# Tables that grew during an experiment would favour its later trials.
_TABLE_SIZE = 3


class Station(BatchVerifier):
    """The judge of `verify`, but the form may change with each batch and may be unsound."""

    def __init__(self, start: Start) -> None:
        super().__init__(start.settings, start.keyring, table_size=_TABLE_SIZE)
        self._form = LANES
        self._kernel_cpu = 0.0

    def timed(self, form: Form, batch: Batch) -> tuple[Reply, Share]:
        self._form, groups, fallbacks = form, self._groups, self._fallbacks
        wall, cpu = time.perf_counter(), time.thread_time()
        reply = self.verify(batch)
        cpu, wall = time.thread_time() - cpu, time.perf_counter() - wall
        groups, fallbacks = self._groups - groups, self._fallbacks - fallbacks
        return reply, Share(batch.records, groups, fallbacks, wall, cpu, self._kernel_cpu)

    def seat(self, rank: int) -> Seat:
        from mpi4py import MPI

        name, version = MPI.get_vendor()
        mpi = f"{name} {'.'.join(map(str, version))}"
        host = socket.gethostname()
        return Seat(
            rank, host, cpu_name(), self._backend, usable_cores(), _boot_mark() or host, mpi
        )

    def _verify_natively(
        self, verifier: _kernel.Verifier, parsed: _kernel.Parsed
    ) -> tuple[bytes, int, int]:
        form = self._form
        verify = verifier.verify_unsound if form.is_unsound else verifier.verify
        started = time.thread_time()
        holds, groups, fallbacks = verify(parsed, form.algorithm, form.group_size)
        self._kernel_cpu = time.thread_time() - started
        return holds, groups, fallbacks


def serve(world: World) -> NoReturn:
    """A worker rank."""
    station: Station | None = None
    answer: Message
    while True:
        for order in orders(world):
            try:
                match order:
                    case Start():
                        station = Station(order)
                        answer = Noted(vars(station.seat(world.rank)))
                    case Noted(form, Task(number, batch)) if station:
                        reply, share = station.timed(Form(**form), batch)
                        answer = Noted(vars(share), Result(number, reply))
                    case _:  # A call to wake up.
                        answer = Noted({})
            except Exception as error:
                answer = Failure.on_rank(world.rank, error)
            world.post(MASTER, messages.encode(answer))


def _boot_mark() -> str | None:
    with suppress(OSError):
        return hashlib.sha256(Path("/proc/sys/kernel/random/boot_id").read_bytes()).hexdigest()
    return None
