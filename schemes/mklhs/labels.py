"""Labels: the names under which mklhs signs values."""

import re
from dataclasses import dataclass
from decimal import Decimal

from sigfleet.schemes.mklhs.fixed_point import to_units
from sigfleet.schemes.mklhs.groups import Point, PublicKey, delimited

DEFAULT_FIELD, DEFAULT_DECIMALS = "value", 6
_MAX_DECIMALS = 18
_MAX_NAME_BYTES = 255
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Dataset:
    """A series of values that may be added. Its field and scale are signed, so neither can vary."""

    name: str = ""
    field: str = DEFAULT_FIELD
    decimals: int = DEFAULT_DECIMALS

    def __post_init__(self) -> None:
        """Raises ValueError."""
        require_name("the dataset", self.name)
        require_name("the value's field", self.field)
        if not 0 <= self.decimals <= _MAX_DECIMALS:
            raise ValueError(f"decimals must be from 0 to {_MAX_DECIMALS}")

    def identifier(self) -> bytes:
        return delimited(self.name.encode(), self.field.encode(), bytes([self.decimals]))

    def __str__(self) -> str:
        return f"dataset {self.name!r}, field {self.field!r}, {self.decimals} decimals"


@dataclass(frozen=True)
class Label:
    """Names one value, by its dataset, its signer and its tag."""

    dataset: Dataset
    key: PublicKey
    tag: str

    def parts(self) -> tuple[bytes, bytes, bytes]:
        return self.dataset.identifier(), self.key.compressed, self.tag.encode()

    def point(self) -> Point:
        # One hash of all parts: with a sum of their hashes, three signatures would give a fourth.
        return self.key.curve.hash("LABEL", *self.parts())


def require_name(what: str, name: object) -> str:
    if not isinstance(name, str) or _SURROGATE.search(name):
        raise ValueError(f"{what} is {'missing' if name is None else 'not text'}")
    if len(name.encode()) > _MAX_NAME_BYTES:
        raise ValueError(f"{what} is longer than {_MAX_NAME_BYTES} bytes")
    return name


def read_tag(what: str, value: object) -> str:
    """Text or a whole number; 7 and "7" are one tag. Raises ValueError."""
    return (
        str(to_units(what, value, 0)) if isinstance(value, Decimal) else require_name(what, value)
    )
