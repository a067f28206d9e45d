"""Sensors that sign their readings, and an attacker between them and the gateway.

Everything follows from the seed, the keys included: they are for simulation only.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from random import Random

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from sigfleet.common.curves import Curve, curve_named
from sigfleet.common.errors import SigfleetError

ATTACKS = ("tamper",)

_SIGNING_CURVES: dict[str, ec.EllipticCurve] = {
    "P-192": ec.SECP192R1(),
    "P-224": ec.SECP224R1(),
    "P-256": ec.SECP256R1(),
    "P-384": ec.SECP384R1(),
    "P-521": ec.SECP521R1(),
    "secp256k1": ec.SECP256K1(),
    "brainpoolP256r1": ec.BrainpoolP256R1(),
}
# RFC 6979 nonces, so that the seed fixes the signatures too.
_SIGNING = ec.ECDSA(hashes.SHA256(), deterministic_signing=True)

to_json = json.JSONEncoder(separators=(",", ":")).encode


@dataclass(frozen=True)
class Reading:
    id: str
    key_id: str
    message: str
    signature: bytes
    # The verdict that it should get.
    truth: str
    recovery_id: int | None = None

    def record(self) -> dict[str, str | int]:
        return {
            "id": self.id,
            "key_id": self.key_id,
            "message": self.message,
            "signature": self.signature.hex(),
            **({} if self.recovery_id is None else {"recovery_id": self.recovery_id}),
        }


class Sensor:
    def __init__(self, name: str, curve: Curve, rng: Random) -> None:
        self.name = name
        self._secret = rng.randrange(1, curve.n)
        self.key = ec.derive_private_key(self._secret, _SIGNING_CURVES[curve.name])
        self._curve = curve
        self._seq = 0
        self._celsius = rng.uniform(5, 30)

    def keyring_entry(self) -> dict[str, str]:
        point = self.key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        return {"key_id": self.name, "public_key": point.hex(), "curve": self._curve.name}

    def recovery_id(self, message: bytes, signature: bytes) -> int:
        """Which point with x ≡ r the nonce point is. Its signer can find it: k = (e + rd)/s."""
        n, (r, s) = self._curve.n, decode_dss_signature(signature)
        e = int.from_bytes(hashlib.sha256(message).digest()) >> max(0, 256 - n.bit_length())
        k = (e + r * self._secret) * pow(s, -1, n) % n
        point = ec.derive_private_key(k, self.key.curve).public_key().public_numbers()
        return 2 * (point.x >= n) + point.y % 2

    def measure(self, rng: Random) -> dict[str, str | float]:
        self._seq += 1
        self._celsius += rng.uniform(-0.1, 0.1)
        return {
            "sensor": self.name,
            "seq": self._seq,
            "celsius": round(self._celsius, 2),
            "rh": rng.randrange(30, 90),
        }


class Network:
    def __init__(
        self,
        sensors: int,
        curve_name: str,
        seed: int,
        attacks: Mapping[str, float],
        hints: bool = False,
    ) -> None:
        curve = curve_named(curve_name)
        if curve.name not in _SIGNING_CURVES:
            raise SigfleetError(f"the gateway signs with cryptography, which lacks {curve.name}")
        for kind, rate in attacks.items():
            if kind not in ATTACKS:
                raise SigfleetError(f"attack {kind!r} is not one of {', '.join(ATTACKS)}")
            if not 0 <= rate <= 1:
                raise SigfleetError(f"the rate of {kind} must be from 0 to 1, such as 0.01")
        self._gives_hints = hints
        self._tamper_rate = attacks.get("tamper", 0.0)
        # Separate generators, so that an attack changes no key and no other reading.
        keys, self._nature, self._attacker = (
            Random(f"{seed} {purpose}") for purpose in ("keys", "nature", "attacker")
        )
        self.sensors = [Sensor(f"sensor-{number}", curve, keys) for number in range(sensors)]

    def readings(self, count: int) -> Iterator[Reading]:
        """In each round every sensor reports once, in a new random order."""
        waiting: list[Sensor] = []
        for number in range(count):
            if not waiting:
                waiting = self._nature.sample(self.sensors, len(self.sensors))
            yield self._transmit(f"r{number}", waiting.pop())

    def _transmit(self, reading_id: str, sensor: Sensor) -> Reading:
        values = sensor.measure(self._nature)
        message = to_json(values)
        signature = sensor.key.sign(message.encode(), _SIGNING)
        hint = sensor.recovery_id(message.encode(), signature) if self._gives_hints else None
        if self._attacker.random() >= self._tamper_rate:
            return Reading(reading_id, sensor.name, message, signature, "valid", hint)
        false_celsius = round(float(values["celsius"]) + self._attacker.uniform(5, 50), 2)
        tampered = to_json({**values, "celsius": false_celsius})
        return Reading(reading_id, sensor.name, tampered, signature, "invalid", hint)
