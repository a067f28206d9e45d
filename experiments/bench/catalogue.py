"""Every row of the benchmark."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

from sigfleet import _kernel
from sigfleet.common.settings import DEFAULT_TABLE_BYTES, GROUP_SIZES
from sigfleet.experiments.bench import frames, ours
from sigfleet.experiments.bench.contender import Contender, Sampler
from sigfleet.experiments.bench.inputs import (
    never_seen,
    never_seen_ed25519,
    one_signer,
    ordinary,
    repeating,
    wrapped_x,
    zipf,
)
from sigfleet.experiments.bench.ours import FASTEST, Command
from sigfleet.experiments.bench.rivals import CRYPTO_MB, ECDSA, LIBSECP256K1
from sigfleet.experiments.bench.rounds import Kind, Row
from sigfleet.experiments.bench.workloads import Size, Workload
from sigfleet.experiments.signers import rare
from sigfleet.experiments.signers.ecdsa import Key, Signed, Signer
from sigfleet.experiments.signers.ed25519 import ED25519
from sigfleet.experiments.signers.rsa import RSA
from sigfleet.experiments.trials.forms import PAPER_ALGORITHMS

_GROUP_SIZE = 4
_RSA_KEYS = 4
_ZIPF_SKEW, _ZIPF_WARM_UPS = 0.8, 10
_TINY_TABLE_BYTES = 1 << 20


def all_rows(size: Size, command: Command) -> list[Row]:
    return [
        *_warm(size),
        *_commands(size, command),
        *_many_keys(size),
        *_other_curves(size),
        *_other_schemes(size, command),
        *_slow_inputs(size),
        *_equations(size),
        *_peers(size),
    ]


def _warm(size: Size) -> Iterator[Row]:
    for backend in _kernel.BACKENDS:
        rival = CRYPTO_MB.contender(size.peer) if backend == FASTEST else None
        work, kernel = f"Kernel, {size.keys:,} keys", ours.kernel(backend, is_warm=True)
        yield Row(f"warm-{backend}", work, "speed", kernel, _fleet(size), rival)

    half_invalid = repeating("P-256", size.keys, size.warm, invalid=0.5)
    kernel, rival = ours.kernel(is_warm=True), _on_valid_p256("all valid", size)
    yield Row("half-invalid", "Kernel, half invalid", "speed", kernel, half_invalid, rival)


def _commands(size: Size, command: Command) -> Iterator[Row]:
    def row(name: str, work: str, kind: Kind, own: Contender, rival: Contender | None) -> Row:
        sample = repeating("P-256", size.keys, size.peer, ours.TAMPERED)
        return Row(name, work, kind, own, sample, rival, warm_ups=0, is_command=True)

    whole = f"Whole command, {size.records:,} records"
    yield row("command-jsonl", whole, "speed", command.on_one_core("jsonl"), None)
    yield row("command-csv", f"{whole}, CSV", "speed", command.on_one_core("csv"), None)
    yield row("command-ocmf", f"{whole}, OCMF", "speed", command.on_one_core("ocmf"), None)
    json_lines = replace(command.on_one_core("jsonl"), name="JSON Lines")
    parquet = command.on_one_core("parquet")
    yield row("command-parquet", f"{whole}, Parquet to Parquet", "speed", parquet, json_lines)
    frame, kernel = frames.polars_frame(command), frames.kernel_alone(command)
    yield row("frame", f"Polars frame to frame, {size.records:,} records", "speed", frame, kernel)
    certified, listed = (command.on_certificates(by_authority=each) for each in (True, False))
    yield row("command-ca", f"{whole}, with certificates", "speed", certified, listed)
    one, two = command.in_wall_time("one thread", 1), command.in_wall_time(FASTEST, 2)
    yield row("threads", "Two threads, in wall time", "overhead", two, one)
    yield row(
        "mpi", "Command and master, with -o DIR/", "overhead", command.command_and_master(), None
    )


def _many_keys(size: Size) -> Iterator[Row]:
    work = f"Kernel, {size.large_fleet_keys:,} keys, Zipf {_ZIPF_SKEW}"
    traffic = zipf(size.large_fleet_keys, _ZIPF_SKEW, size.records // _ZIPF_WARM_UPS)
    yield Row("zipf", work, "speed", ours.kernel(is_warm=False), traffic, warm_ups=_ZIPF_WARM_UPS)
    for backend in _kernel.BACKENDS:
        rival = CRYPTO_MB.contender(size.peer) if backend == FASTEST else None
        work, kernel = "Kernel, never-seen keys", ours.kernel(backend, is_warm=False)
        yield Row(f"never-seen-{backend}", work, "speed", kernel, never_seen(size.cold), rival)


def _other_curves(size: Size) -> Iterator[Row]:
    work, kernel = f"Kernel, {size.keys:,} keys", ours.kernel(is_warm=True)
    for curve, rival in [
        ("P-192", _on_valid_p256("P-256", size)),
        ("P-224", _on_valid_p256("P-256", size)),
        ("brainpoolP256r1", _on_valid_p256("P-256", size)),
        ("secp192k1", _on_valid_p256("P-256", size)),
        ("secp256k1", LIBSECP256K1.contender(size.peer)),
        ("P-384", CRYPTO_MB.contender(size.peer)),
    ]:
        yield Row(f"curve-{curve}", work, "speed", kernel, _fleet(size, curve), rival)


def _other_schemes(size: Size, ecdsa: Command) -> Iterator[Row]:
    command = Command(size, ecdsa.folder / ED25519, ED25519)
    work = f"Parsing and kernel, {size.keys:,} keys"
    for backend in _kernel.BACKENDS:
        own = ours.reader_and_kernel(backend, is_warm=True)
        yield Row(f"ed25519-warm-{backend}", work, "speed", own, _fleet(size, ED25519))
    work = f"Whole command, {size.records:,} records"
    for backend in dict.fromkeys([FASTEST, _kernel.BACKENDS[-1]]):
        own = command.on_one_core("jsonl", backend)
        sample = repeating(ED25519, size.keys, size.peer, ours.TAMPERED)
        yield Row(
            f"ed25519-command-{backend}", work, "speed", own, sample, warm_ups=0, is_command=True
        )
    own, inputs = ours.reader_and_kernel(is_warm=False), never_seen_ed25519(size.cold)
    yield Row("ed25519-never-seen", "Parsing and kernel, never-seen keys", "speed", own, inputs)
    own, inputs = ours.reader_and_kernel(is_warm=True), repeating(RSA, _RSA_KEYS, 4 * size.peer)
    yield Row("rsa", "Parsing and kernel", "speed", own, inputs)


def _slow_inputs(size: Size) -> Iterator[Row]:
    def row(
        name: str, work: str, inputs: Iterator[Workload], limit: int = DEFAULT_TABLE_BYTES
    ) -> Row:
        return Row(f"slow-{name}", work, "slow input", ours.worker(limit), inputs)

    def compressed(signer: Signer, key: Key) -> Signed:
        return ordinary(signer, key).compressed()

    count = size.cold // 2
    paths: dict[str, tuple[str, Callable[[Signer, Key], Signed]]] = {
        "doubling": ("u1 G = u2 Q", rare.equal_halves),
        "infinity": ("u1 G = -u2 Q", rare.opposite_halves),
        "zero": ("Digest 0", rare.zero_digest),
    }
    for name, (work, sign) in paths.items():
        yield row(name, f"{work}, never-seen keys", never_seen(count, sign))
        yield row(f"{name}-table", f"{work}, the key G", one_signer(count, sign, secret=1))
    yield row("wrapped", "x(R) = r + n, never-seen keys", wrapped_x(count))
    # The square root is hardest on P-224.
    for curve in ("P-256", "P-224"):
        inputs = never_seen(count, compressed, curve=curve)
        yield row(f"compressed-{curve}", "Compressed never-seen keys", inputs)
    yield row("lone", "Batches of one never-seen key", never_seen(size.peer, batch_size=1))
    for uses in (2, 4, 8):
        work = f"Keys that leave after {uses} batches"
        yield row(f"leaving-{uses}", work, never_seen(size.cold, uses=uses))
    work, inputs = "Keys that leave after 8 batches, in 1 MiB", never_seen(size.cold, uses=8)
    yield row("leaving-tiny", work, inputs, _TINY_TABLE_BYTES)
    inputs = repeating("P-256", size.keys, size.cold)
    yield row("tiny", f"{size.keys:,} keys, in 1 MiB", inputs, _TINY_TABLE_BYTES)


def _equations(size: Size) -> Iterator[Row]:
    star = ours.kernel(FASTEST, "ecdsa-star", GROUP_SIZES["ecdsa-star"].default, is_warm=False)
    yield Row("ecdsa-star", "ECDSA*, never-seen keys", "equation", star, never_seen(size.cold))
    for algorithm, backend in itertools.product(PAPER_ALGORITHMS, _kernel.BACKENDS):
        work = f"{algorithm.upper()}, one signer, groups of {_GROUP_SIZE}"
        kernel = ours.kernel(backend, algorithm, _GROUP_SIZE, is_warm=True)
        yield Row(f"{algorithm}-{backend}", work, "equation", kernel, one_signer(size.cold // 4))


def _peers(size: Size) -> Iterator[Row]:
    for peer, curve in [
        (CRYPTO_MB, "P-256"),
        (ECDSA, "P-256"),
        (LIBSECP256K1, "secp256k1"),
        (CRYPTO_MB, "P-384"),
    ]:
        inputs = repeating(curve, size.keys, int(size.peer * max(1, peer.sample)))
        contender = peer.contender(size.peer)
        yield Row(f"peer-{peer.name}-{curve}", peer.name, "peer", contender, inputs)


def _fleet(size: Size, curve: str = "P-256") -> Iterator[Workload]:
    return repeating(curve, size.keys, size.warm)


def _on_valid_p256(name: str, size: Size) -> Contender:
    """The warm kernel as a baseline: it verifies valid P-256, whatever the row's workload."""

    def start() -> Sampler:
        sample, workload = ours.kernel(is_warm=True).start(), next(_fleet(size))
        return lambda _: sample(workload)

    return Contender(name, start)
