"""The field operations and memory of one batch equation on P-256, the same on every CPU."""

import statistics
from collections.abc import Sequence
from random import Random
from typing import NamedTuple, Self

from sigfleet import _kernel
from sigfleet.common.errors import SigfleetError
from sigfleet.common.settings import Settings
from sigfleet.experiments.trials.forms import Form
from sigfleet.experiments.trials.traffic import Traffic
from sigfleet.schemes.keyrings import load_reader
from sigfleet.worker.reference.group import SECURITY_BITS

CURVE = "P-256"
# The cost of an inversion and of a square root, in field products.
INVERSION, ROOT = 50, 260
# A1 stops at the signs that fit, so its count depends on the group. Those of A2 and A3 hardly do.
GROUPS, _GROUPS_OF_A2_AND_A3 = 16, 2


class Operations(NamedTuple):
    """What one group takes."""

    products: float
    # Those of them that find the signs: the part in which A1, A2 and A3 differ.
    search_products: float
    inversions: float
    roots: float
    peak_bytes: float

    @classmethod
    def mean(cls, counts: Sequence[Self]) -> Self:
        return cls(*map(statistics.fmean, zip(*counts, strict=True)))

    @property
    def cost(self) -> float:
        return self.products + INVERSION * self.inversions + ROOT * self.roots


def count(form: Form, traffic: Traffic, seed: int) -> list[Operations]:
    """Counts several valid groups. The multipliers may be seeded, since no verdict is used."""
    size, rng, reader = form.group_size, Random(seed), load_reader(Settings(), traffic.keyring)
    groups = _GROUPS_OF_A2_AND_A3 if form.algorithm in ("a2", "a3") else GROUPS
    counts = []
    for group in traffic.first(size * groups).batch.split(groups):
        bits = 1 if form.is_unsound else SECURITY_BITS + size
        multipliers = [1, *(rng.getrandbits(bits) | 1 for _ in range(size - 1))]
        holds, operations = _kernel.count_operations(
            group.parse(reader), form.algorithm, [z.to_bytes(20) for z in multipliers]
        )
        if holds != b"\1" * size:
            raise SigfleetError(f"the verdicts of {form.label} differ from the truth")
        counts.append(Operations(*operations))
    return counts
