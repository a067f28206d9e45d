"""A keyring as bytes, which is how it reaches the workers. Only the kernel decodes it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sigfleet import _kernel
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.settings import Settings
from sigfleet.common.unpacking import as_utf8


@dataclass(frozen=True)
class KeyringData:
    name: str
    data: bytes

    @classmethod
    def read(cls, path: str) -> Self:
        with explained(f"read the keyring {path}"):
            blocks = as_utf8([(Path(path).read_bytes(), True)])
            return cls(path, b"".join(block for block, _ in blocks))


def make_reader(settings: Settings, keyring: KeyringData | None) -> _kernel.Reader:
    """A reader of records that applies the keyring's trust rules and the settings' policy."""
    try:
        return _kernel.Reader(
            keyring.data if keyring else None,
            lenient_der=settings.lenient_der,
            low_s=settings.low_s,
            allow_digest="digest" in settings.allow,
            allow_sha1="sha1" in settings.allow,
        )
    except ValueError as error:
        assert keyring is not None
        raise SigfleetError(f"cannot read the keyring {keyring.name}: {error}") from None
