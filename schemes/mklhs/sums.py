"""The signature of a weighted sum over t signers, in order of their first appearance.

    γ = Σ fᵢ·γᵢ (48 bytes) ‖ μ₁ ‖ … ‖ μₜ (32 bytes each, or 48 on BN-382)

μⱼ = Σ fᵢ·mᵢ is signer j's share. The sum holds if e(γ, g2) = Π e(μⱼ·g1 + Σ fᵢ·H(labelᵢ), pkⱼ).
"""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property

from sigfleet.schemes.framing import bad_encoding
from sigfleet.schemes.mklhs.fixed_point import to_text
from sigfleet.schemes.mklhs.groups import POINT_BYTES, Point, PublicKey
from sigfleet.schemes.mklhs.labels import Label
from sigfleet.schemes.mklhs.programs import VERSION, WEIGHT_DECIMALS, Program, Source, merged


class WeightedSum:
    """A program bound to its signers' keys, which can make and verify its signed sum."""

    def __init__(self, program: Program, keys: Mapping[Source, PublicKey]) -> None:
        """Raises ValueError."""
        self.program = program
        # Merged by key and not by id, since one key may have two ids.
        weights = merged((keys[source], tag, weight) for source, tag, weight in program.inputs)
        if not weights:
            raise ValueError("the program's weights cancel, since its ids share a key")
        self.curve, *other_curves = {key.curve for key in weights}
        if other_curves:
            raise ValueError("the program's signers' keys are on different curves")
        # Scale the weights by the least power of ten, so a plain sum needs no multiplication.
        distinct = {weight for tags in weights.values() for weight in tags.values()}
        spare = max(
            zeros
            for zeros in range(WEIGHT_DECIMALS + 1)
            if all(weight % 10**zeros == 0 for weight in distinct)
        )
        self._weight_decimals = WEIGHT_DECIMALS - spare
        self._terms = {
            key: [(w // 10**spare, Label(program.dataset, key, tag)) for tag, w in tags.items()]
            for key, tags in weights.items()
        }
        self._total_weight = sum(weight for terms in self._terms.values() for weight, _ in terms)
        self.signers = len(self._terms)

    def labels(self) -> Iterator[Label]:
        return (label for terms in self._terms.values() for _, label in terms)

    def combine(self, inputs: Mapping[Label, tuple[int, Point]]) -> tuple[bytes, bytes]:
        """From the value and γ under each label, the sum's message and signature."""
        curve, shares = self.curve, self._terms.values()
        gamma = curve.sum((weight, inputs[label][1]) for terms in shares for weight, label in terms)
        mus = [sum(weight * inputs[label][0] for weight, label in terms) for terms in shares]
        signature = curve.pairing.compress_g1(gamma) + b"".join(map(curve.scalar, mus))
        return self._message(sum(mus)), signature

    def holds(self, message: bytes, signature: bytes) -> bool:
        """Raises `Malformed`."""
        curve, width = self.curve, self.curve.scalar_bytes
        if len(signature) != (length := POINT_BYTES + width * self.signers):
            raise bad_encoding(
                f"has {len(signature)} bytes, and a sum of this program has {length}"
            )
        mus = [
            int.from_bytes(signature[at : at + width]) for at in range(POINT_BYTES, length, width)
        ]
        if max(mus) >= curve.order:
            raise bad_encoding("has a share that is not below the group's order")
        gamma = curve.read_point(signature[:POINT_BYTES])
        if message != self._message(curve.centred(sum(mus))):
            return False
        shares = [
            (curve.sum([(mu, curve.g1), (1, point)]), key)
            for mu, point, key in zip(mus, self._label_points, self._terms, strict=True)
        ]
        return curve.is_signed(gamma, shares)

    @cached_property
    def _label_points(self) -> list[Point]:
        """Σ fᵢ·H(labelᵢ) for each signer. It is cached, so that forged sums cost no hashing."""
        return [
            self.curve.sum((weight, label.point()) for weight, label in terms)
            for terms in self._terms.values()
        ]

    def _message(self, total: int) -> bytes:
        """The only valid message for this total, so a sender can add no text of its own."""
        program, dataset = self.program, self.program.dataset
        fields = {
            "version": VERSION,
            "seq": program.seq,
            "dataset": json.dumps(dataset.name),
            "field": json.dumps(dataset.field),
            "sum": to_text(total, dataset.decimals + self._weight_decimals),
            "weight": to_text(self._total_weight, self._weight_decimals),
        }
        return b"{%b}" % ",".join(f'"{name}":{text}' for name, text in fields.items()).encode()
