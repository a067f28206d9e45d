"""Says what kept a cluster's workers waiting, if anything did."""

import operator
import time
from dataclasses import replace
from typing import NamedTuple, Self

from sigfleet.common.nodes import Node
from sigfleet.pipeline.sinks.files import Destinations
from sigfleet.pipeline.sinks.parts import PartsOutput
from sigfleet.pipeline.sources.files import FileSource

# A shorter run is mostly its start and its end.
_MIN_SECONDS = 2
# Workers that verify for less than this share of the time are waiting.
_MIN_BUSY_SHARE = 0.6
# A stage that takes up this share of the time is what they wait for.
_BOUND_SHARE = 0.6
# Half of 100 Mbit/s. With less traffic, no link is full.
_MIN_LINK_BYTES_A_SECOND = 6e6
# With more bytes than this for each record, records or verdicts go through the master.
_MIN_RECORD_BYTES = 48


class Effort(NamedTuple):
    """What the command has spent on the records, without its start and end."""

    seconds: float = 0
    cpu_seconds: float = 0
    bytes_read: int = 0
    read_seconds: float = 0

    @classmethod
    def so_far(cls, source: FileSource) -> Self:
        return cls(time.perf_counter(), time.process_time(), source.bytes_read, source.read_seconds)

    def since(self, earlier: Self) -> "Effort":
        return Effort(*map(operator.sub, self, earlier))

    def added_to(self, first: Node) -> Node:
        """The command has no row of its own, so its reading counts for the rank beside it."""
        size, seconds = first.bytes_read + self.bytes_read, first.read_seconds + self.read_seconds
        return replace(first, bytes_read=size, read_seconds=seconds)


def bottleneck(command: Effort, nodes: list[Node], to: Destinations) -> str | None:
    """One line, with the remedy."""
    master, *workers = nodes
    seconds, threads = command.seconds, sum(each.threads for each in workers)
    if not threads or seconds < _MIN_SECONDS or not all(each.up for each in workers):
        return None
    busy = sum(each.busy_seconds for each in workers) / (threads * seconds)
    reading = sum(each.read_seconds for each in workers) / (threads * seconds)
    if busy >= _MIN_BUSY_SHARE:
        return None

    remedy = _remedy_for_traffic(master, sum(each.records for each in workers), to)
    traffic = max(master.bytes_sent, master.bytes_received) / seconds
    if max(command.cpu_seconds, master.cpu_seconds) >= _BOUND_SHARE * seconds:
        cause = "the master"
    elif reading >= (1 - busy) / 2:
        cause, remedy = "reading", "put the input on faster storage"
    elif command.read_seconds >= _BOUND_SHARE * seconds:
        cause, remedy = "reading", "feed it faster, or give it files that every host can see"
    elif traffic >= _MIN_LINK_BYTES_A_SECOND and any(each.host != master.host for each in workers):
        cause = f"the master's link, at {traffic * 8e-6:,.0f} Mbit/s"
    else:
        return None
    return f"Bound by {cause}: workers were busy {busy:.0%} of the time. To go faster, {remedy}."


def _remedy_for_traffic(master: Node, records: int, to: Destinations) -> str:
    if to.valid or to.rejected:
        return "leave out --valid-out and --rejected-out"
    if master.bytes_sent > _MIN_RECORD_BYTES * records:
        return "give it plain files, or many gzip files, that every host sees at the same path"
    if isinstance(to.verdicts, PartsOutput) and master.bytes_received > _MIN_RECORD_BYTES * records:
        return "put the output folder where every host can write"
    if not (to.skips_valid or isinstance(to.verdicts, PartsOutput)):
        return "use -o DIR/ or --skip-valid"
    return "raise --batch-size, or split the job by device"
