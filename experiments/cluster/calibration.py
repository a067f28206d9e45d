"""Measures the costs that the model needs, and checks the model against real runs."""

from itertools import product
from statistics import median
from typing import NamedTuple, TypeAlias

from sigfleet.cluster.world import MIN_SLEEP
from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from sigfleet.experiments.cluster.model import Costs, Hardware, Simulation, shares_each
from sigfleet.experiments.reporting.findings import Cell, Figure, Panel, Table
from sigfleet.experiments.trials.estimate import MICROSECONDS, MILLISECONDS, Estimate
from sigfleet.experiments.trials.forms import LANES
from sigfleet.experiments.trials.lab import Case, Lab
from sigfleet.experiments.trials.options import Options
from sigfleet.experiments.trials.trial import Trial, cores_by_machine

_SHARE_SIZES = [1, 16, 64, 256, 1024, 4096, DEFAULT_BATCH_SIZE]
_CHECKED_SIZES, _QUICK_CHECKED_SIZES = [64, 512, 4096, 32_768, 131_072], [512, 4096, 32_768]
_READINGS = 4096

# Seconds from scatter to gather, by number of workers and batch size.
WallTimes: TypeAlias = dict[tuple[int, int], Estimate]


class Check(NamedTuple):
    """The model's predictions beside real runs."""

    table: Table
    figure: Figure
    # A sentence that states the model's error.
    accuracy: str


def link_of(options: Options) -> tuple[float, float]:
    """Bytes a second, and the latency in seconds."""
    return options.link_gbits * 1e9 / 8, options.latency_us / MICROSECONDS


def measure(lab: Lab) -> tuple[Costs, WallTimes]:
    """The costs, and the times of other runs to check them by. All share their rounds."""
    options, largest = lab.options, _SHARE_SIZES[-1]
    all_workers = options.ranks - 1
    traffic = lab.traffic(options.signers, _READINGS)
    lab.load(traffic.keyring, key_tables=True)
    for workers in (0, all_workers):
        lab.build_tables(traffic.whole, workers)

    def case(records: int, workers: int, shares: int = 1) -> Case:
        return Case(LANES, traffic.first(records), workers, shares)

    cores = len(lab.ranks[0].cores)
    sizes = _QUICK_CHECKED_SIZES if options.is_quick else _CHECKED_SIZES
    checked = list(product(sorted({1, min(2, all_workers), all_workers}), sizes))
    cases: dict[object, Case] = {
        **{("no messages", n): case(n, workers=0) for n in _SHARE_SIZES},
        "all cores busy": case(largest * cores, workers=0, shares=cores),
        "tiny task": case(1, workers=1),
        "large task": case(largest, workers=1),
        "many tiny tasks": case(2 * all_workers, all_workers, shares=2),
        **{(k, n): case(n, k, shares_each(n, k, options.threads)) for k, n in checked},
    }
    samples = lab.measure("costs and real runs", cases)

    def master_cpu(name: str) -> float:
        return median(run.master_cpu for run in samples[name])

    verifying = [
        (n, median(run.longest_cpu for run in samples["no messages", n])) for n in _SHARE_SIZES
    ]
    crowded = median(run.wall for run in samples["all cores busy"])
    round_trip = median(run.wall - run.shares[0].wall for run in samples["tiny task"])
    further_task = (master_cpu("many tiny tasks") - master_cpu("tiny task")) / (2 * all_workers - 1)
    # A round trip is four ends of messages, two half sleeps, and the worker's hand-over.
    message = max(0, min(further_task / 2, round_trip / 4))
    batch = traffic.whole.batch
    verdicts, _ = lab.cluster.run(Trial(0), batch)
    costs = Costs(
        verifying,
        crowding=max(1, crowded / verifying[-1][1]),
        message=message,
        copy=max(0, master_cpu("large task") - master_cpu("tiny task")) / largest / 2,
        hand_over=max(0, round_trip - 4 * message - MIN_SLEEP),
        record_bytes=(len(batch.data) + len(batch.spans)) / batch.records,
        verdict_bytes=len(verdicts.to_bytes()) / batch.records,
    )
    return costs, {key: Estimate.of(run.wall for run in samples[key]) for key in checked}


def check(lab: Lab, costs: Costs, measured: WallTimes) -> Check:
    """Simulates the ranks at hand, with the cores that they share."""
    machines, cores = [each.machine for each in lab.ranks], cores_by_machine(lab.ranks)
    threads, link = lab.options.threads, link_of(lab.options)
    predicted: WallTimes = {}
    errors = {}
    rows: list[list[Cell]] = []
    for (workers, size), time in measured.items():
        hardware = Hardware(machines[: workers + 1], cores, threads, *link)
        seconds = Simulation(costs, hardware, is_scattered=True).seconds_for(size)
        predicted[workers, size] = Estimate.exact(seconds)
        errors[workers, size] = error = 100 * (seconds / time.median - 1)
        times = time.median * MILLISECONDS, time.spread, seconds * MILLISECONDS
        rows.append([workers, size, *times, error])

    (workers, size), worst = max(errors.items(), key=lambda pair: abs(pair[1]))
    accuracy = (
        f"On {len(errors)} real runs here, the model's median error is "
        f"{median(map(abs, errors.values())):.0f}%, and its largest {worst:+.0f}% "
        f"({size:,} records, workers: {workers})."
    )
    name, title = "cluster-check", "The model against real runs"
    caption = (
        f"Scatter to gather, on the ranks at hand. No cost was taken from these runs. {accuracy}"
    )
    columns = ["workers", "batch_size", "measured_ms", "spread_pct", "predicted_ms", "error_pct"]
    panels = [_panel("measured", measured), _panel("predicted", predicted)]
    figure = Figure(name, title, caption, "batch size", "wall ms", [panels])
    return Check(Table(name, title, caption, columns, rows), figure, accuracy)


def costs_table(costs: Costs) -> Table:
    rows: list[list[Cell]] = [
        [f"verifying a share of {n}", each * MICROSECONDS, "CPU µs"] for n, each in costs.verifying
    ]
    rows += [
        ["the same with all cores busy", costs.crowding, "times as long"],
        ["sending or receiving a message", costs.message * MICROSECONDS, "CPU µs"],
        ["the same, for each record", costs.copy * MICROSECONDS, "CPU µs"],
        ["a worker's hand-over of a task", costs.hand_over * MICROSECONDS, "CPU µs"],
        ["a record", costs.record_bytes, "bytes"],
        ["a verdict", costs.verdict_bytes, "bytes"],
    ]
    return Table(
        "cluster-costs", "The model's costs", "Measured here.", ["of", "cost", "unit"], rows
    )


def _panel(title: str, times: WallTimes) -> Panel:
    lines = {f"{workers} worker{'s' * (workers > 1)}": workers for workers, _ in times}
    sizes = sorted({size for _, size in times})
    return Panel.of(title, lines, sizes, lambda line, n: times[lines[line], n].scaled(MILLISECONDS))
