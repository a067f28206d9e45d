"""Runs experiments on a cluster, and writes what each finds as soon as it ends."""

from collections.abc import Callable, Sequence

from sigfleet.experiments.attacks import experiment as attacks
from sigfleet.experiments.paper import crossover, curves, invalid, nodes, soundness
from sigfleet.experiments.paper.provenance import footer, with_provenance
from sigfleet.experiments.reporting.findings import Findings
from sigfleet.experiments.reporting.folder import Folder
from sigfleet.experiments.schemes import comparison, elgamal, ktp, merkle, mklhs
from sigfleet.experiments.trials.cluster import Cluster
from sigfleet.experiments.trials.lab import Lab, Options, Progress

EXPERIMENTS: dict[str, Callable[[Lab], Findings]] = {
    "nodes": nodes.run,
    "curves": curves.run,
    "crossover": crossover.run,
    "invalid": invalid.run,
    "soundness": soundness.run,
    "merkle": merkle.run,
    "mklhs": mklhs.run,
    "elgamal": elgamal.run,
    "ktp": ktp.run,
    "schemes": comparison.run,
    "attacks": attacks.run,
}


def run(
    name: str, cluster: Cluster, options: Options, folder: Folder, progress: Progress
) -> tuple[Findings, Sequence[str]]:
    """Give the findings, and a warning for each earlier experiment that the report leaves out."""
    lab = Lab(cluster, options, progress)
    findings = with_provenance(EXPERIMENTS[name](lab), lab)
    folder.add(findings, footer(lab.ranks))
    return findings, folder.write_report(EXPERIMENTS)
