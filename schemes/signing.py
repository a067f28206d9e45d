"""Turns lines or whole files into signed records. No byte of a message is altered."""

import base64
import os
import select
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.output import json_lines
from sigfleet.common.reading import STANDARD_INPUT, opened_input
from sigfleet.schemes.interface import Signer
from sigfleet.schemes.keyfiles import holds_private_key

_READ_BYTES = 1 << 16


class Message(NamedTuple):
    """Bytes to sign, and where they came from."""

    data: bytes
    file: str
    # None for a whole file.
    line: int | None = None

    @property
    def place(self) -> str:
        return self.file if self.line is None else f"{self.file}, line {self.line}"


def check_inputs(paths: Sequence[str], key_path: str) -> None:
    """Refuses missing files and the private key itself, before anything is signed."""
    for path in paths:
        with explained(f"read {path}"):
            status = os.stat(0 if path == STANDARD_INPUT else path)
            if os.path.samestat(status, os.stat(key_path)):
                raise SigfleetError(f"cannot sign {path}: it is the private key")


def whole_files(paths: Sequence[str], size: int, max_bytes: int) -> Iterator[list[Message]]:
    for start in range(0, len(paths), size):
        batch = []
        for path in paths[start : start + size]:
            with opened_input(path) as (file, name):
                batch.append(Message(file.read(max_bytes + 1), name))
        yield batch


def lines_of(path: str, size: int, deadline: float, max_bytes: int) -> Iterator[list[Message]]:
    """A batch closes when it has `size` lines, or its first has waited `deadline` seconds."""
    with opened_input(path) as (file, name):
        waiting: list[Message] = []
        number, due = 0, 0.0
        readable = select.poll()
        readable.register(file, select.POLLIN)
        unfinished: bytes | None = b""
        while unfinished is not None:
            timeout_ms = 1000 * max(0, due - time.monotonic()) if waiting else None
            lines: list[bytes] = []
            if readable.poll(timeout_ms):
                lines, unfinished = _read_lines(file.fileno(), unfinished, max_bytes)
            are_all_new = not waiting
            for line in lines:
                number += 1
                if line not in (b"", b"\r"):
                    waiting.append(Message(line, name, number))
                if len(waiting) == size:
                    yield waiting
                    waiting, are_all_new = [], True
            if are_all_new:
                due = time.monotonic() + deadline
            if waiting and (unfinished is None or time.monotonic() >= due):
                yield waiting
                waiting = []


def signed_records(
    batches: Iterable[list[Message]], signer: Signer, key_fields: Mapping[str, str], max_bytes: int
) -> Iterator[bytes]:
    """Yields JSON Lines. If a message is refused, the records before it are yielded first."""
    for batch in batches:
        refusals = (at for at, each in enumerate(batch) if _refusal(each, max_bytes))
        accepted = batch[: next(refusals, len(batch))]
        try:
            signatures = signer.sign([message.data for message in accepted])
        except SigfleetError as error:
            where = batch[0].place if len(batch) == 1 else f"the batch from {batch[0].place}"
            raise SigfleetError(f"cannot sign {where}: {error}") from None
        for message, signature in zip(accepted, signatures, strict=True):
            fields = {**key_fields, **signer.record_fields, **_content(message.data)}
            name = {"id": message.file} if message.line is None else {}
            record = json_lines([{**name, **fields, "signature": signature.hex()}])
            if len(record) - 1 > max_bytes:
                raise SigfleetError(f"cannot sign {message.place}: {_too_long(max_bytes)}")
            yield record
        for message in batch[len(accepted) :]:
            raise SigfleetError(f"cannot sign {message.place}: {_refusal(message, max_bytes)}")


def _read_lines(descriptor: int, start: bytes, max_bytes: int) -> tuple[list[bytes], bytes | None]:
    """Whole lines, and the start of the next; that is None at the end or after an overlong line."""
    block = os.read(descriptor, _READ_BYTES)
    *lines, rest = (start + block).split(b"\n")
    return (lines, rest) if block and len(rest) <= max_bytes else ([*lines, rest], None)


def _content(message: bytes) -> dict[str, str]:
    try:
        return {"message": message.decode()}
    except UnicodeDecodeError:
        return {"message_b64": base64.b64encode(message).decode()}


def _refusal(message: Message, max_bytes: int) -> str | None:
    if holds_private_key(message.data):
        return "it holds a private key, which its record would publish"
    return _too_long(max_bytes) if len(message.data) > max_bytes else None


def _too_long(max_bytes: int) -> str:
    return f"its record would exceed the limit of {max_bytes:,} bytes"
