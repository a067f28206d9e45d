"""Keeps paho from reading the MQTT 5 properties of messages, of which we use none.

It hangs up on some that are legal, such as a text with U+FEFF. The broker would send that message
again on every connection, and so one sender could stop the service for all.
"""

from typing import Any

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties, VariableByteIntegers

_unpack: Any = Properties.unpack
_decode_length: Any = VariableByteIntegers.decode


def skip_properties_of_messages() -> None:
    Properties.unpack = _unpack_or_skip  # type: ignore[method-assign]


def _unpack_or_skip(self: Properties, buffer: bytes) -> Any:
    if self.packetType != PacketTypes.PUBLISH:
        return _unpack(self, buffer)
    length, bytes_of_length = _decode_length(buffer)
    return self, bytes_of_length + length
