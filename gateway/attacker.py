"""The attacks on packets, by an outsider who hears every sensor and has no sensor's key."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from random import Random

from sigfleet.gateway.packets import Junk, Packet, Reading
from sigfleet.gateway.sensor import Measurement, Sensor

TAMPER, REPLAY, SYBIL, FLOOD = PACKET_ATTACKS = ("tamper", "replay", "sybil", "flood")

_RECORDINGS = 256
_FALSE_NAMES = 1000
# Far ahead, so that a verifier that let a forgery move its window would lock the sensor out.
_FALSE_SEQ = 1 << 31
_MAX_NOISE_BYTES = 96


class Attacker:
    def __init__(
        self, rates: Mapping[str, float], seed: int, own: Sensor, sensors: Sequence[Sensor]
    ) -> None:
        self._rates = {kind: rates[kind] for kind in PACKET_ATTACKS if rates.get(kind)}
        # A generator each, so that one attack does not move another.
        self._rngs = {kind: Random(f"{seed} {kind}") for kind in PACKET_ATTACKS}
        self._own, self._sensors = own, sensors
        self._recordings: list[tuple[Reading, int]] = []
        self._forgeries = 0

    def tamper(self, reading: Reading, sensor: Sensor, measurement: Measurement) -> Reading | None:
        """The reading with a false temperature, if it is a victim."""
        if not self._strikes(TAMPER):
            return None
        celsius = float(measurement.values["celsius"]) + self._rngs[TAMPER].uniform(5, 50)
        false = measurement._replace(values={**measurement.values, "celsius": round(celsius, 2)})
        return replace(reading, message=sensor.message_of(false), truth="invalid")

    def overhear(self, reading: Reading, seq: int) -> Iterator[tuple[str, Packet, int]]:
        """What it sends on hearing a reading: the attack, the packet, and a replay's counter."""
        if self._strikes(REPLAY):
            yield REPLAY, *self._replay(reading, seq)
        if self._strikes(SYBIL):
            yield SYBIL, self._forgery(), 0
        if self._strikes(FLOOD):
            yield FLOOD, self._junk(), 0

    def _strikes(self, kind: str) -> bool:
        return kind in self._rates and self._rngs[kind].random() < self._rates[kind]

    def _replay(self, reading: Reading, seq: int) -> tuple[Reading, int]:
        """A new recording displaces any old one, so replays are of all ages in bounded memory."""
        rng = self._rngs[REPLAY]
        if len(self._recordings) < _RECORDINGS:
            self._recordings.append((reading, seq))
        else:
            self._recordings[rng.randrange(_RECORDINGS)] = reading, seq
        return rng.choice(self._recordings)

    def _forgery(self) -> Reading:
        """Signed with its own key, under a made-up name and a real sensor's by turns."""
        rng = self._rngs[SYBIL]
        self._forgeries += 1
        if self._forgeries % 2:
            name, truth = f"sybil-{rng.randrange(_FALSE_NAMES)}", "untrusted"
        else:
            name, truth = rng.choice(self._sensors).name, "invalid"
        false = self._own.measure(rng, f"sybil{self._forgeries}")
        false.values.update(sensor=name, seq=_FALSE_SEQ + false.seq)
        (signed,) = self._own.sign([false])
        return replace(signed, key_id=name, truth=truth)

    def _junk(self) -> Junk:
        """One line of text that begins with a brace, so the stream still passes for JSON Lines."""
        rng = self._rngs[FLOOD]
        noise = base64.b64encode(rng.randbytes(rng.randint(1, _MAX_NOISE_BYTES))).decode()
        garbled, cut_short, unsigned = f"{{{noise}", f'{{"message":"{noise}', f'{{"x":"{noise}"}}'
        return Junk(rng.choice([garbled, cut_short, unsigned]))
