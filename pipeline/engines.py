"""The three ways to have batches verified, behind one interface."""

from concurrent.futures import Future
from typing import TYPE_CHECKING, Protocol

from sigfleet.cluster.hostfile import Hostfile
from sigfleet.cluster.messages import Start
from sigfleet.common.batches import Batch, Reply
from sigfleet.common.errors import ClusterLostError, SigfleetError
from sigfleet.common.events import Event, OnEvent
from sigfleet.common.keyring import KeyringData
from sigfleet.common.nodes import Node
from sigfleet.common.ranges import RangeOutcome, RangeTask
from sigfleet.schemes.keyrings import load_reader
from sigfleet.worker.local import LocalWorker

if TYPE_CHECKING:
    from sigfleet.cluster.world import World

RANK_PROGRAM = "sigfleet.pipeline.rank_main"


class Engine(Protocol):
    """Verifies batches and ranges. Any thread may call it; its own threads complete futures."""

    @property
    def keyring_notes(self) -> list[str]:
        """What the keyring holds that is not read."""

    def input_buffer(self) -> memoryview | None:
        """Memory to frame a batch into, if that would save the engine a copy."""

    def submit(self, batch: Batch) -> Future[Reply]:
        """The caller bounds how many batches are open at once."""

    def submit_range(self, task: RangeTask) -> Future[RangeOutcome]:
        """Likewise."""

    def reload(self, keyring: KeyringData) -> None:
        """Later batches use this keyring; open ones, either. A bad one raises, changing nothing."""

    def nodes(self) -> list[Node]:
        """What each rank has done, up to a second ago. It never waits for them."""

    def is_ready(self) -> bool:
        """Whether some worker is there. If not, batches wait for a relaunch."""

    def check(self) -> None:
        """Raise the engine's failure, which may come while no batch is open."""

    def finish(self) -> list[Node]:
        """Once every batch is answered: what each rank did, the master first."""

    def close(self) -> None:
        """Release everything, finished or not."""


def start_engine(
    start: Start,
    ranks: int,
    world: "World | None",
    hostfile: Hostfile | None = None,
    on_event: OnEvent = lambda _: None,
    rank_program: str = RANK_PROGRAM,
) -> Engine:
    """A worker in this process, the master of the `world` that it is in, or a new cluster."""
    if ranks == 1:
        return LocalWorker(start)
    try:
        if world:
            return _start_master(world, start, on_event)
        from sigfleet.master.recovery.supervisor import Supervisor

        return Supervisor(rank_program, start, ranks, hostfile, on_event)
    except ClusterLostError:
        raise
    except SigfleetError:
        # If the keyring is at fault, say so without naming the rank that first met it.
        load_reader(start.settings, start.keyring)
        raise


def _start_master(world: "World", start: Start, on_event: OnEvent) -> Engine:
    from sigfleet.master.master import Master

    return Master(world, start, lambda news: on_event(news) if isinstance(news, Event) else None)
