"""Merkle batch signatures against their bases: the tables of "Batch Signatures, Revisited"."""

from functools import partial
from typing import NamedTuple

from sigfleet.common.extras import MissingExtraError
from sigfleet.experiments.reporting.findings import (
    Cell,
    Figure,
    Findings,
    Panel,
    Series,
    SourceClaim,
    Table,
)
from sigfleet.experiments.schemes.workloads import all_valid, messages
from sigfleet.experiments.trials.estimate import MICROSECONDS, Estimate
from sigfleet.experiments.trials.lab import Lab
from sigfleet.schemes.interface import Claim
from sigfleet.schemes.merkle.batches import Merkle
from sigfleet.schemes.registry import scheme_named


class Published(NamedTuple):
    """The source's figures for one base scheme."""

    tree_size: int
    base_bytes: int
    batch_bytes: int
    throughput_gain_pct: int | None
    times_ecdsa_signing: str | None


_PUBLISHED = {
    "merkle-ecdsa": Published(32, 64, 180, None, None),
    "merkle-mldsa": Published(32, 2420, 2536, 72, "2.5"),
    "merkle-falcon": Published(16, 666, 766, 54, "5"),
    "merkle-slhdsa": Published(16, 17088, 17188, 467, None),
}
_SIZES, _QUICK_SIZES = [1 << power for power in range(11)], [8, 16, 32]
# ML-DSA retries at random, so one signature's time says little. SLH-DSA is slow, and steady.
_TREES_A_RUN, _QUICK_TREES_A_RUN = 16, 4
# This tree size stands for the base scheme without a tree.
_PLAIN = 0

_NOTES = [
    "One process signs and verifies the gateway's readings, with each base's first parameter set "
    "and 16-byte nodes. Times are CPU time without parsing. No root is cached when a run starts.",
    "Published values are those of Aguilar-Melchor et al., Batch Signatures, Revisited (2023), as "
    "Bindel and Howe's post Batch Me if You Can reports them, for Dilithium2, Falcon-512 and "
    "SPHINCS+. Their throughput gain comes from another setting than this bare signing loop. They "
    "report under 25% of added latency; added_latency_pct is the time to sign a whole tree over "
    "that of one plain signature, with hashes that here run in Python.",
]


class Costs(NamedTuple):
    """What one reading costs: the bytes of its signature, and CPU µs."""

    length: int
    sign: Estimate
    verify: Estimate


def run(lab: Lab) -> Findings:
    costs, warnings = {}, []
    for name in _PUBLISHED:
        try:
            costs[name] = _measure(lab, name)
        except MissingExtraError as error:
            warnings.append(f"Left out: {error}")
    panels = [_panel(costs, "sign"), _panel(costs, "verify")]
    caption = "The base signature's cost is shared, until the tree's own hashes remain."
    y_label = "CPU µs a reading"
    figure = Figure("merkle", "Cost by tree size", caption, "tree size", y_label, [panels])
    tables = [*_beside_published(costs), _sweep(costs)]
    title = "Merkle: one base signature for a tree of readings"
    return Findings(
        "merkle", title, _NOTES, [figure], tables, warnings=warnings, claims=_claims(costs)
    )


