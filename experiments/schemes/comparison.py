"""Every scheme on the same readings and the same ranks."""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sigfleet.common.extras import MissingExtraError
from sigfleet.experiments.reporting.findings import Cell, Findings, Table
from sigfleet.experiments.schemes.workloads import messages
from sigfleet.experiments.trials.estimate import MICROSECONDS, MILLISECONDS, Estimate
from sigfleet.experiments.trials.forms import LANES
from sigfleet.experiments.trials.lab import Case, Lab, Measured
from sigfleet.experiments.trials.traffic import Workload, keyring_of
from sigfleet.experiments.trials.trial import Sample
from sigfleet.gateway.network import Network
from sigfleet.gateway.packets import Reading
from sigfleet.schemes.interface import Signer
from sigfleet.schemes.registry import ECDSA, SCHEMES, scheme_named

# A whole number of trees, so that no two workers verify the same root.
_TREE = 32
_SENSORS, _QUICK_SENSORS = 4, 1


class SchemeTraffic:
    """A source of one scheme's readings, always new, since a worker caches Merkle roots."""

    def __init__(self, name: str, lab: Lab) -> None:
        options = lab.options
        self.scheme = scheme_named(name)
        self.sensors = _QUICK_SENSORS if options.is_quick else _SENSORS
        self.workers = 1 if options.is_quick else options.ranks - 1
        self.count = self.sensors * _TREE * self.workers
        self._network = Network(self.sensors, None, options.seed, {}, scheme_name=name)
        self.key = self._network.sensors[0].key
        self.signature_lengths: list[int] = []
        # The latest case of each kind, by `is_single`, for the log.
        self.cases: dict[bool, Case] = {}

    def keyring_entries(self) -> Iterator[dict[str, str]]:
        for sensor in self._network.sensors:
            yield sensor.keyring_entry() | {"key_id": f"{self.scheme.name} {sensor.name}"}

    def readings(self, count: int) -> list[Reading]:
        readings = list(self._network.readings(count))
        return [replace(each, key_id=f"{self.scheme.name} {each.key_id}") for each in readings]

    def verify(self, lab: Lab, is_single: bool) -> Sample:
        """Times one new reading, for its latency, or else a batch for all workers."""
        readings = self.readings(1 if is_single else self.count)
        if not is_single:
            self.signature_lengths += [len(reading.signature) for reading in readings]
        self.cases[is_single] = Case(LANES, Workload.of(readings), 1 if is_single else self.workers)
        return lab.run(self.cases[is_single])


def run(lab: Lab) -> Findings:
    schemes, warnings = {}, []
    for name in SCHEMES:
        try:
            schemes[name] = SchemeTraffic(name, lab)
        except MissingExtraError as error:
            warnings.append(f"Left out: {error}")
    ecdsa = schemes[ECDSA]
    keyring = keyring_of(entry for each in schemes.values() for entry in each.keyring_entries())
    lab.load(keyring, key_tables=True)
    lab.build_tables(Workload.of(ecdsa.readings(ecdsa.count)), ecdsa.workers)

    signing = _time_signing(lab, schemes)
    runs = {
        (name, is_single): partial(traffic.verify, lab, is_single)
        for name, traffic in schemes.items()
        for is_single in (False, True)
    }
    samples = lab.interleave("verifying", runs)
    lab.log += [
        Measured(name, schemes[name].cases[is_single], samples[name, is_single])
        for name, is_single in runs
    ]
    rows = [
        _row(traffic, signing[name], samples[name, False], samples[name, True])
        for name, traffic in schemes.items()
    ]
    columns = [
        *("scheme", "variant", "signature_bytes", "key_bytes", "sign_us", "per_core_s"),
        *("per_cluster_s", "spread_pct", "latency_ms", "waits_for", "research"),
    ]
    caption = (
        "sign_us is CPU time a reading. per_core_s is readings verified in a worker's CPU second, "
        "and per_cluster_s in a second of the master's clock. latency_ms is the CPU time to sign a "
        "batch and to verify one reading alone; before that, a reading waits for up to waits_for "
        "more of its sensor's, or for the deadline."
    )
    notes = [
        f"Each scheme signs the gateway's readings from {ecdsa.sensors} sensors, with its default "
        f"variant. The workers ({ecdsa.workers}) verify {ecdsa.count} new ones in each run, "
        "against one keyring for all schemes, parsing included. ECDSA has warm key tables, but "
        "gains more from batches of thousands. So few sensors favour the schemes that merge a "
        "key's terms.",
        "Signers are those of the simulation: ECDSA has RFC 6979 nonces, and none writes to a "
        "disk. Each reading is sent and verified on its own, with no aggregation.",
    ]
    table = Table("schemes", "All schemes", caption, columns, rows)
    title = "Schemes: bytes, signing, verifying and latency"
    return Findings("schemes", title, notes, [], [table], warnings=warnings)


def _time_signing(lab: Lab, schemes: dict[str, SchemeTraffic]) -> dict[str, Estimate]:
    """Seconds a reading."""
    readings = messages(_TREE, lab.options.seed)

    def sign(signer: Signer) -> bool:
        return len(signer.sign(readings)) == _TREE

    signers = {name: each.scheme.signer(each.key, seed=b"") for name, each in schemes.items()}
    works = {name: partial(sign, signer) for name, signer in signers.items()}
    return {
        name: each.scaled(1 / _TREE) for name, each in lab.time_locally("signing", works).items()
    }


def _row(
    traffic: SchemeTraffic, sign: Estimate, many: list[Sample], alone: list[Sample]
) -> list[Cell]:
    scheme = traffic.scheme
    per_core = Estimate.of(traffic.count / sum(each.cpu for each in run.shares) for run in many)
    per_cluster = Estimate.of(traffic.count / run.wall for run in many)
    verify_one = Estimate.of(run.shares[0].cpu for run in alone)
    latency = sign.median * scheme.batch_size + verify_one.median
    return [
        *(scheme.name, traffic.key.variant, round(statistics.mean(traffic.signature_lengths))),
        *(len(scheme.public_key(traffic.key)), sign.median * MICROSECONDS),
        *(per_core.median, per_cluster.median, per_core.spread, latency * MILLISECONDS),
        *(scheme.batch_size - 1, "yes" if scheme.caveat else "no"),
    ]
