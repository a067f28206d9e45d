"""The cluster's ordinary messages, behind a line of JSON notes: a form out, timings back."""

import json
from dataclasses import asdict
from typing import Any

from sigfleet.common import messages
from sigfleet.common.batches import Bytes
from sigfleet.common.errors import SigfleetError
from sigfleet.common.messages import Failure, Message


def seal(message: Message, **notes: object) -> bytes:
    return b"\n".join([json.dumps(notes, default=asdict).encode(), messages.encode(message)])


def unseal(data: Bytes) -> tuple[Message, dict[str, Any]]:
    """Raises the failure that the other end reports."""
    notes, _, rest = bytes(data).partition(b"\n")
    message = messages.decode(rest)
    if isinstance(message, Failure):
        raise SigfleetError(message.cause)
    return message, json.loads(notes)
