"""Reads programs: JSON files that say which labelled values a sum adds, with which weights."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

from sigfleet.schemes.mklhs.fixed_point import read_object, to_units
from sigfleet.schemes.mklhs.labels import (
    DEFAULT_DECIMALS,
    DEFAULT_FIELD,
    Dataset,
    read_tag,
    require_name,
)

VERSION = 1
MAX_INPUTS = 1_000_000
WEIGHT_DECIMALS = 12

_FIELDS = ("version", "name", "dataset", "field", "decimals", "seq", "inputs")
_INPUT_FIELDS = ("key_id", "public_key", "tag", "tags", "weight")

Signer = TypeVar("Signer")


class Source(NamedTuple):
    """A program's reference to a signer in the keyring."""

    key_id: str
    # Which of the id's keys, where it has several.
    public_key: bytes | None = None


class Input(NamedTuple):
    """One term of a sum: a signer's value under a tag, times a weight."""

    source: Source
    tag: str
    # In units of 10^−WEIGHT_DECIMALS.
    weight: int


@dataclass(frozen=True, eq=False)
class Program:
    """The definition of one weighted sum."""

    # The `key_id` of its sums.
    name: str
    dataset: Dataset
    # The counter of its sum, for replay protection.
    seq: int
    inputs: Sequence[Input]

    @cached_property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(each.source for each in self.inputs))

    @classmethod
    def read(cls, data: bytes) -> Self:
        """Raises ValueError."""
        fields = read_object(data)
        if (version := to_units("version", fields.get("version"), 0)) != VERSION:
            raise ValueError(
                f"it has format version {version}, and this sigfleet reads only {VERSION}"
            )
        _require_known(fields, _FIELDS)
        if not (name := require_name("name", fields.get("name"))):
            raise ValueError("name is empty")
        dataset = Dataset(
            require_name("dataset", fields.get("dataset", "")),
            require_name("field", fields.get("field", DEFAULT_FIELD)),
            to_units("decimals", fields.get("decimals", Decimal(DEFAULT_DECIMALS)), 0),
        )
        if not 0 <= (seq := to_units("seq", fields.get("seq", Decimal(1)), 0)) < 1 << 64:
            raise ValueError("seq is not an unsigned 64-bit number")
        return cls(name, dataset, seq, _read_inputs(fields.get("inputs")))


def merged(inputs: Iterable[tuple[Signer, str, int]]) -> dict[Signer, dict[str, int]]:
    """Each signer's weight for each tag, in order of first appearance, and without zeros.

    A signer whose weights cancel is dropped: with no label in its share, it could state any μ.
    """
    totals: defaultdict[Signer, Counter[str]] = defaultdict(Counter)
    for signer, tag, weight in inputs:
        totals[signer][tag] += weight
    counted = {signer: {t: w for t, w in tags.items() if w} for signer, tags in totals.items()}
    return {signer: tags for signer, tags in counted.items() if tags}


def _require_known(fields: Collection[str], known: Sequence[str]) -> None:
    # Ignoring a misspelt "wieght" would verify a different sum from the one that was meant.
    for name in fields:
        if name not in known:
            raise ValueError(f"field {name[:40]!r} is not one of {', '.join(known)}")


def _read_inputs(entries: object) -> list[Input]:
    if not isinstance(entries, list) or not entries:
        raise ValueError("inputs must be a list of at least one input")
    inputs: list[Input] = []
    for number, entry in enumerate(entries, 1):
        try:
            for each in _read_entry(entry):
                if len(inputs) == MAX_INPUTS:
                    raise ValueError(f"a program may have {MAX_INPUTS:,} tags in all")
                inputs.append(each)
        except ValueError as error:
            raise ValueError(f"input {number}: {error}") from None
    if not merged(inputs):
        raise ValueError("its weights all come to zero")
    return inputs


def _read_entry(entry: object) -> Iterator[Input]:
    if not isinstance(entry, dict):
        raise ValueError("it is not a JSON object")
    _require_known(entry, _INPUT_FIELDS)
    try:
        key = bytes.fromhex(entry["public_key"]) if "public_key" in entry else None
    except (TypeError, ValueError):
        raise ValueError("public_key is not in hex") from None
    source = Source(read_tag("key_id", entry.get("key_id")), key)
    weight = to_units("weight", entry.get("weight", Decimal(1)), WEIGHT_DECIMALS)
    if ("tag" in entry) == ("tags" in entry):
        raise ValueError("it must have either tag or tags")
    for tag in _read_tags(entry["tags"] if "tags" in entry else [entry["tag"]]):
        yield Input(source, tag, weight)


def _read_tags(tags: object) -> Iterator[str]:
    if isinstance(tags, list) and tags:
        return (read_tag("a tag", tag) for tag in tags)
    if not isinstance(tags, dict) or set(tags) != {"from", "to"}:
        raise ValueError('tags must be a list of at least one, or such as {"from": 1, "to": 16}')
    first, last = to_units("from", tags["from"], 0), to_units("to", tags["to"], 0)
    if first > last:
        raise ValueError("its tags run backwards")
    return map(str, range(first, last + 1))
