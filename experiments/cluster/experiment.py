"""`experiment cluster`: time and speed-up on any number of nodes and cores."""

import statistics
from collections.abc import Sequence
from itertools import product, takewhile

from sigfleet.cluster.world import MIN_SLEEP
from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from sigfleet.experiments.cluster.model import Costs, Hardware, Simulation, shares_each, time_alone
from sigfleet.experiments.reporting.findings import Cell, Figure, Findings, Panel, Table
from sigfleet.experiments.trials.estimate import MICROSECONDS, MILLISECONDS, Estimate
from sigfleet.experiments.trials.forms import LANES, Form
from sigfleet.experiments.trials.lab import Case, Lab
from sigfleet.experiments.trials.options import Options
from sigfleet.experiments.trials.traffic import Traffic
from sigfleet.experiments.trials.trial import Trial

_SHARES = [1, 16, 64, 256, 1024, 4096, DEFAULT_BATCH_SIZE]
_CHECKED, _QUICK_CHECKED = [64, 512, 4096, 32_768, 131_072], [512, 4096, 32_768]
_PREDICTED = [1 << power for power in range(6, 21)]
_READINGS = 4096
# By whether records pass through the master.
_MODES = {True: Form("scattered by the master"), False: Form("read by the workers")}


def run(lab: Lab) -> Findings:
    options = lab.options
    traffic = lab.traffic(options.signers, _READINGS)
    lab.load(traffic.keyring, key_tables=True)
    for workers in (0, options.ranks - 1):
        lab.build_tables(traffic.whole, workers)
    costs, measured = _measure(lab, traffic)
    check, check_figure, accuracy = _check(lab, costs, measured)

    sizes = list(options.batch_sizes or _PREDICTED)
    counts = sorted(
        {
            *(1 << n for n in range(1, options.nodes.bit_length())),
            min(3, options.nodes),
            options.nodes,
        }
    )
    plan = [*product(_MODES, sizes, [options.nodes]), *product(_MODES, sizes[-1:], counts[:-1])]
    seconds = {}
    with lab.progress("simulating", len(plan)) as advance:
        for is_scattered, size, nodes in plan:
            simulation = Simulation(costs, _cluster_of(options, nodes), is_scattered=is_scattered)
            seconds[_MODES[is_scattered], size, nodes] = simulation.seconds_for(size)
            advance(1)
    alone = {size: time_alone(costs, size, options.cores) for size in sizes}
    gains = {(mode, size, k): alone[size] / each for (mode, size, k), each in seconds.items()}

    cluster = (
        f"{options.nodes} nodes of {options.cores} cores, on a link of "
        f"{options.link_gbits:g} Gbit/s and {options.latency_us:g} µs"
    )
    pays = " ".join(
        _when_it_pays(mode, [(size, gains[mode, size, options.nodes]) for size in sizes])
        for mode in _MODES.values()
    )
    rows: list[list[Cell]] = [
        [
            mode.label,
            nodes,
            size,
            alone[size] * MILLISECONDS,
            each * MILLISECONDS,
            gains[mode, size, nodes],
        ]
        for (mode, size, nodes), each in seconds.items()
    ]
    columns = ["records", "nodes", "batch_size", "one_node_ms", "cluster_ms", "speed_up"]
    caption = f"Simulated. Speed-up is over one such node. {pays} {accuracy}"
    by_size = Panel.of(
        f"{options.nodes} nodes",
        _MODES.values(),
        sizes,
        lambda m, n: Estimate.of([gains[m, n, options.nodes]]),
    )
    by_nodes = Panel.of(
        f"batch of {sizes[-1]}",
        _MODES.values(),
        counts,
        lambda m, k: Estimate.of([gains[m, sizes[-1], k]]),
    )
    figures = [
        Figure(
            f"cluster-by-{name}",
            f"Predicted speed-up by {x}",
            f"Simulated: {cluster}. A cluster pays above the line.",
            x,
            "speed-up over one node",
            [[panel]],
            level=1,
        )
        for name, x, panel in [("size", "batch size", by_size), ("nodes", "nodes", by_nodes)]
    ]
    notes = [
        f"A master and its workers verify one batch of {options.curve} signatures by lanes. The "
        "real scheduler deals it out in simulated time, a share to each thread. Work takes the "
        "time that it took here, threads take turns at their machine's cores, and the master's "
        "link carries one message at a time in each direction.",
        f"{pays} When workers read for themselves, as verify has them do on a shared file system, "
        "the disks are taken to keep up. Only scattering is checked against real runs.",
        accuracy,
    ]
    tables = [
        Table("cluster-predicted", f"Predicted for {cluster}", caption, columns, rows),
        check,
        _costs_table(costs),
    ]
    return Findings("cluster", f"Cluster: {cluster}", notes, [*figures, check_figure], tables)


def _cluster_of(options: Options, nodes: int) -> Hardware:
    names = list(map(str, range(nodes)))
    return Hardware(names, dict.fromkeys(names, options.cores), options.cores, *_link(options))


def _link(options: Options) -> tuple[float, float]:
    return options.link_gbits * 1e9 / 8, options.latency_us / MICROSECONDS


