"""Where the sensors stand, and the shortest routes from them to the sink. Lengths are in metres."""

import itertools
import math
from collections.abc import Iterator
from random import Random
from typing import TypeAlias

Point: TypeAlias = tuple[float, float]

# The sink's node number. Sensors are numbered from 0.
SINK = -1
_PLOT = 10
# More than √5 plots, so sensors on adjoining plots hear each other, and every sensor has a route.
RADIO_RANGE = 23
_PLOTS_IN_RANGE = math.ceil(RADIO_RANGE / _PLOT)


class Field:
    """A square of plots with a sensor somewhere on each, and the sink on its lower edge."""

    def __init__(self, sensors: int, rng: Random) -> None:
        self._columns = math.ceil(math.sqrt(sensors))
        self.width = self._columns * _PLOT
        self.sink: Point = (self.width / 2, 0)
        plots = (divmod(number, self._columns) for number in range(sensors))
        self.places: list[Point] = [
            ((column + rng.random()) * _PLOT, (row + rng.random()) * _PLOT) for row, column in plots
        ]
        self.next_hop = [SINK] * sensors
        self.hops = [0] * sensors
        self._find_routes()

    def place_of(self, node: int) -> Point:
        return self.sink if node == SINK else self.places[node]

    def _find_routes(self) -> None:
        """Breadth first. Of the neighbours that are one hop closer, a sensor takes the nearest."""
        frontier, hops = [SINK], 0
        while frontier:
            hops += 1
            offers: dict[int, tuple[float, int]] = {}
            for relay in frontier:
                for sensor, distance in self._unrouted_in_range(self.place_of(relay)):
                    offers[sensor] = min((distance, relay), offers.get(sensor, (math.inf, relay)))
            for sensor, (_, relay) in offers.items():
                self.next_hop[sensor], self.hops[sensor] = relay, hops
            frontier = list(offers)

    def _unrouted_in_range(self, point: Point) -> Iterator[tuple[int, float]]:
        columns, rows = (
            range(max(0, plot - _PLOTS_IN_RANGE), min(self._columns, plot + _PLOTS_IN_RANGE + 1))
            for plot in (int(coordinate // _PLOT) for coordinate in point)
        )
        for row, column in itertools.product(rows, columns):
            sensor = row * self._columns + column
            if sensor < len(self.places) and not self.hops[sensor]:
                distance = math.dist(point, self.places[sensor])
                if distance <= RADIO_RANGE:
                    yield sensor, distance
