"""The paper's Table VIII: the group sizes at which each algorithm pays."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from sigfleet.common.settings import GROUP_SIZES
from sigfleet.experiments.paper.published import CLAIMS, MANY_SIGNERS, ONE_SIGNER, PAPER
from sigfleet.experiments.reporting.findings import Cell, Figure, Findings, Panel, Series, Table
from sigfleet.experiments.trials.estimate import MICROSECONDS, Estimate
from sigfleet.experiments.trials.forms import INDIVIDUAL, LANES, PAPER_ALGORITHMS, Form
from sigfleet.experiments.trials.lab import Case, Lab

_SIZES = [*range(2, 13), 14, 16, 20, 24]
_QUICK_SIZES = list(range(2, 9))
# It would take longer than all the other cases together.
_TOO_SLOW_FOR_QUICK = ("a2", 8)
# A multiple of the 16 groups that IFMA runs side by side.
_MANY_GROUPS, _QUICK_MANY_GROUPS = 32, 16
_SIGNERS = (ONE_SIGNER, MANY_SIGNERS)


@dataclass(frozen=True)
class Point:
    """The times of one form at one group size. A gain is a ratio of times in the same round."""

    signers: str
    form: Form
    lone_group_us: Estimate
    signature_us: Estimate
    lone_gain: Estimate
    gain: Estimate
    gain_over_lanes: Estimate
    fallbacks: int


_Gain = Callable[[Point], Estimate]
_GAINS: dict[str, _Gain] = {
    "one group, over individual": attrgetter("lone_gain"),
    "many groups, over individual": attrgetter("gain"),
    "many groups, over lanes": attrgetter("gain_over_lanes"),
}


def run(lab: Lab) -> Findings:
    is_quick = lab.options.is_quick
    sizes, groups = (_QUICK_SIZES, _QUICK_MANY_GROUPS) if is_quick else (_SIZES, _MANY_GROUPS)
    points = [point for signers in _SIGNERS for point in _measure(lab, signers, sizes, groups)]
    notes = [
        f"One worker verifies valid {lab.options.curve} signatures, all by one signer or each by "
        "another. Times are its CPU time in the kernel, without parsing, hashing or messages. No "
        "key keeps a table; the table for the generator is warm. A size pays if even the lower "
        "quartile of its gains exceeds 1, so that noise is not taken for a gain.",
        f"Each size is timed as one group (latency) and as {groups} groups (throughput): with "
        "vectors, 8 or 16 groups run side by side, and a lone group costs as much. Individual "
        "verification has no table and no vector instructions, so only the gain over lanes, which "
        "has both, is due to the batch equation alone.",
    ]
    tables = [_sizes_that_pay(points), _fastest(points), _times(points)]
    title = "Crossover: the group sizes at which batching pays"
    return Findings("crossover", title, notes, list(_figures(points)), tables)


def _forms(sizes: Sequence[int]) -> Iterator[Form]:
    for algorithm in PAPER_ALGORITHMS:
        yield from (Form.sound(algorithm, t) for t in sizes if t <= GROUP_SIZES[algorithm].largest)
        largest = Form.published(algorithm, sizes[-1]).group_size
        yield from (Form.published(algorithm, t) for t in sizes if t <= largest)


def _measure(lab: Lab, signers: str, sizes: Sequence[int], groups: int) -> Iterator[Point]:
    total = sizes[-1] * groups
    traffic = lab.traffic(1 if signers == ONE_SIGNER else total, total)
    lab.load(traffic.keyring, key_tables=False)
    lab.build_tables(traffic.readings, workers=1)
    forms = [
        form
        for form in _forms(sizes)
        if not (lab.options.is_quick and (form.algorithm, form.group_size) == _TOO_SLOW_FOR_QUICK)
    ]
    cases = {}
    for size, count in itertools.product(sizes, (1, groups)):
        workload = traffic.first(size * count)
        for form in [INDIVIDUAL, LANES, *(form for form in forms if form.group_size == size)]:
            cases[form, size * count] = Case(form, workload)
    samples = lab.measure(signers, cases)

    def seconds(form: Form, signatures: int) -> list[float]:
        return [run.kernel_cpu for run in samples[form, signatures]]

    def gain(form: Form, over: Form, signatures: int) -> Estimate:
        pairs = zip(seconds(over, signatures), seconds(form, signatures), strict=True)
        return Estimate.of(theirs / ours for theirs, ours in pairs)

    for form in forms:
        one, many = form.group_size, form.group_size * groups
        yield Point(
            signers,
            form,
            lone_group_us=Estimate.of(seconds(form, one), MICROSECONDS),
            signature_us=Estimate.of(seconds(form, many), MICROSECONDS / many),
            lone_gain=gain(form, INDIVIDUAL, one),
            gain=gain(form, INDIVIDUAL, many),
            gain_over_lanes=gain(form, LANES, many),
            fallbacks=max(run.fallbacks for run in samples[form, many]),
        )


def _lines(points: Sequence[Point]) -> list[list[Point]]:
    """The points of each form and kind of signer, by rising group size."""
    return [
        list(line) for _, line in itertools.groupby(points, lambda p: (p.signers, p.form.label))
    ]


def _best(line: Sequence[Point]) -> Point:
    return min(line, key=lambda point: point.signature_us.median)


def as_ranges(pays: Sequence[tuple[int, bool]]) -> str:
    """The unbroken runs, among the sizes tried, of those that pay."""
    runs = [[size for size, _ in run] for ok, run in itertools.groupby(pays, lambda p: p[1]) if ok]
    return ", ".join(f"{r[0]} to {r[-1]}" if len(r) > 1 else str(r[0]) for r in runs) or "none"


def _sizes_that_pay(points: Sequence[Point]) -> Table:
    rows: list[list[Cell]] = []
    for line in _lines(points):
        form, signers = line[0].form, line[0].signers
        claim = CLAIMS.get((form.algorithm, signers))
        ranges = [
            as_ranges([(point.form.group_size, gain(point).low > 1) for point in line])
            for gain in _GAINS.values()
        ]
        claimed = "{} to {}".format(*claim) if claim else "none"
        tried = as_ranges([(point.form.group_size, True) for point in line])
        rows.append([form.label, signers, claimed, *ranges, tried, _best(line).form.group_size])
    return Table(
        "crossover",
        "Group sizes that pay",
        f"paper_claims is Table VIII of {PAPER}, which is about the published, unsound forms "
        "against individual verification. The other columns were measured here.",
        ["form", "signers", "paper_claims", *_GAINS, "tried", "best_size"],
        rows,
    )


def _fastest(points: Sequence[Point]) -> Table:
    bests = list(map(_best, _lines(points)))
    bests.sort(key=lambda p: (_SIGNERS.index(p.signers), p.form.is_unsound, p.signature_us.median))
    rows: list[list[Cell]] = [
        [
            *(p.signers, p.form.label, p.form.group_size, p.signature_us.median),
            *(p.signature_us.spread, p.gain.median, p.gain_over_lanes.median),
        ]
        for p in bests
    ]
    return Table(
        "crossover-fastest",
        "Which is fastest",
        f"Each form at its best size, with many groups, fastest first. The paper ({PAPER}) finds "
        "A3 the fastest of its three unsound forms.",
        [
            *("signers", "form", "group_size", "us_per_signature", "spread_pct"),
            *("over_individual", "over_lanes"),
        ],
        rows,
    )


def _times(points: Sequence[Point]) -> Table:
    rows: list[list[Cell]] = [
        [
            *(p.form.label, p.signers, p.form.group_size),
            *(p.lone_group_us.median, p.lone_group_us.spread),
            *(p.signature_us.median, p.signature_us.spread),
            *(gain(p).median for gain in _GAINS.values()),
            p.fallbacks,
        ]
        for p in points
    ]
    columns = [
        *("form", "signers", "group_size", "lone_us", "lone_spread_pct"),
        *("us_per_signature", "spread_pct", "lone_gain", "gain", "over_lanes", "fallbacks"),
    ]
    caption = (
        "The time of a lone group, and the time a signature among many groups. Then the gain of "
        "each over individual verification, and of many groups over lanes."
    )
    return Table("crossover-times", "Every group size", caption, columns, rows)


def _figures(points: Sequence[Point]) -> Iterator[Figure]:
    for name, (title, gain) in zip(("one", "many", "lanes"), _GAINS.items(), strict=True):
        has_claim = name != "lanes"  # The paper claims nothing about lanes.
        panels = [
            [_panel(points, algorithm, signers, gain, has_claim) for algorithm in PAPER_ALGORITHMS]
            for signers in _SIGNERS
        ]
        shading = f" The shaded sizes are those claimed in {PAPER}." if has_claim else ""
        yield Figure(
            f"crossover-{name}",
            f"Gain of {title}",
            f"Batching pays above the line.{shading}",
            "group size",
            "times as fast",
            panels,
            x_scale="linear",
            level=1,
        )


def _panel(
    points: Sequence[Point], algorithm: str, signers: str, gain: _Gain, has_claim: bool
) -> Panel:
    series = [
        Series(line[0].form, [(point.form.group_size, gain(point)) for point in line])
        for line in _lines(points)
        if (line[0].form.algorithm, line[0].signers) == (algorithm, signers)
    ]
    claim = CLAIMS.get((algorithm, signers)) if has_claim else None
    return Panel(f"{Form(algorithm).title}, {signers}", series, claim)
