"""The ways in which the kernel meets each chunk."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from sigfleet import _kernel
from sigfleet.common.batches import Batch
from sigfleet.common.keyring import make_reader
from sigfleet.common.settings import Settings
from tests.compare.corpus import Chunk

# None leaves tables to grow with their keys' traffic, as they do for users.
TABLE_SIZES = [*range(_kernel.TABLE_SIZES), None]
# The slower backends meet a curve's first chunks, and then a sample.
_ALL_BACKENDS_IN_FIRST, _ALL_BACKENDS_EVERY = 16, 8
_SMALL_BATCH, _LARGE_BATCH = 200, 16384
_AMPLE_BYTES, _TIGHT_BYTES = 1 << 33, 1 << 20

# For `bytes.translate`. No record here is malformed, so that verdict differs from any of OpenSSL's.
_ANSWERS = bytes({"invalid": 0, "valid": 1}.get(verdict, 2) for verdict, _ in _kernel.REASONS)


@dataclass(frozen=True)
class Run:
    """One configuration of the kernel that is compared with OpenSSL."""

    backend: str
    table_size: int | None
    largest_batch: int
    table_bytes: int = _AMPLE_BYTES

    def verdicts(self, chunk: Chunk, records: Batch) -> bytes:
        """A 1 or 0 for each record. Batches of every magnitude are equally likely."""
        rng, reader = Random(f"{chunk.name} {self}"), make_reader(Settings(allow=["digest"]), None)
        verifier = _kernel.Verifier(self.backend, self.table_bytes, self.table_size)
        reasons, first_byte = bytearray(), 0
        while len(reasons) < records.records:
            size = int(self.largest_batch ** rng.random())
            batch = records.part(len(reasons), len(reasons) + size, first_byte)
            parsed = reader.read_batch(batch, 0)
            reasons += parsed.verdicts(verifier.verify(parsed, "lanes", 1)[0], [], verifier).reasons
            first_byte += len(batch.data)
        return bytes(reasons.translate(_ANSWERS.ljust(256, b"\2")))


def schedule(chunks: Sequence[Chunk]) -> dict[Chunk, list[Run]]:
    """A curve's first chunk meets every backend at every size. The others take sizes in turn."""
    runs: dict[Chunk, list[Run]] = {}
    met: Counter[tuple[str, str, int | None]] = Counter()
    for chunk in chunks:
        if chunk.number == 0:
            runs[chunk] = [
                Run(backend, size, largest_batch)
                for backend in _kernel.BACKENDS
                for size in TABLE_SIZES
                for largest_batch in (_SMALL_BATCH, _LARGE_BATCH)
            ]
            continue
        runs[chunk], rng = [], Random(chunk.name)
        meets_all = chunk.number < _ALL_BACKENDS_IN_FIRST or chunk.number % _ALL_BACKENDS_EVERY == 0
        for backend in _kernel.BACKENDS[: None if meets_all else 1]:
            size = min(_affordable(chunk), key=lambda size: met[chunk.curve, backend, size])
            met[chunk.curve, backend, size] += 1
            largest_batch = _SMALL_BATCH if rng.random() < 0.1 else _LARGE_BATCH
            is_tight = size is None and rng.random() < 0.5
            limit = _TIGHT_BYTES if is_tight else _AMPLE_BYTES
            runs[chunk].append(Run(backend, size, largest_batch, limit))
    return runs


def _affordable(chunk: Chunk) -> list[int | None]:
    """Large tables for many keys would take too much time and memory."""
    if chunk.keys < 100:
        return TABLE_SIZES[::-1]
    return [None, *range(_kernel.TABLE_SIZES // 2 if chunk.keys <= 1000 else 1)]
