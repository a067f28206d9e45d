"""The tables of the `nodes` experiment. All times are in milliseconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from sigfleet.experiments.reporting.findings import Cell, Table
from sigfleet.experiments.trials.estimate import MICROSECONDS, MILLISECONDS, Estimate
from sigfleet.experiments.trials.forms import INDIVIDUAL, Form
from sigfleet.experiments.trials.trial import Sample


@dataclass(frozen=True)
class NodeSamples:
    """Every timed run of the experiment, and the tables that are made of them."""

    # By form, batch size and number of nodes.
    samples: Mapping[tuple[Form, int, int], list[Sample]]
    sizes: Sequence[int]
    # The numbers of nodes; the last is the whole cluster, and the default in the methods below.
    counts: Sequence[int]

    def runs(self, form: Form, size: int, count: int | None = None) -> list[Sample]:
        return self.samples[form, size, count or self.counts[-1]]

    def wall(self, form: Form, size: int, count: int | None = None) -> Estimate:
        return Estimate.of((run.wall for run in self.runs(form, size, count)), MILLISECONDS)

    def compute(self, form: Form, size: int, count: int | None = None) -> Estimate:
        return Estimate.of(map(_longest_cpu, self.runs(form, size, count)), MILLISECONDS)

    def by_node(self, form: Form) -> Table:
        nodes = self.counts[-1]
        rows: list[list[Cell]] = []
        for size in self.sizes:
            runs, whole = self.runs(form, size), self.wall(form, size)
            busy = [
                Estimate.of((share.wall for share in shares), MILLISECONDS).median
                for shares in zip(*(run.shares for run in runs), strict=True)
            ]
            idle = [0.0] * (nodes - 1 - len(busy))
            rows.append(
                [
                    *(size, self.wall(INDIVIDUAL, size, 1).median, whole.median, *busy, *idle),
                    *(whole.spread, _per_worker(runs[0]), _groups_of(form, runs[0])),
                    *(runs[0].groups, max(run.fallbacks for run in runs), form.label),
                ]
            )
        return Table(
            f"nodes-{form.algorithm}{'-published-unsound' * form.is_unsound}",
            f"{form.label}: the time of each node",
            "Wall ms. individual: one node verifies the whole batch, a signature at a time. N1: "
            "the master, from splitting the batch to joining the verdicts. The others: a worker "
            "verifying its share, or 0 if it got none. group_sizes: those that the shares were "
            f"cut into, at most {form.group_size}.",
            [
                *("batch_size", "individual", *(f"N{node}" for node in range(1, nodes + 1))),
                *("N1_spread_pct", "per_worker", "group_sizes", "groups", "fallbacks", "form"),
            ],
            rows,
        )

    def by_count(self, form: Form) -> Table:
        nodes = self.counts[-1]
        rows: list[list[Cell]] = []
        for size in self.sizes:
            times = [self.wall(form, size, count).median for count in self.counts]
            speed_up = times[0] / times[-1]
            individual = self.wall(INDIVIDUAL, size, 1).median
            rows.append([size, individual, *times, speed_up, speed_up / nodes])
        with_k = [f"k={k}" for k in self.counts]
        return Table(
            f"nodes-{form.algorithm}-with-k",
            f"{form.label}: the time with k nodes",
            "Wall ms. One node verifies alone; k nodes are a master and k - 1 workers. Speed-up is "
            f"that of {nodes} nodes over one, and efficiency is speed-up over {nodes}.",
            ["batch_size", "individual", *with_k, "speed_up", "efficiency"],
            rows,
        )

    def scaling(self, forms: Sequence[Form]) -> Table:
        rows: list[list[Cell]] = []
        for form, size, count in product(forms, self.sizes, self.counts):
            wall, compute = self.wall(form, size, count), self.compute(form, size, count)
            speed_up = self.wall(form, size, 1).median / wall.median
            times = [wall.median, wall.spread, compute.median]
            rows.append([form.label, size, count, *times, speed_up, speed_up / count])
        return Table(
            "nodes-scaling",
            "Speed-up and efficiency for every number of nodes",
            "The times with k nodes again, each with its spread, speed-up and efficiency.",
            [
                *("form", "batch_size", "nodes", "wall_ms", "spread_pct", "compute_ms"),
                *("speed_up", "efficiency"),
            ],
            rows,
            is_data_only=True,
        )

    def side_by_side(self, forms: Sequence[Form]) -> Table:
        def cost(form: Form, size: int) -> float:
            seconds = (sum(share.cpu for share in run.shares) for run in self.runs(form, size))
            return Estimate.of(seconds, MICROSECONDS / size).median

        rows: list[list[Cell]] = [
            [_per_worker(self.runs(forms[0], size)[0]), size, *(cost(form, size) for form in forms)]
            for size in self.sizes
        ]
        largest = ", ".join(f"{f.label} {f.group_size}" for f in forms if f.group_size > 1)
        return Table(
            "nodes-side-by-side",
            "The algorithms side by side, by signatures per worker",
            f"Workers' CPU µs a signature. Largest groups: {largest or 'none'}.",
            ["per_worker", "batch_size", *(form.label for form in forms)],
            rows,
        )

    def compute_and_waiting(self, forms: Sequence[Form]) -> Table:
        rows: list[list[Cell]] = []
        for form in forms:
            for size in self.sizes:
                runs, wall = self.runs(form, size), self.wall(form, size)
                parts = [
                    map(_longest_cpu, runs),
                    (max(share.kernel_cpu for share in run.shares) for run in runs),
                    (run.wall - _longest_cpu(run) for run in runs),
                    (run.master_cpu for run in runs),
                ]
                medians = [Estimate.of(part, MILLISECONDS).median for part in parts]
                rows.append([form.label, size, wall.median, wall.spread, *medians])
        return Table(
            "nodes-waiting",
            "Compute against waiting",
            "compute: the CPU time of the busiest worker, of which kernel is verification without "
            "parsing or hashing. waiting: the rest of N1, spent on messages, polling "
            "sleeps and waiting for a core. Each is a median, so they need not add up exactly.",
            [
                *("form", "batch_size", "N1_ms", "N1_spread_pct", "compute_ms", "kernel_ms"),
                *("waiting_ms", "master_cpu_ms"),
            ],
            rows,
        )


def _longest_cpu(run: Sample) -> float:
    return max(share.cpu for share in run.shares)


def _per_worker(run: Sample) -> str:
    """The sizes of the shares, idle workers aside."""
    return " or ".join(map(str, sorted({share.records for share in run.shares})))


def _groups_of(form: Form, run: Sample) -> str:
    sizes = {min(share.records, form.group_size) for share in run.shares}
    sizes |= {share.records % form.group_size for share in run.shares} - {0}
    return "; ".join(map(str, sorted(sizes, reverse=True)))
