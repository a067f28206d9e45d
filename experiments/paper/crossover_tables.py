"""The tables, figures and claims of the `crossover` experiment."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeAlias

from sigfleet.experiments.paper.counts import COUNTING_NOTE, Counted
from sigfleet.experiments.paper.like_for_like import TUNED_NOTE
from sigfleet.experiments.paper.published import CLAIMS, MANY_SIGNERS, ONE_SIGNER, PAPER, SOURCE
from sigfleet.experiments.reporting.findings import Cell, Figure, Panel, Series, SourceClaim, Table
from sigfleet.experiments.trials.estimate import Estimate
from sigfleet.experiments.trials.forms import PAPER_ALGORITHMS, Form

SIGNERS = (ONE_SIGNER, MANY_SIGNERS)


@dataclass
class Point:
    """The times of one form at one group size. A gain is a ratio of times in the same round."""

    signers: str
    form: Form
    # One group, like against like.
    lone_us: Estimate | None = None
    lone_gain: Estimate | None = None
    # Many groups, tuned.
    signature_us: Estimate | None = None
    gain: Estimate | None = None
    gain_over_lanes: Estimate | None = None
    fallbacks: int = 0


_Gain: TypeAlias = Callable[[Point], Estimate | None]
# By figure: its column, its title, and the gain.
_GAINS: dict[str, tuple[str, str, _Gain]] = {
    "one": ("one group, over individual", "Timed gain, like against like", attrgetter("lone_gain")),
    "many": ("many groups, over individual", "Tuned gain over individual", attrgetter("gain")),
    "lanes": ("many groups, over lanes", "Tuned gain over lanes", attrgetter("gain_over_lanes")),
}


def as_ranges(pays: Sequence[tuple[int, bool]]) -> str:
    """The unbroken runs, among the sizes tried, of those that pay."""
    runs = [[size for size, _ in run] for ok, run in itertools.groupby(pays, lambda p: p[1]) if ok]
    return ", ".join(f"{r[0]} to {r[-1]}" if len(r) > 1 else str(r[0]) for r in runs) or "none"


class Gains:
    """The gains of each form, by kind of signer and rising group size."""

    def __init__(self, points: list[Point], counted: list[Counted]) -> None:
        self._points = points
        lines = itertools.groupby(points, lambda point: (point.signers, point.form.label))
        self._lines = [list(line) for _, line in lines]
        self._counted = counted

    def tables(self) -> Iterator[Table]:
        yield from self._sizes_that_pay()
        if any(point.signature_us for point in self._points):
            yield self._fastest()
        yield self._times()

    def figures(self) -> Iterator[Figure]:
        for name, (_, title, gain) in _GAINS.items():
            algorithms = dict.fromkeys(
                point.form.algorithm for point in self._points if gain(point)
            )
            has_claim = name == "one"
            panels = [
                [self._panel(each, signers, gain, has_claim) for each in algorithms]
                for signers in SIGNERS
            ]
            caption = f"The shaded sizes are those claimed in {PAPER}." if has_claim else TUNED_NOTE
            if algorithms:
                axes = "group size", "times as fast"
                caption = f"Batching pays above the line. {caption}"
                yield Figure(f"crossover-{name}", title, caption, *axes, panels, "linear", level=1)

    def claims(self) -> Iterator[SourceClaim]:
        theirs = [each for each in self._counted if each.form.is_unsound]
        for (algorithm, signers), (first, last) in CLAIMS.items():
            line = [c for c in theirs if (c.form.algorithm, c.signers) == (algorithm, signers)]
            if line:
                claim = f"{line[0].form.title} pays from {first} to {last}, with {signers}"
                held = all(each.gain > 1 for each in line if first <= each.form.group_size <= last)
                yield SourceClaim(SOURCE, claim, _paying(line), held)
        if len({each.form.algorithm for each in theirs}) == len(PAPER_ALGORITHMS):
            best = max(theirs, key=attrgetter("gain"))
            measured = f"{best.form.title}: {best.gain:.1f}× in groups of {best.form.group_size}"
            yield SourceClaim(SOURCE, "A3 is the fastest", measured, best.form.algorithm == "a3")

    def _sizes_that_pay(self) -> Iterator[Table]:
        rows: list[list[Cell]] = []
        timed_rows: list[list[Cell]] = []
        for line in self._lines:
            form, signers = line[0].form, line[0].signers
            timed = [_paying_in_time(line, gain) for *_, gain in _GAINS.values()]
            tried = as_ranges([(point.form.group_size, True) for point in line])
            counted = [
                c for c in self._counted if (c.signers, c.form.label) == (signers, form.label)
            ]
            if counted:
                best, answer = max(counted, key=attrgetter("gain")), _paying(counted)
                size, gain = best.form.group_size, best.gain
            else:
                gains = [(p.lone_gain.median, p.form.group_size) for p in line if p.lone_gain]
                gain, size = max(gains)
                answer = f"{timed[0]} (timed)"
            claimed = _claimed(form, signers)
            rows.append([form.label, signers, claimed, *timed, tried, size, answer, gain])
            timed_rows.append([form.label, signers, *timed, tried])
        names, timed_columns = ["form", "signers"], [column for column, *_ in _GAINS.values()]
        yield Table(
            "crossover",
            "Table VIII: the group sizes that pay",
            f"paper_claims is Table VIII of {PAPER}, which is about the published, unsound forms. "
            "A size pays if one equation takes fewer operations than individual verification. "
            + COUNTING_NOTE,
            [*names, "paper_claims", *timed_columns, "tried", "best_size", "pays", "best_gain"],
            rows,
            printed=[*names, "paper_claims", "pays", "best_size", "best_gain"],
        )
        yield Table(
            "crossover-timed",
            "The group sizes that pay, timed",
            "Only the first range is like against like. It ends earlier than the counted one for "
            "A2 and A3, whose polynomials take time to store. The tuned ones change with the "
            "backend.",
            [*names, "like against like", "tuned, over individual", "tuned, over lanes", "tried"],
            timed_rows,
        )

    def _fastest(self) -> Table:
        def micros(point: Point) -> float:
            return point.signature_us.median if point.signature_us else math.inf

        bests = [min(line, key=micros) for line in self._lines]
        bests.sort(key=lambda p: (SIGNERS.index(p.signers), p.form.is_unsound, micros(p)))
        rows: list[list[Cell]] = []
        for p in bests:
            if p.signature_us:
                times = *_time(p.signature_us), *_medians(p.gain, p.gain_over_lanes)
                rows.append([p.signers, p.form.label, p.form.group_size, *times])
        columns = ["signers", "form", "group_size", "us_per_signature", "spread_pct"]
        return Table(
            "crossover-fastest",
            "Which is fastest, tuned",
            "Each form at its best size, with many groups, fastest first.",
            [*columns, "over_individual", "over_lanes"],
            rows,
        )

    def _times(self) -> Table:
        rows: list[list[Cell]] = []
        for p in self._points:
            times = *_time(p.lone_us), *_time(p.signature_us)
            gains = _medians(p.lone_gain, p.gain, p.gain_over_lanes)
            rows.append([p.form.label, p.signers, p.form.group_size, *times, *gains, p.fallbacks])
        columns = [
            *("form", "signers", "group_size", "lone_us", "lone_spread_pct"),
            *("us_per_signature", "spread_pct", "lone_gain", "gain", "over_lanes", "fallbacks"),
        ]
        caption = (
            "lone: one group, like against like. The others: many groups, tuned. Gains are over "
            "individual verification, and the last over lanes. A cell is empty if it was not timed."
        )
        return Table("crossover-times", "Every group size", caption, columns, rows)

    def _panel(self, algorithm: str, signers: str, gain: _Gain, has_claim: bool) -> Panel:
        series = [
            Series(line[0].form, [(p.form.group_size, y) for p in line if (y := gain(p))])
            for line in self._lines
            if (line[0].form.algorithm, line[0].signers) == (algorithm, signers)
        ]
        claim = CLAIMS.get((algorithm, signers)) if has_claim else None
        return Panel(f"{Form(algorithm).title}, {signers}", series, claim)


def _claimed(form: Form, signers: str) -> str | None:
    """The sizes at which the paper says that a form pays."""
    if form.is_own_check:
        return None
    claim = CLAIMS.get((form.algorithm, signers))
    return "{} to {}".format(*claim) if claim else "none"


def _paying(line: Sequence[Counted]) -> str:
    return as_ranges([(each.form.group_size, each.gain > 1) for each in line])


def _paying_in_time(line: Sequence[Point], gain: _Gain) -> str | None:
    pays = [(point.form.group_size, y.low > 1) for point in line if (y := gain(point))]
    return as_ranges(pays) if pays else None


def _time(time: Estimate | None) -> list[Cell]:
    return [time.median, time.spread] if time else [None, None]


def _medians(*gains: Estimate | None) -> list[Cell]:
    return [gain.median if gain else None for gain in gains]
