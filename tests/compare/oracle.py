"""OpenSSL's verdicts. They take most of the time, so they are kept for the next run."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from sigfleet.experiments.bench.peers import openssl
from sigfleet.experiments.signers.ecdsa import Signed


def verdicts_of(curve: str, signatures: Sequence[Signed], cache: Path) -> bytes:
    """A 1 or 0 for each."""
    path = cache / _name(curve, signatures)
    if path.is_file() and len(kept := path.read_bytes()) == len(signatures):
        return kept
    verdicts = openssl.prepare(curve, signatures, loads_keys=False)()
    cache.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_bytes(verdicts)
    partial.replace(path)
    return verdicts


def _name(curve: str, signatures: Sequence[Signed]) -> str:
    """A hash of all that the verdicts depend on, so that none is ever stale."""
    keys, hashes, contents, are_digests, encoded, *_ = zip(*signatures, strict=True)
    name = hashlib.blake2b(f"{openssl.VERSION} {curve} {hashes}".encode(), digest_size=20)
    name.update(bytes(are_digests))
    for column in (keys, contents, encoded):
        name.update(str(list(map(len, column))).encode() + b"".join(column))
    return name.hexdigest()
