"""What the experiments on schemes share: their inputs, and the timing of a panel."""

from collections.abc import Callable, Mapping

from sigfleet.experiments.reporting.findings import Panel
from sigfleet.experiments.trials.estimate import MILLISECONDS
from sigfleet.experiments.trials.lab import Lab
from sigfleet.gateway.network import Network
from sigfleet.schemes.interface import Claim, Outcome, Scheme


def messages(count: int, seed: int) -> list[bytes]:
    return [reading.message.encode() for reading in Network(1, None, seed, {}).readings(count)]


def genuine_claims(scheme: Scheme, signers: int, count: int, seed: int) -> list[Claim]:
    """Valid claims, from each signer in turn."""
    network = Network(signers, None, seed, {}, scheme_name=scheme.name)
    keys = {sensor.name: scheme.public_key(sensor.key) for sensor in network.sensors}
    return [
        Claim(keys[reading.key_id], reading.message.encode(), reading.signature)
        for reading in network.readings(count)
    ]


def all_valid(outcome: Outcome) -> bool:
    """Whether all passed with no fallback, which would hide a wrong batch equation."""
    return outcome.fallbacks == 0 and all(result is True for result in outcome.results)


def time_each(lab: Lab, title: str, works: Mapping[tuple[str, int], Callable[[], bool]]) -> Panel:
    """CPU milliseconds against size, with a line for each label."""
    times = {key: each.scaled(MILLISECONDS) for key, each in lab.time_locally(title, works).items()}
    labels, sizes = dict.fromkeys(label for label, _ in works), sorted({size for _, size in works})
    return Panel.of(title, labels, sizes, lambda label, size: times.get((label, size)))
