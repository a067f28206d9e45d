"""The packets that reach the sink. Each carries its `truth`: the verdict that it should get."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from sigfleet.common.output import json_lines, to_json


@dataclass(frozen=True)
class Reading:
    """A signed reading, genuine or forged."""

    id: str
    key_id: str
    message: str
    signature: bytes
    truth: str
    recovery_id: int | None = None
    # Further fields that its scheme needs in a record.
    fields: tuple[tuple[str, str], ...] = ()

    def record(self) -> dict[str, str | int]:
        record: dict[str, str | int] = {
            "id": self.id,
            "key_id": self.key_id,
            "message": self.message,
            "signature": self.signature.hex(),
        }
        record.update(self.fields)
        if self.recovery_id is not None:
            record["recovery_id"] = self.recovery_id
        return record

    def line(self) -> str:
        return f"{to_json(self.record())}\n"


@dataclass(frozen=True)
class Junk:
    """A line that is not a valid record."""

    text: str
    id: None = None
    truth: str = "malformed"

    def line(self) -> str:
        return f"{self.text}\n"


Packet: TypeAlias = Reading | Junk


class Arrival(NamedTuple):
    """A packet as it reaches the sink."""

    packet: Packet
    # The attack that made, altered or carried it.
    attack: str | None
    seconds_under_way: float


def truth_lines(packets: Iterable[Packet]) -> bytes:
    return json_lines({"id": packet.id, "verdict": packet.truth} for packet in packets)
