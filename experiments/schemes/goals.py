"""The gains that a scheme is meant to give, beside those measured."""

from collections.abc import Sequence
from typing import NamedTuple

from sigfleet.experiments.reporting.findings import Cell, Table


class Goal(NamedTuple):
    what: str
    measured: float
    needed: float
    is_upper_bound: bool = False


def goals_table(name: str, goals: Sequence[Goal]) -> Table:
    rows: list[list[Cell]] = []
    for what, measured, needed, is_upper_bound in goals:
        is_met = measured <= needed if is_upper_bound else measured >= needed
        bound = f"{'at most' if is_upper_bound else 'at least'} {needed:g}"
        rows.append([what, measured, bound, "yes" if is_met else "no"])
    caption = "Each gain is a ratio of CPU times to its baseline in this run, without parsing."
    return Table(f"{name}-goals", "Goals", caption, ["what", "measured", "goal", "met"], rows)
