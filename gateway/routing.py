"""The attacks on routes. They need no key, and change no byte of a reading."""

import math
from collections.abc import Iterable, Mapping
from random import Random

from sigfleet.gateway.field import SINK, Field, Point

BLACKHOLE, WORMHOLE, HELLO_FLOOD = "blackhole", "wormhole", "hello-flood"
ROUTING_ATTACKS = (BLACKHOLE, WORMHOLE, HELLO_FLOOD)
# One to the tunnel's far end, and one from its near end to the sink. The tunnel loses nothing.
_HOPS_BY_TUNNEL = 2


class Routes:
    """A field's routes, after each attack has diverted its share of the sensors."""

    def __init__(self, field: Field, rates: Mapping[str, float], rng: Random) -> None:
        self.field = field
        self.hops = list(field.hops)
        # For each sensor, the attack on its route, if any.
        self.fate: list[str | None] = [None] * len(field.places)
        # The sensors that are captured or deceived themselves. Other victims route through them.
        self.taken: dict[int, str] = {}

        sensors = range(len(field.places))
        self._children: dict[int, list[int]] = {node: [] for node in (SINK, *sensors)}
        # How many sensors' readings pass through each node, its own included.
        self._load = dict.fromkeys(self._children, 1)
        for sensor in sorted(sensors, key=field.hops.__getitem__, reverse=True):
            self._children[field.next_hop[sensor]].append(sensor)
            self._load[field.next_hop[sensor]] += self._load[sensor]

        self.far_mouth: Point = max(field.places, key=lambda place: math.dist(place, field.sink))
        self.loud_radio: Point = (-0.1 * field.width, 0.5 * field.width)
        preferences = {
            WORMHOLE: sorted(sensors, key=lambda s: math.dist(field.places[s], self.far_mouth)),
            BLACKHOLE: sorted(sensors, key=self._load.__getitem__, reverse=True),
            # Every sensor hears the loud radio, and any may believe it.
            HELLO_FLOOD: rng.sample(sensors, len(sensors)),
        }
        for kind, candidates in preferences.items():
            # Rounded first, since 0.07 * 100 is a little over 7.
            self._take(kind, candidates, math.ceil(round(rates.get(kind, 0) * len(sensors), 9)))

    def _take(self, kind: str, candidates: Iterable[int], wanted: int) -> None:
        """Diverts `wanted` sensors. It skips relays that carry too many; a leaf always fits."""
        for sensor in candidates:
            load = self._load[sensor]
            if self.fate[sensor] or load > wanted:
                continue
            wanted -= load
            self.taken[sensor] = kind
            self._divert_subtree(sensor, kind)
            relay = sensor
            while (relay := self.field.next_hop[relay]) != SINK:
                self._load[relay] -= load

    def _divert_subtree(self, taken: int, kind: str) -> None:
        shortcut = self.hops[taken] - _HOPS_BY_TUNNEL if kind == WORMHOLE else 0
        waiting = [taken]
        while waiting:
            sensor = waiting.pop()
            self.fate[sensor] = kind
            self.hops[sensor] -= shortcut
            waiting += (child for child in self._children[sensor] if not self.fate[child])
