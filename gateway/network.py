"""A discrete-event simulation of a sensor network. The seed determines everything."""

import heapq
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from random import Random

from sigfleet.common.errors import SigfleetError
from sigfleet.gateway.attacker import PACKET_ATTACKS, REPLAY, TAMPER, Attacker
from sigfleet.gateway.field import Field
from sigfleet.gateway.packets import Arrival, Packet, Reading
from sigfleet.gateway.radio import PERFECT, Radio, require_rate
from sigfleet.gateway.replay import ReplayWindows
from sigfleet.gateway.routing import ROUTING_ATTACKS, WORMHOLE, Routes
from sigfleet.gateway.sensor import Measurement, Sensor
from sigfleet.schemes.registry import ECDSA, scheme_named

ATTACKS = (*PACKET_ATTACKS, *ROUTING_ATTACKS)
ROUND_SECONDS = 60
# Signing many in a row keeps the signer's code in the CPU's cache.
_READINGS_PER_STEP = 128


class Network:
    """Sensors, their radio links and an attacker. `arrivals` runs the simulation."""

    def __init__(
        self,
        sensors: int,
        curve_name: str | None,
        seed: int,
        attacks: Mapping[str, float],
        hints: bool = False,
        *,
        scheme_name: str = ECDSA,
        radio: Radio = PERFECT,
    ) -> None:
        scheme = scheme_named(scheme_name)
        variant = scheme.variant_named(curve_name)
        if hints and scheme.name != ECDSA:
            raise SigfleetError(f"only {ECDSA} has hints, not {scheme.name}")
        for kind, rate in attacks.items():
            if kind not in ATTACKS:
                raise SigfleetError(f"attack {kind!r} is not one of {', '.join(ATTACKS)}")
            require_rate(kind, rate)
        self._seed, self._attacks, self._radio = seed, attacks, radio
        self._signed_at_once = scheme.batch_size
        self._transmissions_per_step = math.ceil(_READINGS_PER_STEP / scheme.batch_size)
        # With a perfect radio and no routing attack, routes cannot matter and are never computed.
        self._is_direct = radio == PERFECT and not any(map(attacks.get, ROUTING_ATTACKS))

        keys, self._measuring = self._rng("keys"), self._rng("nature")
        self._air, self._tunnel = self._rng("air"), self._rng("tunnel")
        self.sensors = [
            Sensor(f"sensor-{number}", scheme, variant, keys, hints) for number in range(sensors)
        ]
        outsider = Sensor("attacker", scheme, variant, self._rng("attacker"), hints)
        self._attacker = Attacker(attacks, seed, outsider, self.sensors)
        self._replay_windows = ReplayWindows()

        self.readings_taken = 0
        # A heap of (arrival time, tie-breaker, the reading's counter, arrival).
        self._in_the_air: list[tuple[float, int, int, Arrival]] = []
        self._event_numbers = itertools.count()

    @cached_property
    def routes(self) -> Routes:
        field = Field(len(self.sensors), self._rng("field"))
        return Routes(field, self._attacks, self._rng("routes"))

    def arrivals(self, count: int) -> Iterator[Arrival]:
        """Everything that reaches the sink, in order, when the sensors take `count` readings."""
        transmissions = self._transmissions(count)
        while step := list(itertools.islice(transmissions, self._transmissions_per_step)):
            signed = [self.sensors[number].sign(held) for _, number, held in step]
            for (now, number, held), readings in zip(step, signed, strict=True):
                for measurement, reading in zip(held, readings, strict=True):
                    self._transmit(now, number, measurement, reading)
            yield from self._due(now)
        yield from self._due(math.inf)

    def readings(self, count: int) -> Iterator[Reading]:
        """The packets of `arrivals`, without junk."""
        return (each.packet for each in self.arrivals(count) if isinstance(each.packet, Reading))

    def _rng(self, purpose: str) -> Random:
        """Separate generators, so that an attack or a bad radio changes no key and no reading."""
        return Random(f"{self._seed} {purpose}")

    def _transmissions(self, count: int) -> Iterator[tuple[float, int, list[Measurement]]]:
        """In each round every sensor measures once, in a new random order.

        It sends when it has as many readings as its scheme signs at once, and the rest at the end.
        """
        numbers, now = range(len(self.sensors)), 0.0
        waiting: list[int] = []
        unsigned: dict[int, list[Measurement]] = {}
        for _ in range(count):
            if not waiting:
                waiting = self._measuring.sample(numbers, len(numbers))
            number, now = waiting.pop(), self.readings_taken * ROUND_SECONDS / len(numbers)
            held = unsigned.setdefault(number, [])
            held.append(self.sensors[number].measure(self._measuring, f"r{self.readings_taken}"))
            self.readings_taken += 1
            if len(held) == self._signed_at_once:
                yield now, number, unsigned.pop(number)
        for number, held in unsigned.items():
            yield now, number, held

    def _transmit(self, now: float, number: int, taken: Measurement, reading: Reading) -> None:
        attack, times = self._journey(now, number)
        tampered = self._attacker.tamper(reading, taken)
        for time in times:
            arrival = Arrival(tampered or reading, TAMPER if tampered else attack, time - now)
            self._schedule(time, taken.seq, arrival)
        # The attacker reaches the sink directly. A replay waits, or it would overtake its original.
        for kind, injected, seq in self._attacker.overhear(reading, taken.seq):
            wait = ROUND_SECONDS if kind == REPLAY else 0
            self._schedule(now + wait, seq, Arrival(injected, kind, wait))

    def _journey(self, now: float, number: int) -> tuple[str | None, list[float]]:
        """The attack on a sensor's route, and when the copies of its packet arrive."""
        if self._is_direct:
            return None, [now]
        # Drawn under any attack, so that the other sensors' packets get the same random numbers.
        times = self._radio.carry(now, self.routes.field.hops[number], self._air)
        attack = self.routes.fate[number]
        if attack == WORMHOLE:
            return attack, self._radio.carry(now, self.routes.hops[number], self._tunnel)
        return attack, [] if attack else times

    def _schedule(self, time: float, seq: int, arrival: Arrival) -> None:
        heapq.heappush(self._in_the_air, (time, next(self._event_numbers), seq, arrival))

    def _due(self, now: float) -> Iterator[Arrival]:
        while self._in_the_air and self._in_the_air[0][0] <= now:
            _, _, seq, arrival = heapq.heappop(self._in_the_air)
            if self._is_repeat(arrival.packet, seq):
                arrival = arrival._replace(packet=replace(arrival.packet, truth="replayed"))
            yield arrival

    def _is_repeat(self, packet: Packet, seq: int) -> bool:
        """Only a valid signature moves a sensor's replay window."""
        if isinstance(packet, Reading) and packet.truth == "valid":
            return not self._replay_windows.admits(packet.key_id, seq)
        return False
