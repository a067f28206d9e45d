"""Binds the verifier's programs to the keys of its keyring.

A program joins the keyring as an entry under its name, so a sum is an ordinary record. That entry
holds only the name: no record can bring a program or keys of its own.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Self

from sigfleet import _kernel
from sigfleet.common.errors import SigfleetError
from sigfleet.schemes.interface import Claim, Malformed
from sigfleet.schemes.mklhs.groups import NAME, PublicKey
from sigfleet.schemes.mklhs.programs import Program, Source
from sigfleet.schemes.mklhs.sums import WeightedSum

_PLACEHOLDER = b"sfpg"


class Listed(NamedTuple):
    """A key in the keyring. `objection` is the reason why it is not in force, or None if it is."""

    key: bytes
    objection: str | None


# The keyring's mklhs keys, by key id.
Ring = Mapping[str, Sequence[Listed]]


def stands_for_program(key: bytes) -> bool:
    return key.startswith(_PLACEHOLDER)


def ring_of(reader: _kernel.Reader, now: float) -> Ring:
    ring = defaultdict(list)
    for key_id, scheme, key, _, _, objection in reader.entries(now, external_only=True):
        if scheme == NAME and not stands_for_program(key):
            ring[key_id].append(Listed(key, objection))
    return ring


class Programs:
    """The programs that the user gave. Threads may share one instance."""

    def __init__(self, programs: Iterable[Program]) -> None:
        self._programs: dict[bytes, Program] = {}
        for program in programs:
            if (placeholder := _PLACEHOLDER + program.name.encode()) in self._programs:
                raise SigfleetError(f"two programs are named {program.name!r}")
            self._programs[placeholder] = program
        self._latest: dict[Program, tuple[dict[Source, PublicKey], WeightedSum]] = {}

    @classmethod
    def read(cls, files: Iterable[Sequence[str]]) -> Self:
        """From pairs of a file's name and its text."""
        programs = []
        for name, text in files:
            try:
                programs.append(Program.read(text.encode()))
            except ValueError as error:
                raise SigfleetError(f"cannot read the program {name}: {error}") from None
        return cls(programs)

    def __iter__(self) -> Iterator[Program]:
        return iter(self._programs.values())

    def named_by(self, key: bytes) -> Program | None:
        return self._programs.get(key)

    def added_to(self, reader: _kernel.Reader) -> _kernel.Reader:
        if not (taken := {key_id for key_id, *_ in reader.entries(0)}) or reader.is_lone_key:
            raise SigfleetError("a program needs --keys, with a keyring that names its signers")
        entries = []
        for placeholder, program in self._programs.items():
            if program.name in taken:
                raise SigfleetError(f"the program {program.name!r} has the name of a key")
            entries.append(
                {"key_id": program.name, "scheme": NAME, "public_key": placeholder.hex()}
            )
        return reader.with_entries("\n".join(map(json.dumps, entries)).encode())

    def sums(self, reader: _kernel.Reader, now: float) -> "Sums":
        return Sums(self, reader, now)

    def resolve(self, program: Program, ring: Ring) -> WeightedSum:
        """Raises `Malformed` with an `untrusted` reason, unless every signer's key is in force."""
        keys = {source: _key_of(source, ring) for source in program.sources}
        latest = self._latest.get(program)
        if latest is None or latest[0] != keys:
            try:
                latest = self._latest[program] = keys, WeightedSum(program, keys)
            except ValueError as error:
                raise Malformed("key_mismatch", str(error)) from None
        return latest[1]


class Sums:
    """Verifies the sums of one batch, with that batch's keyring and time."""

    def __init__(self, programs: Programs, reader: _kernel.Reader, now: float) -> None:
        self._programs, self._reader, self._now = programs, reader, now
        self._resolved: dict[Program, WeightedSum | Malformed] = {}

    def result_of(self, claim: Claim) -> bool | Malformed | None:
        """The claim's result, or None if it is not a sum."""
        if (program := self._programs.named_by(claim.key)) is None:
            return None
        if program not in self._resolved:
            try:
                self._resolved[program] = self._programs.resolve(program, self._ring)
            except Malformed as fault:
                self._resolved[program] = fault
        if isinstance(resolved := self._resolved[program], Malformed):
            return resolved
        try:
            return resolved.holds(claim.message, claim.signature)
        except Malformed as fault:
            return fault

    @cached_property
    def _ring(self) -> Ring:
        return ring_of(self._reader, self._now)


def _key_of(source: Source, ring: Ring) -> PublicKey:
    signer = f"the program's signer {source.key_id!r}"
    listed = [each for each in ring.get(source.key_id, ()) if source.public_key in (None, each.key)]
    if not listed:
        which = "no mklhs key" if source.public_key is None else "not that public_key"
        raise Malformed("unknown_key", f"{signer} has {which} in the keyring")
    in_force = {each.key for each in listed if each.objection is None}
    if not in_force:
        objection = str(listed[-1].objection)
        raise Malformed(objection, f"{signer} has no key in force")
    if len(in_force) > 1:
        detail = f"{signer} has {len(in_force)} keys in force; choose one with public_key"
        raise Malformed("key_mismatch", detail)
    return PublicKey.read(in_force.pop())
