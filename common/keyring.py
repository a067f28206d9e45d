"""A keyring as bytes, which is how it reaches the workers. Only the kernel decodes it."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

from sigfleet import _kernel
from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.key_folder import read_key_folder
from sigfleet.common.reading import name_of
from sigfleet.common.settings import Settings
from sigfleet.common.unpacking import PARQUET_MARK, unpacked

# Several keyrings travel as this mark, then each one's length and bytes.
_SEVERAL = b"\0sigfleet keyrings\0"
_LENGTH_BYTES = 8


class AuthorityPath(str):
    """Among a keyring's paths, that of a file of certificate authorities."""


class CrlPath(str):
    """Among a keyring's paths, that of a file of certificate revocation lists."""


class NamedBytes(NamedTuple):
    """A file of authorities or of CRLs."""

    name: str
    data: bytes


class Condition(NamedTuple):
    """Outside the span from `start` to `end`, a chain fails for this reason. By default, always."""

    reason: str
    detail: str = ""
    start: float = math.inf
    end: float = -math.inf


class Standing(NamedTuple):
    """What the authorities say of a chain: whose it is, and the conditions of each path to one."""

    common_name: str | None
    paths: list[list[Condition]]
    # The certificates above the device's on those paths, in DER.
    issuers: Sequence[bytes] = ()


class Origin(NamedTuple):
    """The file or folder that a keyring was read from, for messages."""

    path: str
    # Of a folder, the file that each line of its data was made from.
    files: Sequence[str] = ()


@dataclass(frozen=True)
class KeyringData:
    """The bytes of one keyring, or of several that are to be merged, and of any authorities."""

    name: str
    data: bytes
    origins: Sequence[Origin] = field(default=(), compare=False)
    authorities: tuple[NamedBytes, ...] = ()
    crls: tuple[NamedBytes, ...] = ()

    @classmethod
    def read(cls, paths: str | Sequence[str], gzip_ratio: int = Settings.gzip_ratio) -> Self:
        """From files, or folders of key files that are named by key id."""
        paths = [paths] if isinstance(paths, str) else paths
        keys = [path for path in paths if not isinstance(path, AuthorityPath | CrlPath)]
        read = [_read(path, gzip_ratio) for path in keys]
        origins, parts = [origin for origin, _ in read], [part for _, part in read]
        framed = (each for part in parts for each in (len(part).to_bytes(_LENGTH_BYTES), part))
        data = parts[0] if len(parts) == 1 else b"".join([_SEVERAL, *framed])
        return cls(", ".join(paths), data, tuple(origins)).with_authorities(
            [path for path in paths if isinstance(path, AuthorityPath)],
            [path for path in paths if isinstance(path, CrlPath)],
            gzip_ratio,
        )

    def with_authorities(
        self, authorities: Sequence[str | bytes], crls: Sequence[str | bytes], gzip_ratio: int
    ) -> Self:
        """Each is a path, or a file's bytes."""
        if crls and not authorities:
            raise SigfleetError("a CRL needs the authority that it is checked against: --ca")
        return replace(
            self,
            authorities=tuple(_named_bytes("authority", each, gzip_ratio) for each in authorities),
            crls=tuple(_named_bytes("CRL", each, gzip_ratio) for each in crls),
        )

    def parts(self) -> list[bytes]:
        if not self.data.startswith(_SEVERAL):
            return [self.data]
        parts, end = [], len(_SEVERAL)
        while end < len(self.data):
            start = end + _LENGTH_BYTES
            end = start + int.from_bytes(self.data[end:start])
            parts.append(self.data[start:end])
        # An empty list would mean that there is no keyring, and accept any record's own key.
        return parts if parts or self.authorities else [b""]

    def origin(self, part: int) -> Origin:
        return self.origins[part] if part < len(self.origins) else Origin(self.name)


def make_reader(
    settings: Settings,
    keyring: KeyringData | None,
    schemes: Sequence[str] = (),
    examine: Callable[[list[bytes]], Standing] | None = None,
    notes: Sequence[str] = (),
) -> _kernel.Reader:
    """A reader of records that applies the keyring's trust rules and the settings' policy.

    `schemes` are the external ones that records and keys may name. If the keyring has
    authorities, `examine` speaks for them, and `notes` are about them.
    """
    options = settings.kernel_options(schemes)
    if keyring is None:
        return _kernel.Reader(options, [])
    assert bool(examine) == bool(keyring.authorities)
    parts = keyring.parts()
    names = [name_of(keyring.origin(n).path) for n in range(len(parts))]
    try:
        return _kernel.Reader(options, list(zip(names, parts, strict=True)), examine, notes)
    except ValueError as error:
        part, line, cause = error.args
        path, files = keyring.origin(part)
        if line is not None:
            cause = f"{files[line - 1] if files else f'line {line}'}: {cause}"
        raise SigfleetError(f"cannot read the keyring {path}: {cause}") from None


def text_of_file(data: bytes, gzip_ratio: int) -> bytes:
    """A keyring's file, in a form that the kernel reads. Raises OSError."""
    if not data.startswith(PARQUET_MARK):
        return unpacked(data, gzip_ratio)
    from sigfleet.common.tables.entries import lines_of_batches
    from sigfleet.common.tables.parquet import ParquetFile

    settings = Settings(gzip_ratio=gzip_ratio)
    file = ParquetFile(lambda length, at: data[at : at + length], len(data), settings)
    return lines_of_batches(file.record_batches(None, DEFAULT_BATCH_SIZE))


def _named_bytes(kind: str, given: str | bytes, gzip_ratio: int) -> NamedBytes:
    name = "given" if isinstance(given, bytes) else name_of(given)
    with explained(f"read the {kind} {name}"):
        data = given if isinstance(given, bytes) else Path(given).read_bytes()
        return NamedBytes(name, unpacked(data, gzip_ratio))


def _read(path: str, gzip_ratio: int) -> tuple[Origin, bytes]:
    with explained(f"read the keyring {path}"):
        if not os.path.isdir(path):
            return Origin(path), text_of_file(Path(path).read_bytes(), gzip_ratio)
    files, lines = read_key_folder(path, gzip_ratio)
    return Origin(path, files), lines