def _measure(lab: Lab, name: str) -> dict[int, Costs]:
    scheme, options = scheme_named(name), lab.options
    assert isinstance(scheme, Merkle)
    key = scheme.generate(seed=str(options.seed).encode())
    base, public_key = scheme.parameters[key.variant].base, scheme.public_key(key)
    sign_plain, verify_plain = base.signing(key.secret), base.verifying(base.public_key(key.secret))
    signer = scheme.signer(key)
    trees = _QUICK_TREES_A_RUN if options.is_quick else _TREES_A_RUN
    trees = 1 if name == "merkle-slhdsa" else trees
    sizes = [_PLAIN, *(_QUICK_SIZES if options.is_quick else _SIZES)]
    readings = messages(trees * sizes[-1], options.seed)

    def sign(size: int) -> list[bytes]:
        if size == _PLAIN:
            return list(map(sign_plain, readings[:trees]))
        batches = (readings[at : at + size] for at in range(0, trees * size, size))
        return [signature for batch in batches for signature in signer.sign(batch)]

    signed = {size: sign(size) for size in sizes}
    claims = {n: list(map(partial(Claim, public_key), readings, signed[n])) for n in sizes}

    def verify(size: int) -> bool:
        if size == _PLAIN:
            return all(map(verify_plain, readings, signed[size]))
        return all_valid(Merkle(name, [base]).verify(claims[size]))

    steps = {"sign": lambda size: len(sign(size)) == len(signed[size]), "verify": verify}
    works = {(size, step): partial(work, size) for size in sizes for step, work in steps.items()}
    seconds = lab.time_locally(name, works)

    def cost(size: int, step: str) -> Estimate:
        return seconds[size, step].scaled(MICROSECONDS / len(signed[size]))

    return {n: Costs(len(signed[n][0]), cost(n, "sign"), cost(n, "verify")) for n in sizes}


def _beside_published(costs: dict[str, dict[int, Costs]]) -> list[Table]:
    lengths: list[list[Cell]] = []
    speeds: list[list[Cell]] = []
    for name, by_size in costs.items():
        size, base_bytes, batch_bytes, throughput_gain, times_ecdsa = _PUBLISHED[name]
        plain, tree = by_size[_PLAIN], by_size[size]
        sign = plain.sign.median / tree.sign.median
        verify = plain.verify.median / tree.verify.median
        lengths.append([name, size, plain.length, base_bytes, tree.length, batch_bytes])
        slowness = plain.sign.median / costs["merkle-ecdsa"][_PLAIN].sign.median
        latency = 100 * (size / sign - 1)
        speeds.append([name, size, sign, verify, throughput_gain, latency, slowness, times_ecdsa])
    length_columns = ["base_bytes", "published_base_bytes", "bytes", "published_bytes"]
    speed_columns = [
        *("sign_gain", "verify_gain", "published_throughput_gain_pct", "added_latency_pct"),
        *("plain_signing_over_ecdsa", "published_over_ecdsa"),
    ]
    start, gain = ["scheme", "tree_size"], "A gain is the base's time a reading over the tree's."
    return [
        Table("merkle-bytes", "Sizes", "Of one signature.", [*start, *length_columns], lengths),
        Table("merkle-speed", "Speed", gain, [*start, *speed_columns], speeds),
    ]


def _claims(costs: dict[str, dict[int, Costs]]) -> list[SourceClaim]:
    pairs = [
        (_PUBLISHED[name], own[_PLAIN], own[_PUBLISHED[name].tree_size])
        for name, own in costs.items()
    ]
    same = sum(tree.length == theirs.batch_bytes for theirs, _, tree in pairs)
    gain = min(plain.sign.median / tree.sign.median for _, plain, tree in pairs)
    source, sizes = "Aguilar-Melchor et al. 2023", f"the same for {same} of {len(pairs)} bases"
    return [
        SourceClaim(source, "A tree adds 100 or 116 bytes", sizes, same == len(pairs)),
        SourceClaim(source, "A tree raises the rate of signing", f"{gain:.1f}× or more", gain > 1),
    ]


def _sweep(costs: dict[str, dict[int, Costs]]) -> Table:
    rows: list[list[Cell]] = [
        [name, size or "plain", length, sign.median, verify.median, max(sign.spread, verify.spread)]
        for name, by_size in costs.items()
        for size, (length, sign, verify) in by_size.items()
    ]
    columns = ["scheme", "tree_size", "bytes", "sign_us", "verify_us", "widest_spread_pct"]
    return Table("merkle-sweep", "Every tree size", "For one reading.", columns, rows)


def _panel(costs: dict[str, dict[int, Costs]], step: str) -> Panel:
    series = [
        Series(name, [(size, getattr(each, step)) for size, each in by_size.items() if size])
        for name, by_size in costs.items()
    ]
    return Panel(step, series)
