"""`experiment cluster`: time and speed-up on any number of nodes and cores."""

from collections.abc import Sequence
from itertools import product, takewhile

from sigfleet.experiments.cluster import calibration
from sigfleet.experiments.cluster.model import Costs, Hardware, Simulation, time_alone
from sigfleet.experiments.reporting.findings import Cell, Figure, Findings, Panel, Table
from sigfleet.experiments.trials.estimate import MILLISECONDS, Estimate
from sigfleet.experiments.trials.lab import Lab

_SIZES = [1 << power for power in range(6, 21)]
_SCATTERED = "scattered by the master"
_MODES = _SCATTERED, "read by the workers"


def run(lab: Lab) -> Findings:
    options = lab.options
    costs, real_runs = calibration.measure(lab)
    check = calibration.check(lab, costs, real_runs)

    sizes = list(options.batch_sizes or _SIZES)
    doublings = (1 << power for power in range(1, options.nodes.bit_length()))
    counts = sorted({*doublings, min(3, options.nodes), options.nodes})
    plan = [*product(_MODES, sizes, [options.nodes]), *product(_MODES, sizes[-1:], counts[:-1])]
    seconds = _predict(lab, costs, plan)
    alone = {size: time_alone(costs, size, options.cores) for size in sizes}
    gains = {(mode, size, k): alone[size] / each for (mode, size, k), each in seconds.items()}

    cluster = (
        f"{options.nodes} nodes of {options.cores} cores, on a link of "
        f"{options.link_gbits:g} Gbit/s and {options.latency_us:g} µs"
    )
    pays = " ".join(
        _when_it_pays(mode, [(size, gains[mode, size, options.nodes]) for size in sizes])
        for mode in _MODES
    )
    rows: list[list[Cell]] = []
    for (mode, size, nodes), each in seconds.items():
        times = alone[size] * MILLISECONDS, each * MILLISECONDS
        rows.append([mode, nodes, size, *times, gains[mode, size, nodes]])
    columns = ["records", "nodes", "batch_size", "one_node_ms", "cluster_ms", "speed_up"]
    caption = f"Simulated. Speed-up is over one such node. {pays} {check.accuracy}"
    by_size = Panel.of(
        f"{options.nodes} nodes",
        _MODES,
        sizes,
        lambda mode, size: Estimate.exact(gains[mode, size, options.nodes]),
    )
    by_nodes = Panel.of(
        f"batch of {sizes[-1]}",
        _MODES,
        counts,
        lambda mode, nodes: Estimate.exact(gains[mode, sizes[-1], nodes]),
    )
    figures = [
        _figure("cluster-by-size", "batch size", by_size, cluster),
        _figure("cluster-by-nodes", "nodes", by_nodes, cluster),
        check.figure,
    ]
    notes = [
        f"A master and its workers verify one batch of {options.curve} signatures by lanes. The "
        "real scheduler deals it out in simulated time, a share to each thread. Work takes the "
        "time that it took here, threads take turns at their machine's cores, and the master's "
        "link carries one message at a time in each direction.",
        f"{pays} When workers read for themselves, as verify has them do on a shared file system, "
        "the disks are taken to keep up. Only scattering is checked against real runs.",
        check.accuracy,
    ]
    tables = [
        Table("cluster-predicted", f"Predicted for {cluster}", caption, columns, rows),
        check.table,
        calibration.costs_table(costs),
    ]
    return Findings("cluster", f"Cluster: {cluster}", notes, figures, tables)


def _predict(
    lab: Lab, costs: Costs, plan: Sequence[tuple[str, int, int]]
) -> dict[tuple[str, int, int], float]:
    """The simulated seconds for each mode, batch size and number of nodes."""
    cores, seconds = lab.options.cores, {}
    with lab.progress("simulating", len(plan)) as advance:
        for mode, size, nodes in plan:
            machines = list(map(str, range(nodes)))
            link = calibration.link_of(lab.options)
            hardware = Hardware(machines, dict.fromkeys(machines, cores), cores, *link)
            simulation = Simulation(costs, hardware, is_scattered=mode == _SCATTERED)
            seconds[mode, size, nodes] = simulation.seconds_for(size)
            advance(1)
    return seconds


def _figure(name: str, x_label: str, panel: Panel, cluster: str) -> Figure:
    title = f"Predicted speed-up by {x_label}"
    caption = f"Simulated: {cluster}. A cluster pays above the line."
    return Figure(name, title, caption, x_label, "speed-up over one node", [[panel]], level=1)


def _when_it_pays(mode: str, gains: Sequence[tuple[int, float]]) -> str:
    paying = list(takewhile(lambda pair: pair[1] > 1, reversed(gains)))
    when = (
        f"from a batch of {paying[-1][0]:,}"
        if paying
        else f"at no batch size up to {gains[-1][0]:,}"
    )
    return f"With records {mode}, the cluster pays {when}."
