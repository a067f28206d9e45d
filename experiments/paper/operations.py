"""Field operations and memory against group size, beside the paper's orders of growth."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from sigfleet.experiments.paper import alike
from sigfleet.experiments.paper.published import MANY_SIGNERS, ONE_SIGNER, SOURCE
from sigfleet.experiments.reporting.findings import (
    Cell,
    Figure,
    Findings,
    Panel,
    Series,
    SourceClaim,
    Table,
)
from sigfleet.experiments.trials import counting
from sigfleet.experiments.trials.counting import INVERSION, ROOT, Operations
from sigfleet.experiments.trials.estimate import Estimate
from sigfleet.experiments.trials.forms import INDIVIDUAL, PAPER_ALGORITHMS, Form
from sigfleet.experiments.trials.lab import Lab

METHOD = (
    f"Counted on {counting.CURVE} as the mean of several valid groups, with an inversion "
    f"as {INVERSION} field products and a square root as {ROOT}. No CPU or backend changes this."
)
# A count grows as an order does if their growth differs by less than this factor.
_TOLERANCE = 1.5


class Counted(NamedTuple):
    """One form at one group size."""

    signers: str
    form: Form
    groups: list[Operations]
    # Of one signature, verified singly.
    singly: Operations

    @property
    def mean(self) -> Operations:
        return Operations.mean(self.groups)

    @property
    def gain(self) -> float:
        return self.form.group_size * self.singly.cost / self.mean.cost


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


def count_all(lab: Lab, algorithms: list[str]) -> list[Counted]:
    """Each form at every size that it bears, in order."""
    forms = [
        replace(form, group_size=size)
        for form in alike.paper_forms(algorithms)
        for size in range(2, form.group_size + 1)
    ]
    # The same readings, whichever algorithms are chosen.
    largest = max(form.group_size for form in alike.paper_forms([*PAPER_ALGORITHMS]))
    total, seed = counting.GROUPS * largest, lab.options.seed
    counted = []
    with lab.progress("counting", 2 * len(forms)) as advance:
        for signers, keys in ((ONE_SIGNER, 1), (MANY_SIGNERS, total)):
            traffic = lab.traffic(keys, total, counting.CURVE)
            singly = Operations.mean(counting.count(INDIVIDUAL, traffic, seed))
            for form in forms:
                counted.append(Counted(signers, form, counting.count(form, traffic, seed), singly))
                advance(1)
    return counted


def run(lab: Lab) -> Findings:
    counted = count_all(lab, [*PAPER_ALGORITHMS])
    growth, claims = _growth(counted)
    notes = [
        f"One equation for the group, on the arithmetic of individual verification. {METHOD}",
        "search_products are those that find the signs, the only part in which A1, A2 and A3 "
        "differ; the rest compute one sum of multiples. Memory is the peak of the heap. In the "
        "paper's orders, t is the group size, m = 2^t, and σ the cost of a square root.",
    ]
    plots: dict[str, _Measure] = {
        "products": lambda each: each.mean.cost,
        "bytes": lambda each: each.mean.peak_bytes,
    }
    figures = [
        Figure(
            f"operations-{name}",
            f"{title} against group size",
            f"One signer. {METHOD}",
            "group size",
            unit,
            [[_panel(counted, plots[name])]],
            "linear",
        )
        for name, title, unit in [
            ("products", "Work", "field products"),
            ("bytes", "Memory", "peak bytes"),
        ]
    ]
    tables = [growth, *(_counts(counted, name) for name in PAPER_ALGORITHMS), _samples(counted)]
    title = "Operations: what each algorithm computes and stores"
    return Findings("operations", title, notes, figures, tables, claims=claims)


def _panel(counted: list[Counted], measure: _Measure) -> Panel:
    lines: dict[str, list[Counted]] = {}
    for each in (each for each in counted if each.signers == ONE_SIGNER):
        lines.setdefault(each.form.label, []).append(each)
    series = [
        Series(
            line[0].form, [(each.form.group_size, Estimate.of([measure(each)])) for each in line]
        )
        for line in lines.values()
    ]
    return Panel("", series)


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
    singly = [
        (signers, INDIVIDUAL, each.singly, 1.0)
        for signers, each in {c.signers: c for c in own}.items()
    ]
    rows: list[list[Cell]] = [
        [form.label, signers, form.group_size, *map(round, counts), gain]
        for signers, form, counts, gain in [
            *singly,
            *((c.signers, c.form, c.mean, c.gain) for c in own),
        ]
    ]
    columns = ["form", "signers", "group_size", *Operations._fields, "gain"]
    caption = f"For one group. gain is over individual verification. {METHOD}"
    return Table(
        f"operations-{algorithm}", f"Operations of {Form(algorithm).title}", caption, columns, rows
    )


def _samples(counted: list[Counted]) -> Table:
    def rows() -> Iterator[list[Cell]]:
        for signers, form, groups, _ in counted:
            for number, counts in enumerate(groups, 1):
                yield [form.label, signers, form.group_size, number, *counts]

    columns = ["form", "signers", "group_size", "group", *Operations._fields]
    return Table(
        "operations-samples", "Samples", "Every group.", columns, [*rows()], is_data_only=True
    )
