"""The benchmark's sizes, and the signatures that one of its rounds verifies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from sigfleet import _kernel
from sigfleet.common.batches import DEFAULT_BATCH_SIZE, Batch
from sigfleet.common.keyring import KeyringData, make_reader
from sigfleet.common.settings import Settings
from sigfleet.experiments.signers.ecdsa import Signed
from sigfleet.pipeline.sources.files import batches_in


@dataclass(frozen=True)
class Size:
    """The numbers of rounds, keys and signatures in a run."""

    rounds: int = 7
    # For the rows that run the whole command, which take seconds each.
    command_rounds: int = 5
    keys: int = 1000
    large_fleet_keys: int = 100_000
    # The signatures in one sample: of OpenSSL, of keys with tables, of keys without, of a file.
    peer: int = 400
    warm: int = 2 * DEFAULT_BATCH_SIZE
    cold: int = 8192
    records: int = 1_000_000


@dataclass(frozen=True)
class Workload:
    """The signatures of one round, both as objects and as JSON Lines."""

    curve: str
    signatures: Sequence[Signed]
    lines: bytes
    # Without one, the records carry their keys.
    keyring: KeyringData | None = None
    batch_size: int = DEFAULT_BATCH_SIZE

    @classmethod
    def carrying_keys(
        cls, curve: str, signatures: Sequence[Signed], batch_size: int = DEFAULT_BATCH_SIZE
    ) -> Self:
        lines = "".join(carrying_key(curve, signed) for signed in signatures)
        return cls(curve, signatures, lines.encode(), None, batch_size)

    @cached_property
    def batches(self) -> list[Batch]:
        return list(batches_in(self.lines, "jsonl", Settings(), self.batch_size, now=0))

    @cached_property
    def parsed(self) -> list[_kernel.Parsed]:
        reader = make_reader(Settings(), self.keyring)
        return [batch.parse(reader) for batch in self.batches]


def carrying_key(curve: str, signed: Signed) -> str:
    """A record that needs no keyring. Its content may be any bytes."""
    content = "digest_hex" if signed.is_digest else "message_hex"
    return (
        f'{{"public_key":"{signed.key.hex()}","curve":"{curve}","hash":"{signed.hash}",'
        f'"{content}":"{signed.content.hex()}","signature":"{signed.signature.hex()}",'
        f'"recovery_id":{signed.hint}}}\n'
    )
