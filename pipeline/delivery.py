"""How every sink gets its verdicts, and says that they were delivered:

    with delivery.screen() as screening:
        write(screening.verdicts.result().to_json_lines())
        screening.commit()

Replay counters count only once their verdicts are delivered. So a failure may repeat a `valid`,
but no reading is refused as a copy of one that was never reported.
"""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from sigfleet._kernel import VerdictColumns
from sigfleet.pipeline.replay.screening import Screening

if TYPE_CHECKING:
    from sigfleet.pipeline.replay.guard import ReplayGuard


class Delivery:
    """Verdicts on their way to a sink, which can read them only through the replay guard."""

    def __init__(self, verdicts: VerdictColumns, guard: "ReplayGuard | None") -> None:
        self._verdicts, self._guard = verdicts, guard

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(VerdictColumns.join([part._verdicts for part in parts]), parts[0]._guard)

    def split(self, counts: Sequence[int]) -> list[Self]:
        """The deliveries of batches of these sizes, which were joined."""
        if len(counts) == 1:
            return [self]
        bounds = itertools.pairwise(itertools.accumulate(counts, initial=0))
        return [type(self)(self._verdicts[start:stop], self._guard) for start, stop in bounds]

    def screen(self) -> Screening[VerdictColumns]:
        """Refuse replays. After a screening is released, the delivery may be screened again."""
        if self._guard:
            return self._guard.screen(self._verdicts)
        screening = Screening[VerdictColumns](lambda *_: None)
        screening.verdicts.set_result(self._verdicts)
        return screening
