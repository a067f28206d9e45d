"""Two patches to paho, for packets that would make it disconnect.

The broker would resend such a packet on every connection, so one sender could stop the service.
The patches use paho's internals, so versions that they were not tested with are refused.
"""

from typing import Any

import paho.mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties, VariableByteIntegers
from paho.mqtt.reasoncodes import ReasonCode

from sigfleet.common.errors import SigfleetError

PACKET_TOO_LARGE = 0x95

# As in pyproject.toml.
_VERSIONS = ("2.1", "2.2")
_unpack_properties: Any = Properties.unpack
_unpack_reason: Any = ReasonCode.unpack
_decode_length: Any = VariableByteIntegers.decode


def patch_paho() -> None:
    if ".".join(paho.mqtt.__version__.split(".")[:2]) not in _VERSIONS:
        raise SigfleetError(
            f"--mqtt needs paho-mqtt {' or '.join(_VERSIONS)}, not {paho.mqtt.__version__}"
        )
    Properties.unpack = _skip_properties_of_messages  # type: ignore[method-assign]
    ReasonCode.unpack = _admit_packet_too_large  # type: ignore[method-assign]


def _skip_properties_of_messages(self: Properties, buffer: bytes) -> Any:
    """We use no message properties, and paho refuses some legal ones, such as text with U+FEFF."""
    if self.packetType != PacketTypes.PUBLISH:
        return _unpack_properties(self, buffer)
    length, bytes_of_length = _decode_length(buffer)
    return self, bytes_of_length + length


def _admit_packet_too_large(self: ReasonCode, buffer: bytes | bytearray) -> Any:
    """Mosquitto sends this PUBACK beyond its `message_size_limit`, though MQTT does not list it."""
    if self.packetType == PacketTypes.PUBACK and buffer[0] == PACKET_TOO_LARGE:
        self.packetType = PacketTypes.DISCONNECT
    return _unpack_reason(self, buffer)
