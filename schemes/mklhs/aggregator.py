"""The work of `sigfleet aggregate`. It needs no private key."""

from collections.abc import Iterable, Sequence

from sigfleet.common.errors import SigfleetError
from sigfleet.schemes.interface import Claim, Malformed
from sigfleet.schemes.mklhs import readings
from sigfleet.schemes.mklhs.groups import NAME, POINT_BYTES, Point
from sigfleet.schemes.mklhs.labels import Dataset, Label
from sigfleet.schemes.mklhs.trust import Programs, Ring


class Aggregator:
    """Collects the readings that some programs need, and combines them into signed sums."""

    def __init__(self, programs: Programs, ring: Ring) -> None:
        self._sums = []
        for program in programs:
            try:
                self._sums.append(programs.resolve(program, ring))
            except Malformed as fault:
                reason = f"{fault.detail} ({fault.reason})"
                raise SigfleetError(f"cannot aggregate {program.name!r}: {reason}") from None
        self._names = {each.key: key_id for key_id, listed in ring.items() for each in listed}
        self._wanted = {label for each in self._sums for label in each.labels()}
        self._datasets = {program.dataset for program in programs}
        self._inputs: dict[Label, tuple[int, Point]] = {}
        self._forged: set[Label] = set()
        self._other_dataset: Dataset | None = None

    @property
    def used(self) -> int:
        return len(self._inputs)

    def take(self, claims: Iterable[Claim]) -> None:
        """Keeps the wanted readings that are valid: one forgery would invalidate the whole sum."""
        wanted = {claim: reading for claim in claims if (reading := self._if_wanted(claim))}
        outcome = readings.verify(list(wanted))
        for (claim, reading), result in zip(wanted.items(), outcome.results, strict=True):
            label = reading.label
            if result is not True:
                self._forged.add(label)
            elif label not in self._inputs:
                gamma = label.key.curve.read_point(claim.signature[:POINT_BYTES])
                self._inputs[label] = reading.value, gamma
            elif self._inputs[label][0] != reading.value:
                raise SigfleetError(
                    f"two values are signed under {self._describe(label)}; anyone who has both "
                    "can forge that key's sums, so revoke it"
                )

    def records(self) -> list[dict[str, str]]:
        records = []
        for each in self._sums:
            name = each.program.name
            if missing := [label for label in each.labels() if label not in self._inputs]:
                raise SigfleetError(f"cannot aggregate {name!r}: {self._describe_missing(missing)}")
            message, signature = each.combine(self._inputs)
            record = {"id": name, "key_id": name, "scheme": NAME}
            records.append({**record, "message": message.decode(), "signature": signature.hex()})
        return records

    def _if_wanted(self, claim: Claim) -> readings.Reading | None:
        """The claim's reading, if a program needs it. This takes no curve arithmetic."""
        try:
            reading = readings.reading_of(claim)
        except Malformed:
            return None
        if reading and reading.label.dataset not in self._datasets:
            self._other_dataset = reading.label.dataset
        return reading if reading and reading.label in self._wanted else None

    def _describe_missing(self, missing: Sequence[Label]) -> str:
        first, *others = missing
        text = f"there is no valid reading for {self._describe(first)}"
        if first in self._forged:
            text += ", only an invalid one"
        if others:
            text += f", nor for {len(others):,} more"
        if self._other_dataset and first not in self._forged:
            text += f"; the program has {first.dataset}, and some readings {self._other_dataset}"
        return text

    def _describe(self, label: Label) -> str:
        return f"tag {label.tag!r} of {self._names[label.key.framed()]!r}"
