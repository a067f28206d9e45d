"""Ways to read one signature, and whether it holds under each."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from sigfleet import _kernel
from sigfleet.common.curves import curve_named
from sigfleet.common.settings import Settings
from sigfleet.worker.verifier import BatchVerifier

_ATTEMPTS_AT_ONCE, _BYTES_AT_ONCE = 512, 8 << 20


@dataclass(frozen=True)
class Attempt:
    """A record that carries its key, in the fields of one; and how it differs from the user's."""

    fields: Mapping[str, Any]
    changes: tuple[str, ...] = ()

    def but(self, change: str, **fields: object) -> Self:
        return replace(self, fields={**self.fields, **fields}, changes=(*self.changes, change))

    @property
    def message(self) -> bytes | None:
        return self.fields.get("message")

    @property
    def hash(self) -> str:
        return self.fields.get("hash") or "sha256"

    @property
    def digest(self) -> bytes:
        if self.message is None:
            return bytes(self.fields["digest_hex"])
        return hashlib.new(self.hash, self.message).digest()


class Numbers(NamedTuple):
    """Each but the curve has the curve's width."""

    curve: str
    x: bytes
    y: bytes
    r: bytes
    s: bytes


class Bench:
    """Tries attempts with the verifier itself, under no keyring and the most lenient policy."""

    def __init__(self) -> None:
        self._verifier = BatchVerifier(Settings(lenient_der=True, table_bytes=0), None)

    def first_to_hold(self, attempts: Iterable[Attempt]) -> Attempt | None:
        rest = iter(attempts)
        while some := list(_next_few(rest)):
            reasons = self._verifier.verify_parsed(self._read(some), now=0).reasons
            for attempt, reason in zip(some, reasons, strict=True):
                if _kernel.REASONS[reason][0] == "valid":
                    return attempt
        return None

    def numbers(self, attempt: Attempt) -> Numbers | None:
        """None if its key or signature cannot be read."""
        for curve, (x, y, _, r, s), _ in self._read([attempt]).signatures():
            width = (curve_named(curve).p.bit_length() + 7) // 8
            return Numbers(curve, *(number[-width:] for number in (x, y, r, s)))
        return None

    def _read(self, attempts: Iterable[Attempt]) -> _kernel.Parsed:
        return self._verifier.reader.read_items([dict(each.fields) for each in attempts], 0, 0, 1)


def _next_few(attempts: Iterator[Attempt]) -> Iterator[Attempt]:
    room = _BYTES_AT_ONCE
    for count, attempt in enumerate(attempts, 1):
        yield attempt
        room -= len(attempt.message or b"")
        if count == _ATTEMPTS_AT_ONCE or room <= 0:
            return
