"""A file whose signature lies in another file, as `openssl dgst -sign` leaves them."""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from sigfleet.common.batches import Batch
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.settings import Settings
from sigfleet.common.unpacking import unpacked
from sigfleet.pipeline.sources.files import batches_in
from sigfleet.pipeline.sources.inputs import STANDARD_INPUT

# `openssl dgst -hex` puts the file's name before the signature, or with -r after it.
_LABELLED_HEX = re.compile(r"[\w/-]*\(.*\)= ([0-9a-f:]{32,})|([0-9a-f]{32,}) \*.+")


@dataclass(frozen=True)
class Detached:
    """A signed file and its signature. They become one record, which is verified like any."""

    message_path: str
    signature_path: str
    key_id: str | None
    hash: str | None

    def batches(self, settings: Settings, now: float) -> Iterator[Batch]:
        limit = settings.record_bytes
        message, signature = _read(self.message_path, limit), _read(self.signature_path, limit)
        name = self.message_path.encode(errors="replace").decode()
        fields = {
            "id": name,
            "key_id": self.key_id,
            "hash": self.hash,
            "message_b64": base64.b64encode(message).decode(),
            "signature": _as_text(signature, settings.gzip_ratio),
        }
        record = json.dumps({field: value for field, value in fields.items() if value is not None})
        if len(signature) > max(len(message), limit // 2):
            raise SigfleetError(
                f"{self.signature_path} is too large to be a signature (--max-record-bytes); is "
                "it the signed file?"
            )
        if len(record) > limit:
            raise SigfleetError(
                f"the record of {name} would exceed the limit of {limit:,} bytes: raise "
                "--max-record-bytes above 4/3 of the file's size"
            )
        batches = batches_in(record.encode(), "jsonl", settings, 1, now)
        return (replace(batch, files=[(0, name)]) for batch in batches)


def _read(path: str, limit: int) -> bytes:
    """Of a longer file, only enough to show that it exceeds the `limit`."""
    is_standard = path == STANDARD_INPUT
    with (
        explained("read standard input" if is_standard else f"read {path}"),
        open(0 if is_standard else path, "rb", closefd=not is_standard) as file,
    ):
        return file.read(limit + 1)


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
