"""Draws the network under each attack."""

from collections.abc import Iterable, Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure as Canvas

from sigfleet.experiments.attacks.outcome import Outcome
from sigfleet.experiments.reporting.plots import add_legend, as_files
from sigfleet.gateway.field import Field, Point
from sigfleet.gateway.routing import BLACKHOLE, HELLO_FLOOD, WORMHOLE, Routes

_COLUMNS = 4
_ATTACKER = "#D55E00"
# A sensor is drawn by the worst that happened to any of its readings.
_UNAFFECTED = "sensor"
_CAUGHT = "a record in its name was caught"
_MISSING = "its readings are missing"
_UNDETECTED = "its readings passed the attacker, undetected"
_SENSOR_STYLES: dict[str, dict[str, Any]] = {
    _UNAFFECTED: {"marker": "o", "color": "#999999", "s": 10},
    _CAUGHT: {"marker": "s", "color": "#009E73", "s": 16},
    _MISSING: {"marker": "o", "facecolors": "white", "edgecolors": "#0072B2", "s": 22},
    _UNDETECTED: {"marker": "D", "color": "#CC79A7", "s": 18},
}


def draw(outcomes: Mapping[str, Outcome], file_stem: str) -> dict[str, bytes]:
    canvas = Canvas(figsize=(13, 9), layout="constrained")
    grid = canvas.subplots(len(outcomes) // _COLUMNS, _COLUMNS)
    for axes, (name, outcome) in zip(grid.flat, outcomes.items(), strict=True):
        counts = outcome.reasons.total(), outcome.missing, outcome.undetected
        summary = "{:,} caught, {:,} missing, {:,} undetected".format(*counts)
        axes.set_title(f"{name}\n{summary}", fontsize=10, y=1)
        _draw_field(axes, outcome)
    add_legend(canvas)
    return as_files(canvas, file_stem)


def _draw_field(axes: Axes, outcome: Outcome) -> None:
    routes = outcome.network.routes
    field = routes.field
    hops = [
        (place, field.place_of(field.next_hop[sensor]))
        for sensor, place in enumerate(field.places)
        if sensor not in routes.taken
    ]
    _draw_links(axes, hops, "next hop", color="#BBBBBB", linewidth=0.8)
    states = _states(outcome)
    for state, style in _SENSOR_STYLES.items():
        places = [place for place, its in zip(field.places, states, strict=True) if its == state]
        _draw_points(axes, places, state, **style)
    _draw_points(axes, [field.sink], "sink", marker="^", color="black", s=90)
    _draw_attacker(axes, routes, sends=any(arrival.attack for arrival in outcome.arrivals))
    margin = 0.15 * field.width
    axes.set(xlim=(-margin, field.width + margin / 3), ylim=(-margin, field.width + margin / 3))
    axes.set(aspect="equal", xlabel="metres")
    axes.tick_params(labelsize=8)
    axes.label_outer()


def _states(outcome: Outcome) -> list[str]:
    """Each sensor's state. Only the simulation knows which attacks went undetected."""
    states = dict.fromkeys((sensor.name for sensor in outcome.network.sensors), _MISSING)
    seen: dict[str, set[str]] = {_UNAFFECTED: set(), _CAUGHT: set(), _UNDETECTED: set()}
    for arrival, verdict in zip(outcome.arrivals, outcome.verdicts, strict=True):
        if_valid = _UNDETECTED if arrival.attack else _UNAFFECTED
        state = if_valid if verdict.verdict == "valid" else _CAUGHT
        seen[state].add(verdict.key_id or "")
    for state, names in seen.items():
        states.update(dict.fromkeys(names & states.keys(), state))
    return list(states.values())


def _draw_attacker(axes: Axes, routes: Routes, sends: bool) -> None:
    field = routes.field
    taken: dict[str, list[Point]] = {BLACKHOLE: [], WORMHOLE: [], HELLO_FLOOD: []}
    for sensor, kind in routes.taken.items():
        taken[kind].append(field.places[sensor])
    radios = taken[BLACKHOLE]
    links = [(place, routes.loud_radio) for place in taken[HELLO_FLOOD]]
    links += [(place, routes.far_mouth) for place in taken[WORMHOLE]]
    if taken[HELLO_FLOOD]:
        radios.append(routes.loud_radio)
    if taken[WORMHOLE]:
        tunnel = [(routes.far_mouth, _beside_sink(field))]
        _draw_links(axes, tunnel, "tunnel", color=_ATTACKER, linewidth=2.5)
        radios.append(routes.far_mouth)
    if sends:
        radios.append(_beside_sink(field))
        links.append((_beside_sink(field), field.sink))
    _draw_links(axes, links, "false link", color=_ATTACKER, linewidth=0.7, linestyle="dashed")
    _draw_points(axes, radios, "attacker", marker="X", color=_ATTACKER, s=80)


def _beside_sink(field: Field) -> Point:
    return field.sink[0] + 0.1 * field.width, -0.08 * field.width


def _draw_points(axes: Axes, points: list[Point], label: str, **style: Any) -> None:
    if points:
        axes.scatter([x for x, _ in points], [y for _, y in points], label=label, zorder=3, **style)


def _draw_links(axes: Axes, links: Iterable[tuple[Point, Point]], label: str, **style: Any) -> None:
    if segments := list(links):
        axes.add_collection(LineCollection(segments, label=label, **style))
