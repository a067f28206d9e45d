"""The sink of the API."""

from sigfleet._kernel import VerdictColumns
from sigfleet.pipeline.delivery import Delivery


class MemorySink:
    """Keeps the verdicts of one call, as columns."""

    def __init__(self) -> None:
        self.parts: list[VerdictColumns] = []
        self.records = 0

    def deliver(self, _: object, delivery: Delivery) -> None:
        with delivery.screen() as screening:
            self.parts.append(screening.verdicts.result())
            self.records += len(self.parts[-1])
            screening.commit()
