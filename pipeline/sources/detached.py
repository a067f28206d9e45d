"""A file whose signature lies in another file, as `openssl dgst -sign` leaves them."""

import base64
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from sigfleet import _kernel
from sigfleet.common.batches import Batch
from sigfleet.common.compression import BLOCK_BYTES
from sigfleet.common.errors import SigfleetError
from sigfleet.common.hashes import digest_by
from sigfleet.common.keyring import KeyringData
from sigfleet.common.reading import opened_input
from sigfleet.common.settings import Settings
from sigfleet.common.unpacking import unpacked
from sigfleet.pipeline.sources.files import batches_in
from sigfleet.schemes.keyrings import load_reader
from sigfleet.schemes.registry import takes_digest

# `openssl dgst -hex` puts the file's name before the signature, or with -r after it.
_LABELLED_HEX = re.compile(r"[\w/-]*\(.*\)= ([0-9a-f:]{32,})|([0-9a-f]{32,}) \*.+")


@dataclass(frozen=True)
class Detached:
    """A signed file and its signature. They become one record, which is verified like any."""

    message_path: str
    signature_path: str
    key_id: str | None
    hash: str | None

    def settings(self, given: Settings) -> Settings:
        """The record may have a digest, which is safe here: it was made of the file itself."""
        return replace(given, allow=(*given.allow, "digest"))

    def batches(
        self, settings: Settings, keyring: KeyringData | None, now: float
    ) -> Iterator[Batch]:
        # Not by `name_of`: this is the verdict's id, which has "?" for a byte that is no UTF-8.
        limit, name = settings.record_bytes, self.message_path.encode(errors="replace").decode()
        blocks = _blocks(self.message_path)
        message, signature = _start(blocks, limit), _start(_blocks(self.signature_path), limit)
        if len(signature) > limit // 2:
            raise SigfleetError(
                f"{self.signature_path} is too large to be a signature (--max-record-bytes); is "
                "it the signed file?"
            )
        fields = {
            "id": name,
            "key_id": self.key_id,
            "hash": self.hash,
            "signature": _as_text(signature, settings.gzip_ratio),
        }
        record = _record(**fields, message_b64=base64.b64encode(message).decode())
        if len(record) > limit:
            hash = self._hash_for(load_reader(settings, keyring), now, limit)
            record = _record(
                **fields, digest_hex=digest_by(hash, itertools.chain([message], blocks)).hex()
            )
        batches = batches_in(record, "jsonl", settings, 1, now)
        return (replace(batch, files=[(0, name)]) for batch in batches)

    def _hash_for(self, reader: _kernel.Reader, now: float, limit: int) -> str:
        """A file that is too large for a record is hashed as it is read, so only once."""
        keys = [
            (scheme, hash or "sha256")
            for key_id, scheme, _, _, hash, _ in reader.entries(now)
            if reader.is_lone_key or key_id == self.key_id
        ]
        if keys and not any(takes_digest(scheme) for scheme, _ in keys):
            raise SigfleetError(
                f"the record of {self.message_path} would exceed the limit of {limit:,} bytes, and "
                "its scheme takes no digest: raise --max-record-bytes above 4/3 of the file's size"
            )
        first, *others = {self.hash} if self.hash else {hash for _, hash in keys} or {"sha256"}
        if others:
            raise SigfleetError("the signer's keys have different hashes: choose one with --hash")
        return first


def _record(**fields: str | None) -> bytes:
    return json.dumps({name: value for name, value in fields.items() if value is not None}).encode()


def _blocks(path: str) -> Iterator[bytes]:
    with opened_input(path) as (file, _):
        yield from iter(partial(file.read, BLOCK_BYTES), b"")


def _start(blocks: Iterator[bytes], limit: int) -> bytes:
    """Of a longer file, only enough to show that it exceeds the `limit`."""
    return b"".join(itertools.islice(blocks, limit // BLOCK_BYTES + 1))


def _as_text(signature: bytes, gzip_ratio: int) -> str:
    """Hex and base64 are printable, as a signature's own bytes are only by a chance of 2⁻⁶⁰."""
    try:
        text = unpacked(signature, gzip_ratio).decode("utf-8-sig").strip()
    except (OSError, UnicodeDecodeError):
        return signature.hex()
    if labelled := _LABELLED_HEX.fullmatch(text):
        return labelled[1] or labelled[2]
    is_text = text.isascii() and "".join(text.split()).isprintable()
    return text if is_text else signature.hex()
