"""A rank program whose workers only wait, to simulate more cores than a machine has.

The command, the master and the transport are the real ones. The input is a sparse file, of which
only the first lines are read, and every record counts as valid.
"""

import sys
import time
import zlib
from functools import partial

from sigfleet.cluster.messages import Start
from sigfleet.cluster.rank import run_supervised_rank
from sigfleet.common.ranges import RangeOutcome, RangeVerified, RenderRange, VerifyRange
from sigfleet.common.rendering import Rendered, digest_of
from sigfleet.master.recovery.relay import relay
from sigfleet.worker.local import LocalWorker
from sigfleet.worker.loop import serve
from sigfleet.worker.ranges import RangeWorker

SECONDS_A_RECORD = 3.3e-6
RECORD_BYTES = 256

_NOTHING = memoryview(b"")


def _records_between(start: int, end: int) -> int:
    return end // RECORD_BYTES - start // RECORD_BYTES


class _WaitingRanges(RangeWorker):
    """Takes as long over a range as a core would, and reads none of it."""

    def has_verdicts_of(self, _: object) -> bool:
        return True

    def verify(self, task: VerifyRange) -> RangeOutcome:
        assert task.range.split is not None
        start = task.range.split.start.offset
        end = start + task.range.size
        records = _records_between(start, end)
        time.sleep(records * SECONDS_A_RECORD)
        return RangeVerified(self._rank, records, digest_of(), _NOTHING, start, end, records)

    def render(self, task: RenderRange) -> RangeOutcome:
        assert task.range.split is not None
        start = task.range.split.start.offset
        records = _records_between(start, start + task.range.size)
        reasons = zlib.compress(bytes(records), level=1)
        return Rendered(_NOTHING, 0, digest_of(), [(0, records)], reasons)


class _StandIn(LocalWorker):
    """A worker whose threads wait."""

    def __init__(self, start: Start, rank: int) -> None:
        super().__init__(start, rank)
        self._ranges = _WaitingRanges(self._verifier, start.settings, rank)


if __name__ == "__main__":
    sys.exit(run_supervised_rank(sys.argv[1], relay, partial(serve, make_worker=_StandIn)))
