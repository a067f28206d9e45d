"""Variations of a failed record, and a way to test whether any of them verifies."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

from sigfleet import _kernel
from sigfleet.common.curves import curve_named
from sigfleet.common.errors import SigfleetError
from sigfleet.common.hashes import digest_by
from sigfleet.common.keyring import KeyringData, make_reader
from sigfleet.common.output import json_lines
from sigfleet.common.settings import Settings
from sigfleet.pipeline.sources.objects import ItemBatch
from sigfleet.schemes.registry import ECDSA, takes_digest
from sigfleet.worker.verifier import BatchVerifier

_ATTEMPTS_AT_ONCE, _BYTES_AT_ONCE = 512, 8 << 20
_BYTES_A_SIGNATURE = 128 << 20


class Numbers(NamedTuple):
    """A key (x, y) and a signature (r, s), each number big-endian and as wide as the curve."""

    curve: str
    x: bytes
    y: bytes
    r: bytes
    s: bytes


@dataclass(frozen=True)
class Attempt:
    """The fields of a record that carries its own key, and how they differ from the user's."""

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
    def scheme(self) -> str:
        return self.fields.get("scheme") or ECDSA

    @property
    def takes_digest(self) -> bool:
        return takes_digest(self.scheme)

    @property
    def has_bad_key(self) -> bool:
        (reason,) = _verifier().verify(_as_records([self])).verdicts.reasons
        return _kernel.REASONS[reason][1] in ("bad_key", "unknown_curve")

    @cached_property
    def digest(self) -> bytes:
        if self.message is None:
            return bytes(self.fields["digest_hex"])
        return digest_by(self.hash, [self.message])

    @cached_property
    def numbers(self) -> Numbers | None:
        """None if its key or signature cannot be read."""
        without_message = self.but("", message=b"", digest_hex=None)
        for curve, (x, y, _, r, s), _ in (
            _as_records([without_message]).parse(_verifier().reader).signatures()
        ):
            width = (curve_named(curve).p.bit_length() + 7) // 8
            return Numbers(curve, *(number[-width:] for number in (x, y, r, s)))
        return None


class Budget:
    """Bounds the work on one signature, which would grow with the size of its message."""

    def __init__(self) -> None:
        self._bytes_left = _BYTES_A_SIGNATURE

    @property
    def is_spent(self) -> bool:
        return self._bytes_left < 0

    def within(self, attempts: Iterable[Attempt]) -> Iterator[Attempt]:
        for attempt in itertools.takewhile(lambda _: not self.is_spent, attempts):
            self._bytes_left -= len(attempt.message or b"")
            yield attempt


def first_valid(attempts: Iterable[Attempt]) -> Attempt | None:
    rest = iter(attempts)
    while batch := list(_next_batch(rest)):
        reasons = _verifier().verify(_as_records(batch)).verdicts.reasons
        for attempt, reason in zip(batch, reasons, strict=True):
            if _kernel.REASONS[reason][0] == "valid":
                return attempt
    return None


def scheme_of_key(key: bytes, curve: str | None) -> str | None:
    """As the kernel recognises it when no scheme is stated. None if it cannot read the key."""
    entry = json_lines([{"key_id": "carried", "public_key": key.hex(), "curve": curve}])
    try:
        ((_, scheme, *_),) = make_reader(Settings(), KeyringData("", entry)).entries(0)
    except SigfleetError:
        return None
    return scheme


@cache
def _verifier() -> BatchVerifier:
    """The real verifier, without a keyring and with lenient DER."""
    return BatchVerifier(Settings(lenient_der=True, table_bytes=0), None)


def _as_records(attempts: Iterable[Attempt]) -> ItemBatch:
    return ItemBatch([dict(each.fields) for each in attempts], first_line=1, now=0)


def _next_batch(attempts: Iterator[Attempt]) -> Iterator[Attempt]:
    free_bytes = _BYTES_AT_ONCE
    for count, attempt in enumerate(attempts, 1):
        yield attempt
        free_bytes -= len(attempt.message or b"")
        if count == _ATTEMPTS_AT_ONCE or free_bytes <= 0:
            return
