"""The tables of the `nodes` experiment. All times are in milliseconds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from operator import attrgetter
from typing import TypeAlias

from sigfleet.experiments.paper.like_for_like import TOO_LARGE
from sigfleet.experiments.reporting.findings import Cell, Table
from sigfleet.experiments.trials.estimate import MICROSECONDS, MILLISECONDS, Estimate
from sigfleet.experiments.trials.forms import LANES, Form
from sigfleet.experiments.trials.traffic import Workload
from sigfleet.experiments.trials.trial import Sample

# A form, a batch size and a number of nodes.
CaseKey: TypeAlias = tuple[Form, int, int]


@dataclass(frozen=True)
class NodeSamples:
    """Every timed run of the experiment, and the tables that are made of them."""

    # A case that is too large for its form is absent.
    samples: Mapping[CaseKey, list[Sample]]
    # The numbers of nodes; the last is the whole cluster, and the default in the methods below.
    counts: Sequence[int]
    # Individual verification.
    serial: Form

    def runs(self, form: Form, size: int, count: int | None = None) -> list[Sample]:
        return self.samples.get((form, size, count or self.counts[-1]), [])

    def wall(self, form: Form, size: int, count: int | None = None) -> Estimate | None:
        runs = self.runs(form, size, count)
        return _ms(runs, attrgetter("wall")) if runs else None

    def compute(self, form: Form, size: int, count: int | None = None) -> Estimate | None:
        runs = self.runs(form, size, count)
        return _ms(runs, attrgetter("longest_cpu")) if runs else None

    def by_node(self, form: Form, sizes: Sequence[int]) -> Table:
        nodes = self.counts[-1]
        rows: list[list[Cell]] = []
        for size in sizes:
            cells: list[Cell] = [*[TOO_LARGE] * nodes, *[None] * 5]
            if runs := self.runs(form, size):
                whole, busy = _ms(runs, attrgetter("wall")), _node_times(runs)
                cells = [
                    *(whole.median, *busy, *[None] * (nodes - 1 - len(busy))),
                    *(whole.spread, _per_worker(runs[0]), _groups_of(form, runs[0])),
                    *(runs[0].groups, max(run.fallbacks for run in runs)),
                ]
            fell_back = _names(_fell_back(runs))
            rows.append(
                [size, self._serial_ms(size), *cells, form.label, form.arithmetic, fell_back]
            )
        columns = ["batch_size", "individual", *(f"N{node}" for node in range(1, nodes + 1))]
        details = ["N1_spread_pct", "per_worker", "group_sizes", "groups", "fallbacks", "form"]
        caption = (
            "Wall ms. individual: one thread verifies the whole batch, a signature at a time. N1: "
            "the master, from scatter to gather. The others: a worker verifying its share, or "
            f"empty if it got none. {_grouping_note(form)}"
        )
        if any(_fell_back(self.runs(form, size)) for size in sizes):
            caption += " Bad signatures made some fall back: the CSV file says which."
        return Table(
            f"nodes-{form.file_stem}",
            f"{_heading(form)}: the time of each node",
            caption,
            [*columns, *details, "arithmetic", "fell_back"],
            rows,
            printed=columns,
        )

    def fallback(
        self, clean: "NodeSamples", forms: Sequence[Form], workloads: Mapping[int, Workload]
    ) -> Table:
        """These samples have bad signatures, and `clean` has the same batches without them."""
        rows: list[list[Cell]] = []
        for form, (size, workload) in product(forms, workloads.items()):
            cells: list[Cell] = [TOO_LARGE, None, None, None, None]
            if runs := self.runs(form, size):
                cells = ["none", None, None, None, _ms(runs, attrgetter("wall")).median]
            if ranks := _fell_back(runs):
                after, before = _node_times(runs), _node_times(clean.runs(form, size))
                last = max(ranks, key=lambda rank: after[rank - 1]) - 1
                cells[:4] = _names(ranks), before[last], after[last], after[last] - before[last]
            rows.append(
                [form.label, size, workload.truth.count(False), *cells, self._serial_ms(size)]
            )
        return Table(
            "nodes-fallback",
            "The fallback: which node verifies its share again, and what that costs",
            "Wall ms. A node whose equation fails verifies that share singly, and the others are "
            "not affected; a share of one has no equation to fail. The slowest such node is timed "
            "with all valid and with the bad signatures, beside serial verification of the batch.",
            [
                *("form", "batch_size", "bad", "fell_back", "all_valid", "with_bad"),
                *("fallback_cost", "N1", "individual"),
            ],
            rows,
        )

    def by_count(self, form: Form, sizes: Sequence[int]) -> Table:
        nodes = self.counts[-1]
        rows: list[list[Cell]] = []
        for size in sizes:
            times = [_cell(self.wall(form, size, count)) for count in self.counts]
            rows.append([size, self._serial_ms(size), *times, *self._gains(form, size, nodes)])
        columns = ["batch_size", "individual", *(f"k={k}" for k in self.counts)]
        return Table(
            f"nodes-{form.file_stem}-with-k",
            f"{_heading(form)}: the time with k nodes",
            "Wall ms. One node verifies alone; k nodes are a master and k - 1 workers. "
            + _grouping_note(form),
            [*columns, "speed_up", "efficiency"],
            rows,
            printed=columns,
        )

    def scaling(self, sizes: Mapping[Form, Sequence[int]]) -> Table:
        rows: list[list[Cell]] = []
        for form, own_sizes in sizes.items():
            for size, count in product(own_sizes, self.counts):
                if wall := self.wall(form, size, count):
                    times = wall.median, wall.spread, _cell(self.compute(form, size, count))
                    gains = self._gains(form, size, count)
                    rows.append([form.label, size, count, *times, *gains, form.arithmetic])
        return Table(
            "nodes-scaling",
            "Speed-up and efficiency for every number of nodes",
            "The times with k nodes again, each with its spread, speed-up and efficiency.",
            [
                *("form", "batch_size", "nodes", "wall_ms", "spread_pct", "compute_ms"),
                *("speed_up", "efficiency", "arithmetic"),
            ],
            rows,
            is_data_only=True,
        )

    def side_by_side(self, forms: Sequence[Form], sizes: Sequence[int]) -> Table:
        def cost(form: Form, size: int) -> Cell:
            seconds = [sum(share.cpu for share in run.shares) for run in self.runs(form, size)]
            return Estimate.of(seconds, MICROSECONDS / size).median if seconds else TOO_LARGE

        rows: list[list[Cell]] = [
            [_per_worker(self.runs(forms[0], size)[0]), size, *(cost(form, size) for form in forms)]
            for size in sizes
        ]
        columns = ["per_worker", "batch_size", *(form.label for form in forms)]
        return Table(
            "nodes-side-by-side",
            "Like against like, by signatures per worker",
            "Workers' CPU µs a signature.",
            columns,
            rows,
            printed=[name for name in columns if name != LANES.label],
        )

    def compute_and_waiting(self, sizes: Mapping[Form, Sequence[int]]) -> Table:
        parts: list[Callable[[Sample], float]] = [
            attrgetter("longest_cpu"),
            lambda run: max(share.kernel_cpu for share in run.shares),
            lambda run: run.wall - run.longest_cpu,
            attrgetter("master_cpu"),
        ]
        rows: list[list[Cell]] = []
        for form, own_sizes in sizes.items():
            for size in own_sizes:
                if wall := self.wall(form, size):
                    times = [_ms(self.runs(form, size), part).median for part in parts]
                    rows.append(
                        [form.label, size, wall.median, wall.spread, *times, form.arithmetic]
                    )
        return Table(
            "nodes-waiting",
            "Compute against waiting",
            "compute: the CPU time of the busiest thread, of which kernel is verification without "
            "parsing or hashing. waiting: the rest of N1, spent on messages, polling "
            "sleeps and waiting for a core. Each is a median, so they need not add up exactly.",
            [
                *("form", "batch_size", "N1_ms", "N1_spread_pct", "compute_ms", "kernel_ms"),
                *("waiting_ms", "master_cpu_ms", "arithmetic"),
            ],
            rows,
        )

    def _serial_ms(self, size: int) -> Cell:
        return _cell(self.wall(self.serial, size, 1))

    def _gains(self, form: Form, size: int, count: int) -> list[Cell]:
        """Speed-up over one node, and efficiency."""
        one, many = self.wall(form, size, 1), self.wall(form, size, count)
        if not (one and many):
            return [None, None]
        return [one.median / many.median, one.median / many.median / count]


def _ms(runs: list[Sample], seconds: Callable[[Sample], float]) -> Estimate:
    return Estimate.of(map(seconds, runs), MILLISECONDS)


def _cell(time: Estimate | None) -> Cell:
    return time.median if time else TOO_LARGE


def _node_times(runs: list[Sample]) -> list[float]:
    """The median wall time of each worker that got a share."""
    by_node = zip(*(run.nodes for run in runs), strict=True)
    return [Estimate.of((each.wall for each in node), MILLISECONDS).median for node in by_node]


def _fell_back(runs: list[Sample]) -> list[int]:
    return sorted({share.rank for run in runs for share in run.shares if share.fallbacks})


def _names(ranks: list[int]) -> str:
    return " ".join(f"N{rank + 1}" for rank in ranks)


def _heading(form: Form) -> str:
    return f"{form.label}, tuned" if form.arithmetic == "tuned" else form.label


def _grouping_note(form: Form) -> str:
    if form.is_one_equation:
        return f"A share is one equation of up to {form.group_size}, on individual's arithmetic."
    sentences = []
    if form.group_size > 1:
        sentences.append(f"Shares are cut into groups of {form.group_size}.")
    if form.arithmetic == "tuned":
        sentences.append("It has vectors and tables, which individual lacks.")
    return " ".join(sentences)


def _per_worker(run: Sample) -> str:
    """How many records each busy worker got, such as "10 or 11"."""
    return " or ".join(map(str, sorted({node.records for node in run.nodes})))


def _groups_of(form: Form, run: Sample) -> str:
    sizes = {min(share.records, form.group_size) for share in run.shares}
    sizes |= {share.records % form.group_size for share in run.shares} - {0}
    return "; ".join(map(str, sorted(sizes, reverse=True)))
