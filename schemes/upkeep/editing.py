"""Changes a keyring's file in one step, so that a reader sees either the old one or the new."""

import os
import stat
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sigfleet import _kernel
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.keyring import KeyringData
from sigfleet.common.locks import try_to_lock
from sigfleet.common.output import sync_folder
from sigfleet.common.settings import Settings
from sigfleet.common.unpacking import PARQUET_MARK, unpacked
from sigfleet.schemes.keyrings import load_reader
from sigfleet.schemes.registry import EXTERNAL_SCHEMES
from sigfleet.schemes.upkeep.listing import ListedKey, keys_in

_LOCK_SECONDS, _LOCK_STEP_SECONDS = 60, 0.02
_CSV_HEADER = b"key_id,public_key,not_before,not_after,status\n"


class Change(NamedTuple):
    """The entries that an edit concerns, as they are after it, and whether the file changed."""

    keys: list[ListedKey]
    is_new: bool


def add_key(path: str, key_path: str, fields: Mapping[str, str], settings: Settings) -> Change:
    """`fields` start with `key_id`. The change names every entry that has the new key."""
    with explained(f"read the key file {key_path}"):
        key_file = unpacked(Path(key_path).read_bytes(), settings.gzip_ratio)
    options, pairs = settings.kernel_options(EXTERNAL_SCHEMES), list(fields.items())

    def added(data: bytes) -> bytes:
        with _refusals(path, key_path):
            return _kernel.with_key_added(options, data, key_file, pairs)

    (new,) = _keys_of(key_path, added(b""), Settings())
    if new.not_before is not None and new.not_after is not None and new.not_before > new.not_after:
        raise SigfleetError(f"cannot add {key_path}: it would end before it starts")
    with _locked(path, may_create=True) as file:
        old = _table_in(file, settings)
        is_new_csv = not old.strip() and path.lower().endswith(".csv")
        data = added(_CSV_HEADER if is_new_csv else old)
        same = [key for key in _keys_of(path, data, settings) if key.identity == new.identity]
        if any(key.is_revoked for key in same):
            raise SigfleetError(
                f"cannot add {key_path}: {path} revokes that key for good; use a new one"
            )
        if data != old:
            _replace(file, path, data)
        return Change(same, data != old)


def revoke_key(path: str, key_id: str, fingerprint: str | None, settings: Settings) -> Change:
    """The change names every entry that is revoked with it, under any id."""
    with _locked(path, may_create=False) as file:
        old, options = _table_in(file, settings), settings.kernel_options(EXTERNAL_SCHEMES)
        with _refusals(path):
            data = _kernel.with_key_revoked(options, old, key_id, fingerprint)
        keys = _keys_of(path, data, settings)
        if data != old:
            _replace(file, path, data)
    meant = {
        key.identity
        for key in keys
        if key.key_id == key_id and fingerprint in (None, key.fingerprint)
    }
    return Change([key for key in keys if key.identity in meant], data != old)


def _keys_of(name: str, data: bytes, settings: Settings) -> list[ListedKey]:
    """Raises unless the verifier would take the keyring."""
    return keys_in(load_reader(settings, KeyringData(name, data)), time.time())


@contextmanager
def _refusals(path: str, key_path: str = "") -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        file, line, cause = error.args
        action = f"read the key file {key_path}" if file else f"change the keyring {path}"
        raise SigfleetError(f"cannot {action}: {f'line {line}: ' if line else ''}{cause}") from None


def _table_in(file: BinaryIO, settings: Settings) -> bytes:
    data = file.read()
    if data.startswith(PARQUET_MARK) or data != unpacked(data, settings.gzip_ratio):
        raise OSError("it is Parquet, packed or in UTF-16; save it as plain CSV or JSON Lines")
    return data


@contextmanager
def _locked(path: str, *, may_create: bool) -> Iterator[BinaryIO]:
    """The file that now has this name. A file that is made here and left empty is removed."""
    deadline = time.monotonic() + _LOCK_SECONDS
    with explained(f"change the keyring {path}"):
        while time.monotonic() < deadline:
            is_made = may_create and not os.path.exists(path)
            with open(path, "r+b", opener=_creating if may_create else None) as file:
                if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    raise OSError("it is not a file")
                # Whoever held the lock before may have replaced the file.
                if try_to_lock(file.fileno()) and _is_named(file, path):
                    try:
                        yield file
                    finally:
                        if is_made and _is_named(file, path) and os.path.getsize(path) == 0:
                            os.unlink(os.path.realpath(path))
                    return
            time.sleep(_LOCK_STEP_SECONDS)
        raise OSError(f"another command has held its lock for {_LOCK_SECONDS} seconds")


def _creating(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o666)


def _is_named(file: BinaryIO, path: str) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(file.fileno()), os.stat(path))
    return False


def _replace(old: BinaryIO, path: str, data: bytes) -> None:
    """The new file has the old one's owner and permissions, so that a service can still read it."""
    folder, name = os.path.split(os.path.realpath(path))
    descriptor, temporary = tempfile.mkstemp(prefix=".sigfleet-", dir=folder)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            _copy_access(old.fileno(), descriptor)
            os.fsync(descriptor)
        os.replace(temporary, os.path.join(folder, name))
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
        raise
    sync_folder(folder)  # Otherwise a power cut could undo a revocation.


def _copy_access(old: int, new: int) -> None:
    status = os.fstat(old)
    # Only root may give a file away, but any member of its group may keep that.
    for owner in (-1, status.st_uid):
        with suppress(PermissionError):
            os.fchown(new, owner, status.st_gid)
    os.fchmod(new, stat.S_IMODE(status.st_mode))
    with suppress(OSError):  # Access control lists, where the file system has them.
        for name in os.listxattr(old):
            os.setxattr(new, name, os.getxattr(old, name))
