"""Field operations and memory against group size, beside the paper's orders of growth."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from sigfleet.experiments.paper.counts import COUNTING_NOTE, Counted, count_all
from sigfleet.experiments.paper.published import ONE_SIGNER, SOURCE
from sigfleet.experiments.reporting.findings import (
    Cell,
    Figure,
    Findings,
    Panel,
    Series,
    SourceClaim,
    Table,
)
from sigfleet.experiments.trials.counting import ROOT, Operations
from sigfleet.experiments.trials.estimate import Estimate
from sigfleet.experiments.trials.forms import INDIVIDUAL, PAPER_ALGORITHMS, Form
from sigfleet.experiments.trials.lab import Lab

# A count grows as an order does if their growth differs by less than this factor.
_TOLERANCE = 1.5


class Order(NamedTuple):
    """One of the paper's orders of growth, in the group size t and m = 2^t."""

    algorithm: str
    what: str
    printed: str
    of: Callable[[int, int], float]


_ORDERS = [
    Order("a1", "time", "O((σ + m)t)", lambda t, m: (ROOT + m) * t),
    Order("a2", "time", "Θ(m³)", lambda _, m: m**3),
    Order("a2", "space", "Θ(m²)", lambda _, m: m**2),
    Order("a3", "time", "O(mt²)", lambda t, m: m * t**2),
]
_Measure: TypeAlias = Callable[[Counted], float]
_MEASURES: dict[str, _Measure] = {
    "time": lambda each: each.mean.search_products + ROOT * each.mean.roots,
    "space": lambda each: each.mean.peak_bytes,
}


def run(lab: Lab) -> Findings:
    counted = count_all(lab, [*PAPER_ALGORITHMS])
    growth, claims = _growth(counted)
    notes = [
        "One equation for the group, on the arithmetic of individual verification. "
        + COUNTING_NOTE,
        "search_products are those that find the signs, the only part in which A1, A2 and A3 "
        "differ; the rest compute one sum of multiples. Memory is the peak of the heap. In the "
        "paper's orders, t is the group size, m = 2^t, and σ the cost of a square root.",
    ]
    figures = [
        _figure(counted, "products", "Work", "field products", lambda each: each.mean.cost),
        _figure(counted, "bytes", "Memory", "peak bytes", _MEASURES["space"]),
    ]
    tables = [growth, *(_counts(counted, name) for name in PAPER_ALGORITHMS), _samples(counted)]
    title = "Operations: what each algorithm computes and stores"
    return Findings("operations", title, notes, figures, tables, claims=claims)


def _figure(counted: list[Counted], name: str, title: str, unit: str, measure: _Measure) -> Figure:
    lines: dict[str, list[Counted]] = {}
    for each in counted:
        if each.signers == ONE_SIGNER:
            lines.setdefault(each.form.label, []).append(each)
    series = [
        Series(line[0].form, [(c.form.group_size, Estimate.exact(measure(c))) for c in line])
        for line in lines.values()
    ]
    return Figure(
        f"operations-{name}",
        f"{title} against group size",
        f"One signer. {COUNTING_NOTE}",
        "group size",
        unit,
        [[Panel("", series)]],
        x_scale="linear",
    )


def _growth(counted: list[Counted]) -> tuple[Table, list[SourceClaim]]:
    rows: list[list[Cell]] = []
    claims = []
    for algorithm, what, printed, order in _ORDERS:
        *_, before, _, last = (
            each
            for each in counted
            if (each.signers, each.form.algorithm, each.form.is_unsound)
            == (ONE_SIGNER, algorithm, True)
        )
        small, large = before.form.group_size, last.form.group_size
        theirs = order(large, 2**large) / order(small, 2**small)
        ours = _MEASURES[what](last) / _MEASURES[what](before)
        is_bound_only = printed.startswith("O")
        held = ours < theirs * _TOLERANCE and (is_bound_only or ours > theirs / _TOLERANCE)
        sizes = f"{small} to {large}"
        rows.append([last.form.label, what, printed, sizes, theirs, ours, "yes" if held else "no"])
        claim = f"{last.form.title} takes {printed} {what}"
        claims.append(
            SourceClaim(
                SOURCE, claim, f"grows {ours:.1f}× from {sizes}, against {theirs:.1f}×", held
            )
        )
    caption = (
        "How many times the search for signs, or the memory, grows over the last two sizes that "
        f"the algorithm bears. An order holds if it is right within a factor of {_TOLERANCE}; O is "
        "only an upper bound. A3 multiplies polynomials term by term here, which takes Θ(m²)."
    )
    columns = ["form", "of", "paper_order", "group_size", "paper_growth", "counted_growth", "held"]
    return Table("operations-growth", "Orders of growth", caption, columns, rows), claims


def _counts(counted: list[Counted], algorithm: str) -> Table:
    own = [each for each in counted if each.form.algorithm == algorithm]
    singly = {each.signers: each.singly for each in own}
    rows: list[list[Cell]] = [
        [INDIVIDUAL.label, signers, 1, *map(round, counts), 1.0]
        for signers, counts in singly.items()
    ]
    rows += [[c.form.label, c.signers, c.form.group_size, *map(round, c.mean), c.gain] for c in own]
    columns = ["form", "signers", "group_size", *Operations._fields, "gain"]
    caption = f"For one group. gain is over individual verification. {COUNTING_NOTE}"
    return Table(
        f"operations-{algorithm}", f"Operations of {Form(algorithm).title}", caption, columns, rows
    )


def _samples(counted: list[Counted]) -> Table:
    rows: list[list[Cell]] = [
        [each.form.label, each.signers, each.form.group_size, number, *counts]
        for each in counted
        for number, counts in enumerate(each.groups, 1)
    ]
    columns = ["form", "signers", "group_size", "group", *Operations._fields]
    return Table.samples("operations", "Every group.", columns, rows)
