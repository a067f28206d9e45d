"""All that a job's verdicts depend on, by which `--resume` knows it for the same job."""

import json
import os
import stat
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, TypeAlias

from sigfleet import _kernel
from sigfleet.common.errors import explained
from sigfleet.common.keyring import KeyringData
from sigfleet.common.settings import Settings
from sigfleet.pipeline.intake import STANDARD_INPUT
from sigfleet.pipeline.journal import digest_of

# Each under the words that name it to the user, as JSON would give it back.
Terms: TypeAlias = dict[str, Any]

# These change no verdict. Any other setting, present or future, is policy.
_FREE_SETTINGS = ("algorithm", "backend", "group_size", "threads", "table_bytes", "gzip_ratio")


def terms_of(
    inputs: Sequence[str],
    format: str,
    keyring: KeyringData | None,
    settings: Settings,
    state_name: str | None,
) -> Terms:
    policy = asdict(settings) | {
        "allow": sorted(set(settings.allow)),
        "fields": sorted(map(list, settings.fields)),
    }
    terms = {
        # The journal holds reasons by their numbers.
        "the version of sigfleet": [_kernel.VERSION, digest_of(repr(_kernel.REASONS).encode())],
        "the list of inputs": inputs,
        **{f"the size or time of the input {path}": _stamp(path) for path in inputs},
        "the format of the input": format,
        "the keyring": keyring and digest_of(keyring.data),
        **{
            f"the policy ({name.replace('_', '-')})": value
            for name, value in policy.items()
            if name not in _FREE_SETTINGS
        },
        "the state file": state_name,
    }
    return dict(json.loads(json.dumps(terms)))


def first_change(old: Terms, new: Terms) -> str | None:
    return next((name for name in new | old if old.get(name) != new.get(name)), None)


def can_be_read_again(path: str) -> bool:
    return _stamp(path) is not None


def _stamp(path: str) -> tuple[int, int] | None:
    """Stands for the part of a file that was not read yet. A pipe has none."""
    if path == STANDARD_INPUT:
        return None
    with explained(f"read {path}"):
        status = os.stat(path)
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None
