"""A keyring as bytes, which is how it reaches the workers. Only the kernel decodes it."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from sigfleet import _kernel
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.settings import Settings
from sigfleet.common.unpacking import unpacked

# Only these are cut from a file's name, since an id such as 10.0.0.7 has dots of its own.
_ENDING = r"\.(pem|pub|public|der|crt|cer|cert|key|jwk|json|hex|b64|txt|bin|gz)"
_KEY_FILE_ENDINGS = re.compile(rf"(?i)({_ENDING})+$")
# A key that was set aside, or an editor's copy of it, must not go on signing under a new id.
_SET_ASIDE = re.compile(
    rf"(?i){_ENDING}[^a-z]|[~#]$|\.(bak|backup|old|orig|rej|save|swp|tmp|disabled|revoked)$"
)


@dataclass(frozen=True)
class KeyringData:
    name: str
    data: bytes
    # Of a folder, the file that each line of `data` was made from.
    files: Sequence[str] = field(default=(), compare=False)

    @classmethod
    def read(cls, path: str, gzip_ratio: int = Settings.gzip_ratio) -> Self:
        """From a file, or a folder of key files that are named by key id."""
        with explained(f"read the keyring {path}"):
            if not os.path.isdir(path):
                return cls(path, unpacked(Path(path).read_bytes(), gzip_ratio))
            names = sorted(each.name for each in Path(path).iterdir() if not each.is_dir())
        files, entries = list(filter(_is_key_file, names)), []
        for name in files:
            with explained(f"read the key file {Path(path, name)}"):
                key = unpacked(Path(path, name).read_bytes(), gzip_ratio)
            entries.append(_entry(_KEY_FILE_ENDINGS.sub("", name), key))
        return cls(path, "\n".join(entries).encode(), files)


def make_reader(
    settings: Settings, keyring: KeyringData | None, schemes: Sequence[str] = ()
) -> _kernel.Reader:
    """A reader of records that applies the keyring's trust rules and the settings' policy.

    `schemes` are those besides ECDSA that records and keys may name.
    """
    try:
        return _kernel.Reader(settings.kernel_options(schemes), keyring.data if keyring else None)
    except ValueError as error:
        assert keyring is not None
        line, cause = error.args
        if line is not None:
            cause = f"{keyring.files[line - 1] if keyring.files else f'line {line}'}: {cause}"
        raise SigfleetError(f"cannot read the keyring {keyring.name}: {cause}") from None


def _is_key_file(name: str) -> bool:
    name = re.sub(r"(?i)\.gz$", "", name)  # As a rotation leaves it: a.pem.1.gz.
    is_set_aside = _SET_ASIDE.search(name) and not _KEY_FILE_ENDINGS.search(name)
    return not (name.startswith(".") or is_set_aside)


def _entry(key_id: str, key_file: bytes) -> str:
    try:
        text = key_file.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        text = key_file.hex()
    if text.startswith("{"):
        # A JWK is an entry itself, so that terms such as its status are not overlooked.
        return f'{{"key_id":{json.dumps(key_id)},{" ".join(text[1:].splitlines())}'
    return json.dumps({"key_id": key_id, "public_key": text})
