"""All that a job's verdicts depend on, by which `--resume` knows it for the same job."""

import json
import os
import stat
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, TypeAlias

from sigfleet.common.errors import explained
from sigfleet.common.keyring import KeyringData
from sigfleet.common.reading import STANDARD_INPUT
from sigfleet.common.rendering import digest_of
from sigfleet.common.settings import Settings

# As JSON would give them back. Journals hold them, so their names and forms must stay.
Fingerprint: TypeAlias = dict[str, Any]

# These change no verdict. Any other setting, present or future, is policy.
_FREE_SETTINGS = ("algorithm", "backend", "group_size", "threads", "table_bytes", "gzip_ratio")
# Policy goes by its flag, which no release renames. The others follow from their settings' names.
_FLAGS = {
    "fields": "--field",
    "key_fields": "--key-field",
    "ignored_key_fields": "--ignore-key-field",
    "programs": "--program",
    "record_bytes": "--max-record-bytes",
    "nesting": "--max-nesting",
}
_WORDS = {
    "inputs": "the list of inputs",
    "stamp": "the size or time of the input",
    "format": "the format of the input",
    "keyring": "the keyring",
    "authorities": "an authority or a CRL",
    "state": "the state file",
    "--skip-valid": "the choice of --skip-valid",
    "--output-format": "the format of the output",
}


def fingerprint_of(
    inputs: Sequence[str],
    format: str,
    keyring: KeyringData | None,
    settings: Settings,
    state_name: str | None,
    *,
    skips_valid: bool = False,
    output_format: str = "jsonl",
) -> Fingerprint:
    # Defaults are left out, so a job that was begun before a setting existed has its default.
    usual = _policy_of(type(settings)())
    fingerprint = {
        "inputs": inputs,
        **{f"stamp {path}": _stamp(path) for path in inputs},
        "format": format,
        "keyring": keyring and digest_of(keyring.data),
        **({"authorities": _digests_of(keyring)} if keyring and keyring.authorities else {}),
        **{flag: value for flag, value in _policy_of(settings).items() if value != usual[flag]},
        **({"--skip-valid": True} if skips_valid else {}),
        **({"--output-format": output_format} if output_format != "jsonl" else {}),
        "state": state_name,
    }
    return dict(json.loads(json.dumps(fingerprint)))


def first_change(old: Fingerprint, new: Fingerprint) -> str | None:
    """In words for the user."""
    for name in new | old:
        if (name in old, old.get(name)) != (name in new, new.get(name)):
            kind, space, path = name.partition(" ")
            return _WORDS.get(kind, f"the policy ({kind})") + space + path
    return None


def can_be_read_again(path: str) -> bool:
    return _stamp(path) is not None


def _digests_of(keyring: KeyringData) -> list[list[str]]:
    kinds = keyring.authorities, keyring.crls
    return [sorted(digest_of(data) for _, data in files) for files in kinds]


def _policy_of(settings: Settings) -> dict[str, object]:
    values = asdict(settings) | {
        "allow": sorted(set(settings.allow)),
        "fields": sorted(map(list, settings.fields)),
        "key_fields": sorted(map(list, settings.key_fields)),
        "ignored_key_fields": sorted(set(settings.ignored_key_fields)),
        "programs": sorted(digest_of(text.encode()) for _, text in settings.programs),
    }
    return {
        _FLAGS.get(name, f"--{name.replace('_', '-')}"): value
        for name, value in values.items()
        if name not in _FREE_SETTINGS
    }


def _stamp(path: str) -> tuple[int, int] | None:
    """Stands for the part of a file that was not read yet. A pipe has none."""
    if path == STANDARD_INPUT:
        return None
    with explained(f"read {path}"):
        status = os.stat(path)
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None
