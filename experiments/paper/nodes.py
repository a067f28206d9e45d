"""The paper's Tables V to VII: a master scatters one batch to its workers.

The paper does not say what its columns N1 to N7 are, so both readings are measured: the time of
node k, and the time with k nodes.
"""

from functools import partial

from sigfleet.experiments.paper import published
from sigfleet.experiments.paper.nodes_tables import NodeSamples
from sigfleet.experiments.reporting.findings import Figure, Findings, Panel
from sigfleet.experiments.trials.estimate import MILLISECONDS, Estimate
from sigfleet.experiments.trials.forms import INDIVIDUAL, LANES, Form
from sigfleet.experiments.trials.lab import Case, Lab

_SIZES = [1 << power for power in range(1, 13)]
_QUICK_SIZES = _SIZES[:6]
# Up to here every number of nodes is tried; beyond it, only doublings and the whole cluster.
_NODES_OF_PAPER = 7


def run(lab: Lab) -> Findings:
    options = lab.options
    sizes = _QUICK_SIZES if options.is_quick else _SIZES
    counts = [
        count
        for count in range(1, options.ranks + 1)
        if count <= _NODES_OF_PAPER or count.bit_count() == 1 or count == options.ranks
    ]
    sound = options.sound_forms()
    scaled = [*sound, LANES]
    unsound = published.forms_beside(sound, options.group_size)

    traffic = lab.traffic(options.signers, _SIZES[-1])
    lab.load(traffic.keyring, key_tables=True)
    for workers in (0, options.ranks - 1):
        lab.build_tables(traffic.readings, workers)
    plan = [
        *((form, count) for form in scaled for count in counts),
        *((form, options.ranks) for form in [*unsound, INDIVIDUAL]),
        (INDIVIDUAL, 1),
    ]
    workloads = {size: traffic.first(size) for size in sizes}
    cases = {
        (form, size, count): Case(form, workloads[size], workers=count - 1)
        for size in sizes
        for form, count in plan
    }
    results = NodeSamples(lab.measure(f"{options.ranks} nodes", cases), sizes, counts)

    every = [INDIVIDUAL, LANES, *sound, *unsound]
    tables = [
        *(results.by_node(form) for form in scaled),
        *(results.by_count(form) for form in scaled),
        results.scaling(scaled),
        results.side_by_side(every),
        results.compute_and_waiting(every),
        *(results.by_node(form) for form in unsound),
        published.node_times(),
    ]
    title = f"Nodes: one batch on a master and {options.ranks - 1} workers"
    figures = _figures(results, every, scaled)
    return Findings("nodes", title, _notes(lab), figures, tables)


def _notes(lab: Lab) -> list[str]:
    return [
        f"The master splits a batch of valid {lab.options.curve} signatures (signers: "
        f"{lab.options.signers}) evenly among the workers, and gathers their verdicts. A worker "
        "cuts its share into groups, and verifies a remainder of one singly: so a batch no larger "
        "than the number of workers involves no batch equation at all.",
        "The master and the workers are those of verify. Every time here includes parsing and "
        "hashing, but not the writing of verdicts. Tables are warm, as in a long run. Individual "
        "verification uses no tables and no vector instructions, so a gain over it mixes theirs "
        "with that of batching. The fair baseline is lanes, which has both and no batch equation.",
        "Ranks poll for messages and sleep in between, for 0.1 ms or a tenth of the time waited so "
        "far. They are woken before each run, but on small batches these sleeps and the messages "
        "can outweigh the arithmetic; the table of compute and waiting separates the two.",
    ]


def _figures(results: NodeSamples, every: list[Form], scaled: list[Form]) -> list[Figure]:
    sizes, counts = results.sizes, results.counts

    def speed_up(size: int, form: Form, count: int) -> Estimate:
        alone = results.wall(form, size, 1).median / MILLISECONDS
        return Estimate.of(alone / run.wall for run in results.runs(form, size, count))

    times = [
        Panel.of("scatter to gather (N1, wall)", every, sizes, results.wall),
        Panel.of("busiest worker (CPU)", every, sizes, results.compute),
    ]
    speed_ups = [
        Panel.of(f"batch of {size}", scaled, counts, partial(speed_up, size))
        for size in (sizes[len(sizes) // 2 - 1], sizes[-1])
    ]
    return [
        Figure(
            "nodes-time",
            f"Time for one batch on {counts[-1]} nodes",
            "Left, what the master sees. Right, the CPU time of the worker that computed longest.",
            "batch size",
            "ms",
            [times],
        ),
        Figure(
            "nodes-speed-up",
            "Speed-up with k nodes",
            "Over one node that verifies the whole batch by the same algorithm. From two nodes on, "
            "one is the master and verifies nothing.",
            "nodes",
            "speed-up in wall time",
            [speed_ups],
            x_scale="linear",
            level=1,
        ),
    ]