def _measure(lab: Lab, traffic: Traffic) -> tuple[Costs, dict[tuple[int, int], Estimate]]:
    """The costs, and the seconds of other runs to check them by, by workers and batch size."""
    options, largest = lab.options, _SHARES[-1]
    cores, most = len(lab.ranks[0].cores), options.ranks - 1
    sizes = _QUICK_CHECKED if options.is_quick else _CHECKED
    checked = list(product(sorted({1, min(2, most), most}), sizes))
    cases = {
        **{("alone", 0, n): Case(LANES, traffic.first(n), workers=0) for n in _SHARES},
        ("crowded", 0, 0): Case(LANES, traffic.first(largest * cores), 0, shares_each=cores),
        **{("sent", 1, n): Case(LANES, traffic.first(n)) for n in (1, largest)},
        ("dealt", most, 0): Case(LANES, traffic.first(2 * most), most, shares_each=2),
        **{
            ("checked", workers, n): Case(
                LANES, traffic.first(n), workers, shares_each(n, workers, options.threads)
            )
            for workers, n in checked
        },
    }
    samples = lab.measure("costs and real runs", cases)

    median = statistics.median
    verifying = [(n, median(run.longest_cpu for run in samples["alone", 0, n])) for n in _SHARES]
    tiny, large = (median(run.master_cpu for run in samples["sent", 1, n]) for n in (1, largest))
    round_trip = median(run.wall - run.shares[0].wall for run in samples["sent", 1, 1])
    further_task = (median(run.master_cpu for run in samples["dealt", most, 0]) - tiny) / (
        2 * most - 1
    )
    # A round trip is four ends of messages, two half sleeps, and the worker's hand-over.
    message = max(0, min(further_task / 2, round_trip / 4))
    batch = traffic.whole.batch
    verdicts, _ = lab.cluster.run(Trial(0), batch)
    costs = Costs(
        verifying,
        crowding=max(1, median(run.wall for run in samples["crowded", 0, 0]) / verifying[-1][1]),
        message=message,
        copy=max(0, large - tiny) / largest / 2,
        hand_over=max(0, round_trip - 4 * message - MIN_SLEEP),
        record_bytes=(len(batch.data) + len(batch.spans)) / batch.records,
        verdict_bytes=len(verdicts.to_bytes()) / batch.records,
    )
    return costs, {
        key: Estimate.of(run.wall for run in samples["checked", *key]) for key in checked
    }


def _check(
    lab: Lab, costs: Costs, measured: dict[tuple[int, int], Estimate]
) -> tuple[Table, Figure, str]:
    """Simulates the ranks at hand, with the cores that they share."""
    ranks = lab.ranks
    machines = [each.machine for each in ranks]
    cores = {
        m: len({c for each in ranks if each.machine == m for c in each.cores}) for m in machines
    }
    predicted = {}
    for workers, size in measured:
        hardware = Hardware(
            machines[: workers + 1], cores, lab.options.threads, *_link(lab.options)
        )
        seconds = Simulation(costs, hardware, is_scattered=True).seconds_for(size)
        predicted[workers, size] = Estimate.of([seconds])
    errors = {
        key: 100 * (predicted[key].median / time.median - 1) for key, time in measured.items()
    }

    (workers, size), worst = max(errors.items(), key=lambda pair: abs(pair[1]))
    accuracy = (
        f"On {len(errors)} real runs here, the model's median error is "
        f"{statistics.median(map(abs, errors.values())):.0f}%, and its largest {worst:+.0f}% "
        f"({size:,} records, workers: {workers})."
    )
    rows: list[list[Cell]] = [
        [
            *key,
            time.median * MILLISECONDS,
            time.spread,
            predicted[key].median * MILLISECONDS,
            errors[key],
        ]
        for key, time in measured.items()
    ]
    columns = ["workers", "batch_size", "measured_ms", "spread_pct", "predicted_ms", "error_pct"]
    caption = (
        f"Scatter to gather, on the ranks at hand. No cost was taken from these runs. {accuracy}"
    )
    forms = {Form(f"{workers} worker{'s' * (workers > 1)}"): workers for workers, _ in measured}
    sizes = sorted({size for _, size in measured})

    def panel(title: str, times: dict[tuple[int, int], Estimate]) -> Panel:
        return Panel.of(
            title, forms, sizes, lambda form, n: times[forms[form], n].times(MILLISECONDS)
        )

    panels, title = (
        [panel("measured", measured), panel("predicted", predicted)],
        "The model against real runs",
    )
    figure = Figure("cluster-check", title, caption, "batch size", "wall ms", [panels])
    return Table("cluster-check", title, caption, columns, rows), figure, accuracy


def _when_it_pays(mode: Form, gains: Sequence[tuple[int, float]]) -> str:
    paying = list(takewhile(lambda pair: pair[1] > 1, reversed(gains)))
    when = (
        f"from a batch of {paying[-1][0]:,}"
        if paying
        else f"at no batch size up to {gains[-1][0]:,}"
    )
    return f"With records {mode.label}, the cluster pays {when}."


def _costs_table(costs: Costs) -> Table:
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
