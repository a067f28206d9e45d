"""The signature of one reading.

    γ (48 bytes) ‖ β (48) ‖ decimals (1) ‖ dataset ‖ value's field ‖ tag's field

Each name follows a byte with its length. γ = sk·(H(label) + m·g1) is the part that adds up. The
verifier of a sum has no messages, so γ can cover only the label and the value. β = sk·H′(message)
covers the rest, and is left out of sums.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from sigfleet.schemes.framing import bad_encoding
from sigfleet.schemes.interface import Claim, Outcome
from sigfleet.schemes.mklhs.fixed_point import read_object, to_units
from sigfleet.schemes.mklhs.groups import POINT_BYTES, Point, PublicKey, Term
from sigfleet.schemes.mklhs.labels import Dataset, Label, read_tag, require_name
from sigfleet.schemes.screening import draw_multipliers, screen

DEFAULT_TAG_FIELD = "seq"
# At this size hashing costs more than the group's pairings; a larger one would only fail more.
_GROUP_SIZE = 16


@dataclass(frozen=True)
class Layout:
    """Which fields of a message hold its value and its tag."""

    dataset: Dataset
    tag_field: str = DEFAULT_TAG_FIELD

    def __post_init__(self) -> None:
        require_name("the tag's field", self.tag_field)

    def encode(self) -> bytes:
        names = map(str.encode, (self.dataset.name, self.dataset.field, self.tag_field))
        return bytes([self.dataset.decimals]) + b"".join(bytes([len(n)]) + n for n in names)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        """Raises `Malformed`."""
        names: list[bytes] = []
        end = 1
        while len(names) < 3 and end < len(data):
            start, end = end + 1, end + 1 + data[end]
            names.append(data[start:end])
        if len(names) < 3 or end != len(data):
            raise bad_encoding("is not that of an mklhs reading: it has the wrong length")
        try:
            dataset, field, tag_field = map(bytes.decode, names)
            return cls(Dataset(dataset, field, data[0]), tag_field)
        except ValueError as error:
            raise bad_encoding(f"has an unusable label: {error}") from None


@dataclass(frozen=True)
class Reading:
    """A message, with the label and the value that were read from it."""

    layout: Layout
    label: Label
    # In units of the dataset's last decimal.
    value: int
    message: bytes

    @classmethod
    def of(cls, message: bytes, layout: Layout, key: PublicKey) -> Self:
        """Raises ValueError."""
        members, dataset = read_object(message), layout.dataset
        tag = read_tag(f"its tag {layout.tag_field!r}", members.get(layout.tag_field))
        value = to_units(
            f"its value {dataset.field!r}", members.get(dataset.field), dataset.decimals
        )
        return cls(layout, Label(dataset, key, tag), value, message)

    @cached_property
    def label_point(self) -> Point:
        return self.label.point()

    @cached_property
    def message_point(self) -> Point:
        key = self.label.key
        return key.curve.hash("MESSAGE", key.compressed, self.layout.encode(), self.message)

    def sign(self, secret: int) -> bytes:
        """The label must first be recorded: see `ledger`."""
        curve = self.label.key.curve
        base = curve.sum([(1, self.label_point), (self.value, curve.g1)])
        points = (curve.sum([(secret, point)]) for point in (base, self.message_point))
        return b"".join(map(curve.pairing.compress_g1, points)) + self.layout.encode()


@dataclass(frozen=True)
class Signed:
    """A reading with the two points of its signature."""

    reading: Reading
    gamma: Point
    beta: Point


def reading_of(claim: Claim) -> Reading | None:
    """None if the message lacks a value or a tag, and so was never signed. Raises `Malformed`."""
    key, layout = PublicKey.read(claim.key), Layout.decode(claim.signature[2 * POINT_BYTES :])
    try:
        return Reading.of(claim.message, layout, key)
    except ValueError:
        return None


def decode(claim: Claim) -> Signed | None:
    if (reading := reading_of(claim)) is None:
        return None
    gamma, beta = claim.signature[:POINT_BYTES], claim.signature[POINT_BYTES : 2 * POINT_BYTES]
    return Signed(reading, *map(reading.label.key.curve.read_point, (gamma, beta)))


def holds(signed: Signed) -> bool:
    reading, key = signed.reading, signed.reading.label.key
    if not key.curve.is_signed(signed.beta, [(reading.message_point, key)]):
        return False
    base = key.curve.sum([(1, reading.label_point), (reading.value, key.curve.g1)])
    return key.curve.is_signed(signed.gamma, [(base, key)])


def _all_hold(group: Sequence[Signed], multipliers: Sequence[int]) -> bool:
    """Tests a group at once, with a multiplier for each of a reading's two equations.

    It takes one Miller loop for each key, plus one.
    """
    curve = group[0].reading.label.key.curve
    signatures: list[Term] = []
    shares: defaultdict[PublicKey, list[Term]] = defaultdict(list)
    for signed, y, z in zip(group, multipliers, draw_multipliers(len(group)), strict=True):
        reading = signed.reading
        signatures += [(y, signed.gamma), (z, signed.beta)]
        share = shares[reading.label.key]
        share += [(y, reading.label_point), (y * reading.value, curve.g1)]
        share += [(z, reading.message_point)]
    sums = [(curve.sum(terms), key) for key, terms in shares.items()]
    return curve.is_signed(curve.sum(signatures), sums)


def verify(claims: Sequence[Claim]) -> Outcome:
    return screen(claims, decode, holds, _all_hold, _GROUP_SIZE)
