"""The attacks on packets: tampering, replays, forgeries and junk."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from random import Random

from sigfleet.common.output import to_json
from sigfleet.gateway.packets import Junk, Packet, Reading
from sigfleet.gateway.sensor import Measurement, Sensor

TAMPER, REPLAY, SYBIL, FLOOD = PACKET_ATTACKS = ("tamper", "replay", "sybil", "flood")

_MAX_RECORDINGS = 256
_FALSE_NAMES = 1000
# Far ahead: if a verifier let a forgery move its window, the real sensor would be locked out.
_FALSE_SEQ = 1 << 31
_MAX_NOISE_BYTES = 96


class Attacker:
    """An outsider who hears every sensor, but has none of their keys. It signs as `own`."""

    def __init__(
        self, rates: Mapping[str, float], seed: int, own: Sensor, sensors: Sequence[Sensor]
    ) -> None:
        self._rates = {kind: rates[kind] for kind in PACKET_ATTACKS if rates.get(kind)}
        # One generator for each attack, so that turning one on does not change another.
        self._rngs = {kind: Random(f"{seed} {kind}") for kind in PACKET_ATTACKS}
        self._own, self._sensors = own, sensors
        self._recordings: list[tuple[Reading, int]] = []
        self._forgeries = 0

    def tamper(self, reading: Reading, measurement: Measurement) -> Reading | None:
        """The reading with a false temperature, or None if this reading is not attacked."""
        if not self._happens(TAMPER):
            return None
        celsius = float(measurement.values["celsius"]) + self._rngs[TAMPER].uniform(5, 50)
        false = {**measurement.values, "celsius": round(celsius, 2)}
        return replace(reading, message=to_json(false), truth="invalid")

    def overhear(self, reading: Reading, seq: int) -> Iterator[tuple[str, Packet, int]]:
        """The packets that it injects on hearing a reading, as (attack, packet, replay's seq)."""
        if self._happens(REPLAY):
            yield REPLAY, *self._replay(reading, seq)
        if self._happens(SYBIL):
            yield SYBIL, self._forgery(), 0
        if self._happens(FLOOD):
            yield FLOOD, self._junk(), 0

    def _happens(self, kind: str) -> bool:
        return kind in self._rates and self._rngs[kind].random() < self._rates[kind]

    def _replay(self, reading: Reading, seq: int) -> tuple[Reading, int]:
        """Replaces a random recording, so that bounded memory still gives replays of all ages."""
        rng = self._rngs[REPLAY]
        if len(self._recordings) < _MAX_RECORDINGS:
            self._recordings.append((reading, seq))
        else:
            self._recordings[rng.randrange(_MAX_RECORDINGS)] = reading, seq
        return rng.choice(self._recordings)

    def _forgery(self) -> Reading:
        """A reading signed with its own key, alternately under a made-up name and a real one."""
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
        """A line that begins with a brace, so that the stream is still detected as JSON Lines."""
        rng = self._rngs[FLOOD]
        noise = base64.b64encode(rng.randbytes(rng.randint(1, _MAX_NOISE_BYTES))).decode()
        garbled, cut_short, unsigned = f"{{{noise}", f'{{"message":"{noise}', f'{{"x":"{noise}"}}'
        return Junk(rng.choice([garbled, cut_short, unsigned]))
