"""The simulated sensor. Its key comes from a seed, so it is for simulation only."""

import hashlib
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

from sigfleet.common.curves import curve_named
from sigfleet.common.output import to_json
from sigfleet.gateway.packets import Reading
from sigfleet.schemes.ecdsa import multiple_of_generator
from sigfleet.schemes.interface import PrivateKey, Scheme
from sigfleet.schemes.registry import ECDSA

_SEED_BYTES = 32


class Measurement(NamedTuple):
    """A reading before it is signed."""

    id: str
    seq: int
    values: dict[str, str | float]


class Sensor:
    """A sensor that measures temperature and humidity, and signs its readings."""

    def __init__(
        self, name: str, scheme: Scheme, variant: str, rng: Random, hints: bool = False
    ) -> None:
        self.name = name
        self.key = scheme.generate(variant, rng.randbytes(_SEED_BYTES))
        self._scheme, self._gives_hints = scheme, hints
        self._signer = scheme.signer(self.key, seed=rng.randbytes(_SEED_BYTES))
        named = {} if scheme.name == ECDSA else {"scheme": scheme.name}
        self._fields = tuple({**named, **self._signer.record_fields}.items())
        self._seq = 0
        self._celsius = rng.uniform(5, 30)

    def keyring_entry(self) -> dict[str, str]:
        return self._scheme.keyring_entry(self.name, self.key)

    def measure(self, rng: Random, reading_id: str = "") -> Measurement:
        self._seq += 1
        self._celsius += rng.uniform(-0.1, 0.1)
        values: dict[str, str | float] = {
            "sensor": self.name,
            "seq": self._seq,
            "celsius": round(self._celsius, 2),
            "rh": rng.randrange(30, 90),
        }
        return Measurement(reading_id, self._seq, values)

    def sign(self, measurements: Sequence[Measurement]) -> list[Reading]:
        messages = [to_json(measurement.values) for measurement in measurements]
        signatures = self._signer.sign([message.encode() for message in messages])
        return [
            Reading(
                *(measurement.id, self.name, message, signature, "valid"),
                _recovery_id(self.key, message, signature) if self._gives_hints else None,
                self._fields,
            )
            for measurement, message, signature in zip(
                measurements, messages, signatures, strict=True
            )
        ]


def _recovery_id(key: PrivateKey, message: str, signature: bytes) -> int:
    """The hint that says which point with x ≡ r is R. The signer can compute k = (e + rd)/s."""
    n, (r, s) = curve_named(key.variant).n, decode_dss_signature(signature)
    e = int.from_bytes(hashlib.sha256(message.encode()).digest()) >> max(0, 256 - n.bit_length())
    k = (e + r * int.from_bytes(key.secret)) * pow(s, -1, n) % n
    x, y = multiple_of_generator(key.variant, k)
    return 2 * (x >= n) + y % 2
