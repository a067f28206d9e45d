"""The sink of `audit`, which hands verdicts to the kernel to be grouped by device."""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager

from sigfleet import _kernel
from sigfleet._kernel import VerdictColumns
from sigfleet.common.batches import Batch
from sigfleet.common.errors import explained
from sigfleet.common.memory import free_address_space, usable_memory
from sigfleet.common.ranges import RangeVerified, RenderRange
from sigfleet.common.rendering import COLUMNS, Rendered, Style
from sigfleet.common.verdicts import count_reasons
from sigfleet.pipeline.delivery import Delivery
from sigfleet.pipeline.sinks.files import OnWritten

# Beyond this, or an eighth of the memory, what is kept of the records goes to a temporary file.
MAX_SORT_BYTES = 512 << 20


class AuditSink:
    """Takes the verdicts of batches and ranges in any order, and then tells `on_added`."""

    def __init__(self, on_added: OnWritten = lambda *_: None) -> None:
        self._on_added = on_added
        # Records that name no device, and so belong to no row.
        self.nameless = 0
        max_bytes = min(MAX_SORT_BYTES, usable_memory() // 8, free_address_space() // 8)
        # The kernel keeps the file open. Its name is gone, so not even SIGKILL leaves it behind.
        with _using_scratch(), tempfile.NamedTemporaryFile(prefix="sigfleet-audit-") as scratch:
            self._audit = _kernel.Audit(scratch.name, max_bytes)

    def add(self, verdicts: VerdictColumns) -> None:
        """They must have been made with `Settings.audits`."""
        with _using_scratch():
            self.nameless += self._audit.add(verdicts)

    def deliver(self, batch: Batch, delivery: Delivery) -> None:
        with delivery.screen() as screening:
            self.add(verdicts := screening.verdicts.result())
            screening.commit()
        self._on_added(len(batch.data), count_reasons(verdicts.reasons))

    def style_from(self, index: int) -> Style:
        return Style(COLUMNS)

    def next_part(self) -> None:
        """Workers send their verdicts here, and write none."""

    def deliver_range(self, task: RenderRange, verified: RangeVerified, rendered: Rendered) -> None:
        assert rendered.data is not None
        self.add(VerdictColumns.from_bytes(rendered.data))
        self._on_added(task.range.size, rendered.counts)

    def devices(
        self,
        reader: _kernel.Reader,
        now: float,
        silent_after: float | None = None,
        at: float | None = None,
    ) -> Iterator[_kernel.DeviceRows]:
        """Ends the input. Gives the devices of the reader's keyring, and all that were named."""
        with _using_scratch():
            yield from self._audit.finish(reader, at, now, silent_after)


def _using_scratch() -> AbstractContextManager[None]:
    return explained("use the audit's temporary file (TMPDIR names its folder)")
